"""The stock backbone's own answers, which hold a fine-tuned model to its way of talking."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm
from transformers import StoppingCriteria, StoppingCriteriaList

from camvr.data import Turn
from camvr.dialogue.model import CamvrModel, Reply
from camvr.dialogue.state import DialogueState
from camvr.training.everyday.prompts import SENTENCE, Request, follow_up, picture_requests, text_request

Talk = tuple[Turn, ...]  # a turn, and perhaps its follow-up

_BATCH = 24
_VIEWS_AT_ONCE = 48  # bounds the image features held
_TEXT_REQUESTS = 16
_FOLLOWED = 0.25  # the share of sentence-long answers that get a follow-up


class _Endings(StoppingCriteria):
    """Stops nothing, and notes the rows that end their answers. The text alone does not show a cut."""

    def __init__(self, stop_ids: Sequence[int]) -> None:
        self.stop_ids = set(stop_ids)
        self.rows: set[int] = set()

    def __call__(self, input_ids: Tensor, scores: Any, **kwargs: Any) -> Any:
        self.rows.update(row for row, token in enumerate(input_ids[:, -1].tolist()) if token in self.stop_ids)
        return torch.zeros(len(input_ids), dtype=torch.bool, device=input_ids.device)


def whole_replies(model: CamvrModel, asked: Sequence[tuple[Request, DialogueState]]) -> dict[int, Reply]:
    """By position in `asked`, the greedy replies that ended within their budgets."""
    replies: dict[int, Reply] = {}
    with tqdm(desc="Answering", total=len(asked), unit="prompt", delay=2) as progress:
        for budget in sorted({request.budget for request, _ in asked}):
            alike = [index for index, (request, _) in enumerate(asked) if request.budget == budget]
            for start in range(0, len(alike), _BATCH):
                batch = alike[start : start + _BATCH]
                endings = _Endings(model.backbone.stop_ids)
                given = model.chat_batch(
                    [asked[index][0].text for index in batch],
                    states=[asked[index][1] for index in batch],
                    max_new_tokens=budget,
                    stopping_criteria=StoppingCriteriaList([endings]),
                )
                replies |= {batch[row]: given[row] for row in endings.rows if given[row].text}
                progress.update(len(batch))
    return dict(sorted(replies.items()))


def _talk_about(model: CamvrModel, rng: Random, views: Sequence[Path | None]) -> dict[Path | None, list[Talk]]:
    asked, owners = [], []
    for view in tqdm(views, desc="Encoding views", unit="view", delay=2):
        state = model.show(view)
        requests = picture_requests(rng) if view else dict.fromkeys(text_request(rng) for _ in range(_TEXT_REQUESTS))
        asked += [(request, state) for request in requests]
        owners += [view] * len(requests)
    replies = whole_replies(model, asked)
    turns = {index: [Turn(asked[index][0].text, (reply.text,), kind="talk")] for index, reply in replies.items()}

    followed = [
        index for index in replies if owners[index] and asked[index][0].budget == SENTENCE and rng.random() < _FOLLOWED
    ]
    further = [(follow_up(rng), replies[index].state) for index in followed]
    for place, reply in whole_replies(model, further).items():
        turns[followed[place]].append(Turn(further[place][0].text, (reply.text,), kind="talk"))
    return {view: [tuple(talk) for index, talk in turns.items() if owners[index] == view] for view in views}


def collect_talk(model: CamvrModel, rng: Random, views: Sequence[Path]) -> dict[Path | None, list[Talk]]:
    """What `model`, which keeps its history as text, says about each view, and under `None` with no picture."""
    talk: dict[Path | None, list[Talk]] = {}
    for start in range(0, len(views), _VIEWS_AT_ONCE):
        talk |= _talk_about(model, rng, [*views[start : start + _VIEWS_AT_ONCE], *([] if start else [None])])
    return talk
