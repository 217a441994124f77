"""The training pass: every turn holds its gold answer, so all the turns of a batch are decoded together."""

import torch
from torch import Tensor

from camvr.backbones import Backbone, Prompt
from camvr.dialogue.adapter import Adapter, embed_turns
from camvr.dialogue.config import CamvrConfig, latest
from camvr.dialogue.script import Script


def build_prompts(
    backbone: Backbone,
    adapter: Adapter | None,
    config: CamvrConfig,
    script: Script,
    grids: list[Tensor],
    detach_every: int | None,
) -> list[Prompt]:
    """One for each decoded turn."""
    contexts: list[Tensor | None] = [None] * len(script.decoded)
    maps: list[Tensor] = []
    if adapter:
        questions, answers = zip(*script.exchanges, strict=True)
        embeddings, lengths = embed_turns(backbone, questions, answers if config.write_answers else ())
        embedded, gates = adapter(
            # ZeRO-3 learns that a module's backward is over from the gradient of its input.
            embeddings.requires_grad_() if torch.is_grad_enabled() else embeddings,
            lengths=lengths,
            script=script,
            grids=grids,
            projected=backbone.project(grids) if grids and config.use_memory else [],
            detach_every=detach_every,
        )
        if embedded is not None:
            contexts = [rows[: lengths[turn].question] for rows, turn in zip(embedded, script.decoded, strict=True)]
        if gates is not None:
            shapes = [grids[image].shape[:2] for turn in script.decoded for image in script.views[turn]]
            maps = list(map(torch.reshape, gates.split([shape.numel() for shape in shapes]), shapes))
    remaining = iter(maps)
    return [
        Prompt(
            question=script.exchanges[turn].question,
            history=[script.exchanges[index] for index in latest(script.earlier[turn], config.history_window)],
            grids=[grids[image] for image in script.views[turn]],
            gates=[next(remaining) for _ in script.views[turn]] if maps else [],
            image_age=script.image_ages[turn],
            keep_tokens=config.keep_tokens,
            context=context,
        )
        for turn, context in zip(script.decoded, contexts, strict=True)
    ]
