"""The predictions file: one answered turn a line or a row, from camvr or any other system."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from camvr.data.formats.fields import Fields
from camvr.data.formats.names import folded
from camvr.data.readers.containers import read_records
from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import StrPath, write_json_lines

FORMAT_VERSION = 1
FAILURES = ("null", "filtered", "refused", "cut_off", "not_asked")


@dataclass(frozen=True, kw_only=True)
class Prediction:
    dialogue_id: str
    turn: int  # counted from 1
    question: str
    prediction: str
    references: Sequence[str] = ()  # a turn without any is not scored
    caption: str | None = None
    image: Sequence[str] = ()  # those in view
    choices: Sequence[str] = ()
    depends_on: Sequence[int] = ()
    kind: str | None = None
    instruction_id: str | None = None
    ranks: Sequence[int] = ()  # of each choice, from 1 for the likeliest
    reply_failure: str | None = None  # why `prediction` is no answer, and is not scored as one: one of FAILURES
    past_tokens: int | None = None  # how many of the decoder's tokens the text of the past took
    evidence_shares: Sequence[float] = ()  # for each of `depends_on`, the share of its tokens that the decoder got
    evidence_pictures: Sequence[float] = ()  # for each of those that brought pictures, 1 if the decoder got them


_RARE = ("reply_failure", "past_tokens", "evidence_shares", "evidence_pictures")
_KEYS = ("format_version", *(item.name for item in fields(Prediction) if item.name not in _RARE))


def _shares(row: Fields, key: str) -> tuple[float, ...]:
    with suppress(ValueError):
        shares = tuple(float(str(value)) for value in row.numbers(key))
        if all(0 <= share <= 1 for share in shares):
            return shares
    raise row.error(f"'{key}' takes numbers from 0 to 1, not {row.values[key]!r:.40}.")


def _past_tokens(row: Fields) -> int | None:
    if (text := row.optional_text("past_tokens")) is None:
        return None
    if not (digits := text.removesuffix(".0")).isdecimal() or len(digits) > 10:
        raise row.error(f"'past_tokens' must be a whole number from 0, not {text!r:.40}.")
    return int(digits)


def _with_plain_keys(record: dict[str, Any]) -> dict[str, Any]:
    """A spreadsheet's `Dialogue ID` is `dialogue_id`. With two spellings of one key, none is renamed."""
    names = [name if (name := folded(key)) in _KEYS + _RARE else key for key in record]
    return dict(zip(names, record.values(), strict=True)) if len(set(names)) == len(names) else record


def _parse(record: Any, where: str, *, is_table: bool) -> Prediction:
    if isinstance(record, InputError):
        raise record
    if isinstance(record, dict) and "turns" in record and "prediction" not in record:
        raise InputError(f"{where}: is a dialogue, not a prediction. `camvr eval` makes predictions from dialogues.")
    row = Fields(_with_plain_keys(record) if isinstance(record, dict) else record, _KEYS, where, rare=_RARE)
    if is_table and any(key.lower() == "prediction" for key in record):
        row.values.setdefault("prediction", "")  # an empty cell is the only way to say nothing there
    check_format_version(row.values.get("format_version", 1), FORMAT_VERSION, where)
    turns = row.turn_numbers("turn")
    if len(turns) != 1:
        raise row.error("'turn' is required: one number, counted from 1. A leaderboard's file needs --task.")
    if "prediction" not in row.values:
        raise row.error("'prediction' is required. Give \"\" if the model said nothing.")
    failure, depends_on = row.optional_text("reply_failure"), row.earlier_turns("depends_on", turns[0])
    if failure and failure not in FAILURES:
        raise row.error(f"'reply_failure' must be one of {', '.join(FAILURES)}, not {failure!r:.40}.")
    shares = _shares(row, "evidence_shares")
    if shares and len(shares) != len(depends_on):
        raise row.error("'evidence_shares' needs one share for each turn of 'depends_on'.")
    return Prediction(
        dialogue_id=row.id("dialogue_id"),
        turn=turns[0],
        question=row.optional_text("question") or "",
        prediction=row.optional_text("prediction") or "",
        references=row.texts("references", may_be_box=True),
        caption=row.optional_text("caption"),
        image=row.paths("image"),
        choices=row.texts("choices"),
        depends_on=depends_on,
        kind=row.optional_text("kind"),
        instruction_id=row.optional_text("instruction_id"),
        ranks=row.turn_numbers("ranks"),
        reply_failure=failure,
        past_tokens=_past_tokens(row),
        evidence_shares=shares,
        evidence_pictures=_shares(row, "evidence_pictures"),
    )


def read_predictions(path: StrPath) -> list[Prediction]:
    found: dict[tuple[str, int], Prediction] = {}
    is_table = Path(path).suffix.lower() in (".csv", ".tsv")
    for where, record in read_records(Path(path)):
        row = _parse(record, where, is_table=is_table)
        if found.setdefault((row.dialogue_id, row.turn), row) is not row:
            raise InputError(f"{where}: turn {row.turn} of '{row.dialogue_id}' appears twice. Keep one.")
    if not found:
        raise InputError(f"{path}: holds no predictions.")
    return list(found.values())


def write_predictions(path: StrPath, predictions: Iterable[Prediction]) -> None:
    required = ("prediction", "references")
    records = (
        {key: value for key, value in asdict(row).items() if value or value == 0 or key in required}
        for row in predictions
    )
    write_json_lines(Path(path), ({"format_version": FORMAT_VERSION, **record} for record in records))
