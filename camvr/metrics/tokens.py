"""The tokens that carry a short answer's meaning, in any script: its words, its numbers and its signs.

No dictionary is used. So "An Giang" passes for "Giang" and "a little milk" for "little milk", while "e-mail" fails for
"email". A point is always a decimal point, so 1.000 is 1, and 1,5 equals only itself.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import regex  # type: ignore[import-untyped]


def pattern(source: str) -> regex.Pattern:
    """Unlike those of `re`, these patterns know scripts and combining marks."""
    return regex.compile(source)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Bopomofo", "Yi", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_UNSPACED_SET = "".join(rf"\p{{{name}}}" for name in _UNSPACED_SCRIPTS) + r"\p{Line_Break=SA}\u30fc"

CHARACTER = rf"(?=[\p{{L}}\p{{Nl}}])[{_UNSPACED_SET}]\p{{M}}*"  # a letter of such a script, with its marks
LETTER = rf"(?![{_UNSPACED_SET}])[\p{{L}}\p{{Nl}}]\p{{M}}*"  # of any other

_CHARACTER = pattern(f"({CHARACTER})")
_INVISIBLE = pattern(r"[\p{Default_Ignorable_Code_Point}\u0640]")  # the last only stretches an Arabic word
_SAME_SIGNS = dict(zip("‘’ʼ׳״“”„‐‑‒–−⁄٫٬٪", "''''\"\"\"\"-----/.,%", strict=True))  # noqa: RUF001
_GROUPING_SPACE = pattern(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_GREEK_ACCENT = pattern(r"(?<=\p{Greek}\u0308?)\u0301")

# Before these a letter is a name, as in "vitamin A"; and after the next, "A" cannot be an article.
NAMED_BY_LETTER = words(
    "vitamin type plan grade class group hepatitis series model size gate block row column team figure point side"
)
_NEVER_AFTER_ARTICLE = words(
    "or and nor but is isnt was because since as so if then with which it the a an not no vs versus seems looks fits "
    "appears matches describes shows would could should might may must has does to in for of few plus minus"
)
# "A minor" is a key and "a little" an amount, unless they describe a noun other than these.
_CHANGED_BY_A = words("little major minor positive negative")
_KEPT_WITH_A = words("scale chord key triad sonata blood type bit more less while time money water by")
_VERSIONED = words("version v python release ios macos android ubuntu section chapter figure table")
_CASED_UNITS = words("mW mWh mV mJ mPa mHz mΩ Mb Gb Tb")  # in another case, each is another unit
# After a number, these are other units than in small letters: molar, siemens, tesla, henry, and mega for milli.
_UNIT_WITH_CAPITAL = re.compile(r"[fpn\u03bcmk]?[MSTH]|M[mgs]|Nm")

_MARKUP = pattern(r"(?s)(?<![\p{Latin}\d*_])(\*{1,3}|_{1,3}|`+)(?=[^\s*_`])(.{1,500}?)(?<=\S)\1(?![\p{Latin}\d])")
_LATEX = re.compile(r"(\$*)\\(?:boxed|text|textbf|mathrm)\{([^{}]*)\}\1")
_MATH = re.compile(r"(?<![\w$])(\$\$?)(?!\s)([^$]+)(?<!\s)\1(?![\d$])|\\[(\[](.{1,500}?)\\[)\]]")
# No number of its own starts with a zero. That tells (1,000) from a point, and "1 000" from two numbers.
_TUPLE = re.compile(r"[\[(](?:-?(?!0\d)[\d.]+,)+-?(?!0\d)[\d.]+[\])]")
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])(?<!\d )[1-9]\d{0,2}(?=(?: \d{3})* 0)(?: \d{3})+(?! ?\d)")
_RESPELLED = {"!=": "≠", "<=": "≤", ">=": "≥", "&": " and ", "''": '"'}
_TOKEN = pattern(
    r"(?P<number>(?:\d+|(?<![\w.])(?=\.\d))(?:[.,:]\d+)*(?:[eE][-+]?\d+)?)"
    r"|(?P<initials>\p{Latin}(?:\.\p{Latin})+(?!\p{L}))"
    rf"|(?P<word>(?:(?<![^\s(])\.)?(?:{LETTER})+(?:'(?:{LETTER})+)*|{CHARACTER})"
    r"|\S\p{M}*"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?")
_DECIMAL = re.compile(r"(\d*)\.(\d+)")
_FORMULA = re.compile(
    r"[\w)] ?[+*/^=\u00d7\u00f7] ?[\w(]|\d ?- ?[\d(]|[\[(] ?-?[\d.]+, ?-?[\d.]+ ?[\])]|\(\d[\d,.]*\)\d"
    r"|(?<![^\W\d])(?:[A-Za-z]-[A-Za-z]\b|[a-z] ?- ?(?:[b-z]\b|\d))"
)
_TAKES_PRIME = pattern(r"(?:\d|(?<![\p{L}\p{M}'])[\p{Latin}\p{Greek}])['\"]*$")
_SIGNED_ZERO = re.compile(r"-0(?:\.0+)?(?![.,:]?\d)")
_MEANINGFUL = frozenset("#%@/\\*‰‱§†‡′")  # noqa: RUF001
_LATIN = pattern(r"[\p{Latin}\d\p{Sc}]")


class Token(NamedTuple):
    text: str
    before: str  # the signs and spaces between it and the last token
    after: str
    written: str  # in its own case


@cache
def _plain(sign: str) -> str:
    """As NFKC, which alone would turn 10² into 102 and 1½ into 11/2."""
    if sign.isdecimal():
        return str(int(sign))
    form = unicodedata.decomposition(sign)
    if form.startswith("<super>"):
        return sign
    plain = " " * form.startswith("<fraction>") + unicodedata.normalize("NFKC", sign)
    return "".join(_SAME_SIGNS.get(one, one) for one in plain)


def fold(text: str) -> str:
    """One spelling for what differs only in its encoding, its width, its kind of digits or its typography."""
    if text.isascii():
        return text
    text = _GROUPING_SPACE.sub(",", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", "".join(map(_plain, text)))


def lower(text: str) -> str:
    return text.lower().replace("i\u0307", "i").replace("\u03c2", "\u03c3")  # a dotted capital I, and a final sigma


def capitals(text: str) -> str:
    """They have no ß, no dotless i and no Greek accent."""
    return unicodedata.normalize("NFC", _GREEK_ACCENT.sub("", unicodedata.normalize("NFD", lower(text).upper())))


def needs_capitals(one: str, other: str) -> bool:
    """A text in capitals may have lost what tells small letters apart, so the two compare only as capitals."""
    return (one.isupper() or other.isupper()) and not (one + other).isascii()


def is_unspaced(text: str) -> bool:
    return not text.isascii() and bool(_CHARACTER.search(text))


def space_characters(text: str) -> str:
    """Without a dictionary for each language, a character is the one unit that can be told for certain."""
    return _CHARACTER.sub(r" \1 ", text)


def _number(text: str, last: str) -> list[str]:
    if _GROUPED.fullmatch(text):
        text = text.replace(",", "")
    elif text.count(",") > 1:
        return text.split(",")
    if decimal := _DECIMAL.fullmatch(text):
        fraction = decimal[2].rstrip("0")
        if not (fraction and last in _VERSIONED):  # Python 3.10 is not 3.1
            text = (decimal[1] or "0") + f".{fraction}" * bool(fraction)
    return [text.lower()]


def _word(text: str, last: str) -> str:
    if text in _CASED_UNITS or (last[-1:].isdigit() and _UNIT_WITH_CAPITAL.fullmatch(text)):
        return text
    return lower(text).replace("n't", "nt")


def _counts(text: str, at: int, is_formula: bool) -> bool:
    """Whether the sign at this place can change the meaning."""
    sign, left, right = text[at], text[max(at - 1, 0) : at], text[at + 1 : at + 2]
    near_left, near_right = text[max(at - 3, 0) : at].rstrip()[-1:], text[at + 1 : at + 4].lstrip()[:1]
    if not near_left and _SIGNED_ZERO.match(text, at):
        return False
    if sign == "-":
        if left.isalnum() and right.isalnum():  # a hyphen, but for a range, a difference, or a sign with no space
            is_algebra = left.isalpha() and not text[max(at - 2, 0) : at - 1].isalpha() and is_formula
            return is_algebra or (right.isdigit() and (left.isdigit() or is_unspaced(left)))
        if left.strip() or right.strip():
            return "-" not in (left, right)
        return is_formula or (near_right.isdigit() and not near_left.isalpha()) or len(near_left + near_right) == 1 < at
    if sign == "+":
        return not (right.isdigit() and not near_left)
    if sign in "'\"":  # feet, inches or a prime, unless it closes a quote
        lead = text[max(at - 200, 0) : at]
        return bool(_TAKES_PRIME.search(lead)) and not re.search(rf"(?<!\w){sign}\S", lead)
    if sign in "()[]{}":
        return is_formula
    if sign in "*\u2022" and not near_left and right == " ":  # a bullet
        return False
    return sign in _MEANINGFUL or unicodedata.category(sign)[0] in "SNM"


def _unmarked(text: str) -> str:
    text = _LATEX.sub(r"\2", _LATEX.sub(r"\2", fold(text)))
    text = _MARKUP.sub(r"\2", _MARKUP.sub(r"\2", _MATH.sub(r"\2\3", text)))
    text = _TUPLE.sub(lambda found: found[0].replace(",", ", "), text)
    text = _SPACED_THOUSANDS.sub(lambda found: found[0].replace(" ", ","), text)
    for written, meant in _RESPELLED.items():
        text = text.replace(written, meant)
    return text.strip()


@lru_cache(maxsize=2**16)
def read_tokens(text: str) -> tuple[Token, ...]:
    """With their articles."""
    text, found = _unmarked(text), list[tuple[str, int, int]]()
    is_formula = bool(_FORMULA.search(text))
    for match in _TOKEN.finditer(text):
        last = found[-1][0] if found else ""
        if match["number"]:
            texts = _number(match[0], last)
        elif match["initials"] or match["word"]:
            texts = [_word(match["word"] or match[0].replace(".", ""), last)]
        else:
            texts = [match[0].replace("\u2032", "'")] if _counts(text, match.start(), is_formula) else []
        found += [(one, match.start(), match.end()) for one in texts if one]
    ends, starts = [0, *(end for *_, end in found)], [*(start for _, start, _ in found), len(text)]
    return tuple(
        Token(one, text[ends[index] : start], text[end : starts[index + 1]], text[start:end])
        for index, (one, start, end) in enumerate(found)
    )


def _is_article(tokens: Sequence[Token], index: int) -> bool:
    token = tokens[index]
    if token.text not in ("a", "an", "the") or index + 1 == len(tokens):
        return False
    last, following = tokens[index - 1] if index else None, tokens[index + 1]
    if not re.fullmatch(r" +[\"']?", token.after) or not _LATIN.match(following.text):
        return False
    if token.text != "a":
        return True
    if following.text in _NEVER_AFTER_ARTICLE or (len(following.text) == 1 and following.text.isalpha()):
        return False
    if following.text in _CHANGED_BY_A:
        noun = tokens[index + 2].text if index + 2 < len(tokens) and following.after == " " else ""
        if not noun.isalpha() or noun in _NEVER_AFTER_ARTICLE | _KEPT_WITH_A:
            return False
    if last is None or token.before.strip(" ") not in ("", ","):
        return True
    is_capital_for_a_reason = token.written == "A" and not following.written[0].isupper()
    is_attached = not token.before or last.text in NAMED_BY_LETTER | {"option", "choice", "letter"}
    return not (is_capital_for_a_reason or is_attached)


@lru_cache(maxsize=2**16)
def content_tokens(text: str) -> tuple[Token, ...]:
    """Without the English articles. What stood before an article stands before its noun."""
    tokens, kept, carried = read_tokens(text), [], ""
    for index, token in enumerate(tokens):
        if _is_article(tokens, index):
            carried += token.before
        else:
            kept.append(token._replace(before=carried + token.before))
            carried = ""
    return tuple(kept)


def normalize(text: str) -> str:
    """A text that is nothing but punctuation stays as it is."""
    return " ".join([token.text for token in content_tokens(text)] or fold(text).split())


def same_text(one: str, other: str) -> bool:
    if normalize(one) == normalize(other):
        return True
    if needs_capitals(one, other) and capitals(normalize(one)) == capitals(normalize(other)):
        return True
    # Case can hide whether "A" is an article.
    first, second = (" ".join(token.text for token in read_tokens(text)) for text in (one, other))
    return bool(first) and first == second
