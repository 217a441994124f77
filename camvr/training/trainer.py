"""transformers' Trainer, taught to save only what was trained and to give new weights their own learning rate."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import Trainer

from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.model import CamvrModel
from camvr.errors import InputError


class CamvrTrainer(Trainer):
    def __init__(self, model: CamvrModel, *, module_learning_rate: float, **trainer: Any) -> None:
        super().__init__(model=model, **trainer)
        self.camvr = model
        self.module_learning_rate = module_learning_rate

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            decayed = set(self.get_decay_parameter_names(self.camvr))
            groups: dict[tuple[float, float], list[Tensor]] = {}
            for name, parameter in self.camvr.named_parameters():
                if parameter.requires_grad:
                    rate = self.module_learning_rate if name.startswith("adapter.") else self.args.learning_rate
                    groups.setdefault((rate, self.args.weight_decay * (name in decayed)), []).append(parameter)
            kind, options = self.get_optimizer_cls_and_kwargs(self.args)
            settings = [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
            self.optimizer = kind(settings, **options)
        return self.optimizer

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: torch.device) -> int:
        """Supervised tokens over all the accumulated batches, so that each token weighs the same."""
        return sum(
            len(self.camvr.backbone.answer_ids(turn.target))
            for batch in batch_samples
            for dialogue, picks in zip(batch["dialogues"], batch["supervised"], strict=True)
            for turn, is_picked in zip(dialogue.turns, picks, strict=True)
            if is_picked
        )

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        output = model(**inputs, num_items_in_batch=num_items_in_batch)
        if not output.loss.isfinite():
            ids = ", ".join(dialogue.id for dialogue in inputs["dialogues"])
            raise InputError(
                f"The loss is {output.loss.item()} at step {self.state.global_step + 1}, on the dialogues {ids}. "
                "Lower the learning rates, or use a dtype with more range."
            )
        # With focus alone, a batch without images touches no trainable weight, and so has nothing to teach.
        loss = output.loss if output.loss.requires_grad else output.loss.requires_grad_().clone()
        return (loss, output) if return_outputs else loss

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        self.camvr.save_pretrained(output_dir or str(self.args.output_dir))

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        Checkpoint.open(Path(resume_from_checkpoint)).restore(self.camvr.backbone, self.camvr.adapter)
