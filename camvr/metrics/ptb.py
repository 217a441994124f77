"""Penn Treebank tokens as the COCO caption scorers make them: lower case, with most punctuation removed."""

import re
import unicodedata
from functools import lru_cache

_LETTER, _ALNUM, _APOSTROPHE = r"[^\W\d_]", r"[^\W_]", "['\u2019]"
_WORD = rf"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*"
_CLITIC = rf"{_APOSTROPHE}(?i:[smd]|re|ve|ll)"
_PART = rf"(?:[dDoOlL]{_APOSTROPHE}{_ALNUM})?{_ALNUM}+"
_SLASHED = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_ABBREVIATIONS = (
    "mr mrs ms dr drs prof profs sen rep gov gen col lt maj sgt cpl pvt capt adm rev hon pres lieut messrs mt ft st "
    "ste ave blvd rd jr sr bros esq etc al seq vs cf inc co cos corp ltd plc dept univ assn intl bldg tel est ext sq "
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri calif colo conn fla mich minn"
)
_SENTENCE_STARTS = (
    "A About According Additionally After An As At But Earlier He Her Here However If In It Last Many More Now Once "
    "One Other Our She Since So Some Such That The Their Then There These They This We What When While Yet You"
)

# The longest match wins, and of equals the first. Text after the group `token` counts for length, and is read again.
_RULES = [
    re.compile(pattern if "(?P<token>" in pattern else f"(?P<token>{pattern})")
    for pattern in (
        r"(?i:(?P<token>can(?=not)|gon(?=na)|wan(?=na)|got(?=ta)|lem(?=me)|gim(?=me))(?:not|na|ta|me))",
        rf"(?P<token>{_WORD}){_CLITIC}",
        rf"(?P<token>[A-Za-z]*[A-MO-Za-mo-z])[nN]{_APOSTROPHE}[tT]",
        _WORD,
        rf"(?:{_CLITIC}|[nN]{_APOSTROPHE}[tT])(?![A-Za-z])",
        rf"{_APOSTROPHE}(?:n{_APOSTROPHE}|n\b|em\b|[2-9]0s|till?\b|cause\b|\d\d(?!\S))",
        rf"(?i:dunkin|somethin|ol|[ldj]){_APOSTROPHE}|[yY]{_APOSTROPHE}(?={_LETTER})",
        rf"[A-HJ-XZn]{_APOSTROPHE}{_LETTER}{{2,}}|{_LETTER}+[aeiouy]{_APOSTROPHE}[aeiouA-Z]{_LETTER}*",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}|(?:\d{1,4}[- ])?\d{1,4}/\d{1,4}",
        rf"{_PART}(?:[-_\u2010\u2011]{_PART})*",
        r"[A-Za-z0-9][A-Za-z0-9.,]*(?:-[A-Za-z0-9]+)+|(?i:pro-|anti-)",
        rf"{_SLASHED}(?:/{_SLASHED}){{1,2}}",
        r"[A-Z]+(?:[+&][A-Z]+)+|[A-Z]*\$|[Cc]\+\+|[CcFf]#",
        rf"(?P<token>[A-Za-z])\. (?:{'|'.join(_SENTENCE_STARTS.split())})(?!\S)",
        r"[A-Za-z](?:\.[A-Za-z])*\.",
        r"(?P<token>'[tT])(?:is|was)",
        rf"(?i:(?:{'|'.join(_ABBREVIATIONS.split())})\.|(?:no|nos|fig|figs|pp|ca)\.(?= ?\d))",
        rf"{_ALNUM}+\.(?=[,;:])",
        r"https?://[^\s\"<>|()]+[^\s\"<>|.!?(){},-]|[A-Za-z0-9][\w.+-]*@[\w-]+(?:\.[\w-]+)*",
        rf"#{_LETTER}+|@[A-Za-z_]\w*|</?[A-Za-z][\w:.-]* ?/?>",
        r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]](?![A-Za-z])",
        r"\.{3,}|-+|[?!]+|\*+|_+|#+|@+|<<|>>|''|\S",
    )
]
# Shortcuts for what no rule would read otherwise.
_LETTERS = r"(?!(?i:cannot|gonna|wanna|gotta|lemme|gimme))[A-Za-z]+"
_PLAIN = re.compile(rf"{_LETTERS}(?=,? |$)|,(?= )")
_ALL_PLAIN = re.compile(rf"(?:{_LETTERS}(?:,? |$))*+")
_RESPELLED = str.maketrans(
    {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
    | {"£": "#", "€": "$", "¢": "cents", "¼": "1/4", "½": "1/2", "¾": "3/4"}
)
# The scorers mean to remove brackets too, but look for them in upper case.
_REMOVED = re.compile(r"[.?!,:;'`\"\u2018\u2019\u201c\u201d\u00ab\u00bb\u2013\u2014\u2026]|''|\.{3,}|-{1,4}")
_LONGEST_TOKEN = 200  # bounds each rule's look ahead, so that time stays linear in a text without spaces


def _next_token(text: str, start: int) -> str:
    if plain := _PLAIN.match(text, start):
        return plain[0]
    matches = (rule.match(text, start, start + _LONGEST_TOKEN) for rule in _RULES)
    return max(filter(None, matches), key=re.Match.end)["token"]


@lru_cache(maxsize=2**16)
def tokenize(text: str) -> tuple[str, ...]:
    text, tokens, position = " ".join(text.replace("&amp;", "&").split()), [], 0
    if _ALL_PLAIN.fullmatch(text):
        return tuple(text.lower().replace(",", "").split())
    while position < len(text):
        token = _next_token(text, position)
        position += len(token)
        position += text.startswith(" ", position)
        is_unknown = len(token) == 1 and (token > "\uffff" or unicodedata.category(token)[0] in "CM")  # as emoji are
        if not (is_unknown or _REMOVED.fullmatch(token)):
            is_clitic = re.match("n?\u2019", token, re.IGNORECASE)
            tokens += (token.replace("\u2019", "'") if is_clitic else token).lower().translate(_RESPELLED).split()
    return tuple(tokens)
