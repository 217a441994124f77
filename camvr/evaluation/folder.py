"""The folder that every kind of evaluation fills."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from camvr.metrics.runs import METRICS_FILE
from camvr.plumbing.files import write_json
from camvr.plumbing.run_folder import RunFolder

FORMAT_VERSION = 1
REPORT_FILE = "report.html"


class EvaluationFolder(RunFolder):
    """The record comes first and `metrics.json` last, which marks the evaluation as finished."""

    @property
    def is_finished(self) -> bool:
        return (self.path / METRICS_FILE).exists()

    def check(self, settings: dict[str, Any], *, ignore: Iterable[str] = ()) -> None:
        super().check(versioned(settings), ignore=ignore)

    def claim(self, settings: dict[str, Any]) -> None:
        super().claim(versioned(settings))

    def finish(self, scores: dict[str, Any], report: Callable[[Path], None] | None = None) -> dict[str, Any]:
        if report:
            report(self.path / REPORT_FILE)
        write_json(self.path / METRICS_FILE, versioned(scores))
        return versioned(scores)


def versioned(values: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **values}
