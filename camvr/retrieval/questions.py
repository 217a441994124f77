"""Has a vision-language model ask the next clarifying question, about the pictures that a search has found."""

from collections.abc import Collection, Sequence

import torch

from camvr.backbones import Backbone, Prompt
from camvr.decoding.batch import Answer, Decoding
from camvr.decoding.image_cache import DEFAULT_LIMIT, ImageCache
from camvr.dialogue.features import ImageFeatures
from camvr.retrieval.index import Hit

_REQUEST = 'Someone is looking for a photo, and has said: "{said}". Ask them one short question about this one.'
# Left to itself, a small model answers where it should ask.
_OPENERS = ("Is there a", "What color is the", "Is the", "How many", "Where is the")
_PICTURES = 3
_MAX_TOKENS = 20
_SAID_CHARACTERS = 1000  # the model is shown the latest of a long conversation


class Questioner:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self._features = backbone, ImageFeatures(backbone)

    @torch.no_grad()
    def ask(self, hits: Sequence[Hit], rounds: Sequence[str], asked: Collection[str] = ()) -> str | None:
        """A question that is not among those `asked`, or None if the model has no other."""
        backbone, turn = self.backbone, len(asked)
        request = _REQUEST.format(said="; ".join(rounds)[-_SAID_CHARACTERS:])
        openers = [_OPENERS[(turn + step) % len(_OPENERS)] for step in range(len(_OPENERS))]
        leads = [backbone.format.plain_ids(backbone.answer_prefix + opener) for opener in openers]
        for hit in hits[:_PICTURES]:
            decoding, grids = Decoding(backbone, ImageCache(DEFAULT_LIMIT)), [self._features(hit.path)]
            written = [Answer(_MAX_TOKENS, ends=lambda ids, _: "?" in backbone.decode(ids)) for _ in leads]
            for lead, answer in zip(leads, written, strict=True):
                decoding.add(Prompt(request, grids=grids, begun=lead), answer)
            decoding.finish()
            for lead, rest in zip(leads, written, strict=True):
                question, mark, _ = backbone.decode(lead + rest.ids).partition("?")
                if mark and (question := " ".join(question.split()) + mark) not in asked:
                    return question
        return None
