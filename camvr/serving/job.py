"""One chat completion, from its messages to its last token."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import TopPLogitsWarper

from camvr.backbones.decoding import Answer, Decoding
from camvr.dialogue.config import latest
from camvr.dialogue.streaming import TextStream
from camvr.serving.chat_request import ChatRequest
from camvr.serving.inspection import describe_focus, describe_memory
from camvr.serving.refusals import Refusal
from camvr.serving.states import StateCache, key_after
from camvr.serving.turns import Said

_CHARACTERS_PER_TOKEN = 30  # far above any language's, so that a history need not be tokenised to be refused


class Ending(NamedTuple):
    finish_reason: str
    usage: dict[str, int]
    details: dict[str, Any]


Event = str | Ending | Exception  # first "", once nothing can be refused any more


def _sampler(request: ChatRequest) -> Callable[[Tensor], int] | None:
    """With a generator of its own, so that a seed gives the same answer in any batch."""
    if not (temperature := request.temperature):
        return None
    rng, nucleus = torch.Generator(), TopPLogitsWarper(1.0 if request.top_p is None else request.top_p)
    rng.manual_seed(rng.seed() if request.seed is None else request.seed)

    def choose(logits: Tensor) -> int:
        scaled: Any = logits[None] / max(temperature, 1e-6)
        scaled = nucleus(scaled, scaled) if nucleus.top_p < 1 else scaled
        return int(torch.multinomial(scaled.softmax(dim=-1).cpu(), 1, generator=rng))

    return choose


class Job:
    def __init__(self, request: ChatRequest, turns: Sequence[Said], most: int, emit: Callable[[Event], None]) -> None:
        self.request, self.turns, self.emit = request, turns, emit
        self.most = most
        self.answer = Answer(request.max_completion_tokens or request.max_tokens or 1, choose=_sampler(request))
        self.is_cancelled = False  # set by another thread

    def prepare(self, states: StateCache, decoding: Decoding) -> Iterator[None]:
        """In steps. After the last, it can `start`."""
        self.states, model, question = states, states.model, self.turns[-1].question
        texts = (
            text for turn in latest(self.turns, model.config.history_window) for text in (turn.question, turn.answer)
        )
        if sum(len(text or "") for text in texts) > _CHARACTERS_PER_TOKEN * model.backbone.max_length:
            raise Refusal("messages: are too long for this model, which gets its history as text.", param="messages")
        self.key, self.state, self.rebuilt_turns = yield from states.reach(self.turns)
        if not self.request.camvr.memory:
            self.state = replace(model.show(system=self.state.system), grids=self.state.grids)
        room = max(self.answer.max_new_tokens, min(self.most, model.backbone.max_length // 4))
        (self.reading,) = model.read([question], [self.state], answer_tokens=room)
        self.stream = TextStream(model.backbone, self.request.stop)
        self.piece = decoding.prepare(self.reading.prompt, self.answer)
        # The default gives way to a long prompt. A limit that was asked for has just been checked.
        self.answer.max_new_tokens = min(self.most, model.backbone.max_length - self.answer.prompt_tokens)

    @property
    def longest(self) -> int:
        return self.answer.prompt_tokens + self.answer.max_new_tokens

    def start(self, decoding: Decoding) -> None:
        decoding.join(self.piece, self.answer)
        self.emit("")

    def advance(self, *, is_last: bool) -> bool:
        """Give out the new token's text. Returns whether the job is over."""
        if piece := self.stream.advance(self.answer.ids, is_last=is_last):
            self.emit(piece)
        if is_over := is_last or self.stream.is_stopped:
            self.emit(self._ending())
        return is_over

    def _ending(self) -> Ending:
        model, question, text, answer = self.states.model, self.turns[-1].question, self.stream.text, self.answer
        after = model.remember(question, text, state=self.state)
        if self.request.camvr.memory:
            self.states.put(key_after(self.key, "turn", question, text), after)
        details: dict[str, Any] = {"rebuilt_turns": self.rebuilt_turns}
        if self.request.camvr.inspect:
            details["focus"] = describe_focus(model, self.turns, self.reading)
            details["memory"] = describe_memory(model, self.reading, self.state, after)
        usage = {"prompt_tokens": answer.prompt_tokens, "completion_tokens": len(answer.ids)}
        reason = "stop" if answer.is_whole or self.stream.is_stopped else "length"
        return Ending(reason, usage | {"total_tokens": sum(usage.values())}, details)
