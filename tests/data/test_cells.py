"""A list that is stored as text means the same in every reader."""

import json
from random import Random

import numpy as np
import pytest

from camvr import InputError
from camvr.data import (
    Dialogue,
    Prediction,
    Turn,
    check_dialogues,
    read_dialogues,
    read_predictions,
    write_dialogues,
    write_predictions,
)
from camvr.data.formats.composed import custom
from camvr.data.formats.search import read_search_dialogues
from tests.data import shapes
from tests.helpers import write_lines

ROW = {"dialogue_id": "a", "turn": 1, "question": "Q"}
SAVERS = [shapes.as_json_lines, shapes.as_parquet, lambda folder, rows: shapes.as_table(folder / "d.csv", rows)]


def answers_by_every_reader(cell, folder):
    for save in SAVERS:
        yield read_predictions(save(folder, [ROW | {"prediction": "P", "references": cell}]))[0].references
        for row in (ROW, {"query": "Q", "history": None}):
            yield read_dialogues(save(folder, [row | {"answers": cell}]))[0].turns[0].answers
    own = {"id": "a", "turns": [{"question": "Q", "answers": cell}]}
    yield read_dialogues(write_lines(folder / "own.jsonl", own))[0].turns[0].answers


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("cat|kitten", ("cat", "kitten")),
        ("a cat | 2", ("a cat", "2")),
        ("<5|>5", ("<5", ">5")),
        ("[0,1)|(1,2]", ("[0,1)", "(1,2]")),
        ("[x]|[y]", ("[x]", "[y]")),
        ("[1, 2, 3, 4]|[5, 6, 7, 8]", ("[1, 2, 3, 4]", "[5, 6, 7, 8]")),
        ('[2, "two"]', ("2", "two")),
        ("[3]", ("3",)),
        ("['a' 'b']", ("a", "b")),
        ('["a|b"]', ("a|b",)),
        ("P(A|B)|half", ("P(A|B)", "half")),
        *((text, (text,)) for text in ("red, white; blue", "[unclear]", "<|box_start|>(1,2)<|box_end|>")),
        *((box, (box,)) for box in ("[0.1, 0.2, 0.5, 0.6]", "[10, 20, 30, 40]", "[[1, 2, 3, 4]]", "[(1,2),(3,4)]")),
    ],
)
def test_answers_and_references(cell, expected, tmp_path):
    assert list(answers_by_every_reader(cell, tmp_path)) == [expected] * 10


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("|x| = 3", "nothing on one side of a bar"),
        ('["cat", "kit', "starts as a list"),
        ("[\u201ccat\u201d]", "starts as a list"),
        ("[2, 2, 2, 3]", r"one box or four answers.*2\|2\|2\|3"),
    ],
)
def test_a_cell_that_could_mean_two_things_is_refused(cell, message, tmp_path):
    with pytest.raises(InputError, match=rf"d.csv:2: 'references' .*{message}"):
        read_predictions(shapes.as_table(tmp_path / "d.csv", [ROW | {"prediction": "P", "references": cell}]))
    result = check_dialogues(shapes.as_table(tmp_path / "d.csv", [ROW | {"answers": cell}]))
    assert len(result.problems) == 1 and "d.csv:2: 'answers'" in result.problems[0]


@pytest.mark.parametrize("choices", ["1|2|3|4", "[1, 2, 3, 4]"])
@pytest.mark.parametrize("turns", ["1;2", "1|2", "1, 2", "1 2", "[1, 2]", "[1 2]", "[1. 2.]"])
def test_choices_turns_and_images(choices, turns, tmp_path):
    rows = [ROW | {"turn": n, "prediction": "P", "choices": choices, "image": "a|b.png"} for n in (1, 2, 3)]
    rows = [row | {"depends_on": None} for row in rows[:2]] + [rows[2] | {"depends_on": turns, "image": "a.png|b.png"}]
    path = shapes.as_table(tmp_path / "d.csv", rows)
    predictions, (dialogue,) = read_predictions(path), read_dialogues(path)
    for last in (predictions[-1], dialogue.turns[-1]):
        assert (last.choices, last.depends_on) == (("1", "2", "3", "4"), (1, 2))
    assert predictions[0].image + predictions[-1].image == ("a|b.png", "a.png", "b.png")
    assert [image.name for image in dialogue.image_paths()] == ["a|b.png", "a.png", "b.png"]


@pytest.mark.parametrize("cell", ["a.png|b.png", "['a.png', 'b.png']"])
def test_composed_queries_and_search_dialogues(cell, tmp_path):
    query = {"id": "q", "reference": "r.png", "text": "x|y", "targets": cell}
    (found,) = custom.read(write_lines(tmp_path / "q.jsonl", query))[0].queries
    assert (found.text, found.targets) == ("x|y", ("a.png", "b.png"))
    (search,) = read_search_dialogues(write_lines(tmp_path / "s.jsonl", {"img": "r.png", "dialog": cell}))
    assert search.rounds == ("a.png", "b.png")


@pytest.mark.parametrize("seed", range(10))
def test_any_list_survives_being_spelled_out_or_written_by_camvr(seed, tmp_path):
    rng = Random(seed)
    pieces = ["a", "|", "[", "]", '"', "'", ",", "\\", "猫", "1", "[0.1, 0.2, 0.5, 0.6]", "(", ")", "x y"]
    texts = tuple("".join(rng.choices(pieces, k=rng.randint(1, 5))) for _ in range(rng.randint(1, 4)))
    for spell in (json.dumps, repr, lambda items: str(np.array(items, dtype=object))):
        assert set(answers_by_every_reader(spell(list(texts)), tmp_path)) == {texts}
    image = tmp_path / rng.choice(["a|b.png", "a.png|b.png", "[1]"])
    dialogues = [Dialogue("a", (Turn("Q", texts, (image,), texts),))]
    write_dialogues(tmp_path / "written.jsonl", dialogues)
    assert read_dialogues(tmp_path / "written.jsonl") == dialogues
    rows = [Prediction(**ROW, prediction="P", references=texts, choices=texts, image=(image.name,))]
    write_predictions(tmp_path / "p.jsonl", rows)
    assert read_predictions(tmp_path / "p.jsonl") == rows


def test_a_table_that_is_cut_before_its_last_cell_is_refused(tmp_path):
    start, last = "dialogue_id,turn,question,prediction,references\na,1,Q,cat,cat\n", "a,2,Q,dog,dog"
    for length in range(1, last.rindex(",") + 1):
        (tmp_path / "d.csv").write_text(start + last[:length])
        for read in (read_predictions, read_dialogues):
            with pytest.raises(InputError, match=r"d.csv:3: has \d cells? under 5 columns, so it is cut short"):
                read(tmp_path / "d.csv")


@pytest.mark.parametrize("broken", ["a,Q2", "a,Well, then,Yes"])
def test_skipping_a_broken_row_skips_its_whole_dialogue(broken, tmp_path):
    (tmp_path / "d.csv").write_text(f"id,question,answer\na,Q1,A\n{broken}\na,Q3,A\nb,Q1,A\n")
    result = check_dialogues(tmp_path / "d.csv")
    assert [one.id for one in result.accept(skip_bad=True)] == ["b"] and len(result.problems) == len(
        result.skipped
    ) == 1
