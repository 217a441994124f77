"""The part of WordNet that SPICE reads: which synsets a word is in, and the base forms of inflected words."""

import zipfile
from collections import defaultdict
from pathlib import Path

PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
VERSION = "3.0"
_FILES = tuple(name for part in PARTS_OF_SPEECH for name in (f"index.{part}", f"{part}.exc"))

# WordNet's rules of detachment, from its manual page morphy(7WN), as ending:replacement.
_ENDINGS = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}

Folder = Path | zipfile.Path  # NLTK keeps its copy zipped
Concept = frozenset[str]  # a text and its synsets: two concepts match if they share either


def spelling(text: str) -> str:
    """A text as a member of a concept, where it cannot be taken for a synset."""
    return f"text:{text}"


def holds_wordnet(folder: Folder) -> bool:
    """Other versions are passed over, as they have other synonyms."""
    if not all((folder / name).is_file() for name in _FILES):
        return False
    with (folder / "index.noun").open("rb") as file:
        return f"WordNet {VERSION} ".encode() in file.read(4096)


class WordNet:
    def __init__(self, folder: Folder) -> None:
        self._entries: dict[str, dict[str, str]] = {}  # lines are split on use, as few of the 155,000 are needed
        self._irregular: dict[str, dict[str, list[str]]] = {}
        self._concepts: dict[str, Concept] = {}
        for part in PARTS_OF_SPEECH:
            lines = (folder / f"index.{part}").read_text(encoding="latin-1").splitlines()
            self._entries[part] = dict(line.split(" ", 1) for line in lines if line[:1].strip())  # not the licence
            self._irregular[part] = defaultdict(list)
            for line in (folder / f"{part}.exc").read_text(encoding="latin-1").splitlines():
                inflected, *bases = line.split()
                self._irregular[part][inflected] += bases

    def has(self, word: str, part: str) -> bool:
        return word in self._entries[part]

    def bases(self, word: str, *parts: str) -> list[str]:
        """What `word` is an inflection of: all that are listed as irregular, or else the first that a rule finds."""
        if irregular := [base for part in parts for base in self._irregular[part].get(word, ())]:
            return irregular
        if len(word) <= 2 or word.endswith("ss"):
            return []
        rules = (rule.split(":") for part in parts for rule in _ENDINGS[part].split())
        stems = (word.removesuffix(ending) + replacement for ending, replacement in rules if word.endswith(ending))
        return [stem for stem in stems if any(self.has(stem, part) for part in parts)][:1]

    def _synsets(self, word: str, part: str) -> list[str]:
        if not self.has(word, part):
            return []
        _, count, *rest = self._entries[part][word].split()
        return [f"{part}:{offset}" for offset in rest[-int(count) :]]

    def concept(self, text: str) -> Concept:
        """Every sense counts, in every part of speech, as in the original."""
        if text not in self._concepts:
            word = text.replace(" ", "_")
            forms = [word, *self.bases(word, *PARTS_OF_SPEECH)]
            synsets = (synset for form in forms for part in PARTS_OF_SPEECH for synset in self._synsets(form, part))
            self._concepts[text] = frozenset({spelling(text), *synsets})
        return self._concepts[text]
