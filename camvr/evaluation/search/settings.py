"""What to score, and on what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from camvr.plumbing.errors import InputError, did_you_mean
from camvr.plumbing.files import StrPath
from camvr.plumbing.settings import require_at_least

TEXT_METHODS = ("joined", "joined_whole", "rewritten")
METHODS = (*TEXT_METHODS, "mean", "signed", "sim_agg", "iws", "untrained")


@dataclass(frozen=True, kw_only=True)
class SearchEvalSettings:
    """`camvr eval-search --help` describes each setting."""

    data: StrPath
    out: StrPath
    images: StrPath | None = None
    space: StrPath | None = None
    methods: Sequence[str] = ()
    models: Sequence[StrPath] = ()
    switches: Mapping[str, Any] = field(default_factory=dict)
    encoder: StrPath | None = None
    feature_cache: StrPath | None = None
    k: int = 10
    batch_size: int = 64
    dtype: str = "auto"

    def __post_init__(self) -> None:
        require_at_least(self, k=1, batch_size=1)
        for name in ("methods", "models"):
            given = getattr(self, name)
            object.__setattr__(self, name, tuple(given) if isinstance(given, list | tuple) else (given,))
        methods = [method.strip().lower().replace("-", "_") for method in self.methods]
        for method in methods:
            if method in ("icf", "maqiu", "memory"):
                fusion = "icf" if method == "icf" else "memory"
                raise InputError(
                    f"{method} has weights to learn. Run `camvr train-search --fusion {fusion}`, and pass the result "
                    "as --model. --method untrained scores MAQIU's head before any training."
                )
            if method not in METHODS:
                raise InputError(f"'{method}' is not one of {', '.join(METHODS)}.{did_you_mean(method, METHODS)}")
        object.__setattr__(
            self, "methods", tuple(dict.fromkeys(methods or ([] if self.models else ["joined", "mean"])))
        )
        if self.switches and not self.models:
            raise InputError("--switch changes how a trained head runs. Name one with --model.")
