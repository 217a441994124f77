"""Packed rows give what padded rows give, from fewer tokens."""

import random
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest
import torch

from camvr import CamvrModel
from camvr.backbones import Exchange, Prompt, tiny
from camvr.decoding.forward import answer_logits
from camvr.decoding.packing import pack
from camvr.dialogue.losses.read import Teaching
from tests.helpers import OFF, TINY, assert_close, make_model, scramble

NAMES = [str(TINY), *tiny.BUILDERS]
TEXTS = ["What is it?", "What is it now?", "A red circle.", "A red square.", "OK."]


@pytest.fixture(scope="module", params=NAMES, ids=lambda name: name.removeprefix("tiny:").split("tiny-")[-1])
def model(request):
    model = make_model(request.param, lora=True)
    model.unfreeze("projector")
    return model


@contextmanager
def decoder_masks(backbone):
    masks = []
    with backbone.model.model.register_forward_pre_hook(
        lambda _, __, inputs: masks.append(inputs["attention_mask"]), with_kwargs=True
    ):
        yield masks


def slots(mask):
    return len(mask) * mask.shape[-1]


def assert_packing_changes_nothing(backbone, run, leaves):
    """Returns the decoder's mask with packing and without."""
    results = []
    with decoder_masks(backbone) as masks, pytest.MonkeyPatch.context() as patch:
        for packs in (True, False):
            patch.setattr(backbone, "packs", packs)
            logits = run()
            weights = torch.randn(logits.shape, generator=torch.Generator().manual_seed(0))
            results.append([logits, *torch.autograd.grad((logits * weights).mean(), leaves, materialize_grads=True)])
    for packed, padded in zip(*results, strict=True):
        assert_close(packed, padded, 1e-7 + 2e-4 * padded.abs().max().item())
    assert any(gradient.any() for gradient in results[0][1:])
    packed_mask, padded_mask = masks  # one decoder call each
    return packed_mask, padded_mask


def trainable(model):
    return [weight for weight in model.parameters() if weight.requires_grad]


def turns_about(backbone, grid, count, *, history):
    said = [Exchange(f"What is number {index}?", "A circle.") for index in range(count)]
    prompts = [
        Prompt(question, said[:index] if history else (), [grid], image_age=index)
        for index, (question, _) in enumerate(said)
    ]
    return prompts, [backbone.answer_ids(answer) for _, answer in said]


@pytest.mark.parametrize(
    "settings", [OFF | {"history_window": None}, {"use_focus": False}, {"keep_tokens": 0.7, "focus_gate": True}]
)
def test_dialogues_get_the_logits_and_gradients_of_padded_rows(model, dialogues, settings):
    torch.manual_seed(0)
    model = CamvrModel(model.backbone, replace(model.config, **settings))
    scramble(model.adapter or torch.nn.Identity())
    run = partial(model, dialogues, teaching=Teaching(share=0))  # the teacher would be a second call of the decoder
    packed, padded = assert_packing_changes_nothing(model.backbone, lambda: run().logits, trainable(model))
    assert packed.ndim == 4 and padded.ndim == 2 and slots(packed) < slots(padded)


