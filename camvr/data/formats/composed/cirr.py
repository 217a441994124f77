"""CIRR: one right answer a query, ranked in the whole split and among five similar pictures."""

from dataclasses import replace
from pathlib import Path

from camvr.data.formats.annotations import read_records, whole_number
from camvr.data.formats.composed.records import Picture, Query, Split, inner_folder, split_file
from camvr.data.formats.fields import Fields, tidy_text
from camvr.plumbing.files import read_json

NO_CHANGE = "a similar picture"  # for a blank caption, which test1 has; its submission still needs that query

_KEYS = ("pairid", "reference", "caption", "target_hard", "target_soft", "img_set")


def _query(fields: Fields) -> Query:
    pair = whole_number(fields.values.get("pairid"), f"{fields.where}: 'pairid'")
    reference, targets = fields.text("reference"), fields.texts("target_hard")
    members = Fields(fields.values.get("img_set"), ["members"], f"{fields.where}: 'img_set'").texts("members")
    subset = tuple(name for name in members if name != reference)
    if not subset or not set(targets) <= set(subset):
        raise fields.error("the 'members' of 'img_set' must hold the target, and it cannot be the reference.")
    if "caption" not in fields.values:
        raise fields.error("'caption' is missing, and is required.")
    return Query(str(pair), reference, fields.optional_text("caption") or NO_CHANGE, targets, subset)


def read(annotations: Path) -> list[Split]:
    records = list(read_records(annotations, _KEYS))
    queries = tuple(map(_query, records))
    blank = [query.id for query, fields in zip(queries, records, strict=True) if not fields.optional_text("caption")]
    notes = (f"Queries with a blank caption ask for '{NO_CHANGE}': {', '.join(blank)}.",) if blank else ()
    return [Split("cirr", annotations, queries, hides_reference=True, notes=notes)]


def with_pictures(split: Split, images: Path) -> Split:
    listing, root = split_file(split.source), inner_folder(images, ["img_raw"])
    paths = {name: tidy_text(path, f"{listing}: the path of {name}") for name, path in read_json(listing).items()}
    split.require_listed(paths, listing)
    first = Path(paths[split.queries[0].reference])
    if first.parts and root.absolute().name == first.parts[0] and not (root / first.parts[0]).is_dir():
        root = root.absolute().parent  # --images was dev/ itself
    return replace(split, gallery=tuple(paths), pictures={name: Picture(root / path) for name, path in paths.items()})
