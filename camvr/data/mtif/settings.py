"""What decides the content of an MTIF build, and its file, `mtif.json`."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from camvr.data.mtif.threads import THREADS
from camvr.plumbing.errors import InputError, check_format_version, did_you_mean
from camvr.plumbing.files import StrPath, read_json, write_json
from camvr.plumbing.settings import coerce_fields, from_mapping, require_at_least

FORMAT_VERSION = 2
MAX_TURNS = 100

_PATHS = ("annotations", "images")
_FULL_SUITE_ONLY = ("min_turns", "max_turns", "kinds", *_PATHS)


@dataclass(frozen=True)
class MtifSettings:
    dialogues: int = 1000  # in all three splits
    seed: int = 0
    val_dialogues: int | None = None  # None: a tenth
    test_dialogues: int | None = None
    train_scenes: int | None = None  # None: one for each dialogue. Fewer scenes are quicker to encode.
    suite: Literal["full", "basic"] = "full"
    min_turns: int = 2
    max_turns: int = 32
    kinds: list[str] | None = None  # None: all
    annotations: StrPath | None = None  # a COCO instances file, for photos in place of drawn scenes
    images: StrPath | None = None  # the folder of its photos
    render: bool = True

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, dialogues=3, val_dialogues=1, test_dialogues=1, train_scenes=1, min_turns=2)
        if self.split_sizes()["train"] < 1:
            raise InputError(f"dialogues is {self.dialogues}, which leaves none for training after val and test.")
        if self.max_turns > MAX_TURNS:
            raise InputError(f"max_turns must be at most {MAX_TURNS}, not {self.max_turns}.")
        if self.min_turns > self.max_turns:
            raise InputError(f"min_turns is {self.min_turns}, above max_turns, {self.max_turns}. Set both.")
        if (self.annotations is None) != (self.images is None):
            raise InputError("annotations and images go together: give a COCO instances file and its photos' folder.")
        if self.kinds is not None:
            object.__setattr__(self, "kinds", _known_kinds(self.kinds))
        for key in _FULL_SUITE_ONLY:
            if self.suite == "basic" and getattr(self, key) != getattr(MtifSettings, key):
                raise InputError(f"{key} has no effect on the basic suite. Leave it out, or choose the full suite.")

    def split_sizes(self) -> dict[str, int]:
        tenth = max(1, self.dialogues // 10)
        val, test = self.val_dialogues or tenth, self.test_dialogues or tenth
        return {"train": self.dialogues - val - test, "val": val, "test": test}

    def scene_counts(self) -> dict[str, int]:
        sizes = self.split_sizes()
        return sizes | {"train": min(sizes["train"], self.train_scenes or sizes["train"])}

    def save(self, path: Path) -> None:
        """Paths are stored relative to the file, so a build can move together with its photos."""
        paths = {
            key: Path(os.path.relpath(Path(value).expanduser().resolve(), path.parent)).as_posix()
            for key in _PATHS
            if (value := getattr(self, key)) is not None
        }
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(self), **paths})

    @classmethod
    def load(cls, path: StrPath) -> "MtifSettings":
        values = read_json(Path(path))
        version = values.pop("format_version", FORMAT_VERSION)
        check_format_version(version, FORMAT_VERSION, path)
        if float(version) == 1:
            values.setdefault("suite", "basic")  # version 1 had no other
        settings = from_mapping(cls, values, path)
        folder = Path(path).resolve().parent
        paths = {key: folder / Path(value).expanduser() for key in _PATHS if (value := getattr(settings, key))}
        return replace(settings, **paths)


def _known_kinds(kinds: list[str]) -> list[str]:
    """In a fixed order, so that the order given does not change the dialogues."""
    names = [name.strip().lower() for text in kinds for name in str(text).split(",") if name.strip()]
    for name in names or [""]:
        if name not in THREADS:
            raise InputError(f"Unknown kind '{name}'.{did_you_mean(name, THREADS)} Choose from {', '.join(THREADS)}.")
    return [kind for kind in THREADS if kind in names]
