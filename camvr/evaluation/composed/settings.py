"""What a composed evaluation is asked to do."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

from camvr.data.formats.composed import READERS
from camvr.encoders import DEFAULT_ENCODER
from camvr.plumbing.errors import InputError, did_you_mean
from camvr.plumbing.files import StrPath
from camvr.plumbing.settings import coerce_fields, require_at_least
from camvr.retrieval.blend import check_weight

# The methods that reason, with the switches that they force. The first is the paper's, the second is `camvr search`'s,
# which also denies what the change takes away, and the third is CIReVL.
REASONING_METHODS = {"osrcir": {}, "denying": {}, "two_stage": {"one_stage": False, "reflective": False}}
# Those that do not, with the reference's share of the query. The rest is the change's own text.
BASELINES = {"image": 1.0, "text": 0.0, "sum": 0.5}


@dataclass(frozen=True)
class ComposedSettings:
    task: str
    annotations: StrPath
    images: StrPath
    out: StrPath
    methods: Sequence[str] = ("osrcir",)
    encoder: StrPath = DEFAULT_ENCODER
    dtype: str = "auto"
    reference_weight: float = 0.0
    pad_ratio: float | None = None
    feature_cache: StrPath | None = None
    limit: int | None = None  # the first queries of each annotation file

    def __post_init__(self) -> None:
        given = self.methods if isinstance(self.methods, str) else " ".join(self.methods)
        object.__setattr__(self, "methods", tuple(dict.fromkeys(given.lower().replace(",", " ").split())))
        coerce_fields(self)
        for key in ("annotations", "images", "out", "feature_cache"):
            if path := getattr(self, key):
                object.__setattr__(self, key, os.path.expanduser(path))  # noqa: PTH111
        if self.task not in READERS:
            raise InputError(f"task must be one of {', '.join(READERS)}, not '{self.task}'.")
        known = [*REASONING_METHODS, *BASELINES]
        for method in self.methods or [""]:
            if method not in known:
                raise InputError(f"--method takes {', '.join(known)}, not '{method}'.{did_you_mean(method, known)}")
        require_at_least(self, limit=1)
        if self.pad_ratio is not None and not 1 <= self.pad_ratio < math.inf:
            raise InputError(f"pad_ratio is a long side over a short one, so at least 1, not {self.pad_ratio}.")
        check_weight(self.reference_weight)
        if self.reference_weight and not REASONING_METHODS.keys() & self.methods:
            raise InputError("--reference_weight goes with the methods osrcir, denying and two_stage. Remove it.")
