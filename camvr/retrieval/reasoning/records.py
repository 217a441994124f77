"""What goes into a reasoner, and what comes out."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from PIL import Image

from camvr.data import ImageSource, load_image

ORIGINAL, TARGET = "original_description", "target_description"
PARTS = (ORIGINAL, "thoughts", "reflections", TARGET)  # Section 3.2's steps, in order


@dataclass(frozen=True)
class Change:
    """A reference picture and how it should differ. A callable is called, more than once, when pixels are needed."""

    image: ImageSource | Callable[[], Image.Image]
    text: str

    def picture(self) -> Image.Image:
        return load_image(self.image() if callable(self.image) else self.image)


@dataclass(frozen=True)
class Reasoning:
    """A part is None where its step is switched off. With a `failure` there is never a target."""

    original_description: str | None = None
    thoughts: str | None = None
    reflections: str | None = None
    target_description: str | None = None
    failure: str | None = None
    detail: str | None = None  # what went wrong; without a failure, what is amiss in the earlier parts
    raw: str = ""
    cached: bool = False

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
