"""Edits of a parse, so that the rules meet one shape for one meaning.

spaCy's models learned from news and the web, and misread captions and short answers in a few regular ways.
"""

from camvr.metrics.spice import lexicon
from camvr.metrics.spice.wordnet import WordNet
from camvr.metrics.spice.words import Word

_SINGULAR = ("a", "an", "one", "another")
_NOUN_MODIFIERS = ("det", "amod", "compound", "nmod", "nummod", "poss")


def _make_verb(word: Word, wordnet: WordNet) -> None:
    word.tag, word.lemma = "VB", [*wordnet.bases(word.text, "verb"), word.text][0]


def _mend_verb_read_as_noun(word: Word, wordnet: WordNet) -> None:
    """As "jumps" in "a dog jumps" and "surfing" in "a man surfing", both read as compound nouns."""
    if not word.is_noun or word.role == "compound":
        return
    is_inflected = bool(wordnet.bases(word.text, "verb"))
    if word.dependents("nsubj") and (is_inflected or wordnet.has(word.text, "verb")):
        _make_verb(word, wordnet)
        return
    before = [child for child in word.children if child.position == word.position - 1 and child.is_noun]
    if not before or not is_inflected or before[0].role not in _NOUN_MODIFIERS:
        return
    modifiers = [child for child in word.dependents(*_NOUN_MODIFIERS) if child is not before[0]]
    disagrees = word.text.endswith("s") and any(one.text in _SINGULAR for one in modifiers + before[0].children)
    is_participle = word.text.endswith("ing") and not word.head and word.dependents("prep", "dobj")
    if disagrees or is_participle:
        _make_verb(word, wordnet)
        for modifier in modifiers:
            modifier.attach(before[0], modifier.role)
        before[0].attach(word.head, word.role)
        word.attach(before[0], "acl")


def _mend_noun_read_as_other(word: Word, wordnet: WordNet) -> None:
    """As "building" in "a building" and "stand" in "on a stand"."""
    is_noun_phrase = word.dependents("det", "poss") or word.role in ("pobj", "dobj", "nsubj")
    is_open_class = word.is_verb or word.tag == "JJ"
    if is_noun_phrase and is_open_class and not word.dependents("nsubj", "aux"):
        lemmas = [word.text] if wordnet.has(word.text, "noun") else wordnet.bases(word.text, "noun")
        if lemmas:
            word.tag, word.lemma = "NN", lemmas[0]


def _mend_adjective(word: Word, wordnet: WordNet) -> None:
    """A colour, a side, or "long" in "long sleeves" is an attribute, but for "an orange" and "on the left"."""
    is_thing = word.role in ("pobj", "dobj") or (word.text == "orange" and word.dependents("det"))
    is_adjective = word.text in lexicon.HUES or word.text in lexicon.WHEREABOUTS
    is_adjective |= word.is_noun and word.role in ("amod", "compound") and wordnet.has(word.text, "adj")
    if is_adjective and not is_thing and not word.dependents("pobj", "dobj"):
        word.tag, word.lemma = "JJ", word.text


def _of_phrase(word: Word, *prepositions: str) -> tuple[Word, Word] | None:
    for link in word.dependents("prep"):
        if link.text in prepositions and link.position == word.position + 1 and (nouns := link.dependents("pobj")):
            return link, nouns[0]
    return None


def _lift_quantified_noun(word: Word) -> None:
    if (word.lemma in lexicon.QUANTITIES or word.tag == "CD") and (phrase := _of_phrase(word, "of")):
        link, noun = phrase
        noun.replace(word, "nummod")
        for child in list(link.children):
            child.attach(noun, child.role)
        link.drop()
        word.tag, word.lemma = "CD", word.lemma if word.tag == "CD" else f"{word.lemma} of"


def _join_preposition(word: Word) -> None:
    """Make one word of "next to", and of "in front of"."""
    if word.text in lexicon.PREPOSITION_STARTS and (phrase := _of_phrase(word, "of", "to", "from")):
        start, lemma = word, f"{word.text} {phrase[0].text}"
    elif word.text in lexicon.PLACES and word.head and word.role == "pobj" and (phrase := _of_phrase(word, "of")):
        start, lemma = word.head, f"{word.head.text} {word.text} of"
        word.drop()
    else:
        return
    link, noun = phrase
    noun.attach(start, "pobj")
    link.drop()
    start.tag, start.role, start.lemma = "IN", "prep", lemma


def repair(words: list[Word], wordnet: WordNet) -> list[Word]:
    for word in words:
        _mend_noun_read_as_other(word, wordnet)
        _mend_verb_read_as_noun(word, wordnet)
        _mend_adjective(word, wordnet)
        if word.text in lexicon.PARTICLES or not any(map(str.isalnum, word.text)):
            word.tag = "X"
    for reshape in (_join_preposition, _lift_quantified_noun):
        for word in words:
            reshape(word)
    return words
