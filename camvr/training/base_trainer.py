"""transformers' Trainer, taught to give weights their own rates, and to save and resume only what trains."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import Trainer, TrainerCallback
from transformers.integrations.deepspeed import deepspeed_load_checkpoint
from transformers.trainer import SCHEDULER_NAME, TRAINER_STATE_NAME

from camvr.plumbing import processes
from camvr.plumbing.errors import InputError
from camvr.plumbing.sharding import own_share

_MEND = "Lower the learning rates, or use a precision with more range."


class _CurrentIntervals(TrainerCallback):
    """A resumed Trainer would keep saving, logging and validating as often as its checkpoint says."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.compute_steps(args, state.max_steps)


class _LogsLastStep(TrainerCallback):
    """Only logged steps are averaged over the processes. The final loss would count the others as rank 0 saw them."""

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_log |= state.global_step >= state.max_steps


class BaseTrainer(Trainer):
    """A subclass supplies `rate_and_decay`, `compute_loss`, `evaluate` and `_load_from_checkpoint`."""

    def __init__(self, model: Any, **trainer: Any) -> None:
        super().__init__(model=model, callbacks=[_CurrentIntervals(), _LogsLastStep()], **trainer)
        self.camvr = model  # as it is, whatever wraps it

    def rate_and_decay(self, name: str) -> tuple[float, float]:
        """The learning rate and weight decay of a parameter. Norms and biases get no decay, whatever this says."""
        raise NotImplementedError

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            decayed = set(self.get_decay_parameter_names(self.camvr))
            groups: dict[tuple[float, float], list[Tensor]] = {}
            for name, parameter in self.camvr.named_parameters():
                if parameter.requires_grad:
                    rate, decay = self.rate_and_decay(name)
                    groups.setdefault((rate, decay * (name in decayed)), []).append(parameter)
            kind, options = self.get_optimizer_cls_and_kwargs(self.args)
            settings = [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
            self.optimizer = kind(settings, **options)
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if num_training_steps == 1:  # a warm-up's first step has the rate 0, so nothing would be learned
            self.args.warmup_steps = 0
        return super().create_scheduler(num_training_steps, optimizer)

    def require_finite(self, loss: Tensor, ids: Sequence[str]) -> None:
        """Stop every process if any has a loss that is not finite, and name that batch's dialogues."""
        value = loss.item()
        if processes.total(int(not math.isfinite(value)), loss.device):
            faulty = [(own, ids) for own, ids in processes.from_all((value, ids)) if not math.isfinite(own)]
            named, step = ", ".join(id_ for _, ids in faulty for id_ in ids), self.state.global_step + 1
            raise InputError(f"The loss is {faulty[0][0]} at step {step}, on the dialogues {named}. {_MEND}")

    def report(self, metrics: dict[str, float]) -> dict[str, float]:
        """The end of `evaluate`."""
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

    def _run_epoch(self, *args: Any, **options: Any) -> None:
        """Trainer looks at the count only after a step, so from the last checkpoint it would take one too many."""
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(*args, **options)

    def _load_best_model(self) -> None:
        self._release_gathered_weights()
        self._load_from_checkpoint(str(self.state.best_model_checkpoint))
