"""The definition, with a judge of known verdicts; and the handling of models, with a tiny random one."""

import json
import random
import shutil
import string
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

from camvr.data import Prediction
from camvr.metrics import MetricOptions, ccs, score
from camvr.metrics.ccs import source
from camvr.metrics.ccs.nli import NliJudge
from camvr.metrics.ccs.parts import Verdict, score_turns
from camvr.plumbing.errors import InputError

LABELS = ["contradiction", "entailment", "neutral"]


class LiteralJudge:
    """A sentence entails only itself and contradicts every other, which is a real model's vice at its worst."""

    def __init__(self):
        self.asked, self.axes = set(), defaultdict(lambda: len(self.axes))

    def verdicts(self, pairs, title):
        self.asked.update(pairs)
        return {(first, second): Verdict(first == second, first != second) for first, second in self.asked}

    def word_vector(self, word):
        return np.eye(1, 256, self.axes[word])[0]


def dialogue(*exchanges, name="d", **shared):
    return [
        Prediction(dialogue_id=name, turn=turn, question=question, prediction=answer, references=references, **shared)
        for turn, (question, answer, *references) in enumerate(exchanges, start=1)
    ]


def values(measured):
    return {name: [item.value for item in items] for name, items in {**measured.items, **measured.parts}.items()}


TALK = dialogue(
    ("is it sunny?", "yes", "Yes, it is."),
    ("what color is the bus?", "red", "blue"),
    ("what color is the bus stop?", "I cannot tell", "green"),
    ("would you say it is sunny?", "no", "no"),
    ("tell me the color of the bus", "green", "blue"),
    ("is the driver old?", "I cannot tell", "hard to say"),
    ("Call the bus Tom.", "OK.", "OK."),
    ("is it sunny?", "yes"),
)


def test_the_parts_combine_as_documented():
    assert values(score_turns(TALK, LiteralJudge())) == {
        "ccs_consistency": [1, 1, 1, 0, 0, 1, 1, 1],
        "ccs_continuity": [1, 1, 0, 1, 1, 1],
        "ccs_grounding": [1, 0, 0, 1, 0, 1],
        "ccs": [1, 0.5, 0, 0.5, 0, 1],
    }


def test_consistency_reads_no_reference():
    bare = values(score_turns([replace(row, references=()) for row in TALK], LiteralJudge()))
    assert bare["ccs_consistency"] == values(score_turns(TALK, LiteralJudge()))["ccs_consistency"]
    assert bare["ccs"] == []


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("what color is the plate?", "black", 0),
        ("what color is the plate?", "white", 1),
        ("what color is the plate?", "white and blue", 1),
        ("what color is the plate rack?", "black", 1),
    ],
)
def test_a_contradiction_needs_another_answer_to_the_same_question(question, answer, expected):
    rows = dialogue(("what color is the plate?", "white"), (question, answer))
    assert values(score_turns(rows, LiteralJudge()))["ccs_consistency"] == [1, expected]


def test_dialogues_do_not_bind_each_other():
    rows = dialogue(("is it sunny?", "yes")) + dialogue(("any dogs?", "no"), ("is it sunny?", "no"), name="e")
    assert values(score_turns(rows, LiteralJudge()))["ccs_consistency"] == [1, 1, 1]


def test_a_long_dialogue_costs_a_few_pairs_a_turn_and_forgets_nothing():
    exchanges = [(f"is the dog near thing{number}?", "yes") for number in range(99)]
    judge = LiteralJudge()
    judge.word_vector = lambda word, own=judge.word_vector: (own(word) + own("")) / 2**0.5  # all words are related
    rows = dialogue(*exchanges, (exchanges[0][0], "no"))
    assert values(score_turns(rows, judge))["ccs_consistency"] == [1] * 99 + [0]
    assert 100 < len(judge.asked) <= 8 * 100


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nli")
    characters = string.ascii_letters + string.digits + string.punctuation
    pieces = ["[UNK]", "[CLS]", "[SEP]", *characters, *(f"##{one}" for one in characters)]
    tokenizer = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = BertConfig(
        vocab_size=len(pieces),
        max_position_embeddings=66,
        initializer_range=0.3,
        id2label=dict(enumerate(LABELS)),
        **sizes,
    )
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(folder)
    return folder


def options(folder):
    return MetricOptions(nli_model=str(folder))


