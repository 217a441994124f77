"""Asks one model of a server for completions, through its refusals of options and its passing faults."""

import json
import logging
import random
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from threading import Event, Lock
from typing import Any, TypeVar

from camvr.plumbing.endpoint.connection import (
    ABOUT_FILTER,
    FILTERED,
    PASSING_FAULTS,
    Address,
    Completion,
    Connection,
    Lost,
    Received,
    read_completion,
    retry_after,
)
from camvr.plumbing.errors import InputError

LONGEST_WAIT = 600  # seconds; if the server asks for more, the run stops
RESUME = "Run the same command later: the replies so far are kept."

# Step-downs: the options that a server does not take, which are learned from what it refuses.
NEWER_LIMIT = "max_completion_tokens in place of max_tokens"
NO_LIMIT = "the server's token limit"
NO_TEMPERATURE = "the server's temperature in place of 0"
NO_SCHEMA = "no JSON schema"
NO_JSON_MODE = "no JSON mode"

_ABOUT_LIMIT = re.compile(r"max_(completion_|output_)?tokens")
_ABOUT_SIZE = re.compile(
    r"too (large|long|small)|context|exceed|at (most|least)|(less|greater) than|m(ax|in)imum|[<>]="
)
_ABOUT_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|structured.output|guided|grammar")

Item = TypeVar("Item")
Messages = Sequence[Mapping[str, Any]]

logger = logging.getLogger(__name__)


