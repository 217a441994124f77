"""Finds a turn that is too long for the backbone before any work starts. Nothing is ever cut."""

import math
from collections.abc import Iterator, Sequence

import torch

from camvr.backbones import Exchange, Prompt
from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel


def turn_prompt_ids(model: CamvrModel, dialogue: Dialogue, *, window: int | None) -> Iterator[list[int]]:
    """What the decoder gets before each answer, with placeholders for the images and the context."""
    backbone, in_view, arrived = model.backbone, [], 0
    said = [Exchange(dialogue.user_text(index), turn.target) for index, turn in enumerate(dialogue.turns)]
    for index, (question, _) in enumerate(said):
        if images := dialogue.turns[index].images:
            in_view = [math.ceil(model.config.keep_tokens * backbone.count_image_tokens(image)) for image in images]
            arrived = index
        context = torch.empty(len(backbone.word_ids(question)), 0) if model.config.use_memory else None
        prompt = Prompt(question, latest(said[:index], window), image_age=index - arrived, context=context)
        yield backbone.prompt_ids(prompt, in_view)


def turn_lengths(
    model: CamvrModel, dialogue: Dialogue, *, window: int | None, answer_tokens: int | None = None
) -> list[int]:
    """Each turn's tokens in the decoder. `answer_tokens` is the room for an answer; None is the turn's own."""
    return [
        len(ids) + (answer_tokens or len(model.backbone.answer_ids(turn.target)))
        for ids, turn in zip(turn_prompt_ids(model, dialogue, window=window), dialogue.turns, strict=True)
    ]


def check_lengths(
    model: CamvrModel, dialogues: Sequence[Dialogue], *, window: int | None, answer_tokens: int | None = None
) -> None:
    backbone = model.backbone
    template = len(backbone.prompt_ids(Prompt("?", [Exchange("?", "!")]), [0]))  # more than it adds to a turn or image
    for dialogue in dialogues:
        # A token is at least a byte, so most dialogues pass without being tokenised.
        texts = (2 * dialogue.user_text(index) + turn.target for index, turn in enumerate(dialogue.turns))
        turns = sorted(len(text.encode()) + template for text in texts)
        text = sum(latest(turns, None if window is None else window + 1))
        pictures = sum(backbone.count_image_tokens(path) + template for path in dialogue.image_paths())
        if text + pictures + (answer_tokens or 0) > backbone.max_length:
            for number, length in enumerate(
                turn_lengths(model, dialogue, window=window, answer_tokens=answer_tokens), 1
            ):
                backbone.require_fit(length, f"Turn {number} of dialogue '{dialogue.id}'")
