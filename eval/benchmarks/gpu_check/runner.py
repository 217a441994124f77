"""Runs each part in a process of its own, within a time limit, and keeps the one file of results up to date."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from camvr.plumbing.files import write_json
from eval.benchmarks.gpu_check.findings import FAILED, PASSED, SKIPPED, Findings

NOT_RUN = "not run"

_LOG_LINES = 60


@dataclass(frozen=True)
class Launch:
    name: str
    command: Sequence[str]
    findings: Path  # which the command writes
    seconds: float
    environment: Mapping[str, str] = field(default_factory=dict)
    skip: str | None = None  # why this machine cannot run it


def _execute(launch: Launch, seconds: float, log: Path) -> str | None:
    """Says what went wrong, if anything."""
    with log.open("wb") as file:
        child = subprocess.Popen(
            launch.command,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            env={**os.environ, **launch.environment},
            start_new_session=True,
        )
    try:
        code = child.wait(seconds)
    except subprocess.TimeoutExpired:
        return f"it was stopped after {seconds:.0f} s"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # a launcher's ranks would outlive it, and keep the GPU's memory
        child.wait()
    return f"its process ended with status {code}" if code else None


def _run(launch: Launch, seconds_left: float) -> dict[str, Any]:
    if launch.skip:
        return {"status": SKIPPED, "reason": launch.skip}
    if seconds_left <= 0:
        return {"status": NOT_RUN, "reason": "the deadline had passed"}
    started, log = time.monotonic(), launch.findings.with_suffix(".log")
    fault = _execute(launch, min(launch.seconds, seconds_left), log)
    found = Findings(launch.findings).read()
    checks, figures = ([one for one in found if key in one] for key in ("check", "figure"))
    statuses = {one["status"] for one in checks}
    result = {"seconds": round(time.monotonic() - started, 1), "checks": checks, "figures": figures}
    if fault or not checks:
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
        return {"status": FAILED, "reason": fault or "it checked nothing", **result, "log": lines[-_LOG_LINES:]}
    return {"status": next(status for status in (FAILED, PASSED, SKIPPED) if status in statuses), **result}


def _show(name: str, result: Mapping[str, Any]) -> None:
    def verdict(one: Mapping[str, Any]) -> str:
        return one["status"] + (f" ({one['reason'].splitlines()[0]})" if one.get("reason") else "")

    lines = [f"{name}: {verdict(result)}" + (f", in {result['seconds']:.0f} s" if "seconds" in result else "")]
    lines += [f"  {one['check']}: {verdict(one)}" for one in result.get("checks", ())]
    lines += [f"  | {line}" for line in result.get("log", ())[-10:]]
    print("\n".join(lines), flush=True)


def run_parts(launches: Sequence[Launch], heading: Mapping[str, Any], out: Path, seconds: float) -> bool:
    """Returns whether every part that the machine can run ran, and none failed."""
    deadline = time.monotonic() + seconds
    parts: dict[str, dict[str, Any]] = {launch.name: {"status": NOT_RUN} for launch in launches}

    def write() -> dict[str, list[str]]:
        statuses = (PASSED, FAILED, SKIPPED, NOT_RUN)
        summary = {status: [name for name in parts if parts[name]["status"] == status] for status in statuses}
        checks = ((name, one) for name in parts for one in parts[name].get("checks", ()))
        summary["checks skipped"] = [f"{name}: {one['check']}" for name, one in checks if one["status"] == SKIPPED]
        write_json(out, {**heading, "summary": summary, "parts": parts})
        return summary

    summary = write()
    for launch in launches:
        parts[launch.name] = _run(launch, deadline - time.monotonic())
        summary = write()
        _show(launch.name, parts[launch.name])
    print("\nParts: " + ", ".join(f"{len(names)} {status}" for status, names in summary.items()) + f". See {out}.")
    return not (summary[FAILED] or summary[NOT_RUN])
