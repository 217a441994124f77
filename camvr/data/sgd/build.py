"""Joins a split's published dialogues into long ones, and writes them with their probes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from camvr.data.building import BuildReport, write_counted
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.data.formats.fields import words
from camvr.data.sgd.annotations import Schema, Source, read_split
from camvr.data.sgd.facts import KnownValues
from camvr.data.sgd.probes import KINDS, LEFT_OUT, SYSTEM, Asker, domain, topic
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file

Part = tuple[Source, bool]  # and whether it is asked about


def _topics(source: Source) -> frozenset[str]:
    return frozenset(map(topic, source.frames))


def _join_sources(sources: Sequence[Source], join: int, rng: Random) -> Iterator[list[Part]]:
    """Each source is asked about once, among others that share no topic with it.

    A split has too few topics for every part to have its own. So up to half of the parts are asked about, and the
    others are padding, which is on other topics and may come again.
    """
    by_topics = defaultdict(list)
    for source in sources:
        by_topics[_topics(source)].append(source)

    def apart_from(taken: frozenset[str]) -> list[Source]:
        return [source for topics, found in by_topics.items() if not topics & taken for source in found]

    waiting = [(source, _topics(source)) for source in rng.sample(sources, len(sources))]
    while waiting:
        first, taken = waiting.pop(0)
        if len(others := apart_from(taken)) < join - 1:
            raise InputError(
                f"--join is {join}, but only {len(others)} dialogues are on other topics than dialogue {first.id} "
                f"({', '.join(first.frames)}). Lower --join, or keep more domains."
            )
        asked, place = [first], 0
        while place < len(waiting) and len(asked) < join // 2:
            source, topics = waiting[place]
            if not topics & taken and len(apart_from(taken | topics)) >= join - len(asked) - 1:
                asked.append(source)
                taken |= waiting.pop(place)[1]
            else:
                place += 1
        padding = rng.sample(apart_from(taken), join - len(asked))
        yield rng.sample([(source, True) for source in asked] + [(source, False) for source in padding], join)


def _services(names: Sequence[str], schema: Schema, flag: str) -> set[str]:
    """Each name is a service or a domain, or several with commas between."""
    services = set()
    for name in (name.strip() for listed in names for name in listed.split(",") if name.strip()):
        found = {service for service in schema if name.casefold() in (service.casefold(), domain(service).casefold())}
        if not found:
            raise InputError(f"{flag}: this split has no service or domain '{name}'. It has {', '.join(schema)}.")
        services |= found
    return services


def _dialogue(name: str, parts: Sequence[Part], asker: Asker) -> Dialogue:
    joined = words("\n".join(source.text() for source, _ in parts))
    turns: list[Turn] = []
    probes: list[Turn] = []
    for source, is_asked in parts:
        if is_asked:
            probes += asker.probes(source, len(turns) + 1, joined)
        turns += [Turn(user, [system], extra={"source_id": source.id}) for user, system in source.turns]
    asker.rng.shuffle(probes)
    asker.counts.update(str(turn.kind) for turn in probes)
    return Dialogue(name, [*turns, *probes], system=SYSTEM)


def build_sgd(
    annotations: StrPath,
    out: StrPath,
    *,
    join: int = 10,
    keep: Sequence[str] = (),
    leave_out: Sequence[str] = (),
    seed: int = 0,
) -> BuildReport:
    """Write dialogues of `join` published ones each, followed by probes, to the new file `out`.

    A published dialogue is used if all of its services are in `keep`, where that is given, and none is in `leave_out`.
    """
    if join < 1:
        raise InputError(f"--join is {join}, and must be at least 1.")
    require_new_file(Path(out))
    schema, published = read_split(Path(annotations))
    allowed = (_services(keep, schema, "--keep") or set(schema)) - _services(leave_out, schema, "--leave_out")
    if not (sources := [source for source in published if allowed.issuperset(source.frames)]):
        raise InputError(
            f"{annotations}: each of its {len(published)} dialogues has a service that --keep or --leave_out excludes."
        )
    counts = Counter(sources=len(sources), sources_excluded=len(published) - len(sources))
    counts.update(dict.fromkeys([*KINDS, *(f"left_out_{reason}" for reason in LEFT_OUT)], 0))
    groups = list(_join_sources(sources, join, Random(f"{seed}/join")))
    asker = Asker(schema, KnownValues(published), Random(f"{seed}/ask"), counts)
    dialogues = (_dialogue(f"sgd-{number}", parts, asker) for number, parts in enumerate(groups, start=1))
    return write_counted(Path(out), dialogues, len(groups), counts, ())
