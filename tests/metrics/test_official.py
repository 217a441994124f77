"""Against values that the official scorers computed."""

import itertools
import json
import math
import random
import subprocess
import sys
from random import Random

import evaluate
import pytest

from camvr import InputError
from camvr.data import Prediction, write_predictions
from camvr.metrics import cider, hub, score
from camvr.metrics.cider import tokenize
from tests.helpers import assert_refused, shared_data


def oracle(name):
    return json.loads((shared_data("oracles") / f"{name}.json").read_text())


def values(result):
    return {name: cells["all"] and cells["all"]["value"] for name, cells in json.loads(result.out)["metrics"].items()}


def saved(path, value):
    path.write_text(json.dumps(value))
    return path


def test_all_3000_tokeniser_pairs():
    pairs = oracle("ptb_tokenizer")["pairs"]
    assert len(pairs) == 3000 and [" ".join(tokenize(text)) for text, _ in pairs] == [tokens for _, tokens in pairs]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("it''s up", "it s up"),
        ("B. The dog is plan B. It runs", "b the dog is plan b it runs"),
        (":) 猫 🐈 £5 €3 ½ a.m. y'all 'tis the '90s", ":-rrb- 猫 # 5 $ 3 1/2 a.m. y' all 't is the '90s"),
    ],
)
def test_rarer_forms_as_corenlp_3_4_1_splits_them(text, tokens):
    assert " ".join(tokenize(text)) == tokens


@pytest.mark.parametrize("seed", range(5))
def test_the_tokeniser_loses_no_letter_or_digit(seed):
    rng = Random(seed)
    for _ in range(200):
        text = "".join(rng.choices([*"aZ5é猫 .,'-/:!?$&\r\n\u2019\"", "n't", "cannot"], k=rng.randint(0, 20)))
        assert [*filter(str.isalnum, "".join(tokenize(text)))] == [*filter(str.isalnum, text.lower())]


@pytest.mark.parametrize("name", ["cider_coco_multiref", "cider_visdial_blip2"])
def test_cider_item_by_item_with_one_idf_for_every_bucket(camvr, name, tmp_path):
    expected = oracle(name)
    items = expected["items"]
    rows = [
        Prediction(
            dialogue_id=f"d{n // 5}",
            turn=n % 5 + 1,
            question="",
            prediction=one["candidate"],
            references=one["references"],
        )
        for n, one in enumerate(items)
    ]
    write_predictions(tmp_path / "p.jsonl", rows)
    flags = ("--metrics", "cider", "--json", "--per-item", tmp_path / "items.jsonl")
    scores = json.loads(camvr("score", tmp_path / "p.jsonl", *flags).out)
    found = [json.loads(line)["cider"] for line in (tmp_path / "items.jsonl").read_text().splitlines()]
    assert found == pytest.approx([one["score"] for one in items], abs=1e-6)
    cells, first = scores["metrics"]["cider"], [one["score"] for one in items[::5]]
    assert cells["all"]["value"] == pytest.approx(expected["corpus_score"], abs=1e-6)
    assert cells["turn_1"]["value"] == pytest.approx(sum(first) / len(first), abs=1e-6)
    if ceiling := expected.get("corpus_score_if_candidate_equals_reference"):
        assert scores["details"]["cider"]["ceiling"] == pytest.approx(ceiling, abs=1e-6)
        assert "549.8" in camvr("score", tmp_path / "p.jsonl", "--metrics", "cider").out
    columns = {"predictions": [row.prediction for row in rows], "references": [row.references for row in rows]}
    assert hub.load("cider").compute(**columns)["cider"] == pytest.approx(expected["corpus_score"], abs=1e-6)


def cider_d_as_written(candidate, references, corpus):
    """Vedantam et al., Eqs. 1 and 4, with the scorers' raw counts and their lengths in bigrams."""

    def grams(text, n):
        words = text.split()
        return [tuple(words[start : start + n]) for start in range(len(words) - n + 1)]

    def vector(text, n):
        holders = {gram: sum(any(gram in grams(one, n) for one in own) for own in corpus) for gram in grams(text, n)}
        return {gram: grams(text, n).count(gram) * math.log(len(corpus) / max(1, df)) for gram, df in holders.items()}

    total = 0
    for n, reference in itertools.product((1, 2, 3, 4), references):
        ours, theirs = vector(candidate, n), vector(reference, n)
        clipped = sum(min(weight, theirs[gram]) * theirs[gram] for gram, weight in ours.items() if gram in theirs)
        penalty = math.exp(-((len(grams(candidate, 2)) - len(grams(reference, 2))) ** 2) / 72)
        total += clipped and penalty * clipped / math.hypot(*ours.values()) / math.hypot(*theirs.values())
    return 10 * total / 4 / len(references)


