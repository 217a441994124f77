"""The state that a turn is asked in, under each context."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from camvr.backbones import Exchange
from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.evaluation.context import Context


def with_past(own: DialogueState, past: DialogueState, history: tuple[Exchange, ...]) -> DialogueState:
    """What `own` has in view, with all that `past` remembers: its memory and its earlier pictures."""
    return replace(past, grids=own.grids, turns=own.turns, image_turn=own.image_turn, history=history)


def gold_states(model: CamvrModel, dialogue: Dialogue, *, writes: bool = True) -> Iterator[DialogueState]:
    """The state before each turn, with that turn's images in view, and from then on the last."""
    state = model.show()
    for step, turn in enumerate(dialogue.turns):
        yield (state := model.show(turn.images, state))
        if writes:
            state = model.remember(dialogue.user_text(step), turn.target, state=state)
        else:
            state = replace(state, turns=state.turns + 1)
    while True:
        yield state


def swapped_states(model: CamvrModel, dialogues: Sequence[Dialogue], index: int) -> Iterator[DialogueState]:
    """Those of the next dialogue in the data, so that they do not depend on the batch."""
    return gold_states(model, dialogues[(index + 1) % len(dialogues)])


def given_states(
    model: CamvrModel, dialogues: Sequence[Dialogue], index: int, steps: Sequence[int], context: Context
) -> Iterator[tuple[int, DialogueState]]:
    """For each of these steps of `dialogues[index]`, what the context gives after gold earlier turns."""
    dialogue, blank, window = dialogues[index], model.show(), context.window(model.config)
    said = [Exchange(dialogue.user_text(step), turn.target) for step, turn in enumerate(dialogue.turns)]
    states = gold_states(model, dialogue, writes=context.name == "memory")
    others = swapped_states(model, dialogues, index)
    for step in range(max(steps, default=-1) + 1):
        own = next(states)
        past = own if context.name == "memory" else next(others) if context.name == "swapped" else blank
        if step in steps:
            yield step, with_past(own, past, latest(said[:step], window))
