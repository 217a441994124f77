"""How a question points at a picture: by its place, or by a phrase for what it shows.

A sentence encoder hardly tells "the twelfth" from "the thirteenth", so places are read by rule, in English, Spanish
and Chinese. A place that is read in error costs no more than one picture too many.
"""

import re
import unicodedata
from collections.abc import Iterable

from camvr.dialogue.memory.words import terms

_MOST_THINGS, _MOST_WORDS, _MOST_CHARACTERS = 3, 30, 120  # so that a query takes one pass
_FIRST_TO_TENTH = (
    "first|primer[oa]?",
    "second|segund[oa]",
    "third|tercer[oa]?",
    "fourth|cuart[oa]",
    "fifth|quint[oa]",
    "sixth|sext[oa]",
    "seventh|septim[oa]",
    "eighth|octav[oa]",
    "ninth|noven[oa]",
    "tenth|decim[oa]",
)
_TEENS = "eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
_ORDINALS = (*_FIRST_TO_TENTH, *_TEENS.split())
_UP_TO_TEN = "one two three four five six seven eight nine ten"
_CARDINALS = f"{_UP_TO_TEN} eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty".split()
_DIGITS = "一二三四五六七八九"
_CHINESE = (*_DIGITS, "十", *(f"十{digit}" for digit in _DIGITS), "二十")

_NOUN = r"(?:photo(?:graph)?|pic(?:ture)?|image|img|(?:snap|screen)?shot|snap|upload|attachment|foto|imagen)s?"
_ANY = rf"(?:{_NOUN}|ones?)"
_NTH = rf"\b(?:{'|'.join(_ORDINALS)}|\d{{1,4}}(?:st|nd|rd|th))\b"
_COUNT = rf"\b(?:{'|'.join(_CARDINALS)}|\d{{1,4}})\b"
_NEWEST = r"(?:last|latest|newest|final|most recent|current|this|end|bottom)"
_SENT = r"(?:(?:that )?(?:i|we|you) \w+(?: you)? )?"
_ENDS = r"(?=\s*(?:[,.?!;:]|$)| (?:i|that i|and|or|of (?:the|my|those|these|them)|show|was|is|ha[ds]|look))"
# Each with the place that it means, given the number in it. -1 is the newest. The first rule to match takes the words.
_PLACES = (
    (rf"({_NTH}) (?:{_ANY} )?(?:to |from |counting back from )?(?:the )?{_NEWEST}(?<!this)\b", -1, 0),
    (rf"({_COUNT}) (?:{_ANY} )?(?:back|before (?:the )?{_NEWEST})\b", -1, -1),
    (rf"({_COUNT}) {_NOUN} (?:ago|earlier)\b|\bback ({_COUNT}) {_ANY}", -1, -1),
    (rf"\blast (?:{_ANY} )?but ({_COUNT})", -1, -1),
    (rf"\b(?:before|prior to|preceding) the ({_NTH})", 1, -1),
    (rf"\b(?:after|following) the ({_NTH})", 1, 1),
    (r"倒数第(\w{1,3}?)[张幅个]", -1, 0),
    (r"\bante ?penultim\w+", 0, -3),
    (rf"\bpenultim\w+|\bnext to last\b|\b(?:previous|preceding|prior) {_ANY}|{_NOUN} anterior|[上前]一[张幅]", 0, -2),
    (rf"\b{_ANY} {_SENT}(?:just |right )?(?:before|prior to)(?: (?:the )?(?:{_NEWEST}|that)\b|\s*(?:[,.?!]|$))", 0, -2),
    (
        rf"({_NTH})(?= (?:\w+ )?{_ANY}\b)|\bthe (?:very )?({_NTH}){_ENDS}|\b(?:sent|shared|uploaded)(?: you)? ({_NTH})",
        1,
        0,
    ),
    (rf"(?:\b{_NOUN} (?:number |numero |no\.? ?|#)?|\bnumber |\bno\. ?|#)({_COUNT})", 1, 0),
    (r"第(\w{1,3}?)[张幅]", 1, 0),
    (rf"\b(?:earliest|oldest|opening|initial) {_ANY}|\b{_ANY} \w+ (?:started|began|opened) with", 0, 1),
)
_JOINED = r"with|of|showing|featuring|containing|where|(?:that|which) (?:had|has|shows?|showed)|con|del?"
_DESCRIBED = re.compile(rf"\b(?:the|that|my|la|el) (?:\w+ )?{_ANY} {_SENT}(?:{_JOINED}) ([^,.?!;:]+)")
_NOT_SHOWN = rf"{_NEWEST}|whole|same|new|other|next|previous|preceding|prior"
_NAMED = re.compile(rf"\b(?:the|that|my) (?!(?:{_NOT_SHOWN})\b)(\w+(?: \w+)?) {_NOUN}\b")
_THING = re.compile(r"\b(?:the|that|those|my|our|an?) (?=(\w+)(?: (\w+))?)")
# Words of a question about any picture, which tell none from another.
_GENERAL = frozenset(
    terms("""
    photo photograph picture pic image shot snap upload one thing earlier previous last latest newest first second
    background foreground left right top bottom middle centre center corner side colour color main scene lighting
    weather caption word answer look see show sent send tell describe remember think take taken go going back near next
    like could would please many much anything anybody something whole bit another detail notice
    """)
)


def _plain(text: str) -> str:
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return " ".join(bare.casefold().replace("-", " ").split())


def _number(word: str) -> int:
    if digits := re.match(r"[0-9]+", word):
        return int(digits[0])
    lists = (_ORDINALS, _CARDINALS, _CHINESE)
    return next((place for names in lists for place, name in enumerate(names, 1) if re.fullmatch(name, word)), 0)


def places_named(question: str, pictures: int) -> set[int]:
    """The numbers, from 1, of the pictures that it names by their place among this many."""
    text, places = _plain(question), set()
    for pattern, sign, offset in _PLACES:
        for found in re.finditer(pattern, text):
            word = next(filter(None, found.groups()), "")
            place = sign * _number(word) + offset
            places.add(place if place > 0 or sign > 0 else pictures + 1 + place)
        text = re.sub(pattern, ",", text)
    return places & set(range(1, pictures + 1))


def content_named(question: str) -> str | None:
    """ "the kite", from "the one with the kite" or "the kite photo"."""
    text = _plain(question)
    if found := _DESCRIBED.search(text):
        return " ".join(found[1].split()[:5])
    found = _NAMED.search(text)
    return f"the {found[1]}" if found and not re.search(_NTH, found[1]) else None


def picture_query(question: str) -> str:
    """What it says of a picture's content, if anything. The rest of a question only blurs the match."""

    def telling(words: Iterable[str]) -> str:
        return " ".join(word for word in words if set(terms(word)) - _GENERAL)

    text = _plain(question)
    things = [telling(found) for found in _THING.findall(text) if telling(found[:1])]
    named = telling((content_named(question) or "").split()) or " and ".join(things[:_MOST_THINGS])
    phrase = named or telling(text.split()[-_MOST_WORDS:])
    return phrase and f"a photo of {phrase[-_MOST_CHARACTERS:]}"
