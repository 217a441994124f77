"""What every metric takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from camvr.data import Prediction


class Item(NamedTuple):
    row: Prediction  # decides the buckets that the item counts in
    value: float


@dataclass(frozen=True, kw_only=True)
class MetricOptions:
    nli_model: str | None = None  # for CCS: a folder or a Hub id; None is the default
    spice_jars: str | None = None  # the folder of the original SPICE; None is camvr's parser


@dataclass(frozen=True)
class Measured:
    items: Mapping[str, Sequence[Item]]  # by the name under which each is reported
    parts: Mapping[str, Sequence[Item]] = field(default_factory=dict)  # sub-scores, reported over all turns
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON values: versions, counts, ceilings
    note: str = ""  # what a reader must know, printed under every table
