"""The English that CCS knows without a model: plain spelling, sentences, topic words, colours and numbers."""

import re
import unicodedata

AUXILIARY = r"(?:is|are|was|were|am|do|does|did|can|could|would|will|should|might|has|have|had)"
QUESTION_WORD = r"(?:what|which|who|whose|where|when|why|how)"
PREPOSITION = (
    r"(?:in|on|at|by|with|without|near|next|under|over|above|below|behind|beside|from|for|to|into|inside|outside)"
)
PICTURE = r"(?:picture|photo|photograph|image|pic|scene|shot|frame)"
NEGATION = re.compile(r"\b(?:no|not|none|nothing|nobody|never|neither|without)\b")

_MAX_SENTENCE_WORDS = 60  # two of these fit any NLI model's input
_NUMBER_NAMES = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {name: str(number) for number, name in enumerate(_NUMBER_NAMES.split())}
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child", "buses": "bus"}
_SPELLINGS = {
    r"\b(?:can'?t|cannot)\b": "can not",
    r"\bwon't\b": "will not",
    r"\b(is|are|was|were|do|does|did|could|would|should|has|have)n'?t\b": r"\1 not",
    r"\b(it|he|she|that|there|what|who|where|how)'s\b": r"\1 is",
    r"\bi'?m\b": "i am",
    r"'re\b": " are",
    r"\bi'd\b": "i would",
    r"\bcolour": "color",
    r"\bgrey": "gray",
    r"\bno[ -](?:one|1)\b": "nobody",
    r"[*`\"\u201c\u201d]": "",
}
_COLOR = (
    r"(?:black|white|gray|silver|gold|golden|red|orange|yellow|green|blue|purple|violet|pink|brown|tan|beige|cream"
    r"|maroon|burgundy|navy|teal|turquoise|cyan|magenta|mauve|lavender|ivory|khaki|olive|peach|blonde?|bronze)"
)
_VALUES = {
    "color": re.compile(rf"\b{_COLOR}\b(?:(?:,? and |,? or |, | ?[/&-] ?| ){_COLOR}\b)*"),
    "count": re.compile(r"\b\d+\b(?:(?: or | to | ?- ?)\d+\b)?"),
}
_FUNCTION_WORD = re.compile(
    rf"{AUXILIARY}|{QUESTION_WORD}|{PICTURE}|in|on|at|by|with|from|for|to|of|as|about|and|or|but|if|so|than|then"
    r"|a|an|the|this|that|these|those|there|here|it|its|i|me|my|we|you|your|he|him|his|she|her|they|them|their|s"
    r"|be|been|being|any|some|no|not|yes|very|really|just|only|also|too|still|again|now|around|all|many|much|kind|type|breed"
    r"|see|seen|visible|tell|say|looks?|like|seems?|appears?|think|shown?|shows|true|out|taken"
)


def plain(text: str) -> str:
    """Lower case, with contractions spelled out and small numbers in digits."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return re.sub(r"[a-z]+", lambda word: _DIGITS.get(word[0], word[0]), text)


def sentences(text: str) -> list[str]:
    """Plain sentences with their end marks. An overlong one is split into several, not cut."""
    found = []
    for sentence in re.split(r"(?<=[.?!])\s+|\s*\n\s*", text):
        tokens = plain(sentence).split()
        found += [" ".join(tokens[at : at + _MAX_SENTENCE_WORDS]) for at in range(0, len(tokens), _MAX_SENTENCE_WORDS)]
    return [sentence for sentence in found if words(sentence)]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def bare(text: str) -> str:
    return text.strip(" .,;:!?-\u2013\u2014")


def topic(text: str) -> frozenset[str]:
    """The words that say what a plain text is about."""
    return frozenset(word for word in words(text) if not _FUNCTION_WORD.fullmatch(word))


def singular(word: str) -> str:
    return _IRREGULAR.get(word) or re.sub(
        r"(?<=\w\w[^sui])s$|(?<=ch|sh|ss)es$", "", re.sub(r"(?<=\w\w)ies$", "y", word)
    )


def share_a_word(first: frozenset[str], second: frozenset[str]) -> bool:
    """Singular and plural count as one."""
    return not set(map(singular, first)).isdisjoint(map(singular, second))


def values(sort: str, text: str) -> list[str]:
    """The colours or the counts in a plain text. "black and white" is one value, as is "2 or 3"."""
    return _VALUES[sort].findall(text) if sort in _VALUES else []


def as_sentence(text: str) -> str:
    """Written as the sentences that NLI models are trained on."""
    text = " ".join(bare(text).split())
    return f"{text[:1].upper()}{text[1:]}."
