import argparse
import shutil
import subprocess
import sys

import pytest

from camvr.cli.options import add_dtype_option
from camvr.cli.search import add_reasoner_options, reasoner_from
from camvr.plumbing.errors import InputError
from camvr.retrieval.reasoning import Change, ReasoningSettings, open_reasoner
from camvr.retrieval.reasoning.prompt import read_wording
from camvr.retrieval.reasoning.reasoner import ReplyCache
from camvr.retrieval.reasoning.records import Reply
from tests.helpers import FIXTURES

V1 = FIXTURES / "v1" / "reasoning"
V1_ENDPOINT = "http://127.0.0.1:9/v1"


def test_a_v1_prompt_replaces_only_its_own_keys():
    shipped, own = read_wording(), read_wording(V1 / "prompt.yaml")
    assert (own.instructions, own.examples[0]["change"]) == ("You help a shopper find furniture.", "in oak")
    assert (len(shipped.examples), len(own.examples)) == (3, 1)
    assert own.caption == shipped.caption and own.digest != shipped.digest


def test_v1_replies_are_still_found_and_a_refusal_is_asked_again(tmp_path):
    settings, cache = ReasoningSettings(prompt=V1 / "prompt.yaml"), shutil.copytree(V1 / "replies", tmp_path / "cache")
    reasoner = open_reasoner("m", endpoint=V1_ENDPOINT, settings=settings, cache=cache)
    asked = []

    def answer(questions, deliver):
        asked.extend(question.change for question in questions)
        deliver(0, Reply('{"target_description": "A white table."}'))

    reasoner.model.answer = answer
    good, again = reasoner.reason([Change(V1.parent / "scene.png", text) for text in ("in teak", "in ivory")])
    assert (good.target_description, good.cached, asked) == ("A teak table.", True, ["in ivory"])
    assert (again.target_description, again.cached) == ("A white table.", False)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("instruction: Hello", "Did you mean 'instructions'"),
        ("instructions:", "instructions must be text"),
        ("instructions: [a", "not valid YAML"),
        ("format_version: 1", "replaces nothing"),
        ("format_version: 2\ninstructions: a", "upgrade"),
        ("steps: Think.", "steps must be lines"),
        ("steps: {thought: Think.}", "Did you mean 'thoughts'"),
        ("examples: {change: a}", "must be a list"),
        ("examples: [{change: a, thoughts: b}]", "example 1 has no original_description or reflections"),
    ],
)
def test_a_bad_prompt_file_names_the_place(tmp_path, text, phrase):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=f"own.yaml.*{phrase}"):
        read_wording(tmp_path / "own.yaml")


def test_a_damaged_reply_is_asked_again_and_a_newer_one_is_refused(tmp_path, caplog):
    cache, reply = ReplyCache(tmp_path), Reply("a", {"thoughts": "b"}, step_downs=["c"])
    cache.put("abcd", reply)
    assert cache.get("abcd") == reply
    [path] = tmp_path.rglob("*.json")
    for text in ("", "{}", '{"format_version": 1, "text": []}'):
        path.write_text(text)
        assert cache.get("abcd") is None
    assert caplog.text.count("is damaged") == 3
    path.write_text('{"format_version": 2, "new": 1}')
    with pytest.raises(InputError, match="upgrade"):
        cache.get("abcd")


def from_flags(words, **switches):
    parser = argparse.ArgumentParser()
    add_reasoner_options(parser)
    add_dtype_option(parser)
    return reasoner_from(parser.parse_args(words.split()), **switches)


def test_the_flags():
    words = f"--reasoner m --endpoint {V1_ENDPOINT} --without thoughts,examples --without reflections --reply_tokens 9"
    described = from_flags(words, one_stage=False, examples=True).describe()
    assert [name for name, is_on in described["switches"].items() if not is_on] == [
        "thoughts",
        "reflections",
        "one_stage",
    ]
    assert (described["model"], described["endpoint"], described["max_tokens"]) == ("m", V1_ENDPOINT, 9)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--without thought", "Did you mean 'thoughts'"),
        ("--without one_stage,original_description", "the caption is the original"),
        (f"--endpoint {V1_ENDPOINT}", "--reasoner gpt-4o"),
        (f"--reasoner m --endpoint {V1_ENDPOINT} --timeout nan", "timeout must be"),
        (f"--reasoner m --endpoint {V1_ENDPOINT} --retries -1", "retries must be at least 0"),
    ],
)
def test_bad_flags(words, phrase):
    with pytest.raises(InputError, match=phrase):
        from_flags(words)


def test_the_interface_imports_no_model_library():
    code = "import sys, camvr.cli.search, camvr.retrieval.reasoning; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
