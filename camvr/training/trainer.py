"""The trainer of dialogue models, which weighs answers by token and validates on whole dialogues."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn
from tqdm import trange

from camvr.data import Dialogue, Turn
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.losses.answer import is_distilled
from camvr.dialogue.losses.read import Teaching
from camvr.dialogue.model import CamvrModel
from camvr.plumbing import processes
from camvr.training.base_trainer import BaseTrainer
from camvr.training.corpus import Corpus, MixtureSampler, Sample, collate, crop_images
from camvr.training.recipe import Recipe

BLANK_IMAGE = Image.new("RGB", (64, 64), "gray")

_FILLER = Sample(Dialogue("filler", [Turn("What is this?", ["Nothing."], [BLANK_IMAGE])]), [True])


class Scores(NamedTuple):
    loss: Tensor  # summed over the supervised tokens
    exact: Tensor  # for each supervised turn, whether greedy decoding would give its very answer


def answer_lengths(model: CamvrModel, samples: Sequence[Sample], answer_loss: bool = True) -> list[int]:
    """The items of each supervised turn: its tokens, or without `answer_loss`, itself if it has `depends_on`."""
    turns = [turn for sample in samples for turn in sample.supervised_turns()]
    if not answer_loss:
        return [1 for turn in turns if turn.depends_on]
    return [len(model.backbone.answer_ids(turn.target)) for turn in turns]


def _is_focus_alone(model: CamvrModel, samples: Sequence[Sample]) -> bool:
    """Then the decoder has nothing to do, and no weight of it would miss a step of the optimizer."""
    teaches = model.training and model.config.use_focus and any(sample.focus_turns() for sample in samples)
    return teaches and not any(weight.requires_grad for weight in model.backbone.parameters())


def score_batch(
    wrapped: nn.Module,
    model: CamvrModel,
    samples: Sequence[Sample],
    *,
    detach_every: int | None,
    teaching: Teaching = Teaching(),  # noqa: B008  (a tuple)
    answer_loss: bool = True,
) -> Scores:
    """`wrapped` is `model` as DDP or DeepSpeed runs it. `samples` may be empty. Crops take `teaching`'s seed.

    A process that skipped the vision modules would leave the others waiting for it. So a batch that shows the decoder
    no image gets a filler that does, and whose tokens are left out of the loss.
    """
    is_idle = not any(sample.decodes_an_image() if answer_loss else any(sample.supervised) for sample in samples)
    needs_filler = is_idle and not (processes.count() == 1 and _is_focus_alone(model, samples))
    batch = [*samples, _FILLER] if needs_filler else samples
    if needs_filler and model.adapter and model.adapter.avfg:
        model.adapter.avfg.eval()  # keeps it out of BatchNorm's statistics; Trainer sets the mode before each batch
    output = wrapped(
        dialogues=[crop_images(one.dialogue, teaching.seed) if one.random_crop else one.dialogue for one in batch],
        supervised=[one.supervised for one in batch],
        num_items_in_batch=1,
        detach_every=detach_every,
        teaching=teaching,
        fillers=int(needs_filler),
        answer_loss=answer_loss,
    )
    is_right = (output.logits.argmax(dim=-1) == output.labels).cpu()
    lengths = answer_lengths(model, samples, answer_loss)
    return Scores(output.loss, torch.tensor([bool(answer.all()) for answer in is_right.split(lengths)]))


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
        recipe, seed = self.recipe, f"{self.args.seed}/{step}"
        teaching = Teaching(recipe.teacher_share, seed, self.distils, focus_share=recipe.focus_share)
        options: dict[str, Any] = {"detach_every": recipe.bptt_turns, "answer_loss": recipe.answer_loss}
        loss = score_batch(model, self.camvr, samples, teaching=teaching, **options).loss
        self.require_finite(loss, [sample.dialogue.id for sample in samples])
        return loss * processes.count() / num_items_in_batch  # gradients are averaged over the processes

    @torch.no_grad()
    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """The loss for each token, and the share of answers that greedy decoding would get exactly.

        Without `answer_loss`, the second is the share of turns whose evidence gets over half of the attention.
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
