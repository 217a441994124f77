"""The memory with no backbone, for a decoder that runs elsewhere. It counts tokens with its own sentence encoder."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import torch
from PIL import Image

from camvr.backbones import Exchange
from camvr.dialogue.adapter import new_vcmu
from camvr.dialogue.checkpoint import SHIPPED_FOLDER, WEIGHTS_FILE, Checkpoint, vcmu_weights
from camvr.dialogue.memory.encoders import Encoders
from camvr.dialogue.memory.recall import Past, Room, needed_past, whole_past
from camvr.dialogue.memory.spans import Ruler
from camvr.dialogue.memory.unit import MemoryUnit
from camvr.dialogue.state import DialogueState
from camvr.dialogue.turn import memory_of
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.tensors import require_same_weights

_TEMPLATE_TOKENS = 10  # about what a chat template adds to a question and its answer
# At most: an encoder takes a run of spaces or of unknown signs for one token, and a decoder does not.
_CHARACTERS_PER_TOKEN = 16
_QUERY_CHARACTERS = 1000  # from each end of a long question


class StandaloneMemory:
    """Its states are a `CamvrModel`'s, but hold no picture: a slot says which one, and the caller has it."""

    def __init__(self, checkpoint: StrPath | None = None) -> None:
        """The memory of a checkpoint for any backbone, or else the one that ships."""
        source = Checkpoint.open(checkpoint or SHIPPED_FOLDER)
        if source.is_stored or not source.config.recalls_sources:
            raise InputError(
                f"{checkpoint}: has no memory that works without its backbone. Name one that recalls words."
            )
        self.config = source.config
        self.encoders = Encoders(self.config, "cuda" if torch.cuda.is_available() else "cpu", source.encoders, {})
        source.require_encoders(self.encoders)
        vcmu, weights = new_vcmu(self.config, self.encoders), vcmu_weights(source)
        require_same_weights(source.folder / WEIGHTS_FILE, weights, vcmu.state_dict())
        vcmu.load_state_dict(weights)
        self.unit = MemoryUnit(vcmu.requires_grad_(False).eval(), self.encoders, self.config, self.count)
        self.ruler = Ruler(self.count, lambda said: sum(sum(map(self.count, one)) + _TEMPLATE_TOKENS for one in said))
        self.count("")  # the first call sets the tokenizer up, after which threads can share it

    def count(self, text: str) -> int:
        ids = self.encoders.text.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return max(len(ids["input_ids"]), len(text) // _CHARACTERS_PER_TOKEN)

    def all_fit(self, said: Sequence[Exchange], earlier_pictures: int) -> bool:
        """Whether such a past goes to the decoder whole, which takes no state to tell. Any thread may ask."""
        budget = self.config.recall_tokens
        least = sum(len("".join(one)) // _CHARACTERS_PER_TOKEN + _TEMPLATE_TOKENS - 1 for one in said)
        return earlier_pictures <= self.config.recall_pictures and least <= budget and self.ruler.past(said) <= budget

    def show(self, image: Sequence[Image.Image] = (), state: DialogueState | None = None) -> DialogueState:
        """The state with these pictures in view. With no arguments, the state before a dialogue."""
        state = state or DialogueState(model_id="", memory=self.unit.start())
        if not image:
            return state
        embeddings, no_grids = list(map(self.encoders.embed_picture, image)), [torch.zeros(0)] * len(image)
        return replace(state, memory=self.unit.show(memory_of(state), state.turns, no_grids, embeddings))

    def remember_turns(self, turns: Sequence[Exchange], state: DialogueState) -> DialogueState:
        """Eqs. 5-8."""
        return replace(
            state, memory=self.unit.write(memory_of(state), state.turns, turns), turns=state.turns + len(turns)
        )

    def recall(self, question: str, state: DialogueState) -> Past:
        """Eq. 12, and the slots that the budgets have room for."""
        memory, room = memory_of(state), Room(sys.maxsize, state.turns, True, self.ruler, lambda _: 0)
        if len(question) > 2 * _QUERY_CHARACTERS:
            question = f"{question[:_QUERY_CHARACTERS]}\n{question[-_QUERY_CHARACTERS:]}"
        whole = whole_past(memory, self.config, room)
        return whole or needed_past(self.unit.read(memory, [question])[0], self.config, room)
