"""What the server refuses. Every address here is that of a server that the test itself starts."""

import base64
import io
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread

import openai
import pytest
from PIL import Image

from camvr.serving.pictures import Picture
from camvr.serving.refusals import Refusal, read_json
from tests.helpers import assert_refused, make_model
from tests.serving.servers import assistant, data_url, endless, serving, user

CHAT = "/v1/chat/completions"


@pytest.fixture(scope="module")
def served():
    with serving(make_model(), max_body_mb=1, max_pixels=400, max_turns=3, max_tokens=50) as served:
        yield served


@pytest.fixture
def picture_host(pictures):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(302 if self.path == "/moved" else 200)
            self.send_header("Location", "/a.png")
            self.end_headers()
            self.wfile.write(pictures[0].read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.name = [], f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def encoded(size, kind):
    Image.new("RGB", size).save(content := io.BytesIO(), kind)
    return content.getvalue()


@pytest.mark.parametrize(
    ("options", "param", "phrase"),
    [
        ({"messages": []}, "messages", "at least 1"),
        ({"messages": [user(" ")]}, "messages", "some text"),
        ({"messages": [user("a"), assistant("b")]}, "messages", "must end with a user's"),
        ({"messages": [assistant("b")]}, "messages", "must end with a user's"),
        ({"messages": [user("a"), assistant("b"), user(" ")]}, "messages", "some text"),
        ({"messages": [{"role": "judge", "content": "a"}]}, "messages.0.role", "'user'"),
        ({"messages": [{"role": "user", "content": [{"type": "video_url"}]}]}, "messages.0.content.0", "a text"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages.0.content.0", "must be a text"),
        ({"messages": [*[user("a"), assistant("b")] * 3, user("a")]}, "messages", "4 turns"),
        ({"messages": [user("a" * 100_001)]}, "messages.0", "question is over 100,000 characters"),
        ({"messages": [user("a b " * 4000)]}, None, "tokens"),
        ({"messages": [user("a", *[encoded((2, 2), "PNG")] * 257)]}, "messages", "257 pictures"),
        ({"messages": [user("a", *[encoded((2, 2), "PNG")] * 17)]}, "messages.0", "over 16 pictures"),
        ({"messages": [user("a"), assistant("a b " * 4000), user("a")]}, None, "An assistant's message needs"),
        ({"messages": [user("a", encoded((21, 20), "PNG"))]}, "messages.0.content.0", "400 pixels"),
        ({"messages": [user("a", encoded((2, 2), "EPS"))]}, "messages.0.content.0", "not a picture"),
        ({"messages": [user("a", encoded((20, 20), "BMP")[:-99])]}, "messages.0.content.0", "cannot be decoded"),
        ({"messages": [user("a", "data:image/png;base64,é")]}, "messages.0.content.0", "base64"),
        ({"max_completion_tokens": 0}, "max_completion_tokens", "greater than"),
        ({"n": 2}, "n", "one answer"),
        ({"stop": ["a" * 101]}, "stop.0", "at most 100"),
        ({"presence_penalty": 3}, "presence_penalty", "less than"),
        ({"logprobs": True}, "logprobs", "plain text"),
        ({"logit_bias": {10**6: 1}}, "logit_bias", "tokens are 0 to"),
        ({"tool_choice": "required"}, "tool_choice", "calls no tool"),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, "tool_choice", "calls no tool"),
        ({"response_format": {"type": "json_object"}}, "response_format", "plain text"),
        ({"more": {"guided_json": {"type": "object"}}}, "guided_json", "plain text"),
        ({"camvr": {"memroy": False}}, "camvr.memroy", "not supported"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_request_is_400_in_openais_shape(served, options, param, phrase, stream):
    with pytest.raises(openai.BadRequestError) as raised:
        served.complete(**{"messages": [user("Hi")]} | options, stream=stream)
    assert (raised.value.param, raised.value.type) == (param, "invalid_request_error")
    assert phrase in raised.value.body["message"]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b"[" * 10**4, b'{"messages":[{"role":"user","content":"\\ud800"}]}']
)
def test_a_body_that_is_no_request(served, body):
    response = served.http.post(CHAT, content=body)
    assert response.status_code == 400 and "The body" in response.json()["error"]["message"]


def test_a_large_body_is_refused_with_or_without_its_length(served):
    for content in (b" " * (2**20 + 1), iter([b" " * 2**19] * 3)):
        assert served.http.post(CHAT, content=content).status_code == 413


@pytest.mark.parametrize("path", [CHAT, "/v1/search"])
@pytest.mark.parametrize("item", [b'{"role":"user","content":"a"}', b"{}", b"0", b'"\\\\"', b"[[[[]]]]"])
def test_a_body_of_tiny_values_is_refused_unparsed(path, item, searcher, monkeypatch):
    monkeypatch.setattr("camvr.serving.refusals.from_json", lambda *_, **__: 1 / 0)
    with serving(make_model(), searcher) as served:
        response = served.http.post(path, content=b'{"messages":[' + b",".join([item] * 550_000) + b"]}")
    assert response.status_code == 413 and "100,000 values" in response.json()["error"]["message"]


def test_brackets_and_quotes_within_a_text_are_not_counted_as_values():
    body = {"messages": [user('{"a": [1, 2]}, \\' * 1000), user("\\")]}
    assert read_json(json.dumps(body).encode(), 7) == body
    with pytest.raises(Refusal, match="over 6 values"):
        read_json(json.dumps(body).encode(), 6)


def test_a_request_that_is_being_parsed_holds_up_no_other(served, monkeypatch):
    begun, may_end, plain = Event(), Event(), Picture.__init__

    def slow(*arguments):
        begun.set()
        assert may_end.wait(60)
        plain(*arguments)

    monkeypatch.setattr(Picture, "__init__", slow)
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(served.complete, [user("Hi", encoded((2, 2), "PNG"))])
        assert begun.wait(60) and served.complete([user("Hi")]).choices and not held.done()
        may_end.set()
        assert held.result().choices


def test_each_key_has_caches_of_its_own(pictures, monkeypatch):
    model, calls = make_model(), []
    monkeypatch.setattr(model.encoders.text.kept, "limit", 2**26)  # the encoder is shared, so this is put back
    model.remember("Look.", "Yes.")  # which the encoder now holds
    parts = (model.backbone.encoder, model.encoders.text.model)
    hooks = [part.register_forward_hook(lambda *_: calls.append(1)) for part in parts]
    messages, found = [user("Look.", pictures[0]), assistant("Yes."), user("Well?")], []
    with serving(model, api_keys=("one", "two")) as served:
        for key in ("one", "two", "one"):
            served.client = served.client.with_options(api_key=key)
            found.append((served.complete(messages).camvr["rebuilt_turns"], len(calls)))
            calls.clear()
    for hook in hooks:
        hook.remove()
    assert found[0] == found[1] > found[2] and found[2][0] == 0


def test_no_file_is_read_and_no_address_fetched(served, pictures, picture_host):
    for url in (str(pictures[0]), pictures[0].as_uri(), f"http://{picture_host.name}/a.png", "data:,", ""):
        with pytest.raises(openai.BadRequestError, match="reads no files"):
            served.complete([user("What is this?", url)])
    with pytest.raises(openai.BadRequestError, match="not a picture"):
        served.complete([user("What is this?", data_url(bytes(pictures[0])))])
    assert not picture_host.asked


def test_only_an_allowed_host_is_fetched_from_and_no_redirect_is_followed(pictures, picture_host, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    name, port = picture_host.name, picture_host.server_port
    with serving(make_model(), image_hosts=(name,)) as served:
        fetched, sent = (served.complete([user("What?", one)]) for one in (f"http://{name}/a.png", pictures[0]))
        assert fetched.choices == sent.choices
        for url in (f"http://{name}/moved", f"http://localhost:{port}/b", f"http://{name}@localhost:{port}/c"):
            with pytest.raises(openai.BadRequestError):
                served.complete([user("What?", url)])
    assert picture_host.asked == ["/a.png", "/moved"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_are_kept_out(served, headers, status):
    assert served.http.get("/", headers=headers).status_code == status
    assert (
        served.http.post(CHAT, headers=headers, json={"messages": [user("Hi")], "max_tokens": 1}).status_code == status
    )


def test_the_key_guards_every_route_of_the_api():
    with serving(make_model(), api_keys=("open-sesame",), allow_hosts=("lab.example",)) as served:
        assert served.complete([user("Hi")]).choices
        with pytest.raises(openai.AuthenticationError):
            served.client.with_options(api_key="open").models.list()
        assert served.http.post(CHAT, json={}).status_code == served.http.get("/v1/pictures/0").status_code == 401
        assert served.health()["needs_key"] and served.http.get("/", headers={"Host": "lab.example"}).is_success


@pytest.mark.parametrize("path", ["/v1/search", "/docs", "/page/%2e%2e/app.py", "/v1/pictures/0"])
def test_other_paths_are_404_in_openais_shape(served, path):
    assert served.http.get(path).status_code == 404 and served.http.get(path).json()["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_is_429_and_a_client_that_leaves_stops_its_answer(stream):
    model = endless(make_model())
    model.backbone.model.register_forward_hook(lambda *_: time.sleep(0.02))
    body = json.dumps({"messages": [user("Hi")], "max_tokens": 400, "stream": stream})
    with serving(model, batch_size=1, queue_size=1) as served:
        clients = [socket.create_connection(("127.0.0.1", served.port)) for _ in range(2)]
        for client in clients:
            client.sendall(
                f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        served.wait_for(running=1, waiting=1)
        with pytest.raises(openai.RateLimitError) as raised:
            served.complete([user("Hi")])
        assert raised.value.response.headers["Retry-After"] == "1"
        for client in clients:
            client.close()
        assert served.wait_for(running=0, waiting=0)["generated_tokens"] < 400
        assert served.complete([user("Hi")]).usage.completion_tokens == 5


def test_long_answers_wait_for_room_and_the_default_limit_gives_way():
    model = endless(make_model())
    model.backbone.max_length = 60
    with serving(model, batch_tokens=130) as served, ThreadPoolExecutor(5) as pool:
        replies = list(pool.map(lambda _: served.complete([user("Hi")], max_tokens=None), range(5)))
        assert {one.usage.total_tokens for one in replies} == {60} and served.health()["largest_batch"] <= 2


def test_a_text_history_far_past_the_limit_is_refused_unread():
    messages = [*[user("a" * 9000), assistant("b" * 9000)] * 2, user("a")]
    with serving(make_model(history_window=None)) as served, pytest.raises(openai.BadRequestError, match="as text"):
        served.complete(messages)


def test_the_command_refuses_before_it_loads_a_model(camvr, served):
    start = ("serve", "--model", "absent")
    assert_refused(camvr(*start, "--port", served.port), "Cannot listen", "--port")
    assert_refused(camvr(*start, "--api_key", ""), "API key")
    assert_refused(camvr(*start, "--batch_size", 0), "at least 1")
    assert_refused(camvr(*start, "--reasoner", "x"), "--index")
    assert_refused(camvr(*start, "--image_host", "http://a.example"), "example.com")
    assert_refused(camvr(*start, "--memory_from", "x"), "without --engine")
    assert_refused(camvr(*start, "--engine", f"{served.url}/v1", "--backbone", "x"), "with --engine")
    assert_refused(camvr(*start, "--port", 0, "--engine", "localhost:1"), "--engine must be like")
    assert_refused(camvr(*start, "--port", 0, "--engine", served.url), "answers 404", "/v1")


@pytest.mark.parametrize(("size", "kind", "decoded"), [((64, 48), "HEIF", 64), ((12000, 9000), "JPEG", 3000)])
def test_a_phones_photo_is_taken_and_reaches_an_engine_as_a_jpeg_that_it_can_read(size, kind, decoded):
    Image.new("L", size).save(content := io.BytesIO(), kind)
    picture = Picture(content.getvalue(), "picture", 25_000_000)
    header, sent = picture.part()["image_url"]["url"].split(",")
    with Image.open(io.BytesIO(base64.b64decode(sent)), formats=["JPEG"]) as image:
        assert "image/jpeg" in header and image.width == picture.decoded().width == decoded
