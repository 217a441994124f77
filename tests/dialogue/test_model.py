from dataclasses import replace

import pytest
import torch
from PIL import Image

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.data import Dialogue, Turn
from tests.helpers import PAPER, SMALL, TINY, assert_close, make_model, talk

VARIANTS = {
    "default": {},
    "paper": PAPER | {"focus_norm": "batch", "focus_gate": True},
    "vectors": {"recall_tokens": 0},
    "question-first": {"write_answers": False},
    "memory-only": {"use_focus": False},
    "focus-only": {"use_memory": False},
    "window-and-pruning": {"history_window": 1, "keep_tokens": 0.5, "focus_grid": "native"},
    "no-gate-and-no-picture-encoder": {"use_gate": False, "picture_encoder": None},
}


@pytest.fixture(params=VARIANTS.values(), ids=VARIANTS)
def model(request):
    return make_model(**request.param)


def with_turn(dialogue, index, **changes):
    turns = list(dialogue.turns)
    turns[index] = replace(turns[index], **changes)
    return replace(dialogue, turns=turns)


def last_logits(model, dialogue):
    return model([dialogue], [[False] * (len(dialogue.turns) - 1) + [True]]).logits


def test_a_turn_depends_on_no_later_turn_and_no_other_dialogue(model, dialogues):
    whole = model(dialogues).logits
    for length in (1, 2, 3):
        alone = model([replace(dialogues[0], turns=dialogues[0].turns[:length])]).logits
        assert_close(whole[: len(alone)], alone)


def test_a_turn_does_not_see_its_own_answer(model, dialogues):
    other = with_turn(dialogues[0], 3, answers=["something else"])
    assert_close(last_logits(model, other)[0], last_logits(model, dialogues[0])[0])


def test_the_first_turn_reaches_the_last_only_through_the_memory(model, dialogues):
    asked = replace(dialogues[0], turns=dialogues[0].turns[:3])
    for change, reaches in (
        ({"question": "Call the blue star Tom."}, model.config.use_memory),
        ({"answers": ["Tom is green"]}, model.config.use_memory and model.config.write_answers),
    ):
        difference = (last_logits(model, with_turn(asked, 0, **change)) - last_logits(model, asked)).abs().max()
        assert (difference > 1e-4) == reaches


def test_chat_and_training_see_the_same_inputs(model, dialogues):
    dialogue, state = dialogues[0], None
    for turn in dialogue.turns[:-1]:
        state = model.remember(turn.question, turn.target, turn.images, state)
    seen = []

    def record(ids, scores):
        seen.append(scores[0])
        return scores

    model.chat(dialogue.turns[-1].question, state=state, max_new_tokens=1, logits_processor=[record])
    assert_close(seen[0], last_logits(model, dialogue)[0])


def test_every_trainable_weight_gets_a_gradient_and_the_backbone_is_frozen(model, dialogues):
    model.add_lora(rank=2)
    model(dialogues).loss.backward()
    for name, parameter in model.named_parameters():
        assert parameter.requires_grad <= (name.startswith("adapter.") or "lora_" in name), name
        assert (parameter.grad is not None and parameter.grad.isfinite().all()) == parameter.requires_grad, name


@pytest.mark.parametrize("config", [{}, PAPER], ids=["default", "paper"])
def test_the_last_turns_loss_reaches_the_first_turns_write(dialogues, config):
    model, writes = make_model(**config), []
    model.adapter.vcmu.gated_write.register_forward_hook(lambda module, args, output: writes.append(output[0]))
    output = model([dialogues[0]], [[False, False, True, False]])
    answers_loss = torch.nn.functional.cross_entropy(output.logits, output.labels)  # without the read's own
    assert len(writes) == 2 + bool(config)  # only the paper writes a turn before it is answered
    assert torch.autograd.grad(answers_loss, writes[0])[0].abs().max() > 0


def test_an_image_is_encoded_once_and_stays_until_another_comes(dialogues):
    model, calls = make_model(), []
    model.backbone.model.model.vision_model.register_forward_pre_hook(lambda _, args: calls.append(len(args[0])))
    grids = [reply.state.grids[0] for reply in talk(model, dialogues[0])]
    assert calls == [1, 1]
    assert [torch.equal(grids[0], grid) for grid in grids] == [True, True, False, False]
    model([dialogues[0]])
    assert calls == [1, 1, 2]


def test_an_image_may_be_a_path_bytes_or_pil_and_may_come_late(pictures):
    model = make_model()
    first = model.chat("Hello", max_new_tokens=2)
    sources = (str(pictures[0]), pictures[0].read_bytes(), Image.open(pictures[0]))
    maps = [model.chat("And this?", source, first.state, max_new_tokens=2).focus for source in sources]
    assert first.focus is None and maps[0].shape == (8, 8) and 0 <= maps[0].min() < maps[0].max() <= 1
    assert torch.equal(maps[0], maps[1]) and torch.equal(maps[0], maps[2])


