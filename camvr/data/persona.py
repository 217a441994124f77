"""Turns Synthetic-Persona-Chat into long conversations between two people, with questions on what they revealed.

A question is a fact from a speaker's persona, less its last word. Its evidence is where the speaker said that word, so
the label owes nothing to the words that the question shares with it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from camvr.data.building import BuildReport, write_counted
from camvr.data.everyday.relations import NAMES
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.data.readers.containers import table_records
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file

_COLUMNS = ("user 1 personas", "user 2 personas", "Best Generated Conversation")
_LINE = re.compile(r"\W*User ([12])\W*:\W*?\s*(\S.*)", flags=re.IGNORECASE)
_NAME = re.compile(r"\[[^\]]*\]")
_WORD = re.compile(r"[a-z0-9']+")
_MOST_MENTIONS = 2
_FEWEST_LETTERS = 4
_EMPTY = {
    "time",
    "much",
    "them",
    "that",
    "this",
    "well",
    "very",
    "there",
    "with",
    "things",
    "week",
    "life",
    "years",
    "lot",
}
# The start of a fact, and that of its question.
_QUESTIONS = (
    (r"i(?: am|'m) (.+)", "What is {name} {rest}?"),
    (r"i was (.+)", "What was {name} {rest}?"),
    (r"my (.+) (is|are|was)(?: an?| the)?", "What {verb} {name}'s {rest}?"),
    (r"my (.+)", "What about {name}'s {rest}?"),
    (r"i (\w+ed\b.*)", "What has {name} {rest}?"),
    (r"i (.+)", "What does {name} {rest}?"),
)


class Conversation(NamedTuple):
    facts: tuple[list[str], list[str]]
    lines: list[tuple[int, str]]  # the speaker, from 0, and the words


def _read(path: Path, counts: Counter[str]) -> Iterator[Conversation]:
    for _, record in table_records(path, _COLUMNS):
        if isinstance(record, InputError):
            raise record
        first, second, talk = (list(filter(str.strip, (record[name] or "").splitlines())) for name in _COLUMNS)
        lines = [(int(found[1]) - 1, found[2].strip()) for found in map(_LINE.match, talk) if found]
        counts["lines_of_no_speaker"] += len(talk) - len(lines)
        yield Conversation((first, second), lines)


def _question(fact: str, name: str) -> tuple[str, str] | None:
    """And its answer."""
    *start, answer = _WORD.findall(fact.lower().replace("\u2019", "'")) or [""]
    if len(answer) < _FEWEST_LETTERS or answer in _EMPTY or len(start) < 3:
        return None
    for pattern, form in _QUESTIONS:
        if found := re.fullmatch(pattern, " ".join(start)):
            rest = re.sub(r"\b(?:my|me)\b", "their", re.sub(r" (?:an?|the|and|my)$", "", found[1]))
            return form.format(name=name, rest=re.sub(r"\bi\b", "they", rest), verb=found.groups()[-1]), answer
    return None


def _dialogue(id_: str, parts: Sequence[Conversation], rng: Random, counts: Counter[str]) -> Dialogue:
    names, is_dated = rng.sample(NAMES, 2), rng.random() < 0.6
    day = date(2020, 1, 1) + timedelta(rng.randrange(1500))
    turns: list[Turn] = []
    probes: list[Turn] = []
    for facts, lines in parts:
        day, said = day + timedelta(rng.randint(3, 40)), list[tuple[int, int, str]]()
        for speaker, words in lines:
            # People often say a name, which is why finding it in a line does not show who spoke.
            words = _NAME.sub(names[speaker], words) + f" Right, {names[1 - speaker]}?" * (rng.random() < 0.15)
            stamp = f"[{day.day} {day:%B %Y}] " * is_dated
            turns.append(Turn(f"{stamp}{names[speaker]}: {words}"))
            said.append((len(turns), speaker, words))
        for speaker, fact in ((speaker, fact) for speaker, own in enumerate(facts) for fact in own):
            text, answer = _question(fact, names[speaker]) or ("", "")
            evidence = [turn for turn, who, words in said if who == speaker and answer in _WORD.findall(words.lower())]
            if not 0 < len(evidence) <= _MOST_MENTIONS:
                counts["facts_left_out"] += 1
                continue
            if is_dated and rng.random() < 0.15:
                text = f"{text[:-1]}, as of {day:%B %Y}?"
            probes.append(Turn(text, [answer], depends_on=evidence[:1], kind="persona", probe=True))
    asked = Counter(turn.question for turn in probes)
    kept = [turn for turn in probes if asked[turn.question] == 1]
    counts.update(questions=len(kept), facts_left_out=len(probes) - len(kept))
    return Dialogue(id_, [*turns, *rng.sample(kept, len(kept))])


def build_persona(annotations: Sequence[StrPath], out: StrPath, *, join: int = 6, seed: int = 0) -> BuildReport:
    """Write dialogues of `join` published conversations each, followed by probes, to the new file `out`."""
    if join < 1:
        raise InputError(f"--join is {join}, and must be at least 1.")
    require_new_file(Path(out))
    rng, counts = Random(f"{seed}/persona"), Counter[str]()
    published = [one for path in annotations for one in _read(Path(path), counts)]
    rng.shuffle(published)
    groups = [published[start : start + join] for start in range(0, len(published), join)]
    made = [_dialogue(f"persona-{number}", parts, rng, counts) for number, parts in enumerate(groups, start=1)]
    dialogues = [one for one in made if any(turn.probe for turn in one.turns)]
    if not dialogues:
        raise InputError(
            f"{annotations[0]}: no speaker says a fact that their persona alone has, so there is nothing to ask."
        )
    counts.update(conversations=len(published), dialogues_without_questions=len(made) - len(dialogues))
    return write_counted(Path(out), dialogues, len(dialogues), counts, ())
