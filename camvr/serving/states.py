"""Dialogue states, kept under a digest of the caller and of all that was said before them."""

import hashlib
import json
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

from camvr.backbones import Exchange
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.standalone import StandaloneMemory
from camvr.dialogue.state import DialogueState
from camvr.plumbing.cache import ByteCache
from camvr.serving.pictures import Picture
from camvr.serving.turns import Conversation

_ENTRY_BYTES = 1000  # Python's own objects, so that states with no memory count too
_STEP_CHARACTERS = 1000  # of the turns that are written together
_STEPS_APART = 32  # a long rebuild keeps a state this often, so that a client that gave up need not start again


def key_after(key: bytes, *said: str) -> bytes:
    return hashlib.sha256(key + json.dumps(said).encode()).digest()


def _parts(state: DialogueState) -> Iterator[tuple[object, int]]:
    yield state, _ENTRY_BYTES + sum(len(text) for turn in state.history for text in turn) + len(state.system or "")
    yield from state.parts()


class Reached(NamedTuple):
    key: bytes
    state: DialogueState
    rebuilt_turns: int


class StateCache(ByteCache[DialogueState]):
    def __init__(self, model: CamvrModel | StandaloneMemory, limit: int) -> None:
        super().__init__(limit, _parts)
        self.model = model

    def write(self, reached: Reached, said: Exchange, *, keeps: bool = True) -> DialogueState:
        """The state after the turn that was asked in `reached`."""
        after = self.model.remember_turns([said], reached.state)
        if keeps:
            self.put(key_after(reached.key, "turn", *said), after)
        return after

    def reach(self, conversation: Conversation) -> Generator[None, None, Reached]:
        """The state that the last turn is asked in, from the longest start that is kept. The decoder does not run.

        It has no system prompt, which front ends change from turn to turn. It yields after each step, so that a long
        dialogue need not hold up the others.
        """
        steps: list[Exchange | Sequence[Picture]] = []
        keys = [key_after(b"", "caller", conversation.caller)]
        for turn in conversation.turns:
            if pictures := turn.pictures:
                steps.append(pictures)
                keys.append(key_after(keys[-1], "pictures", *(picture.digest for picture in pictures)))
            if turn is not conversation.turns[-1]:
                steps.append(turn.exchange)
                keys.append(key_after(keys[-1], "turn", *turn.exchange))
        kept = ((place, state) for place in range(len(steps), 0, -1) if (state := self.get(keys[place])))
        done, state = next(kept, None) or (0, self.model.show())
        unwritten, taken = list[Exchange](), 0
        for place, step in enumerate(steps[done:], start=done + 1):
            if isinstance(step, Exchange):
                unwritten.append(step)
                is_more = place < len(steps) and isinstance(steps[place], Exchange)
                if is_more and sum(len(text) for said in unwritten for text in said) < _STEP_CHARACTERS:
                    continue
                state, unwritten = self.model.remember_turns(unwritten, state), []
            else:
                state = self.model.show([picture.decoded() for picture in step], state)
            # Not every turn, or one long dialogue would push all others out.
            if (taken := taken + 1) % _STEPS_APART == 0 or place == len(steps) or not isinstance(step, Exchange):
                self.put(keys[place], state)
            yield
        return Reached(keys[-1], state, sum(isinstance(step, Exchange) for step in steps[done:]))
