"""CIDEr-D (Vedantam et al., 2015, section 8), with the tokens and the values of the COCO caption scorers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from camvr.data import Prediction
from camvr.metrics.measured import Item, Measured, MetricOptions, scorable
from camvr.metrics.tokens import CHARACTER, fold, is_unspaced, pattern, space_characters
from camvr.plumbing.errors import InputError

_ORDERS = 4
_SIGMA = 6.0
_NO_WEIGHT = 1e-9
_MIX = np.uint64(0x9E3779B97F4A7C15)  # a million n-grams share one of these 64-bit codes once in 40 million sets
_PAIRS_AT_ONCE = 2**14
_TOKENIZATION = "Penn Treebank words; characters in scripts without spaces"

_BEYOND_PTB = pattern(rf"{CHARACTER}|\p{{L}}\p{{M}}|[\u0964\u060c\u061f\u06d4\u3002]")
_OTHER_PUNCTUATION = pattern(r"(?![ -~])\p{P}")
_UNSPACED_WORD = pattern(r"[\p{L}\p{M}\p{N}]+")

# The Penn Treebank rules.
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
    re.compile(rule if "(?P<token>" in rule else f"(?P<token>{rule})")
    for rule in (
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
    """Penn Treebank tokens as the COCO caption scorers make them: lower case, with most punctuation removed.

    URLs, markup and rare abbreviations may be split otherwise. Each text is read alone, on purpose: the Java tokeniser
    reads all as one file, where a carriage return shifts the later ones to the wrong items.
    """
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


def _tokenize_any_script(text: str) -> tuple[str, ...]:
    """Penn Treebank rules see one word in a Chinese sentence, and cut a Hindi word at each vowel sign."""
    if text.isascii() or not _BEYOND_PTB.search(text):
        return tokenize(text)
    pieces = _OTHER_PUNCTUATION.sub(" ", space_characters(fold(text))).split()
    runs = groupby(pieces, str.isascii)
    return tuple(
        chain(
            *(
                tokenize(" ".join(own)) if plain else _UNSPACED_WORD.findall(" ".join(own).lower())
                for plain, own in runs
            )
        )
    )


class _Texts(NamedTuple):
    """An entry is one n-gram of one text. Entries are sorted by text, and then by n-gram."""

    lengths: np.ndarray  # (texts,), in words
    codes: np.ndarray  # (n-grams,), sorted
    text: np.ndarray  # (entries,)
    gram: np.ndarray  # (entries,)
    order: np.ndarray  # (entries,), from 0
    repeats: np.ndarray  # (entries,)

    def entries_of(self, texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All the entries of these texts, and for each the place of its text among them."""
        starts, ends = np.searchsorted(self.text, [texts, texts + 1])
        owner = np.repeat(np.arange(len(texts)), ends - starts)
        return np.arange(len(owner)) + (ends - np.cumsum(ends - starts))[owner], owner


def _numbered(items: Sequence[str], numbers: dict[str, int]) -> np.ndarray:
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], dtype=int)