@pytest.mark.parametrize("seed", range(4))
def test_any_batch_gets_the_logits_and_gradients_of_padded_rows(model, pictures, seed, monkeypatch):
    monkeypatch.setattr("camvr.decoding.packing._BREAK_EVEN", [64, 2048][seed // 2])
    backbone, rng = model.backbone, random.Random(seed)
    torch.manual_seed(seed)
    grids = [model.features(picture).detach().clone().requires_grad_() for picture in pictures]
    contexts = [torch.randn(size, backbone.text_dim, requires_grad=True) for size in (1, 3, 3)]
    prompts = []
    for _ in range(7):
        in_view = rng.choices(grids, k=rng.choice([0, 1, 1, 2]))
        gates = [torch.rand(grid.shape[:2], requires_grad=True) for grid in in_view if seed % 2]
        vectors = rng.choice(["context", "added"])
        prompts.append(
            Prompt(
                rng.choice(TEXTS[:2]),
                history=[Exchange(TEXTS[0], TEXTS[2])] * rng.randrange(3),
                grids=in_view,
                gates=gates,
                maps=gates,
                image_age=rng.randrange(3),
                keep_tokens=rng.choice([0.5, 1]),
                **{vectors: rng.choice([None, None, *contexts])},
            )
        )
    prompts += prompts[:2]
    answers = [backbone.answer_ids(rng.choice(["", *TEXTS[2:]])) for _ in prompts]
    leaves = [*trainable(backbone), *grids, *contexts, *(gate for prompt in prompts for gate in prompt.gates)]
    packed, _ = assert_packing_changes_nothing(backbone, lambda: answer_logits(backbone, prompts, answers), leaves)
    assert packed.ndim == 4


def test_an_image_is_projected_and_decoded_once_unless_it_is_gated(model, pictures, monkeypatch):
    backbone, grid, calls = model.backbone, model.features(pictures[0]), []
    [[image]], project = backbone.image_tokens([Prompt("", grids=[grid])]), backbone.project
    monkeypatch.setattr(backbone, "project", lambda grids, *gates: calls.append(len(grids)) or project(grids, *gates))
    prompts, answers = turns_about(backbone, grid, 3, history=False)
    gate = torch.ones(grid.shape[:2])
    with decoder_masks(backbone) as masks, torch.no_grad():
        answer_logits(backbone, prompts, answers)
        answer_logits(backbone, [replace(prompt, gates=[gate]) for prompt in prompts], answers)
    assert calls == [1, 3]
    assert slots(masks[0]) <= slots(masks[1]) - 2 * len(image.values)


def test_a_dialogue_with_its_whole_history_is_nearly_one_sequence(model, pictures):
    backbone = model.backbone
    prompts, answers = turns_about(backbone, model.features(pictures[0]), 6, history=True)
    with decoder_masks(backbone) as masks, torch.no_grad():
        answer_logits(backbone, prompts, answers)
        answer_logits(backbone, prompts[-1:], answers[-1:])
    assert slots(masks[0]) <= slots(masks[1]) + sum(map(len, answers))
    assert masks[1].ndim == 2  # a lone row has nothing to gain


@pytest.mark.parametrize("setting", ["eager", "checkpointing"])
def test_packing_holds_under_other_ways_to_run(dialogues, setting):
    model = make_model(lora=True, history_window=None, **OFF).train()
    if setting == "eager":
        model.backbone.model.set_attn_implementation("eager")
    else:
        model.activation_checkpointing_enable()
    packed, _ = assert_packing_changes_nothing(model.backbone, lambda: model(dialogues).logits, trainable(model))
    assert packed.ndim == 4


@pytest.mark.parametrize("setting", [("_attn_implementation_internal", "flash_attention_2"), ("sliding_window", 8)])
def test_rows_stay_padded_where_a_tree_mask_would_not_be_obeyed(dialogues, setting, monkeypatch):
    model, masks = make_model("tiny:qwen2-vl", **OFF), []
    monkeypatch.setattr(model.backbone.model.config.get_text_config(), *setting)

    def stop(_, __, inputs):  # before a kernel that is not there
        masks.append(inputs["attention_mask"])
        raise InterruptedError

    model.backbone.model.model.register_forward_pre_hook(stop, with_kwargs=True)
    turns = turns_about(model.backbone, model.features(dialogues[0].turns[0].images[0]), 3, history=True)
    with pytest.raises(InterruptedError):
        answer_logits(model.backbone, *turns)
    assert masks[0].ndim == 2


def packed(rows):
    length = max(map(len, rows))
    keys = torch.tensor([[0] * (length - len(row)) + row for row in rows])
    return keys, pack(keys, [len(row) for row in rows])


@pytest.mark.parametrize("break_even", [1, 16, 2048])
def test_every_token_sees_its_own_past_and_nothing_else(break_even, monkeypatch):
    monkeypatch.setattr("camvr.decoding.packing._BREAK_EVEN", break_even)
    rng = random.Random(break_even)
    for _ in range(50):
        rows = [rng.choices(range(rng.randint(1, 3)), k=rng.randint(1, 9)) for _ in range(rng.randint(1, 12))]
        keys, packing = packed(rows)
        lanes, sees = packing.take(keys, -1), packing.mask(torch.float32)[:, 0] == 0
        assert lanes.numel() <= keys.numel() and sees.any(dim=-1).all()
        for row, places in zip(rows, packing.slots.tolist(), strict=True):
            for end, place in enumerate(places[-len(row) :], start=1):
                lane, slot = divmod(place, lanes.shape[1])
                assert lanes[lane, sees[lane, slot]].tolist() == row[:end]
        for lane, seen in zip(lanes, sees, strict=True):
            pasts = [tuple(lane[visible].tolist()) for visible in seen[lane >= 0]]
            assert len(pasts) == len(set(pasts))


def test_a_large_batch_is_spread_over_lanes_with_little_waste():
    rng = random.Random(0)
    rows = [[0] * 5 + [image] * 64 + [-turn] * rng.randint(15, 40) for image in range(1, 33) for turn in range(1, 9)]
    distinct = 5 + 32 * 64 + sum(len(row) - 69 for row in rows)
    _, packing = packed(rows)
    assert packing.sources.shape[1] < 1024 and packing.sources.numel() < 1.2 * distinct
