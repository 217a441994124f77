"""Writes answers a token at a time, in a batch that an answer leaves as it ends and that others may join (Eq. 21)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones.base import Backbone
from camvr.backbones.prompt import Prompt
from camvr.decoding.image_cache import ImageCache
from camvr.decoding.key_values import Running, regroup
from camvr.decoding.prefill import Front, Piece, keep_front, piece_of, prefill, run_decoder
from camvr.decoding.sampling import Sampling
from camvr.plumbing.errors import InputError


@dataclass(eq=False)
class Answer:
    """One that is being written."""

    max_new_tokens: int
    min_new_tokens: int = 0
    sampling: Sampling | None = None  # None takes the likeliest token
    ends: Callable[[list[int], int], bool] | None = None  # whether it is over after these tokens, without the next
    prompt_ids: list[int] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)  # without the end-of-turn token
    is_whole: bool = False  # the model ended it, and not the limit
    front: Front | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.max_new_tokens, int) or self.max_new_tokens < 1:
            raise InputError(f"max_new_tokens must be a whole number from 1, not {self.max_new_tokens!r}.")


class Decoding:
    """Greedy answers are those of transformers' `generate`. Call `step` while its length is not 0."""

    def __init__(self, backbone: Backbone, kept: ImageCache) -> None:
        self.backbone, self.kept = backbone, kept
        self._stop_ids = backbone.stop_ids
        self._waiting: dict[Answer, Piece] = {}
        self._begun: list[tuple[list[Answer], Running]] = []  # whose prompts have run
        self._rows: list[Answer | None] = []  # None for one that has left
        self._running: Running | None = None

    def __len__(self) -> int:
        return len(self._waiting) + len(self._rows) - self._rows.count(None)

    def add(self, prompt: Prompt, answer: Answer) -> Answer:
        """It starts at the next step. A prompt that is refused leaves the others as they are."""
        self.join(self.prepare(prompt, answer), answer)
        return answer

    @torch.no_grad()
    def prepare(self, prompt: Prompt, answer: Answer) -> Piece:
        """The first half of `add`, for a caller that wants to know the prompt's length before it joins."""
        piece = piece_of(self.backbone, prompt, self.kept, answer.max_new_tokens)
        answer.prompt_ids = list(piece.all_ids)
        return piece

    def join(self, piece: Piece, answer: Answer) -> None:
        self._waiting[answer], answer.front = piece, piece.front

    def drop(self, answer: Answer) -> None:
        self._waiting.pop(answer, None)
        self._rows = [None if row is answer else row for row in self._rows]
        if not any(self._rows):
            self._rows, self._running = [], None

    def finish(self) -> None:
        while self:
            self.step()

    @torch.no_grad()
    def begin(self, answers: Sequence[Answer]) -> None:
        """Run these waiting answers' prompts, just before a `step`, which otherwise does. A failure changes nothing."""
        parts = prefill(self.backbone, [self._waiting[answer] for answer in answers])
        self._begun += [([answers[row] for row in rows], part) for rows, part in parts]
        for answer in answers:
            del self._waiting[answer]

    @torch.no_grad()
    def step(self) -> list[Answer]:
        """Give every answer one more token. Returns those that have ended."""
        self.begin(list(self._waiting))
        begun, self._begun = self._begun, []
        staying = [row for row, answer in enumerate(self._rows) if answer]
        answers = [answer for answer in self._rows if answer]
        parts = [self._advance(regroup([(self._running, staying)]), answers)] if self._running else []
        answers += [answer for own, _ in begun for answer in own]
        parts += [part for _, part in begun]
        if not parts:
            return []
        self._running = regroup([(part, range(len(part.mask))) for part in parts])
        self._rows = list(answers)
        for answer, token in zip(answers, self._choose(self._running.logits, answers), strict=True):
            answer.is_whole = token in self._stop_ids or bool(answer.ends and answer.ends(answer.ids, token))
            answer.ids += [] if answer.is_whole else [token]
        ended = [answer for answer in answers if answer.is_whole or len(answer.ids) >= answer.max_new_tokens]
        for answer in ended:
            if answer.front:
                keep_front(self.kept, answer.front, answer.ids, self._running, answers.index(answer))
        for answer in ended:
            self.drop(answer)
        return ended

    def _advance(self, running: Running, answers: Sequence[Answer]) -> Running:
        embeddings = self.backbone.embed(torch.tensor([answer.ids[-1:] for answer in answers]))
        mask, positions = F.pad(running.mask, (0, 1), value=1), running.positions + 1
        inputs = {"inputs_embeds": embeddings, "position_ids": positions}
        return Running(running.cache, mask, positions, run_decoder(self.backbone, inputs, running.cache, mask))

    def _choose(self, logits: Tensor, answers: Sequence[Answer]) -> list[int]:
        logits = logits.float()
        for row, answer in enumerate(answers):
            if len(answer.ids) < answer.min_new_tokens:
                logits[row, self._stop_ids] = -torch.inf
        likeliest = logits.argmax(dim=-1).tolist()  # the step's one wait for a GPU
        return [
            one.sampling.choose(logits[row], one.prompt_ids, one.ids) if one.sampling else likeliest[row]
            for row, one in enumerate(answers)
        ]
