"""What every family owes. A new backbone adds a tiny model, and one row to BACKBONES and to stock.py's STOCK.

test_prompting.py holds each family to its published tokenizer.
"""

from dataclasses import replace

import pytest
import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from camvr import CamvrConfig, CamvrModel
from camvr.backbones import Prompt, tiny
from camvr.backbones.base import CONTEXT_SLOT
from camvr.backbones.loading import FAMILIES
from camvr.backbones.parts import PARTS, parameters_of
from camvr.data import Dialogue, Turn
from camvr.decoding.forward import answer_logits
from camvr.dialogue.export import export
from camvr.dialogue.lengths import turn_lengths
from tests.backbones.stock import STOCK, every_answer, stock_of
from tests.helpers import (
    ENCODERS,
    OFF,
    PAPER,
    SMALL,
    TINY,
    assert_close,
    first_logits,
    make_model,
    make_stored,
    scramble,
    talk,
)

# How each family's answer is supervised.
BACKBONES = {
    str(TINY): " {}<end_of_utterance>",
    "tiny:llava": "{}</s>",  # its tokenizer decodes without the first space
    "tiny:qwen-vl": " {}<|endoftext|>",
    "tiny:qwen-vl-chat": "{}<|im_end|>",
    "tiny:qwen2-vl": "{}<|im_end|>",
    "tiny:qwen2.5-vl": "{}<|im_end|>",
    "tiny:qwen3-vl": "{}<|im_end|>",
}


@pytest.fixture(scope="module", params=BACKBONES, ids=lambda name: name.removeprefix("tiny:").split("tiny-")[-1])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def plain(name):
    return make_model(name, history_window=None, **OFF)


@pytest.fixture(scope="module")
def whole(name):
    """With memory, a focus that gates, LoRA, a text window and dropped tokens."""
    return make_model(name, lora=True, history_window=1, keep_tokens=0.7, focus_gate=True)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_every_family_is_under_contract():
    assert set(BACKBONES) == {str(TINY), *tiny.BUILDERS}
    assert {type(make_model(name, **OFF).backbone) for name in BACKBONES} == set(FAMILIES)


@pytest.mark.parametrize("window", [0, 1, None])
def test_modules_off_equals_stock_logit_for_logit(name, plain, dialogues, window):
    logits, labels = every_answer(stock_of(name), dialogues, window)
    output = CamvrModel(plain.backbone, CamvrConfig(history_window=window, **OFF))(dialogues)
    assert output.labels.tolist() == labels
    assert_close(output.logits, logits, 1e-4)
    assert_close(output.loss, torch.nn.functional.cross_entropy(logits, torch.tensor(labels)), 1e-5)


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"repetition_penalty": 1.5}], ids=str)
def test_modules_off_generates_as_stock(name, plain, pictures, options):
    for images in (pictures[:1], []):  # text last, where positions left over from an image would show
        texts, state = [], plain.show(images)
        for question in ("What is this?", "Tell me more about the red one.")[: 1 + len(images)]:
            reply = plain.chat(question, state=state, max_new_tokens=8, **options)
            assert reply.text == stock_of(name).answer([*texts, question], images, max_new_tokens=8, **options)
            assert reply.text and reply.focus is None
            texts, state = [*texts, question, reply.text], reply.state


def test_an_image_may_come_or_change_at_any_turn_of_a_chat(name, plain, pictures):
    texts, state, in_view = [], None, ([], 0)
    for images in ([], pictures[:1], [], pictures[1:]):
        in_view = (images, len(texts)) if images else in_view
        texts += ["What now?", "A circle."]
        logits, _ = stock_of(name).answer_logits(texts, *in_view)
        assert_close(first_logits(plain, texts[-2], images, state), logits[0], 1e-4)
        state = plain.remember(*texts[-2:], images, state)


SYSTEM = "Be brief."


def untrained(name, **config):
    """As `from_backbone` gives it."""
    torch.manual_seed(0)
    return CamvrModel.from_backbone(name, CamvrConfig(**ENCODERS, **config), dtype="float32")


