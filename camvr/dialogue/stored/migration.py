"""Writes the sentences of a state of spans again, for today's model."""

from dataclasses import replace
from typing import Any

from transformers import AutoTokenizer

from camvr.backbones import Exchange
from camvr.backbones.loading import loading_errors
from camvr.dialogue.state import DialogueState
from camvr.dialogue.stored.records import StoredMemory
from camvr.dialogue.stored.turn import span_texts
from camvr.dialogue.turn import Steps, memory_of, window_of
from camvr.plumbing.errors import InputError

# The adapter that came with camvr 0.1.0. A state names no tokenizer, and any other's could only be guessed.
SHIPPED_FINGERPRINT = "cf963f398c205a96"
_SHIPPED_BACKBONE = "HuggingFaceTB/SmolVLM-256M-Instruct"
_SHIPPED_DIGEST = "428c9d010cb5ef33"
_SHIPPED_SPAN_TOKENS = 32


def from_shipped(steps: Steps, state: DialogueState, model_id: str) -> DialogueState:
    assert isinstance(state.memory, StoredMemory)
    tokenizer: Any = steps.backbone.tokenizer
    if steps.backbone.digest != _SHIPPED_DIGEST:
        with loading_errors(_SHIPPED_BACKBONE):
            tokenizer = AutoTokenizer.from_pretrained(_SHIPPED_BACKBONE)
    sources = span_texts(state.memory, _SHIPPED_SPAN_TOKENS, tokenizer)
    return rewritten(steps, state, sources, _SHIPPED_DIGEST, model_id)


def rewritten(
    steps: Steps, old: DialogueState, sources: list[tuple[int, str]], backbone_digest: str, model_id: str
) -> DialogueState:
    """A span does not say where its question ended, so all of it becomes the user's, unless the state has the turn."""
    assert isinstance(old.memory, StoredMemory) and steps.unit
    if old.grids and backbone_digest != steps.backbone.digest:
        raise InputError(
            "This state holds its pictures as the features of another backbone, which this model cannot read. "
            "Go on with a model on the backbone that made it."
        )
    texts: dict[int, list[str]] = {}
    for turn, text in reversed(sources):
        texts.setdefault(turn - 1, []).append(text)
    turns = {turn: Exchange(" ".join(own), "") for turn, own in texts.items()} | window_of(old)
    # Nor does it say when the earlier pictures came. They were in view on the turn before the present ones.
    views = {old.image_turn - 1: old.memory.earlier_grids, old.image_turn: old.grids}
    state = replace(steps.start(model_id), system=old.system)
    for turn in sorted({*turns, *(turn for turn, grids in views.items() if grids)}):
        state = replace(state, turns=turn)
        if grids := views.get(turn):
            memory = steps.unit.show(memory_of(state), turn, grids, [steps.unit.encoders.no_picture()] * len(grids))
            state = replace(state, memory=memory, grids=grids, image_turn=turn)
        state = steps.write(state, [turns[turn]]) if turn in turns else state
    return replace(state, turns=old.turns)
