"""One chat completion, from its messages to its last token."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from camvr.backbones import Exchange
from camvr.backbones.decoding import Answer, Decoding
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.streaming import TextStream
from camvr.serving.chat_request import ModelRequest
from camvr.serving.inspection import describe_focus, describe_memory
from camvr.serving.refusals import Refusal
from camvr.serving.states import StateCache
from camvr.serving.turns import Conversation

_CHARACTERS_PER_TOKEN = 30  # far above any language's, so that a history need not be tokenised to be refused


class Ending(NamedTuple):
    finish_reason: str
    usage: dict[str, int]
    details: dict[str, Any]


Event = str | Ending | Exception  # first "", once nothing can be refused any more


class Job:
    def __init__(self, request: ModelRequest, said: Conversation, most: int, emit: Callable[[Event], None]) -> None:
        self.request, self.said, self.most, self.emit = request, said, most, emit
        self.question = said.turns[-1].exchange.question
        self.answer = Answer(1, sampling=request.sampling())
        self.is_cancelled = False  # set by another thread
        self._has_begun = False

    def prepare(self, model: CamvrModel, states: StateCache, decoding: Decoding) -> Iterator[None]:
        """In steps. After the last, its `piece` can join the batch."""
        self.model, self.states, backbone, turns = model, states, model.backbone, self.said.turns
        texts = (text for turn in latest(turns, model.config.history_window) for text in turn.exchange)
        if sum(map(len, texts)) > _CHARACTERS_PER_TOKEN * backbone.max_length:
            raise Refusal("messages: are too long for this model, which gets its history as text.", param="messages")
        for answer in (turn.exchange.answer for turn in turns):
            if len(answer.encode()) > backbone.max_length:  # no token is under a byte
                backbone.require_fit(len(backbone.word_ids(answer)), "An assistant's message")
                yield
        self.reached = yield from states.reach(self.said)
        if not self.request.camvr.memory:
            self.reached = self.reached._replace(state=replace(model.show(), grids=self.reached.state.grids))
        state = model.show(state=self.reached.state, system=self.said.system)
        # A limit gives way to a long prompt, since clients send large ones by habit.
        (self.reading,) = model.read([self.question], [state], answer_tokens=min(self.most, backbone.max_length // 4))
        self.stream = TextStream(backbone, self.request.stop)
        self.piece = decoding.prepare(self.reading.prompt, self.answer)
        self.answer.max_new_tokens = min(self.most, backbone.max_length - len(self.answer.prompt_ids))

    @property
    def longest(self) -> int:
        return len(self.answer.prompt_ids) + self.answer.max_new_tokens

    def advance(self, *, is_last: bool) -> bool:
        """Give out the new token's text. Returns whether the job is over."""
        if not self._has_begun:
            self._has_begun = True
            self.emit("")
        if piece := self.stream.advance(self.answer.ids, is_last=is_last):
            self.emit(piece)
        if is_over := is_last or self.stream.is_stopped:
            self.emit(self._ending())
        return is_over

    def _ending(self) -> Ending:
        model, answer, reached, reading = self.model, self.answer, self.reached, self.reading
        after = self.states.write(reached, Exchange(self.question, self.stream.text), keeps=self.request.camvr.memory)
        details: dict[str, Any] = {"rebuilt_turns": reached.rebuilt_turns}
        if self.request.camvr.inspect:
            details["focus"] = describe_focus(model, self.said.turns, reading)
            details["memory"] = describe_memory(model.config, model.steps.sources, reading.slots, reached.state, after)
            details["picture_turns"] = reading.picture_turns
        usage = {"prompt_tokens": len(answer.prompt_ids), "completion_tokens": len(answer.ids)}
        reason = "stop" if answer.is_whole or self.stream.is_stopped else "length"
        return Ending(reason, usage | {"total_tokens": sum(usage.values())}, details)
