"""Finds a turn that is too long for the backbone before any work starts. Nothing is ever cut."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch

from camvr.backbones import Exchange, Prompt
from camvr.data import Dialogue, Turn
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel


def turn_prompt_ids(
    model: CamvrModel, dialogue: Dialogue, *, window: int | None, recalls: bool = True
) -> Iterator[list[int]]:
    """What the decoder gets before each answer, with placeholders for the images.

    With `recalls`, that has the past while it fits its budgets, and after that placeholders for the most that could be
    chosen of it. The memory recalls less where the backbone has no room, so no turn is too long for that.
    """
    backbone, config = model.backbone, model.config
    recalls, said, words = recalls and config.recalls_sources, list[Exchange](), 0
    shown: list[tuple[int, int]] = []  # each picture's turn and tokens
    for index, turn in enumerate(dialogue.turns):
        question = dialogue.user_text(index)
        now = [*shown, *((len(said), backbone.count_image_tokens(image)) for image in turn.images)]
        earlier = [picture for picture in now if picture[0] < now[-1][0]]
        in_view = [(arrived, math.ceil(config.keep_tokens * size)) for arrived, size in now[len(earlier) :]]
        history, slots, pictures = latest(said, window), model.steps.most_vectors(question, len(in_view)), in_view
        if recalls:
            is_short = words <= 2 * config.recall_tokens and model.steps.ruler.past(said) <= config.recall_tokens
            largest = sorted(earlier, key=lambda picture: -picture[1])[: config.recall_pictures]
            history, slots = (tuple(said), slots) if is_short else (history, slots + config.recall_tokens)
            pictures = [*sorted(largest), *in_view]
        ages = [len(said) - arrived for arrived, _ in pictures]
        prompt = Prompt(question, history, image_age=ages, context_first=True, system=dialogue.system)
        ids = backbone.prompt_ids(replace(prompt, context=torch.empty(slots, 0)), [size for _, size in pictures])
        if earlier and config.recalls_words and not config.recalls_sources:  # a stored model may look back instead
            sizes = [math.ceil(config.keep_tokens * size) for arrived, size in earlier if arrived == earlier[-1][0]]
            context = torch.empty(model.steps.most_vectors(question, len(sizes)), 0)
            ids = max(ids, backbone.prompt_ids(replace(prompt, context=context, image_age=0), sizes), key=len)
        yield ids
        if not turn.probe:
            shown = now
            said.append(Exchange(question, turn.target))
            words += sum(map(model.steps.ruler.text, said[-1])) if recalls else 0


def turn_lengths(
    model: CamvrModel, dialogue: Dialogue, *, window: int | None, answer_tokens: int | None = None, recalls: bool = True
) -> list[int]:
    """Each turn's tokens in the decoder. `answer_tokens` is the room for an answer; None is the turn's own."""
    prompts = turn_prompt_ids(model, dialogue, window=window, recalls=recalls)
    return [
        len(ids) + (answer_tokens or len(model.backbone.answer_ids(turn.target)))
        for ids, turn in zip(prompts, dialogue.turns, strict=True)
    ]


def check_lengths(
    model: CamvrModel,
    dialogues: Sequence[Dialogue],
    *,
    window: int | None,
    answer_tokens: int | None = None,
    is_asked: Callable[[Turn], bool] = lambda _: True,
) -> None:
    backbone = model.backbone
    template = len(backbone.prompt_ids(Prompt("?", [Exchange("?", "!")]), [0]))  # more than a turn or image adds
    for dialogue in dialogues:
        # A token is at least a byte, so most dialogues pass without being tokenised.
        texts = (2 * dialogue.user_text(index) + turn.target for index, turn in enumerate(dialogue.turns))
        turns = sorted(len(text.encode()) + template for text in texts)
        text = sum(latest(turns, None if window is None else window + 1)) + len((dialogue.system or "").encode())
        pictures = sum(backbone.count_image_tokens(path) + template for path in dialogue.image_paths())
        vectors = model.steps.most_vectors("", max(len(turn.images) for turn in dialogue.turns))
        if text + pictures + vectors + (answer_tokens or 0) > backbone.max_length:
            for step, ids in enumerate(turn_prompt_ids(model, dialogue, window=window, recalls=False)):
                if is_asked(dialogue.turns[step]):
                    room = answer_tokens or len(backbone.answer_ids(dialogue.turns[step].target))
                    backbone.require_fit(len(ids) + room, f"Turn {step + 1} of dialogue '{dialogue.id}'")
