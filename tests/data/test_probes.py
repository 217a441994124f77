"""System prompts and probes, in files."""

from random import Random

import datasets
import pytest

from camvr import InputError
from camvr.data import Dialogue, Turn, convert_dialogues, read_dialogues, write_dialogues
from camvr.data.formats.search import read_search_dialogues
from tests.helpers import write_lines


@pytest.mark.parametrize("seed", range(4))
def test_both_survive_convert_and_datasets(seed, tmp_path):
    rng = Random(seed)

    def dialogue(name):
        later = tuple(Turn("Q", ("A",), depends_on=(1,), probe=rng.random() < 0.5) for _ in range(rng.randint(0, 3)))
        return Dialogue(name, (Turn("Q"), *later), rng.choice([None, "C"]), system=rng.choice([None, "S\nT"]))

    own = Dialogue("own", (Turn("Q", extra={"probe": True}), Turn("Q", depends_on=(1,))), system="S")
    dialogues = [*(dialogue(f"d{index}") for index in range(6)), own]
    write_dialogues(tmp_path / "d.jsonl", dialogues)
    loaded = datasets.Dataset.from_json(str(tmp_path / "d.jsonl"), cache_dir=tmp_path / "cache")
    loaded.to_parquet(tmp_path / "d.parquet")
    loaded.save_to_disk(tmp_path / "saved")
    convert_dialogues(tmp_path / "d.parquet", tmp_path / "again.jsonl")
    for name in ("d.jsonl", "d.parquet", "saved", "again.jsonl"):
        assert read_dialogues(tmp_path / name) == dialogues


@pytest.mark.parametrize(
    ("version", "value", "expected"),
    [
        *((version, True, Turn("Q", probe=True)) for version in (None, 2)),
        *((version, True, Turn("Q", extra={"probe": True})) for version in (1, "1", 1.0)),
        (2, False, Turn("Q")),
        (1, False, Turn("Q", extra={"probe": False})),
        (2, "linear", Turn("Q", extra={"probe": "linear"})),
    ],
)
def test_the_key_is_the_users_own_in_version_1(version, value, expected, tmp_path):
    record = {"format_version": version, "id": "a", "caption": "C", "turns": [{"question": "Q", "probe": value}]}
    convert_dialogues(write_lines(tmp_path / "d.jsonl", record), tmp_path / "out.jsonl")
    for name in ("d.jsonl", "out.jsonl"):
        assert read_dialogues(tmp_path / name) == [Dialogue("a", (expected,), "C")]


def test_in_a_table_a_probes_picture_does_not_stay_in_view(tmp_path):
    rows = ["a.png,", "b.png,TRUE", "a.png,FALSE", "b.png,1", "b.png,0"]
    (tmp_path / "d.csv").write_text("id,question,image,Probe\n" + "".join(f"a,Q,{row}\n" for row in rows))
    turns = read_dialogues(tmp_path / "d.csv")[0].turns
    assert [turn.probe for turn in turns] == [False, True, False, True, False]
    assert [[image.stem for image in turn.images] for turn in turns] == [["a"], ["b"], [], ["b"], ["b"]]


@pytest.mark.parametrize(
    ("caption", "needs", "message"), [(None, [1], "turn 2: 'depends_on' names turn 1, a probe"), ("C", [], "caption")]
)
def test_nothing_may_rest_on_a_probe(caption, needs, message, tmp_path):
    turns = [{"question": "Q", "probe": True}, {"question": "Q", "depends_on": needs}]
    with pytest.raises(InputError, match=f"d.jsonl:1.*{message}"):
        read_dialogues(write_lines(tmp_path / "d.jsonl", {"id": "a", "caption": caption, "turns": turns}))
    with pytest.raises(InputError, match=message):
        write_dialogues(tmp_path / "out.jsonl", [Dialogue("a", [Turn(**turn) for turn in turns], caption)])


def test_probes_beside_an_own_key_of_that_name_are_not_written(tmp_path):
    with pytest.raises(InputError, match="Rename that key"):
        write_dialogues(tmp_path / "d.jsonl", [Dialogue("a", [Turn("Q", extra={"probe": 1}), Turn("Q", probe=True)])])


def test_a_search_has_no_probes(tmp_path):
    write_dialogues(tmp_path / "d.jsonl", [Dialogue("a", [Turn("Q", ["A"], [tmp_path / "a.png"], probe=True)], "C")])
    with pytest.raises(InputError, match="has a probe"):
        read_search_dialogues(tmp_path / "d.jsonl")
