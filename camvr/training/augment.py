"""The paper's random crop and resize."""

import re
from dataclasses import replace
from random import Random

from PIL import Image

from camvr.data import Dialogue, load_image
from camvr.data.boxes import has_boxes

_SMALLEST_SIDE = 0.85  # of the original's; the paper gives no figure
_POSITION = re.compile(
    r"\b(left|right|top|bottom|upper|lower)(most)?\b|\b(corners?|edges?|cent(er|re)|middle)\b"
    r"|<(box|quad)>|[\[(]\s*[\d.]+\s*,\s*[\d.]+",
    re.IGNORECASE,
)


def speaks_of_position(dialogue: Dialogue) -> bool:
    """Whether a crop could make an answer wrong: English words for a place in the frame, or coordinates."""
    texts = (f"{dialogue.user_text(index)} {turn.target}" for index, turn in enumerate(dialogue.turns))
    return any(map(_POSITION.search, texts)) or any(map(has_boxes, dialogue.turns))


def _crop(image: Image.Image, rng: Random) -> Image.Image:
    width, height = (side * rng.uniform(_SMALLEST_SIDE, 1) for side in image.size)
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
    # Back to its own size, so that it makes as many tokens as the length check counted.
    return image.resize(image.size, Image.Resampling.BICUBIC, box=(left, top, left + width, top + height))


def crop_images(dialogue: Dialogue, seed: str) -> Dialogue:
    """The same seed gives the same crops, on any process and after resuming."""
    rng = Random(f"{seed}/{dialogue.id}")
    turns = [replace(turn, images=[_crop(load_image(image), rng) for image in turn.images]) for turn in dialogue.turns]
    return replace(dialogue, turns=turns)
