"""The switches of the paper's ablations (its Table 4), and the limits of a run."""

import math
import os
from dataclasses import dataclass

from camvr.errors import InputError
from camvr.files import StrPath
from camvr.retrieval.reasoning.records import ORIGINAL, PARTS, TARGET
from camvr.settings import coerce, coerce_fields, require_at_least

SWITCHES = ("original_description", "thoughts", "reflections", "examples", "reflective", "one_stage")


@dataclass(frozen=True)
class ReasoningSettings:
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
