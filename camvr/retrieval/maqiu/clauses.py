"""Reads a round of English as what the picture has and what it lacks.

An encoder takes "no dogs" to be about dogs. So denials are found here, by their cues and scopes as in NegEx, and the
encoder is given the things themselves.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from camvr.errors import InputError
from camvr.retrieval.maqiu import cues

WANTED, WITHDRAWN, UNWANTED = 1, 0, -1
MAX_CLAUSES = 32

_PHRASE_WORDS = 6  # more wanted words than this are a description, which stays in one piece
_CAPTION_WORDS = 4
_LIST_ITEMS = 8
_LOOK_BACK, _SHORT = 30, 300  # the rounds that a correction can reach, and their characters


class Clause(NamedTuple):
    text: str  # while a round is read, none stands for whatever was named last
    sign: int


def gist(text: str) -> str:
    """Of "do you see any red cars in it", "red cars"."""
    words = [word for word in cues.WORD.finditer(text) if word[0].lower() not in cues.FILLERS]
    return text[words[0].start() : words[-1].end()] if words else ""


def stem(text: str) -> str:
    """The same for "Buses" and "bus"."""
    words = (re.sub(r"(?:ives|ife|ies|y|e?s|e)$", "", word) for word in cues.WORD.findall(text.lower()))
    return " ".join(word.rstrip("s") or word for word in words)


def read_last(rounds: Sequence[str]) -> tuple[Clause, ...]:
    """The clauses of the last round. A description that denies nothing is one clause, word for word, as is round 0."""
    clauses = _round(rounds[-1], len(rounds) == 1)
    if len(rounds) > 1:
        numbers = range(len(rounds) - 2, max(-1, len(rounds) - 2 - _LOOK_BACK), -1)
        earlier = [(number, _round(rounds[number], number == 0)) for number in numbers if len(rounds[number]) < _SHORT]
        clauses = _in_context(rounds[-1], clauses, [(number, own) for number, own in earlier if own[0].text])
    if len(clauses) > MAX_CLAUSES:
        raise InputError(f"A round names {len(clauses)} things, and the limit is {MAX_CLAUSES}. Split it.")
    return tuple(clauses)


def _in_context(text: str, clauses: list[Clause], earlier: Sequence[tuple[int, list[Clause]]]) -> list[Clause]:
    """Of a round that may refer to earlier ones, which come with their numbers, the latest first."""
    (number, last), corrects = earlier[0] if earlier else (0, []), cues.CORRECTS.search(text)
    if not clauses[0].text:  # "actually yes"
        sign = clauses[0].sign
        # A bare "no" turns down the results. Round 0 is the subject, without which nothing is left to search for.
        meant = [one for one in last if (corrects or sign != UNWANTED) and (number or one.sign != WANTED)]
        return [Clause(one.text, sign) for one in meant] or [Clause(text, WITHDRAWN)]
    said = {_phrase(one.text): one.sign for _, own in reversed(earlier) for one in own}
    said = {thing: sign for thing, sign in said.items() if 0 < len(thing.split()) <= 2}
    # A correction talks around its thing, which is known by its name: "I must have imagined the car, it's not there".
    for thing, sign in said.items():
        about = [one for one in clauses if f" {stem(thing)} " in f" {stem(one.text)} "]
        if not about or about[-1].sign == sign or not (corrects or sign == UNWANTED):
            continue
        others = [one for one in clauses if one not in about and re.search(rf"\ban? {re.escape(one.text)}", text)]
        clauses = [*(others if corrects else [one for one in clauses if stem(one.text) != stem(thing)])]
        clauses.append(Clause(thing, about[-1].sign))
    if all(one.sign == WANTED for one in clauses) and cues.REPLACES.match(text):  # "no wait, blue"
        named = " ".join(stem(one.text) for one in clauses).split()
        replaced = [
            thing for one in last if said.get(thing := _phrase(one.text)) == WANTED and stem(thing) not in named
        ]
        clauses = [*(Clause(thing, WITHDRAWN) for thing in replaced), *clauses]
    return clauses


def _round(text: str, is_first: bool) -> list[Clause]:
    plain = text
    for pattern, wording in cues.REWORDINGS:
        plain = pattern.sub(wording, plain)
    *questions, answer = plain.rstrip("? \n").split("?")
    if is_answer := bool(questions and cues.WORD.search(answer)):
        *earlier, question = re.split(r"[.!:]\s", " ".join(questions))
        found = [*_statement(". ".join(earlier)), *_answered(question, answer)]
    else:
        found = _statement(plain)
    clauses: list[Clause] = []
    for clause in found:
        if clause.text:
            clauses.append(clause)
        elif clauses:
            clauses[-1] = clauses[-1]._replace(sign=clause.sign)
    if not clauses:
        return found[-1:] if found and not is_first else [Clause(text, WANTED)]

    wanted = [clause.text.strip() for clause in clauses if clause.sign == WANTED]
    is_description = sum(len(gist(one).split()) for one in wanted) > _PHRASE_WORDS
    is_whole = (
        cues.ASKS_WHICH.match(plain) if is_answer else is_description or len(gist(plain).split()) > _CAPTION_WORDS
    )
    # A searcher ends with what to leave out. A caption goes on: "a man with no shirt riding a horse".
    is_caption = is_first and found[0].sign == found[-1].sign == WANTED and len(text.split()) > _PHRASE_WORDS
    if is_caption or (all(clause.sign == WANTED for clause in found) and (is_first or is_whole)):
        return [Clause(text, WANTED)]
    phrases = [Clause(_phrase(one.text), one.sign) for one in clauses if one.sign != WANTED or not is_description]
    clauses = [*[Clause(", ".join(wanted), WANTED)] * is_description, *phrases]
    # Of two clauses about one thing, the later stands.
    return list({stem(one.text): one for one in clauses if one.text}.values()) or [Clause(text, WANTED)]


def _phrase(text: str) -> str:
    return gist(text).lower().replace('"', "")


def _answered(question: str, answer: str) -> list[Clause]:
    said, asked = _statement(answer), [clause for clause in _statement(question) if clause.text]
    opening, named = cues.NO.match(answer) or cues.YES.match(answer), [clause for clause in said if clause.text]
    if (said and said[0].sign == WITHDRAWN) or cues.MAYBE.match(answer):
        return [Clause(clause.text, WITHDRAWN) for clause in asked]
    if cues.ASKS_WHICH.match(question):
        if not cues.NO.match(answer) and all(clause.sign == WANTED for clause in said):
            return [Clause(f"{question} {answer}", WANTED)]
        counted = cues.ASKS_HOW_MANY.match(question)
        return [Clause(counted[1], UNWANTED)] if counted and not named else named or [Clause(question, WITHDRAWN)]
    if cues.ASKS_EITHER.search(question) and named and not opening:
        return named
    is_no = bool(cues.NO.match(answer)) or (not opening and any(clause.sign == UNWANTED for clause in said))
    if any(clause.sign == UNWANTED for clause in asked):  # "no cars? right" and "no cars? no" both agree
        is_no = not cues.CONTRADICTS.search(answer)
    if is_no and cues.ASKS_FOR_MORE.search(question):
        return []
    things = [gist(thing) for clause in asked for thing in (cues.LIST.split(clause.text) if is_no else [clause.text])]
    rest = (
        _statement(answer[opening.end() :])
        if opening and (not is_no or cues.ADDS.match(answer[opening.end() :]))
        else said
    )
    # After a yes or a no, only a thing adds to the search: "yes, a red one", and not "yes, off to one side".
    added = [one for one in rest if one.text]
    if opening:
        added = [one for one in added if one.sign != WANTED or cues.ADDS.match(one.text) or len(one.text.split()) == 1]
    return [*(Clause(thing, UNWANTED if is_no else WANTED) for thing in things if thing), *added]


def _statement(text: str) -> list[Clause]:
    clauses: list[Clause] = []
    pieces = cues.BREAK.split(text)
    for number, piece in enumerate(pieces):
        follows_denial = clauses and clauses[-1].sign == UNWANTED and clauses[-1].text
        clauses += _piece(f"no {piece}" if follows_denial and _is_listed(pieces[number:][:_LIST_ITEMS]) else piece)
    return clauses


def _is_listed(pieces: Sequence[str]) -> bool:
    """Whether the first goes on with a list, as "buses" does in "no cars, buses or trucks"."""
    closing = next((place for place, piece in enumerate(pieces) if cues.LIST.search(piece)), -1)
    items = [item for piece in pieces[: closing + 1] for item in cues.LIST.split(piece)]
    is_list = sum(bool(gist(item)) for item in items) > 1 or bool(cues.LAST_ITEM.match(pieces[0]))
    is_list = (is_list and all(len(item.split()) <= 2 for item in items)) or bool(cues.PLURAL.match(pieces[0]))
    return is_list and bool(gist(pieces[0])) and not _denials(pieces[0])


def _piece(piece: str) -> list[Clause]:
    if unsure := cues.UNSURE.search(piece):
        return [Clause(gist(cues.DENIAL.sub("", f"{piece[: unsure.start()]} {piece[unsure.end() :]}")), WITHDRAWN)]
    if not (found := _denials(piece)):
        return [Clause(piece, WANTED)] if gist(piece) else [Clause("", WANTED)] * bool(cues.ASSERTS.search(piece))
    before, ends = piece[: found[0].start()], [*(cue.start() for cue in found[1:]), None]
    scopes = [piece[cue.end() : end] for cue, end in zip(found, ends, strict=True)]
    named = [scope for scope in scopes if gist(scope)]
    # "Don't remove it" and "not without it" keep it. "Don't want no cars" does not.
    is_double = len(found) == 2 and cues.NOT.fullmatch(found[0][0]) and not gist(scopes[0])
    cancels = is_double and (found[1].re is cues.ORDER or found[1][0].lower() in cues.CANCELLED)
    if not named:  # "the car isn't there"
        return [Clause(gist(before), WANTED if cancels else UNWANTED)]
    after = [Clause(named[0], WANTED)] if cancels else [clause for scope in named for clause in _denied(scope)]
    return [clause for clause in (Clause(before, WANTED), *after) if gist(clause.text)]


def _denials(piece: str) -> list[re.Match[str]]:
    bare = cues.QUOTED.sub(lambda quoted: "_" * len(quoted[0]), piece)  # words in quotes are what a sign says
    found, order = list(cues.DENIAL.finditer(bare)), cues.ORDER.search(bare)
    if order and not gist(cues.DENIAL.sub("", bare[: order.start()])):
        found.append(order)
    return sorted(found, key=lambda cue: cue.start())


def _denied(scope: str) -> Iterator[Clause]:
    """The things after a cue, and then what the sentence goes on to say."""
    start = scope.find(gist(scope))
    end = next((end.start() for end in cues.SCOPE_END.finditer(scope) if end.start() > start), len(scope))
    yield from (Clause(thing, UNWANTED) for thing in cues.LIST.split(scope[:end]))
    yield Clause(scope[end:], WANTED)
