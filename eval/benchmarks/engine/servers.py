"""Starts llama.cpp's server, and camvr in front of it, each on a free loopback port."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import openai

from camvr import InputError
from eval.benchmarks.engine.convert import DECODER, VISION

MODEL = "smolvlm"

_STARTING_SECONDS = 600


def llama_server() -> str | None:
    """On the path, or where .ci/run installs it."""
    return shutil.which("llama-server") or shutil.which("llama-server", path=Path(sys.prefix, "llama.cpp", "bin"))


@contextmanager
def _started(command: Sequence[object], key: str, **variables: str) -> Iterator[openai.OpenAI]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words, http = (
        [*map(str, command), "--host", "127.0.0.1", "--port", str(port)],
        openai.DefaultHttpxClient(trust_env=False),
    )
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=key, max_retries=0, http_client=http)
    with (
        client,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(words, stdout=log, stderr=log, env=os.environ | variables) as process,
    ):
        try:
            deadline = time.monotonic() + _STARTING_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(openai.APIError):
                    client.with_options(timeout=5).models.list()
                    break
                time.sleep(0.2)
            else:
                log.seek(0)
                raise InputError(f"{words[0]} did not start:\n{log.read().decode(errors='replace')[-2000:]}")
            yield client
        finally:
            process.kill()


@contextmanager
def both(
    files: Path, engine_flags: Sequence[object] = (), flags: Sequence[object] = ()
) -> Iterator[tuple[openai.OpenAI, openai.OpenAI]]:
    """A client of the engine, and one of camvr. `files` is a folder that `convert` has filled."""
    if not (program := llama_server()):
        raise InputError("llama-server is not on the path. Install llama.cpp, which conda-forge has.")
    model, key = ["--model", files / DECODER, "--mmproj", files / VISION, "--alias", MODEL], "the-engines-own-key"
    with _started([program, *model, "--api-key", key, *engine_flags], key) as engine:
        front = [sys.executable, "-m", "camvr", "serve", "--engine", engine.base_url, "--model", MODEL, *flags]
        with _started(front, "unused", CAMVR_ENGINE_KEY=key, no_proxy="127.0.0.1") as camvr:
            yield engine, camvr
