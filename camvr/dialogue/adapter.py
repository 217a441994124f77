"""The modules that camvr adds to a backbone, and the order in which a turn uses them."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from camvr.backbones import Backbone
from camvr.dialogue.config import CamvrConfig
from camvr.modules import AVFG, VCMU, AddressedVCMU, PooledVCMU, TurnTokens, WordSpace

Grids = Sequence[Tensor]  # (H, W, G) for each image in view


def _below(lengths: Sequence[int], size: int, device: torch.device) -> Tensor:
    return torch.arange(size, device=device) < torch.tensor(lengths, device=device)[:, None]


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

    def see(self, backbone: Backbone, grids: Grids) -> Tensor:
        """V_t: the ungated tokens of the images in view, in the memory's width, (v, d)."""
        if not grids or self.vcmu is None:
            return self.words.mean.new_zeros(0, self.words.inward.out_features)
        return self.words(torch.cat([backbone.project(grid).flatten(0, 1) for grid in grids]))

    def tokens(
        self, backbone: Backbone, images: Sequence[Tensor], questions: Sequence[str], answers: Sequence[str] = ()
    ) -> TurnTokens:
        """A padded batch of turns. `images` come from `see`."""
        asked = [backbone.word_ids(question) for question in questions]
        whole = [ids + backbone.word_ids(answer) for ids, answer in zip(asked, answers, strict=False)] or asked
        words = self.words(backbone.embed(pad_sequence([torch.tensor(ids) for ids in whole], batch_first=True)))
        # One masked row stands in for a missing image, so that every batch takes the same path.
        blank = words.new_zeros(1, words.shape[-1])
        image = pad_sequence([tokens if len(tokens) else blank for tokens in images], batch_first=True)
        return TurnTokens(
            words=words,
            mask=_below([len(ids) for ids in whole], words.shape[1], words.device),
            is_answer=~_below([len(ids) for ids in asked], words.shape[1], words.device),
            image=image,
            image_mask=_below([len(tokens) for tokens in images], image.shape[1], words.device),
        )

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
            stacked = torch.stack([views[row][index] for row, index in places])
            maps.update(zip(places, self.avfg(stacked, context[rows], mask[rows]), strict=True))
        return [[maps[row, index] for index in range(len(grids))] for row, grids in enumerate(views)]
