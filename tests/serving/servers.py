"""The real server, on a free loopback port in this process."""

import base64
import gc
import time
from contextlib import contextmanager
from threading import Thread

import httpx2 as httpx
import openai
import torch

from camvr.serving.app import create_app, listen, server_for
from camvr.serving.completions import Completions
from camvr.serving.engine import Engine
from camvr.serving.relay import Relay
from camvr.serving.settings import ServeSettings


class Served:
    def __init__(self, port, key):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0, http_client=self.http)

    def complete(self, messages, camvr=None, more=None, **options):
        options = {"model": "any", "max_tokens": 5, "extra_body": {"camvr": camvr or {}, **(more or {})}} | options
        return self.client.chat.completions.create(messages=messages, **options)

    def health(self):
        return self.http.get("/health").json()

    def wait_for(self, **expected):
        deadline = time.monotonic() + 60
        while not (health := self.health()).items() >= expected.items():
            assert time.monotonic() < deadline, health
            time.sleep(0.01)
        return health


@contextmanager
def serving(model, searcher=None, *, engine=None, timeout=60, **settings):
    """With the URL of an `engine`, the model is a `StandaloneMemory`."""
    settings = ServeSettings(**settings)
    if engine:
        answerer = Relay(model, Engine(engine, "mine/tiny", timeout), settings)
    else:
        answerer = Completions(model, "mine/tiny", settings)
    server = server_for(create_app(answerer, settings, searcher))
    with listen("127.0.0.1", 0) as socket:
        (thread := Thread(target=server.run, args=([socket],))).start()
        served = Served(socket.getsockname()[1], (*settings.api_keys, "unused")[0])
        try:
            yield served
        finally:
            served.http.close()
            server.should_exit = True
            thread.join()


def data_url(content):
    return (
        "data:image/png;base64,"
        + base64.b64encode(content if type(content) is bytes else content.read_bytes()).decode()
    )


def user(text, *pictures):
    urls = [picture if type(picture) is str else data_url(picture) for picture in pictures]
    parts = [*({"type": "image_url", "image_url": {"url": url}} for url in urls), {"type": "text", "text": text}]
    return {"role": "user", "content": parts if pictures else text}


def assistant(text):
    return {"role": "assistant", "content": text}


def text_of(completion):
    return completion.choices[0].message.content


def endless(model):
    """It never ends an answer."""
    model.backbone.stop_ids = [-1]
    return model


def tensor_bytes():
    gc.collect()
    tensors = (one for one in gc.get_objects() if type(one) is torch.Tensor and one.device.type == "cpu")
    return sum({one.untyped_storage().data_ptr(): one.untyped_storage().nbytes() for one in tensors}.values())
