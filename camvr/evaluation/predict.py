"""Generates an answer for every turn, with several dialogues in step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from torch import Tensor

from camvr.backbones import Exchange
from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.evaluation.answers import Answered, prediction_for
from camvr.evaluation.context import Context
from camvr.evaluation.settings import History


def _gold_memories(model: CamvrModel, dialogue: Dialogue) -> Iterator[Tensor | None]:
    """A dialogue's memory before each turn, and from then on its last."""
    state = model.show()
    for step, turn in enumerate(dialogue.turns):
        yield state.memory
        state = model.remember(dialogue.user_text(step), turn.target, turn.images, state)
    while True:
        yield state.memory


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
    others = {index: _gold_memories(model, dialogues[(index + 1) % len(dialogues)]) for index in batch}

    def given(index: int) -> DialogueState:
        memory = states[index].memory if context.uses_memory else blank.memory
        if context.name == "swapped":
            memory = next(others[index])
        return replace(states[index], memory=memory, history=latest(said[index], window))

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
            yield Answered(index, prediction_for(dialogues[index], step, reply.text, ranks), reply.focus)
