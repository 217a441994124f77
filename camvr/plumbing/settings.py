"""Checks settings from files and flags against the annotations of a dataclass."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from camvr.plumbing.errors import InputError, did_you_mean, located

_WORDS = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False, "none": None, "null": None}
_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", NoneType: "null"}
_NO_WARMUP = (
    "The memory starts trained, and goes on learning in the trainer's own steps, at module_learning_rate. Remove it."
)
_RETIRED = {
    "write": "There is one memory, so remove it. For the paper's, which recalls only vectors, set recall_tokens to 0.",
    "recall_spans": "recall_tokens limits what a turn recalls.",
    "memory_warmup_steps": _NO_WARMUP,
    "memory_warmup_learning_rate": _NO_WARMUP,
}


@dataclass(kw_only=True)  # not frozen: Trainer sets an attribute on every model's config
class ModelConfig:
    """What Trainer's loggers call on a model's config."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json_string(self) -> str:
        return json.dumps(self.to_dict(), indent=2)


def alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _fits(value: Any, hint: Any) -> bool:
    if get_origin(hint) is Literal:
        return value in get_args(hint)
    if hint in (int, float):
        return type(value) in (int, hint)
    return hint is Any or isinstance(value, get_origin(hint) or hint)


def _describe(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return " or ".join(map(repr, get_args(hint)))
    return _NAMES.get(hint) or f"a {(get_origin(hint) or hint).__name__}"


def _spelled(text: str) -> Any:
    """What a flag's text stands for. It also mends `1e-5`, which YAML reads as text."""
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return float(text)
    return _WORDS.get(text.lower(), text)


def coerce(key: str, value: Any, hint: Any) -> Any:
    """`value` as the annotation wants it, or an error that says what it wants."""
    kinds = alternatives(hint)
    readings = [value]
    if isinstance(value, str):
        # A field that takes text keeps it: an output_dir may be called "2024".
        readings = [_spelled(value), value] if bool in kinds else [value, _spelled(value), [value]]
    elif type(value) is int:
        readings.append(str(value))
    elif type(value) is float and value.is_integer():
        readings.append(int(value))
    for reading in readings:
        if any(_fits(reading, kind) for kind in kinds):
            return reading
    raise InputError(f"{key} must be {' or '.join(map(_describe, kinds))}, not {value!r}.")


def is_unset(value: Any, hint: Any) -> bool:
    """Whether a flag's `none` clears an optional setting. Not for settings where "none" is one of the values."""
    kinds = alternatives(hint)
    is_optional = NoneType in kinds and list[str] not in kinds
    return is_optional and isinstance(value, str) and value.lower() in ("none", "null")


def coerce_fields(settings: Any) -> None:
    """Check every field of a dataclass instance, frozen or not. For `__post_init__`."""
    for key, hint in get_type_hints(type(settings)).items():
        object.__setattr__(settings, key, coerce(key, getattr(settings, key), hint))


def require_at_least(settings: Any, **minimums: float) -> None:
    for key, minimum in minimums.items():
        value = getattr(settings, key)
        if isinstance(value, int | float) and not value >= minimum:
            raise InputError(f"{key} must be at least {minimum}, not {value}.")


def reject_retired(keys: Iterable[str]) -> None:
    if key := next((key for key in keys if key in _RETIRED), None):
        raise InputError(f"{key} is no longer a setting. {_RETIRED[key]}")


def reject_unknown(values: Mapping[str, Any], known: Iterable[str], where: object) -> None:
    names = list(known)
    if "recall_tokens" in names:
        with located(where):
            reject_retired(values.keys() - names)
    for key in values:
        if key not in names:
            raise InputError(f"{where}: unknown key '{key}'.{did_you_mean(str(key), names) or ' Remove it.'}")


def from_mapping(kind: Any, values: Mapping[str, Any], where: object) -> Any:
    """The dataclass `kind` with these values. Errors name `where` they came from."""
    reject_unknown(values, get_type_hints(kind), where)
    with located(where):
        return kind(**values)
