"""The folder of work that can be stopped and resumed, such as a training or an evaluation."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import distributed

from camvr.plumbing import processes
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import PICTURES_KEY, read_json, require_unused, write_json

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    """A file in it records the settings that started the run, so that no others resume it."""

    path: Path
    record_name: str
    flag: str = "--out"  # by which the user names it

    @property
    def record(self) -> Path:
        return self.path / self.record_name

    def recorded(self) -> dict[str, Any] | None:
        """None for a folder that is unused. One that holds anything else is refused."""
        if self.record.is_file():
            return read_json(self.record)
        require_unused(self.path, self.flag)
        return None

    def check(self, settings: dict[str, Any], *, ignore: Iterable[str] = ()) -> None:
        """Pass if the folder is unused, or if these very settings started it."""
        if (earlier := self.recorded()) is None:
            return
        now = json.loads(json.dumps(settings))
        changed = sorted(key for key in {*earlier, *now} - {*ignore} if earlier.get(key) != now.get(key))
        has_other_pictures = PICTURES_KEY in changed and PICTURES_KEY in earlier
        mend = f"to resume it, choose another {self.flag}, or delete it."
        if others := [key for key in changed if key != PICTURES_KEY]:
            differences = ", ".join(others) + " and in its pictures" * has_other_pictures
            raise InputError(f"{self.path}: holds a run that differs in {differences}. Repeat its settings {mend}")
        if has_other_pictures:
            raise InputError(
                f"{self.path}: holds a run that was started with other pictures: their files have changed, or the "
                f"folder of images is another. Give it the same pictures {mend}"
            )
        if changed and now[PICTURES_KEY]:  # the records of 0.1.0 have none
            logger.warning(
                "%s: an earlier camvr started this run and kept no record of its pictures. "
                "It resumes, and its result is right only if they are the same.",
                self.path,
            )

    def claim(self, settings: dict[str, Any]) -> None:
        """Mark the folder as this run's, and make sure that all of the run's processes have the same one."""
        if not distributed.is_initialized():
            write_json(self.record, settings)
            return
        processes.wait_for_all()  # until each has seen the folder as it was
        if processes.rank() == 0:
            write_json(self.record, settings)
        processes.wait_for_all()
        # Listed, not opened: a network file system may remember for a while that the name was absent.
        if not all(processes.from_all(self.record in self.path.glob("*"))):
            raise InputError(
                f"{self.path}: is not the same folder on every machine. Put {self.flag} on a shared file system."
            )
