"""The contract's token ids on each family's published tokenizer, against the family's own way of prompting."""

import shutil
from functools import cache
from random import Random

import pytest
from tokenizers import Tokenizer
from transformers import AutoProcessor

from camvr.backbones import Exchange, Prompt, load_backbone, tiny
from camvr.plumbing.files import read_json, scratch_folder, write_json
from camvr.plumbing.hub import find_file
from camvr.retrieval.reasoning.local import lead_ids
from camvr.training.labels import check_template
from tests.backbones.stock import llava_ids, qwen_tiktoken, qwen_vl_ids, qwen_vl_tags, sentencepiece_of
from tests.helpers import SMOLVLM, TINY, shared_data, stock_inputs

TEXTS = [
    "Yes",
    "40",
    "No.",
    "What is it?",
    "$3.50",
    "(B)",
    "Two\nlines",
    "a  b",
    "猫がいる",
    "🐈",
    "é",
    "USER: no",
    '"Hi"',
]


def llava():
    folder = shared_data("llava")
    pieces = sentencepiece_of(folder)

    def own(texts, pictures, at, system=None):
        shown = [*texts[:at], "<image>\n" * len(pictures) + texts[at], *texts[at + 1 :]]
        return llava_ids(pieces, shown, [32000] * 576, system)

    return folder, own


def qwen_vl(is_chat=True):
    folder = shutil.copytree(shared_data("qwen_vl") / "chat", scratch_folder() / "qwen", copy_function=shutil.copyfile)
    if not is_chat:
        write_json(folder / "generation_config.json", {"chat_format": "raw"})
    tokenizer = qwen_tiktoken(folder / "qwen.tiktoken")

    def own(texts, pictures, at, system=None):
        shown = [*texts[:at], qwen_vl_tags(len(pictures), is_chat) + texts[at], *texts[at + 1 :]]
        return qwen_vl_ids(tokenizer, shown, is_chat, system)

    return folder, own


def smolvlm():
    processor = AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)
    return SMOLVLM, lambda *turns: stock_inputs(processor, *turns)["input_ids"][0].tolist()


PUBLISHED = {"llava": llava, "qwen-vl-chat": qwen_vl, "qwen-vl": lambda: qwen_vl(is_chat=False), "smolvlm": smolvlm}
each_family = pytest.mark.parametrize(
    "family", [pytest.param(name, marks=[pytest.mark.slow] * (name == "smolvlm")) for name in PUBLISHED]
)


@cache
def published(family):
    """The backbone with no weights, and the ids that its authors' code gives a dialogue."""
    name, own = PUBLISHED[family]()
    return load_backbone(name, device_map="meta"), own


@each_family
def test_prompts_and_targets_have_the_familys_own_ids(family, pictures):
    (backbone, own), rng = published(family), Random(0)
    for number, answer in enumerate(TEXTS * 2):
        earlier = [Exchange(*rng.choices(TEXTS, k=2)) for _ in range(number % 4)]
        question, shown, age = rng.choice(TEXTS), pictures[: number % 3], rng.randint(0, len(earlier))
        texts, at = [*(text for pair in earlier for text in pair), question], 2 * (len(earlier) - age)
        system = rng.choice([None, "You are Pixel. Never quote prices."])
        prompt = Prompt(question, earlier, image_age=age, system=system)
        ids = backbone.prompt_ids(prompt, [backbone.tokens_per_image] * len(shown))
        assert ids == own(texts, shown, at, system)
        ids += backbone.answer_ids(answer)
        assert ids == own([*texts, answer], shown, at, system)[: len(ids)]
    check_template(backbone)


@each_family
def test_a_reasoners_leads_have_the_ids_of_running_text(family):
    backbone, own = published(family)
    led = backbone.prompt_ids(Prompt("Well?"), []) + lead_ids(backbone, "The photo shows", is_first=True)
    led += backbone.word_ids("a dog") + lead_ids(backbone, "Next comes", is_first=False)
    assert led == own(["Well?", "The photo shows a dog\nNext comes"], [], 0)[: len(led)]


def test_llavas_known_ids():
    backbone, _ = published("llava")
    assert backbone.answer_ids("Yes") == [3869, 2] and backbone.answer_ids("40") == [29871, 29946, 29900, 2]
    ids = backbone.prompt_ids(Prompt("Well?"), [1])
    image = ids.index(32000)
    assert ids[:4] == [1, 319, 13563, 1546] and ids[image - 2 : image + 3] == [29901, 29871, 32000, 29871, 13]


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("normalized", [False, True])
def test_a_fine_tunes_copy_of_llavas_tokenizer_gives_the_same_ids(tmp_path, legacy, normalized):
    folder = shutil.copytree(shared_data("llava"), tmp_path / "copy", copy_function=shutil.copyfile)
    tokenizer, config = read_json(folder / "tokenizer.json"), read_json(folder / "tokenizer_config.json")
    for token in (*tokenizer["added_tokens"], *config["added_tokens_decoder"].values()):
        token["normalized"] = normalized
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", config | {"legacy": legacy, "add_prefix_space": legacy})
    prompt, copy, (original, _) = (
        Prompt("Why?", [("Is it?", "Yes")]),
        load_backbone(folder, device_map="meta"),
        published("llava"),
    )
    assert copy.prompt_ids(prompt, [1, 1]) == original.prompt_ids(prompt, [1, 1])


@pytest.mark.parametrize("family", ["llava", pytest.param("smolvlm", marks=pytest.mark.slow)])
def test_a_tiny_models_tokenizer_is_of_the_published_kind(family):
    """Qwen-VL's tiny and published files go through one converter."""
    names = (shared_data("llava"), tiny.folder("tiny:llava")) if family == "llava" else (SMOLVLM, TINY)
    real, small = (Tokenizer.from_file(str(find_file(name, "tokenizer.json"))) for name in names)
    for part in ("normalizer", "pre_tokenizer"):
        assert repr(getattr(small, part)) == repr(getattr(real, part))
