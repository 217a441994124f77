"""Turns a sweep's rows into steps. Rows and sweeps that ask for the same work get the same step."""

import shlex
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from camvr.data import check_dialogues
from camvr.data.formats.digests import files_digest
from camvr.data.readers.containers import data_digest, data_files
from camvr.dialogue.checkpoint import BACKBONE_FOLDER, LORA_FOLDER
from camvr.evaluation import Context, EvalSettings
from camvr.experiments.cost import describe_machine
from camvr.experiments.steps import Step
from camvr.experiments.sweep import Row, Sweep, eval_settings, recipe_of
from camvr.plumbing.errors import InputError, located
from camvr.plumbing.files import PICTURES_KEY, read_json
from camvr.training import Recipe
from camvr.training.corpus import Corpus
from camvr.training.recipe import locate, parse_sources
from camvr.training.resuming import run_identity

_MTIF = ("mtif --dialogues 22000 --val_dialogues 1000 --test_dialogues 1000 --seed 0", "mtif")
# The files of the shipped sweeps: what follows `camvr data build`, and what it writes.
KNOWN_FILES = {
    "visdial_train.jsonl": ("visdial --annotations visdial_1.0_train.json --images IMAGES", "visdial_train.jsonl"),
    "visdial_val.jsonl": ("visdial --annotations visdial_1.0_val.json --images IMAGES", "visdial_val.jsonl"),
    "aokvqa_train.jsonl": ("aokvqa --annotations aokvqa_v1p0_train.json --images COCO", "aokvqa_train.jsonl"),
    "aokvqa_val.jsonl": ("aokvqa --annotations aokvqa_v1p0_val.json --images COCO", "aokvqa_val.jsonl"),
    **{f"mtif/{split}.jsonl": _MTIF for split in ("train", "val", "test")},
}

# Of a training run's own identity. The data is added by content, and the global batch stands for the processes.
_REPLACED = ("format_version", "processes", "data_digest", PICTURES_KEY, "data_weights", "cropped_samples")


class Inputs:
    """Digests go by content, so a copy elsewhere is the same input. Each is computed once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digests: dict[Path, str] = {}

    def path(self, name: str, split: str = "val") -> Path:
        return (self.folder / locate(name, split).expanduser()).absolute()

    def require(self, names: Iterable[str]) -> None:
        """Name all that are missing at once, with the commands that make them."""
        missing = [name for name in dict.fromkeys(names) if not all(map(Path.exists, data_files(self.path(name))))]
        if missing:
            builds = dict.fromkeys(KNOWN_FILES[name] for name in missing if name in KNOWN_FILES)
            lines = (
                f"\n  camvr data build {flags} --out {shlex.quote(str(self.folder / out))}" for flags, out in builds
            )
            mend = f", or build them:{''.join(lines)}" if builds else "."
            raise InputError(f"{self.folder.absolute()} lacks {', '.join(missing)}. Point --data at their folder{mend}")

    def data_digest(self, path: Path) -> str:
        """Of the dialogues and of their pictures."""
        if path not in self._digests:
            dialogues = check_dialogues(path, decode_images=False).accept()
            pictures = [*dict.fromkeys(Path(image) for dialogue in dialogues for image in dialogue.image_paths())]
            self._digests[path] = f"{data_digest(path)}-{files_digest(pictures, f'Pictures of {path}')}"
        return self._digests[path]

    def model_digest(self, name: str) -> str:
        """A folder's files; of a Hub model, the id, since a commit to its card must not cost a training."""
        if not (folder := Path(name).expanduser()).is_dir():
            return name
        if folder not in self._digests:
            found = (path for inner in ("", LORA_FOLDER, BACKBONE_FOLDER) for path in (folder / inner).glob("*"))
            self._digests[folder] = files_digest(sorted(filter(Path.is_file, found)), f"Files of {name}")
        return self._digests[folder]


@dataclass(frozen=True)
class RowSteps:
    row: Row
    training: Step | None
    evaluations: dict[str, Step]  # by test
    cost: Step | None

    def steps(self) -> list[Step]:
        return [step for step in (self.cost, self.training, *self.evaluations.values()) if step]


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    out: Path
    gpus: int
    rows: list[RowSteps]

    def steps(self) -> list[Step]:
        """Each once. What needs no training comes first, so that its faults show before days are spent."""
        every = [(bool(own.training) and step.kind != "cost", step) for own in self.rows for step in own.steps()]
        unique: dict[Path, Step] = {}
        for _, step in sorted(every, key=lambda pair: pair[0]):
            unique.setdefault(step.folder, step)
        return list(unique.values())


