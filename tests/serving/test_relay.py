"""The memory in front of an engine: what the engine is sent, and what comes back."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from random import Random

import openai
import pytest

from camvr import CamvrModel, InputError
from camvr.backbones import Exchange
from camvr.dialogue.memory.recall import Past
from camvr.dialogue.standalone import StandaloneMemory
from camvr.serving.engine_prompt import recalled_messages
from camvr.serving.turns import Conversation, Message, Said
from tests.helpers import FIXTURES, make_model
from tests.serving.servers import assistant, data_url, serving, tensor_bytes, text_of, user
from tests.serving.stand_in_engine import USAGE, answer_to

SYSTEM = {"role": "system", "content": "Be brief."}
LONG = [message for n in range(20) for message in (user(f"Number {n} is red."), assistant("OK."))]
EVENTS = "text/event-stream"


@pytest.fixture
def served(memory, engine):
    with serving(memory, engine=engine.url) as served:
        yield served


def call(number, arguments="{}"):
    function = {"name": "look_up", "arguments": arguments}
    return assistant(None) | {"tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]}


def result(number, text):
    return {"role": "tool", "tool_call_id": f"c{number}", "content": text}


def parts_of(message, kind):
    content = message["content"] or []
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part[kind] for part in parts if part["type"] == kind]


def test_a_dialogue_that_fits_goes_as_it_came_with_every_option_and_takes_no_state(served, engine, pictures):
    messages = [SYSTEM, user("", pictures[0]), assistant("A star."), user("Rain?"), call(1), result(1, "No.")]
    more = {"top_k": 3, "min_p": 0.1, "tool_choice": "required", "tools": [{"type": "function"}], "n": 2, "odd": [1]}
    completion = served.complete(messages, more=more, max_tokens=4096)
    assert engine.last == {"model": "mine/tiny", "messages": messages, "max_tokens": 4096, **more}
    assert (text_of(completion), completion.usage.to_dict()) == (answer_to(messages), USAGE)
    assert served.health()["cached_bytes"] == 0


def test_a_system_message_that_is_all_that_is_asked_is_the_question_and_an_empty_message_stays(served, engine):
    said = [user("Hi"), assistant("Hello."), user(""), assistant("Well?")]
    for before in ([], [SYSTEM], said):
        served.complete([*before, {"role": "system", "content": "Give this a title."}])
        assert engine.last["messages"] == [*before, user("Give this a title.")]


def test_a_transcript_with_no_answers_is_remembered_line_by_line_and_a_few_messages_stay_together(served, engine):
    lines = [user(f"Ana: number {n} is red. " * 4) for n in range(60)]
    assert served.complete([*lines, user("Which is 7?")]).camvr["rebuilt_turns"] == 60
    assert engine.last["messages"][-1]["content"].endswith("Which is 7?")
    assert len(str(engine.last["messages"])) < len(str(lines)) / 4
    served.complete(lines[:8])
    assert engine.last["messages"] == lines[:8]


def test_a_recalled_answer_never_follows_another_turns_question(memory):
    said = [Exchange(f"Ask {n} once. " * 9, f"Say {n} once. " * 9) for n in range(2)]
    turns = [
        Said(
            *(
                [Message(role, text.strip(), sent={"role": role})]
                for role, text in zip(("user", "assistant"), one, strict=True)
            )
        )
        for one in said
    ]
    held = memory.remember_turns([turn.exchange for turn in turns], memory.show()).memory
    asked = Conversation("", [*turns, Said([Message("user", "And?", sent=user("And?"))])])
    first, last = held.spans[0], held.spans[-1]
    assert not first.answer and not last.question
    expected = [user(first.question.strip()), assistant("..."), user("..."), assistant(last.answer), user("And?")]
    assert recalled_messages(asked, held, Past([0, len(held.spans) - 1])) == expected


def test_the_standalone_memory_reads_as_that_of_its_checkpoint(memory, memory_folder):
    model, said = CamvrModel.from_pretrained(memory_folder), [Exchange(f"Number {n} is red.", "OK.") for n in range(20)]
    own, alone = model.remember_turns(said), memory.remember_turns(said, memory.show())
    assert own.memory.vectors.equal(alone.memory.vectors)
    assert memory.recall("Which is 7?", alone).slots[-1] == 19 and len(memory.recall("Which is 7?", alone).slots) < 10


def test_a_checkpoint_whose_memory_needs_its_backbone_is_refused(tmp_path):
    make_model(recall_tokens=0).save_pretrained(tmp_path)
    for folder in (tmp_path, FIXTURES / "v2" / "checkpoint"):
        with pytest.raises(InputError, match="without its backbone"):
            StandaloneMemory(folder)


def random_turn(rng, number, pictures):
    def text(who):
        return " ".join(f"The {who}{number} is {rng.randrange(99)}." for _ in range(rng.choice((1, 1, 1, 9))))

    asked = [user(text("u"), *rng.sample(pictures, rng.choice((0, 0, 0, 0, 1, 2))))]
    asked += [call(number, json.dumps({"q": "x " * rng.choice((1, 300))})), result(number, text("t"))] * (
        rng.random() < 0.3
    )
    return asked, assistant(text("a"))


@pytest.mark.parametrize("seed", range(4))
def test_any_process_sends_the_same_well_formed_excerpts_within_the_budget(
    served, memory_folder, engine, pictures, seed
):
    rng, messages, kinds = Random(seed), [SYSTEM], set()
    with serving(memory := StandaloneMemory(memory_folder), engine=engine.url, cache_mb=0) as cold:
        for number in range(14):
            asked, answer = random_turn(rng, number, pictures)
            rebuilt = cold.complete([*messages, *asked]).camvr["rebuilt_turns"]
            expected = engine.last["messages"]
            served.complete([*messages, *asked])
            sent = engine.last["messages"]
            assert sent == expected and sent[0] == SYSTEM and sent[1]["role"] == "user"
            assert sent[len(sent) - len(asked) + 1 :] == asked[1:]
            assert "\n".join(parts_of(sent[-len(asked)], "text")).endswith(parts_of(asked[0], "text")[0])
            for before, after in pairwise(sent):
                assert before["role"] != after["role"] and (before["role"], after["role"]) != ("tool", "user")
                calls = [one["id"] for one in before.get("tool_calls", ())]
                assert calls == ([after["tool_call_id"]] if after["role"] == "tool" else [])
            past = [(one["role"], text) for one in sent[1 : -len(asked)] for text in parts_of(one, "text")]
            assert sum(memory.count(text) for _, text in past) <= memory.config.recall_tokens
            assert not any(f"The {other}" in text for role, text in past for other in set("uat") - {role[0]})
            views = [urls for one in (*messages, *asked) if (urls := parts_of(one, "image_url"))]
            shown = [url for one in sent for url in parts_of(one, "image_url")]
            assert not views or (shown[-len(views[-1]) :] == views[-1] and len(shown) <= len(views[-1]) + 1)
            messages += [*asked, answer]
            kinds |= {role for role, _ in past}
    assert rebuilt == 13 and kinds >= {"user", "assistant"}


def test_a_tools_result_is_recalled_as_the_tools_and_the_front_stays_while_tools_are_called(served, memory, engine):
    memory.config.recall_tokens = 200
    asked = [SYSTEM, *LONG, user("Look it up."), call(1), result(1, "It is 42."), assistant("Done."), user("And?")]
    served.complete(asked)
    first = engine.last["messages"]
    assert first[-5:] == [asked[-5], call(1) | {"content": ""}, *asked[-3:]] and len(first) < 20
    served.complete([*asked, call(2), result(2, "Number 3 is red.")])
    assert engine.last["messages"] == [*first, call(2), result(2, "Number 3 is red.")]


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_is_written_as_it_ends_and_can_be_inspected(served, engine, pictures, stream):
    def ask(messages, **camvr):
        if not stream:
            return text_of(completion := served.complete(messages, camvr)), completion.camvr
        *chunks, last, counted = served.complete(messages, camvr, stream=True)
        assert counted.usage.to_dict() == USAGE
        return "".join(chunk.choices[0].delta.content for chunk in chunks), last.camvr

    messages = [user("Look.", pictures[0]), assistant("Yes."), *LONG, user("Which?")]
    text, details = ask(messages)
    assert (text, details) == (answer_to(engine.last["messages"]), {"rebuilt_turns": 21})
    ask([user("Give this chat a title.")])
    _, details = ask([SYSTEM, *messages, assistant(text), user("Why?")], inspect=True)
    assert (details["rebuilt_turns"], details["focus"], details["picture_turns"]) == (0, None, [1])
    assert details["memory"]["read"][-1] == {"slot": 21, "turn": 22, "text": f"Which?\n{text}"}
    assert details["memory"]["wrote"][0]["text"].startswith("Why?\nIt is")
    ask([SYSTEM, *messages], memory=False)
    assert engine.last["messages"] == [SYSTEM, user("Which?", pictures[0])]


def test_the_keys_are_separate_and_callers_are_kept_apart(memory, engine, monkeypatch):
    variables = {"CAMVR_ENGINE_KEY": "the-engines-key", "OPENAI_BASE_URL": engine.url, "OPENAI_API_KEY": "other"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(memory.encoders.text.kept, "limit", 2**26)  # the encoder is shared, so this is put back
    with serving(memory, engine=engine.url, api_keys=("first-key", "second-key"), max_tokens=3) as served:
        found = []
        for key in ("first-key", "second-key", "first-key"):
            served.client = served.client.with_options(api_key=key)
            found.append((served.complete([*LONG, user("Hi")]).camvr["rebuilt_turns"], engine.last["cache_salt"]))
            assert engine.last_headers["Authorization"] == "Bearer the-engines-key" and engine.last["max_tokens"] == 3
            assert key not in f"{engine.last_headers} {engine.last}"
        assert [rebuilt for rebuilt, _ in found] == [20, 20, 0] and found[0][1] == found[2][1] != found[1][1]
        engine.misbehave = lambda to: to.reply(400, json.dumps({"error": {"message": "Bad the-engines-key"}}))
        with pytest.raises(openai.BadRequestError, match=r"Bad \[hidden\]"):
            served.complete([user("Hi")])
        with pytest.raises(openai.AuthenticationError):
            served.client.with_options(api_key="the-engines-key").models.list()


def test_the_engine_gets_no_address_to_fetch(served, engine, pictures):
    with pytest.raises(openai.BadRequestError, match="reads no files"):
        served.complete([user("What?", f"{engine.url}/a.png")])
    assert engine.last is None
    served.complete([user("What?", data_url(pictures[0]).replace("image/png", "image/jpeg"))])
    assert engine.last["messages"] == [user("What?", pictures[0])]


FAULTS = {
    "its own error": (lambda to: to.reply(429, '{"error": {"message": "Busy"}}', **{"Retry-After": "7"}), 429, "Busy"),
    "our key": (lambda to: to.reply(401, "{}"), 502, "refused this server's key"),
    "a redirect": (lambda to: to.reply(307, "", Location=f"{to.server.url}/other"), 502, "key or address"),
    "a web page": (lambda to: to.reply(200, "<html>", "text/html"), 502, "not a chat completion"),
    "no reply": (lambda to: None, 502, "broke off"),
    "silence": (lambda to: to.wait_for_disconnect(), 504, "sent nothing for 1 seconds"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_engines_fault_is_one_clear_error_and_the_dialogue_goes_on(memory, engine, fault):
    engine.misbehave, status, phrase = FAULTS[fault]
    with serving(memory, engine=engine.url, timeout=1 if status == 504 else 60) as served:
        with pytest.raises(openai.APIStatusError, match=phrase) as raised:
            served.complete([*LONG, user("Hi")], stream=True)
        assert raised.value.status_code == status and (
            status != 429 or raised.value.response.headers["Retry-After"] == "7"
        )
        engine.misbehave = None
        assert served.complete([*LONG, user("Hi")]).camvr == {"rebuilt_turns": 0}


def test_an_engine_that_is_down_or_dies_within_a_stream(served, engine):
    engine.misbehave = lambda to: (to.reply(200, "", EVENTS), to.event(choices=[{"delta": {"content": "a\u2028é"}}]))
    stream = served.complete([user("Hi")], stream=True)
    assert next(stream).choices[0].delta.content == "a\u2028é"
    with pytest.raises(openai.APIError, match="broke off"):
        next(stream)
    engine.__exit__()
    with pytest.raises(openai.APIStatusError, match="cannot be reached") as raised:
        served.complete([user("Hi")])
    assert raised.value.status_code == 502 and "127.0.0.1" not in raised.value.message


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_client_that_leaves_cancels_the_engines_request(served, engine, has_begun):
    engine.misbehave = lambda to: (has_begun and to.reply(200, "", EVENTS), to.wait_for_disconnect())
    body = json.dumps({"messages": [user("Hi")], "stream": has_begun})
    with socket.create_connection(("127.0.0.1", served.port)) as client:
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        client.sendall((head + body).encode())
        assert engine.is_waiting.wait(30) and not engine.was_left.is_set()
    assert engine.was_left.wait(30) and served.wait_for(running=0)


def test_32_dialogues_at_once_each_get_the_answers_of_a_run_alone(served, memory_folder, engine, pictures):
    def run(server, number):
        messages = [user(f"I am {number}.", pictures[number % 3]), assistant("OK."), *LONG[: 16 + 2 * (number % 3)]]
        for turn in range(2):
            messages += [
                asked := user(f"Is {number} red, {turn}?"),
                assistant(text_of(server.complete([*messages, asked]))),
            ]
        return messages

    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(run, [served] * 32, range(32)))
    with serving(StandaloneMemory(memory_folder), engine=engine.url) as alone:
        assert together == [run(alone, number) for number in range(32)] and alone.health()["cached_bytes"]


@pytest.mark.slow
def test_memory_is_flat_over_1000_turns(memory, engine, pictures, monkeypatch):
    import psutil

    messages, sizes = [user("Look.", pictures[0])], {}
    monkeypatch.setattr(memory.encoders.text.kept, "limit", 2**16)  # so that this cache too is full by turn 400
    with serving(memory, engine=engine.url, cache_mb=1) as served:
        for turn in range(1, 1001):
            body = served.http.post("/v1/chat/completions", json={"messages": messages}).json()
            assert turn < 20 or (body["camvr"]["rebuilt_turns"] == 0 and len(engine.last["messages"]) < 20)
            if turn in (400, 1000):  # an inspection waits for the write
                served.complete(messages, {"inspect": True})
                sizes[turn] = (tensor_bytes(), psutil.Process().memory_info().rss)
            messages += [body["choices"][0]["message"], user(f"Remember {turn:04d}.")]
    assert sizes[1000][0] <= sizes[400][0] + 100_000 and sizes[1000][1] <= sizes[400][1] + 20 * 2**20
