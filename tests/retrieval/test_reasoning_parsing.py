import pytest

from camvr.retrieval.reasoning.endpoint import interpret
from camvr.retrieval.reasoning.records import PARTS, TARGET, Reply

OURS = (
    '{"original_description": "A dog.", "thoughts": "Swap {it}.", '
    '"reflections": "Yes.", "target_description": "A cat."}'
)
PAPERS = (
    '{"Original Image Description": "A dog.", "Thoughts": "Swap\n{it}.",\n\n'
    '"Reflections": ["Yes."], "Target Image Description": "A cat.",\n}'
)


def read(text, wanted=PARTS):
    return interpret(Reply(text), wanted, cached=False)


@pytest.mark.parametrize(
    "text",
    [
        OURS,
        PAPERS,
        f"Sure {{thing}}!\n```json\n{OURS}\n```\nAnything else?",
        f"<Response>\n{PAPERS}\n</Response>",
        f'{{"response": {OURS}}}',
        f"[{OURS}]",
        f'The form is {{"target_description": "..."}}, so: {OURS}',
        f"<think>{OURS.replace('cat', 'cow')}</think>{OURS}",
        "**Original Image Description:** A dog.\n2. Thoughts: Swap {it}.\n## Reflections\nYes.\n\n"
        "**Target description**: A cat.\n\nI hope this helps!",
    ],
)
def test_wrappings_and_spellings(text):
    result = read(text)
    assert [getattr(result, part) for part in PARTS] == ["A dog.", "Swap {it}.", "Yes.", "A cat."]
    assert (result.failure, result.detail, result.raw) == (None, None, text)


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        (OURS[:-5], "malformed"),
        ('{"thoughts": "A cat."}', "malformed"),
        ('{"target_description": {"subject": "cat"}}', "malformed"),
        ("It would be a cat.", "malformed"),
        (f"<think>{OURS}", "malformed"),
        ('{"target_description": "..."}', "empty"),
        (" \n", "empty"),
        ("I can\u2019t assist with that.", "refusal"),
        ('{"target_description": "Sorry, I cannot identify people."}', "refusal"),
    ],
)
def test_nothing_stands_in_for_a_missing_target(text, failure):
    result = read(text)
    assert (result.failure, result.target_description, result.raw) == (failure, None, text) and result.detail


def test_a_missing_earlier_part_is_noted():
    result = read('{"thoughts": "Swap.", "target_description": "A cat."}')
    assert result.target_description == "A cat." and "original_description or reflections" in result.detail


def test_bare_text_answers_a_request_for_one_part():
    assert read("A cat.\n", [TARGET]).target_description == "A cat."
    assert read("I'm sorry, no.", [TARGET]).failure == "refusal"
    assert read('{"answer": "A cat."}', [TARGET]).failure == "malformed"