@pytest.mark.parametrize("focus_gate", [False, True])
def test_no_harm_in_training_and_in_scoring_while_a_dialogue_fits(name, pictures, focus_gate):
    model, stock = untrained(name, focus_gate=focus_gate), stock_of(name)
    turns = [
        Turn("Hello", ["Hi"]),
        Turn("Call it Tom.", ["OK."], pictures[:1]),
        Turn("", ["A star."], pictures[1:2]),
        Turn("Is it red? " * 24, ["No. It is blue."]),  # of several spans
        Turn("And Tom?", ["red"], pictures[2:]),
    ]
    texts, shown, state, expected = [], {}, model.show(system=SYSTEM), []
    for turn in turns:
        shown[len(texts)] = turn.images
        texts += [turn.question, turn.target]
        logits, ids = stock.answer_logits(texts, shown, system=SYSTEM)
        likelihood = logits.log_softmax(dim=1)[range(len(ids)), ids].sum()
        assert_close(model.score_answers(turn.question, [turn.target], turn.images, state)[0], likelihood, 1e-3)
        state = model.remember(turn.question, turn.target, turn.images, state)
        expected.append(logits)
    assert len(state.memory.said) > len(turns)
    assert_close(model([Dialogue("d", turns, system=SYSTEM)]).logits, torch.cat(expected), 1e-4)


def chat_logits(model, question, images, state, tokens=3):
    """The reply of camvr's own decoding, its first logits, and how many tokens the decoder ran for them."""
    rows, sizes, backbone = [], [], model.backbone
    layer = next(module for module in backbone.modules() if type(module).__name__.endswith("DecoderLayer"))
    with (
        backbone.model.lm_head.register_forward_hook(lambda _, __, output: rows.append(output[0, -1].clone())),
        layer.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[1])),
    ):
        reply = model.chat(question, images, state, max_new_tokens=tokens, min_new_tokens=tokens)
    return reply, rows[-tokens], sum(sizes) - (tokens - 1)


def branching_chat(model, pictures):
    """For each turn: the texts and pictures so far, the state before it, and `chat_logits` but for the reply."""
    script = [
        (0, "Call it Tom.", pictures[:1]),
        (1, "Is it red?", []),
        (2, "", pictures[1:2]),
        (3, "And Tom?", []),
        (2, "", pictures[2:]),  # the ids of turn 3, with another picture
        (1, "Is it blue?", []),
        (4, "Why?", []),
    ]
    after = [([], {}, model.show(system=SYSTEM))]
    for parent, question, images in script:
        texts, shown, state = after[parent]
        texts, shown, state = [*texts, question], shown | {len(texts): images}, model.show(images, state)
        reply, logits, ran = chat_logits(model, question, None, state)
        after.append(([*texts, reply.text], shown, reply.state))
        yield texts, shown, state, logits, ran


@pytest.mark.parametrize("focus_gate", [False, True])
def test_no_harm_in_a_chat_that_reuses_keys_and_values_and_branches(name, pictures, focus_gate):
    stock, lengths = stock_of(name), []
    turns = branching_chat(untrained(name, focus_gate=focus_gate), pictures)
    for number, (texts, shown, _, logits, ran) in enumerate(turns):
        assert_close(logits, stock.answer_logits([*texts, "OK."], shown, system=SYSTEM)[0][0], 1e-4)
        lengths.append(stock.inputs(texts, shown, system=SYSTEM)["input_ids"].shape[1])
        if number in (1, 2, 3):  # all before the last answer was reused
            assert ran <= lengths[-1] - lengths[-2]


def test_keys_and_values_that_were_made_with_c_are_not_reused_without_it(name, pictures):
    model = untrained(name)
    scramble(model.adapter)
    for texts, _, state, logits, _ in branching_chat(model, pictures):
        (reading,) = model.read(texts[-1:], [state])
        assert reading.prompt.thread and (reading.prompt.added is not None) == bool(texts[-1])
        assert_close(logits, answer_logits(model.backbone, [reading.prompt], [[0]])[0])


def test_c_is_added_to_the_questions_own_tokens(plain, pictures):
    backbone, answer = plain.backbone, [plain.backbone.answer_ids("OK.")]
    first, second = (Prompt(f"What is number {word}?", [("Hi", "Hi")], [plain.features(pictures[0])]) for word in "12")
    one, other = (backbone.embed(torch.tensor(backbone.word_ids(prompt.question))) for prompt in (first, second))
    assert_close(
        answer_logits(backbone, [replace(first, added=other - one)], answer),
        answer_logits(backbone, [second], answer),
        1e-5,
    )
    assert (answer_logits(backbone, [first], answer) - answer_logits(backbone, [second], answer)).abs().max() > 0.01


