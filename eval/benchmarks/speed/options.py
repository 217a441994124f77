"""Ways of loading a model, each beside the default, which has no LoRA or has it merged."""

from collections.abc import Iterator

import torch
from transformers import BitsAndBytesConfig, StaticCache

from camvr import CamvrModel
from camvr.backbones.decoding import Answer, Decoding
from eval.benchmarks.speed import loops
from eval.benchmarks.speed.subject import Subject, Talk
from eval.benchmarks.speed.timing import Clock, Figure, now, race

_TOKENS = 16


def measure(subject: Subject) -> Iterator[Figure]:
    default = subject.load()
    talk, backbone = Talk(default.backbone), default.backbone
    history = talk.history(8)

    def beside_default(name: str, model: CamvrModel) -> Figure:
        pair = {"default": default, name: model}
        rivals = {key: loops.chat(one, talk, loops.state_after(one, history)) for key, one in pair.items()}
        laps = race(rivals, subject.repeats, name)
        return Figure("Turn 10", name, laps["default"].whole, laps[name].whole)

    yield beside_default("LoRA not merged", subject.load(with_lora=True))
    yield beside_default("eager attention", subject.load(attention="eager"))
    if not subject.is_shape:  # the others are made as weights are read
        skipped = [backbone.encoder_name, *backbone.projector_names, "lm_head"]
        eight_bit = BitsAndBytesConfig(load_in_8bit=True, llm_int8_skip_modules=skipped)
        yield beside_default("float32", subject.load(dtype=torch.float32))
        yield beside_default("8-bit, LoRA not merged", subject.load(with_lora=True, quantization_config=eight_bit))
        yield beside_default("4-bit, LoRA not merged", subject.load(with_lora=True, load_in_4bit=True))


def compiled(subject: Subject) -> Iterator[Figure]:
    """Compiling takes minutes, so this part runs only when it is named."""
    model = subject.load()
    talk, backbone = Talk(model.backbone), model.backbone
    state = loops.state_after(model, talk.history(9))
    prompt = model.read([talk.question()], [state])[0].prompt
    inputs = backbone.decoder_inputs([prompt])
    del inputs["input_ids"], inputs["attention_mask"]
    cache = StaticCache(backbone.model.config, max_cache_len=inputs["inputs_embeds"].shape[1] + _TOKENS)
    step = torch.compile(backbone.model, mode=None if subject.device == "cpu" else "reduce-overhead")

    def ours(clock: Clock) -> None:
        decoding = Decoding(backbone, model.image_cache)
        decoding.add(prompt, Answer(_TOKENS, _TOKENS))
        while decoding:
            decoding.step()
            clock.token()

    @torch.no_grad()
    def run(clock: Clock) -> None:
        cache.reset()
        forward, given, places = backbone.model, inputs, inputs["position_ids"]
        for _ in range(_TOKENS):
            token = forward(**given, **backbone.with_cache(cache)).logits.argmax(dim=-1)
            clock.token()
            forward, places = step, places[..., -1:] + 1
            given = {"inputs_embeds": backbone.embed(token), "position_ids": places}

    started = now()
    run(Clock(0))
    peer = f"torch.compile with a static cache, after {now() - started:.0f} s of compiling"
    laps = race({"ours": ours, peer: run}, subject.repeats, "Compiled")
    yield Figure("Each later token", peer, laps["ours"].later_token, laps[peer].later_token)
