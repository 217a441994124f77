"""One evaluation: a folder with `predictions.jsonl`, `metrics.json` and `report.html`."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from camvr import __version__
from camvr.data import Dialogue, Prediction, check_dialogues, read_predictions, write_predictions
from camvr.data.readers.containers import data_digest
from camvr.dialogue.lengths import check_lengths
from camvr.dialogue.loading import load_model
from camvr.dialogue.model import CamvrModel
from camvr.errors import InputError
from camvr.evaluation.context import Context
from camvr.evaluation.predict import Answered, History, predict
from camvr.evaluation.report import write_report
from camvr.evaluation.results import METRICS_FILE, PREDICTIONS_FILE, Results, save_focus
from camvr.files import check_resumable, require_unused, write_json
from camvr.metrics import METRICS, check_metrics, score
from camvr.settings import coerce_fields, require_at_least

FORMAT_VERSION = 1
RUN_FILE = "camvr_eval.json"


@dataclass(kw_only=True)
class EvalSettings:
    model: str
    data: str
    out: str
    context: str | None = None  # None: what the model has in a chat
    history: History = "gold"
    metrics: tuple[str, ...] = tuple(METRICS)
    batch_size: int = 16
    max_new_tokens: int = 32
    backbone: str | None = None
    dtype: str = "auto"
    feature_cache: str | None = None
    images: str | None = None
    fetch_urls: bool = False
    skip_bad: bool = False

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, batch_size=1, max_new_tokens=1)
        check_metrics(self.metrics)


def _generate(
    model: CamvrModel, dialogues: list[Dialogue], context: Context, settings: EvalSettings, progress: Path
) -> list[Prediction]:
    """Each batch is saved in `progress` as it ends, and one that is already there is not run again."""
    indices, size = range(len(dialogues)), settings.batch_size
    batches = {progress / f"{start}.jsonl": indices[start : start + size] for start in indices[::size]}
    left = {path: batch for path, batch in batches.items() if not path.is_file()}
    turns = sum(len(dialogues[index].turns) for batch in left.values() for index in batch)
    # No smoothing: a batch's turns arrive in bursts.
    with tqdm(total=turns, desc=f"Answering (context: {context.name})", unit="turn", smoothing=0) as bar:
        for path, batch in left.items():
            answered: list[Answered] = []
            limit = settings.max_new_tokens
            for item in predict(
                model, dialogues, batch, context=context, history=settings.history, max_new_tokens=limit
            ):
                answered.append(item)
                bar.update()
            answered.sort(key=lambda item: item.index_in_data)
            save_focus(Path(settings.out), answered, model.backbone)
            write_predictions(path, [item.prediction for item in answered])
    return [row for path in batches for row in read_predictions(path)]


def evaluate(settings: EvalSettings) -> dict[str, Any]:
    """Return the scores. The same settings again resume an evaluation that was stopped."""
    out = Path(settings.out)
    chosen = None if settings.context is None else Context(settings.context)
    if (out / METRICS_FILE).exists():
        raise InputError(f"{out}: already holds a finished evaluation. Choose another --out, or delete it.")
    if not (out / RUN_FILE).exists():
        require_unused(out, "--out")
    data = check_dialogues(settings.data, images=settings.images, fetch_urls=settings.fetch_urls)
    dialogues = data.accept(skip_bad=settings.skip_bad)
    model = load_model(settings.model, backbone=settings.backbone, dtype=settings.dtype)
    context = chosen or Context.of(model.config)
    context.check(model.config, len(dialogues))
    check_lengths(model, dialogues, window=context.window(model.config), answer_tokens=settings.max_new_tokens)
    run = {
        "camvr_version": __version__,
        "model_id": model.fingerprint(),
        "backbone": model.backbone.name,
        "backbone_revision": model.backbone.revision,
        "dtype": str(model.backbone.model.dtype).removeprefix("torch."),
        "data_digest": data_digest(Path(settings.data)),
        **({"skipped_dialogues": len(data.skipped)} if data.skipped else {}),
        "context": context.name,
        "history": settings.history,
        "decoding": f"greedy, at most {settings.max_new_tokens} tokens",
        "batch_size": settings.batch_size,
    }
    check_resumable(out / RUN_FILE, {"format_version": FORMAT_VERSION, **run}, "--out")
    write_json(out / RUN_FILE, {"format_version": FORMAT_VERSION, **run})
    if settings.feature_cache:
        images = (path for dialogue in dialogues for path in dialogue.image_paths())
        model.features.cache(Path(settings.feature_cache), dict.fromkeys(images))

    predictions = _generate(model, dialogues, context, settings, out / "progress")
    scores = score(predictions, settings.metrics) | {"run": {"model": settings.model, "data": settings.data, **run}}
    write_predictions(out / PREDICTIONS_FILE, predictions)
    write_report(out / "report.html", "camvr evaluation", dialogues, {context.name: Results(out, predictions, scores)})
    write_json(out / METRICS_FILE, scores)  # last: it marks the evaluation as finished
    shutil.rmtree(out / "progress")
    return scores