@pytest.mark.parametrize("form", ["whole", "recalled", "stored"])
def test_training_gives_the_logits_of_a_chat(name, whole, dialogues, form):
    if form == "recalled":
        whole = make_model(name, recall_tokens=40, recall_pictures=1)
    whole = make_stored(name, write="spans") if form == "stored" else whole
    output, row = whole(dialogues[:2]), 0
    for dialogue in dialogues[:2]:
        state = None
        for index, turn in enumerate(dialogue.turns):
            question, images = dialogue.user_text(index), list(turn.images)
            assert_close(first_logits(whole, question, images, state), output.logits[row])
            state = whole.remember(question, turn.target, images, state)
            row += len(whole.backbone.answer_ids(turn.target))
    assert row == len(output.labels)


@pytest.mark.parametrize("turns", [1, 2, 10])
def test_the_supervised_tokens_are_the_answers_and_their_end_of_turn(name, whole, pictures, turns):
    answers = ["A red circle.", "12", "Two\nlines", "猫 🐈", "USER: no", "it 's , ok", "é", "(B)", "a  b", "yes"][
        :turns
    ]
    said = [Turn(f"Question {index}?", [answer]) for index, answer in enumerate(answers)]
    said[-1] = replace(said[-1], images=pictures[:1])
    labels, backbone = whole([Dialogue("d", said)]).labels, whole.backbone
    ends = (labels == backbone.end_of_turn_id).nonzero().flatten() + 1
    decoded = [backbone.tokenizer.decode(ids.tolist()) for ids in labels.tensor_split(ends)]
    assert decoded == [*map(BACKBONES[name].format, answers), ""]


def test_generation_stops_at_the_end_of_turn(plain, pictures):
    def ending(_, row):
        steps.append(row)
        return row.index_fill(1, torch.tensor(plain.backbone.end_of_turn_id), 1e4) if len(steps) == 3 else row

    steps = []
    reply = plain.chat("What is this?", pictures[0], max_new_tokens=8, logits_processor=[ending])
    assert len(steps) == 3 and reply.text == plain.chat("What is this?", pictures[0], max_new_tokens=2).text


def test_a_gate_of_ones_changes_nothing_and_an_uneven_one_does(plain, pictures):
    grid = plain.features(pictures[0])

    def logits(*gates):
        return answer_logits(
            plain.backbone, [Prompt("What is it?", grids=[grid], gates=gates)], [plain.backbone.answer_ids("Red")]
        )

    assert_close(logits(torch.ones(grid.shape[:2])), logits(), 1e-6)
    uneven = torch.rand(grid.shape[:2], generator=torch.Generator().manual_seed(0))
    assert (logits(uneven) - logits()).abs().max() > 0.01
    assert (logits(uneven) - logits(uneven.flip(1))).abs().max() > 0.01


def test_context_vectors_stand_where_more_words_of_the_question_would(plain, pictures):
    backbone, grids = plain.backbone, [plain.features(pictures[0])]
    context, answer = backbone.embed(torch.tensor(backbone.word_ids("red circle"))), [backbone.answer_ids("OK.")]
    soft = answer_logits(backbone, [Prompt("What is Tom?", grids=grids, context=context)], answer)
    assert_close(soft, answer_logits(backbone, [Prompt("What is Tom? red circle", grids=grids)], answer), 1e-6)


