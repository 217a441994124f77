"""A model behind an OpenAI-compatible route.

The client's own retries are off. It gives up on a Retry-After of over two minutes, pauses only the thread that was
told to wait, cannot be interrupted, and retries a wrong address and a spent quota.
"""

import json
import logging
import random
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from threading import Event, Lock
from typing import Any

import openai
from PIL import Image

from camvr.address import KEY_VARIABLE, Address
from camvr.errors import InputError, first_line
from camvr.retrieval.reasoning.chat_request import ChatScript, chat_messages, chat_script
from camvr.retrieval.reasoning.completion import FILTERED, read_completion, retry_after
from camvr.retrieval.reasoning.dialect import Dialect, request_options
from camvr.retrieval.reasoning.model import Question, Reply
from camvr.retrieval.reasoning.prompt_file import Wording
from camvr.retrieval.reasoning.settings import Limits, ReasoningSettings

MAX_TOKENS = 1024
LONGEST_WAIT = 600  # seconds; if the server asks for more, the run stops
MOST_FAULTS_IN_A_ROW = 10

_ABOUT_FILTER = re.compile(r"content.?(filter|policy|management)", re.IGNORECASE)
_CHECK = f"Check --endpoint (it mostly ends in /v1), --reasoner and {KEY_VARIABLE}."
_RESUME = "Run the same command later: the replies so far are kept."

logger = logging.getLogger(__name__)


