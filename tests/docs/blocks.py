"""The commands and snippets in the docs. From a line that starts with MARK, the rest of its block is not run."""

import re
import shlex
from typing import NamedTuple

from tests.helpers import ROOT

MARK = "# Needs "
_PATTERNS = ("README.md", "CONTRIBUTING.md", "docs/*.md", "eval/*.md", "data_builders/*.md", "recipes/**/*.md")
PAGES = [page for pattern in _PATTERNS for page in sorted(ROOT.glob(pattern))]


class Block(NamedTuple):
    language: str
    run: str
    marked: str


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    found = re.findall(r"^ *```(bash|python)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    parts = ((language, *text.partition(MARK)) for language, text in found)
    return [Block(language, before, mark + after) for language, before, mark, after in parts]


def commands(text):
    return list(filter(None, (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())))
