"""Writes a file of such chats."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from camvr.data.facts.chat import Chat
from camvr.data.objects.photos import read_photos
from camvr.data.objects.wording import ORDINALS
from camvr.data.published import BuildReport, write_counted
from camvr.data.readers import read_dialogues
from camvr.data.records import Dialogue, Turn
from camvr.errors import InputError
from camvr.files import StrPath, require_new_file

_FEWEST_PHOTOS = 3
_AREAS = (0.02, 0.6)


def build_facts(
    out: StrPath,
    *,
    dialogues: int = 1000,
    chatter: StrPath | None = None,
    annotations: StrPath | None = None,
    images: StrPath | None = None,
    photos: int = 300,
    seed: int = 0,
) -> BuildReport:
    """Write chats that end in probes to the new file `out`.

    `chatter` is a dialogue file whose turns serve as idle talk. With COCO-format `annotations` and their `images`,
    each chat also shows some of the first `photos` of those.
    """
    if min(dialogues, photos) < 1:
        raise InputError(f"--dialogues and --photos must be at least 1, not {dialogues} and {photos}.")
    if bool(annotations) != bool(images):
        raise InputError("--annotations and --images go together. Give both, or neither.")
    require_new_file(Path(out))
    said = (turn for one in (read_dialogues(Path(chatter)) if chatter else ()) for turn in one.turns)
    idle = [Turn(turn.question, turn.answers[:1], kind="aside") for turn in said if not (turn.probe or turn.images)]
    album = (
        read_photos(Path(annotations), Path(images), _AREAS, False, Counter())[0][:photos]
        if annotations and images
        else []
    )
    if annotations and len(album) < _FEWEST_PHOTOS:
        raise InputError(f"{annotations}: gives {len(album)} usable photos, and a chat needs {_FEWEST_PHOTOS}.")
    rng, counts = Random(f"{seed}/facts"), Counter[str]()

    def made() -> Iterator[Dialogue]:
        for number in range(1, dialogues + 1):
            shown = rng.sample(album, rng.randint(_FEWEST_PHOTOS, min(len(album), len(ORDINALS)))) if album else []
            turns = Chat(rng).turns(idle, shown)
            counts.update(str(turn.kind) for turn in turns if turn.probe)
            yield Dialogue(f"facts-{number}", turns)

    return write_counted(Path(out), made(), dialogues, counts, ())
