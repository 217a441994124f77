"""A sweep file: rows to train or to take as they are, and columns to score them by."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from camvr.evaluation import EvalSettings
from camvr.metrics.scores import parse_buckets
from camvr.plumbing.errors import InputError, check_format_version, did_you_mean, located
from camvr.plumbing.files import StrPath
from camvr.plumbing.settings import coerce, coerce_fields, from_mapping, reject_unknown, require_at_least
from camvr.plumbing.yaml_file import read_yaml
from camvr.training import Recipe
from camvr.training.recipe import parse_sources

FORMAT_VERSION = 1

Cost = Literal[
    "first_turn_ms",  # the turn that encodes the picture
    "later_turn_ms",  # the mean of all the others
    "last_turn_ms",  # where a text history is longest
    "trainable_parameters",  # what the row's recipe trains
    "added_parameters",  # the VCMU, the AVFG and LoRA
    "total_parameters",
    "state_mb",  # as saved after the last turn
    "peak_memory_gb",  # in inference, with the weights
]

_KEYS = ("format_version", "title", "notes", "recipe", "train", "tests", "cost", "rows", "columns")
_READING = ("images", "val_images", "fetch_urls", "skip_bad")
_CONVERT = "a sweep reads files that are whole as they stand. Remove it, and make one with `camvr data convert`."
_COST_OF_A_CHAT = "a cost is that of the model as it chats. Move the cost columns to a sweep of their own."
_OF_A_TEST = ("data", "metrics", "task", "buckets")
_OF_A_GIVEN_MODEL = ("stock", "endpoint", "backbone")
_LATER = "?"  # for a path that the plan fills in


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str = ""
    model: str | None = None  # scored as it is
    recipe: str | None = None
    train: dict[str, Any] = field(default_factory=dict)  # in a loaded sweep, the whole recipe with its overrides
    eval: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        coerce_fields(self)
        if self.model and (self.recipe or self.train):
            raise InputError("a row with a model is scored as it is. Remove model, or else recipe and train.")


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str = ""
    test: str | None = None
    metric: str | None = None
    bucket: str = "all"
    retention: dict[str, str] | None = None  # the names of the rows that count as "none" and as "full"
    cost: Cost | None = None

    def __post_init__(self) -> None:
        coerce_fields(self)
        is_score = self.test or self.metric or self.retention or self.bucket != "all"
        if is_score if self.cost else not (self.test and self.metric):
            raise InputError("a column needs either a test and a metric, or a cost alone.")
        if self.retention is not None and {*self.retention} != {"none", "full"}:
            raise InputError("retention names two rows, as {none: ROW, full: ROW}.")


@dataclass(frozen=True, kw_only=True)
class CostSettings:
    turns: int = 10
    new_tokens: int = 16
    repeats: int = 20  # dialogues that are timed
    warmup: int = 2  # dialogues before those
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, turns=2, new_tokens=1, repeats=2, warmup=1)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    path: Path
    title: str
    notes: list[str]
    rows: list[Row]
    columns: list[Column]
    tests: dict[str, dict[str, Any]]  # by name, keys of EvalSettings; only those that a column uses
    cost: CostSettings
    is_smoke: bool = False

    @classmethod
    def load(cls, path: StrPath) -> "Sweep":
        """Finds every mistake that shows without the data and the models."""
        file = Path(path).expanduser()
        values = {key: value for key, value in read_yaml(file).items() if value is not None}
        check_format_version(values.get("format_version", FORMAT_VERSION), FORMAT_VERSION, file)
        reject_unknown(values, _KEYS, file)
        with located(file):
            tests = _tests(coerce("tests", values.get("tests", {}), dict))
            rows, columns = _entries(Row, values, "rows"), _entries(Column, values, "columns")
            for column in columns:
                with located(f"column '{column.name}'"):
                    _check_column(column, tests, [row.name for row in rows])
            for row in rows if any(column.cost for column in columns) else ():
                with located(f"row '{row.name}'"):
                    _refuse(row.eval, ("context", *_OF_A_GIVEN_MODEL), _COST_OF_A_CHAT)
            tests = {name: test for name, test in tests.items() if any(column.test == name for column in columns)}
            recipe = coerce("recipe", values.get("recipe"), str | None)
            shared = coerce("train", values.get("train", {}), dict)
            return cls(
                path=file,
                title=coerce("title", values.get("title", file.stem), str),
                notes=[coerce("a note", note, str) for note in coerce("notes", values.get("notes", []), list)],
                rows=[_resolve(row, recipe, shared, tests) for row in rows],
                columns=columns,
                tests=tests,
                cost=from_mapping(CostSettings, coerce("cost", values.get("cost", {}), dict), "cost"),
            )


def recipe_of(values: Mapping[str, Any]) -> Recipe:
    """A row's recipe. One that is only timed needs neither data nor a folder."""
    paths = {key: values.get(key) or _LATER for key in ("train_data", "output_dir")}
    return Recipe.from_values({**values, **paths}, "its recipe")


