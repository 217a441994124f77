"""The trainer of search heads, whose negatives come from every process, and MAQIU's losses.

`is_real` (b, r) is False on the rounds past a dialogue's end. Gradient accumulation adds no negatives.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.lr_scheduler import LambdaLR
from tqdm import trange

from camvr.metrics.rounds import dialogue_values
from camvr.plumbing import processes
from camvr.retrieval.maqiu import MaqiuModel
from camvr.retrieval.maqiu.checkpoint import MaqiuCheckpoint
from camvr.retrieval.maqiu.gallery import Gallery
from camvr.training.base_trainer import BaseTrainer
from camvr.training.search.recipe import Sample, SearchCorpus, SearchRecipe

TOP = 10


def round_weights(is_real: Tensor) -> Tensor:
    """Eq. 11's mean over the dialogues that have a round, then Eq. 12's over the rounds. (b, r), summing to 1."""
    counts = is_real.sum(dim=0)
    return is_real / counts.clamp(min=1) / (counts > 0).sum()


def contrastive(queries: Tensor, targets: Tensor, is_real: Tensor, gallery: Gallery, temperature: float) -> Tensor:
    """Eq. 11 for each dialogue and round. (b, r, d), (b,), (b, r) -> (b, r)

    Another dialogue about the same picture is no negative.
    """
    logits = Gallery(gallery.vectors[targets]).cosines(queries).transpose(0, 1) / temperature  # (r, text, image)
    is_rival = (targets[:, None] != targets) & is_real.T[:, :, None] & is_real.T[:, None]
    is_own = torch.eye(len(targets), dtype=torch.bool, device=targets.device)
    logits = logits.masked_fill(~(is_rival | is_own), -torch.inf)
    to_images, to_texts = (logits.log_softmax(dim=axis).diagonal(dim1=1, dim2=2) for axis in (2, 1))
    return -(to_images + to_texts).T / 2


def hard_negative(queries: Tensor, targets: Tensor, pool: Tensor, gallery: Gallery, temperature: float) -> Tensor:
    """The authors' second loss: cross-entropy over the target and a `pool` (b, p) of rows. -> (b, r)"""
    rows = torch.cat([targets[:, None], pool], dim=1)
    with torch.autocast(queries.device.type, enabled=False):
        logits = queries @ gallery.vectors[rows].mT / temperature  # (b, r, 1 + p)
    is_repeat = torch.cat([torch.zeros_like(pool[:, :1], dtype=torch.bool), pool == targets[:, None]], dim=1)
    return -logits.masked_fill(is_repeat[:, None], -torch.inf).log_softmax(dim=2)[..., 0]


def _collate(samples: Sequence[Sample]) -> dict[str, Any]:
    return {"samples": samples}


class SearchTrainer(BaseTrainer):
    camvr: MaqiuModel

    def __init__(
        self, model: MaqiuModel, recipe: SearchRecipe, corpus: SearchCorpus, vectors: np.ndarray, **trainer: Any
    ) -> None:
        """`vectors` are the embeddings of the corpus's pictures."""
        data: dict[str, Any] = {"train_dataset": corpus.training, "eval_dataset": corpus.validation}
        super().__init__(model, data_collator=_collate, **data, **trainer)
        self.recipe, self.corpus = recipe, corpus
        self.whole_gallery = Gallery(torch.from_numpy(vectors).to(self.args.device))
        self.gallery = Gallery(self.whole_gallery.vectors[: corpus.training_pictures])

    def rate_and_decay(self, name: str) -> tuple[float, float]:
        if name.startswith("head."):
            return self.recipe.module_learning_rate, self.recipe.module_weight_decay
        return self.args.learning_rate, self.args.weight_decay

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.lr_scheduler is None and (decay := self.recipe.decay_per_epoch):
            steps = math.ceil(len(self.get_train_dataloader()) / self.args.gradient_accumulation_steps)
            self.lr_scheduler = LambdaLR(optimizer or self.create_optimizer(), lambda step: decay ** (step // steps))
        return super().create_scheduler(num_training_steps, optimizer)

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        samples: Sequence[Sample] = inputs["samples"]
        recipe, device = self.recipe, self.args.device
        sharers, join = (processes.count(), processes.concatenated) if recipe.gather_negatives else (1, torch.clone)
        own_targets = torch.tensor([one.target for one in samples], device=device)
        targets, lengths = join(own_targets), join(torch.tensor([len(one.rounds) for one in samples], device=device))
        rounds = max(2, int(lengths.max()))  # with one, the visual history's weights would have no gradient to share
        is_real = torch.arange(rounds, device=device) < lengths[:, None]
        weights = round_weights(is_real)

        queries, captions = model(dialogues=[one.rounds for one in samples], gallery=self.gallery, rounds=rounds)
        # Each process finds the gradient of its own queries, and those are averaged where they should be summed.
        boosted = queries.detach() + sharers * (queries - queries.detach())
        loss = (weights * contrastive(join(boosted), targets, is_real, self.gallery, recipe.temperature)).sum()
        if recipe.hard_negatives:
            pool = self.gallery.best_rows(captions, recipe.hard_negatives)
            hard = hard_negative(queries, own_targets, pool, self.gallery, recipe.temperature)
            loss = loss + sharers * (weights.chunk(sharers)[processes.rank() % sharers] * hard).sum()
        self.require_finite(loss, [f"about {self.corpus.pictures[one.target].name}" for one in samples[:3]])
        return loss

    @torch.no_grad()
    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """Scores at 10 over the rounds after round 0, with the training pictures as further distractors."""
        samples = [one for one in self.corpus.validation if len(one.rounds) > 1]
        own, size, scored = samples[processes.share()], self.args.per_device_eval_batch_size, []
        self.model_wrapped.eval()
        longest = math.ceil(len(samples) / processes.count())
        for start in trange(0, longest, size, desc="Validating", leave=False, disable=processes.rank() > 0):
            batch = own[start : start + size]
            # A process with nothing left still runs the model, or under ZeRO-3 the others would wait for it.
            scored += self._score(batch or samples[:1])[: len(batch)]
        means = np.mean([row for part in processes.from_all(scored) for row in part], axis=0).tolist()
        names = ("eval_hit", "eval_recall", "eval_mhr", "eval_bri", "eval_loss")
        return self.report(dict(zip(names, means, strict=True)))

    def _score(self, batch: Sequence[Sample]) -> list[list[float]]:
        gallery, targets = self.whole_gallery, torch.tensor([one.target for one in batch], device=self.args.device)
        queries = self.model_wrapped(dialogues=[one.rounds for one in batch], gallery=gallery).queries
        rows = []
        for one, own, target in zip(batch, queries, targets, strict=True):
            asked = own[: len(one.rounds)]
            loss = F.cross_entropy(gallery.cosines(asked) / self.recipe.temperature, target.expand(len(asked)))
            ranks: Tensor = gallery.ranks(asked[None], target[None])[0]
            rows.append([*dialogue_values(ranks.tolist(), TOP).values(), loss.item()])
        return rows

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        MaqiuCheckpoint.open(resume_from_checkpoint).restore(self.camvr.own_weights())
