"""camvr's own decoding, with its reuse of pictures and its changing batch, against transformers' `generate`."""

import copy
import gc
import random
from dataclasses import replace

import pytest
import torch

from camvr import CamvrModel, InputError
from camvr.backbones import Prompt, tiny
from camvr.backbones.prompt import Thread
from camvr.decoding.batch import Answer, Decoding
from camvr.decoding.forward import answer_logits
from camvr.decoding.image_cache import ImageCache
from camvr.evaluation import Context
from camvr.evaluation.past import asked_turns, read
from tests.helpers import OFF, TINY, Scripted, make_model, scramble

FORMS = {
    "default": {"lora": True},
    "gated": {"history_window": 1, "keep_tokens": 0.7, "focus_gate": True, "recall_tokens": 40},
    "stock": {"history_window": 2, **OFF},
}


def prompts_of(model, dialogues):
    """With no picture, one and two, and of many lengths."""
    context, prompts = Context.of(model.config), []
    for index, dialogue in enumerate(dialogues):
        for asked in asked_turns(model, dialogues, index, range(len(dialogue.turns)), context):
            prompts += [one.prompt for one in read(model, [asked], 6)]
    return prompts


def plain_logits(backbone, prompt, answer):
    """One pass over the prompt and the answer, with no cache and no neighbours."""
    with torch.no_grad():
        return answer_logits(backbone, [prompt], [[*answer.ids, 0]])[: len(answer.ids) + answer.is_whole]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", [str(TINY), *tiny.BUILDERS], ids=lambda name: name.split("tiny")[-1][1:])
def test_rows_that_join_and_leave_at_random_get_the_logits_of_a_plain_pass(name, form, dialogues):
    model, rng = make_model(name, **FORMS[form]), random.Random(0)
    waiting = rng.sample(prompts := prompts_of(model, dialogues), len(prompts))
    decoding, seen, asked = Decoding(model.backbone, model.image_cache), {}, {}

    def add(prompt):
        logits = []
        answer = Answer(
            rng.randint(1, 6), sampling=Scripted(lambda row: logits.append(row.clone()) or int(row.argmax()))
        )
        seen[answer], asked[answer] = logits, prompt
        decoding.add(prompt, answer)

    while waiting or decoding:
        for _ in range(min(len(waiting), rng.choice([0, 1, 3]))):
            add(waiting.pop())
        decoding.step()
    assert len(seen) == len(prompts)
    for answer, logits in seen.items():
        expected = plain_logits(model.backbone, asked[answer], answer)
        torch.testing.assert_close(torch.stack(logits), expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("least", [{}, {"min_new_tokens": 70}], ids=["free", "past the spare room"])
def test_chat_answers_as_transformers_generate_does(form, least, dialogues, pictures):
    model = make_model(**FORMS[form])
    states = [model.remember("Call it Tom.", "OK.", images) for images in (pictures[0], None, pictures[1:])]
    questions, options = ["What is Tom?", "And what is the color of the small one?", "Hi"], {"states": states, **least}
    own = model.chat_batch(questions, max_new_tokens=70, **options)
    plain = model.chat_batch(questions, max_new_tokens=70, do_sample=False, **options)
    assert [reply.text for reply in own] == [reply.text for reply in plain] and all(reply.text for reply in own)


def count_tokens(model):
    counts = []
    decoder = model.backbone.model.get_submodule(model.backbone.decoder_name)
    decoder.layers[0].register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].shape[:2].numel()))
    return counts


def test_a_picture_goes_through_the_decoder_once_for_a_dialogue(pictures):
    model = make_model()
    state, counts = model.show(pictures[0]), count_tokens(model)
    first = model.chat("What is it?", state=state, max_new_tokens=1)
    state = replace(state, thread=Thread())  # so that only the picture's own entry can help
    front, rest = counts
    again = model.chat("What is it?", state=state, max_new_tokens=1)
    assert front > model.backbone.tokens_per_image and counts == [front, rest, rest] and again.text == first.text