def relabelled(folder, target, labels):
    shutil.copytree(folder, target)
    config = json.loads((target / "config.json").read_text())
    config |= {"id2label": dict(enumerate(labels)), "label2id": {label: at for at, label in enumerate(labels)}}
    (target / "config.json").write_text(json.dumps(config))
    return target


def test_scores_say_whose_definition_and_model_they_are(tiny):
    scores = score(TALK, ["ccs"], options=options(tiny))
    assert scores["metrics"].keys() == {"ccs", "ccs_consistency"}
    assert scores["parts"].keys() == {"ccs_continuity", "ccs_grounding"}
    assert "camvr's definition" in scores["notes"][0]
    assert scores["details"]["ccs"].items() >= {"version": ccs.VERSION, "nli_model": str(tiny), "cut_pairs": 0}.items()


def test_the_order_of_rows_and_their_company_do_not_matter(tiny):
    alone = values(ccs.measure(TALK, options(tiny)))
    assert any(0 < value < 1 for value in alone["ccs_consistency"])
    rows = TALK + dialogue(("is it rainy?", "yes", "no"), ("is it rainy?", "no", "no"), name="e")
    together = values(ccs.measure(rows, options(tiny)))
    assert values(ccs.measure(random.Random(0).sample(rows, len(rows)), options(tiny))) == together
    assert together["ccs"][: len(alone["ccs"])] == pytest.approx(alone["ccs"], abs=1e-5)


def test_the_label_order_is_the_models_own(tiny, tmp_path):
    swapped = relabelled(tiny, tmp_path / "swapped", ["ENTAILMENT", "CONTRADICTION", "NEUTRAL"])
    pair = ("It is day.", "It is night.")
    usual, other = (NliJudge(source.find_model(str(one))).verdicts([pair], "")[pair] for one in (tiny, swapped))
    assert usual == other[::-1] != other


def test_text_beyond_the_models_limit_is_counted(tiny):
    measured = ccs.measure(dialogue(("what is he holding?", "a long " * 20 + "kite", "a bat")), options(tiny))
    assert measured.details["cut_pairs"] == 2
    assert "2 pairs of sentences were cut" in measured.note


@pytest.mark.parametrize(
    "text", ["", "?", "\0 {x} (", "\u72d7\u5728\u54ea\u91cc", "is", "how many", "what color", "any"]
)
def test_any_text_gets_a_score(tiny, text):
    rows = dialogue((text or "?", text, "yes"), (text or "?", "no", text), ("any dogs?", text, "2"), caption=text)
    assert all(0 <= value <= 1 for own in values(ccs.measure(rows, options(tiny))).values() for value in own)


def test_rows_without_answers_pass_the_check_but_not_without_questions(tiny):
    ccs.require([replace(row, prediction="") for row in TALK], options(tiny))
    with pytest.raises(InputError, match="Turn 2 of 'd' has no 'question'"):
        ccs.require([TALK[0], replace(TALK[1], question="")], options(tiny))


def test_other_models_are_refused(tiny, tmp_path):
    with pytest.raises(InputError, match=r"not an NLI model.*positive.*camvr fetch ccs"):
        ccs.require(TALK, options(relabelled(tiny, tmp_path / "moods", ["negative", "neutral", "positive"])))
    with pytest.raises(InputError, match=r"has no config\.json"):
        ccs.require(TALK, options(tmp_path))
    damaged = relabelled(tiny, tmp_path / "damaged", LABELS)
    (damaged / "model.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match="cannot be loaded"):
        ccs.require(TALK, options(damaged))


def test_the_default_model_is_fetched_once_at_its_revision_or_the_mend_is_named(tiny, monkeypatch):
    cached, downloads, online = False, [], False

    def snapshot_download(name, revision, local_files_only=False, **_):
        if not (cached if local_files_only else online):
            raise OSError("unreachable")
        downloads.extend([] if local_files_only else [(name, revision)])
        return tiny

    monkeypatch.setattr(source, "snapshot_download", snapshot_download)
    with pytest.raises(InputError, match=r"unreachable.*`camvr fetch ccs`"):
        ccs.require(TALK, MetricOptions())
    online = True
    assert ccs.fetch() == tiny
    cached = True
    ccs.require(TALK, MetricOptions())
    assert downloads == [(source.DEFAULT_MODEL, source.DEFAULT_REVISION)]


def test_importing_it_does_not_import_torch():
    code = "import sys, camvr.metrics.ccs; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
