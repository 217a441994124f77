"""An engine that records what it is sent, and misbehaves when told to. test_llama_cpp.py has a real one."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}


def answer_to(messages):
    return f"It is {hashlib.sha256(json.dumps(messages, sort_keys=True).encode()).hexdigest()[:4]}."


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body, kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def event(self, **chunk):
        self.wfile.write(f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n".encode())

    def wait_for_disconnect(self):
        self.server.is_waiting.set()
        self.rfile.read(1)
        self.server.was_left.set()

    def do_GET(self):
        self.reply(200, json.dumps({"data": [{"id": "mine/tiny"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.last, self.server.last_headers = body, self.headers
        if self.server.misbehave:
            return self.server.misbehave(self)
        answer = answer_to(body["messages"])
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
            return self.reply(200, json.dumps({"choices": [choice], "usage": USAGE, "model": body["model"]}))
        self.reply(200, ": ping\r\n\r\n", "text/event-stream; charset=utf-8")
        for piece in (answer[:4], answer[4:]):
            self.event(choices=[{"index": 0, "delta": {"content": piece}}])
        self.event(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}])
        self.event(choices=[], usage=USAGE)
        self.wfile.write(b"data: [DONE]\r\n\r\n")


class StandInEngine(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.last, self.misbehave = f"http://127.0.0.1:{self.server_port}/v1", None, None
        self.is_waiting, self.was_left = Event(), Event()
        Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
