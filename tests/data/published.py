"""Shared by the tests of the builders of published data sets."""

import json
import os
from pathlib import Path

import pytest


def shared(name):
    path = Path(__file__).parents[3] / "shared" / "data" / name
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the real file, ../shared/data/{name}, is absent")
    return path


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def save(path, value):
    path.write_text(json.dumps(value))
    return path


def touch_all(folder, names):
    """Empty stand-ins for pictures, which the builders look for and do not open."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def as_dataset(path, **options):
    import datasets

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)  # it would call home
        cache = str(path.parent / "cache")
        return datasets.load_dataset("json", data_files=str(path), split="train", cache_dir=cache, **options)
