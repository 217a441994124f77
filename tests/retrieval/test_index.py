"""Building and updating an index of a folder as people keep them."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from camvr.encoders.families import load_encoder
from camvr.encoders.tiny import folder as tiny_folder
from camvr.plumbing.errors import InputError
from camvr.retrieval.index import ImageIndex, build_index
from tests.helpers import FIXTURES, assert_refused
from tests.retrieval.index_helpers import album, assert_true_to_its_files, contents, counts, draw, embed, part, tiny


@pytest.fixture
def photos(tmp_path):
    return album(tmp_path / "photos", 8)


@pytest.fixture
def out(photos, tmp_path):
    assert counts(build_index(photos, tmp_path / "index", tiny(), batch_size=3)) == (8, 0, 0, 0, 8)
    return tmp_path / "index"


def test_an_update_encodes_only_new_content(photos, out):
    draw(photos / "new.png", 100)
    draw(photos / "001.png", 101)
    (photos / "002.png").unlink()
    (photos / "003.png").rename(photos / "renamed.png")
    shutil.copy(photos / "004.png", photos / "copy.png")
    os.utime(photos / "005.png", (1, 1))
    assert counts(build_index(photos, out, dtype="float32")) == (3, 1, 2, 5, 2)
    assert_true_to_its_files(out, sorted(path.name for path in photos.iterdir()))


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(photos, out):
    before = draw(photos / "a.bmp", 100).stat()
    build_index(photos, out, tiny())
    os.utime(draw(photos / "a.bmp", 101), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build_index(photos, out, tiny()).changed == 1
    assert_true_to_its_files(out)


def test_the_model_is_loaded_only_for_new_content_and_may_move(photos, tmp_path):
    model, out = shutil.copytree(tiny_folder("tiny:clip"), tmp_path / "model"), tmp_path / "index"
    build_index(photos, out, str(model), dtype="float32")
    moved, before = model.rename(tmp_path / "moved"), contents(out)
    (photos / "broken.jpg").write_text("no")
    assert counts(build_index(photos, out)) == counts(build_index(photos, out, str(model))) == (0, 0, 0, 8, 0)
    assert contents(out) == before
    draw(photos / "new.png", 100)
    with pytest.raises(InputError, match="If it has moved, pass --encoder"):
        build_index(photos, out)
    assert ImageIndex.open(out).load_encoder(moved).identity.digest == tiny().identity.digest
    assert build_index(photos, out, str(moved)).encoded == 1
    assert ImageIndex.open(out).load_encoder().identity.name == str(moved)


def test_another_encoder_is_refused(photos, out):
    index, before = ImageIndex.open(out), contents(out)
    for attempt in (
        lambda: build_index(photos, out, tiny("blip")),
        lambda: index.require_encoder(tiny("blip").identity),
        lambda: index.load_encoder("tiny:blip"),
    ):
        with pytest.raises(InputError, match=r"tiny:clip \(digest .*not tiny:blip \(digest"):
            attempt()
    assert contents(out) == before


def test_an_untidy_folder(tmp_path):
    root = tmp_path / "photos \udce9"
    keys = ["A.JPG", "b/c d/é 猫.png", "b/line\nbreak.webp", "caf\udce9.png", "png inside.jpeg"]
    for seed, key in enumerate(keys):
        draw(root / key, seed, format="png")
    for hidden in (".thumbs/a.png", "._A.JPG", "@eaDir/a.png"):
        draw(root / hidden, 9)
    for name in ("notes.txt", "clip.MOV", "jpg", "phone.HEIC", "camera.CR2", "empty.png"):
        (root / name).touch()
    (root / "cut.png").write_bytes((root / "A.JPG").read_bytes()[:150])
    os.mkfifo(root / "pipe.png")
    draw(tmp_path / "elsewhere/far.png", 10)
    links = {"b/loop": root, "up": tmp_path, "alias": root / "b", "linked": tmp_path / "elsewhere"}
    for name, target in (links | {"dead.png": "nowhere", "self.png": "self.png"}).items():
        (root / name).symlink_to(target)
    for _ in range(2):  # the second run meets the index inside the folder
        report = build_index(root, root / "index", tiny())
        assert (report.images, report.other_files, report.hidden) == (6, 3, 3)
    reasons = {Path(path).name: reason for path, reason in report.unreadable}
    expected = {"camera.CR2": "RAW", "phone.HEIC": "format", "empty.png": "format", "cut.png": "decoded"}
    expected |= {"pipe.png": "regular", "dead.png": "link", "self.png": "link"}
    assert reasons.keys() == expected.keys() and all(word in reasons[name] for name, word in expected.items())
    index = assert_true_to_its_files(root / "index", sorted([*keys, "linked/far.png"]))
    assert [index.rows_of(root / key) for key in index.keys] == [[row] for row in range(6)]


def test_a_picture_is_encoded_upright(tmp_path):
    upright, exif = Image.open(draw(tmp_path / "photos/a.png", 0)), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "photos/b.png", exif=exif)
    build_index(tmp_path / "photos", tmp_path / "index", tiny())
    np.testing.assert_allclose(*ImageIndex.open(tmp_path / "index").vectors([0, 1]), atol=1e-5)


def test_rows_of_follows_links_but_not_copies(photos, out, tmp_path, monkeypatch):
    (photos / "link.png").symlink_to(photos / "001.png")
    (photos / "outer.png").symlink_to(draw(tmp_path / "outside.png", 100))
    shutil.copy(photos / "001.png", photos / "z.png")
    (tmp_path / "door").symlink_to(photos)
    build_index(photos, out, tiny())
    index = ImageIndex.open(out)
    monkeypatch.chdir(photos)
    assert index.rows_of("001.png") == index.rows_of("../door/link.png") == [1, 8]
    assert index.rows_of(tmp_path / "outside.png") == [9]
    assert index.rows_of(shutil.copy("002.png", tmp_path)) == index.rows_of("none.png") == index.rows_of(".") == []


def test_what_is_out_of_reach_stays_in_the_index(photos, out, tmp_path, monkeypatch):
    drive = draw(tmp_path / "drive/a.png", 100).parent
    (photos / "drive").symlink_to(drive)
    draw(photos / "private/deep/b.png", 101)
    build_index(photos, out, tiny())
    drive.rename(tmp_path / "unplugged")

    def scandir(path, real=os.scandir):  # permissions would not stop root, who runs the tests in a container
        if Path(path).name == "private":
            raise PermissionError(13, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        report = build_index(photos, out)
    assert counts(report) == (0, 0, 0, 10, 0)
    assert [Path(path).name for path, _ in report.unreadable] == ["drive", "private"]


def holds(out, vector):
    return any(vector.tobytes() in content for content in contents(out).values())


def test_a_deleted_or_edited_pictures_vector_leaves_the_disk(photos, out):
    build_index(photos, out, approximate=True)
    deleted, edited, kept = ImageIndex.open(out).vectors([0, 1, 2])
    (photos / "000.png").unlink()
    draw(photos / "001.png", 100)
    assert counts(build_index(photos, out, tiny())) == (0, 1, 1, 6, 1)
    assert [holds(out, vector) for vector in (deleted, edited, kept)] == [False, False, True]
    assert json.loads((out / "camvr_index.json").read_text())["faiss"]["rows"] == 7


@pytest.fixture
def drive(photos, out):
    """Three pictures in a subfolder, which are in the index."""
    for number, key in enumerate(("a.png", "b.png", "deep/c.png"), 100):
        draw(photos / "drive" / key, number)
    build_index(photos, out, tiny())
    return photos / "drive"


@pytest.mark.parametrize("left", [None, "", ".DS_Store"])
def test_a_subfolder_that_is_away_is_not_searched_and_needs_no_encoding_on_its_return(
    photos, out, drive, tmp_path, left
):
    drive.rename(tmp_path / "unplugged")
    if left is not None:
        drive.mkdir()
        (drive / left).touch()
    for number in range(2):  # each deletion numbers the slots anew
        (photos / f"{number:03}.png").unlink()
        assert build_index(photos, out).away == {str(drive): 3}
        assert len(assert_true_to_its_files(out)) == 7 - number
    shutil.rmtree(drive, ignore_errors=True)
    (tmp_path / "unplugged").rename(drive)
    (drive / "b.png").unlink()
    report = build_index(photos, out)
    assert (counts(report), report.away) == ((2, 0, 0, 6, 0), {})
    assert part(out, "vectors").stat().st_size == assert_true_to_its_files(out).vectors(slice(None)).nbytes


@pytest.mark.parametrize(
    ("days", "flags", "is_kept"), [(29, [], True), (31, [], False), (0, ["--forget_missing"], False)]
)
def test_a_deleted_subfolders_vectors_go_in_time_or_when_asked(camvr, photos, out, drive, days, flags, is_kept):
    vector, path = ImageIndex.open(out).vectors([8]), out / "camvr_index.json"
    shutil.rmtree(drive)
    assert f"Missing or empty: {drive}. " in camvr("index", photos, "--out", out).err
    manifest = json.loads(path.read_text())
    manifest["away_since"] = {folder: since - days * 86400 for folder, since in manifest["away_since"].items()}
    path.write_text(json.dumps(manifest))
    assert camvr("index", photos, "--out", out, *flags).code == 0
    assert holds(out, vector) == is_kept


def test_a_renamed_subfolder_is_not_away(photos, out, drive):
    drive.rename(photos / "holiday")
    report = build_index(photos, out)
    assert (counts(report), report.away) == ((3, 0, 3, 8, 0), {})


def test_a_picture_that_breaks_is_dropped(photos, out):
    (photos / "000.png").write_text("overwritten")
    report = build_index(photos, out)
    assert (report.removed, len(report.unreadable), len(ImageIndex.open(out))) == (1, 1, 7)


def test_a_wrong_or_unmounted_folder_changes_nothing(photos, out, tmp_path):
    before, moved = contents(out), photos.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="is not a folder"):
        build_index(photos, out)
    photos.mkdir()
    with pytest.raises(InputError, match=r"holds no pictures.*mounted"):
        build_index(photos, out)
    with pytest.raises(InputError, match=r"is the index of .*photos, and most"):
        build_index(draw(tmp_path / "other/000.png", 100).parent, out)
    assert contents(out) == before
    assert counts(build_index(moved, out)) == (0, 0, 0, 8, 0)
    assert assert_true_to_its_files(out).root == moved
    assert counts(build_index(tmp_path, out)) == (9, 0, 8, 0, 1)  # the root may also widen


def test_an_open_index_outlives_updates_and_compaction(photos, out):
    build_index(photos, out, approximate=True)
    old, vectors, size = ImageIndex.open(out), embed(*sorted(photos.iterdir())), part(out, "vectors").stat().st_size
    for number in range(0, 8, 2):
        (photos / f"{number:03}.png").unlink()
    assert build_index(photos, out).approximate
    assert part(out, "vectors").stat().st_size == size // 2
    assert counts(build_index(photos, out)) == (0, 0, 0, 4, 0)
    assert assert_true_to_its_files(out).search(vectors[1::2], 1, exact=False)[1].ravel().tolist() == [0, 1, 2, 3]
    for exact in (True, False):
        assert old.search(vectors, 1, exact=exact)[1].ravel().tolist() == list(range(8))
    assert old.keys[0] == "000.png"


def test_two_writers_share_the_work(photos, tmp_path):
    encoder = tiny()
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda _: build_index(photos, tmp_path / "index", encoder), range(2)))
    assert sorted(report.encoded for report in reports) == [0, 8]
    assert_true_to_its_files(tmp_path / "index")


def test_ctrl_c_keeps_the_work(photos, tmp_path):
    batches = []

    def interrupt(*_):
        batches.append(None)
        if len(batches) == 3:
            raise KeyboardInterrupt

    with tiny().model.visual_projection.register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        build_index(photos, tmp_path / "index", tiny(), batch_size=3)
    with pytest.raises(InputError, match="is not finished"):
        ImageIndex.open(tmp_path / "index")
    assert counts(build_index(photos, tmp_path / "index", tiny())) == (8, 0, 0, 0, 2)
    assert_true_to_its_files(tmp_path / "index")


@pytest.mark.parametrize(
    ("kind", "kept", "encoded"), [("vectors", 0.7, 3), ("vectors", None, 8), ("records", 0.7, 3), ("table", 0.7, 0)]
)
def test_a_damaged_file_is_named_and_mended(photos, out, kind, kept, encoded):
    path = part(out, kind)
    path.unlink() if kept is None else os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(InputError, match=f"{path.name}: is missing or damaged. Run `camvr index` again"):
        ImageIndex.open(out)
    assert build_index(photos, out, tiny()).encoded == encoded
    assert len(assert_true_to_its_files(out)) == 8


def test_what_a_kill_leaves_is_ignored_and_cleared(photos, out):
    for kind in ("vectors", "records"):
        with part(out, kind).open("ab") as file:
            file.write(b"\xff" * 77)
    for name in ("table-00000000.bin", ".camvr_index.json.1.partial", "my notes.txt"):
        (out / name).touch()
    assert_true_to_its_files(out)
    draw(photos / "new.png", 100)
    assert counts(build_index(photos, out, tiny())) == (1, 0, 0, 8, 1)
    assert_true_to_its_files(out)
    assert len(contents(out)) == 5 and (out / "my notes.txt").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "upgrade"),
        ({"away_since": {"drive": "May"}}, "not as camvr wrote it"),
        ({"encoder": "clip"}, "not as camvr wrote it"),
        ({"vectors": None}, "not as camvr wrote it"),
        ({"vectors": {"file": "../a.bin", "rows": 8}}, "not as camvr wrote it"),
    ],
)
def test_a_foreign_manifest_is_refused(out, change, message):
    path = out / "camvr_index.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        ImageIndex.open(out)


def test_embeddings_that_are_not_finite_are_never_stored(photos, out):
    broken = load_encoder("tiny:clip", dtype="float32")
    broken.model.vision_model.post_layernorm.bias.fill_(float("nan"))
    draw(photos / "new.png", 100)
    report = build_index(photos, out, broken)
    assert report.images == 8 and "not finite" in report.unreadable[0].reason
    with pytest.raises(InputError, match=r"none of its 9 pictures can be used.*float32"):
        build_index(photos, out.with_name("other"), broken)
    assert build_index(photos, out, tiny()).added == 1


def test_the_command(camvr, photos, tmp_path):
    (photos / "bad \udcff.jpg").touch()
    (photos / "notes.txt").touch()
    first = camvr("index", photos, "--out", tmp_path / "index", "--encoder", "tiny:clip")
    assert first.code == 0 and "holds 8 pictures: 8 added" in first.out and "1 unreadable, 1 of other" in first.out
    assert "jpg: is not in a known picture format" in first.err
    report = json.loads(camvr("index", photos, "--out", tmp_path / "index", "--json").out)
    assert (report["unchanged"], report["encoder"]) == (8, "tiny:clip")
    assert report["unreadable"][0]["path"] == str(photos / "bad \udcff.jpg")


def test_the_command_refuses_before_it_makes_anything(camvr, photos, tmp_path):
    assert_refused(camvr("index", photos, "--out", photos), "is not empty", "--out")
    assert_refused(camvr("index", photos, "--out", photos / "000.png"), "is not a folder")
    assert_refused(camvr("index", photos / "000.png", "--out", tmp_path / "index"), "is not a folder")
    assert_refused(camvr("index", photos, "--out", tmp_path / "index", "--encoder", "tiny:none"), "tiny:none")
    assert list(tmp_path.iterdir()) == [photos] and len(list(photos.iterdir())) == 8
    with pytest.raises(InputError, match="is not an index"):
        ImageIndex.open(photos)


def test_v1_index_opens_searches_and_updates(tmp_path):
    photos, stored = FIXTURES / "v1" / "index-photos", FIXTURES / "v1" / "index"
    index, keys = ImageIndex.open(stored), ["blue.png", "more/green.png", "more/pale pink.png", "red.png"]
    assert (index.keys, index.path(0)) == (keys, "/photos/blue.png")
    index.require_encoder(tiny().identity)
    for exact in (True, False):
        scores, rows = index.search(embed(*(photos / key for key in keys)), 2, exact=exact)
        assert rows[:, 0].tolist() == [0, 1, 2, 3] and scores[:, 0] == pytest.approx(1, abs=1e-4)
    assert counts(build_index(photos, shutil.copytree(stored, tmp_path / "index"))) == (0, 0, 0, 4, 0)


def test_v2_index_opens_and_has_the_vectors_of_a_folder_that_was_away(tmp_path):
    stored = FIXTURES / "v2" / "index"
    assert ImageIndex.open(stored).keys == ["blue.png", "red.png"]
    out = shutil.copytree(stored, tmp_path / "index")
    assert counts(build_index(FIXTURES / "v1" / "index-photos", out)) == (2, 0, 0, 2, 0)
    assert_true_to_its_files(out)
