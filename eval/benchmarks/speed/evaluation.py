"""The loop of `camvr eval`, with the model's own answers as history and the pictures' features cached."""

from collections.abc import Iterator
from dataclasses import replace

from camvr.evaluation import Context
from camvr.evaluation.batching import predict_onward
from camvr.plumbing.files import scratch_folder
from eval.benchmarks.speed.subject import Subject
from eval.benchmarks.speed.timing import Figure, Rival, race
from eval.benchmarks.speed.training import ten_turn_dialogues

_BATCH = 16


def measure(subject: Subject) -> Iterator[Figure]:
    model = subject.load(with_lora=True)
    dialogues = [replace(one, turns=one.turns[:2]) for one in ten_turn_dialogues(_BATCH)]
    model.features.cache(scratch_folder() / "features", [path for one in dialogues for path in one.image_paths()])
    model.backbone.stop_ids = [-1]  # so that every answer has 32 tokens
    every, context = range(len(dialogues)), Context.of(model.config)

    def at_a_time(size: int) -> Rival:
        return lambda _: list(predict_onward(model, dialogues, every, context=context, batch_size=size))

    laps = race({size: at_a_time(size) for size in (_BATCH, 1)}, min(subject.repeats, 3), "Evaluating")
    work = f"Evaluating {len(dialogues)} dialogues of two 32-token answers"
    yield Figure(work, "one dialogue at a time", laps[_BATCH].whole, laps[1].whole)
