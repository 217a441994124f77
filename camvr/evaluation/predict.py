"""Generates an answer for every turn, with several dialogues in step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from torch import Tensor

from camvr.backbones import Exchange
from camvr.data import Dialogue, Prediction
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.evaluation.context import Context

History = Literal["gold", "self"]


class Answered(NamedTuple):
    index_in_data: int
    prediction: Prediction
    focus: Tensor | None


def _prediction(dialogue: Dialogue, step: int, text: str) -> Prediction:
    turn = dialogue.turns[step]
    in_view = next((earlier.images for earlier in reversed(dialogue.turns[: step + 1]) if earlier.images), ())
    return Prediction(
        dialogue_id=dialogue.id,
        turn=step + 1,
        question=turn.question,
        prediction=text,
        references=turn.answers,
        caption=dialogue.caption,
        image=tuple(map(str, in_view)),
        choices=turn.choices,
        depends_on=turn.depends_on,
        kind=turn.kind,
        instruction_id=turn.instruction_id,
    )


def _gold_memories(model: CamvrModel, dialogue: Dialogue) -> Iterator[Tensor | None]:
    """A dialogue's memory before each turn, and from then on its last."""
    state = model.show()
    for step, turn in enumerate(dialogue.turns):
        yield state.memory
        state = model.remember(dialogue.user_text(step), turn.target, turn.images, state)
    while True:
        yield state.memory


def predict(
    model: CamvrModel,
    dialogues: Sequence[Dialogue],
    batch: Sequence[int],
    *,
    context: Context,
    history: History = "gold",
    max_new_tokens: int = 32,
) -> Iterator[Answered]:
    """Answer `dialogues[i]` for each i in `batch`, turn by turn.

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
        replies = model.chat_batch(questions, states=[given(index) for index in running], max_new_tokens=max_new_tokens)
        for index, question, reply in zip(running, questions, replies, strict=True):
            answer = dialogues[index].turns[step].target if history == "gold" else reply.text
            said[index].append(Exchange(question, answer))
            # The reply's own state will do, unless the memory has to hold another answer than the one given.
            rewrite = context.name == "memory" and answer != reply.text
            states[index] = model.remember(question, answer, state=states[index]) if rewrite else reply.state
            yield Answered(index, _prediction(dialogues[index], step, reply.text), reply.focus)
