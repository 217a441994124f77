"""Users' own queries, as JSON Lines. Every path starts at the gallery's folder."""

import posixpath
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from camvr.data.formats.annotations import read_records
from camvr.data.formats.composed.records import Picture, Query, Split
from camvr.data.formats.fields import Fields, tidy_text
from camvr.plumbing.errors import InputError, check_format_version

FORMAT_VERSION = 1

_KEYS = ("format_version", "id", "reference", "text", "targets", "kind")


def picture_name(path: str) -> str:
    """One spelling, whichever system wrote the path."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def _query(fields: Fields) -> Query:
    check_format_version(fields.values.get("format_version", FORMAT_VERSION), FORMAT_VERSION, fields.where)
    reference = picture_name(fields.text("reference"))
    targets = tuple(dict.fromkeys(map(picture_name, fields.paths("targets"))))
    if not targets:
        raise fields.error("'targets' is missing or empty. List the gallery's pictures that answer the query.")
    if reference in targets:
        raise fields.error(f"{reference} is the reference, which is never ranked. Take it out of 'targets'.")
    for target in targets:
        if target.startswith(("/", "../")) or PureWindowsPath(target).drive:
            raise fields.error(f"the target {target} must be a path within the gallery's folder, such as cats/1.jpg.")
    kind = fields.optional_text("kind")
    return Query(fields.id("id"), reference, fields.text("text"), targets, kinds=(kind,) if kind else ())


def read(annotations: Path) -> list[Split]:
    return [Split("custom", annotations, tuple(map(_query, read_records(annotations, _KEYS))), hides_reference=True)]


def with_pictures(split: Split, images: Path, files: Iterable[str]) -> Split:
    """`files` are the gallery's, as paths from `images`."""
    gallery: dict[str, Picture] = {}
    for file in files:
        name = picture_name(tidy_text(file, f"{images}: the name {file!r}"))
        if gallery.setdefault(name, Picture(images / file)).path != images / file:
            raise InputError(f"{images}: two files have the name {name}, in different spellings. Rename one.")
    if strays := [(query.id, name) for query in split.queries for name in query.targets if name not in gallery]:
        raise InputError(
            f"{images}: lacks {len({name for _, name in strays}):,} of the targets, such as {strays[0][1]} of query "
            f"'{strays[0][0]}'. Paths start at --images, the gallery's folder."
        )
    # A reference may lie outside the gallery. One that lies inside takes its name there, to be left out of its ranking.
    names = {picture.path.resolve(): name for name, picture in gallery.items()}
    queries = tuple(
        query
        if query.reference in gallery
        else replace(query, reference=names.get((images / query.reference).resolve(), query.reference))
        for query in split.queries
    )
    references = {query.reference: Picture(images / query.reference) for query in queries}
    return replace(split, queries=queries, gallery=tuple(gallery), pictures=references | gallery)