class EndpointModel:
    def __init__(self, name: str, url: str, wording: Wording, settings: ReasoningSettings, limits: Limits) -> None:
        self.name, self.address = name, Address(url)
        self.wording, self.settings, self.limits = wording, settings, limits
        self.max_tokens = limits.max_tokens or MAX_TOKENS
        self.dialect = Dialect()
        self._has_answered = False
        self._faults_in_a_row = 0
        self._paused_until = 0.0
        self._lock, self._stopped = Lock(), Event()

    def identity(self) -> dict[str, Any]:
        return {"model": self.name, "endpoint": self.address.base}

    def script(self, question: Question) -> ChatScript:
        return chat_script(question, self.wording, self.settings)

    def answer(self, questions: Sequence[Question], deliver: Callable[[int, Reply], None]) -> None:
        def work(index: int) -> None:
            try:
                with suppress(CancelledError):
                    reply = self._reply(client, questions[index])
                    deliver(index, reply)
                    self._count(reply)
            except BaseException:
                self._stopped.set()
                raise

        self._stopped.clear()
        self._faults_in_a_row = 0
        with self._client() as client, ThreadPoolExecutor(self.limits.concurrency) as pool:
            try:
                work(0)  # alone, so that a wrong setting or a refused option costs one request
                for done in as_completed([pool.submit(work, index) for index in range(1, len(questions))]):
                    done.result()
            finally:
                self._stopped.set()
                pool.shutdown(cancel_futures=True)  # requests under way are paid for, so they are awaited and kept

    def _client(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=self.address.base,
            api_key=self.address.key or "none",  # the client insists on one
            default_query=self.address.query,
            timeout=openai.Timeout(self.limits.timeout, connect=min(self.limits.timeout, 10)),
            max_retries=0,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),  # pictures go to the named address only
        )

    def _fatal(self, problem: str, mend: str = _CHECK) -> InputError:
        return InputError(f"{self.address.base}: {problem.rstrip('.')}. {mend}")

    def _quote(self, body: str) -> str:
        with suppress(ValueError):
            body = json.dumps(json.loads(body))  # a key may be written with escapes
        return " ".join(self.address.without_secrets(body).split())

    def _count(self, reply: Reply) -> None:
        with self._lock:
            self._faults_in_a_row = 0 if reply.is_final or reply.failure == "rejected" else self._faults_in_a_row + 1
            if self._faults_in_a_row >= MOST_FAULTS_IN_A_ROW:
                raise self._fatal(f"{MOST_FAULTS_IN_A_ROW} queries in a row failed. The last: {reply.detail}", _RESUME)

    def _reply(self, client: openai.OpenAI, question: Question) -> Reply:
        if self._stopped.is_set():
            raise CancelledError
        script, picture = self.script(question), question.picture() if question.picture else None
        reply = self._with_retries(client, script, picture)
        if reply.failure == "rejected" and not self._has_answered:
            # A harmless query tells a bad picture or text from a model that can take none.
            blank = picture and Image.new("RGB", (64, 64), "white")
            if self._with_retries(client, script._replace(user="Change: make it dark"), blank).failure == "rejected":
                raise self._fatal(str(reply.detail), f"The model must take pictures. {_CHECK}")
        return reply

    def _with_retries(self, client: openai.OpenAI, script: ChatScript, picture: Image.Image | None) -> Reply:
        messages, own_pause = chat_messages(script, picture), 0.0
        for attempt in range(self.limits.retries + 1):
            while not self._stopped.is_set() and (left := max(own_pause, self._paused_until) - time.monotonic()) > 0:
                self._stopped.wait(left)
            if self._stopped.is_set():
                raise CancelledError
            reply = self._send(client, messages, script.parts)
            if reply.is_final or reply.failure == "rejected":
                break
            own_pause = time.monotonic() + min(0.5 * 2 ** min(attempt, 6), 30) * random.uniform(0.75, 1)
        return reply

    def _send(self, client: openai.OpenAI, messages: Any, parts: Sequence[str]) -> Reply:
        step_downs = self.dialect.step_downs
        options = request_options(step_downs, parts, self.max_tokens)
        # Errors are raised `from None`: the client's hold whatever the server echoed.
        try:
            body = client.chat.completions.with_raw_response.create(model=self.name, messages=messages, **options).text
        except openai.APIConnectionError as error:
            cause = self._quote(first_line(error.__cause__ or error))
            if type(error.__cause__).__name__.startswith(("Connect", "Proxy")) and not self._has_answered:
                raise self._fatal(f"cannot be reached ({cause})") from None
            if isinstance(error, openai.APITimeoutError):
                return Reply(failure="timeout", detail=f"No reply in {self.limits.timeout:g} s. Raise --timeout.")
            return Reply(failure="unreachable", detail=f"The connection failed ({cause}).")
        except openai.APIStatusError as error:
            status, said, headers = error.status_code, self._quote(error.response.text), error.response.headers
        else:
            return replace(self._completion(body), max_tokens=self.max_tokens, step_downs=sorted(step_downs))
        if status in (400, 422, 500, 501) and not _ABOUT_FILTER.search(said) and self.dialect.adapt(step_downs, said):
            return self._send(client, messages, parts)
        return self._refused(status, said, retry_after(headers))

    def _completion(self, body: str) -> Reply:
        if reply := read_completion(body, self.max_tokens, self.address.without_secrets):
            self._has_answered = True
            return reply
        problem = f"The reply is not a chat completion: {self._quote(body):.200}"
        if self._has_answered or '"error"' in body:  # some gateways pass a fault on with status 200
            return Reply(failure="server_error", detail=problem)
        raise self._fatal(problem)

    def _refused(self, status: int, said: str, wait: float) -> Reply:
        problem = f"HTTP {status}: {said:.300}"
        if status == 401:  # its body is not quoted, since servers echo pieces of the key there
            has_key = bool(self.address.key)
            raise self._fatal(
                "the key was refused" if has_key else "needs a key", f"Set {KEY_VARIABLE} to a valid one."
            )
        if status < 500 and _ABOUT_FILTER.search(said):
            return Reply(failure="filtered", detail=f"{FILTERED} {problem}")
        if status == 402 or "insufficient_quota" in said:
            raise self._fatal(f"the account's quota is spent ({problem})", _RESUME)
        if status in (400, 413, 415, 422) and "model_not_found" not in said:
            return Reply(failure="rejected", detail=problem)
        if status < 500 and status not in (408, 409, 429):
            raise self._fatal(problem)
        if wait > LONGEST_WAIT:
            raise self._fatal(f"asks for a wait of {wait:,.0f} s", _RESUME)
        if wait >= 10:
            logger.warning("The server asks for a wait of %.0f s.", wait)
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + wait)
        return Reply(failure={408: "timeout", 429: "rate_limit"}.get(status, "server_error"), detail=problem)
