"""`camvr serve --engine` with the memory that ships, in front of a real llama.cpp server with SmolVLM-256M."""

import time

import openai
import pytest

from camvr.data.everyday.build import bundled_photos
from eval.benchmarks.engine.__main__ import FACT, QUESTION, VALUE, messages_of, with_fact
from eval.benchmarks.engine.convert import convert
from eval.benchmarks.engine.servers import MODEL, both, llama_server
from eval.benchmarks.memory.free_wording import CASES
from tests.helpers import Stock
from tests.serving.servers import assistant, text_of, user

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not llama_server(), reason="needs llama.cpp, which .ci/run installs"),
]

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
SYSTEM = {"role": "system", "content": "You are a careful assistant, who answers in one short and plain sentence. " * 4}
CHATTER = list(map(tuple, CASES["chatter"]))


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    convert(SMOLVLM, folder := tmp_path_factory.mktemp("gguf"), shrink=4)
    with both(folder, ["--parallel", 1, "--ctx-size", 2048, "--threads", 1]) as clients:
        yield clients


def ask(client, messages, **more):
    options = {"temperature": 0, "max_tokens": 16} | more
    return client.chat.completions.create(
        model=MODEL, messages=messages, stream=options.pop("stream", False), extra_body=options
    )


def test_a_short_dialogue_gets_the_answer_of_the_engine_and_of_stock_transformers(clients):
    texts = ["My dog is called Rex.", "Nice.", "What is the capital of France?"]
    direct, relayed = (ask(one, messages_of([texts[:2]], texts[2]), cache_prompt=False) for one in clients)
    assert text_of(relayed) == text_of(direct) and relayed.usage == direct.usage
    stock = Stock(SMOLVLM)
    assert text_of(relayed).strip() == stock.answer(texts, max_new_tokens=16, do_sample=False)
    assert relayed.usage.prompt_tokens == stock.inputs(texts)["input_ids"].shape[1]
    *chunks, counted = ask(
        clients[1], messages_of([texts[:2]], texts[2]), stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text_of(direct)
    assert counted.usage.total_tokens == direct.usage.total_tokens and chunks[-1].camvr == {"rebuilt_turns": 0}


def test_at_turn_1000_a_fact_of_turn_7_reaches_an_engine_that_refuses_the_history(clients):
    (engine, camvr), messages = clients, [SYSTEM, *messages_of(with_fact(CHATTER, 1000), QUESTION)]
    with pytest.raises(openai.BadRequestError, match="context"):
        ask(engine, messages)
    reply = ask(camvr, messages, camvr={"inspect": True})
    assert {"slot": 6, "turn": 7, "text": f"{FACT}\nOK."} in reply.camvr["memory"]["read"] and VALUE in text_of(reply)
    after = ask(camvr, [*messages, assistant(text_of(reply)), user("Is it raining?")])
    assert (
        after.camvr["rebuilt_turns"] == 0 and after.usage.prompt_tokens_details.cached_tokens >= 60
    )  # the system prompt


def test_an_earlier_photo_is_found_by_what_it_shows_and_reaches_the_engine(clients):
    cat, cup = (next(path for path in bundled_photos() if path.stem == name) for name in ("chelsea", "coffee"))
    messages = [user("", cat), assistant("OK."), user("", cup), assistant("OK.")]
    reply = ask(
        clients[1],
        [*messages, *messages_of((CHATTER * 2)[:40], "What colour are the eyes of the cat?")],
        camvr={"inspect": True},
    )
    assert reply.camvr["picture_turns"] == [1, 2]
    direct, relayed = (ask(one, [user("What is this?", cat)], cache_prompt=False) for one in clients)
    assert text_of(relayed) == text_of(direct) != text_of(ask(clients[1], [user("What is this?", cup)]))


def test_tools_their_results_and_the_engines_errors_pass_through(clients):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object", "properties": {}}}}]
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    asked = [
        user("Will it rain?"),
        assistant("") | {"tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "No."},
    ]
    direct, relayed = (ask(one, asked, tools=tools, top_k=5, min_p=0.1, cache_prompt=False) for one in clients)
    assert (relayed.choices, relayed.usage) == (direct.choices, direct.usage)
    assert ask(
        clients[1], [*asked, assistant("No."), *messages_of((CHATTER * 2)[:40], "Will it rain?")], tools=tools
    ).choices
    with pytest.raises(openai.BadRequestError, match="context"):
        ask(clients[1], [user("one two " * 2000)])


def test_a_client_that_leaves_frees_the_engines_slot(clients):
    engine, camvr = clients

    def slot():
        return engine.get(str(engine.base_url.join("/slots")), cast_to=object)[0]

    with ask(camvr, [user("Count.")], stream=True, max_tokens=2000, ignore_eos=True) as stream:
        next(stream), next(stream)
        assert slot()["is_processing"]
    while (last := slot())["is_processing"]:
        time.sleep(0.05)
    assert last["next_token"][0]["n_decoded"] < 2000
