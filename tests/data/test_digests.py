import shutil

import pytest

from camvr.data import Dialogue, Turn
from camvr.data.formats.digests import pictures_digest
from camvr.plumbing.errors import InputError


def dialogues(folder, names="abac"):
    return [Dialogue(str(n), [Turn("What?", images=[folder / name])]) for n, name in enumerate(names)]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for name in "abc":
        (folder / name).write_text(name)
    return folder


def test_it_goes_by_content_and_order(folder, tmp_path):
    digest, copy = pictures_digest(dialogues(folder)), shutil.copytree(folder, tmp_path / "copy")
    shutil.copy(copy / "a", copy / "d")
    assert pictures_digest(dialogues(copy)) == pictures_digest(dialogues(copy, "abdc")) == digest
    assert digest not in (pictures_digest(dialogues(folder, "baac")), pictures_digest(dialogues(folder, "abbc")))
    (copy / "c").write_text("x")
    assert pictures_digest(dialogues(copy)) != digest


def in_two_processes(data):
    found = []

    def alone(part):
        found.append(part)
        return []

    for rank in (0, 1):
        pictures_digest(data, share=slice(rank, None, 2), gather=alone)
    return lambda rank: pictures_digest(data, share=slice(rank, None, 2), gather=lambda _: found)


def test_processes_that_share_the_reading_agree_with_one(folder):
    digest = in_two_processes(dialogues(folder))
    assert digest(0) == digest(1) == pictures_digest(dialogues(folder))


@pytest.mark.parametrize("rank", [0, 1])
def test_a_missing_picture_stops_every_process(folder, rank):
    (folder / "b").unlink()
    digest = in_two_processes(dialogues(folder))
    with pytest.raises(InputError, match="b cannot be read"):
        digest(rank)
