"""What every metric takes and gives. Replies that are no answers are counted by cause, and never scored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from camvr.data import Prediction
from camvr.data.formats.predictions import FAILURES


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


def scorable(rows: Sequence[Prediction]) -> list[Prediction]:
    return [row for row in rows if row.references and not row.reply_failure]


def none_asked(rows: Sequence[Prediction]) -> bool:
    """Whether these are the rows of an evaluation of evidence alone, in which no decoder ran."""
    return bool(rows) and all(row.reply_failure == "not_asked" for row in rows)


def count_failures(rows: Sequence[Prediction]) -> dict[str, int]:
    counts = Counter(row.reply_failure for row in rows)
    return {cause: counts[cause] for cause in FAILURES if counts[cause]}


def failure_notes(rows: Sequence[Prediction]) -> list[str]:
    notes, counts = [], count_failures(rows)
    if counts and not none_asked(rows):
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in counts.items())
        hint = " A higher --max_new_tokens lets a reply end." * ("cut_off" in counts)
        notes.append(
            f"{sum(counts.values()):,} of {len(rows):,} turns got no answer ({causes}), and no score of answers "
            f"counts them.{hint}"
        )
    if empty := sum(not row.prediction and not row.reply_failure for row in rows):
        hint = "A model that reasons before it answers needs a higher --max_new_tokens."
        notes.append(f"{empty:,} of {len(rows):,} answers are empty. {hint}")
    return notes
