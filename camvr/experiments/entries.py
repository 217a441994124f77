"""The entries of a sweep file. docs/experiments.md describes each key."""

from dataclasses import dataclass, field
from typing import Any, Literal

from camvr.errors import InputError
from camvr.settings import coerce_fields, require_at_least

Cost = Literal[
    "first_turn_ms",
    "later_turn_ms",
    "last_turn_ms",
    "trainable_parameters",
    "added_parameters",
    "total_parameters",
    "state_mb",
    "peak_memory_gb",
]


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str = ""
    model: str | None = None  # scored as it is
    recipe: str | None = None
    train: dict[str, Any] = field(default_factory=dict)  # in a loaded sweep, the whole recipe with its overrides
    eval: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        coerce_fields(self)
        if self.model and (self.recipe or self.train):
            raise InputError("a row with a model is scored as it is. Remove model, or else recipe and train.")


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str = ""
    test: str | None = None
    metric: str | None = None
    bucket: str = "all"
    retention: dict[str, str] | None = None  # the names of the rows that count as "none" and as "full"
    cost: Cost | None = None

    def __post_init__(self) -> None:
        coerce_fields(self)
        is_score = self.test or self.metric or self.retention or self.bucket != "all"
        if is_score if self.cost else not (self.test and self.metric):
            raise InputError("a column needs either a test and a metric, or a cost alone.")
        if self.retention is not None and {*self.retention} != {"none", "full"}:
            raise InputError("retention names two rows, as {none: ROW, full: ROW}.")


@dataclass(frozen=True, kw_only=True)
class CostSettings:
    turns: int = 10
    new_tokens: int = 16
    repeats: int = 20  # dialogues that are timed
    warmup: int = 2  # dialogues before those
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, turns=2, new_tokens=1, repeats=2, warmup=1)