@pytest.mark.parametrize("seed", range(20))
def test_cider_and_its_ceiling_equal_the_equations(seed, monkeypatch):
    monkeypatch.setattr(cider, "_PAIRS_AT_ONCE", 3)
    rng = random.Random(seed)

    def text():
        return " ".join(rng.choices("abcd"[seed % 4 :], k=rng.randint(0, 2 * (seed % 5))))

    corpus = [[text() for _ in range(rng.randint(1, 3))] for _ in range(5)]
    rows = [Prediction(dialogue_id="d", turn=1, question="", prediction=text(), references=own) for own in corpus]
    measured = cider.measure(rows, None)
    expected = [cider_d_as_written(row.prediction, row.references, corpus) for row in rows]
    best = [max(cider_d_as_written(one, own, corpus) for one in own) for own in corpus]
    assert [item.value for item in measured.items["cider"]] == pytest.approx(expected if any(best) else [])
    assert measured.details["ceiling"] == pytest.approx(sum(best) / len(best))


def test_cider_of_one_turn_is_refused_not_zero():
    with pytest.raises(InputError, match="one turn always scores 0"):
        score([Prediction(dialogue_id="d", turn=1, question="", prediction="a", references=["a"])], ["cider"])


RULES = {
    "correct_choice": lambda n, q: [q["choices"][q["correct_choice_idx"]]] * 2,
    "first_choice": lambda n, q: [q["choices"][0]] * 2,
    "rotating": lambda n, q: [q["choices"][n % 4], q["direct_answers"][n % 10]],
    "capitalised": lambda n, q: [q["choices"][q["correct_choice_idx"]].capitalize()] * 2,
    "even_rows_only": lambda n, q: [] if n % 2 else [q["choices"][q["correct_choice_idx"]]] * 2,
}


@pytest.mark.parametrize("case", RULES)
def test_aokvqa(camvr, case, tmp_path):
    path, expected = shared_data("aokvqa") / "aokvqa_v1p0_val.json", oracle("aokvqa")["cases"][case]
    questions, expected = json.loads(path.read_text()), {"mc": expected["MC"] / 100, "da": expected["DA"] / 100}
    said = [
        dict(zip(["multiple_choice", "direct_answer"], RULES[case](*pair), strict=False))
        for pair in enumerate(questions)
    ]
    submission = saved(
        tmp_path / "s.json", {q["question_id"]: own for q, own in zip(questions, said, strict=True) if own}
    )
    result = camvr("score", submission, "--task", "aokvqa", "--annotations", path, "--json")
    assert values(result) == pytest.approx(expected, abs=1e-9)
    assert ("572 of 1,145 questions have no" in result.out) == (case == "even_rows_only")
    assert ("not the exact text" in result.out) == ("have capitals" in result.out) == (case == "capitalised")
    if all(said):
        kept = ("direct_answers", "difficult_direct_answer")
        truths = [
            {"correct_choice": q["choices"][q["correct_choice_idx"]]} | {k: q[k] for k in kept} for q in questions
        ]
        assert hub.load("aokvqa").compute(predictions=said, references=truths) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("submission", "split", "phrase"),
    [
        ({"unknown": {"direct_answer": "a"}}, "val", "is not a question of"),
        ({"22jbM6gDxdaMaunuzgrsBB": {"multiple_choice": 2}}, "val", "as text"),
        ({"22jbM6gDxdaMaunuzgrsBB": "cigarette"}, "val", "must be an object"),
        ({"22jbM6gDxdaMaunuzgrsBB": {"multiple_choice": "a", "direct_answers": "a"}}, "val", "mean 'direct_answer'"),
        ({}, "val", "holds no answers"),
    ],
)
def test_a_bad_aokvqa_submission(camvr, submission, split, phrase, tmp_path):
    flags = ("--task", "aokvqa", "--annotations", shared_data("aokvqa") / f"aokvqa_v1p0_{split}.json")
    assert_refused(camvr("score", saved(tmp_path / "s.json", submission), *flags), phrase)


