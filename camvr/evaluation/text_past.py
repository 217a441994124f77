"""The earlier turns that a context gives as text, with their pictures. It is the same for every kind of system."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from camvr.backbones import Exchange
from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.dialogue.memory.spans import Ruler, all_fit, excerpts, fill
from camvr.evaluation.settings import Context

if TYPE_CHECKING:
    from camvr.evaluation.retrieval import Retriever

RECALL_PICTURES = 2  # the most that retrieval shows beside those in view


class Given(NamedTuple):
    """What one turn gets of its past. A step is a turn's place in the dialogue, from 0."""

    history: tuple[Exchange, ...]
    shares: dict[int, float]  # for the step of each of `history`, the share of its tokens that is there
    views: list[int]  # the steps that brought the pictures, oldest first; the last are those in view

    def place(self, view: int) -> int:
        """The turn of `history` that shows a view's pictures; one past the last is the turn being asked."""
        return bisect_left(list(self.shares), view)


class TextPast:
    """Goes through one dialogue: `given` for the coming turn, and `tell` to end it."""

    def __init__(self, dialogue: Dialogue, context: Context, window: int | None, ruler: Ruler) -> None:
        self.dialogue, self.context, self.window, self.ruler = dialogue, context, window, ruler
        self.step = 0
        self.said: list[Exchange] = []  # without the probes
        self.steps: list[int] = []  # for each of those
        self._views: list[int | None] = []  # likewise, the step that brought the pictures then in view

    def tell(self, answer: str | None = None) -> None:
        """End the turn with this answer, or with the file's."""
        turn = self.dialogue.turns[self.step]
        if not turn.probe:
            self._views.append(self._in_view())
            self.said.append(Exchange(self.dialogue.user_text(self.step), turn.target if answer is None else answer))
            self.steps.append(self.step)
        self.step += 1

    def given(self) -> Given:
        if self.context.name == "retrieval":
            return self._retrieved()
        if self.context.name == "oracle":
            needed = {number - 1 for number in self.dialogue.turns[self.step].depends_on}
            places = [place for place, step in enumerate(self.steps) if step in needed]
            return self._whole(places, [self._views[place] for place in places])
        return self._whole(latest(range(len(self.said)), self.window), [])

    def _in_view(self) -> int | None:
        return self.step if self.dialogue.turns[self.step].images else self._views[-1] if self._views else None

    def _with_present(self, views: Sequence[int | None]) -> list[int]:
        return sorted({view for view in (*views, self._in_view()) if view is not None})

    def _whole(self, places: Sequence[int], views: Sequence[int | None]) -> Given:
        shares = {self.steps[place]: 1.0 for place in places}
        return Given(tuple(self.said[place] for place in places), shares, self._with_present(views))

    @cached_property
    def _retriever(self) -> "Retriever":
        from camvr.evaluation.retrieval import Retriever

        return Retriever(self.context.text_encoder, self.ruler.text, self.context.recall_tokens)

    def _retrieved(self) -> Given:
        """The best passages that fit the budget, in the order said."""
        retriever, ruler, budget = self._retriever, self.ruler, self.context.recall_tokens
        retriever.update(self.said)
        passages, order = retriever.passages, retriever.ranked(self.dialogue.user_text(self.step))
        if passages and not self.dialogue.turns[self.step].probe:  # any other turn may follow on from the last
            order = [*dict.fromkeys([len(passages) - 1, *order])]
        chosen = order if all_fit(passages, ruler, budget) else fill(passages, order, ruler, budget)
        views, room = [], RECALL_PICTURES
        for view in dict.fromkeys(self._views[passages[index].turn] for index in chosen):
            if view is not None and view != self._in_view() and len(self.dialogue.turns[view].images) <= room:
                views.append(view)
                room -= len(self.dialogue.turns[view].images)
        turns, there, whole = excerpts(passages, chosen), Counter[int](), Counter[int]()
        for index, passage in enumerate(passages):
            whole[passage.turn] += passage.tokens
            there[passage.turn] += passage.tokens * (index in chosen)
        shares = {self.steps[turn]: there[turn] / whole[turn] if whole[turn] else 1.0 for turn in turns}
        return Given(tuple(turns.values()), shares, self._with_present(views))