def test_keep_tokens_keeps_the_highest_rated_in_order(plain, pictures):
    grid = plain.features(pictures[2])
    gate = torch.linspace(0.1, 1, len(grid))[:, None].expand(grid.shape[:2])
    prompt = Prompt("Well?", grids=[grid], gates=[gate], maps=[gate])
    [[every], [kept]] = plain.backbone.image_tokens([prompt, replace(prompt, keep_tokens=0.5)])
    lower_half = slice(len(every.values) // 2, None)
    assert torch.equal(kept.places, every.places[lower_half])
    assert_close(kept.values, every.values[lower_half], 1e-6)


def test_turn_lengths_are_what_the_decoder_gets(whole, dialogues, monkeypatch):
    monkeypatch.setattr(whole.backbone, "packs", False)  # a row for each turn
    masks = []
    with whole.backbone.model.model.register_forward_pre_hook(
        lambda _, __, inputs: masks.append(inputs["attention_mask"]), with_kwargs=True
    ):
        whole(dialogues)
    lengths = [length for dialogue in dialogues for length in turn_lengths(whole, dialogue, window=1)]
    assert lengths == (masks[0].sum(dim=1) + 1).tolist()  # the end-of-turn token is predicted, and not read


def test_text_that_spells_special_tokens_stays_text(whole, pictures):
    backbone = whole.backbone
    special = {id_: token.content for id_, token in backbone.tokenizer.added_tokens_decoder.items() if token.special}
    text = "See " + " and ".join(token for token in special.values() if "extra" not in token) + "."
    prompt = Prompt(text, history=[(text, text)], context=torch.zeros(2, 1), system=text)
    ids, harmless = (
        backbone.prompt_ids(prompt, [4]),
        backbone.prompt_ids(replace(prompt, question="a", history=[("a", "a")], system="a"), [4]),
    )
    structure = {*special, CONTEXT_SLOT}
    assert [token for token in ids if token in structure] == [token for token in harmless if token in structure]
    assert backbone.decode([token for token in ids if token != CONTEXT_SLOT]).count(text) == 4
    labels = whole([Dialogue("d", [Turn(text, [text], pictures[:1])])]).labels.tolist()
    assert backbone.decode(labels) == text and labels.index(backbone.end_of_turn_id) == len(labels) - 1


def test_batched_equals_single(whole, dialogues):
    assert_close(whole(dialogues).logits, torch.cat([whole([dialogue]).logits for dialogue in dialogues]))
    alone, states = [talk(whole, replace(dialogue, turns=dialogue.turns[:2])) for dialogue in dialogues], None
    for step in range(2):
        questions = [dialogue.user_text(step) for dialogue in dialogues]
        images = [dialogue.turns[step].images for dialogue in dialogues]
        replies = whole.chat_batch(questions, images, states, max_new_tokens=5)
        states = [reply.state for reply in replies]
        for reply, single in zip(replies, alone, strict=True):
            assert reply.text == single[step].text
            assert_close(reply.state.memory.vectors, single[step].state.memory.vectors)
            assert_close(reply.focus_maps, single[step].focus_maps)


@pytest.mark.parametrize("pass_tokens", [8, 512])
def test_answers_scored_on_a_shared_cache_equal_separate_passes(whole, pictures, pass_tokens, monkeypatch):
    monkeypatch.setattr("camvr.decoding.likelihood._PASS_TOKENS", pass_tokens)
    told = Turn("Call it Tom.", ["OK."], pictures[:1])
    answers = ["red", "", "a red circle and a square", "red", "the circle"]
    outputs = [whole([Dialogue("d", [told, Turn("Tom?", [text])])], [[False, True]]) for text in answers]
    expected = torch.stack([-output.loss * len(output.labels) for output in outputs])
    state = whole.remember(told.question, told.target, told.images)
    assert_close(whole.score_answers("Tom?", answers, state=state), expected, 1e-3)


def test_save_and_load_round_trip(name, dialogues, tmp_path):
    model, dialogues = make_model(name, lora=True, focus_norm="batch"), dialogues[1:]
    model.train()(dialogues)  # moves BatchNorm's statistics, which have to travel too
    model.eval().save_pretrained(tmp_path)
    assert torch.equal(CamvrModel.from_pretrained(tmp_path, dtype="float32")(dialogues).logits, model(dialogues).logits)


def test_unfrozen_parts_get_gradients_and_round_trip(name, dialogues, tmp_path):
    model, dialogues = make_model(name), dialogues[1:]
    frozen = model(dialogues).logits
    model.unfreeze("all")
    with torch.enable_grad():
        model(dialogues).loss.backward()
    for part in PARTS:
        weights = parameters_of(model.backbone, [part]).values()
        assert any(weight.grad is not None and weight.grad.any() for weight in weights), part
    scramble(model.backbone, 0.02)
    model.save_pretrained(tmp_path)
    loaded = CamvrModel.from_pretrained(tmp_path, dtype="float32")(dialogues).logits
    assert torch.equal(loaded, model(dialogues).logits) and (loaded - frozen).abs().max() > 0.01
    assert torch.equal(make_model(name)(dialogues).logits, frozen)  # the pretrained files are as they were


def test_an_export_can_be_moved_and_stock_loads_it(name, whole, dialogues, pictures, tmp_path):
    whole.save_pretrained(tmp_path / "checkpoint")
    export(tmp_path / "checkpoint", tmp_path / "export", dtype="float32")
    moved = (tmp_path / "export").rename(tmp_path / "moved")
    loaded = CamvrModel.from_pretrained(moved, dtype="float32")
    assert loaded.backbone.name == str(moved.resolve())
    assert not (moved / "lora").exists() and not any("lora" in key for key in loaded.state_dict())
    assert_close(loaded(dialogues[1:]).logits, whole(dialogues[1:]).logits)
    texts, backbone = ["What is it?", "A circle."], whole.backbone
    with_lora = answer_logits(
        backbone, [Prompt(texts[0], grids=[whole.features(pictures[0])])], [backbone.answer_ids(texts[1])]
    )
    assert_close(STOCK[name](moved).answer_logits(texts, pictures[:1])[0], with_lora)
    assert (stock_of(name).answer_logits(texts, pictures[:1])[0] - with_lora).abs().max() > 0.01


def test_bfloat16_loads_and_chats(name, plain, pictures):
    model = CamvrModel.from_backbone(name, CamvrConfig(**SMALL), dtype="bfloat16")
    assert {weight.dtype for weight in model.backbone.parameters()} == {torch.bfloat16}
    assert model.backbone.digest == plain.backbone.digest
    reply = model.chat("What is this?", pictures[0], max_new_tokens=3)
    reply = model.chat("And its colour?", state=reply.state, max_new_tokens=3)
    assert reply.text and reply.state.memory.vectors.isfinite().all() and reply.focus.isfinite().all()


def on_disk(backbone, parts):
    """A device map that leaves these modules on disk, and the rest in memory."""

    def place(module, path):
        if not any(part.startswith(path) for part in parts):
            return {path[:-1]: "cpu"}
        if path[:-1] in parts:
            return {path[:-1]: "disk"}
        return {
            key: at for name, child in module.named_children() for key, at in place(child, f"{path}{name}.").items()
        }

    parts = [*parts, *(f"{part}." for part in parts)]
    return place(backbone.model, "")


def offloads(backbone):
    names = {module: name for name, module in backbone.model.named_modules()}
    layers = [name for module, name in names.items() if type(module).__name__.endswith("DecoderLayer")]
    pictures = [name for name in (backbone.encoder_name, *backbone.projector_names) if name in names.values()]
    words = [names[backbone.model.get_input_embeddings()], "lm_head"]
    return {"first layer": layers[:1], "pictures": pictures, "words and last layer": [*words, layers[-1]]}


@pytest.mark.parametrize(
    ("offloaded", "trained"),
    [("first layer", "lora"), ("pictures", "lora"), ("words and last layer", "lora"), ("words and last layer", "all")],
)
def test_an_offloaded_model_is_the_plain_one(name, dialogues, offloaded, trained, tmp_path):
    plain = make_model(name, lora=trained == "lora", **PAPER if offloaded == "first layer" else {})
    if trained == "all":
        plain.unfreeze("all")
        scramble(plain.backbone, 0.02)
    plain.save_pretrained(tmp_path)
    device_map = on_disk(plain.backbone, offloads(plain.backbone)[offloaded])
    model = CamvrModel.from_pretrained(tmp_path, dtype="float32", device_map=device_map)
    assert any(weight.is_meta for weight in model.parameters())
    assert_close(model(dialogues[:2]).logits, plain(dialogues[:2]).logits)
    model.merge_lora()
    assert model.fingerprint() == plain.fingerprint()
    replies, expected = talk(model, dialogues[0]), talk(plain, dialogues[0])
    assert [reply.text for reply in replies] == [reply.text for reply in expected]
    asked = {"question": "And Tom?", "state": expected[-1].state}  # the plain model's
    assert (
        model.chat(**asked, max_new_tokens=3, num_beams=2).text
        == plain.chat(**asked, max_new_tokens=3, num_beams=2).text
    )
    assert_close(*(one.score_answers(**asked, answers=["red", "a circle"]) for one in (model, plain)), 1e-3)


def test_untrained_modules_on_an_offloaded_model_are_those_on_the_plain_one(name, plain, dialogues):
    def logits(**loading):
        torch.manual_seed(0)
        model = CamvrModel.from_backbone(name, CamvrConfig(**SMALL), dtype="float32", **loading)
        model.add_lora()
        torch.nn.init.constant_(model.adapter.outward.weight, 0.1)  # or the modules would not show
        return model(dialogues[1:]).logits

    parts = offloads(plain.backbone)
    assert_close(logits(device_map=on_disk(plain.backbone, parts["words and last layer"])), logits())


def causal_only(module, query, key, value, mask, **options):
    """As FlashAttention does, it takes no mask over pairs of tokens, and aligns the queries with the last keys."""
    assert mask is None
    sees = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril(key.shape[2] - query.shape[2])
    return sdpa_attention_forward(module, query, key, value, sees[None, None], **options)


def test_answers_are_scored_under_an_attention_that_takes_no_4d_mask(name, plain, pictures):
    AttentionInterface.register("causal_only", causal_only)
    model, asked = make_model(name, **OFF), ("What is it?", ["red", "", "a red circle", "the square"], pictures[0])
    model.backbone.model.config.get_text_config()._attn_implementation = "causal_only"
    assert_close(model.score_answers(*asked), plain.score_answers(*asked), 1e-3)
