"""The OpenAI-compatible server that the memory stands in front of. Only two of its routes are ever called."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import openai

from camvr.plumbing.endpoint import Address
from camvr.plumbing.errors import InputError, first_line
from camvr.serving.refusals import Refusal

KEY_VARIABLE = "CAMVR_ENGINE_KEY"

_CONNECTING_SECONDS = 10
_DENIALS = (401, 403)

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class Engine:
    def __init__(self, url: str, model: str, timeout: float) -> None:
        """`timeout` is the longest that it may be silent, in seconds."""
        self.address, self.model, self.timeout = Address(url, "--engine", KEY_VARIABLE), model, timeout
        self._http: Any = None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        key, waits = self.address.key, openai.Timeout(None, connect=_CONNECTING_SECONDS)
        headers = {"User-Agent": "camvr", "Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key}"} if key else {}
        )
        # The package's own HTTP client, whichever library that is. A redirect would take the dialogue elsewhere.
        async with openai.DefaultAsyncHttpxClient(headers=headers, timeout=waits, follow_redirects=False) as self._http:
            yield

    async def in_time(self, step: Awaitable[Result]) -> Result:
        """One wait for the engine. What went wrong, with its address, is for the operator's log alone."""
        try:
            async with asyncio.timeout(self.timeout):  # Python 3.11's wait_for can swallow a cancellation
                return await step
        except TimeoutError as error:
            logger.warning("%s sent nothing for %g s.", self.address.base, self.timeout)
            raise Refusal(
                f"The engine sent nothing for {self.timeout:g} seconds. Send the request again.", status=504
            ) from error
        except Exception as error:
            logger.warning(
                "%s: %s",
                self.address.base,
                self.address.without_secrets(f"{type(error).__name__}: {first_line(error)}"),
            )
            raise Refusal("The engine cannot be reached, or broke off. Send the request again.", status=502) from error

    @asynccontextmanager
    async def _response(self, method: str, route: str, content: bytes | None = None) -> AsyncIterator[Any]:
        """With its body unread. Leaving closes the connection, at which an engine stops its work."""
        url = f"{self.address.base}/{route}"
        # A connection of its own: one that the engine closed while it was idle would fail a sound request.
        request = self._http.build_request(
            method, url, params=self.address.query, content=content, headers={"Connection": "close"}
        )
        response = await self.in_time(self._http.send(request, stream=True))
        try:
            yield response
        finally:
            await response.aclose()

    @asynccontextmanager
    async def completion(self, content: bytes) -> AsyncIterator[Any]:
        async with self._response("POST", "chat/completions", content) as response:
            # These are no fault of the client's, or of its key.
            if (status := response.status_code) in _DENIALS or 300 <= status < 400:
                logger.error("%s answered %d. Check --engine and %s.", self.address.base, status, KEY_VARIABLE)
                raise Refusal("The engine refused this server's key or address. Its log has the cause.", status=502)
            yield response

    async def check(self) -> None:
        """Refuses a wrong address or key. An engine that is not up yet may be so by the first request."""
        base = self.address.base
        try:
            async with self.connected(), self._response("GET", "models") as response:
                status, content = response.status_code, await self.in_time(response.aread())
        except Refusal:
            return logger.warning("The engine does not answer yet. Until it does, requests get 502.")
        if status in _DENIALS:
            raise InputError(f"{base}: denies access. Set {KEY_VARIABLE} to the engine's key.")
        if 300 <= status < 500:
            raise InputError(f"{base}: answers {status} for /models. Check --engine, which mostly ends in /v1.")
        with suppress(ValueError, KeyError, TypeError):
            if self.model not in (names := [one["id"] for one in json.loads(content)["data"]]):
                logger.warning("The engine does not list the model %s. It has %.300s.", self.model, names)
