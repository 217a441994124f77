"""Every metric of answers as an `evaluate.Metric`. Nothing is fetched from the Hub to make one."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import datasets
import evaluate

from camvr.data import Prediction
from camvr.metrics.measured import MetricOptions
from camvr.metrics.scores import METRICS, measure
from camvr.metrics.tasks import aokvqa, visdial
from camvr.plumbing.errors import InputError, did_you_mean

_TEXT = datasets.Value("string")
_TURN_FIELDS = {
    "dialogue_ids": "dialogue_id",
    "questions": "question",
    "captions": "caption",
    "choices": "choices",
    "depends_on": "depends_on",
    "instruction_ids": "instruction_id",
    "images": "image",
}


def _info(description: str, *features: dict[str, Any]) -> evaluate.MetricInfo:
    return evaluate.MetricInfo(description=description, citation="", features=list(map(datasets.Features, features)))


class TurnMetric(evaluate.Metric):
    def __init__(self, name: str, options: MetricOptions, **keywords: Any) -> None:
        self.metric_name, self.options = name, options
        super().__init__(config_name=name, **keywords)

    def _info(self) -> evaluate.MetricInfo:
        return _info(f"camvr's {self.metric_name}", {"predictions": _TEXT, "references": datasets.List(_TEXT)})

    def add_batch(self, *, predictions: Any = None, references: Any = None, **others: Any) -> None:
        """Arrow would take every item to be of the first one's type, and split a text into letters."""
        lists = references and [[item] if isinstance(item, str) else item for item in references]
        super().add_batch(predictions=predictions, references=lists, **others)

    def add(self, *, prediction: Any = None, reference: Any = None, **others: Any) -> None:
        """One prediction, with a reference or a list of them."""
        self.add_batch(predictions=[prediction], references=[reference], **others)

    def _compute(self, *, predictions: Sequence[str], references: Sequence[Any], **columns: Any) -> dict[str, Any]:
        """Each of `_TURN_FIELDS` is a list with an item for each prediction, in the order of the turns."""
        for key, column in columns.items():
            if key not in _TURN_FIELDS or len(column) != len(predictions):
                raise InputError(f"{key} is not one of {', '.join(_TURN_FIELDS)} with an item for each prediction.")
        if self.metric_name == "ccs" and not {"dialogue_ids", "questions"} <= columns.keys():
            raise InputError("CCS reads whole dialogues. Pass dialogue_ids and questions to compute.")
        rows: list[Prediction] = []
        turns: dict[str, int] = {}
        for index, (said, expected) in enumerate(zip(predictions, references, strict=True)):
            given = {_TURN_FIELDS[key]: column[index] for key, column in columns.items() if column[index] is not None}
            given |= {"dialogue_id": str(given.get("dialogue_id", index)), "question": given.get("question", "")}
            turn = turns[given["dialogue_id"]] = turns.get(given["dialogue_id"], 0) + 1
            rows.append(Prediction(turn=turn, prediction=said, references=[text for text in expected if text], **given))
        (result,) = measure(rows, [self.metric_name], self.options).values()
        every = {**result.items, **result.parts}
        means = {name: fmean(item.value for item in items) if items else None for name, items in every.items()}
        return means | {f"{self.metric_name}_{key}": value for key, value in result.details.items()}


class Aokvqa(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        said = {"multiple_choice": _TEXT, "direct_answer": _TEXT}
        truth = {
            "correct_choice": _TEXT,
            "direct_answers": datasets.List(_TEXT),
            "difficult_direct_answer": datasets.Value("bool"),
        }
        return _info("A-OKVQA's official scores", {"predictions": said, "references": truth})

    def _compute(self, *, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, Any]:
        truths = [aokvqa.Truth(str(i), "multiple_choice", [one["correct_choice"]]) for i, one in enumerate(references)]
        easy = ((index, one) for index, one in enumerate(references) if not one["difficult_direct_answer"])
        truths += [aokvqa.Truth(str(index), "direct_answer", one["direct_answers"]) for index, one in easy]
        return _values(aokvqa.score_answers({str(index): one for index, one in enumerate(predictions)}, truths))


class Visdial(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        truth = {"gt_index": datasets.Value("int32"), "relevance": datasets.List(datasets.Value("float64"))}
        ranks = datasets.List(datasets.Value("int32"))
        return _info("VisDial's ranking metrics", {"predictions": ranks, "references": truth})

    def _compute(self, *, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, Any]:
        if any(sorted(ranks) != list(range(1, len(ranks) + 1)) for ranks in predictions):
            raise InputError("Each prediction must give every option its own rank, counted from 1.")
        truths = {(index, 1): visdial.Truth(**one) for index, one in enumerate(references)}
        return _values(visdial.score_ranks(dict(zip(truths, predictions, strict=True)), truths))


def _values(scores: dict[str, Any]) -> dict[str, float | None]:
    return {name: cells["all"] and cells["all"]["value"] for name, cells in scores["metrics"].items()}


def load(name: str, *, nli_model: str | None = None, spice_jars: str | None = None, **keywords: Any) -> evaluate.Metric:
    """`keywords` are those of `evaluate.Metric`."""
    keywords.setdefault("keep_in_memory", keywords.get("num_process", 1) == 1)
    tasks = {"aokvqa": Aokvqa, "visdial": Visdial}
    by_turn = [metric for metric in METRICS if metric != "evidence"]  # which reads no predictions or references
    if name in by_turn:
        return TurnMetric(name, MetricOptions(nli_model=nli_model, spice_jars=spice_jars), **keywords)
    if name not in tasks:
        known = [*by_turn, *tasks]
        raise InputError(f"Unknown metric '{name}'.{did_you_mean(name, known)} Choose from {', '.join(known)}.")
    return tasks[name](**keywords)
