"""The parts, in the order in which they run, and how each is started."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec

from camvr.plumbing.processes import free_port
from eval.benchmarks.gpu_check.runner import Launch
from eval.benchmarks.gpu_check.setting import Setting

PREPARE = "prepare"

_SECONDS = 180  # for one part, so that a hang leaves time for the others
_LOCAL = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
_LOGGING = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}  # for a process that is killed, or crashes


@dataclass(frozen=True)
class Part:
    kind: str
    size: str = "13b"
    gigabytes: int = 0  # the least that a GPU must have
    recipe: str | None = None
    zero: int | None = None

    @property
    def packages(self) -> list[str]:
        return ["deepspeed"] * bool(self.zero) + ["bitsandbytes"] * ("qlora" in (self.recipe or ""))

    def ranks(self, setting: Setting) -> int:
        return max(1, setting.gpus) if self.zero else 1


# Every kind of work comes once before any comes twice, in case the deadline cuts the run short.
PARTS = {
    PREPARE: Part("prepare"),
    "agreement": Part("agreement"),
    "talk-13b": Part("talk", "13b", 36),
    "lora-7b": Part("train", "7b", 27, "qwen_vl_7b_lora"),
    "qlora-13b": Part("train", "13b", 19, "llava_1_5_13b_qlora"),
    "zero2-13b": Part("train", "13b", 42, "llava_1_5_13b_lora", zero=2),
    "zero3-13b": Part("train", "13b", 42, "llava_1_5_13b_lora", zero=3),
    "speed-13b": Part("speed", "13b", 70),
    "talk-7b": Part("talk", "7b", 22),
    "qlora-7b": Part("train", "7b", 16, "qwen_vl_7b_qlora"),
}


def _launcher(part: Part, setting: Setting) -> list[str]:
    if not part.zero:
        return ["-m"]
    # With no hostfile, it takes this machine's visible GPUs and no others.
    flags = ["--hostfile", str(setting.work / "no-hostfile"), "--no_local_rank"]
    flags += ["--master_addr", "127.0.0.1", "--master_port", str(free_port())]
    flags += [] if setting.gpus else ["--num_accelerators", "1"]
    return ["-m", "deepspeed.launcher.runner", *flags, "--module"]


def launch_of(name: str, setting: Setting, gigabytes: float) -> Launch:
    """`gigabytes` is the memory of the smallest GPU."""
    part, findings = PARTS[name], setting.work / f"{name}.jsonl"
    lacks = [f"{package} is not installed" for package in part.packages if not find_spec(package)]
    if setting.gpus and gigabytes < part.gigabytes:
        lacks.append(f"it needs a GPU of {part.gigabytes} GB, and this one has {gigabytes:.0f}")
    own = ["eval.benchmarks.gpu_check.worker", name, str(setting.gpus), str(findings)]
    environment = _LOCAL | _LOGGING | {"TMPDIR": str(setting.work)}  # a part that is killed then leaves no files
    environment |= {} if name == PREPARE else {"HF_HUB_OFFLINE": "1"}
    command = [sys.executable, *_launcher(part, setting), *own]
    return Launch(name, command, findings, _SECONDS, environment, "; ".join(lacks) or None)
