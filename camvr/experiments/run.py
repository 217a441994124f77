"""A sweep from its file to its table."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, get_args

import torch

from camvr.experiments.checks import check_plan
from camvr.experiments.plan import Plan, make_plan
from camvr.experiments.results import collect_results, write_tables
from camvr.experiments.smoke import shrink, write_stand_ins
from camvr.experiments.steps import run_step
from camvr.experiments.sweep import Sweep
from camvr.plumbing import processes
from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import StrPath, scratch_folder
from camvr.plumbing.run_folder import RunFolder

FORMAT_VERSION = 1
MARKER_FILE = "camvr_sweeps.json"

OtherVersion = Literal["keep", "rescore"]

MENDS = (
    "Pass --other_version rescore to keep the trainings and score and time them again, --other_version keep to use "
    "every step as it is, or a new --out to train again too."
)

logger = logging.getLogger(__name__)


def version_notes(plan: Plan) -> list[str]:
    """A sentence for each other camvr whose steps the sweep uses."""
    titles = defaultdict(list)
    for step in plan.steps():
        if step.is_foreign and step.state != "to do":
            titles[step.made_by].append(step.title)
    return [f"Made by {maker}, and not by this camvr: {'; '.join(own)}." for maker, own in titles.items()]


def require_one_version(plan: Plan) -> None:
    """A sweep that another camvr finished passes, since it only prints its table again."""
    steps = plan.steps()
    is_mixed = len({(step.kind, step.made_by) for step in steps}) > len({step.kind for step in steps})
    if (notes := version_notes(plan)) and (is_mixed or any(step.state != "done" for step in steps)):
        lines = "".join(f"\n  {note}" for note in notes)
        raise InputError(f"{plan.out}: the table would mix the work of different versions of camvr.{lines}\n{MENDS}")


def check_sweep(
    sweep: Sweep,
    data: StrPath,
    out: StrPath,
    *,
    gpus: int = 1,
    smoke: bool = False,
    other_version: OtherVersion | None = None,
) -> list[dict[str, Any]]:
    """Check everything, write nothing, and return the steps in order with their state."""
    root = _usable(out)
    if smoke:
        write_stand_ins(data := scratch_folder() / "data")
    plan = _plan(sweep, Path(data), root, gpus, smoke, other_version)
    estimates = {
        name: {"steps": one.steps, "gpu_memory_gb": sum(one.memory_gb.values()), "disk_gb": one.disk_gb}
        for name, one in check_plan(plan, will_run=False).items()
    }
    return [
        {"title": step.title, "kind": step.kind, "state": step.state, "folder": str(step.folder)}
        | {"estimate": estimates.get(step.folder.name)}
        for step in plan.steps()
    ]


def run_sweep(
    sweep: Sweep,
    data: StrPath,
    out: StrPath,
    *,
    gpus: int = 1,
    smoke: bool = False,
    other_version: OtherVersion | None = None,
) -> dict[str, Any]:
    """Run the steps that `out` does not hold yet, write the table, and return its JSON. `smoke` ignores `data`."""
    root = _usable(out)
    _require_devices(gpus, smoke)
    folder = root / "smoke" / "data" if smoke else Path(data)
    if smoke and not folder.exists():
        _claim(root)
        write_stand_ins(folder)
    plan = _plan(sweep, folder, root, gpus, smoke, other_version)
    check_plan(plan, will_run=True)
    torch.cuda.empty_cache()  # trying a metric may have used the GPU, which the steps need
    _claim(root)
    steps = plan.steps()
    for number, step in enumerate(steps, start=1):
        remark = {"done": " (already done)", "stopped": " (resuming)", "to do": ""}[step.state]
        logger.info("[%d/%d] %s%s", number, len(steps), step.title, remark)
        if step.state != "done":
            run_step(step, gpus)
    results = collect_results(plan)
    results["notes"] += version_notes(plan)
    files = write_tables(results, plan.out / "tables", sweep.path.stem)
    logger.info("Wrote %s", ", ".join(map(str, files)))
    return results


def _plan(sweep: Sweep, data: Path, root: Path, gpus: int, smoke: bool, other_version: OtherVersion | None) -> Plan:
    if other_version not in (None, *get_args(OtherVersion)):
        raise InputError(f"other_version must be keep or rescore, not {other_version!r}.")
    if smoke:  # in a folder of its own, so that its tables never replace real ones
        sweep, root = shrink(sweep, gpus), root / "smoke"
    plan = make_plan(sweep, data.expanduser(), root, gpus, rescore=other_version == "rescore")
    if other_version is None:
        require_one_version(plan)
    if notes := version_notes(plan):
        logger.warning("%s", " ".join(notes if other_version else [*notes, MENDS]))
    return plan


def _usable(out: StrPath) -> Path:
    folder = RunFolder(Path(out).expanduser(), MARKER_FILE)
    if (marker := folder.recorded()) is not None:
        check_format_version(marker.get("format_version"), FORMAT_VERSION, folder.record)
    return folder.path


def _claim(root: Path) -> None:
    RunFolder(root, MARKER_FILE).claim({"format_version": FORMAT_VERSION})


def _require_devices(gpus: int, smoke: bool) -> None:
    if processes.count() > 1:
        raise InputError("A sweep starts its own processes. Run it without a launcher, and with --num_gpus.")
    if 0 < (found := torch.cuda.device_count()) < gpus:
        raise InputError(f"--num_gpus is {gpus}, and this machine has {found}. Lower it, or add --dry_run.")
    if not found and not smoke:
        logger.warning("There is no GPU here, so every step runs on the CPU.")
