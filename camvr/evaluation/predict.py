"""Generates answers: for every turn with several dialogues in step, or for chosen turns alone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from torch import Tensor

from camvr.backbones import Exchange
from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel, Reply
from camvr.dialogue.state import DialogueState
from camvr.evaluation.answers import Answered, prediction_for
from camvr.evaluation.context import Context
from camvr.evaluation.past import given_states, swapped_states, with_past
from camvr.evaluation.settings import History


class _Asked(NamedTuple):
    index_in_data: int
    step: int
    question: str
    state: DialogueState

    def size(self) -> tuple[int, int]:
        said = sum(len(question) + len(answer) for question, answer in self.state.history)
        return len(self.state.grids), said + len(self.question)


def _focus(reply: Reply) -> Tensor | None:
    """None unless the map lies over the picture in view."""
    return None if reply.looked_back else reply.focus


def _ranks(model: CamvrModel, question: str, choices: Sequence[str], state: DialogueState) -> list[int]:
    """From 1 for the likeliest. Of equals, the first comes first."""
    order = model.score_answers(question, choices, state=state).argsort(descending=True, stable=True)
    return (order.argsort() + 1).tolist()


def predict(
    model: CamvrModel,
    dialogues: Sequence[Dialogue],
    batch: Sequence[int],
    *,
    context: Context,
    history: History = "gold",
    max_new_tokens: int = 32,
    rank: bool = False,
) -> Iterator[Answered]:
    """Answer `dialogues[i]` for each i in `batch`, turn by turn. With `rank`, also rank each turn's choices.

    A swapped memory is that of the next dialogue in the data, after as many turns, whatever the batch.
    """
    context.check(model.config, len(dialogues))
    blank, window = model.show(), context.window(model.config)
    states = dict.fromkeys(batch, blank)
    said: dict[int, list[Exchange]] = {index: [] for index in batch}
    others = {index: swapped_states(model, dialogues, index) for index in batch}

    def given(index: int) -> DialogueState:
        own = states[index]
        past = own if context.name == "memory" else next(others[index]) if context.name == "swapped" else blank
        return with_past(own, past, latest(said[index], window))

    for step in range(max(len(dialogues[index].turns) for index in batch)):
        running = [index for index in batch if step < len(dialogues[index].turns)]
        for index in running:
            states[index] = model.show(dialogues[index].turns[step].images, states[index])
        questions = [dialogues[index].user_text(step) for index in running]
        before = [given(index) for index in running]
        replies = model.chat_batch(questions, states=before, max_new_tokens=max_new_tokens)
        for index, question, state, reply in zip(running, questions, before, replies, strict=True):
            choices = dialogues[index].turns[step].choices
            ranks = _ranks(model, question, choices, state) if rank and choices else ()
            answer = dialogues[index].turns[step].target if history == "gold" else reply.text
            said[index].append(Exchange(question, answer))
            # The reply's own state will do, unless the memory has to hold another answer than the one given.
            rewrite = context.name == "memory" and answer != reply.text
            states[index] = model.remember(question, answer, state=states[index]) if rewrite else reply.state
            yield Answered(index, prediction_for(dialogues[index], step, reply.text, ranks), _focus(reply))


def predict_turns(
    model: CamvrModel,
    dialogues: Sequence[Dialogue],
    steps: Mapping[int, Sequence[int]],
    *,
    context: Context,
    max_new_tokens: int = 32,
    batch_size: int = 16,
) -> Iterator[Answered]:
    """Answer only the turns `steps[i]` of each `dialogues[i]`, counted from 0, in any order.

    Earlier turns hold their gold answers, so no turn waits for another, and any of them can share a batch.
    """
    context.check(model.config, len(dialogues))
    asked = [
        _Asked(index, step, dialogues[index].user_text(step), state)
        for index, own in steps.items()
        for step, state in given_states(model, dialogues, index, own, context)
    ]
    asked.sort(key=_Asked.size)  # prompts of like length need little padding
    for start in range(0, len(asked), batch_size):
        batch = asked[start : start + batch_size]
        questions, states = [one.question for one in batch], [one.state for one in batch]
        replies = model.chat_batch(questions, states=states, max_new_tokens=max_new_tokens)
        for one, reply in zip(batch, replies, strict=True):
            yield Answered(
                one.index_in_data, prediction_for(dialogues[one.index_in_data], one.step, reply.text), _focus(reply)
            )