def _look_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`keys` are sorted. One that is absent has the value 0."""
    places = np.searchsorted(keys, wanted)
    return np.append(values, 0)[places] * (np.append(keys, keys.dtype.type(0))[places] == wanted)


class CiderD:
    """A word weighs by its rarity among these references, so scores compare only within one set."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self.log_size, self._words, numbers = math.log(len(references)), dict[str, int](), dict[str, int]()
        said = _numbered(list(chain.from_iterable(references)), numbers)
        texts = self._read(list(numbers))
        entries, owner = texts.entries_of(said)
        item = np.repeat(np.arange(len(references)), list(map(len, references)))[owner]
        holders = np.sort(texts.gram[entries] * len(references) + item)
        self._codes = texts.codes
        self._log_documents = np.log(np.bincount(holders[np.diff(holders, prepend=-1) > 0] // len(references)))

    def _read(self, texts: Sequence[str]) -> _Texts:
        tokens = list(map(_tokenize_any_script, texts))
        lengths = np.array(list(map(len, tokens)), dtype=int)
        words = _numbered(list(chain.from_iterable(tokens)), self._words).astype(np.uint64) + 1
        text, code, parts = np.repeat(np.arange(len(texts)), lengths), words, []
        for order in range(_ORDERS):
            is_whole = text[order:] == text[: len(code)]
            parts.append((code[is_whole], text[order:][is_whole], np.full(is_whole.sum(), order)))
            code = code[:-1] * _MIX + words[order + 1 :]
        code, text, orders = map(np.concatenate, zip(*parts, strict=True))
        codes, gram = np.unique(code, return_inverse=True)
        _, first, count = np.unique(text * len(codes) + gram, return_index=True, return_counts=True)
        return _Texts(lengths, codes, text[first], gram[first], orders[first], count)

    def _similarities(self, texts: _Texts, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        """For pairs of texts, the sum over the orders of the clipped cosine, less the penalty for unequal lengths."""
        weights = texts.repeats * (self.log_size - _look_up(self._codes, self._log_documents, texts.codes))[texts.gram]
        vector = texts.text * _ORDERS + texts.order
        norms = np.sqrt(np.bincount(vector, weights**2, minlength=len(texts.lengths) * _ORDERS))
        inverse, keys, sums = 1 / np.where(norms > 0, norms, np.inf), texts.text * len(texts.codes) + texts.gram, []
        for start in range(0, len(ours), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            own, pair = texts.entries_of(ours[block])
            beside = theirs[block][pair]
            other = _look_up(keys, weights, beside * len(texts.codes) + texts.gram[own])
            scale = inverse[vector[own]] * inverse[beside * _ORDERS + texts.order[own]]
            sums.append(np.bincount(pair, np.minimum(weights[own], other) * other * scale, len(ours[block])))
        lengths = texts.lengths.clip(min=1)  # the scorers count a text's length in bigrams
        return np.concatenate(sums) * np.exp(-((lengths[ours] - lengths[theirs]) ** 2) / (2 * _SIGMA**2))

    def scores(self, candidates: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
        """Each candidate against its references. Answers repeat a great deal, so equal pairs are worked out once."""
        numbers, sizes = dict[str, int](), list(map(len, references))
        item = np.repeat(np.arange(len(candidates)), sizes)
        ours, theirs = _numbered(candidates, numbers)[item], _numbered(list(chain.from_iterable(references)), numbers)
        pairs, place = np.unique(ours * len(numbers) + theirs, return_inverse=True)
        similarities = self._similarities(self._read(list(numbers)), *np.divmod(pairs, len(numbers)))
        return 10 / _ORDERS * np.bincount(item, similarities[place]) / sizes

    def __call__(self, candidate: str, references: Sequence[str]) -> float:
        return float(self.scores([candidate], [references])[0])


def require(rows: Sequence[Prediction], options: MetricOptions) -> None:
    if sum(bool(row.references) for row in rows) == 1:
        raise InputError("CIDEr weighs words by their rarity in the set, so one turn always scores 0. Give it more.")


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    # Turns without an answer still weigh the words, so that runs on the same data share their weights.
    corpus = [row.references for row in rows if row.references]
    if not (rows := scorable(rows)):
        return Measured({"cider": []})
    references = [row.references for row in rows]
    # In the same pass, each reference as if it were the answer.
    candidates = [*(row.prediction for row in rows), *chain.from_iterable(references)]
    scores = CiderD(corpus).scores(candidates, references + [texts for texts in references for _ in texts])
    firsts = np.cumsum([len(rows), *map(len, references[:-1])])
    ceiling = float(np.maximum.reduceat(scores, firsts).mean())
    details = {"variant": "CIDEr-D", "tokenization": _TOKENIZATION, "ceiling": ceiling, "idf_turns": len(corpus)}
    if ceiling < _NO_WEIGHT:
        note = "cider is not given: no word tells these turns' references apart, so every answer would score 0."
        return Measured({"cider": []}, details=details, note=note)
    note = (
        f"cider is CIDEr-D, with word weights from all {len(corpus):,} turns. Its ceiling here, for answers that "
        f"equal their best reference, is {100 * ceiling:.1f}."
    )
    if any(map(is_unspaced, candidates)):
        note += " In scripts without spaces, each character is a token."
    return Measured({"cider": list(map(Item, rows, scores[: len(rows)].tolist()))}, details=details, note=note)
