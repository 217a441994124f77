"""camvr's own SPICE. The slow tests need `camvr fetch spice`."""

import json
import os
import subprocess
import sys
from statistics import correlation

import numpy as np
import pytest

from camvr.data import Prediction
from camvr.metrics import MetricOptions, score, spice
from camvr.metrics.spice.graph import UNNAMED, compare, compare_by_kind, scene_graph
from camvr.metrics.spice.sources import load_parser
from camvr.metrics.spice.wordnet import spelling
from eval.benchmarks.spice_agreement import TARGET, flickr_scores, tau_c
from tests.helpers import ROOT, shared_data, write_lines

SYNSETS = {"couch": "1", "sofa": "1", "big": "2", "large": "2", "bus": "3", "coach": "3 4", "trainer": "4"}


def graph(*facts):
    return scene_graph(facts, lambda text: frozenset({spelling(text), *SYNSETS.get(text, "").split()}))


def turns(*pairs):
    return [
        Prediction(dialogue_id=str(index), turn=1, question="", prediction=said, references=references)
        for index, (said, *references) in enumerate(pairs)
    ]


@pytest.mark.parametrize(
    ("candidate", "reference", "counts"),
    [
        ([("sofa", "big")], [("couch", "large")], (2, 0, 0)),
        ([("sofa",)], [("couch", "big"), ("sofa", "large")], (1, 0, 1)),  # the references merge
        ([("cat", "on", "sofa")], [("sofa", "on", "cat")], (2, 1, 1)),
        ([("bus",), ("trainer",)], [("coach",), ("cat",)], (2, 0, 0)),  # not one to one
        ([("bus",), ("trainer",)], [("coach",)], (1, 1, 0)),  # but recall stops at 1
        ([(UNNAMED, "big")], [("sofa", "large")], (1, 0, 1)),
        ([(UNNAMED, "red"), (UNNAMED, "red")], [(UNNAMED, "big")], (0, 1, 1)),
        ([], [], (0, 0, 0)),
    ],
)
def test_matching(candidate, reference, counts):
    assert compare(graph(*candidate), graph(*reference)) == counts


def test_each_subscore_counts_its_own_tuples():
    said = graph(("cat", "red"), ("cat", "two"), ("cat", "on", "sofa"))
    truth = graph(("cat", "red"), ("cat", "3"), ("couch", "big"), ("couch", "soft"))
    assert compare_by_kind(said, truth) == {
        "spice": (3, 2, 3),
        "spice_object": (2, 0, 0),
        "spice_attribute": (1, 1, 3),
        "spice_relation": (0, 1, 0),
        "spice_color": (1, 0, 0),
        "spice_count": (0, 1, 1),
        "spice_size": (0, 0, 1),
    }


def test_tau_c_gives_the_originals_published_agreement():
    pairs = json.loads((shared_data("spice") / "flickr8k_expert_official_spice.json").read_text())["pairs"]
    points = [(pair["f"], rating) for pair in pairs for rating in pair["ratings"]]
    assert tau_c(*zip(*points, strict=True)) == pytest.approx(0.445, abs=5e-4)


def test_importing_it_loads_neither_spacy_nor_torch():
    code = "import sys, camvr.metrics.spice; assert not {'spacy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.slow
def test_the_matcher_equals_the_original_item_by_item():
    items = json.loads((shared_data("oracles") / "spice_matching.json").read_text())["items"]
    concept = load_parser().wordnet.concept
    assert len(items) == 1508
    for item in items:
        counts = compare(*(scene_graph(item[key], concept) for key in ("candidate_tuples", "reference_tuples")))
        assert (*counts, counts.f_score) == (item["tp"], item["fp"], item["fn"], pytest.approx(item["f"])), item


