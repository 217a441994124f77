"""The interface of a system under evaluation, and the part that all those with a text history share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from camvr.backbones.prompt import message_places
from camvr.data import Dialogue
from camvr.dialogue.memory.spans import Ruler
from camvr.evaluation.answers import Answered, Reached, prediction_for
from camvr.evaluation.settings import Context, EvalSettings
from camvr.evaluation.text_past import Given, TextPast
from camvr.plumbing.errors import InputError


class System(ABC):
    settings: EvalSettings
    context: Context
    ruler: Ruler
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

    def measure(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        """The same turns, with what the decoder would get of the past, and no answer."""
        for index in batch:
            for step, given in self.given_turns(dialogues[index]):
                row = prediction_for(dialogues[index], step, failure="not_asked", reached=self.reached(given))
                yield Answered(index, row)

    def given_turns(self, dialogue: Dialogue) -> Iterator[tuple[int, Given]]:
        """What a context with no memory gives each of the settings' turns, after gold earlier ones."""
        past = self.text_past(dialogue)
        for step in self.settings.steps(dialogue):
            while past.step < step:
                past.tell()
            yield step, past.given()

    def text_past(self, dialogue: Dialogue) -> TextPast:
        return TextPast(dialogue, self.context, self.context.text_window, self.ruler)

    def reached(self, given: Given) -> Reached:
        return Reached(self.ruler.past(given.history), given.shares, given.views)


class Said(NamedTuple):
    images: Sequence[Any]
    question: str
    answer: str | None  # None for the turn being asked


class Conversation(NamedTuple):
    system: str | None
    turns: Sequence[Said]

    @classmethod
    def of(cls, turns: Sequence[Said], system: str | None = None) -> "Conversation":
        """With a user's message and an answer in turn, as a camvr backbone gets them."""
        joined = [
            Said(
                [image for place in places for image in turns[place].images],
                "\n".join(turns[place].question for place in places),
                turns[places[-1]].answer,
            )
            for places in message_places([turn.answer for turn in turns])
        ]
        return cls(system, joined)


def conversation_at(dialogue: Dialogue, step: int, given: Given) -> Conversation:
    shown: list[list[Any]] = [[] for _ in range(len(given.history) + 1)]
    for view in given.views:
        shown[given.place(view)] += dialogue.turns[view].images
    texts = [*given.history, (dialogue.user_text(step), None)]
    return Conversation.of([Said(images, *text) for images, text in zip(shown, texts, strict=True)], dialogue.system)


class Replied(NamedTuple):
    text: str
    failure: str | None = None  # as a prediction's `reply_failure`


class TextHistorySystem(System):
    """It is given what a camvr backbone is: the system prompt, the images in view, and the context's earlier turns."""

    def __init__(self, settings: EvalSettings) -> None:
        self.settings, self.context = settings, settings.context_or(Context("full"))
        self.context.require_no_memory()
        if settings.needs_ranks:
            raise InputError(
                f"--task {settings.task} ranks answers by likelihood, which needs one of camvr's backbones."
            )

    @abstractmethod
    def reply(self, conversations: Sequence[Conversation]) -> list[Replied]:
        """The answer to each one's last question."""

    def first_conversation(self, dialogues: Sequence[Dialogue]) -> Conversation:
        return conversation_at(dialogues[0], 0, self.text_past(dialogues[0]).given())

    def answer(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        return (self._after_gold if self.settings.history == "gold" else self._onward)(dialogues, batch)

    def _answered(self, dialogues: Sequence[Dialogue], asked: Sequence[tuple[int, int, Given]]) -> list[Answered]:
        replies = self.reply([conversation_at(dialogues[index], step, given) for index, step, given in asked])
        return [
            Answered(index, prediction_for(dialogues[index], step, text, failure=failure, reached=self.reached(given)))
            for (index, step, given), (text, failure) in zip(asked, replies, strict=True)
        ]

    def _after_gold(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        every = ((index, *turn) for index in batch for turn in self.given_turns(dialogues[index]))
        waiting = iter(sorted(every, key=lambda turn: turn[1]))  # prompts of one step are of like length
        while asked := list(islice(waiting, self.settings.batch_size)):
            yield from self._answered(dialogues, asked)

    def _onward(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        pasts = {index: self.text_past(dialogues[index]) for index in batch}
        for step in range(max(len(dialogues[index].turns) for index in batch)):
            asked = [(index, step, pasts[index].given()) for index in batch if step < len(dialogues[index].turns)]
            for item in self._answered(dialogues, asked):
                pasts[item.index_in_data].tell(item.prediction.prediction)  # even a failed reply's text, as in a chat
                yield item