def test_cached_features_equal_fresh_ones_and_follow_the_files_content(pictures, tmp_path):
    model, path, calls = make_model(), tmp_path / "picture.png", []
    fresh = [model.features(picture) for picture in pictures[:2]]
    model.backbone.model.model.vision_model.register_forward_hook(lambda *_: calls.append(1))
    model.features.cache(tmp_path / "cache")
    for index in (0, 0, 1, 0):
        path.write_bytes(pictures[index].read_bytes())
        assert torch.equal(model.features(path), fresh[index])
    assert len(calls) == 2


def test_bfloat16_trains_and_takes_a_float32_models_state(checkpoint, dialogues):
    full, half = (CamvrModel.from_pretrained(checkpoint, dtype=dtype) for dtype in ("float32", "bfloat16"))
    loss = half(dialogues).loss
    loss.backward()
    assert loss.item() == pytest.approx(full(dialogues).loss.item(), rel=0.05)
    assert {parameter.dtype for parameter in half.parameters() if parameter.requires_grad} == {torch.float32}
    assert half.chat("And?", state=talk(full, dialogues[0])[-1].state, max_new_tokens=2).state.turns == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.chat(" "), "not empty"),
        (lambda model: model.remember_turns([("Hi",)]), "A turn must be a question, an answer"),
        (lambda model: model.remember_turns([("Hi", "Hi"), ("", "Hi")]), "not empty"),
        (lambda model: model.chat("Hi", image="nowhere.png"), "nowhere.png does not exist"),
        (lambda model: model.chat("Hi", state=model.chat("Hi", max_new_tokens=1)), "reply.state"),
        (lambda model: model.chat("red " * 1100), "limit for .* is 1,024"),
        (lambda model: model.chat("Hi", max_new_tokens=2000), "limit for .* is 1,024"),
        (lambda model: model.chat_batch("Hi"), "questions must be a list"),
        (lambda model: model.chat_batch(["a", "b"], states=[None]), "one item for each question"),
        (lambda model: model([Dialogue("d", [Turn("Hi")])]), "has an answer"),
        (lambda model: model.chat(), "not empty, or come with an image"),
        (lambda model: model.chat("a\ud83d"), "The question holds half of a Unicode"),
        (lambda model: model.chat("Hi", system="a\ud83d"), "The system prompt holds half"),
        (lambda model: model.remember("Hi", "a\ud83d"), "An answer holds half"),
        (lambda model: model.score_answers("Hi", ["a\ud83d"]), "An answer holds half"),
        (lambda model: model.from_backbone(TINY, {"recall_tokens": 9}), "must be a CamvrConfig, not a dict"),
        (lambda model: model.from_backbone(TINY, recall_tokens=9), r"CamvrConfig\(recall_tokens="),
    ],
)
def test_bad_calls_name_their_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(make_model())


@pytest.mark.parametrize(
    "settings",
    [
        {"initial_memory": "zero"},
        {"recall_tokens": -1},
        {"recall_pictures": -1},
        {"picture_slots": 0},
        {"memory_slots": 1},
        {"memory_slots": True},
        {"memory_dim": 30},
        {"focus_grid": 0},
        {"focus_grid": "fine"},
        {"history_window": -1},
        {"keep_tokens": 0},
        {"keep_tokens": 0.5, "use_focus": False},
        {"use_memory": "maybe"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        CamvrConfig(**settings)
    (key, value), *others = settings.items()
    config = CamvrConfig(**dict(others))
    with pytest.raises(InputError, match=key):
        setattr(config, key, value)
    assert config == CamvrConfig(**dict(others))


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("write", "set recall_tokens to 0"),
        ("recall_spans", "recall_tokens"),
        ("memory_warmup_steps", "module_learning_rate"),
        ("memory_warmup_learning_rate", "module_learning_rate"),
    ],
)
def test_a_retired_setting_is_told_what_replaces_it(key, advice):
    with pytest.raises(InputError, match=f"{key} is no longer a setting.*{advice}"):
        CamvrConfig(**{key: 1})
    with pytest.raises(InputError, match=f"{key} is no longer a setting"):
        setattr(CamvrConfig(), key, 1)


def test_a_batch_takes_a_system_prompt_and_a_picture_needs_no_question(pictures):
    model = make_model()
    alone = model.chat(image=pictures[0], system="Be brief.", max_new_tokens=4)
    together = model.chat_batch(["", "Hi"], [pictures[0], None], system="Be brief.", max_new_tokens=4)
    assert together[0].text == alone.text and [one.state.system for one in together] == ["Be brief."] * 2


def test_an_unsupported_model_is_told_what_is_supported(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(
        InputError, match=r"'bert'.*supports LLaVA-1.5.*Qwen-VL.*Qwen2-VL.*Qwen2.5-VL.*Qwen3-VL.*SmolVLM"
    ):
        CamvrModel.from_backbone(tmp_path)


def test_a_new_model_is_ready_to_chat():
    assert not any(module.training for module in CamvrModel.from_backbone(TINY, CamvrConfig(**SMALL)).modules())
