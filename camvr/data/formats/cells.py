"""The one rule for a list that is stored as text, in a table's cell or in any other file. A real list is left alone."""

import ast
import re
from typing import Any

from camvr.data.formats.json_records import parse_json
from camvr.plumbing.errors import InputError

_PYTHON_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\}|\d\.?)(\s+(?=['"{\d]))?""")
_STARTS_A_LIST = re.compile(r"""\[\s*["'\u201c\u2018\u201e][^\]]*+\]?""")
_INNER = r"[^()\[\]{}]*+"
_BAR = re.compile(
    rf"<\|\w++\|>|\({_INNER}\)|\[{_INNER}\]|\{{{_INNER}\}}|(\|)"
)  # only a bar outside brackets is captured
_FILE_NAME = re.compile(r"\.\w{2,5}\s*$")
_FLAGS = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(("false", "no", "0", "0.0"), False)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def unpacked(value: Any, where: str, brackets: str = "[]") -> Any:
    """A list that a table or a data frame stored as text, as JSON, Python or NumPy spells it. Other values pass."""
    if not (isinstance(value, str) and (text := value.strip())[:1] + text[-1:] == brackets):
        return value
    try:
        return parse_json(text, where)
    except InputError:
        try:
            # NumPy writes no commas, and Python would join the neighbouring texts.
            found = ast.literal_eval(_PYTHON_ITEM.sub(lambda item: item[1] + "," * bool(item[2]), text))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return value
        return found if isinstance(found, list | dict) else value


def _between_bars(text: str) -> list[str]:
    bars = [found.start() for found in _BAR.finditer(text) if found[1]] if "|" in text else []
    return [text[start + 1 : end].strip() for start, end in zip([-1, *bars], [*bars, len(text)], strict=True)]


def _is_box(items: list[Any], text: str, what: str) -> bool:
    if len(items) != 4 or not all(type(item) in (int, float) for item in items):
        return False
    if any(type(item) is float for item in items) or (items[0] < items[2] and items[1] < items[3]):
        return True
    raise InputError(
        f'{what} is {text:.40}, which may be one box or four answers. Write ["{text:.40}"] for a box, '
        f"or {'|'.join(map(str, items)):.40} for four answers."
    )


def text_items(value: Any, what: str, *, may_be_box: bool = False) -> list[Any]:
    """`["a", 2]` or `a|b`. `what` is the value's place and name. With `may_be_box`, four numbers are one text."""
    if not isinstance(value, str):
        return as_list(value)
    text = value.strip()
    if isinstance(items := unpacked(text, what), list):
        is_flat = all(item is None or isinstance(item, str | int | float) for item in items)
        return items if is_flat and not (may_be_box and _is_box(items, text, what)) else [text]
    if _STARTS_A_LIST.fullmatch(text):
        raise InputError(f'{what} starts as a list, and is not one: {text!r:.40}. Write it as ["a", "b"].')
    if not all(parts := _between_bars(text)) and len(parts) > 1:
        raise InputError(
            f'{what} has nothing on one side of a bar: {text!r:.40}. To keep a bar as text, write ["a|b"].'
        )
    return parts


def image_items(value: Any, where: str) -> list[Any]:
    """A bar may be part of a path, so it only separates names that each have an extension."""
    if not isinstance(items := unpacked(value, where), str):
        return as_list(items)
    parts = _between_bars(items)
    return parts if len(parts) > 1 and all(map(_FILE_NAME.search, parts)) else [items]


def number_items(value: Any, where: str) -> list[Any]:
    """A number holds no comma, semicolon or space, so these separate as a bar does."""
    items = unpacked(value, where)
    return re.findall(r"[^\s,;|]+", items) if isinstance(items, str) else as_list(items)


def flag(value: Any) -> bool | None:
    """None if the value says neither yes nor no."""
    return _FLAGS.get(str(value).strip().lower())
