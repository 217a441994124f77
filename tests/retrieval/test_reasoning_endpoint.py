import json
import logging
import socket
import threading
import traceback

import pytest
from PIL import Image

from camvr.plumbing.errors import InputError
from camvr.retrieval.reasoning import Change, ReasoningSettings, open_reasoner
from tests.retrieval.stand_in_server import Response, StandInServer, completion, error, reasoned

KEY = "sk-test/0123456789abcdef"
RED = Image.new("RGB", (8, 6), "red")


def changes(count):
    return [Change(RED, f"change {number}") for number in range(count)]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("CAMVR_ENDPOINT_KEY", KEY)
    with StandInServer() as server:
        yield server


@pytest.fixture
def opened(server, tmp_path):
    def open_(model="m", switches=None, **options):
        options = {"endpoint": server.url, "cache": tmp_path / "replies", "retries": 0} | options
        return open_reasoner(model, settings=ReasoningSettings(**switches or {}), **options)

    return open_


def test_one_request_holds_the_prompt_the_picture_and_the_change(server, opened):
    [result] = opened().reason([Change(lambda: RED, "make it\n snowy")])
    [request] = server.requests
    assert (result.target_description, result.thoughts, result.failure) == ("Target: make it snowy", "A thought.", None)
    assert json.loads(result.raw)["reflections"] == result.to_dict()["reflections"]
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert (request.body["model"], request.body["temperature"], request.body["max_tokens"]) == ("m", 0, 1024)
    assert request.image.size == RED.size and request.system.count("\nChange: ") == 3
    assert request.body["response_format"]["json_schema"]["schema"]["required"] == list(json.loads(result.raw))


@pytest.mark.parametrize("step", ["original_description", "thoughts", "reflections"])
def test_a_step_that_is_off_is_neither_asked_for_nor_shown(server, opened, step):
    [result] = opened(switches={step: False}).reason(changes(1))
    assert f'"{step}"' not in server.requests[0].system + json.dumps(server.requests[0].body["response_format"])
    assert getattr(result, step) is None and result.target_description and result.detail is None


def test_without_examples_and_without_the_reflective_prompt(server, opened):
    opened(switches={"examples": False}).reason(changes(1))
    [plain] = opened(switches={"reflective": False}).reason(changes(1))
    assert [("Example" in sent.system, "thoughts" in sent.system) for sent in server.requests] == [(0, 1), (0, 0)]
    assert plain.original_description is None and plain.thoughts is None and server.requests[1].image


def test_two_stages_caption_blind_and_once(server, opened):
    results = opened(switches={"one_stage": False}).reason(changes(2))
    caption, *rewritings = server.requests
    assert caption.image and "change" not in json.dumps(caption.body).lower()
    assert [(sent.image, sent.text[:19]) for sent in rewritings] == [(None, "Picture: A picture.")] * 2
    assert (results[1].original_description, results[1].thoughts) == ("A picture.", "A thought.")
    [cirevl] = opened(switches={"one_stage": False, "reflective": False}).reason(changes(1))
    assert len(server.requests) == 4 and cirevl.thoughts is None and cirevl.target_description and not cirevl.cached


def test_a_failed_caption_fails_only_its_own_query(server, opened):
    server.respond = lambda sent: completion(None, refusal="No.") if sent.number == 0 else reasoned(sent.change)
    bad, good = opened(switches={"one_stage": False}).reason([*changes(1), Change(RED.resize((3, 3)), "b")])
    assert (bad.failure, bad.detail[:10], good.target_description) == ("refusal", "Captioning", "b")


def test_concurrency_is_reached_and_bounded_and_order_is_kept(server, opened):
    together = threading.Barrier(3, timeout=20)

    def respond(sent):
        if sent.number:
            together.wait()
        return reasoned(sent.change)

    server.respond = respond
    results = opened(concurrency=3).reason(changes(10))
    assert [result.target_description for result in results] == [query.text for query in changes(10)]
    assert server.most_at_once == 3


def test_a_large_photo_is_scaled_down_and_loses_its_metadata(server, opened, tmp_path):
    Image.new("RGB", (4096, 64)).save(tmp_path / "wide.jpg", comment="at home")
    opened().reason([Change(tmp_path / "wide.jpg", "a")])
    assert server.requests[0].image.size == (2048, 32) and "comment" not in server.requests[0].image.info