def make_plan(sweep: Sweep, data: Path, out: Path, gpus: int, *, rescore: bool = False) -> Plan:
    """Reads the data, and writes nothing. With `rescore`, another camvr's evaluations and costs are still to do."""
    inputs, home, rows = Inputs(data), out.absolute() / "steps", []
    inputs.require(_data_names(sweep))
    for row in sweep.rows:
        with located(f"{sweep.path}: row '{row.name}'"):
            training = _training(row, inputs, home, gpus) if row.train and sweep.tests else None
            evaluations = {name: _evaluation(sweep, row, name, training, inputs, home) for name in sweep.tests}
            cost = _cost(sweep, row, inputs, home) if any(column.cost for column in sweep.columns) else None
        evaluations = {name: replace(step, needs_own_version=rescore) for name, step in evaluations.items()}
        cost = cost and replace(cost, needs_own_version=rescore)
        rows.append(RowSteps(row, training, evaluations, cost))
    return Plan(sweep, out, gpus, rows)


def _data_names(sweep: Sweep) -> list[str]:
    recipes = [recipe_of(row.train) for row in sweep.rows if row.train and sweep.tests]
    return [
        *(source.path for recipe in recipes for source in parse_sources(recipe.train_data)),
        *(recipe.val_data for recipe in recipes if recipe.val_data),
        *(eval_settings(test).data for test in sweep.tests.values()),
    ]


def _recipe_identity(recipe: Recipe, inputs: Inputs, gpus: int) -> dict[str, Any]:
    """All that training itself would refuse to resume across, apart from the data.

    A finished training serves any number of GPUs with the same global batch, but a stopped one needs the same number.
    """
    identity = {
        key: value for key, value in run_identity(recipe, Corpus([], None), gpus).items() if key not in _REPLACED
    }
    if isinstance(deepspeed := identity.get("deepspeed"), str):
        identity["deepspeed"] = read_json(Path(deepspeed))
    if recipe.init_from:
        identity["init_from"] = inputs.model_digest(recipe.init_from)
    elif memory := identity.get("memory_from"):
        identity["memory_from"] = inputs.model_digest(memory)
    return identity | {"backbone": inputs.model_digest(recipe.backbone)}


def _training(row: Row, inputs: Inputs, home: Path, gpus: int) -> Step:
    recipe = recipe_of(row.train)
    sources = [replace(one, path=str(inputs.path(one.path, "train"))) for one in parse_sources(recipe.train_data)]
    validation = inputs.path(recipe.val_data) if recipe.val_data else None
    identity = _recipe_identity(recipe, inputs, gpus) | {
        "train_data": [
            {"digest": inputs.data_digest(Path(one.path)), "weight": one.weight, "random_crop": one.random_crop}
            for one in sources
        ]
    }
    if validation and recipe.trainer.get("load_best_model_at_end"):  # otherwise it has no say in the weights
        identity["val_data"] = inputs.data_digest(validation)
    paths = {
        "train_data": list(map(asdict, sources)),
        "val_data": validation and str(validation),
        "output_dir": None,
        "feature_cache": recipe.feature_cache or str(home.parent / "features"),
    }
    return Step("train", f"Train '{row.name}'", home, identity, row.train | paths)


def _evaluation(sweep: Sweep, row: Row, test: str, training: Step | None, inputs: Inputs, home: Path) -> Step:
    settings = eval_settings(sweep.tests[test] | row.eval)
    data = inputs.path(settings.data)
    digest, model = inputs.data_digest(data), str(training.output if training else row.model)
    if training:
        settings.context = settings.context or Context.of(recipe_of(row.train).model).name
        if digest in [training.identity.get("val_data"), *(one["digest"] for one in training.identity["train_data"])]:
            raise InputError(f"is trained or selected on {data}, the data of test '{test}'. Test on another split.")
    values = asdict(settings) | {"model": model, "data": str(data), "out": None}
    # Defaults are left out, so that a release can add settings.
    defaults = {item.name: item.default for item in fields(EvalSettings)} | {"out": None}
    identity = {key: value for key, value in values.items() if value != defaults[key] and key != "feature_cache"}
    identity |= {"model": training.folder.name if training else inputs.model_digest(model), "data": digest}
    # Inside its model's folder, an evaluation goes when that is deleted.
    return Step("eval", f"Score '{row.name}' on {test}", training.folder if training else home, identity, values)


def _cost(sweep: Sweep, row: Row, inputs: Inputs, home: Path) -> Step:
    model = inputs.model_digest(row.model) if row.model else _recipe_identity(recipe_of(row.train), inputs, 1)
    identity = {"model": model, "cost": asdict(sweep.cost), "machine": describe_machine(1)}
    settings = {"model": row.model, "recipe": row.train, "cost": asdict(sweep.cost)}
    return Step("cost", f"Time '{row.name}'", home, identity, settings)
