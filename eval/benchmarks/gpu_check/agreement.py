"""Tiny models give the same results on CUDA as on the CPU, split as whole, and under any attention."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from camvr import CamvrModel
from camvr.data import Dialogue
from camvr.plumbing.files import scratch_folder
from eval.benchmarks.gpu_check.findings import Findings, Skipped, require, require_close, require_package
from eval.benchmarks.gpu_check.setting import TINY_SHAPES, Setting
from eval.benchmarks.gpu_check.weights import speaking_words
from eval.benchmarks.speed.subject import PICTURE
from eval.benchmarks.speed.training import ten_turn_dialogues

_FLOAT32, _BFLOAT16 = 1e-3, 0.1  # tolerances
_QUESTIONS = ["what is the color of the square", "what shape is red", "is my circle red"]
_ANSWERS = ["a red square", "the red circle", "my polite user", "what is color", "shape of object", "chat and chat"]
_TOKENS = 6


def _checkpoint(name: str) -> Path:
    """With noise on all that trains, so that weights which start at zero take effect."""
    torch.manual_seed(0)
    model = CamvrModel.from_backbone(name, dtype="float32")
    model.add_lora(rank=4, alpha=4, targets="all")
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.05 * torch.randn_like(weight)
    model.save_pretrained(folder := scratch_folder())
    return folder


def _load(folder: Path, device_map: Any, dtype: str = "float32", **loading: Any) -> CamvrModel:
    return CamvrModel.from_pretrained(folder, device_map=device_map, dtype=dtype, **loading)


def _answers(model: CamvrModel) -> list[str]:
    return [model.chat(question, PICTURE, max_new_tokens=_TOKENS).text for question in _QUESTIONS]


def _scores(model: CamvrModel) -> Tensor:
    return model.score_answers(_QUESTIONS[0], _ANSWERS, PICTURE)


def _gradients(model: CamvrModel, dialogue: Dialogue) -> Tensor:
    model.train()([dialogue]).loss.backward()
    model.eval()
    return torch.cat([weight.grad.flatten().cpu() for weight in model.parameters() if weight.grad is not None])


@torch.no_grad()
def require_same(model: CamvrModel, plain: CamvrModel, dialogue: Dialogue, seen: dict[str, Any]) -> None:
    require_close(seen, "logits", model([dialogue]).logits, plain([dialogue]).logits, _FLOAT32)
    require_close(seen, "scores", _scores(model), _scores(plain), _FLOAT32)
    found, expected = _answers(model), _answers(plain)
    require(found == expected, f"It answers {found}, and not {expected}.")


def _split(plain: CamvrModel, setting: Setting) -> dict[str, int | str]:
    """A device map with the decoder's last layer and its head on a second device."""
    places: list[int | str] = [*range(setting.gpus), "cpu", "disk"]
    first, second = places[:2]
    modules = dict(plain.backbone.model.named_modules())
    stacks = (name for name, module in modules.items() if isinstance(module, nn.ModuleList))
    stack = next(name for name in stacks if name.startswith(plain.backbone.decoder_name))
    last = f"{stack}.{len(modules[stack]) - 1}"
    above = {".".join(last.split(".")[:depth]) for depth in range(last.count(".") + 1)}
    beside = [name for name in modules if name not in above and name.rpartition(".")[0] in above]
    return {name: second if name in (last, "lm_head") else first for name in beside}


def _check_family(name: str, dialogue: Dialogue, setting: Setting, findings: Findings) -> None:
    folder = _checkpoint(name)
    plain = _load(folder, "cpu")
    with findings.check(f"{name}: CUDA equals the CPU") as seen:
        model = _load(folder, setting.device)
        require_same(model, plain, dialogue, seen)
        require_close(seen, "gradients", _gradients(model, dialogue), _gradients(plain, dialogue), _FLOAT32)
        if not setting.gpus:
            raise Skipped("there is no GPU, so the CPU was compared with itself")
    with findings.check(f"{name}: the server's batch equals chat on the CPU"):
        require_package("fastapi")
        from eval.benchmarks.gpu_check.serving import Server

        model, on_cpu = (speaking_words(_load(folder, device)) for device in (setting.device, "cpu"))
        served, expected = Server(model, len(_QUESTIONS)).answer(_QUESTIONS, _TOKENS), _answers(on_cpu)
        require(served == expected, f"It answers {served}, and not {expected}.")
    with findings.check(f"{name}: a model split by device_map equals the whole one") as seen:
        model = _load(folder, _split(plain, setting), offload_folder=scratch_folder())
        seen["devices"] = sorted(set(map(str, model.backbone.model.hf_device_map.values())))
        require(len(seen["devices"]) == 2, "The model was not split.")
        require_same(model, plain, dialogue, seen)
    for attention in ("sdpa", "flash_attention_2"):
        with findings.check(f"{name}: score_answers under {attention} equals eager attention") as seen:
            if attention == "flash_attention_2":
                require_package("flash_attn")
                if not setting.gpus:
                    raise Skipped("it needs a GPU")
            pair = (_load(folder, setting.device, "bfloat16", attn_implementation=one) for one in (attention, "eager"))
            scores, expected_scores = map(_scores, pair)
            require_close(seen, "scores", scores, expected_scores, _BFLOAT16)


def run(_: str, setting: Setting, findings: Findings) -> None:
    torch.backends.cudnn.allow_tf32 = False  # or convolutions keep only ten bits of a float32
    (whole,) = ten_turn_dialogues(1)
    dialogue = replace(whole, turns=whole.turns[:4])
    for name in TINY_SHAPES.values():
        _check_family(name, dialogue, setting, findings)
