"""The modules that camvr adds to a backbone, and the order in which a turn uses them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from camvr.backbones import Backbone
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.script import Script
from camvr.modules import AVFG, VCMU, AddressedVCMU, PooledVCMU, TurnTokens, WordSpace

Grids = Sequence[Tensor]  # (H, W, G) for each image in view


class Lengths(NamedTuple):
    question: int
    whole: int  # with the answer


def embed_turns(
    backbone: Backbone, questions: Sequence[str], answers: Sequence[str] = ()
) -> tuple[Tensor, list[Lengths]]:
    """Each question followed by its answer, if answers are given, (b, t, D)."""
    asked = [backbone.word_ids(question) for question in questions]
    whole = [ids + backbone.word_ids(answer) for ids, answer in zip(asked, answers, strict=False)] or asked
    embeddings = backbone.embed(pad_sequence([torch.tensor(ids) for ids in whole], batch_first=True))
    return embeddings, list(map(Lengths, map(len, asked), map(len, whole)))


def _below(lengths: Sequence[int], size: int, device: torch.device) -> Tensor:
    return torch.arange(size, device=device) < torch.tensor(lengths, device=device)[:, None]


def _batch(words: Tensor, lengths: Sequence[Lengths], images: Sequence[Tensor]) -> TurnTokens:
    # One masked row stands in for a missing image, so that every batch takes the same path.
    blank = words.new_zeros(1, words.shape[-1])
    image = pad_sequence([tokens if len(tokens) else blank for tokens in images], batch_first=True)
    return TurnTokens(
        words=words,
        mask=_below([length.whole for length in lengths], words.shape[1], words.device),
        is_answer=~_below([length.question for length in lengths], words.shape[1], words.device),
        image=image,
        image_mask=_below([len(tokens) for tokens in images], image.shape[1], words.device),
    )


class Adapter(nn.Module):
    """Every weight here is new. The backbone is passed in, not held, so that the two are saved apart."""

    def __init__(self, config: CamvrConfig, *, text_dim: int, grid_dim: int) -> None:
        super().__init__()
        self.write_answers = config.write_answers
        self.words = WordSpace(text_dim=text_dim, dim=config.memory_dim)
        self.vcmu: VCMU | None = None
        self.avfg: AVFG | None = None
        if config.use_memory:
            form = AddressedVCMU if config.write == "addressed" else PooledVCMU
            learned = config.initial_memory == "learned"
            self.vcmu = form(slots=config.memory_slots, dim=config.memory_dim, learned_initial=learned)
        else:
            self.words.outward.requires_grad_(False)  # without memory, no context reaches the decoder
        if config.use_focus:
            size, norm = config.focus_size, config.focus_norm
            self.avfg = AVFG(grid_dim=grid_dim, context_dim=config.memory_dim, size=size, norm=norm)

    def forward(
        self,
        embeddings: Tensor,
        *,
        lengths: Sequence[Lengths],
        script: Script,
        grids: Grids,
        projected: Sequence[Tensor],
        detach_every: int | None,
    ) -> tuple[Tensor | None, Tensor | None]:
        """Whole dialogues in one call, so that ZeRO-3 can gather these weights once however many turns there are.

        Takes `embed_turns` of the script's turns, and its images' grids and ungated tokens. Gives the context of each
        decoded turn, (turns, t, D), and all their focus maps end to end.
        """
        # An empty sum, but it gives every weight a gradient, in one order on every process, whatever the batch uses.
        anchor = sum(tensor.flatten()[:0].sum() for tensor in (*self.parameters(), *projected))
        with torch.autocast(embeddings.device.type, enabled=False):  # as in chat
            words = self.words(embeddings + anchor).unbind()
            images = [self._image_words(tokens) for tokens in projected]

            def tokens(turns: Sequence[int], with_answers: bool) -> TurnTokens:
                sizes = [lengths[turn] for turn in turns]
                kept = sizes if with_answers else [Lengths(size.question, size.question) for size in sizes]
                rows = [words[turn][: length.whole] for turn, length in zip(turns, kept, strict=True)]
                seen = [self._joined([images[index] for index in script.views[turn] if images]) for turn in turns]
                return _batch(pad_sequence(rows, batch_first=True), kept, seen)

            memory = None
            if self.vcmu is not None:
                running = sorted(script.dialogues, key=len, reverse=True)  # those still running are then a prefix
                memory = self.vcmu.start(len(running))
                before: dict[int, Tensor] = {}  # the memory that each turn reads
                for step in range(len(running[0])):
                    if detach_every and step and step % detach_every == 0:
                        memory = memory.detach()
                    before.update(zip([turns[step] for turns in running if step < len(turns)], memory, strict=False))
                    if read_later := [turns[step] for turns in running if step + 1 < len(turns)]:
                        memory = self.vcmu.write(memory[: len(read_later)], tokens(read_later, True))  # Eqs. 5-8
                memory = torch.stack([before[turn] for turn in script.decoded])
            asked = tokens(script.decoded, False)
            context = self.recall(memory, asked)  # Eqs. 9-13
            views = [[grids[index] for index in script.views[turn]] for turn in script.decoded]
            gates = [gate.flatten() for maps in self.focus(views, context, asked.mask) for gate in maps]  # Eqs. 14-15
            embedded = None if memory is None else self.words.to_embedding(context)  # Eq. 19
        return embedded, torch.cat(gates) if gates else None

    def see(self, backbone: Backbone, grids: Grids) -> Tensor:
        """V_t: the ungated tokens of the images in view, in the memory's width, (v, d)."""
        projected = backbone.project(grids) if grids and self.vcmu else []
        return self._joined([self._image_words(tokens) for tokens in projected])

    def _image_words(self, projected: Tensor) -> Tensor:
        return self.words(projected.flatten(0, 1)[:, : self.words.inward.in_features])

    def _joined(self, images: list[Tensor]) -> Tensor:
        return torch.cat(images) if images else self.words.inward.weight.new_zeros(0, self.words.inward.out_features)

    def tokens(
        self, backbone: Backbone, images: Sequence[Tensor], questions: Sequence[str], answers: Sequence[str] = ()
    ) -> TurnTokens:
        """A padded batch of turns. `images` come from `see`."""
        embeddings, lengths = embed_turns(backbone, questions, answers)
        return _batch(self.words(embeddings), lengths, images)

    def recall(self, memory: Tensor | None, question: TurnTokens) -> Tensor:
        """The context C, (b, t, d). Without memory it is the question, which then drives the focus."""
        if self.vcmu is None or memory is None:
            return question.words
        if not self.write_answers:
            memory = self.vcmu.write(memory, question)  # the paper reads M_t, which already holds the question
        return self.vcmu.read(memory, question)

    def store(
        self,
        backbone: Backbone,
        memory: Tensor,
        images: Sequence[Tensor],
        questions: Sequence[str],
        answers: Sequence[str],
    ) -> Tensor:
        """The memory after these turns, (b, n, d)."""
        assert self.vcmu is not None
        return self.vcmu.write(memory, self.tokens(backbone, images, questions, answers if self.write_answers else ()))

    def focus(self, views: Sequence[Grids], context: Tensor, mask: Tensor) -> list[list[Tensor]]:
        """For each turn, a map (H, W) for each image in view; none with focus off."""
        if self.avfg is None:
            return [[] for _ in views]
        by_shape = defaultdict(list)
        for row, grids in enumerate(views):
            for index, grid in enumerate(grids):
                by_shape[grid.shape].append((row, index))
        maps: dict[tuple[int, int], Tensor] = {}
        for places in by_shape.values():
            rows = [row for row, _ in places]
            stacked = torch.stack([views[row][index] for row, index in places]).to(context.device)
            maps.update(zip(places, self.avfg(stacked, context[rows], mask[rows]), strict=True))
        return [[maps[row, index] for index in range(len(grids))] for row, grids in enumerate(views)]
