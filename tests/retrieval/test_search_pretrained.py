"""Real SigLIP and SmolVLM on real photos, and BLIP's real size on real dialogues."""

import io
import json
import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoProcessor

from camvr import ImageIndex, MaqiuConfig, MaqiuModel, build_index
from camvr.backbones.encoders import DEFAULT_ENCODER
from camvr.data import load_image
from camvr.data.published.coco import read_boxes
from camvr.retrieval.maqiu.checkpoint import SHIPPED_FOLDER, MaqiuCheckpoint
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
    boxes, photos = shared_data("coco_boxes"), tmp_path / "photos"
    shown = {one.file_name: {box.noun for box in one.instances} for one in read_boxes(boxes / "instances_val.json")}
    cars = [name for name in shown if "car" in shown[name]][:15]
    photos.mkdir()
    for name in cars + [name for name in shown if "car" not in shown[name]][:15]:
        shutil.copy(boxes / "val" / name, photos)
    build_index(photos, tmp_path / "index")
    model = MaqiuModel.for_index(index := ImageIndex.open(tmp_path / "index"))
    assert model.config.fusion == "memory" and sum(file.stat().st_size for file in SHIPPED_FOLDER.iterdir()) < 8e6

    def with_cars(*rounds):
        result = model.search(index, "people outdoors")
        for text in rounds:
            result = model.search(index, text, result.state)
        return sum(hit.path.endswith(tuple(cars)) for hit in result.hits)

    assert with_cars("is there a car? no") <= 1 < with_cars() < 9 <= with_cars("is there a car? yes")
    assert with_cars("without any cars", "sorry, there is a car") >= 9
    assert with_cars("with a car", "actually, no cars") <= 1
