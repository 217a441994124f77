"""SPICE without Java: texts to tuples through spaCy, and their comparison."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from camvr.metrics.spice.graph import Counts, Fact, Pair, Proposition, scene_graph
from camvr.metrics.spice.repairs import repair
from camvr.metrics.spice.rules import read_facts
from camvr.metrics.spice.subscores import compare_by_kind
from camvr.metrics.spice.wordnet import VERSION, WordNet
from camvr.metrics.spice.words import Word

if TYPE_CHECKING:
    from spacy.tokens import Doc

RULES_VERSION = 1  # raise it with any change that moves scores
_BATCH_SIZE = 128


def _normalize(text: str) -> str:
    """Case, spacing and the last full stop all sway the parser, and none is part of an answer's meaning."""
    return " ".join(text.encode(errors="replace").decode().lower().replace("\u2019", "'").split()).rstrip(" .!")


def _tree(doc: "Doc") -> list[Word]:
    words = [Word(token.i, token.text, token.lemma_.lower(), token.tag_, token.dep_) for token in doc]
    for word, token in zip(words, doc, strict=True):
        if token.head.i != token.i:
            word.attach(words[token.head.i], word.role)
    return words


class Parser:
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
        facts = {form: read_facts(repair(_tree(doc), self.wordnet)) for form, doc in zip(distinct, shown, strict=True)}
        return {text: facts[form] for text, form in forms.items()}

    def compare(self, pairs: Sequence[Pair]) -> list[dict[str, Counts]]:
        facts = self.parse(text for said, references in pairs for text in (said, *references))

        def graph(*texts: str) -> list[Proposition]:
            return scene_graph((fact for text in texts for fact in facts[text]), self.wordnet.concept)

        return [compare_by_kind(graph(said), graph(*references)) for said, references in pairs]
