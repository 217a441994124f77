"""The stock backbone's own answers, along which KL holds a fine-tuned model to its way of talking."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from tqdm import tqdm

from camvr.data import Turn
from camvr.dialogue.answer_loss import ALONE
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.training.everyday.prompts import SENTENCE, Request, follow_up, picture_requests, text_request

Talk = tuple[Turn, ...]  # a turn, and perhaps its follow-up

_BATCH = 32
_PHOTOS_AT_ONCE = 64  # bounds the image features held
_FOLLOWED = 0.05  # the share of sentence-long answers that get a follow-up


def backbones_answers(model: CamvrModel, asked: Sequence[tuple[Request, DialogueState]]) -> dict[int, Turn]:
    """By position in `asked`. An answer may stop short, since a turn that is distilled teaches no end."""
    turns: dict[int, Turn] = {}
    with tqdm(desc="Answering", total=len(asked), unit="prompt", delay=2) as progress:
        for budget in sorted({request.budget for request, _ in asked}):
            alike = [index for index, (request, _) in enumerate(asked) if request.budget == budget]
            for batch in (alike[start : start + _BATCH] for start in range(0, len(alike), _BATCH)):
                questions, states = [asked[index][0].text for index in batch], [asked[index][1] for index in batch]
                replies = model.chat_batch(questions, states=states, max_new_tokens=budget)
                for index, question, text in zip(batch, questions, (reply.text for reply in replies), strict=True):
                    if text:
                        mark = True if asked[index][1].turns else ALONE
                        turns[index] = Turn(question, (text,), kind="talk", extra={"distill": mark})
                progress.update(len(batch))
    return dict(sorted(turns.items()))


def _talk_about(model: CamvrModel, rng: Random, photos: Sequence[Path]) -> dict[Path | None, list[Talk]]:
    states = {photo: model.show(photo) for photo in tqdm(photos, desc="Encoding photos", unit="photo", delay=2)}
    asked = [(photo, request) for photo in photos for request in picture_requests(rng)]
    first = backbones_answers(model, [(request, states[photo]) for photo, request in asked])
    followed = [index for index in first if asked[index][1].budget == SENTENCE and rng.random() < _FOLLOWED]
    after = (model.remember(first[at].question, first[at].target, state=states[asked[at][0]]) for at in followed)
    second = backbones_answers(model, [(follow_up(rng), state) for state in after])
    further = {followed[place]: (turn,) for place, turn in second.items()}
    talks = [(asked[index][0], (turn, *further.get(index, ()))) for index, turn in first.items()]
    return {photo: [talk for owner, talk in talks if owner == photo] for photo in photos}


def collect_talk(model: CamvrModel, rng: Random, photos: Sequence[Path], texts: int) -> dict[Path | None, list[Talk]]:
    """What `model`, which keeps its history as text, says about each photo, and under `None` with no picture."""
    requests = dict.fromkeys(text_request(rng) for _ in range(texts))
    plain = backbones_answers(model, [(request, model.show()) for request in requests])
    talk: dict[Path | None, list[Talk]] = {None: [(turn,) for turn in plain.values()]}
    for start in range(0, len(photos), _PHOTOS_AT_ONCE):
        talk |= _talk_about(model, rng, photos[start : start + _PHOTOS_AT_ONCE])
    return talk
