"""OSrCIR: "like this picture, but..." search. Equation numbers are its paper's."""

import logging
import os
from dataclasses import dataclass

from camvr.plumbing.errors import InputError
from camvr.plumbing.images import ImageSource
from camvr.retrieval.blend import check_weight
from camvr.retrieval.index import ImageIndex
from camvr.retrieval.maqiu import MaqiuModel, SearchResult
from camvr.retrieval.maqiu.clauses import UNWANTED, read_last
from camvr.retrieval.maqiu.model import check_top
from camvr.retrieval.reasoning import Change, Reasoner, Reasoning

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ComposedResult(SearchResult):
    reasoning: Reasoning


class UnusableReply(InputError):
    """The reasoner gave no description to search for."""

    def __init__(self, reasoning: Reasoning) -> None:
        super().__init__(
            f"The reasoner's reply cannot be used ({reasoning.failure}), so nothing was searched. Reword the change, "
            f"or choose another reasoner. {reasoning.detail or ''}".strip()
        )
        self.reasoning = reasoning


def composed_rounds(description: str, change: str) -> list[str]:
    """The target's description, and then what the change takes away, since a reasoner often keeps that."""
    removed = [clause.text for clause in read_last([change]) if clause.sign == UNWANTED]
    return [description, *([", ".join(f"no {thing}" for thing in removed)] if removed else [])]


def composed_search(
    model: MaqiuModel,
    index: ImageIndex,
    reasoner: Reasoner,
    reference: ImageSource,
    change: str,
    *,
    top: int = 10,
    reference_weight: float = 0.0,
) -> ComposedResult:
    """The target's description is round 0 of a conversation, which `model.search` continues from the result's state.

    What the change takes away is denied in round 1, if the model reads denials. `reference_weight` is the share of the
    reference's own embedding in this query and every later one. A reference given as a path is left out of the results.
    """
    check_top(top)  # all that can be checked is, before a reply is paid for
    check_weight(reference_weight)
    index.require_encoder(model.encoder.identity)
    query, encoder = Change(reference, change), model.encoder
    (reasoning,) = reasoner.reason([query])  # Eq. 1
    if reasoning.target_description is None:
        raise UnusableReply(reasoning)
    if (pieces := len(encoder.pieces(reasoning.target_description))) > 1:
        logger.info("The description is over %d tokens long, and is read in %d pieces.", encoder.max_tokens, pieces)
    embedding = encoder.embed_pixels([encoder.preprocess(query.picture())])[0] if reference_weight else None
    start = model.start(embedding, reference_weight, [reference] if isinstance(reference, str | os.PathLike) else [])
    description, *denials = composed_rounds(reasoning.target_description, change)
    found = model.search(index, description, start, top=top)  # Eq. 2
    if denials and model.config.clauses:
        found = model.search(index, denials[0], found.state, top=top)
    return ComposedResult(found.hits, found.state, found.query, reasoning)