def request_options(step_downs: Collection[str], max_tokens: int, schema: Mapping[str, Any] | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if NO_LIMIT not in step_downs:
        options["max_completion_tokens" if NEWER_LIMIT in step_downs else "max_tokens"] = max_tokens
    if NO_TEMPERATURE not in step_downs:
        options["temperature"] = 0
    if schema and NO_SCHEMA not in step_downs:
        named = {"name": "reply", "strict": True, "schema": schema}
        options["response_format"] = {"type": "json_schema", "json_schema": named}
    elif schema and NO_JSON_MODE not in step_downs:
        options["response_format"] = {"type": "json_object"}
    return options


def next_step_down(taken: Collection[str], complaint: str, *, has_schema: bool) -> str | None:
    """What to give up for the server's complaint. None if there is nothing, so that a repeat is futile."""
    complaint = complaint.lower()
    # A limit that is only too high for this request is no option that the server lacks.
    lacks_limit = _ABOUT_LIMIT.search(complaint) and not _ABOUT_SIZE.search(complaint)
    blamed = {
        NEWER_LIMIT: lacks_limit,
        NO_TEMPERATURE: "temperature" in complaint,
        NO_JSON_MODE if NO_SCHEMA in taken else NO_SCHEMA: has_schema and _ABOUT_FORMAT.search(complaint),
        NO_LIMIT: lacks_limit,
    }
    return next((step for step, is_blamed in blamed.items() if is_blamed and step not in taken), None)


def describe_decoding(step_downs: Collection[str], max_tokens: int) -> str:
    """For the record of a run."""
    choice = "at the server's own temperature (it refused 0)" if NO_TEMPERATURE in step_downs else "greedy"
    limit = "the server's own token limit" if NO_LIMIT in step_downs else f"at most {max_tokens} tokens"
    return f"{choice}, {limit}"


class Client:
    """What would fail every request raises an InputError. Anything else is a completion's `failure`."""

    def __init__(self, url: str, model: str, *, model_flag: str, max_tokens: int, timeout: float, retries: int) -> None:
        self.address, self.model = Address(url), model
        self.max_tokens, self.timeout, self.retries = max_tokens, timeout, retries
        self.advice = f"Check --endpoint (it mostly ends in /v1), {model_flag} and {self.address.key_variable}."
        self.step_downs: frozenset[str] = frozenset()
        self.has_answered = False
        self._paused_until = 0.0
        self._lock, self._stopped = Lock(), Event()

    def fatal(self, problem: str, mend: str | None = None) -> InputError:
        return InputError(f"{self.address.base}: {problem.rstrip('.')}. {mend or self.advice}")

    def for_each(self, task: Callable[[Item], None], items: Sequence[Item], concurrency: int) -> None:
        """Run tasks that call `complete`, several at once. An error or Ctrl-C ends the others' waits."""

        def guarded(item: Item) -> None:
            try:
                with suppress(CancelledError):
                    self._wait_until(0)
                    task(item)
            except BaseException:
                self._stopped.set()
                raise

        alone = 0 if self.has_answered else 1  # so that a wrong setting or a refused option costs one request
        pool = ThreadPoolExecutor(concurrency)
        try:
            for item in items[:alone]:
                guarded(item)
            for done in as_completed([pool.submit(guarded, item) for item in items[alone:]]):
                done.result()
        finally:
            self._stopped.set()
            pool.shutdown(cancel_futures=True)  # requests under way are paid for, so they are awaited
            self._stopped.clear()

    def complete(self, messages: Messages, schema: Mapping[str, Any] | None = None) -> Completion:
        """Greedy, and in the JSON `schema` if there is one, as far as the server allows."""
        own_pause = 0.0
        for attempt in range(self.retries + 1):
            self._wait_until(own_pause)
            completion = self._send(messages, schema, self.step_downs)
            if completion.failure not in PASSING_FAULTS:
                break
            own_pause = time.monotonic() + min(0.5 * 2 ** min(attempt, 6), 30) * random.uniform(0.75, 1)
        return completion

    @cached_property
    def _connection(self) -> Connection:
        return Connection(self.address, self.timeout)

    def _wait_until(self, moment: float) -> None:
        while not self._stopped.is_set() and (left := max(moment, self._paused_until) - time.monotonic()) > 0:
            self._stopped.wait(left)
        if self._stopped.is_set():
            raise CancelledError

    def _quote(self, body: str) -> str:
        with suppress(ValueError):
            body = json.dumps(json.loads(body))  # a key may be written with escapes
        return " ".join(self.address.without_secrets(body).split())

    def _send(self, messages: Messages, schema: Mapping[str, Any] | None, step_downs: frozenset[str]) -> Completion:
        options = request_options(step_downs, self.max_tokens, schema)
        response = self._connection.post({"model": self.model, "messages": messages, **options})
        if isinstance(response, Lost):
            return self._lost(response)
        if response.status < 300 and (completion := read_completion(response.body, self.address.without_secrets)):
            self._keep(step_downs)
            return replace(completion, step_downs=step_downs)
        said = self._quote(response.body)
        may_be_option = response.status in (400, 422, 500, 501) and not ABOUT_FILTER.search(said)
        if may_be_option and (step := next_step_down(step_downs, said, has_schema=bool(schema))):
            return self._send(messages, schema, step_downs | {step})
        return self._fault(response, said)

    def _keep(self, step_downs: frozenset[str]) -> None:
        """Only once they have helped: a complaint may name an option just because it quotes the request."""
        with self._lock:
            for step in sorted(step_downs - self.step_downs):
                logger.warning("The server refused an option, so requests now go with %s.", step)
            self.step_downs |= step_downs
            self.has_answered = True

    def _lost(self, lost: Lost) -> Completion:
        cause = self._quote(lost.cause)
        if lost.how == "no_connection" and not self.has_answered:
            raise self.fatal(f"cannot be reached ({cause})")
        if lost.how == "timeout":
            return Completion(failure="timeout", detail=f"No reply in {self.timeout:g} s.")
        return Completion(failure="unreachable", detail=f"The connection failed ({cause}).")

    def _fault(self, response: Received, said: str) -> Completion:
        status, problem = response.status, f"HTTP {response.status}: {said:.300}"
        if status == 401:  # its body is not quoted, since servers echo pieces of the key there
            cause = "the key was refused" if self.address.key else "needs a key"
            raise self.fatal(f"{cause} (HTTP 401)", self.address.key_advice)
        if status < 500 and ABOUT_FILTER.search(said):
            return Completion(failure="filtered", detail=f"{FILTERED} {problem}")
        if status < 300:
            problem = f"The reply is not a chat completion: {said:.200}"
            if self.has_answered or '"error"' in said:  # some gateways pass a fault on with status 200
                return Completion(failure="server_error", detail=problem)
            raise self.fatal(problem)
        if status == 402 or "insufficient_quota" in said:
            raise self.fatal(f"the account's quota is spent ({problem})", RESUME)
        if status in (400, 413, 415, 422) and "model_not_found" not in said:
            return Completion(failure="rejected", detail=problem)
        if status < 500 and status not in (408, 409, 429):
            raise self.fatal(problem, self.address.key_advice if status == 403 else None)
        self._pause(retry_after(response.headers))
        return Completion(failure={408: "timeout", 429: "rate_limit"}.get(status, "server_error"), detail=problem)

    def _pause(self, wait: float) -> None:
        """Every thread, since the limit is the account's."""
        if wait > LONGEST_WAIT:
            raise self.fatal(f"asks for a wait of {wait:,.0f} s", RESUME)
        if wait >= 10:
            logger.warning("The server asks for a wait of %.0f s.", wait)
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + wait)
