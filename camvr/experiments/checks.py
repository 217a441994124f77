"""Finds, before the first step, what would stop a sweep days later."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec

from camvr.backbones import tiny
from camvr.backbones.loading import open_source
from camvr.data import Dialogue, load_dialogues
from camvr.dialogue.checkpoint import CONFIG_FILE
from camvr.dialogue.lengths import check_lengths
from camvr.dialogue.model import CamvrModel
from camvr.evaluation import Context, EvalSettings
from camvr.evaluation.answers import Reached, prediction_for
from camvr.experiments.plan import Plan, RowSteps
from camvr.experiments.steps import Step
from camvr.experiments.sweep import Column, eval_settings, recipe_of
from camvr.metrics import check_metrics
from camvr.metrics.scores import measure
from camvr.metrics.tasks import TASKS
from camvr.plumbing.errors import InputError, did_you_mean, located
from camvr.plumbing.hub import find_file
from camvr.training import dry_run
from camvr.training.dry_run import Plan as TrainingPlan

_TRIAL_TURNS = 4

logger = logging.getLogger(__name__)


def check_plan(plan: Plan, *, will_run: bool) -> dict[str, TrainingPlan]:
    """Returns the dry run of each training that is not done, by its folder's name. No weights are loaded."""
    dialogues: dict[str, list[Dialogue]] = {}
    for test in plan.sweep.tests:
        if steps := [own.evaluations[test] for own in plan.rows if own.evaluations[test].state != "done"]:
            with located(f"{plan.sweep.path}: test '{test}'"):
                settings = eval_settings({**steps[0].settings, "out": ""})
                dialogues[test] = load_dialogues(settings.data)
                _check_test(settings, dialogues[test], [column for column in plan.sweep.columns if column.test == test])
    for own in plan.rows:
        with located(f"{plan.sweep.path}: row '{own.row.name}'"):
            _check_model(own, dialogues)
    estimates = {}
    for step in plan.steps():  # last, as each reads all the training data
        if step.kind == "train" and step.state != "done":
            logger.info("Checking: %s", step.title)
            with located(f"{plan.sweep.path}: {step.title}"):
                estimates[step.folder.name] = _check_training(step, plan.gpus, will_run)
    return estimates


def _check_test(settings: EvalSettings, dialogues: Sequence[Dialogue], columns: Sequence[Column]) -> None:
    """Gold answers are scored, to learn which names the scores will have."""
    gold = [
        prediction_for(
            dialogue,
            step,
            turn.target,
            ranks=range(1, len(turn.choices) + 1) if settings.needs_ranks else (),
            reached=Reached(0, {}),
        )
        for dialogue in dialogues
        for step, turn in enumerate(dialogue.turns)
    ]
    check_metrics(settings.metrics, gold, settings.metric_options)
    by_turn, overall = [*settings.metrics], list[str]()
    if settings.task:
        task = TASKS[settings.task]
        task.require(dialogues)
        overall += task.score_submission(task.submission(dialogues, gold), dialogues)["metrics"]
    if any(column.metric not in (*by_turn, *overall) for column in columns):
        sample = [row for row in gold if row.references][:_TRIAL_TURNS]
        for measured in measure(sample, settings.metrics, settings.metric_options).values():
            by_turn += measured.items
            overall += measured.parts
    for column in columns:
        if column.metric not in (known := dict.fromkeys([*by_turn, *overall])):
            raise InputError(
                f"gives no '{column.metric}' for column '{column.name}'.{did_you_mean(str(column.metric), known)} "
                f"It gives {', '.join(known)}; for more, add to its metrics or set its task."
            )
        if column.metric not in by_turn and (column.bucket != "all" or column.retention):
            raise InputError(
                f"has one {column.metric} for all turns, so column '{column.name}' takes no bucket or retention."
            )


def _require_model(name: str) -> None:
    try:
        open_source(name)
    except InputError:
        if name.startswith(tiny.PREFIX) or find_file(name, CONFIG_FILE) is None:
            raise


def _check_model(own: RowSteps, dialogues: dict[str, list[Dialogue]]) -> None:
    """A model that is given is only looked for: its steps come before any training, and check the rest."""
    if all(step.state == "done" for step in own.steps()):
        return
    if own.row.model:
        if not own.row.eval.get("endpoint"):
            _require_model(own.row.model)
        return
    recipe = recipe_of(own.row.train)
    model = CamvrModel.from_backbone(recipe.backbone, recipe.model, device_map="meta")
    for test, step in own.evaluations.items():
        if step.state != "done":
            context, room = Context(step.settings["context"]), step.settings["max_new_tokens"]
            context.check(recipe.model, len(dialogues[test]))
            check_lengths(model, dialogues[test], window=context.window(recipe.model), answer_tokens=room)


def _check_training(step: Step, gpus: int, will_run: bool) -> TrainingPlan:
    if any(step.folder.glob("eval-*")):
        raise InputError(f"{step.folder} holds scores of a model that is gone. Put it back, or delete that folder.")
    recipe = recipe_of({**step.settings, "output_dir": str(step.output)})
    if will_run and recipe.trainer.get("deepspeed") and not find_spec("deepspeed"):
        raise InputError("its recipe uses DeepSpeed, which is not installed. Run `pip install deepspeed`.")
    estimate = dry_run(recipe, gpus)
    for warning in estimate.warnings:
        logger.warning("%s: %s", step.title, warning)
    return estimate
