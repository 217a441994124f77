"""What goes into a reasoner and comes out, its settings, and what it needs of a model."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from PIL import Image

from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.images import ImageSource, load_image
from camvr.plumbing.settings import coerce, coerce_fields, require_at_least

ORIGINAL, TARGET = "original_description", "target_description"
PARTS = (ORIGINAL, "thoughts", "reflections", TARGET)  # Section 3.2's steps, in order
SWITCHES = ("original_description", "thoughts", "reflections", "examples", "reflective", "one_stage")


@dataclass(frozen=True)
class Change:
    """A reference picture and how it should differ. A callable is called, more than once, when pixels are needed."""

    image: ImageSource | Callable[[], Image.Image]
    text: str

    def picture(self) -> Image.Image:
        return load_image(self.image() if callable(self.image) else self.image)


@dataclass(frozen=True)
class Reasoning:
    """A part is None where its step is switched off. With a `failure` there is never a target.

    The model's failures are `refusal`, `filtered`, `cut_off`, `malformed`, `empty` and `not_searchable`, which is too
    long. A server's are `rejected`, and `timeout`, `unreachable`, `rate_limit` or `server_error` after the retries.
    """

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


@dataclass(frozen=True)
class ReasoningSettings:
    """The switches of the paper's ablations (its Table 4). Without `one_stage` and `reflective`, it is CIReVL."""

    original_description: bool = True
    thoughts: bool = True
    reflections: bool = True
    examples: bool = True
    reflective: bool = True  # False: a plain request for the target alone
    one_stage: bool = True  # False: a caption made without the change, then a request without the picture
    prompt: StrPath | None = None  # a YAML file whose keys replace the shipped prompt's

    def __post_init__(self) -> None:
        for name in SWITCHES:
            object.__setattr__(self, name, coerce(name, getattr(self, name), bool))
        if not isinstance(self.prompt, str | os.PathLike | None):
            raise InputError(f"prompt must be the path of a YAML file, not {self.prompt!r}.")
        if not self.one_stage and not self.original_description:
            raise InputError("With two stages, the caption is the original description. Leave one of the two on.")

    @property
    def parts(self) -> tuple[str, ...]:
        """What the request that holds the change asks for."""
        steps = [part for part in PARTS[:-1] if self.reflective and getattr(self, part)]
        return (*(part for part in steps if self.one_stage or part != ORIGINAL), TARGET)

    @property
    def shows_examples(self) -> bool:
        """CIReVL's rewriting has examples too. Only the plain one-stage request never has."""
        return self.examples and (self.reflective or not self.one_stage)


@dataclass(frozen=True)
class Limits:
    max_tokens: int | None = None  # of an endpoint's whole reply, or of each part that a local model writes
    batch_size: int = 16
    concurrency: int = 4
    timeout: float = 120.0
    retries: int = 5

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, max_tokens=1, batch_size=1, concurrency=1, retries=0)
        if not 0 < self.timeout < math.inf:
            raise InputError(f"timeout must be a number of seconds above 0, not {self.timeout}.")


@dataclass(frozen=True)
class Question:
    """One call. With no `change` it asks for a caption, and with a `caption` it has no picture."""

    change: str | None = None
    caption: str | None = None
    picture: Callable[[], Image.Image] | None = None
    picture_digest: str | None = None


@dataclass(frozen=True)
class Reply:
    """As it is cached. An endpoint's text is parsed on every reading, so a better parser mends old replies."""

    text: str = ""
    parts: dict[str, str] | None = None  # where the model was led through them
    failure: str | None = None
    detail: str | None = None
    max_tokens: int = 0
    step_downs: Sequence[str] = ()  # what the server would not take


class Model(Protocol):
    """What a reasoner needs of a model, local or remote."""

    max_tokens: int

    def identity(self) -> dict[str, Any]:
        """What tells this model from others. It holds no secret, and loads no weights."""

    def script(self, question: Question) -> Any:
        """Every word that the model would be given, as JSON values."""

    def answer(self, questions: Sequence[Question], deliver: Callable[[int, Reply], None]) -> None:
        """Call `deliver`, from any thread, with each question's index and reply as soon as it is there."""
