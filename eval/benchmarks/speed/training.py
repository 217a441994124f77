"""A forward and a backward pass over one 10-turn dialogue. Every rival supervises the same answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.nn import functional as F

from camvr import CamvrModel
from camvr.data import Dialogue, MtifSettings, build_mtif, read_dialogues
from camvr.decoding.forward import answer_logits
from camvr.dialogue import lora
from camvr.dialogue.losses.read import Teaching
from camvr.dialogue.losses.teacher_forcing import Script, prompt_of, run_modules
from camvr.plumbing.files import scratch_folder
from camvr.plumbing.images import load_image
from camvr.training.corpus import Sample
from camvr.training.memory_estimate import activation_bytes, largest_batch
from eval.benchmarks.speed.subject import Subject, as_trained, forget_texts, vary
from eval.benchmarks.speed.timing import PER_TOKEN, Clock, Figure, Rival, peak_megabytes, race

_MOST_REPEATS = 3  # a step takes many times as long as a turn


def ten_turn_dialogues(count: int) -> list[Dialogue]:
    """Each about one picture."""
    build_mtif(folder := scratch_folder() / "mtif", MtifSettings(dialogues=3 * count + 10, min_turns=10, max_turns=10))
    return [one for one in read_dialogues(folder / "train.jsonl") if len(one.image_paths()) == 1][:count]


def unlabelled(count: int) -> list[Dialogue]:
    """The same as an ordinary file has them. The teacher runs only on turns without `depends_on`."""
    labelled = ten_turn_dialogues(count)
    return [replace(one, turns=[replace(turn, depends_on=(), extra={}) for turn in one.turns]) for one in labelled]


def packed(model: CamvrModel, dialogue: Dialogue, teacher_share: float = 0) -> float:
    loss = model([dialogue], num_items_in_batch=1, teaching=Teaching(teacher_share)).loss
    loss.backward()
    return loss.item()


def turn_by_turn(model: CamvrModel, dialogue: Dialogue) -> float:
    """The same prompts, one pass each. It is spared the modules' backward pass."""
    backbone, script, total = model.backbone, Script.of([dialogue], None), 0.0
    with torch.no_grad():
        lessons, _ = run_modules(model.steps, script, model.features.batch(script.pictures), None)
    for lesson in lessons:
        answer = backbone.answer_ids(lesson.place.turn.target)
        logits = answer_logits(backbone, [prompt_of(model.steps, lesson)], [answer]).float()
        loss = F.cross_entropy(logits, torch.tensor(answer, device=logits.device), reduction="sum")
        loss.backward()
        total += loss.item()
    return total


def _sft(model: CamvrModel, dialogues: Sequence[Dialogue]) -> Rival:
    """TRL's own collator and loss on the whole dialogue as text, with the same LoRA. The picture is not tiled."""
    import trl
    from datasets import Dataset

    backbone = model.backbone
    stock = backbone.load_model(backbone.source, dtype=backbone.model.dtype, device_map=str(backbone.device))[0]
    stock.set_attn_implementation(backbone.model.config._attn_implementation)
    processor = backbone.load_processor(backbone.source)
    processor.image_processor.do_image_splitting = False
    rows = [
        {
            "images": [load_image(dialogue.image_paths()[0])],
            "messages": [
                {"role": role, "content": text}
                for turn in dialogue.turns
                for role, text in (("user", turn.question), ("assistant", turn.target))
            ],
        }
        for dialogue in dialogues
    ]
    on_cpu, is_half = backbone.device.type == "cpu", backbone.model.dtype == torch.bfloat16
    settings = trl.SFTConfig(
        str(scratch_folder() / "sft"), use_cpu=on_cpu, bf16=is_half, activation_checkpointing=False, max_length=None
    )
    data, adapters = Dataset.from_list(rows), lora.get_config(backbone)
    trainer: Any = trl.SFTTrainer(stock, settings, train_dataset=data, processing_class=processor, peft_config=adapters)
    trainer.model.train()

    def run(clock: Clock) -> None:
        batch = trainer.data_collator([data[clock.repeat]])
        trainer.compute_loss(trainer.model, {key: value.to(backbone.device) for key, value in batch.items()}).backward()

    return run


