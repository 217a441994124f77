import re
from itertools import product
from random import Random

import pytest

from camvr.data.everyday import sample_dialogue
from camvr.data.everyday.relations import RELATIONS
from camvr.plumbing.errors import InputError

WORDS = ["".join(letters) for letters in product("bdgkz", "aeiou", "lmnrv", "aeiou", "qxz")]
TEXT_KINDS = {"untold", "fact", "amend", "recall", "aside"}


def sample(count=150, words=WORDS, **options):
    rng = Random(0)
    return [sample_dialogue(rng, words, **{"turns": 40} | options).turns for _ in range(count)]


def test_a_seed_fixes_the_dialogues():
    assert sample(5) == sample(5)


def test_every_answer_is_copied_from_the_turn_that_it_depends_on():
    dialogues = sample()
    assert {turn.kind for turns in dialogues for turn in turns} == TEXT_KINDS
    for turns in dialogues:
        for number, turn in enumerate(turns, 1):
            assert turn.target and not turn.images and bool(turn.depends_on) == (turn.kind == "recall")
            if turn.depends_on:
                first, last = turn.depends_on[0], turn.depends_on[-1]
                kinds = [turns[source - 1].kind for source in turn.depends_on]
                assert kinds in (["fact"], ["amend"], ["fact", "amend"]) and last - first <= 1 and last < number
                assert re.search(rf"(?<!\w){re.escape(turn.target)}(?!\w)", turns[last - 1].question)


def test_the_same_question_changes_its_answer_only_after_a_correction():
    changes = 0
    for turns in sample(turns=100):
        latest = {}
        for number, turn in enumerate(turns, 1):
            if turn.kind == "recall":
                when, answer = latest.get(turn.question, (number, turn.target))
                if answer != turn.target:
                    changes += 1
                    assert turn.depends_on[-1] > when and turns[turn.depends_on[-1] - 1].kind == "amend"
                latest[turn.question] = number, turn.target
    assert changes


def test_a_withdrawn_value_is_not_asked_for_again():
    withdrawn = 0
    for turns in sample():
        for number, turn in enumerate(turns, 1):
            old = re.search(r", not ([a-z]{5} [a-z]{5})\.?$", turn.question)
            if turn.kind == "amend" and old:
                withdrawn += 1
                assert old[1] not in [later.target.lower() for later in turns[number:]]
    assert withdrawn


def test_wordings_vary_and_recall_reaches_the_first_turn():
    dialogues = sample(50, turns=100)
    questions = [turn.question for turns in dialogues for turn in turns if turn.kind == "recall"]
    assert len(RELATIONS) >= 50 and len(set(questions)) > 0.8 * len(questions)
    assert any(turn.depends_on == (1,) for turns in dialogues for turn in turns[95:])


@pytest.mark.parametrize("turns", [1, 2, 1000])
def test_a_few_odd_words_are_enough(turns):
    for dialogue in sample(3, ["{x}", "[a/b]", "é"], turns=turns):
        assert len(dialogue) == turns


@pytest.mark.parametrize(("words", "turns", "phrase"), [([], 5, "words is empty"), (WORDS, 0, "turns must be")])
def test_bad_arguments_are_refused(words, turns, phrase):
    with pytest.raises(InputError, match=phrase):
        sample_dialogue(Random(0), words, turns=turns)
