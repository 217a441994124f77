"""Finds the pictures that predictions name, and draws focus maps to lay over them."""

import base64
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from camvr.data.pages import thumbnail
from camvr.errors import InputError

_MAX_GRID = 32
_SHADES = 32  # few, so that a map compresses to some hundred bytes
_DARKEST = 0.8


class PictureFinder:
    """A relative path starts where the evaluation was run: usually above its folder, or here."""

    def __init__(self, folders: Iterable[Path], moved_to: Path | None = None) -> None:
        if moved_to and not moved_to.is_dir():
            raise InputError(f"{moved_to}: is not a folder. Give --images the folder that holds the pictures.")
        self.moved_to = moved_to
        self.starts = [*(start for folder in folders for start in (folder, *folder.resolve().parents)), Path()]

    def _candidates(self, path: Path) -> Iterator[Path]:
        if self.moved_to:
            yield from (self.moved_to.joinpath(*path.parts[cut:]) for cut in range(bool(path.anchor), len(path.parts)))
        yield from (start / path for start in self.starts)

    def open(self, name: str, side: int) -> Image.Image:
        try:
            found = next(filter(Path.is_file, self._candidates(Path(name).expanduser())))
        except (StopIteration, OSError, RuntimeError) as error:  # the name may be no path at all
            raise InputError(f"The picture {name!r:.200} was not found. Give its folder as --images.") from error
        return thumbnail(found, side)


def focus_veil(focus: np.ndarray) -> str:
    """A data URL: black, and the less transparent the lower the map is within its own range."""
    darkness = _DARKEST * (focus.max() - focus) / max(np.ptp(focus), 1e-3)
    height, width = (min(side, _MAX_GRID) for side in focus.shape)
    small = np.asarray(Image.fromarray(darkness.astype(np.float32)).resize((width, height), Image.Resampling.BOX))
    alpha = Image.fromarray((np.nan_to_num(small * _SHADES).round() * 255 / _SHADES).astype(np.uint8))
    Image.merge("LA", (Image.new("L", alpha.size), alpha)).save(encoded := io.BytesIO(), "PNG", optimize=True)
    return "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()
