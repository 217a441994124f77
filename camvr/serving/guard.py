"""What every request passes before a route sees it: who asks, how large it is, and whether there is room."""

import asyncio
import hashlib
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from camvr.serving.refusals import Refusal
from camvr.serving.settings import ServeSettings

_BODY_SECONDS = 60
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _name(host: str) -> str:
    return re.sub(r":\d+$", "", host.lower()).strip("[]")


class Guard:
    def __init__(self, app: ASGIApp, settings: ServeSettings) -> None:
        self.app, self.settings = app, settings
        self.names = {*_LOCAL_NAMES, settings.host.lower(), *map(_name, settings.allow_hosts)}
        keys = (key.encode() for key in settings.api_keys)
        self.callers = {key: hashlib.scrypt(key, salt=b"camvr", n=2**12, r=8, p=1, dklen=16).hex() for key in keys}
        self.admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check_site(Headers(scope=scope))
            scope["caller"] = self._caller(Headers(scope=scope)) if scope["path"].startswith("/v1") else ""
            handle = self._admit if scope["method"] == "POST" else self.app
            await handle(scope, receive, send_with_headers)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send_with_headers)

    def _check_site(self, headers: Headers) -> None:
        # Another site can point its own name at this machine, or have a visitor's browser post to it.
        host, origin = headers.get("host", ""), headers.get("origin")
        if (self.settings.is_loopback or self.settings.allow_hosts) and _name(host) not in self.names:
            raise Refusal("This server does not answer to that Host header. Its operator may add --allow_host.")
        sender = (origin or "").partition("://")[2].lower()
        if origin is not None and sender != host.lower() and _name(sender) not in map(_name, self.settings.allow_hosts):
            raise Refusal("Requests from the pages of other sites are refused.", status=403)

    def _caller(self, headers: Headers) -> str:
        """What stands for its key: the same in every process, and no way to the key."""
        if not self.callers:
            return ""
        scheme, _, given = headers.get("authorization", "").partition(" ")
        known = [caller for key, caller in self.callers.items() if secrets.compare_digest(given.encode(), key)]
        if scheme.lower() != "bearer" or not known:
            raise Refusal("The API key is missing or wrong.", status=401, code="invalid_api_key")
        return known[0]

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A request holds its place from before its body is read until its answer ends."""
        if self.admitted >= self.settings.batch_size + self.settings.queue_size:
            raise Refusal.queue_full()
        self.admitted += 1
        try:
            unread = [await self._whole_body(Headers(scope=scope), receive)]

            async def receive_again() -> Message:
                return unread.pop() if unread else await receive()

            if unread[0]["type"] == "http.request":
                await self.app(scope, receive_again, send)
        finally:
            self.admitted -= 1

    async def _whole_body(self, headers: Headers, receive: Receive) -> Message:
        """Or the message that the client has gone."""
        body, most, declared = bytearray(), self.settings.max_body_mb, int(headers.get("content-length", 0))
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while max(declared, len(body)) <= most * 2**20:
                    message = await receive()
                    body += message.get("body", b"")
                    if not message.get("more_body") and len(body) <= most * 2**20:
                        return {**message, "body": bytes(body)}
        except TimeoutError as error:
            raise Refusal(f"The body did not arrive within {_BODY_SECONDS} seconds.", status=408) from error
        raise Refusal(f"The body is over {most} MB, the limit. Scale its pictures down.", status=413)
