"""One evaluation: a folder with `predictions.jsonl`, `metrics.json` and `report.html`."""

import logging
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from camvr import __version__
from camvr.data import Dialogue, Prediction, check_dialogues, read_predictions, write_predictions
from camvr.data.formats.digests import pictures_digest
from camvr.data.readers.containers import data_digest
from camvr.evaluation.answers import Reached, prediction_for, save_focus
from camvr.evaluation.folder import EvaluationFolder
from camvr.evaluation.settings import Context, EvalSettings
from camvr.evaluation.systems import System, open_system
from camvr.metrics import check_metrics
from camvr.metrics.comparison import compare
from camvr.metrics.runs import ITEMS_FILE, PREDICTIONS_FILE, SUBMISSION_FILE, Results, place
from camvr.metrics.scores import item_rows, measure, summarize_all
from camvr.metrics.tasks import TASKS
from camvr.plumbing import processes
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import PICTURES_KEY, write_json, write_json_lines
from camvr.reports import write_page
from camvr.reports.samples import Talk

RUN_FILE = "camvr_eval.json"

_TURNS_PER_ROW = 16  # dialogues with more than this to answer are saved one by one

logger = logging.getLogger(__name__)


def write_report(
    path: Path,
    title: str,
    dialogues: Sequence[Dialogue],
    runs: Mapping[str, Results],
    notes: Sequence[str] = (),
    talk: Talk | None = None,
) -> None:
    """`runs` are evaluations of `dialogues`, which know where the pictures are now. Several runs are compared."""
    asked = (prediction_for(dialogue, step) for dialogue in dialogues for step in range(len(dialogue.turns)))
    images = {place(row): [str(Path(name).expanduser().resolve()) for name in row.image] for row in asked}
    located = {
        name: replace(run, predictions=[replace(row, image=images.get(place(row), ())) for row in run.predictions])
        for name, run in runs.items()
    }
    write_page(path, title, located, compare(runs) if len(runs) > 1 else None, notes=notes, talk=talk)


def evaluate(settings: EvalSettings) -> dict[str, Any]:
    """Return the scores. The same settings again resume an evaluation that was stopped.

    Under a launcher every process calls this, and all but the first return nothing but the run's description.
    """
    folder = EvaluationFolder(out := Path(settings.out).expanduser(), RUN_FILE)
    processes.join_on_cpu()
    if folder.is_finished:
        raise InputError(f"{out}: already holds a finished evaluation. Choose another --out, or delete it.")
    folder.recorded()  # a folder of something else is refused before a model loads
    settings, dialogues, data = _read(settings)
    system = open_system(settings)
    retrieval = _retrieval(system.context)
    if settings.decodes or not settings.endpoint:
        system.check(dialogues)
    described = system.describe()
    decoding = described.pop("decoding", f"greedy, at most {settings.max_new_tokens} tokens")
    run = {
        "camvr_version": __version__,
        **described,
        **data,
        "context": system.context.name,
        **retrieval,
        "history": settings.history,
        **({} if settings.turns == "all" else {"turns": settings.turns}),
        "decoding": decoding if settings.decodes else "none",
        "batch_size": settings.batch_size,
        **({"ranking": "summed log-likelihood"} if settings.needs_ranks else {}),
    }
    folder.check(run)
    folder.claim(run)

    batch_files = _generate(system, dialogues, settings, out)
    described = {"run": {"model": settings.model, "data": settings.data, **run}}
    del system  # a metric's model may need its place on the GPU
    processes.wait_for_all()
    if processes.rank() > 0:
        return described
    predictions = [row for path in batch_files for row in read_predictions(path)]
    write_predictions(out / PREDICTIONS_FILE, predictions)
    scores = _score(settings, dialogues, predictions, out) | described
    runs = {run["context"]: Results(out, predictions, scores)}
    folder.finish(scores, lambda path: write_report(path, "camvr evaluation", dialogues, runs))
    shutil.rmtree(out / "progress")
    return scores


def _retrieval(context: Context) -> dict[str, Any]:
    """What the scores record of it. Its encoder is loaded now, so that a fault leaves no folder behind."""
    if context.name != "retrieval":
        return {}
    from camvr.evaluation.retrieval import open_encoder

    source = open_encoder(context.text_encoder).source
    return {
        "recall_tokens": context.recall_tokens,
        "text_encoder": source.name,
        "text_encoder_revision": source.revision,
    }


