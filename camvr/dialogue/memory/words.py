"""Exact words, which find the names and numbers that embeddings blur."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import regex  # type: ignore[import-untyped]
import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_STOPWORDS = frozenset(STOPWORDS_EN_PLUS)
_SPEAKER = re.compile(r"\s*(?:[\[(][^\])]{1,40}[\])]\s*)?([^\n:\uff1a.?!]{1,30})(?::\s|\uff1a)")  # "[9:05] Ana: "
# A number, or a run of capitalised words that does not open its sentence.
_VALUE = regex.compile(r"\w*\d(?:\w|[:.,/-]\d)*|(?<=[\w,;]\h)(?!I\b)\p{Lu}\w*(?:\h(?!I\b)\p{Lu}\p{L}*\b)*")
_SPARE_TERMS = 1  # for what a statement is about, which its correction need not say again
_K1, _B = 1.5, 0.75
_stem = Stemmer.Stemmer("english").stemWord


def terms(text: str) -> list[str]:
    """Stemmed words. A script without spaces gives its characters, alone and in pairs."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    spaced = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in folded)
    found = []
    for run, word in re.findall(rf"([{_UNSPACED}]+)|([^\s{_UNSPACED}]+)", spaced):
        found += [*run, *map("".join, pairwise(run))] if run else [_stem(word)] * (word not in _STOPWORDS)
    return found


def speaker_terms(text: str) -> frozenset[str]:
    """Of the name that a line of a transcript begins with, if it does."""
    return frozenset(terms(found[1]) if (found := _SPEAKER.match(text)) else ())


def _values(text: str) -> set[str]:
    return {value.casefold() for value in _VALUE.findall(text)}


def says_more(statement: str, correction: str) -> bool:
    """Whether a correction leaves some of a statement standing: it brings fewer numbers and names, or fewer words."""
    values, words = (_values(statement), _values(correction)), (set(terms(statement)), set(terms(correction)))
    return len(values[0]) > len(values[1]) or len(words[0]) > len(words[1]) + _SPARE_TERMS


def _counts(wanted: Sequence[Mapping[str, int]], texts: Sequence[Mapping[str, int]]) -> tuple[np.ndarray, np.ndarray]:
    """How often each of `wanted`, and each of `texts`, has each term that is wanted."""
    columns = {term: column for column, term in enumerate(dict.fromkeys(term for own in wanted for term in own))}
    counts = np.zeros((len(wanted) + len(texts), len(columns)), dtype=np.float32)
    for row, own in enumerate([*wanted, *texts]):
        for term in own.keys() & columns.keys():
            counts[row, columns[term]] = own[term]
    return counts[: len(wanted)], counts[len(wanted) :]


def bm25(questions: Sequence[Counter[str]], texts: Sequence[Counter[str]]) -> np.ndarray:
    """Lucene's, as a share of the most that each question could score, (questions, texts).

    bm25s would index every text again for each one that is added.
    """
    asked, found = _counts(questions, texts)
    holders, lengths = (found > 0).sum(axis=0), np.array([own.total() for own in texts])
    weights = asked * np.log1p((len(texts) - holders + 0.5) / (holders + 0.5))
    saturated = found / (found + _K1 * (1 - _B + _B * lengths / (lengths.mean() or 1))[:, None])
    return weights @ saturated.T / weights.sum(axis=1, keepdims=True).clip(min=1e-6)


def rare_in_common(texts: Sequence[Counter[str]], new: int) -> np.ndarray:
    """What each of the last `new` texts shares with each text, (new, texts). A word that k texts had before is 1/k."""
    later, found = (counts > 0 for counts in _counts(texts[-new:], texts))
    before = (found.cumsum(axis=0) - found)[-new:]
    return np.log1p((later / before.clip(min=1)) @ found.T)
