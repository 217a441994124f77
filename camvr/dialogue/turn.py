"""The steps of a turn, which a chat and a training pass share."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from camvr.backbones import Backbone, Exchange, Prompt
from camvr.dialogue.adapter import Adapter, Guidance
from camvr.dialogue.config import CamvrConfig, latest
from camvr.dialogue.focus import Embed, shown_again, words_for
from camvr.dialogue.memory.recall import Past, Recalled, Room, by_speaker, needed_past, picture_label, whole_past
from camvr.dialogue.memory.slots import Memory
from camvr.dialogue.memory.spans import Ruler
from camvr.dialogue.memory.unit import Attention, MemoryUnit
from camvr.dialogue.state import DialogueState
from camvr.modules.avfg import Focus

_SPARE_TOKENS = 4  # a question's first word may take more after a recalled turn than it does alone


class Reading(NamedTuple):
    """All that the decoder gets for a turn, and where it came from."""

    prompt: Prompt
    maps: Sequence[Tensor] = ()
    recalled: tuple[Recalled, ...] = ()
    picture_turns: tuple[int, ...] = ()
    slots: Sequence[int] = ()  # of the spans that were recalled
    recalled_tokens: Mapping[int, int] = {}  # of those, by turn from 0
    looked_back: bool = False


def memory_of(state: DialogueState) -> Memory:
    assert isinstance(state.memory, Memory)
    return state.memory


def sources_of(state: DialogueState) -> list[tuple[int, str]]:
    """The turn, from 1, and the text of each slot that has them."""
    spans = state.memory.spans if isinstance(state.memory, Memory) else []
    return [(span.turn + 1, f"{span.question.strip()}\n{span.answer.strip()}".strip()) for span in spans]


def window_of(state: DialogueState) -> dict[int, Exchange]:
    """The turns that the decoder gets whatever the memory recalls."""
    return dict(enumerate(state.history, start=state.turns - len(state.history)))


def plain_prompt(state: DialogueState, question: str) -> Prompt:
    return Prompt(question, state.history, state.grids, image_age=state.turns - state.image_turn, system=state.system)


@dataclass(frozen=True)
class Steps:
    """`unit` is None with memory off, and `adapter` with focus off too."""

    backbone: Backbone
    config: CamvrConfig
    adapter: Adapter | None
    unit: MemoryUnit | None

    @cached_property
    def ruler(self) -> Ruler:
        return Ruler.of(self.backbone)

    def start(self, model_id: str) -> DialogueState:
        return DialogueState(model_id=model_id, memory=self.unit.start() if self.unit else None)

    def show(self, state: DialogueState, pictures: Sequence[Image.Image], grids: Sequence[Tensor]) -> DialogueState:
        if unit := self.unit:
            embeddings = list(map(unit.encoders.embed_picture, pictures))
            state = replace(state, memory=unit.show(memory_of(state), state.turns, grids, embeddings))
        return replace(state, grids=tuple(grids), sizes=tuple(one.size for one in pictures), image_turn=state.turns)

    def read(self, states: Sequence[DialogueState], questions: Sequence[str], rooms: Sequence[int]) -> list[Reading]:
        """All of a turn that comes before the decoder. `rooms` are the tokens to leave for each answer."""
        attentions, pasts = self.recall(states, questions, rooms)
        return self.readings(states, questions, pasts, self.guide(states, questions, attentions, self.embed))

    def recall(
        self, states: Sequence[DialogueState], questions: Sequence[str], rooms: Sequence[int]
    ) -> tuple[list[Attention], list[Past]]:
        """The read (Eq. 12), and the past that the decoder gets: all of it if that fits, or else what is needed."""
        attentions, pasts = [], []
        for state, question, answer_tokens in zip(states, questions, rooms, strict=True):
            room = self.room(state, question, answer_tokens)
            whole = self.whole_past(state, room)
            attentions += self.attend(state, [question], rank_pictures=whole is None)
            pasts.append(whole or needed_past(attentions[-1], self.config, room))
        return attentions, pasts

    def readings(
        self, states: Sequence[DialogueState], questions: Sequence[str], pasts: list[Past], guides: list[Guidance]
    ) -> list[Reading]:
        return list(map(self.reading, states, questions, pasts, map(_without_zeros, guides)))

    def write(self, state: DialogueState, exchanges: Sequence[Exchange]) -> DialogueState:
        """Eqs. 5-8, and the text window."""
        memory = self.unit.write(memory_of(state), state.turns, exchanges) if self.unit else None
        history = latest([*state.history, *exchanges], self.config.history_window)
        return replace(state, memory=memory, history=history, turns=state.turns + len(exchanges))

    def embed(self, ids: list[int]) -> Tensor:
        return self.backbone.embed(torch.tensor(ids, dtype=torch.long))

    def sources(self, state: DialogueState) -> list[tuple[int, str]]:
        return sources_of(state)

    def turn_tokens(self, said: Exchange) -> int:
        """As `Reading.recalled_tokens` would count the whole of it."""
        return sum(span.tokens for span in self.unit.spans_of(0, said)) if self.unit else 0

    def most_vectors(self, question: str, pictures: int) -> int:
        """How many places of the decoder's input the modules may fill with vectors of their own."""
        if not (pictures and self.config.focus_again):
            return 0
        sizes = [min(self.config.again_tokens, self.backbone.tokens_per_image)] * pictures
        once, twice = (len(self.backbone.prompt_ids(Prompt("?"), sizes * times)) for times in (1, 2))
        return max(once - self.ruler.bare, twice - once)  # in a message of their own, or after the pictures

    def room(self, state: DialogueState, question: str, answer_tokens: int) -> Room:
        backbone, sizes = self.backbone, list(map(self.backbone.grid_tokens, state.grids))
        taken = len(backbone.prompt_ids(plain_prompt(state, question), sizes)) + answer_tokens if self.unit else 0
        taken += self.most_vectors(question, len(sizes))
        before = state.turns - len(state.history)
        tokens = max(0, backbone.max_length - taken - _SPARE_TOKENS)
        return Room(tokens, before, not state.history, self.ruler, self._picture_tokens)

    def _picture_tokens(self, grid: Tensor) -> int:
        return len(self.backbone.prompt_ids(Prompt("?"), [self.backbone.grid_tokens(grid)])) - self.ruler.bare

    def whole_past(self, state: DialogueState, room: Room) -> Past | None:
        return whole_past(memory_of(state), self.config, room) if self.config.recalls_sources else Past()

    def attend(self, state: DialogueState, questions: Sequence[str], *, rank_pictures: bool = True) -> list[Attention]:
        if self.unit is None:
            return [_NO_MEMORY] * len(questions)
        unit, memory = self.unit, memory_of(state)
        if self.config.write_answers or self.config.recalls_sources:
            return unit.read(memory, questions, rank_pictures=rank_pictures)
        # The paper reads M_t, which already holds the question.
        return [unit.read(unit.write(memory, state.turns, [Exchange(text, "")]), [text])[0] for text in questions]

    def guide(
        self, states: Sequence[DialogueState], questions: Sequence[str], attentions: Sequence[Attention], embed: Embed
    ) -> list[Guidance]:
        if (adapter := self.adapter) is None:
            return [Guidance()] * len(states)
        embeddings = [embed(self.backbone.word_ids(question)) for question in questions]
        words = list(map(adapter.words, embeddings))
        contexts = list(map(self.unit.context, words, attentions) if self.unit else map(torch.zeros_like, words))
        focuses: dict[int, list[Focus]] = {}
        if (avfg := adapter.avfg) and (rows := [row for row, state in enumerate(states) if state.grids]):
            named = (words_for(self.backbone, embed, states[row], questions[row], attentions[row]) for row in rows)
            subjects = [avfg.subject(own, contexts[row]) for own, row in zip(named, rows, strict=True)]  # Eq. 14
            focuses = dict(zip(rows, avfg.over([states[row].grids for row in rows], subjects), strict=True))  # Eq. 15
        return [adapter.guidance(embeddings[row], contexts[row], focuses.get(row, ())) for row in range(len(states))]

    def reading(self, state: DialogueState, question: str, past: Past, guide: Guidance) -> Reading:
        """The past as earlier turns of the backbone's own template, in the order said, with their pictures."""
        memory = state.memory if isinstance(state.memory, Memory) else _NO_MEMORY.memory
        turns = past.turns(memory) | window_of(state)
        arrivals = [*(one.turn for one in past.pictures), *[state.image_turn] * len(state.grids)]
        places = [bisect_left(list(turns), turn) for turn in arrivals]
        messages = [*turns.values(), Exchange(question, "")]
        if past.pictures and len(arrivals) < memory.pictures_shown:  # or the decoder could not tell which is the third
            numbers = [one.number for one in (*past.pictures, *memory.in_view)]
            for place in set(places):
                label = picture_label([number for number, at in zip(numbers, places, strict=False) if at == place])
                messages[place] = messages[place]._replace(question=f"{label} {messages[place].question}")
        config, maps = self.config, guide.maps
        in_view = zip(state.grids, maps, strict=False)
        again = (shown_again(*one, form, config.again_tokens) for one in in_view if (form := config.focus_again))
        prompt = Prompt(
            question=messages[-1].question,
            history=messages[:-1],
            grids=[*(one.grid for one in past.pictures), *state.grids],
            gates=guide.gates,
            maps=maps if config.keep_tokens < 1 else (),
            image_age=[len(turns) - place for place in places],
            keep_tokens=config.keep_tokens,
            again=list(filter(None, again)),
            added=guide.added,
            system=state.system,
            thread=state.thread if past.is_whole else None,
        )
        picture_turns = tuple(turn + 1 for turn in arrivals)
        return Reading(prompt, maps, by_speaker(turns), picture_turns, past.slots, past.tokens(memory))


def _without_zeros(guide: Guidance) -> Guidance:
    """What changes nothing is left out, so that the decoder can reuse its keys and values."""
    added = guide.added if guide.added is not None and guide.added.any() else None
    return Guidance(added, guide.logits, guide.gates if any((gate != 1).any() for gate in guide.gates) else ())


_NO_MEMORY = Attention(Memory.blank(torch.zeros(0, 0)), torch.zeros(1), torch.zeros(0), torch.zeros(1))
