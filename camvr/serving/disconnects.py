"""Stops the work for a client that has gone."""

import asyncio
from contextlib import suppress

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send


class UntilClientGoes(Response):
    """Runs what sends the response, and cancels it if the client disconnects."""

    def __init__(self, work: ASGIApp) -> None:
        super().__init__()
        self.work = work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The body has been read, so all that can still be received is a disconnect.
        work, gone = tasks = asyncio.ensure_future(self.work(scope, receive, send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            work.cancel()
        with suppress(asyncio.CancelledError):
            await work
