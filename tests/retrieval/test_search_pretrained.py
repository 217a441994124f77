"""Real SigLIP and SmolVLM on real photos, and BLIP's real size on real dialogues."""

import io
import json
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoProcessor

from camvr import ImageIndex, MaqiuConfig, MaqiuModel, build_index
from camvr.data.formats.coco import read_boxes
from camvr.encoders import DEFAULT_ENCODER
from camvr.plumbing.images import load_image
from camvr.retrieval.maqiu.checkpoint import SHIPPED_FOLDER, MaqiuCheckpoint
from camvr.retrieval.maqiu.gallery import Gallery
from eval.benchmarks import denials
from eval.benchmarks.coco_rounds import caption_rounds
from eval.benchmarks.maqiu_flops import count_rounds
from tests.helpers import SMOLVLM, shared_data

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dialogues(coco):
    return caption_rounds(coco / "annotations" / "captions_val2017.json")[:12]


@pytest.fixture(scope="module")
def index(coco, dialogues, tmp_path_factory):
    (photos := tmp_path_factory.mktemp("real") / "photos").mkdir()
    for dialogue in dialogues:
        shutil.copy(coco / "val2017" / dialogue["img"], photos)
    build_index(photos, photos.with_name("index"), dtype="float32")
    return ImageIndex.open(photos.with_name("index"))


def test_siglips_cosines_are_those_of_stock_transformers(index, dialogues):
    texts, pictures = dialogues[0]["dialog"][:2], [load_image(index.path(row)) for row in range(2)]
    inputs = AutoProcessor.from_pretrained(DEFAULT_ENCODER)(
        text=texts, images=pictures, padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        stock = AutoModel.from_pretrained(DEFAULT_ENCODER, dtype=torch.float32)(**inputs)
    cosines = index.vectors([0, 1]) @ index.load_encoder(dtype="float32").embed_texts(texts).T
    np.testing.assert_allclose(cosines, stock.image_embeds @ stock.text_embeds.T, atol=1e-5)


def test_an_untrained_head_finds_the_photos(camvr, index, dialogues, tmp_path):
    (tmp_path / "d.json").write_text(json.dumps([one | {"dialog": one["dialog"][:3]} for one in dialogues]))
    flags = ["--images", index.root, "--feature_cache", index.folder, "--method", "untrained", "--k", 1, "--json"]
    scores = json.loads(camvr("eval-search", "--data", tmp_path / "d.json", "--out", tmp_path / "out", *flags).out)
    assert scores["untrained"]["by_round"]["recall@1"]["2"]["value"] > 0.9


def test_a_model_asks_a_new_question_after_each_answer(camvr, index, dialogues, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    result = camvr("search", index.folder, dialogues[0]["dialog"][0], "--ask", SMOLVLM, "--top", 1)
    found, first, _, second = result.out.splitlines()
    assert found.endswith(dialogues[0]["img"]) and "token_id" not in result.err
    assert first != second and all(line.endswith("? (answer, or /skip)") for line in (first, second))


def test_a_round_costs_the_same_and_round_10_saves_what_the_paper_says():
    dialogues = shared_data("chatir") / "dialogues" / "VisDial_v1.0_queries_val.json"
    assert count_rounds(dialogues, MaqiuCheckpoint.open("shipped").config)[9].saving >= 0.864
    rounds = count_rounds(dialogues, MaqiuConfig(zero_shot_start=False, clauses=False))
    with_recall = [one.encoder_flops + one.head_flops for one in rounds[2:]]
    assert rounds[9].saving >= 0.864 and max(with_recall) < 1.05 * min(with_recall)
    assert rounds[9].joined_flops == pytest.approx(21.3e9, rel=0.01)  # the paper's Table II


def test_the_shipped_head_is_the_default_and_obeys_a_yes_and_a_no(tmp_path):
    """As means over the dozen commonest things. One thing alone can do worse."""
    boxes = shared_data("coco_boxes")
    shown = {one.file_name: {box.noun for box in one.instances} for one in read_boxes(boxes / "instances_test.json")}
    counts = Counter(noun for nouns in shown.values() for noun in sorted(nouns - {"person"}))
    build_index(boxes / "test", tmp_path / "index")
    model = MaqiuModel.for_index(index := ImageIndex.open(tmp_path / "index"))
    assert model.config.fusion == "memory" and sum(file.stat().st_size for file in SHIPPED_FOLDER.iterdir()) < 8e6
    gallery = Gallery(torch.from_numpy(index.vectors(slice(None))).to(model.encoder.device))

    def share(*rounds):
        found = []
        for thing, _ in counts.most_common(12):
            dialogues = [[opening, *(text.format(thing) for text in rounds)] for opening in denials.OPENINGS]
            found += denials.shares(model, gallery, dialogues, np.array([thing in shown[key] for key in index.keys]))
        return np.mean(found)

    assert max(share("is there a {}? no"), share("with a {}", "actually, no {}")) <= 0.05 < share()
    assert min(share("is there a {}? yes"), share("without a {}", "sorry, there is a {}")) >= 0.5