def test_nothing_is_reused_once_the_weights_change(pictures):
    model = make_model(lora=True)
    grid = model.show(pictures[0]).grids[0]

    def logits():
        model.fingerprint()
        decoding, rows = Decoding(model.backbone, model.image_cache), []
        decoding.add(Prompt("What?", grids=[grid]), Answer(1, sampling=Scripted(lambda row: rows.append(row) or 0)))
        decoding.step()
        return rows[0]

    before = logits()
    scramble(model)
    after = logits()
    with torch.no_grad():
        expected = answer_logits(model.backbone, [Prompt("What?", grids=[grid])], [[0]])[0]
    torch.testing.assert_close(after, expected, atol=2e-4, rtol=0)
    assert not torch.allclose(before, after, atol=1e-2)


def test_the_cache_drops_the_least_recent_and_the_unheld():
    cache, grids, made = ImageCache(limit=80), [torch.zeros(1) for _ in range(3)], []

    def get(index):
        cache.once([grids[index]], "x", lambda: made.append(index) or torch.zeros(10))  # 40 bytes

    for index in (0, 1, 0, 2, 0, 1):
        get(index)
    assert made == [0, 1, 2, 1] and cache.size == 80 and copy.deepcopy(cache).size == 0
    grids[:2] = [None, None]
    gc.collect()
    get(2)
    assert cache.size == 40


def test_a_dropped_or_refused_answer_leaves_the_others_alone(pictures):
    model = make_model(**OFF)
    decoding, prompt = Decoding(model.backbone, model.image_cache), Prompt("Hi", grids=model.show(pictures[0]).grids)
    dropped, kept = (decoding.add(one, Answer(6, 6)) for one in (Prompt("What is this thing?"), prompt))
    decoding.step()
    decoding.drop(dropped)
    with pytest.raises(InputError, match="max_new_tokens"):
        decoding.add(prompt, Answer(10**6))
    while decoding:
        decoding.step()
    assert len(dropped.ids) == 1
    assert [model.backbone.decode(kept.ids)] == model.backbone.generate([prompt], max_new_tokens=6, min_new_tokens=6)


def test_merged_lora_answers_alike_keeps_states_and_checkpoints_and_refuses_to_train(dialogues, pictures, tmp_path):
    model = make_model(lora=True)
    state = model.remember("Call it Tom.", "OK.", pictures[0])
    before = model.score_answers("What is Tom?", ["a dog", "red"], state=state)
    model.merge_lora()
    model.save_pretrained(tmp_path)
    for one in (model, CamvrModel.from_pretrained(tmp_path, dtype="float32")):
        after = one.score_answers("What is Tom?", ["a dog", "red"], state=state)
        torch.testing.assert_close(after, before, atol=1e-3, rtol=0)
    with pytest.raises(InputError, match="merge_lora"):
        model(dialogues)


@pytest.mark.parametrize(
    "options",
    [{}, {"temperature": 0.7, "top_k": 5}, {"top_p": 0.6, "top_k": None}, {"min_p": 0.5, "repetition_penalty": 3.0}],
)
def test_sampling_gives_transformers_answer_and_keeps_the_pictures_cache(pictures, options):
    model, lengths = make_model(**OFF), []
    state, asked = model.show(pictures[0]), {"max_new_tokens": 12, "do_sample": True, **options}
    torch.manual_seed(3)
    (expected,) = model.backbone.generate([model.read(["What?"], [state])[0].prompt], **asked)
    assert expected != model.chat("What?", state=state, max_new_tokens=12).text
    model.backbone.model.register_forward_pre_hook(
        lambda _, __, inputs: lengths.append(inputs["inputs_embeds"].shape[1]), with_kwargs=True
    )
    torch.manual_seed(3)
    assert model.chat("What?", state=state, **asked).text == expected and max(lengths) == 1
