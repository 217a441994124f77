"""A model's latency, parameters and memory, on one device with one dialogue at a time. It needs no training."""

import platform
import resource
import sys
import time
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

import camvr
from camvr.backbones.loading import resolve_dtype
from camvr.dialogue import loading, lora
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.evaluation import Context
from camvr.experiments.sweep import CostSettings
from camvr.metrics.intervals import interval
from camvr.plumbing.files import scratch_folder
from camvr.training import Recipe, run

FORMAT_VERSION = 1

_PICTURE_SHAPE = (480, 640, 3)  # COCO's usual one
_QUESTIONS = (
    "What is in the middle of the picture?",
    "What color is the thing next to it?",
    "Are there any people near that one?",
    "How many of them can you see?",
)


def _proc_field(file: str, key: str) -> str | None:
    path = Path("/proc") / file
    lines = path.read_text().splitlines() if path.is_file() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(key)), None)


def describe_machine(processes: int) -> dict[str, Any]:
    on_gpu = torch.cuda.is_available()
    processor = _proc_field("cpuinfo", "model name") or platform.processor() or platform.machine()
    return {
        "device": torch.cuda.get_device_name(0) if on_gpu else processor,
        "processes": processes,
        "threads": None if on_gpu or processes > 1 else torch.get_num_threads(),  # a launcher sets its own
        "versions": {
            "camvr": camvr.__version__,
            "torch": str(torch.__version__),
            "transformers": transformers.__version__,
        },
    }


def peak_resident_bytes() -> int:
    # On Linux, getrusage's peak starts at that of the parent process.
    if peak := _proc_field("self/status", "VmHWM"):
        return int(peak.split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _load(source: Recipe | str, dtype: str) -> CamvrModel:
    """Only what a recipe trains has `requires_grad`."""
    device = "cuda:0" if torch.cuda.is_available() else None
    if isinstance(source, str):
        return loading.load_model(source, dtype=dtype, device_map=device).requires_grad_(False)
    model = run.load_model(source, resolve_dtype(dtype, on_gpu=device is not None), device)
    model.unfreeze(*source.parts)
    return model.eval()


def _count(weights: Iterable[Tensor]) -> int:
    # A 4-bit weight is packed, and keeps its true shape in its quant_state.
    return sum((getattr(weight, "quant_state", None) or weight).shape.numel() for weight in weights)


def _now_ms() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return 1000 * time.perf_counter()


def _time_dialogue(model: CamvrModel, settings: CostSettings) -> tuple[list[float], DialogueState]:
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=_PICTURE_SHAPE, dtype=np.uint8))
    length: dict[str, Any] = {"min_new_tokens": settings.new_tokens, "max_new_tokens": settings.new_tokens}
    state, times = model.show(), list[float]()
    for question in islice(cycle(_QUESTIONS), settings.turns):
        start = _now_ms()
        state = model.chat(question, None if times else picture, state, **length).state
        times.append(_now_ms() - start)
    return times, state


def measure_cost(source: Recipe | str, settings: CostSettings) -> dict[str, Any]:
    """Of what a recipe would train, or of a model by name. On a CPU, the peak memory is the whole process's."""
    model, on_gpu = _load(source, settings.dtype), torch.cuda.is_available()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    timed = []
    for _ in range(settings.warmup + settings.repeats):
        times, state = _time_dialogue(model, settings)
        timed.append(times)
    peak = torch.cuda.max_memory_allocated() if on_gpu else peak_resident_bytes()
    state.save(state_file := scratch_folder() / "state.safetensors")

    def latency(turns: slice) -> dict[str, float] | None:
        pairs = [(str(repeat), ms) for repeat, own in enumerate(timed[settings.warmup :]) for ms in own[turns]]
        return interval([repeat for repeat, _ in pairs], [ms for _, ms in pairs])

    added = [*(model.adapter.parameters() if model.adapter else ()), *lora.parameters(model.backbone)]
    sizes = {
        "trainable_parameters": _count(weight for weight in model.parameters() if weight.requires_grad),
        "added_parameters": _count(added),
        "total_parameters": _count(model.parameters()),
        "state_mb": state_file.stat().st_size / 2**20,
        "peak_memory_gb": peak / 2**30,
    }
    return {
        "format_version": FORMAT_VERSION,
        "costs": {
            "first_turn_ms": latency(slice(1)),
            "later_turn_ms": latency(slice(1, None)),
            "last_turn_ms": latency(slice(-1, None)),
            **{name: {"value": value} for name, value in sizes.items()},
        },
        "run": {
            "backbone": model.backbone.name,
            "backbone_revision": model.backbone.revision,
            "dtype": str(model.backbone.model.dtype).removeprefix("torch."),
            "context": Context.of(model.config).name,
            "peak_memory": "the most that CUDA tensors took" if on_gpu else "the peak resident size of a new process",
        },
    }