def test_the_cache_goes_by_model_prompt_pixels_and_text(server, opened, tmp_path):
    RED.save(tmp_path / "red.png")
    (tmp_path / "own.yaml").write_text("instructions: Be brief.")
    first = opened().reason([Change(RED, "a"), Change(tmp_path / "red.png", "a")])
    again = opened(max_tokens=2000, concurrency=1).reason([Change((tmp_path / "red.png").read_bytes(), "a")])
    assert len(server.requests) == 1 and not first[0].cached and again[0].cached and again[0].raw == first[1].raw
    opened("other").reason([Change(RED, "a")])
    opened(switches={"prompt": tmp_path / "own.yaml"}).reason([Change(RED, "a")])
    opened().reason([Change(RED, "b"), Change(Image.new("RGB", RED.size, "blue"), "a")])
    assert len(server.requests) == 5


def test_a_run_that_stops_resumes(server, opened):
    server.respond = lambda sent: error(429, code="insufficient_quota") if sent.number == 2 else reasoned(sent.change)
    with pytest.raises(InputError, match="quota is spent"):
        opened(concurrency=1, retries=3).reason(changes(5))
    assert [result.cached for result in opened().reason(changes(5))] == [True, True, False, False, False]
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("response", "failure"),
    [
        (completion(None, refusal="I will not."), "refusal"),
        (completion("I'm sorry, I can't help with that."), "refusal"),
        (completion(None, "content_filter"), "filtered"),
        (error(400, "The prompt was filtered.", "content_filter"), "filtered"),
        (completion('{"thoughts": "a", "target_description": "A do', "length"), "cut_off"),
        (completion("A dog \ud83d, perhaps."), "malformed"),
        (completion(""), "empty"),
        (completion(None), "empty"),
        (reasoned("a cat " * 5000), "not_searchable"),
        (error(503), "server_error"),
        (error(429), "rate_limit"),
        (error(400, "This picture is invalid."), "rejected"),
        (Response("<html>"), "server_error"),
        (None, "unreachable"),
    ],
)
def test_an_unusable_reply_is_a_failure_and_is_asked_again(server, opened, tmp_path, response, failure):
    server.respond = lambda sent: response if sent.number == 1 else reasoned(sent.change)
    _, bad, good = opened(concurrency=1).reason(changes(3))
    assert (bad.failure, bad.target_description, good.failure) == (failure, None, None) and bad.detail
    assert json.dumps(bad.to_dict(), ensure_ascii=False).encode()
    assert len(list(tmp_path.rglob("*.json"))) == 2
    assert [(one.failure, one.cached) for one in opened().reason(changes(3))] == [(None, 1), (None, 0), (None, 1)]


def test_a_cut_off_reply_is_asked_until_it_has_room(server, opened):
    server.respond = lambda sent: completion("{", "length") if sent.body["max_tokens"] < 50 else reasoned("a")
    results = [opened(max_tokens=limit).reason(changes(1))[0] for limit in (20, 20, 50)]
    assert [(result.failure, result.cached) for result in results] == [("cut_off", 0), ("cut_off", 0), (None, 0)]


def test_a_time_out_is_a_failure_that_is_not_kept(server, opened):
    released = threading.Event()
    server.respond = lambda sent: released.wait(20) and reasoned("a")
    assert opened(timeout=0.3).reason(changes(1))[0].failure == "timeout"
    released.set()
    assert opened().reason(changes(1))[0].target_description == "a"


def test_retry_after_is_honoured_by_the_retry_and_by_other_queries(server, opened):
    server.respond = lambda sent: error(429, headers={"Retry-After": "0.7"}) if sent.number == 0 else reasoned("a")
    assert opened(retries=1).reason(changes(1))[0].failure is None
    assert server.requests[1].time - server.requests[0].time >= 0.7
    server.requests.clear()
    assert [result.failure for result in opened("other").reason(changes(2))] == ["rate_limit", None]
    assert server.requests[1].time - server.requests[0].time >= 0.7


