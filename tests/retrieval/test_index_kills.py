"""Real processes, killed with SIGKILL."""

import multiprocessing
import os
import shutil
import signal
from itertools import count

import pytest

from camvr.plumbing.errors import InputError
from camvr.retrieval.index import ImageIndex, build_index, writer
from tests.retrieval.index_helpers import album, assert_true_to_its_files, contents, draw, tiny

pytestmark = pytest.mark.slow


def build_until(step, photos, out):
    """Dies at the `step`th time that it renames or deletes a file, which is all that changes what a reader sees."""
    steps = count(1)

    def fatal(call):
        def run(*arguments, **options):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return call(*arguments, **options)

        return run

    encoder = tiny()
    os.replace, os.unlink = fatal(os.replace), fatal(os.unlink)
    writer._COMMIT_VECTORS, writer._COMMIT_SECONDS = 4, 3600
    build_index(photos, out, encoder, approximate=True, batch_size=2)


def killed(*arguments):
    # A fork server imports torch once, and has started no threads that a fork would break.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["camvr.retrieval.index", "faiss", "pytest", "transformers.models.clip.modeling_clip"]
    )
    process = context.Process(target=build_until, args=arguments)
    process.start()
    process.join(120)
    code = process.exitcode
    process.kill()
    assert code in (0, -signal.SIGKILL)
    return code != 0


@pytest.mark.parametrize("is_update", [False, True])
def test_a_kill_at_each_step(tmp_path, is_update):
    photos, start, old = album(tmp_path / "photos", 4), tmp_path / "start", None
    start.mkdir()
    if is_update:
        build_index(photos, start, tiny(), approximate=True)
        old = ImageIndex.open(start)
    for number in range(4):  # so that the update also compacts
        (photos / f"{number:03}.png").unlink()
    keys = [draw(photos / f"new{number}.png", 100 + number).name for number in range(8)]
    redone = []
    for step in count(1):
        out = shutil.copytree(start, tmp_path / f"index{step}")
        if not killed(step, photos, out):
            break
        try:
            index = ImageIndex.open(out)
        except InputError as error:
            assert old is None and ("not finished" in str(error) or "not an index" in str(error))
        else:
            whole = old if old and index.keys == old.keys else assert_true_to_its_files(out, keys)
            rows = list(range(len(whole)))
            assert index.search(whole.vectors(rows), 1, exact=False)[1].ravel().tolist() == rows
        redone.append(build_index(photos, out, tiny(), approximate=True).encoded)
        assert_true_to_its_files(out, keys)
        assert len(contents(out)) == 5
    assert redone == sorted(redone, reverse=True) and set(redone) == {8, 4, 0}
