"""Chat, `score_answers` and the server's batch, in bfloat16 at full size."""

from typing import Any

import torch

from camvr import CamvrConfig, CamvrModel, DialogueState
from camvr.decoding.forward import answer_logits
from camvr.plumbing.files import scratch_folder
from eval.benchmarks.gpu_check.findings import Findings, require, require_close, require_package
from eval.benchmarks.gpu_check.parts import PARTS
from eval.benchmarks.gpu_check.setting import Setting
from eval.benchmarks.gpu_check.weights import speaking_words
from eval.benchmarks.speed import loops
from eval.benchmarks.speed.subject import PICTURE, Talk
from eval.benchmarks.speed.timing import Figure, race

_TOKENS, _REQUESTS = 8, 8
_ROUNDING = 0.15  # of the range of the scores: bfloat16 through 40 random layers, by two routes


def _require_words(text: str) -> None:
    require(len(text.split()) == _TOKENS, f"An answer of {_TOKENS} tokens reads {text!r}.")


def _chat(model: CamvrModel, talk: Talk) -> None:
    state = model.show(PICTURE)
    for question, _ in talk.history(3, _TOKENS):
        reply = model.chat(question, state=state, max_new_tokens=_TOKENS)
        _require_words(reply.text)
        require(reply.state.turns == state.turns + 1, "The turn was not counted.")
        require(all(focus.isfinite().all() for focus in reply.focus_maps), "The focus is not finite.")
        state = reply.state
    state.save(path := scratch_folder() / "state.safetensors")

    def answer(start: DialogueState) -> str:
        model.image_cache.clear()  # both then take one route, and round alike
        return model.chat(talk.question(), state=start, max_new_tokens=_TOKENS).text

    kept, read = answer(state), answer(DialogueState.load(path))
    require(kept == read, f"A state answers {kept!r}, and its saved copy {read!r}.")


@torch.no_grad()
def _score(model: CamvrModel, talk: Talk, seen: dict[str, Any]) -> None:
    state = loops.state_after(model, talk.history(2, _TOKENS))
    answers = [" ".join(talk.words[start : start + 4]) for start in range(0, 64, 4)]
    prompt, expected = model.read([talk.question()], [state])[0].prompt, []
    for ids in map(model.backbone.answer_ids, answers):
        expected.append(
            answer_logits(model.backbone, [prompt], [ids]).float().log_softmax(dim=-1)[range(len(ids)), ids].sum()
        )
    scores = model.score_answers(talk.question(), answers, state=state)
    require_close(seen, "scores", scores, torch.stack(expected), _ROUNDING)


def _serve(model: CamvrModel, talk: Talk, repeats: int) -> Figure:
    from eval.benchmarks.gpu_check.serving import Server

    questions = [question for question, _ in talk.history(_REQUESTS, _TOKENS)]
    batched, single = Server(model, _REQUESTS), Server(model, 1)
    for text in batched.answer(questions, _TOKENS):
        _require_words(text)
    require(batched.largest_batch > 1, "The requests were answered one at a time.")
    rivals = {
        "batched": lambda _: batched.answer(questions, _TOKENS),
        "single": lambda _: single.answer(questions, _TOKENS),
    }
    laps = race(rivals, repeats, "Serving")
    work = f"Serving {_REQUESTS} answers of {_TOKENS} tokens"
    return Figure(work, "one at a time", laps["batched"].whole, laps["single"].whole)


def run(name: str, setting: Setting, findings: Findings) -> None:
    torch.manual_seed(0)
    folder, config = setting.backbone(PARTS[name].size), CamvrConfig(**setting.encoders)
    model = speaking_words(CamvrModel.from_backbone(folder, config, dtype="bfloat16", device_map=setting.device))
    talk = Talk(model.backbone)
    with findings.check("Chat answers, and goes on from a saved state"):
        _chat(model, talk)
    with findings.check("score_answers equals a pass for each answer") as seen:
        _score(model, talk, seen)
    with findings.check("The server answers in a batch"):
        require_package("fastapi")
        findings.figure(_serve(model, talk, setting.repeats))