def _ready(subject: Subject) -> tuple[CamvrModel, list[Dialogue]]:
    """With a dialogue for each round, and their pictures' features cached."""
    model, dialogues = as_trained(subject.load(with_lora=True)), unlabelled(min(subject.repeats, _MOST_REPEATS) + 1)
    if subject.device == "cpu" and model.backbone.model.dtype == torch.bfloat16:
        model.backbone.model.set_attn_implementation("eager")  # there, SDPA's backward pass is the slower
    for weight in lora.parameters(model.backbone):
        weight.requires_grad_()
    model.features.cache(scratch_folder(), [path for own in dialogues for path in own.image_paths()])
    return model, dialogues


def _rival(step: Callable[..., float], model: CamvrModel, dialogues: Sequence[Dialogue], *, cached: bool) -> Rival:
    """As in a first epoch: the memory's encoders have met neither the texts nor the picture."""

    def run(clock: Clock) -> None:
        own = vary(model).train()
        if cached:
            own.features = model.features
        forget_texts(own)
        clock.start()
        step(own, dialogues[clock.repeat])

    return run


def _autocast(model: CamvrModel) -> torch.autocast:
    backbone = model.backbone
    return torch.autocast(backbone.device.type, torch.bfloat16, enabled=backbone.model.dtype == torch.bfloat16)


def _per_token(model: CamvrModel, dialogues: Sequence[Dialogue], rivals: dict[str, Rival]) -> dict[str, list[float]]:
    with _autocast(model):
        laps = race(rivals, len(dialogues) - 1, "Training")
    tokens = [sum(len(model.backbone.answer_ids(turn.target)) for turn in one.turns) for one in dialogues[1:]]
    return {name: [time / n for time, n in zip(lap.whole, tokens, strict=True)] for name, lap in laps.items()}


def measure(subject: Subject) -> Iterator[Figure]:
    """TRL encodes the picture at every step, so camvr runs both with its feature cache and without."""
    (model, dialogues), default = _ready(subject), Teaching().share
    rivals = {
        f"Training, teacher_share {share}, features {'cached' if cached else 'not cached'}": _rival(
            partial(packed, teacher_share=share), model, dialogues, cached=cached
        )
        for cached in (True, False)
        for share in (0, default)
    }
    peers = {} if subject.is_shape else {"TRL's SFTTrainer on the full history": _sft(model, dialogues)}
    each = _per_token(model, dialogues, rivals | peers)
    yield from (Figure(work, peer, each[work], each[peer], PER_TOKEN) for peer in peers for work in rivals)
    untaught, taught, *_ = rivals
    yield Figure(taught, "camvr with no teacher", each[taught], each[untaught], PER_TOKEN)


def packing(subject: Subject) -> Iterator[Figure]:
    model, dialogues = _ready(subject)
    work, peer = "Training with no teacher", "a pass for each turn"
    steps: dict[str, Callable[..., float]] = {work: packed, peer: turn_by_turn}
    rivals = {name: _rival(step, model, dialogues, cached=True) for name, step in steps.items()}
    each = _per_token(model, dialogues, rivals)
    yield Figure(work, peer, each[work], each[peer], PER_TOKEN)
    with _autocast(model):
        peak = peak_megabytes(partial(packed, model.train(), dialogues[0], Teaching().share), model.backbone.device)
    batch = largest_batch(model, [Sample(dialogues[0], [True] * 10)], 1)
    estimate = activation_bytes(model, batch, model.backbone.model.dtype.itemsize, checkpointing=False) / 1e6
    yield Figure("A training step's activations", "--dry_run's estimate", [peak], [estimate], "MB")
