"""SPICE without Java: reads objects, attributes and relations off spaCy's dependency tree, and compares them.

"A man in a hat holding his cup" gives (man), (hat), (cup), (man, in, hat), (man, hold, cup) and (man, have, cup).
The rules were chosen by FACTUAL's development split, by agreement with the original's scores, and by how well
Flickr8k's references tell their own image from another. People's ratings had no part in that.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from camvr.metrics.spice import tree
from camvr.metrics.spice.graph import UNNAMED, Counts, Fact, Pair, Proposition, compare_by_kind, scene_graph
from camvr.metrics.spice.tree import Word, repair
from camvr.metrics.spice.wordnet import VERSION, WordNet

if TYPE_CHECKING:
    from spacy.tokens import Doc

RULES_VERSION = 1  # raise it with any change that moves scores

_SUBJECTS = ("nsubj", "nsubjpass")
_BEFORE_NOUN = ("amod", "compound", "nmod", "nummod")
_BATCH_SIZE = 128


def _first_conjunct(word: Word) -> Word:
    return next((one for one in word.ancestry() if one.role != "conj"), word)


def _heads_noun_phrase(word: Word) -> bool:
    first = _first_conjunct(word)
    is_in_modifier = first.role == "npadvmod" and first.head and first.head.role == "amod"  # "snow covered hill"
    return word.is_noun and first.role not in _BEFORE_NOUN and not is_in_modifier and not _is_anaphor(word)


def _is_anaphor(word: Word) -> bool:
    """A pronoun, or "one" as in "a red one" and not as a count."""
    if word.text == "one":
        return bool(word.dependents("det", "amod")) or word.role in _SUBJECTS
    return word.text in tree.PRONOUNS and word.role != "det"


def _is_linking(word: Word | None) -> bool:
    if word and word.lemma == "look":
        links = [*word.children, *(mark for clause in word.children for mark in clause.dependents("mark"))]
        return any(one.role == "acomp" or one.text == "like" for one in links)
    return bool(word and word.lemma in tree.LINKING_VERBS)


def _is_hedge(word: Word) -> bool:
    """As "tell", and "hard" in "hard to tell"."""
    if word.tag != "JJ":
        return word.lemma in tree.HEDGES and not word.is_noun
    nearby = [word, *word.children, *(word.head.dependents("xcomp") if word.head else ())]
    return any(one.lemma in tree.HEDGES for one in nearby)


def _is_setting(noun: Word) -> bool:
    """As "shirt" in "a man in a red shirt holding a cup": it says where or how, and does nothing itself."""
    first = _first_conjunct(noun)
    return bool(first.head and first.role == "pobj" and first.head.text in ("in", "on", "at"))


def _label(text: str, word: Word) -> str:
    """So that "is not black" does not match "black"."""
    is_denied = word.dependents("neg") or (word.head and _is_linking(word.head) and word.head.dependents("neg"))
    return f"not {text}" if is_denied else text


def _object(noun: Word) -> str:
    """What is said to be absent is not that object: "no trees", "I cannot see any trees", "it is not a tree"."""
    first = _first_conjunct(noun)
    verb = first.head if first.role in ("attr", "dobj") else None
    is_denied = verb and verb.lemma in ("be", "see") and verb.dependents("neg")
    is_absent = is_denied or any(one.text in ("no", "not") for one in first.dependents("det", "neg"))
    return f"no {noun.lemma}" if is_absent else noun.lemma


class _Reader:
    def __init__(self, words: list[Word]) -> None:
        # A caption's pronouns nearly always stand for its first noun: "a dog with a ball in its mouth".
        self.topic = next(filter(_heads_noun_phrase, words), None)

    def _name(self, word: Word) -> list[str]:
        if _heads_noun_phrase(word):
            return [_object(word)]
        if word.text in tree.RELATIVE_PRONOUNS:
            noun = next((one.head for one in word.ancestry() if one.role == "relcl"), None)
            return [_object(noun) if noun and _heads_noun_phrase(noun) else UNNAMED]
        if _is_anaphor(word) or word.tag == "CD":
            return [_object(self.topic) if self.topic and self.topic.position < word.position else UNNAMED]
        return []

    def _names(self, words: list[Word]) -> list[str]:
        return [name for word in words for one in word.with_conjuncts() for name in self._name(one)]

    def _bearers(self, word: Word) -> list[str]:
        """What a verb, an adjective or a preposition is said of."""
        is_action = False
        for one in word.ancestry():
            is_thing = one is not word and (_heads_noun_phrase(one) or _is_anaphor(one))
            if is_thing and not (is_action and _is_setting(one)):
                first = _first_conjunct(one)
                is_shared = is_action and first.role == "ROOT"  # "a man and a woman sitting"
                return self._names([first]) if is_shared else self._name(one)
            if subjects := one.dependents(*_SUBJECTS):
                return self._names(subjects)
            if one.dependents("expl") and word.role != "attr":
                return self._names(one.dependents("attr"))
            is_action |= one.role == "acl" and one.tag in ("VB", "VBG")
        return [UNNAMED]

    def _attributes(self, word: Word) -> list[Fact]:
        return [(bearer, _label(word.lemma, word)) for bearer in self._bearers(word)]

    def _relations(self, word: Word, relation: str, objects: list[str]) -> list[Fact]:
        return [(bearer, relation, other) for bearer in self._bearers(word) for other in objects if other != bearer]

    def _verb(self, verb: Word) -> list[Fact]:
        if verb.role in ("aux", "auxpass") or _is_linking(verb):
            return []
        if objects := self._names(verb.dependents("dobj")):
            return self._relations(verb, _label(verb.lemma, verb), objects)
        return [] if verb.lemma in ("do", "have") or verb.dependents("agent") else self._attributes(verb)

    def _preposition(self, word: Word) -> list[Fact]:
        objects, head = self._names(word.dependents("pobj")), word.head
        if head and word.role == "agent":  # the passive, turned round
            return [fact[::-1] for fact in self._relations(head, _label(head.lemma, head), objects)]
        if word.text == "like" and _is_linking(head):
            return []
        if head and head.is_verb and not _is_linking(head):
            return self._relations(word, _label(f"{head.lemma} {word.lemma}", head), objects)
        return self._relations(word, _label(word.lemma, word), objects)

    def read(self, word: Word) -> Iterator[Fact]:
        if _is_hedge(word) or _is_anaphor(word):
            return
        if _heads_noun_phrase(word):
            yield (_object(word),)
            yield from ((owner, "have", _object(word)) for owner in self._names(word.dependents("poss")))
        elif word.is_noun:
            # The "mountain" of "mountain trail" is also an object, which "a trail on a mountain" can match.
            yield from self._attributes(word)
            yield (word.lemma,)
        elif word.is_verb:
            yield from self._verb(word)
        elif word.dependents("pobj"):
            yield from self._preposition(word)
        elif word.tag.startswith(("JJ", "CD")):
            yield from self._attributes(word)


def read_facts(words: list[Word]) -> list[Fact]:
    """Each once, in the order of the words."""
    reader = _Reader(words)
    return list(dict.fromkeys(fact for word in words for fact in reader.read(word)))


def _normalize(text: str) -> str:
    """Case, spacing and the last full stop all sway the parser, and none is part of an answer's meaning."""
    return " ".join(text.encode(errors="replace").decode().lower().replace("\u2019", "'").split()).rstrip(" .!")


