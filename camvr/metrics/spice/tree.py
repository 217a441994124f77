"""A dependency tree with spaCy's English labels, edited so that the rules meet one shape for one meaning."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from camvr.metrics.spice.wordnet import WordNet
from camvr.metrics.tokens import words as word_set

_SINGULAR = ("a", "an", "one", "another")
_NOUN_MODIFIERS = ("det", "amod", "compound", "nmod", "nummod", "poss")

# The attributes that the original counts in its sub-scores. It has no digits, which answers often use.
COLORS = word_set(
    "beige black blue brown cream dark gray green grey light maroon orange pink purple red violet white yellow"
)
COUNTS = word_set("one two three four five six seven eight nine ten 1 2 3 4 5 6 7 8 9 10")
SIZES = word_set(
    "baby beefy big bony boundless brawny broad bulky chunky colossal compact corpulent cosmic cubby curvy elfin "
    "emaciated endless enormous epic expansive extensive fat fleshy full-size gargantuan gaunt giant gigantic grand "
    "great heavy hefty huge hulking illimitable immeasurable immense infinitesimal lanky large lean life-size "
    "limitless little mammoth massive meager measly microscopic mini miniature minuscule minute narrow obese outsized "
    "oversize overweight paltry petite pint-size plump pocket-size portly pudgy puny rotund scanty scraggy scrawny "
    "short sizable skeletal skimpy skinny slender slim small squat stocky stout strapping sturdy tall teensy teeny "
    "teeny-weeny thick thickset thin tiny titanic towering trifling trim tubby undersized underweight unlimited vast "
    "wee whopping wide"
)

# Words that a tagger takes for nouns or verbs, and that are nearly always attributes.
HUES = (COLORS - word_set("cream light")) | word_set("gold silver tan")
WHEREABOUTS = word_set("indoors inside left outdoors outside right")

# "A group of people" is about people.
QUANTITIES = word_set("all both bunch couple crowd dozen few flock group herd kind lot many number pair several some")
QUANTITIES |= word_set("most pack plenty set sort type variety")
# "In front of" is one preposition.
PLACES = word_set("back front middle midst top")
PREPOSITION_STARTS = word_set("ahead away close inside next off out outside")

RELATIVE_PRONOUNS = word_set("that which who whom")
PRONOUNS = word_set("he him his she her it its they them their this these those one ones")
# Verbs that only link a subject to what is said of it, and words about the speaker's knowledge, not the scene.
LINKING_VERBS = word_set("appear be seem")
HEDGES = word_set("believe guess know say see sure suppose tell think")
# Whole answers, which a tagger takes for nouns or adjectives when they stand alone.
PARTICLES = word_set("maybe nah no none nope not nothing ok okay perhaps probably yea yeah yep yes yup")


@dataclass(eq=False)
class Word:
    """A node of the tree, which can be moved."""

    position: int
    text: str
    lemma: str
    tag: str  # Penn Treebank
    role: str  # the label of the arc from its head
    head: "Word | None" = field(default=None, repr=False)
    children: list["Word"] = field(default_factory=list, repr=False)

    @property
    def is_noun(self) -> bool:
        return self.tag.startswith("NN")

    @property
    def is_verb(self) -> bool:
        return self.tag.startswith("VB")

    def dependents(self, *roles: str) -> list["Word"]:
        return [child for child in self.children if child.role in roles]

    def ancestry(self) -> Iterator["Word"]:
        """This word, its head, and so on to the root."""
        word: Word | None = self
        while word:
            yield word
            word = word.head

    def with_conjuncts(self) -> list["Word"]:
        """For "cats" in "cats, dogs and birds", all three."""
        words = [self]
        for word in words:
            words += [other for other in word.dependents("conj") if other.is_verb == self.is_verb]
        return words

    def attach(self, head: "Word | None", role: str) -> None:
        if self.head:
            self.head.children.remove(self)
        self.head, self.role = head, role
        if head:
            head.children = sorted([*head.children, self], key=lambda child: child.position)

    def replace(self, ancestor: "Word", role: str) -> None:
        """Take the place and the dependents of `ancestor`, which becomes this word's dependent in `role`."""
        self.attach(ancestor.head, ancestor.role)
        for child in list(ancestor.children):
            child.attach(self, child.role)
        ancestor.attach(self, role)

    def drop(self) -> None:
        """Stay in the tree, and mean nothing."""
        self.tag, self.role = "X", "dropped"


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
    is_adjective = word.text in HUES or word.text in WHEREABOUTS
    is_adjective |= word.is_noun and word.role in ("amod", "compound") and wordnet.has(word.text, "adj")
    if is_adjective and not is_thing and not word.dependents("pobj", "dobj"):
        word.tag, word.lemma = "JJ", word.text


def _of_phrase(word: Word, *prepositions: str) -> tuple[Word, Word] | None:
    for link in word.dependents("prep"):
        if link.text in prepositions and link.position == word.position + 1 and (nouns := link.dependents("pobj")):
            return link, nouns[0]
    return None


def _lift_quantified_noun(word: Word) -> None:
    if (word.lemma in QUANTITIES or word.tag == "CD") and (phrase := _of_phrase(word, "of")):
        link, noun = phrase
        noun.replace(word, "nummod")
        for child in list(link.children):
            child.attach(noun, child.role)
        link.drop()
        word.tag, word.lemma = "CD", word.lemma if word.tag == "CD" else f"{word.lemma} of"


def _join_preposition(word: Word) -> None:
    """Make one word of "next to", and of "in front of"."""
    if word.text in PREPOSITION_STARTS and (phrase := _of_phrase(word, "of", "to", "from")):
        start, lemma = word, f"{word.text} {phrase[0].text}"
    elif word.text in PLACES and word.head and word.role == "pobj" and (phrase := _of_phrase(word, "of")):
        start, lemma = word.head, f"{word.head.text} {word.text} of"
        word.drop()
    else:
        return
    link, noun = phrase
    noun.attach(start, "pobj")
    link.drop()
    start.tag, start.role, start.lemma = "IN", "prep", lemma


def repair(words: list[Word], wordnet: WordNet) -> list[Word]:
    """spaCy's models learned from news and the web, and misread captions and short answers in a few regular ways."""
    for word in words:
        _mend_noun_read_as_other(word, wordnet)
        _mend_verb_read_as_noun(word, wordnet)
        _mend_adjective(word, wordnet)
        if word.text in PARTICLES or not any(map(str.isalnum, word.text)):
            word.tag = "X"
    for reshape in (_join_preposition, _lift_quantified_noun):
        for word in words:
            reshape(word)
    return words
