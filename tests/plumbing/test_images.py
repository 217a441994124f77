import io
import re

import numpy as np
import pytest
import torch
from PIL import Image

from camvr import InputError
from camvr.data import Dialogue, Turn
from camvr.plumbing.images import image_size, load_image
from camvr.retrieval.index import ImageIndex, build_index
from camvr.training.corpus import crop_images
from tests.helpers import make_model
from tests.retrieval.index_helpers import tiny


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(orientation):
    upright, exif = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), Image.Exif()
    exif[0x0112] = orientation
    content = encoded(Image.fromarray(STORED[orientation](upright).copy()), exif=exif)
    np.testing.assert_array_equal(load_image(content), upright)
    np.testing.assert_array_equal(load_image(load_image(Image.open(io.BytesIO(content)))), upright)


def test_training_chat_and_an_index_see_every_orientation_upright(pictures, tmp_path):
    model, upright, exif, seen = make_model(), np.asarray(Image.open(pictures[0])), Image.Exif(), []
    (folder := tmp_path / "photos").mkdir()
    for orientation, store in STORED.items():
        exif[0x0112] = orientation
        Image.fromarray(store(upright).copy()).save(path := folder / f"{orientation}.png", exif=exif)
        dialogue = Dialogue("d", [Turn("What?", ["red"], [path])])
        logits = model([dialogue, crop_images(dialogue, "seed")]).logits
        seen.append((logits, model.chat("What?", path, max_new_tokens=1).state.grids[0]))
    torch.testing.assert_close(seen, seen[:1] * 8)
    build_index(folder, tmp_path / "index", tiny())
    vectors = ImageIndex.open(tmp_path / "index").vectors(range(8))
    np.testing.assert_allclose(vectors, vectors[[0] * 8], atol=1e-5)


def test_a_heic_is_indexed_and_comes_out_upright(tmp_path):
    upright, exif = np.zeros((64, 32, 3), np.uint8), Image.Exif()
    upright[:32, :, 0], exif[0x0112] = 255, 6
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(STORED[6](upright).copy()).save(folder / "phone.HEIC", exif=exif.tobytes(), quality=-1, chroma=444)
    np.testing.assert_allclose(load_image(folder / "phone.HEIC"), upright, atol=4)
    (folder / "cut.heic").write_bytes(encoded(Image.fromarray(upright), "HEIF")[:-20])
    report = build_index(folder, tmp_path / "index", tiny())
    assert report.images == 1 and [path for path, _ in report.unreadable] == [str(folder / "cut.heic")]


@pytest.mark.parametrize(
    ("size", "decoded"), [((4000, 3000), (4000, 3000)), ((8064, 6048), (4032, 3024)), ((16320, 12240), (4080, 3060))]
)
def test_a_phones_large_jpeg_is_decoded_at_a_reduced_size(size, decoded, tmp_path, recwarn):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", size, 90).save(path := tmp_path / "large.jpg", exif=exif)
    picture = load_image(path)
    assert (picture.size, picture.getpixel((0, 0)), image_size(path)) == (decoded[::-1], (90, 90, 90), decoded)
    assert not recwarn


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_picture(options):
    noise = np.random.default_rng(0).integers(256, size=(48, 48, 3), dtype=np.uint8)
    content = encoded(Image.fromarray(noise), "JPEG", **options)
    assert load_image(content[:-2]) == load_image(content[:-1]) == load_image(content)
    last_scan = content.rindex(b"\xff\xda") + 14
    at_restarts = [found.start() for found in re.finditer(b"\xff[\xd0-\xd7]", content)]
    for end in (*range(last_scan, len(content) - 8, 37), *at_restarts):
        with pytest.raises(InputError, match="cannot be decoded"):
            load_image(content[:end])


@pytest.mark.parametrize(
    ("mode", "value", "kind", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 0), "PNG", (255, 255, 255)),
        ("L", 90, "PNG", (90, 90, 90)),
        ("P", (10, 20, 30), "GIF", (10, 20, 30)),
        ("I;16", 0x8000, "PNG", (128, 128, 128)),
        ("I", 0x8000, "TIFF", (128, 128, 128)),
        ("F", 0.5, "TIFF", (128, 128, 128)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("RGBA", (0, 0, 0, 0), "WEBP", (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "TIFF", (255, 0, 0)),
    ],
)
def test_every_mode_gives_sensible_rgb(mode, value, kind, expected):
    assert load_image(encoded(Image.new(mode, (2, 2), value), kind)).getpixel((0, 0)) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: "https://example.com/a.png", "URLs are not fetched"),
        (lambda: b"<html>", "not in a known picture format"),
        (lambda: encoded(Image.effect_noise((64, 64), 50), "JPEG")[:900], "cannot be decoded"),
        (lambda: encoded(Image.new("1", (9000, 9000))), "more than 80,000,000 pixels"),
        (lambda: 3, "a path, bytes or a PIL image"),
    ],
)
def test_bad_images_name_their_cause(source, message):
    with pytest.raises(InputError, match=message):
        load_image(source())
