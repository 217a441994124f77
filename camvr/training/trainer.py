"""The trainer of dialogue models, which weighs answers by token and validates on whole dialogues."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import trange

from camvr import processes
from camvr.dialogue.answer_loss import is_distilled
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.teacher import Teaching
from camvr.training.base_trainer import BaseTrainer
from camvr.training.corpus import Corpus
from camvr.training.mixture import MixtureSampler
from camvr.training.objective import answer_lengths, score_batch
from camvr.training.recipe import Recipe
from camvr.training.samples import Sample, collate


class CamvrTrainer(BaseTrainer):
    camvr: CamvrModel

    def __init__(self, model: CamvrModel, recipe: Recipe, corpus: Corpus, **trainer: Any) -> None:
        validation: Any = corpus.validation.samples if corpus.validation else None
        data: dict[str, Any] = {"train_dataset": corpus.samples(), "eval_dataset": validation, "data_collator": collate}
        super().__init__(model, **data, **trainer)
        self.recipe, self.corpus = recipe, corpus
        self.distils = any(is_distilled(turn) for sample in corpus.samples() for turn in sample.supervised_turns())

    def rate_and_decay(self, name: str) -> tuple[float, float]:
        if name.startswith("adapter.vcmu.") and self.recipe.memory_learning_rate is not None:
            return self.recipe.memory_learning_rate, self.args.weight_decay
        if name.startswith("adapter."):
            return self.recipe.module_learning_rate, self.args.weight_decay
        own = self.recipe.pretrained_learning_rate
        return self.args.learning_rate if own is None or ".lora_" in name else own, self.args.weight_decay

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        if not self.corpus.weights():
            return super()._get_train_sampler(train_dataset)
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return MixtureSampler(self.corpus.sizes(), self.corpus.weights(), seed, lambda: int(self.state.epoch or 0))

    def _items(self, samples: Sequence[Sample]) -> int:
        """Supervised tokens. A turn that teaches the focus alone counts as one."""
        focus_turns = sum(sample.focus_turns() for sample in samples) * self.camvr.config.use_focus
        return sum(answer_lengths(self.camvr, samples, self.recipe.answer_loss)) + focus_turns

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: torch.device) -> Tensor:
        """Over all the accumulated batches of all processes, so that each item weighs the same."""
        return processes.total(sum(self._items(batch["samples"]) for batch in batch_samples), device).clamp(min=1)

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        samples, step = inputs["samples"], self.state.global_step + 1
        recipe, teaching = self.recipe, Teaching(self.recipe.teacher_share, f"{self.args.seed}/{step}", self.distils)
        options: dict[str, Any] = {"detach_every": recipe.bptt_turns, "answer_loss": recipe.answer_loss}
        loss = score_batch(model, self.camvr, samples, teaching=teaching, **options).loss
        self.require_finite(loss, [sample.dialogue.id for sample in samples])
        return loss * processes.count() / num_items_in_batch  # gradients are averaged over the processes

    @torch.no_grad()
    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """The loss for each token, and the share of answers that greedy decoding would get exactly.

        Not Trainer's loop, which evens out the processes by repeating samples and averages by batch.
        """
        assert self.corpus.validation is not None
        samples, size = self.corpus.validation.samples, self.args.per_device_eval_batch_size
        own, sums = samples[processes.share()], torch.zeros(4, dtype=torch.float64)
        self.model_wrapped.eval()
        options: dict[str, Any] = {"answer_loss": self.recipe.answer_loss, "teaching": Teaching(0, validates=True)}
        longest = math.ceil(len(samples) / processes.count())
        for start in trange(0, longest, size, desc="Validating", leave=False, disable=processes.rank() > 0):
            batch = own[start : start + size]
            loss, exact = score_batch(self.model_wrapped, self.camvr, batch, detach_every=None, **options)
            sums += torch.tensor([loss.item(), self._items(batch), exact.sum().item(), len(exact)])
        summed_loss, tokens, right, turns = processes.total(sums.tolist(), self.args.device).tolist()
        return self.report({"eval_loss": summed_loss / max(1, tokens), "eval_exact_match": right / max(1, turns)})

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        Checkpoint.open(Path(resume_from_checkpoint)).restore(self.camvr.backbone, self.camvr.adapter)
