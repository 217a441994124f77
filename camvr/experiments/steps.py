"""One training, evaluation or cost measurement, in a folder that is named after all that decides its result."""

import fcntl
import hashlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal

import torch

from camvr.dialogue.checkpoint import CONFIG_FILE
from camvr.evaluation import evaluate
from camvr.experiments.cost import describe_machine, measure_cost
from camvr.experiments.sweep import CostSettings, eval_settings, recipe_of
from camvr.experiments.versions import own_code, own_version, version_name
from camvr.metrics.runs import METRICS_FILE
from camvr.plumbing import processes
from camvr.plumbing.errors import InputError, check_format_version, first_line
from camvr.plumbing.files import read_json, write_json, write_text
from camvr.plumbing.processes import free_port
from camvr.training import train

FORMAT_VERSION = 1
STEP_FILE = "step.json"
FAILURE_FILE = "failure.txt"

Kind = Literal["train", "eval", "cost"]

_OUTPUT = "output"
_RESULTS = {"train": CONFIG_FILE, "eval": METRICS_FILE, "cost": "cost.json"}  # each is written last
_GRACE = 60  # seconds; torchrun gives its own processes 30
_STDERR = 2


@dataclass(frozen=True)
class Step:
    kind: Kind
    title: str
    parent: Path
    identity: Mapping[str, Any]
    settings: Mapping[str, Any]  # all but where the output goes
    needs_own_version: bool = False  # what another camvr made of it is then set aside

    @property
    def folder(self) -> Path:
        key = hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:12]
        return self.parent / f"{self.kind}-{key}"

    @property
    def output(self) -> Path:
        return self.folder / _OUTPUT

    @property
    def result(self) -> Path:
        return self.output / _RESULTS[self.kind]

    @property
    def made_by(self) -> str | None:
        """The camvr that began its output, if there is any."""
        if not (self.output.is_dir() and (self.folder / STEP_FILE).is_file()):
            return None
        record = read_record(self.folder)
        return version_name(record["machine"]["versions"]["camvr"], record.get("code"))

    @property
    def is_foreign(self) -> bool:
        return (maker := self.made_by) is not None and maker != own_version(self.kind)

    @property
    def state(self) -> Literal["done", "stopped", "to do"]:
        if self.needs_own_version and self.is_foreign:
            return "to do"
        return "done" if self.result.is_file() else "stopped" if (self.folder / STEP_FILE).is_file() else "to do"

    def begin(self, machine: Mapping[str, Any]) -> None:
        """Write the record that `perform` reads."""
        if self.needs_own_version and self.is_foreign:
            places = (self.folder / f"earlier-{_OUTPUT}-{number}" for number in count(1))
            self.output.rename(next(place for place in places if not place.exists()))
        code = read_record(self.folder).get("code") if self.made_by else own_code(self.kind)
        own = {"kind": self.kind, "identity": self.identity, "settings": self.settings, "machine": machine}
        write_json(self.folder / STEP_FILE, {"format_version": FORMAT_VERSION, "code": code, **own})

    def drop_checkpoints(self) -> None:
        """Once a training is done they serve nothing, and each is several times the model's size."""
        for checkpoint in self.output.glob("checkpoint-*"):
            shutil.rmtree(checkpoint)


def read_record(folder: Path) -> dict[str, Any]:
    record = read_json(folder / STEP_FILE)
    check_format_version(record.get("format_version"), FORMAT_VERSION, folder / STEP_FILE)
    return record


def perform(folder: Path) -> None:
    """Run or resume the step that `folder` records. Under a launcher, every process calls this."""
    record, output = read_record(folder), folder / _OUTPUT
    settings = record["settings"]
    try:
        if record["kind"] == "train":
            train(recipe_of(settings | {"output_dir": str(output)}))
        elif record["kind"] == "eval":
            evaluate(eval_settings(settings | {"out": str(output)}))
        else:
            source = settings["model"] or recipe_of(settings["recipe"])
            write_json(output / _RESULTS["cost"], measure_cost(source, CostSettings(**settings["cost"])))
    except Exception as error:
        # A launcher buries the cause under its own report. The first process to fail is likeliest to know it.
        if processes.count() == 1 or not (folder / FAILURE_FILE).exists():
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
            write_text(folder / FAILURE_FILE, cause)
        raise


def run_step(step: Step, gpus: int) -> None:
    """In this process, or in new ones that end with it."""
    ranks = 1 if step.kind == "cost" else gpus
    with _locked(step) as lock:
        if step.state == "done":  # by another sweep, since this one was planned
            return
        (step.folder / FAILURE_FILE).unlink(missing_ok=True)
        step.begin(describe_machine(ranks))
        try:
            if _needs_new_process(step, ranks):
                _run_child(step, ranks, lock)
            else:
                with redirect_stdout(sys.stderr):
                    perform(step.folder)
        except Exception as error:
            place = f'The step "{step.title}" failed, in {step.folder}'
            if not isinstance(error, InputError | OSError):
                error.add_note(place)
                raise
            raise InputError(f"{place}: {error}\nFinished steps are kept: mend it, and repeat the command.") from error
        step.drop_checkpoints()


def _needs_new_process(step: Step, ranks: int) -> bool:
    """Only an exit frees all GPU memory and DeepSpeed's global state, and a peak must owe nothing to earlier steps."""
    uses_deepspeed = step.kind == "train" and bool(recipe_of(step.settings).trainer.get("deepspeed"))
    return ranks > 1 or torch.cuda.is_available() or uses_deepspeed or step.kind == "cost"


@contextmanager
def _locked(step: Step) -> Iterator[IO[str]]:
    step.folder.mkdir(parents=True, exist_ok=True)
    with (step.folder / "lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{step.folder}: another sweep is at this step. Wait for it, or stop it.") from error
        yield file


def _command(step: Step, ranks: int) -> list[str]:
    launcher = []
    if ranks > 1:
        address = ["--master_addr", "127.0.0.1", "--master_port", str(free_port())]
        launcher = ["-m", "torch.distributed.run", "--nproc_per_node", str(ranks), *address]
    return [sys.executable, *launcher, "-m", "camvr", "sweep-step", str(step.folder)]


@contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """A scheduler's kill and a closed terminal then stop the children as Ctrl-C does. nohup is respected."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [one for one in (signal.SIGTERM, signal.SIGHUP) if is_main and signal.getsignal(one) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGTERM)  # a launcher passes it on, and waits for its processes
        try:
            child.wait(_GRACE)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def _run_child(step: Step, ranks: int, lock: IO[str]) -> None:
    command = _command(step, ranks)
    with _interrupted_by_signals():
        # In a session of its own it is signalled once, from here. It shares the lock, in case this process is killed.
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=_STDERR, start_new_session=True, pass_fds=[lock.fileno()]
        )
        try:
            code = child.wait()
        finally:
            _end(child)
    if code or step.state != "done":
        failure = step.folder / FAILURE_FILE
        cause = f"{failure.read_text(encoding='utf-8')}\n" if failure.is_file() else ""
        raise InputError(f"{cause}`{shlex.join(command)}` ended with status {code}, and its output is above.")