def test_refused_options_are_given_up_once_and_reported(server, opened, caplog):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0.",
        "response_format": "response_format is not available.",
    }

    def respond(sent):
        refused = [error(400, complaint) for option, complaint in complaints.items() if option in sent.body]
        return refused[0] if refused else reasoned("a")

    server.respond, first, later = respond, opened(), opened()
    assert not any(result.failure for result in first.reason(changes(3)) + later.reason(changes(3)))
    formats = [sent.body.get("response_format", {}).get("type") for sent in server.requests]
    assert formats == ["json_schema"] * 3 + ["json_object"] + [None] * 3
    assert server.requests[-1].body["max_completion_tokens"] == 1024 and caplog.text.count("refused an option") == 4
    assert len(first.describe()["step_downs"]) == 4 and later.describe() == first.describe()


@pytest.mark.parametrize(
    ("response", "phrase", "requests"),
    [
        (error(401, f"Incorrect key {KEY[:12]}***"), "key was refused", 1),
        (error(403, f"{KEY} may not"), "HTTP 403", 1),
        (error(404, "The model m does not exist."), "does not exist.*--reasoner", 1),
        (error(400, "Images are not supported."), "must take pictures", 2),
        (Response(f"<html>{KEY}</html>"), "not a chat completion", 1),
        (Response("", 307, {"Location": "/v1/elsewhere"}), "HTTP 307", 1),
        (error(429, headers={"Retry-After": "3600"}), "wait of 3,600 s", 1),
    ],
)
def test_a_wrong_setting_stops_the_run_at_once(server, opened, response, phrase, requests):
    server.respond = lambda sent: response
    with pytest.raises(InputError, match=phrase) as caught:
        opened(retries=5).reason(changes(20))
    assert len(server.requests) == requests and KEY[:12] not in "".join(traceback.format_exception(caught.value))


def test_one_rejected_query_does_not_stop_a_run_by_coming_first(server, opened):
    server.respond = lambda sent: error(400, "Too long.") if sent.change == "change 0" else reasoned("a")
    assert [result.failure for result in opened().reason(changes(2))] == ["rejected", None]


def test_a_server_that_stays_down_stops_the_run(server, opened):
    server.respond = lambda sent: error(502)
    with pytest.raises(InputError, match="10 queries in a row"):
        opened(concurrency=1).reason(changes(30))
    assert len(server.requests) == 10


def test_wrong_addresses(opened):
    with socket.socket() as deaf, pytest.raises(InputError, match="cannot be reached"):
        deaf.bind(("127.0.0.1", 0))
        opened(endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", retries=5).reason(changes(2))
    for address in ("", "127.0.0.1/v1", "http://me:secret@127.0.0.1/v1", "http://127.0.0.1:port"):
        with pytest.raises(InputError, match="must be like"):
            opened(endpoint=address)


def test_secrets_are_nowhere_even_if_the_server_echoes_them(server, opened, tmp_path, caplog):
    escaped = Response(json.dumps({"error": KEY}).replace("/", "\\/"), 500)
    server.respond = lambda sent: [reasoned(f"{KEY} {sent.path}"), completion(None, refusal=KEY), escaped][sent.number]
    reasoner = opened(endpoint=f"{server.url}/chat/completions?key=in-the-query")
    with caplog.at_level(logging.DEBUG, "camvr"):
        results = reasoner.reason(changes(3))
    kept = [path.read_text() for path in tmp_path.rglob("*.json")]
    everything = repr([results, reasoner.describe(), kept, caplog.text])
    assert len(kept) == 1 and KEY[-16:] not in everything and "in-the-query" not in everything
    assert server.requests[0].path.endswith("?key=in-the-query")


def test_nothing_is_sent_before_the_input_is_known_to_be_sound(server, opened, tmp_path):
    (tmp_path / "file").touch()
    for reasoner, query, phrase in [
        (opened(), Change(tmp_path / "absent.png", "a"), "does not exist"),
        (opened(), Change(RED, " "), "Query 2 has no text"),
        (opened(cache=tmp_path / "file"), Change(RED, "a"), "--reply_cache"),
    ]:
        with pytest.raises(InputError, match=phrase):
            reasoner.reason([*changes(1), query])
    assert opened().reason([]) == server.requests == []
