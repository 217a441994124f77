"""A real chat completions server on 127.0.0.1, whose answers a test decides.

with StandInServer(lambda request: reasoned(f"a picture that is {request.change}")) as server:
    open_reasoner("any", endpoint=server.url)
"""

import base64
import io
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    number: int  # from 0, in order of arrival
    time: float

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def text(self):
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else content[-1]["text"]

    @property
    def change(self):
        """None in a request for a caption."""
        return self.text.partition("Change: ")[2] or None

    @property
    def image(self):
        content = self.body["messages"][-1]["content"]
        if isinstance(content, str):
            return None
        return Image.open(io.BytesIO(base64.b64decode(content[0]["image_url"]["url"].partition(",")[2])))


@dataclass
class Response:
    body: dict | str
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return Response({"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]})


def reasoned(target, original="A picture."):
    """A good reply to any request, one for a caption included."""
    parts = {"original_description": original, "thoughts": "A thought.", "reflections": "A reflection."}
    return completion(json.dumps(parts | {"target_description": target}))


def error(status, message="It went wrong.", code=None, headers=None):
    return Response({"error": {"message": message, "code": code}}, status, headers or {})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            request = Request(self.path, headers, body, len(server.requests), time.monotonic())
            server.requests.append(request)
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        is_route = self.path.partition("?")[0] == "/v1/chat/completions"
        response = server.respond(request) if is_route else error(404, "No such route.")
        with server.lock:
            server.at_once -= 1
        if response is None:
            return
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        with suppress(ConnectionError):  # the client has stopped waiting
            self.send_response(response.status)
            for name, value in {"Content-Type": "application/json", **response.headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class StandInServer(ThreadingHTTPServer):
    """`respond` turns a Request into a Response, or into None to hang up. It may be replaced while serving."""

    request_queue_size = 64

    def __init__(self, respond=lambda request: reasoned(f"Target: {request.change}")):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.requests, self.lock = respond, [], threading.Lock()
        self.at_once = self.most_at_once = 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
