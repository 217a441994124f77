"""Answers from an engine, which gets what the memory recalls in place of the whole history."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from camvr.backbones import Exchange
from camvr.dialogue.memory.recall import Past
from camvr.dialogue.standalone import StandaloneMemory
from camvr.dialogue.turn import memory_of, sources_of
from camvr.serving.batcher import describe_memory
from camvr.serving.chat_request import ChatRequest
from camvr.serving.engine import Engine
from camvr.serving.engine_prompt import Sent, forgetful_messages, recalled_messages, whole_messages
from camvr.serving.refusals import Refusal, UntilClientGoes, event_of
from camvr.serving.settings import ServeSettings
from camvr.serving.states import Reached, StateCache
from camvr.serving.turns import Conversation

Result = TypeVar("Result")

_PASSED_HEADERS = ("content-type", "retry-after")
_EVENTS = "text/event-stream"

logger = logging.getLogger(__name__)


def _first_choice(reply: Any) -> dict[str, Any]:
    choices = reply.get("choices") if isinstance(reply, dict) else None
    listed = choices if isinstance(choices, list) else []
    return next((one for one in listed if isinstance(one, dict) and not one.get("index")), {})


def _text(message: Any) -> str:
    return text if isinstance(message, dict) and isinstance(text := message.get("content"), str) else ""


def _json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _log_fault(future: Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()):
        logger.error("A turn could not be written to the memory.", exc_info=error)


class Relay:
    request_type = ChatRequest

    def __init__(self, memory: StandaloneMemory, engine: Engine, settings: ServeSettings) -> None:
        self.memory, self.engine, self.settings, self.name = memory, engine, settings, engine.model
        self.states = StateCache(memory, settings.cache_mb * 2**20)
        self._thread = ThreadPoolExecutor(1, "camvr-memory")  # the only one that uses the states and the encoders
        self._under_way = 0
        if settings.has_several_keys:
            memory.encoders.keep_nothing()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._thread:
            async with self.engine.connected():
                yield

    def status(self) -> dict[str, int]:
        return {"running": self._under_way, "waiting": 0, "cached_bytes": self.states.size}

    async def respond(self, http: Request, request: ChatRequest, body: dict[str, Any], said: Conversation) -> Response:
        async def work(scope: Scope, receive: Receive, send: Send) -> None:
            self._under_way += 1
            try:
                await _Turn(self, request, said).run(body, scope, receive, send)
            finally:
                self._under_way -= 1

        return UntilClientGoes(work)

    def later(self, task: Callable[[], Result]) -> Future[Result]:
        return self._thread.submit(task)

    async def in_steps(self, steps: Generator[None, None, Reached]) -> Reached:
        """Between two steps, other requests get the thread.

        A rebuild encodes turns in batches, which moves the last bits of their vectors and could tip a near tie.
        """

        def step() -> Reached | None:
            try:
                return next(steps)
            except StopIteration as end:
                return end.value

        while (reached := await asyncio.wrap_future(self.later(step))) is None:
            pass
        return reached


class _Turn:
    """One request, from its messages to the engine's last byte."""

    def __init__(self, relay: Relay, request: ChatRequest, said: Conversation) -> None:
        self.relay, self.engine, self.request, self.said = relay, relay.engine, request, said
        self.reached: Reached | None = None  # a dialogue that fits needs no state
        self.past = Past()

    async def run(self, body: dict[str, Any], scope: Scope, receive: Receive, send: Send) -> None:
        content = await run_in_threadpool(self._content, body, await self._messages())
        async with self.engine.completion(content) as response:
            if response.is_success and response.headers.get("content-type", "").startswith(_EVENTS):
                return await self._stream(response.aiter_text(), send)
            answer = await self.engine.in_time(response.aread())
        if not response.is_success:
            headers = {key: response.headers[key] for key in _PASSED_HEADERS if key in response.headers}
            text = self.engine.address.without_secrets(response.text)
            return await Response(text, response.status_code, headers)(scope, receive, send)
        if not (choice := _first_choice(reply := _json(answer))):
            raise Refusal("The engine's reply is not a chat completion.", status=502)
        details = await self._ended(_text(choice.get("message")), choice)
        await Response(json.dumps(reply | {"camvr": details}), media_type=JSONResponse.media_type)(scope, receive, send)

    async def _messages(self) -> list[Sent]:
        relay, said, memory = self.relay, self.said, self.relay.memory
        if not self.request.camvr.memory:
            return forgetful_messages(said)
        views = [len(turn.pictures) for turn in said.turns if turn.pictures]
        earlier = [turn.exchange for turn in said.turns[:-1]]
        all_fit = await run_in_threadpool(memory.all_fit, earlier, sum(views[:-1]))
        if not all_fit or self.request.camvr.inspect:
            self.reached = reached = await relay.in_steps(relay.states.reach(said))
            # The user's words alone, so that the prompt's front stays the same while tools are called.
            question = "\n".join(one.text for one in said.turns[-1].asking if one.role == "user")
            held = memory_of(reached.state)
            whole = Past(range(len(held.said)), held.earlier)
            self.past = (
                whole
                if all_fit
                else await asyncio.wrap_future(relay.later(lambda: memory.recall(question, reached.state)))
            )
            if not all_fit:
                return await run_in_threadpool(recalled_messages, said, held, self.past)
        return whole_messages(said)

    def _content(self, body: dict[str, Any], messages: list[Sent]) -> bytes:
        settings, request = self.relay.settings, self.request
        sent = {key: value for key, value in body.items() if key != "camvr"}
        if most := settings.max_tokens:
            limits = [key for key in ("max_tokens", "max_completion_tokens") if key in sent] or ["max_tokens"]
            sent |= dict.fromkeys(limits, min(request.most_tokens or most, most))
        if settings.has_several_keys:  # or the engine's count of cached tokens would tell one caller of another
            sent["cache_salt"] = f"{self.said.caller}{sent.get('cache_salt') or ''}"
        return json.dumps(sent | {"model": self.engine.model, "messages": messages}).encode()

    async def _stream(self, pieces: AsyncIterator[str], send: Send) -> None:
        async def give(text: str, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", _EVENTS.encode())]})
        answer, rest, has_ended = "", "", False
        try:
            while (piece := await self.engine.in_time(anext(pieces, None))) is not None:
                *events, rest = (rest + piece).replace("\r\n", "\n").split("\n\n")
                for event in events:
                    choice = _first_choice(chunk := _json(event.removeprefix("data:")))
                    answer += _text(choice.get("delta"))
                    if choice.get("finish_reason") and not has_ended:
                        has_ended = True
                        await give(event_of(chunk | {"camvr": await self._ended(answer, choice)}))
                    else:
                        has_ended |= not choice and ("error" in event or "[DONE]" in event)
                        await give(f"{event if choice else self.engine.address.without_secrets(event)}\n\n")
            if not has_ended:
                raise Refusal("The engine broke off its answer. Send the request again.", status=502)
        except Refusal as refusal:
            await give(event_of(refusal.body()))
        await give("", more=False)

    async def _ended(self, answer: str, choice: dict[str, Any]) -> dict[str, Any]:
        """Writes the turn, unwaited for, so that the next one only has to read. Gives the reply's key `camvr`."""
        relay, reached, last = self.relay, self.reached, self.said.turns[-1]
        details: dict[str, Any] = {"rebuilt_turns": reached.rebuilt_turns if reached else 0}
        details |= {"focus": None, "memory": None, "picture_turns": []} if self.request.camvr.inspect else {}
        if reached is None or last.answering or choice.get("finish_reason") in ("tool_calls", "function_call"):
            return details
        written = relay.later(lambda: relay.states.write(reached, Exchange(last.exchange.question, answer.strip())))
        written.add_done_callback(_log_fault)
        if self.request.camvr.inspect:
            after, seen = await asyncio.wrap_future(written), (*self.past.pictures, *memory_of(reached.state).in_view)
            details["memory"] = describe_memory(relay.memory.config, sources_of, self.past.slots, reached.state, after)
            details["picture_turns"] = [one.turn + 1 for one in seen]
        return details