@pytest.mark.slow
def test_it_agrees_with_the_judges_as_well_as_the_original_does():
    flickr = json.loads((shared_data("spice") / "flickr8k_expert_official_spice.json").read_text())
    scores, pairs = flickr_scores(flickr), flickr["pairs"]
    assert tau_c(np.repeat(scores, 3), [rating for pair in pairs for rating in pair["ratings"]]) >= TARGET
    assert correlation(scores, [pair["f"] for pair in pairs]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Two dogs play in the grass.", "dog; dog,two; dog,play; dog,play in,grass; grass"),
        ("the cat is on top of the table", "cat; cat,on top of,table; table"),
        ("two of the dogs are being walked by a man", "dog; dog,two; man; man,walk,dog"),
        ("a group of people next to a bus", "people; people,group of; people,next to,bus; bus"),
        ("a man in a hat holding his cup", "man; hat; cup; man,in,hat; man,hold,cup; man,have,cup"),
        ("a man and a woman sitting", "man; woman; man,sit; woman,sit"),
        ("a boy who rides a horse", "boy; horse; boy,ride,horse"),
        ("a mountain trail", "trail; trail,mountain; mountain"),
        ("the dog's tail", "dog; tail; dog,have,tail"),
        ("a dog jumps", "dog; dog,jump"),
        ("the dog is not black", "dog; dog,not black"),
        ("there are no trees", "no tree"),
        ("I don\u2019t see any buildings", "no building"),
        ("a red one", ",red"),
        ("black and white", ",black; ,white"),
        ("orange", ",orange"),
        ("an orange", "orange"),
        ("maybe 30", ",30"),
        ("he is wearing a hat", "hat; ,wear,hat"),
        ("looks like a male", "male"),
        *((text, "") for text in ["Yes", "no.", "No, it is not.", "OK.", "I can't tell", "it's hard to tell", "", "?"]),
    ],
)
def test_tuples(text, expected):
    assert {",".join(fact) for fact in load_parser().parse([text])[text]} == set(filter(None, expected.split("; ")))


@pytest.mark.slow
def test_short_answers():
    expected = {
        ("A circle.", "circle"): 1,
        ("It is red.", "red"): 1,
        ("two", "2"): 1,
        ("a couch", "sofas"): 1,
        ("two dogs", "2"): 2 / 3,
        ("three", "2"): 0,
        ("it is not red", "red"): 0,
        ("no people", "people"): 0,
        ("", "a dog"): 0,
    }
    items = spice.measure(turns(*expected, ("yes", "yes")), MetricOptions()).items["spice"]  # which has no score
    assert dict(zip(expected, (item.value for item in items), strict=True)) == pytest.approx(expected)


@pytest.mark.slow
def test_results_name_the_parser_and_count_references_without_tuples():
    scores = score(turns(("a red bus", "a red bus", "yes"), ("no", "no"), ("a dog", "a cat"), ("a dog",)), ["spice"])
    details, parts = scores["details"]["spice"], scores["parts"]
    assert (scores["metrics"]["spice"]["all"]["value"], scores["unscored_turns"]) == (pytest.approx(1 / 2), 1)
    assert [details[key] for key in ("references", "references_without_tuples", "turns_without_tuples")] == [4, 2, 1]
    assert "en_core_web_sm 3.8.0" in details["parser"] and details["parser"] in scores["notes"][0]
    assert "2 of 4 references have no tuples" in scores["notes"][0]
    assert [parts[name]["all"]["n"] for name in ("spice_object", "spice_color")] == [2, 1]
    assert parts["spice_color"]["all"]["value"] == 1 and parts["spice_size"]["all"] is None


@pytest.mark.slow
def test_odd_texts_are_scored():
    texts = [
        "\ud83d a dog",
        "狗 🐕",
        "\n\x00",
        "a dog and " * 1500,
        "in front of " * 300,
        "two of " * 300,
        "dog" * 5000,
    ]
    items = spice.measure(turns(*((text, "a dog") for text in texts)), MetricOptions()).items["spice"]
    assert [item.value > 0 for item in items] == [True, False, False, True, False, False, False]


@pytest.mark.slow
def test_values_depend_on_neither_order_nor_company_nor_hash_seed(tmp_path):
    captions = json.loads((shared_data("spice") / "flickr8k_expert_official_spice.json").read_text())["references"]
    records = [
        {"dialogue_id": image, "turn": 1, "prediction": said, "references": others}
        for image, (said, *others) in list(captions.items())[:120]
    ]

    def values(seed, chosen):
        source, out = write_lines(tmp_path / f"{seed}.jsonl", *chosen), tmp_path / f"{seed}.out.jsonl"
        command = [sys.executable, "-m", "camvr", "score", source, "--metrics", "spice", "--per-item", out]
        subprocess.run(command, check=True, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed})
        return out.read_text().splitlines()

    assert values("1", records)[:70] == values("2", records[69::-1])[::-1]
