"""transformers' Trainer, taught to weigh answers by token, to validate on dialogues, and to save only what trains."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import trange
from transformers import Trainer, TrainerCallback
from transformers.integrations.deepspeed import deepspeed_load_checkpoint
from transformers.trainer import SCHEDULER_NAME, TRAINER_STATE_NAME

from camvr import processes
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.model import CamvrModel
from camvr.errors import InputError
from camvr.sharding import own_share
from camvr.training.corpus import Corpus
from camvr.training.mixture import MixtureSampler
from camvr.training.objective import answer_lengths, score_batch
from camvr.training.recipe import Recipe
from camvr.training.samples import collate

_MEND = "Lower the learning rates, or use a precision with more range."


class _CurrentIntervals(TrainerCallback):
    """A resumed Trainer would keep saving, logging and validating as often as its checkpoint says."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.compute_steps(args, state.max_steps)


class CamvrTrainer(Trainer):
    def __init__(self, model: CamvrModel, recipe: Recipe, corpus: Corpus, **trainer: Any) -> None:
        validation: Any = corpus.validation.samples if corpus.validation else None
        data: dict[str, Any] = {"train_dataset": corpus.samples(), "eval_dataset": validation, "data_collator": collate}
        super().__init__(model=model, callbacks=[_CurrentIntervals()], **data, **trainer)
        self.camvr, self.recipe, self.corpus = model, recipe, corpus

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            decayed = set(self.get_decay_parameter_names(self.camvr))
            groups: dict[tuple[float, float], list[Tensor]] = {}
            for name, parameter in self.camvr.named_parameters():
                if parameter.requires_grad:
                    group = (self._learning_rate(name), self.args.weight_decay * (name in decayed))
                    groups.setdefault(group, []).append(parameter)
            kind, options = self.get_optimizer_cls_and_kwargs(self.args)
            settings = [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
            self.optimizer = kind(settings, **options)
        return self.optimizer

    def _learning_rate(self, name: str) -> float:
        if name.startswith("adapter."):
            return self.recipe.module_learning_rate
        own = self.recipe.pretrained_learning_rate
        return self.args.learning_rate if own is None or ".lora_" in name else own

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        if not self.corpus.weights():
            return super()._get_train_sampler(train_dataset)
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return MixtureSampler(self.corpus.sizes(), self.corpus.weights(), seed, lambda: int(self.state.epoch or 0))

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: torch.device) -> Tensor:
        """Supervised tokens over all the accumulated batches of all processes, so that each token weighs the same."""
        own = sum(sum(answer_lengths(self.camvr, batch["samples"])) for batch in batch_samples)
        return processes.total(own, device)

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        samples, step = inputs["samples"], self.state.global_step + 1
        seed = f"{self.args.seed}/{step}"
        loss = score_batch(model, self.camvr, samples, detach_every=self.recipe.bptt_turns, crop_seed=seed).loss
        value = loss.item()
        if processes.total(int(not math.isfinite(value)), loss.device):
            everyone = processes.from_all((value, [sample.dialogue.id for sample in samples]))
            faulty = [(own, ids) for own, ids in everyone if not math.isfinite(own)]
            named = ", ".join(id_ for _, ids in faulty for id_ in ids)
            raise InputError(f"The loss is {faulty[0][0]} at step {step}, on the dialogues {named}. {_MEND}")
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
        longest = math.ceil(len(samples) / processes.count())
        for start in trange(0, longest, size, desc="Validating", leave=False, disable=processes.rank() > 0):
            batch = own[start : start + size]
            loss, exact = score_batch(self.model_wrapped, self.camvr, batch, detach_every=None)
            sums += torch.tensor([loss.item(), sum(answer_lengths(self.camvr, batch)), exact.sum().item(), len(exact)])
        summed_loss, tokens, right, turns = processes.total(sums.tolist(), self.args.device).tolist()
        metrics = {"eval_loss": summed_loss / tokens, "eval_exact_match": right / turns}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _release_gathered_weights(self) -> None:
        """ZeRO-3 fetches ahead, and weights on their way cannot be gathered again."""
        if self.deepspeed is not None:
            self.deepspeed.empty_partition_cache()

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        self._release_gathered_weights()
        trained = (own_share(weight) for weight in self.camvr.parameters() if weight.requires_grad)
        if processes.total(sum(not weight.isfinite().all() for weight in trained), self.args.device):
            raise InputError(
                f"Step {self.state.global_step} left weights that are not finite, and is not saved. {_MEND}"
            )
        folder = Path(output_dir or str(self.args.output_dir))
        if _internal_call and self.args.should_save:
            (folder / TRAINER_STATE_NAME).unlink(missing_ok=True)  # it marks a checkpoint as whole
        self.camvr.save_pretrained(folder, is_main_process=self.args.should_save)

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        if self.deepspeed is None:
            super()._save_optimizer_and_scheduler(output_dir)
            return
        self.deepspeed.save_checkpoint(output_dir, exclude_frozen_parameters=True)
        if self.args.should_save:
            assert self.lr_scheduler is not None
            torch.save(self.lr_scheduler.state_dict(), Path(output_dir) / SCHEDULER_NAME)  # as Trainer does

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        processes.wait_for_all()  # the mark of a whole checkpoint comes next

    def _prepare_for_training(self, max_steps: int, train_dataloader: Any, resume_from_checkpoint: Any) -> Any:
        if not (self.is_deepspeed_enabled and resume_from_checkpoint):
            return super()._prepare_for_training(max_steps, train_dataloader, resume_from_checkpoint)
        # Trainer would insist on finding the frozen weights too.
        prepared = super()._prepare_for_training(max_steps, train_dataloader, None)
        deepspeed_load_checkpoint(self.model_wrapped, resume_from_checkpoint, load_module_strict=False)
        self._load_optimizer_and_scheduler(resume_from_checkpoint)
        return prepared

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        Checkpoint.open(Path(resume_from_checkpoint)).restore(self.camvr.backbone, self.camvr.adapter)

    def _load_best_model(self) -> None:
        self._release_gathered_weights()
        self._load_from_checkpoint(str(self.state.best_model_checkpoint))
