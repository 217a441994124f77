"""Rows of text as a table for the terminal, CSV, Markdown or LaTeX. Whatever a cell holds, it stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence

from camvr.plumbing.errors import InputError

Table = list[list[str]]  # the first row is the header

STYLES = ("terminal", "csv", "markdown", "latex")
EMPTY = "-"

# Control codes, line breaks, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?%?"
_FIGURE = re.compile(rf"{EMPTY}|{_NUMBER}(?: \[{_NUMBER}, {_NUMBER}\])?")
# An underscore within a word marks nothing up, nor do brackets with no target.
_MARKDOWN = re.compile(r"[\\`*<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # at the start of a row, LaTeX would take them as options of \\
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _escape(text: str, style: str) -> str:
    text, is_figure = printable(text), _FIGURE.fullmatch(text)
    if style == "csv" and not is_figure and text.lstrip().startswith(tuple("=+-@")):
        return f"'{text}"  # or a spreadsheet would run it as a formula
    if style == "markdown":
        return _MARKDOWN.sub(r"\\\g<0>", text)
    if style == "latex" and is_figure:
        return "--" if text == EMPTY else text.replace("-", "$-$").replace("%", r"\%")
    return text.translate(_LATEX) if style == "latex" else text


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(sign) in "WF") for sign in text if not unicodedata.combining(sign))


def _padded(rows: Table, to_right: Sequence[bool]) -> Table:
    widths = [max(2, *map(_width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, column: int) -> str:
        gap = " " * (widths[column] - _width(cell))
        return gap + cell if to_right[column] else cell + gap

    return [[pad(cell, column) for column, cell in enumerate(row)] for row in rows]


def format_table(rows: Table, style: str = "terminal", *, notes: Sequence[str] = (), labels: int = 1) -> str:
    """After the first `labels` columns, those of figures are aligned right. CSV has no place for `notes`."""
    if style not in STYLES:
        raise InputError(f"Unknown table style '{style}'. Choose from {', '.join(STYLES)}.")
    cells = [[_escape(cell, style) for cell in row] for row in rows]
    if style == "csv":
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(cells)
        return text.getvalue().removesuffix("\n")
    to_right = [
        index >= labels and all(_FIGURE.match(cell) for cell in column[1:] if cell)
        for index, column in enumerate(zip(*rows, strict=True))
    ]
    header, *body = _padded(cells, to_right)
    notes = [_escape(note, style) for note in notes]
    if style == "markdown":
        rule = ["-" * (_width(cell) - 1) + "-:"[right] for cell, right in zip(header, to_right, strict=True)]
        return "\n\n".join(["\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body)), *notes])
    if style == "latex":
        head, *lines = (" & ".join(row) + r" \\" for row in (header, *body))
        begin = rf"\begin{{tabular}}{{{''.join('lr'[right] for right in to_right)}}} % needs \usepackage{{booktabs}}"
        footnotes = [rf"\par{{\footnotesize {note}}}" for note in notes]
        return "\n".join([begin, r"\toprule", head, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}", *footnotes])
    return "\n".join([*("  ".join(row).rstrip() for row in (header, *body)), *notes])
