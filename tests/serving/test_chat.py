"""The official client against the real server, beside `model.chat`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier, Semaphore

import openai
import pytest
import torch

from camvr import CamvrModel
from camvr.backbones import Prompt
from camvr.dialogue.streaming import TextStream
from camvr.serving.batcher import Batcher, Job
from camvr.serving.chat_request import ModelRequest
from camvr.serving.settings import ServeSettings
from camvr.serving.states import StateCache
from camvr.serving.turns import Conversation, Message, Said
from tests.helpers import FIXTURES, OFF, TINY, Stock, first_logits, make_model, talk
from tests.serving.servers import assistant, endless, serving, tensor_bytes, text_of, user

FORMS = {"tight": {"recall_tokens": 40}, "vectors": {"recall_tokens": 0}, "text": OFF | {"history_window": None}}


@pytest.fixture(scope="module")
def model():
    return make_model(lora=True)


@pytest.fixture(scope="module")
def served():
    with serving(make_model(lora=True)) as served:
        yield served


def model_of(form):
    if form in FORMS:
        return make_model(**FORMS[form])
    return CamvrModel.from_pretrained(FIXTURES / form / "checkpoint", backbone=TINY, dtype="float32")


def converse(served, dialogue):
    messages, completions = [{"role": "system", "content": dialogue.system or ""}], []
    for index, turn in enumerate(dialogue.turns):
        completions.append(served.complete([*messages, asked := user(dialogue.user_text(index), *turn.images)]))
        messages += [asked, completions[-1].choices[0].message]
    return completions


@pytest.mark.parametrize("cache_mb", [0, 10])
@pytest.mark.parametrize("form", [*FORMS, "v1", "v2"])
def test_answers_are_those_of_chat_whether_states_are_kept_or_rebuilt(form, cache_mb, dialogues):
    model = model_of(form)
    dialogues = [*dialogues, replace(dialogues[0], system="Be brief.")]
    expected = [[reply.text for reply in talk(model, one, model.show(system=one.system))] for one in dialogues]
    assert expected[0] != expected[-1]
    with serving(model, cache_mb=cache_mb) as served:
        found = [converse(served, dialogue) for dialogue in dialogues]
    assert [list(map(text_of, own)) for own in found] == expected
    assert [one.camvr["rebuilt_turns"] for one in found[0]] == ([0, 0, 0, 0] if cache_mb else [0, 1, 2, 3])


def test_a_miss_runs_no_decoder_and_a_hit_encodes_nothing(pictures):
    model, calls = endless(make_model()), []
    model.backbone.encoder.register_forward_hook(lambda *_: calls.append("encoder"))
    model.backbone.model.register_forward_hook(lambda *_: calls.append("decoder"))
    messages = [user("Look.", pictures[0]), *[assistant("Yes."), user("Again.")] * 20]
    with serving(model) as served:
        first = served.complete(messages, max_tokens=1)
        assert calls == ["encoder", "decoder", "decoder"]  # the picture's part of the prompt, and the rest
        served.complete([*messages, assistant(text_of(first)), user("More.")], max_tokens=1)
        assert calls[3:] == ["decoder"]


def test_an_edit_branches_and_leaves_the_other_branch_whole(served, model, pictures):
    def both(name):
        start = [user("Look.", pictures[0]), assistant("Yes."), user(f"Call it {name}."), assistant("OK.")]
        state = model.remember(f"Call it {name}.", "OK.", state=model.remember("Look.", "Yes.", pictures[0]))
        completion = served.complete([*start, user("Who?")])
        assert text_of(completion) == model.chat("Who?", state=state, max_new_tokens=5).text
        return text_of(completion), completion.camvr["rebuilt_turns"]

    (tom, _), (other, _), again = both("Tom"), both("the very small red circle"), both("Tom")
    assert again == (tom, 0) and other != tom


def test_usage_is_what_stock_transformers_counts(pictures):
    with serving(endless(make_model(**FORMS["text"]))) as served:
        completion = served.complete([user("Hi", pictures[0]), assistant("Hello"), user("What?")], max_tokens=7)
    prompt = Stock(TINY).inputs(["Hi", "Hello", "What?"], pictures[:1])["input_ids"].shape[1]
    assert completion.usage.to_dict() == {"prompt_tokens": prompt, "completion_tokens": 7, "total_tokens": prompt + 7}
    assert (completion.choices[0].finish_reason, completion.model) == ("length", "mine/tiny")


def test_an_answer_that_the_model_ends_has_the_reason_stop():
    model = make_model(**OFF)
    model.backbone.stop_ids = list(range(len(model.backbone.tokenizer)))
    with serving(model) as served:
        choice = served.complete([user("Hi")]).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("", "stop")


@pytest.mark.parametrize("stops", [False, True])
def test_a_stream_adds_up_to_the_whole_answer(served, model, stops):
    whole = model.chat("What is this?", max_new_tokens=30).text
    stop = whole[len(whole) // 2 :][:5]
    options = {"max_tokens": 30, "stop": stop if stops else None}
    expected, plain = (
        whole.partition(stop)[0].rstrip() if stops else whole,
        served.complete([user("What is this?")], **options),
    )
    *chunks, counted = served.complete(
        [user("What is this?")], stream=True, stream_options={"include_usage": True}, **options
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text_of(plain) == expected
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, "stop" if stops else "length"]
    assert len(chunks) > 3 and counted.usage == plain.usage and not counted.choices


@pytest.mark.parametrize("name", [TINY, "tiny:llava"])
@pytest.mark.parametrize(
    ("text", "stops", "expected"),
    [
        ("né 日本 🙂 ok ", [], "né 日本 🙂 ok"),
        ("a ENx ENDb", ["END", "b"], "a ENx"),
        ("one\n\ntwo", ["\n\n"], "one"),
        ("a EN", ["END"], "a EN"),
    ],
)
def test_no_piece_is_half_a_character_or_part_of_a_stop_string(name, text, stops, expected):
    backbone = make_model(name, **OFF).backbone
    stream, ids = TextStream(backbone, stops), backbone.word_ids(text)
    pieces = [stream.advance(ids[:end], is_last=end == len(ids)) for end in range(1, len(ids) + 1)]
    assert "".join(pieces) == expected


def test_a_seed_repeats_a_sample_and_a_narrow_nucleus_is_greedy(served):
    def say(**options):
        return text_of(served.complete([user("Hi")], max_tokens=12, **options))

    assert say(temperature=1.5, seed=1) == say(temperature=1.5, seed=1) != say(temperature=1.5, seed=2)
    assert say(temperature=1.5, top_p=0) == say(temperature=1e-300) == say()


def test_models(served):
    assert [one.id for one in served.client.models.list()] == [served.client.models.retrieve("mine/tiny").id]
    with pytest.raises(openai.NotFoundError, match="mine/tiny"):
        served.client.models.retrieve("other")


def test_inspection_and_memory_off(served, model, pictures):
    messages = [user("My pet is a dog. It is red.", pictures[1]), assistant("OK."), user("What is my pet?")]
    off, on = (served.complete(messages, {"memory": memory, "inspect": True}) for memory in (False, True))
    assert text_of(off) == model.chat("What is my pet?", pictures[1], max_new_tokens=5).text
    reply = model.chat(
        "What is my pet?", state=model.remember("My pet is a dog. It is red.", "OK.", pictures[1]), max_new_tokens=5
    )
    assert text_of(on) == reply.text and on.camvr["focus"]["turn"] == 1
    torch.testing.assert_close(torch.tensor(on.camvr["focus"]["map"]), reply.focus, atol=0.006, rtol=0)
    memory = on.camvr["memory"]
    assert memory["read"] == [{"slot": 0, "turn": 1, "text": "My pet is a dog. It is red.\nOK."}]
    assert (memory["slots"], memory["held"], memory["wrote"][0]["slot"]) == (32, 2, 1)
    assert memory["wrote"][0]["text"].startswith("What is my pet?") and off.camvr["memory"]["read"] == []


@pytest.mark.parametrize("form", ["vectors", "v1", "v2"])
def test_inspection_of_vectors_and_of_stored_checkpoints(form, pictures):
    messages = [user("My pet is a dog.", pictures[1]), assistant("OK."), user("What is my pet?")]
    with serving(model_of(form)) as served:
        off, on = (served.complete(messages, {"memory": memory, "inspect": True}).camvr for memory in (False, True))
    assert on["focus"]["turn"] == 1 and on["memory"]["wrote"] and not off["memory"]["read"]
    if form == "v2":
        assert on["memory"]["read"][-1]["turn"] == 1 and on["memory"]["wrote"][0]["text"].startswith("What is my pet?")
    else:
        assert on["memory"]["read"] is None


def test_a_picture_alone_is_a_turn_but_not_for_a_stored_checkpoint(served, model, pictures):
    messages = [user("Hi"), assistant("Hello."), user("", pictures[0]), assistant("Nice."), user("", pictures[1])]
    state = model.remember("", "Nice.", pictures[0], model.remember("Hi", "Hello."))
    on, off = (served.complete(messages, {"memory": memory, "inspect": True}) for memory in (True, False))
    assert text_of(on) == model.chat("", pictures[1], state, max_new_tokens=5).text and on.camvr["focus"]["turn"] == 3
    assert text_of(off) == model.chat("", pictures[1], max_new_tokens=5).text
    with serving(model_of("v2")) as stored:
        for asked in (messages[-1:], [*messages[:-1], user("And?")]):
            with pytest.raises(openai.BadRequestError, match="A question must be text"):
                stored.complete(asked)


def test_a_long_history_is_rebuilt_in_batches_to_the_state_of_a_chat(pictures, monkeypatch):
    model, batches, messages = make_model(recall_tokens=60, memory_slots=128), [], []
    state = model.show()
    for number in range(60):
        said, shown = (f"Remember that number {number} is the very small red circle.", "OK."), pictures[number::30][:1]
        messages += [user(said[0], *shown), assistant(said[1])]
        state = model.remember(*said, shown, state)
    expected = model.chat("Which is 7?", state=state, max_new_tokens=5).text

    def counted(turns, state, plain=model.remember_turns):
        batches.append(len(turns))
        return plain(turns, state)

    monkeypatch.setattr(model, "remember_turns", counted)
    with serving(model) as served:
        completion = served.complete([*messages, user("Which is 7?")])
    assert (text_of(completion), completion.camvr["rebuilt_turns"]) == (expected, 60)
    assert sum(batches) == 61 and len(batches) < 12 and max(batches) < 40  # so that other requests get a turn


@pytest.mark.parametrize("form", ["tight", "v2"])
def test_the_state_cache_counts_what_states_share_once_and_keeps_to_its_limit(form, pictures):
    model, states = model_of(form), [None]
    for number in range(6):
        states.append(model.remember(f"It is {number}.", "OK.", pictures[number : number + 1], states[-1]))
    sizes = [{id(part): size for part, size in state.parts()} for state in states[1:]]
    shared = sum({part: size for own in sizes for part, size in own.items()}.values())
    assert shared < sum(sum(own.values()) for own in sizes)
    roomy, tight = StateCache(model, 10**9), StateCache(model, shared)
    for number, state in enumerate(states[1:]):
        for cache in (roomy, tight):
            cache.put(bytes([number]), state)
        assert 0 < tight.size <= shared
    assert shared < roomy.size <= shared + 6 * 2000 and tight.size < roomy.size
    roomy.limit = 0
    roomy.put(b"none fits", states[-1])
    assert roomy.size == 0


def test_32_dialogues_at_once_each_get_the_answers_of_a_run_alone(model, pictures):
    scripts = [[f"Call it {'very ' * (n % 5)}{n}.", f"Where is {n}?", "And now?"] for n in range(32)]
    together = Barrier(32)

    def run(number):
        messages = []
        for turn, question in enumerate(scripts[number]):
            messages.append(user(question, *pictures[number % 4 : number % 4 + (turn == 0)]))
            together.wait(60)
            messages.append(assistant(text_of(served.complete(messages, max_tokens=6 + number % 7))))
        return [message["content"] for message in messages[1::2]]

    with serving(make_model(lora=True)) as served, ThreadPoolExecutor(32) as pool:
        found = list(pool.map(run, range(32)))
        assert served.health()["largest_batch"] >= 4
    for number, script in enumerate(scripts):
        state = model.show(pictures[number % 4 : number % 4 + 1])
        for question, answer in zip(script, found[number], strict=True):
            reply = model.chat(question, state=state, max_new_tokens=6 + number % 7)
            assert answer == reply.text
            state = reply.state


@pytest.mark.slow
def test_memory_is_flat_over_1000_turns(pictures, monkeypatch):
    import psutil

    model, messages, sizes = make_model(), [user("Look.", pictures[0])], {}
    monkeypatch.setattr(model.encoders.text.kept, "limit", 2**16)  # so that this cache too is full by turn 300
    with serving(model, cache_mb=1) as served:
        for turn in range(1, 1001):
            body = served.http.post("/v1/chat/completions", json={"messages": messages, "max_tokens": 2}).json()
            assert body["camvr"]["rebuilt_turns"] == 0
            messages += [body["choices"][0]["message"], user(f"Remember {turn}.")]
            if turn in (300, 1000):
                sizes[turn] = (tensor_bytes(), psutil.Process().memory_info().rss)
    print(f"Bytes in tensors, and resident: {sizes}")
    assert sizes[1000][0] <= sizes[300][0] + 20_000 and sizes[1000][1] <= sizes[300][1] + 20 * 2**20


def test_a_fault_of_the_model_ends_one_request_and_not_the_server():
    model = make_model()
    hook = model.backbone.model.register_forward_hook(lambda *_: 1 / 0)
    with serving(model) as served:
        with pytest.raises(openai.InternalServerError, match="Its log has the cause"):
            served.complete([user("Hi")])
        with pytest.raises(openai.APIError, match="Its log has the cause"):
            list(served.complete([user("Hi")], stream=True))
        hook.remove()
        assert served.complete([user("Hi")]).usage.completion_tokens == 5


def test_an_opening_greeting_joins_the_first_question(served):
    greeted, joined = (served.complete(one) for one in ([assistant("Hello"), user("Hi")], [user("Hello\nHi")]))
    assert (text_of(greeted), greeted.usage) == (text_of(joined), joined.usage)


TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]


@pytest.mark.parametrize(
    "more",
    [
        {"tools": TOOLS, "tool_choice": "auto", "parallel_tool_calls": True},
        {"functions": [TOOLS[0]["function"]], "function_call": "none"},
        {"service_tier": "auto", "store": True, "reasoning_effort": "low", "user": "a", "metadata": {}, "chat_id": 7},
        {"presence_penalty": 0, "frequency_penalty": None, "top_k": -1, "min_p": 0, "n": 1, "logprobs": False},
        {"stop": [""], "logit_bias": {}, "response_format": {"type": "text"}, "stream_options": None},
        {"temperature": 1, "top_k": 1},
        {"temperature": 1, "min_p": 1},
    ],
)
def test_what_clients_send_by_habit_changes_nothing(served, more):
    assert text_of(served.complete([user("Hi")], more=more)) == text_of(served.complete([user("Hi")]))


@pytest.mark.parametrize("penalty", ["presence_penalty", "frequency_penalty"])
def test_a_penalty_and_a_bias_are_taken_off_the_logits_as_openai_defines_them(served, model, penalty):
    token = model.backbone.word_ids("red")[0]

    def by_hand(ids, scores):
        written = ids[0, start:].tolist()
        for one in set(written):
            scores[0, one] -= 2 * (written.count(one) if penalty == "frequency_penalty" else 1)
        scores[0, token] += bias
        return scores

    logits = first_logits(model, "Hi")
    start, bias = served.complete([user("Hi")]).usage.prompt_tokens, float(logits.max() - logits[token]) + 1
    expected = model.chat("Hi", max_new_tokens=12, logits_processor=[by_hand]).text
    biased, both = (
        served.complete([user("Hi")], max_tokens=12, logit_bias={token: bias}, **own) for own in ({}, {penalty: 2})
    )
    assert text_of(biased) != text_of(both) == expected


def test_max_tokens_is_capped_by_the_server_and_by_the_context():
    model = endless(make_model())
    with serving(model, max_tokens=9) as served:
        assert {served.complete([user("Hi")], max_tokens=most).usage.completion_tokens for most in (4096, -1)} == {9}
    model.backbone.max_length = 60
    with serving(model) as served:
        assert served.complete([user("Hi")], max_tokens=4096).usage.total_tokens == 60


def test_any_system_message_is_the_system_prompt_and_a_new_one_rebuilds_nothing(served, model):
    said, system = [user("My cat is Tom."), assistant("OK.")], {"role": "system", "content": "Be brief."}
    served.complete([*said, user("Who?")])
    served.complete([user("Give this chat a title: My cat is Tom.")])
    late = served.complete([system, *said, {"role": "developer", "content": "It is noon."}, user("Who?")])
    state = model.remember("My cat is Tom.", "OK.")
    expected = model.chat("Who?", state=state, system="Be brief.\nIt is noon.", max_new_tokens=5).text
    assert (text_of(late), late.camvr["rebuilt_turns"]) == (expected, 0)


def test_a_tools_result_and_an_answer_in_two_messages_are_read_as_text(served, model):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    asked = [
        user("Hi"),
        assistant("a"),
        user(""),
        assistant("b"),
        user("Rain?"),
        assistant(None) | {"tool_calls": [call]},
    ]
    found = served.complete([*asked, {"role": "tool", "tool_call_id": "1", "content": "No."}])
    question = 'Rain?\n{"name": "f", "arguments": "{}"}\nNo.'
    assert text_of(found) == model.chat(question, state=model.remember("Hi", "a\nb"), max_new_tokens=5).text


def test_a_prompt_that_runs_out_of_memory_fails_alone():
    def refuse_long(_, __, inputs):
        if inputs["inputs_embeds"].shape[1] > longest:
            raise torch.OutOfMemoryError

    own, questions = endless(make_model(lora=True)), ["Hi", "Hi you", "Hi " * 12, "Ho"]
    longest, batcher = len(own.backbone.prompt_ids(Prompt("Hi you"), [])), Batcher(own, ServeSettings())
    own.backbone.model.register_forward_pre_hook(refuse_long, with_kwargs=True)
    events = [[] for _ in questions]

    def submit(row):
        request, said = ModelRequest(messages=[user("-")]), Conversation("", [Said([Message("user", questions[row])])])
        batcher.submit(Job(request, said, 30, lambda event: emit(row, event)))

    def emit(row, event):
        events[row].append(event)
        for other in range(1, 4) if (row, len(events[row])) == (0, 1) else ():  # they join one that is under way
            submit(other)
        if not isinstance(event, str):
            ended.release()

    ended = Semaphore(0)
    with batcher.running():
        submit(0)
        assert all(ended.acquire(timeout=60) for _ in questions)
    assert [type(one) for one in events.pop(2)] == [torch.OutOfMemoryError]
    expected = [own.chat(question, max_new_tokens=30).text for question in ("Hi", "Hi you", "Ho")]
    assert ["".join(one[:-1]) for one in events] == expected