def _words_of(doc: "Doc") -> list[Word]:
    words = [Word(token.i, token.text, token.lemma_.lower(), token.tag_, token.dep_) for token in doc]
    for word, token in zip(words, doc, strict=True):
        if token.head.i != token.i:
            word.attach(words[token.head.i], word.role)
    return words


class Parser:
    """Scores pairs as `Original` does, with spaCy in the place of CoreNLP."""

    def __init__(self, model: Path, wordnet: WordNet) -> None:
        import spacy

        self.pipeline, self.wordnet = spacy.load(model, exclude=["ner"]), wordnet
        versions = f"spaCy {spacy.about.__version__}, en_core_web_sm {self.pipeline.meta['version']}, WordNet {VERSION}"
        self.name = f"camvr's rules version {RULES_VERSION} ({versions})"

    def parse(self, texts: Iterable[str]) -> dict[str, list[Fact]]:
        forms = {text: _normalize(text) for text in texts}
        distinct = sorted(set(forms.values()))  # so that the batches do not depend on the order of the turns
        docs = self.pipeline.pipe(distinct, batch_size=_BATCH_SIZE)
        shown = tqdm(docs, "Parsing for SPICE", len(distinct), leave=False, unit="text", disable=None)
        facts = {
            form: read_facts(repair(_words_of(doc), self.wordnet)) for form, doc in zip(distinct, shown, strict=True)
        }
        return {text: facts[form] for text, form in forms.items()}

    def compare(self, pairs: Sequence[Pair]) -> list[dict[str, Counts]]:
        facts = self.parse(text for said, references in pairs for text in (said, *references))

        def graph(*texts: str) -> list[Proposition]:
            return scene_graph((fact for text in texts for fact in facts[text]), self.wordnet.concept)

        return [compare_by_kind(graph(said), graph(*references)) for said, references in pairs]
