"""Dialogue states, kept under a digest of all that was said before them."""

import hashlib
import json
from collections import Counter, OrderedDict
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.serving.turns import Said

_ENTRY_BYTES = 1000  # Python's own objects, so that states with no memory count too
_STEP_CHARACTERS = 1000  # of the turns that are written together


def key_after(key: bytes, *said: str) -> bytes:
    return hashlib.sha256(key + json.dumps(said).encode()).digest()


def _parts(state: DialogueState) -> Iterator[tuple[int, int]]:
    return ((id(part), size) for part, size in state.parts())


class Reached(NamedTuple):
    key: bytes
    state: DialogueState
    rebuilt_turns: int


class StateCache:
    """Past `limit` bytes, the least recently used go. What states share counts once. For one thread."""

    def __init__(self, model: CamvrModel, limit: int) -> None:
        self.model, self.limit, self.size = model, limit, 0
        self._states: OrderedDict[bytes, DialogueState] = OrderedDict()
        self._holders: Counter[int] = Counter()

    def put(self, key: bytes, state: DialogueState) -> None:
        if key not in self._states and sum(dict(_parts(state)).values()) <= self.limit:  # or it would push all out
            self._states[key] = state
            self._count(state, 1)
        while self.size > self.limit:
            self._count(self._states.popitem(last=False)[1], -1)

    def _count(self, state: DialogueState, sign: int) -> None:
        texts = sum(len(text) for turn in state.history for text in turn) + len(state.system or "")
        self.size += sign * (_ENTRY_BYTES + texts)
        for part, size in _parts(state):
            self._holders[part] += sign
            if self._holders[part] == (sign > 0):  # its first holder, or it has lost its last
                self.size += sign * size
            if not self._holders[part]:
                del self._holders[part]

    def reach(self, turns: Sequence[Said]) -> Generator[None, None, Reached]:
        """The state that the last turn is asked in, from the longest start that is kept. The decoder does not run.

        It yields after each step, so that a long dialogue need not hold up the others.
        """
        steps, keys = list[tuple[Said, bool]](), [key_after(b"", "system", turns[0].system)]
        for turn in turns:
            if turn.pictures:
                steps.append((turn, False))
                keys.append(key_after(keys[-1], "pictures", *(picture.digest for picture in turn.pictures)))
            if turn.answer is not None:
                steps.append((turn, True))
                keys.append(key_after(keys[-1], "turn", turn.question, turn.answer))
        done = next((place for place in range(len(steps), 0, -1) if keys[place] in self._states), 0)
        state = self._states[keys[done]] if done else self.model.show(system=turns[0].system)
        if done:
            self._states.move_to_end(keys[done])
        unwritten: list[tuple[str, str]] = []
        for place, (turn, is_said) in enumerate(steps[done:], start=done + 1):
            if is_said:
                backbone, answer = self.model.backbone, turn.answer or ""
                backbone.require_fit(len(backbone.word_ids(answer)), "An assistant's message")
                unwritten.append((turn.question, answer))
                is_more = place < len(steps) and steps[place][1]
                if is_more and sum(len(text) for said in unwritten for text in said) < _STEP_CHARACTERS:
                    continue
                state, unwritten = self.model.remember_turns(unwritten, state), []
            else:
                state = self.model.show([picture.decoded() for picture in turn.pictures], state)
            if not is_said or place == len(steps):  # not every turn, or one long dialogue would push all others out
                self.put(keys[place], state)
            yield
        return Reached(keys[-1], state, sum(is_said for _, is_said in steps[done:]))