def test_visdial(camvr, tmp_path):
    folder, expected = shared_data("visdial"), oracle("visdial")
    annotations = folder / "visdial_1.0_val_crowdsourced.json"
    dense = folder / "visdial_1.0_val_dense_annotations_crowdsourced.json"

    def run(ranks, *flags):
        return camvr(
            "score", saved(tmp_path / "s.json", ranks), "--task", "visdial", "--annotations", annotations, *flags
        )

    names = ["recall@1", "recall@5", "recall@10", "mean_rank", "mrr", "ndcg"]
    wanted, ranks = (
        pytest.approx(dict(zip(names, expected["metrics"].values(), strict=True)), abs=1e-5),
        expected["ranks"],
    )
    assert values(run(ranks[::-1], "--dense", dense, "--json")) == wanted
    assert values(run(ranks, "--json"))["ndcg"] is None and "28.26" in run(ranks).out
    assert_refused(run(ranks[1:]), "lacks 1 of the 970 rounds")
    assert_refused(run([ranks[0] | {"ranks": list(range(100))}]), "from 1 to 100")
    assert_refused(run([ranks[0] | {"round_id": 0}]), "Rounds count from 1")

    rounds = {one["image_id"]: one["dialog"] for one in json.loads(annotations.read_text())["data"]["dialogs"]}
    rated = {
        (one["image_id"], one["round_id"]): one.get("gt_relevance") or one["relevance"]
        for one in json.loads(dense.read_text())
    }
    places = [(one["image_id"], one["round_id"]) for one in ranks]
    truths = [{"gt_index": rounds[i][n - 1]["gt_index"], "relevance": rated.get((i, n), [])} for i, n in places]
    assert hub.load("visdial").compute(predictions=[one["ranks"] for one in ranks], references=truths) == wanted


def test_an_evaluate_metric_takes_batches_and_combines():
    accuracy, ifsr = hub.load("acc"), hub.load("ifsr")
    assert isinstance(accuracy, evaluate.Metric)
    accuracy.add_batch(predictions=["A circle.", "no"], references=["circle", "yes"])
    accuracy.add(prediction="2", reference="2")
    assert accuracy.compute() == {"acc": 2 / 3}
    for references in ([["x", "red"], "blue"], ["red", ["x", "blue"]]):
        assert accuracy.compute(predictions=["red", "blue"], references=references) == {"acc": 1}
    columns = {"predictions": ["OK.", "red", "not a star"], "references": [["OK."], ["red"], ["star"]]}
    steps = {"dialogue_ids": ["d"] * 3, "instruction_ids": ["a", "b", "a"], "choices": [[], [], ["star", "moon"]]}
    assert ifsr.compute(**columns, **steps) == {"ifsr": 1 / 2, "ifsr_step": 2 / 3}
    assert evaluate.combine([accuracy, hub.load("cider")]).compute(**columns).keys() >= {
        "acc",
        "cider",
        "cider_ceiling",
    }
    with pytest.raises(InputError, match="question is not one of"):
        accuracy.compute(**columns, question=["?"] * 3)


def test_empty_answers_are_counted_and_a_file_with_nothing_to_score_is_refused(camvr, tmp_path):
    row = {"dialogue_id": "d", "turn": 1, "prediction": ""}
    assert "1 of 1 answers are empty" in camvr("score", saved(tmp_path / "p.json", row | {"references": "a"})).out
    assert_refused(camvr("score", saved(tmp_path / "p.json", row | {"gt": "a"})), "no turn has 'references'")


def test_text_metrics_need_no_torch(tmp_path):
    rows = [Prediction(dialogue_id=word, turn=1, question="", prediction=word, references=[word]) for word in "ab"]
    write_predictions(tmp_path / "p.jsonl", rows)
    program = "import sys, camvr.cli; camvr.cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", program, "score", tmp_path / "p.jsonl", "--metrics", "cider", "--json"]
    assert json.loads(subprocess.check_output(command))["metrics"]["cider"]["all"]["value"] == pytest.approx(2.5)
