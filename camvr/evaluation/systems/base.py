"""The interface of a system under evaluation, and the part that all those with a text history share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.errors import InputError
from camvr.evaluation.answers import Answered, prediction_for
from camvr.evaluation.context import Context
from camvr.evaluation.settings import EvalSettings


class System(ABC):
    context: Context
    batches_per_file = 1  # how many batches of dialogues one call of `answer` gets

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What the scores record of it. A run resumes only if this is the same."""

    @abstractmethod
    def check(self, dialogues: Sequence[Dialogue]) -> None:
        """Raise now what would go wrong half-way."""

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:  # noqa: B027
        """Work that can be done ahead for this process's dialogues."""

    @abstractmethod
    def answer(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        """The settings' turns of `dialogues[i]` for each i in `batch`. A focus map lies over the picture."""


class Said(NamedTuple):
    images: Sequence[Any]
    question: str
    answer: str | None  # None for the turn being asked


class TextHistorySystem(System):
    """It is given what a camvr backbone is: the images in view, and the earlier turns of the window as text."""

    def __init__(self, settings: EvalSettings) -> None:
        self.settings, self.context = settings, Context(settings.context or "full")
        if self.context.uses_memory:
            raise InputError(f"--context {self.context.name} needs a model with a memory. Use none, window:K or full.")
        if settings.needs_ranks:
            raise InputError(
                f"--task {settings.task} ranks answers by likelihood, which needs one of camvr's backbones."
            )

    @abstractmethod
    def reply(self, conversations: Sequence[Sequence[Said]]) -> list[str]:
        """The answer to each one's last question."""

    def conversation(self, dialogue: Dialogue, answers: Sequence[str]) -> list[Said]:
        """For the turn after those that `answers` belong to."""
        step = len(answers)
        kept = [*latest(range(step), self.context.text_window), step]
        arrived = max((index for index in range(step + 1) if dialogue.turns[index].images), default=0)
        shown = {max(arrived, kept[0]): dialogue.turns[arrived].images}
        return [Said(shown.get(i, ()), dialogue.user_text(i), answers[i] if i < step else None) for i in kept]

    def answer(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        return (self._every_turn if self.settings.turns == "all" else self._chosen_turns)(dialogues, batch)

    def _chosen_turns(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        size = self.settings.batch_size
        asked = sorted((step, index) for index in batch for step in self.settings.steps(dialogues[index]))
        for start in range(0, len(asked), size):
            own = asked[start : start + size]
            conversations = [
                self.conversation(dialogues[index], [turn.target for turn in dialogues[index].turns[:step]])
                for step, index in own
            ]
            for (step, index), text in zip(own, self.reply(conversations), strict=True):
                yield Answered(index, prediction_for(dialogues[index], step, text))

    def _every_turn(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        said: dict[int, list[str]] = {index: [] for index in batch}
        for step in range(max(len(dialogues[index].turns) for index in batch)):
            running = [index for index in batch if step < len(dialogues[index].turns)]
            replies = self.reply([self.conversation(dialogues[index], said[index]) for index in running])
            for index, text in zip(running, replies, strict=True):
                said[index].append(dialogues[index].turns[step].target if self.settings.history == "gold" else text)
                yield Answered(index, prediction_for(dialogues[index], step, text))