def eval_settings(values: Mapping[str, Any]) -> EvalSettings:
    reject_unknown(values, [item.name for item in fields(EvalSettings)], "its evaluation")
    given: dict[str, Any] = {"model": _LATER, "out": _LATER, **values}
    if isinstance(names := given.get("metrics"), str | list):
        text = names if isinstance(names, str) else " ".join(map(str, names))
        given["metrics"] = tuple(sorted({*text.lower().replace(",", " ").split()}))
    return EvalSettings(**given)


def _refuse(values: Mapping[str, Any], keys: Iterable[str], reason: str) -> None:
    if key := next((key for key in keys if values.get(key) not in (None, False, "no")), None):
        raise InputError(f"{key} is set, but {reason}")


def _require_known(what: str, name: object, known: Collection[str]) -> None:
    if str(name) not in known:
        choices = f" Choose from: {'; '.join(known)}." if known else f" Add it under {what}s."
        raise InputError(f"there is no {what} '{name}'.{did_you_mean(str(name), known) or choices}")


def _entries(kind: Any, values: Mapping[str, Any], key: str) -> list[Any]:
    items = values.get(key)
    if not isinstance(items, list) or not items or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{key} must be a list of one or more entries, each starting with `- name: ...`.")
    known, entries = [item.name for item in fields(kind)], []
    for number, item in enumerate(items, start=1):
        where = f"{key}, entry {number}"
        if unknown := next((str(name) for name in item if name not in known), None):
            mend = " A setting goes under train or eval." if kind is Row else " Remove it."
            raise InputError(f"{where}: unknown key '{unknown}'.{did_you_mean(unknown, known) or mend}")
        entries.append(from_mapping(kind, {name: value for name, value in item.items() if value is not None}, where))
    names = [entry.name.strip() for entry in entries]
    if "" in names:
        raise InputError(f"{key}, entry {names.index('') + 1}: has no name. Give it one.")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} {key} are called '{name}'. Give each its own name.")
    return entries


def _check_evaluation(values: Mapping[str, Any]) -> None:
    _refuse(values, ("model", "out"), "the sweep fills it in. Remove it.")
    _refuse(values, _READING, _CONVERT)
    eval_settings(values)


def _tests(values: Mapping[Any, Any]) -> dict[str, dict[str, Any]]:
    for name, test in values.items():
        with located(f"test '{name}'"):
            if not isinstance(test, dict) or not test.get("data"):
                raise InputError("needs a file, as in {data: mtif/val.jsonl, metrics: [acc]}.")
            _refuse(test, _OF_A_GIVEN_MODEL, "it belongs to a model. Move it to a row's eval.")
            _check_evaluation(test)
    return {str(name): test for name, test in values.items()}


def _check_column(column: Column, tests: Mapping[str, Mapping[str, Any]], rows: Collection[str]) -> None:
    if column.test:
        _require_known("test", column.test, tests)
        _require_known("bucket", column.bucket, parse_buckets(eval_settings(tests[column.test]).buckets))
    for name in (column.retention or {}).values():
        _require_known("row", name, rows)


def _resolve(row: Row, recipe: str | None, shared: Mapping[str, Any], tests: Mapping[str, Mapping[str, Any]]) -> Row:
    """With the whole of its recipe: the file's values, then the sweep's, then its own."""
    with located(f"row '{row.name}'"):
        _refuse(row.eval, _OF_A_TEST, "all rows are scored alike. Move it to tests.")
        for test in tests.values():
            _check_evaluation({**test, **row.eval})
        if row.model:
            return row
        if not (recipe := row.recipe or recipe):
            raise InputError("needs a model to score as it is, or a recipe to train. Add one.")
        _refuse(row.eval, _OF_A_GIVEN_MODEL, "the row is trained here. Remove it.")
        _refuse({**shared, **row.train}, ("output_dir",), "the sweep fills it in. Remove it.")
        values = {**read_yaml(Path(recipe).expanduser()), **shared, **row.train}
        _refuse(values, ("resume_from_checkpoint",), "a sweep resumes its own runs. Remove it.")
        _refuse(values, _READING, _CONVERT)
        if tests and not values.get("train_data"):
            raise InputError("has no train_data. Add it under train.")
        for source in parse_sources(recipe_of(values).train_data):
            _refuse({"images": source.images}, _READING, _CONVERT)
        return replace(row, recipe=recipe, train=values)
