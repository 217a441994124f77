"""Finds a turn that is too long for the backbone before any work starts. Nothing is ever cut."""

from collections.abc import Sequence

import torch

from camvr.backbones import Exchange, Prompt
from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel

_TEMPLATE_TOKENS = 64  # more than a chat template adds to one turn


def check_lengths(
    model: CamvrModel, dialogues: Sequence[Dialogue], *, window: int | None, answer_tokens: int | None = None
) -> None:
    """`answer_tokens` is the room to leave for an answer; None is the length of the turn's own."""
    backbone = model.backbone
    for dialogue in dialogues:
        said = [Exchange(dialogue.user_text(index), turn.target) for index, turn in enumerate(dialogue.turns)]
        # A token is at least a byte, so most dialogues pass without being tokenised.
        text = sum(len((2 * question + answer).encode()) + _TEMPLATE_TOKENS for question, answer in said)
        pictures = len(dialogue.image_paths()) * (backbone.tokens_per_image + _TEMPLATE_TOKENS)
        if text + pictures + (answer_tokens or 0) <= backbone.max_length:
            continue
        in_view = 0
        for index, (question, answer) in enumerate(said):
            in_view = len(dialogue.turns[index].images) or in_view
            context = torch.empty(len(backbone.word_ids(question)), 0) if model.config.use_memory else None
            prompt = Prompt(question, latest(said[:index], window), context=context)
            length = len(backbone.prompt_ids(prompt, [backbone.tokens_per_image] * in_view))
            room = answer_tokens or len(backbone.answer_ids(answer))
            backbone.require_fit(length + room, f"Turn {index + 1} of dialogue '{dialogue.id}'")