def _read(settings: EvalSettings) -> tuple[EvalSettings, list[Dialogue], dict[str, Any]]:
    """The settings as the data completes them, its dialogues, and what the scores record of them.

    By then it is known that every metric can score them.
    """
    sharing: dict[str, Any] = {"image_share": processes.share(), "gather": processes.from_all}
    data = check_dialogues(settings.data, images=settings.images, fetch_urls=settings.fetch_urls, **sharing)
    dialogues = data.accept(skip_bad=settings.skip_bad)
    settings = settings.for_data(dialogues)
    needs = "--context oracle" if settings.context == "oracle" else "evidence" if "evidence" in settings.metrics else ""
    if needs and not any(turn.depends_on for dialogue in dialogues for turn in dialogue.turns):
        raise InputError(f"{settings.data}: no turn has 'depends_on', which {needs} goes by. Add it to some.")
    if not any(map(settings.steps, dialogues)):
        raise InputError(f"{settings.data}: no turn has 'depends_on'. Add it to some, or use --turns all.")
    if settings.task:
        TASKS[settings.task].require(dialogues)
    if processes.rank() == 0:
        blank = Reached(0, {})
        unanswered = [prediction_for(one, step, reached=blank) for one in dialogues for step in settings.steps(one)]
        check_metrics(settings.metrics, unanswered, settings.metric_options)
    skipped = {"skipped_dialogues": len(data.skipped)} if data.skipped else {}
    digests = {
        "data_digest": data_digest(Path(settings.data)),
        PICTURES_KEY: pictures_digest(dialogues, share=processes.share(), gather=processes.from_all),
    }
    return settings, dialogues, digests | skipped


def _batches(system: System, asked: list[int]) -> Iterator[tuple[str, slice]]:
    """`asked` counts each dialogue's turns. A name never stands for other dialogues, whatever the batch size was."""
    settings = system.settings
    size = settings.batch_size * system.batches_per_file
    most = _TURNS_PER_ROW * size if settings.history == "gold" else math.inf  # with its own, each dialogue fills a row
    for start in range(0, len(asked), size):
        stop = min(start + size, len(asked))
        if sum(asked[start:stop]) <= most:
            yield f"{start}" + f"+{size}" * (size != settings.batch_size), slice(start, stop)
        else:
            yield from ((f"{place}+1", slice(place, place + 1)) for place in range(start, stop))


def _generate(system: System, dialogues: list[Dialogue], settings: EvalSettings, out: Path) -> list[Path]:
    """Each batch is saved as it ends, and one that is already there is not run again.

    Processes take whole batches, the same ones that a single process would make, so their number changes no answer.
    """
    indices = [index for index, one in enumerate(dialogues) if settings.steps(one)]
    places = {index: place for place, index in enumerate(indices)}  # among the predictions, where a report looks
    asked = [len(settings.steps(dialogues[index])) for index in indices]
    batches = {out / "progress" / f"{name}.jsonl": indices[span] for name, span in _batches(system, asked)}
    own = [path for path in batches if not path.is_file()][processes.share()]
    processes.wait_for_all()  # until each has seen the same files
    mine = [dialogues[index] for path in own for index in batches[path]]
    system.prepare(mine)
    title = f"{'Answering' if settings.decodes else 'Reading'} (context: {system.context.name})"
    turns = sum(len(settings.steps(one)) for one in mine)
    # No smoothing: a batch's turns arrive in bursts.
    with tqdm(total=turns, desc=title, unit="turn", smoothing=0, disable=processes.rank() > 0) as bar:
        for path in own:
            answered = []
            for item in (system.answer if settings.decodes else system.measure)(dialogues, batches[path]):
                answered.append(item)
                bar.update()
            answered.sort(key=lambda item: (item.index_in_data, item.prediction.turn))
            save_focus(out, [item._replace(index_in_data=places[item.index_in_data]) for item in answered])
            write_predictions(path, [item.prediction for item in answered])
    return list(batches)


def _score(settings: EvalSettings, dialogues: list[Dialogue], rows: list[Prediction], out: Path) -> dict[str, Any]:
    official: dict[str, Any] = {"metrics": {}, "notes": []}
    if settings.task:
        task = TASKS[settings.task]
        submission = task.submission(dialogues, rows)
        write_json(out / SUBMISSION_FILE, submission, indent=None)
        logger.info("The leaderboard's file is %s", out / SUBMISSION_FILE)
        official = task.score_submission(submission, dialogues)
    measured = measure(rows, settings.metrics, settings.metric_options)
    write_json_lines(out / ITEMS_FILE, item_rows(rows, measured))
    scores = summarize_all(rows, measured, settings.buckets)
    return scores | {"metrics": official["metrics"] | scores["metrics"], "notes": official["notes"] + scores["notes"]}
