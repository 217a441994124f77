"""What a fact can be about, and the ways to state it and to ask for it.

A table has a block for each relation. Its first line is `sort of value: the fact's key`, and then `: choices for {x}`
if it has any. Lines that start with `=` are statements and those with `?` are questions. `{v}` is the value, and
`{i}`, `{me}`, `{my}`, `{am}`, `{do}`, `{have}` and the verb ending `{s}` follow the subject.
"""

from typing import NamedTuple

from camvr.data.everyday import about_people, about_things
from camvr.data.everyday.templates import options


class Relation(NamedTuple):
    sort: str
    key: str
    variants: tuple[str, ...]
    statements: tuple[str, ...]
    questions: tuple[str, ...]


def _parse(table: str) -> tuple[Relation, ...]:
    blocks: list[tuple[str, dict[str, list[str]]]] = []
    for line in table.strip().splitlines():
        if line[0] in "=?":
            blocks[-1][1][line[0]] += options(line[1:])
        else:
            blocks.append((line, {"=": [], "?": []}))
    relations = []
    for head, forms in blocks:
        sort, key, *variants = head.split(": ")
        relations.append(Relation(sort, key, options("".join(variants)), tuple(forms["="]), tuple(forms["?"])))
    return tuple(relations)


RELATIONS = _parse(about_people.TABLE) + _parse(about_things.TABLE)
OPEN_RELATIONS = _parse(about_things.OPEN_TABLE)  # their {x} is random words
