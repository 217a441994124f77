"""Arithmetic and sizes at LLaVA-1.5-13B's shape. Nothing is timed, so any machine gives the same figures."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch.utils.flop_counter import FlopCounterMode

from camvr import CamvrConfig, CamvrModel
from camvr.backbones import Backbone, Prompt
from eval.benchmarks.memory.variant import vary
from eval.benchmarks.speed import loops
from eval.benchmarks.speed.subject import BARE, Subject, Talk, with_new_modules
from eval.benchmarks.speed.timing import Clock, Figure
from eval.benchmarks.speed.turns import file_megabytes

_MODEL, _LAYERS = "llava-hf/llava-1.5-13b-hf", 40
_ANSWER_TOKENS = 32


def gigaflops(work: Callable[[], object], backbone: Backbone, layers: int) -> float:
    """As if the decoder had that many layers. They all do the same, so the first is counted for those that it lacks."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        work()
    first = f"{backbone.decoder_name}.layers.0"
    layer = sum(sum(ops.values()) for name, ops in counter.get_flop_counts().items() if name.endswith(first))
    lacking = layers - backbone.model.config.get_text_config().num_hidden_layers
    return (counter.get_total_flops() + lacking * layer) / 1e9


def measure(subject: Subject) -> Iterator[Figure]:
    shape = replace(subject, model=_MODEL, is_shape=True, layers=1, dtype="bfloat16")
    spans = shape.load(attention="eager")  # the counter does not know every fused kernel
    backbone, talk = spans.backbone, Talk(spans.backbone)
    history, count = talk.history(9, _ANSWER_TOKENS), partial(gigaflops, backbone=backbone, layers=_LAYERS)
    encoding = count(lambda: spans.show(loops.PICTURE))

    def costs(model: CamvrModel, tokens: int) -> tuple[float, float, int]:
        """Turn 10 with nothing kept of the picture but its features, and again; and the context's length."""
        state = loops.states_after(model, history)[-1]
        turn = partial(loops.chat(model, state, talk.question, tokens), Clock(0))
        model.image_cache.clear()
        anew, again, context = count(turn), count(turn), model.read([talk.question], [state])[0].prompt.context
        return anew, again, 0 if context is None else len(context)

    bare, peer = encoding + costs(CamvrModel(backbone, BARE), _ANSWER_TOKENS)[0], "a whole turn of the bare backbone"
    forms = {
        "addressed slots": with_new_modules(backbone, CamvrConfig()),
        "one span recalled": vary(spans, recall_spans=1),
        "six spans recalled": spans,  # an untrained read takes as many as it may
    }
    for name, model in forms.items():
        anew, again, context = costs(model, _ANSWER_TOKENS)
        work = f"{name.capitalize()}, {context} context vectors"
        yield Figure(f"{work}, picture anew", peer, [encoding + anew], [bare], "GFLOPs")
        yield Figure(f"{work}, picture kept", peer, [again], [bare], "GFLOPs")
    for name in ("addressed slots", "one span recalled"):
        half, whole = (costs(vary(forms[name], keep_tokens=share), 1) for share in (0.5, 1.0))
        yield Figure(f"Prefill at keep_tokens=0.5, {name}, picture anew", "all tokens", half[:1], whole[:1], "GFLOPs")
        yield Figure(f"Prefill at keep_tokens=0.5, {name}, picture kept", "all tokens", half[1:2], whole[1:2], "GFLOPs")

    state, text = loops.states_after(spans, talk.history(10, _ANSWER_TOKENS))[-1], backbone.model.config.text_config
    prompt = Prompt(talk.question, history, state.grids, image_age=9)
    tokens = len(backbone.prompt_ids(prompt, [backbone.tokens_per_image])) + _ANSWER_TOKENS
    per_token = 2 * _LAYERS * text.num_key_value_heads * text.head_dim * backbone.model.dtype.itemsize
    peer = f"its KV cache of {tokens:,} tokens"
    yield Figure("A stored dialogue at turn 10", peer, [file_megabytes(state)], [tokens * per_token / 1e6], "MB")
