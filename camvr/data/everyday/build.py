"""Weaves facts, manners and the backbone's talk into dialogues, and writes them with their photos."""

import math
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from camvr.data.everyday import manners
from camvr.data.everyday.sampling import acknowledgement, sample_dialogue
from camvr.data.everyday.talk import Talk, collect_talk
from camvr.data.facts.build import Chat, Thread
from camvr.data.facts.topics import CHANGING, PAIRS, STORIES
from camvr.data.formats.dialogues import Dialogue, Turn, write_dialogues
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_unused, staged
from camvr.plumbing.images import load_image
from camvr.plumbing.walking import walk

if TYPE_CHECKING:
    from camvr import CamvrModel
    from camvr.backbones import Backbone

# Files in the scikit-image wheel, with the credit and licence that its docstrings give.
BUNDLED_PHOTOS = {
    "astronaut.png": "NASA, public domain",
    "brick.png": "CC0Textures, CC0",
    "camera.png": "Lav Varshney, CC0",
    "chelsea.png": "Stefan van der Walt, CC0",
    "clock_motion.png": "Stefan van der Walt, public domain",
    "coffee.png": "Rachel Michetti, courtesy of Pikolo Espresso Bar, CC0",
    "hubble_deep_field.jpg": "NASA, public domain",
    "rocket.jpg": "SpaceX, public domain",
}

_WITH_PHOTO = 0.5  # the share of dialogues
_WITH_ANOTHER = 0.4  # of those, with a second photo
_WITH_SYSTEM = 0.35
_TEXT_TALKS = 4  # in a dialogue with no photo; the others have one
# With a photo in view, such a question may be about the photo, and must not teach the model to refuse.
_MAY_BE_SEEN = re.compile(r"left|right|photo|picture|shot|colou?r|wear|behind|stand|\b(it|this|these)\b", re.IGNORECASE)


def bundled_photos() -> list[Path]:
    # By path, because scikit-image's own loaders download what they do not find.
    spec = find_spec("skimage")
    photos = [Path(spec.origin).parent / "data" / name for name in BUNDLED_PHOTOS] if spec and spec.origin else []
    if not photos or not all(photo.is_file() for photo in photos):
        raise InputError(
            "The default photos come with scikit-image. Run `pip install -U scikit-image`, or give --images a folder."
        )
    return photos


def photos_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Give --images a folder of photos.")
    photos = sorted(folder / key for key in walk(folder).pictures)
    if not photos:
        raise InputError(f"{folder}: holds no photos. Give --images another folder.")
    return photos


def copy_photos(rng: Random, photos: Sequence[Path], most: int, folder: Path) -> list[Path]:
    """As they are, so that a feature cache that has them serves the copies too."""
    folder.mkdir(parents=True)
    copies = []
    for number, photo in enumerate(rng.sample(photos, min(most, len(photos)))):
        load_image(photo)  # a broken one fails now, and not after the model has loaded
        copies.append(Path(shutil.copyfile(photo, folder / f"photo-{number:04d}{photo.suffix}")))
    return copies


def whole_words(backbone: "Backbone") -> list[str]:
    """The words that are one token each."""
    texts = backbone.tokenizer.batch_decode([[token] for token in range(len(backbone.tokenizer))])
    candidates = sorted({text.strip() for text in texts if re.fullmatch(r" ?[A-Za-z]{3,}", text)})
    return [word for word in candidates if len(backbone.word_ids(word)) == 1]


def weave(rng: Random, strands: Sequence[Sequence[Turn]]) -> list[Turn]:
    """The strands' turns, shuffled together. Each `depends_on` counts in its own strand, and is renumbered."""
    waiting, numbers = list(map(list, strands)), [list[int]() for _ in strands]
    slots, turns = [row for row, own in enumerate(waiting) for _ in own], list[Turn]()
    for row in rng.sample(slots, len(slots)):
        while own := waiting[row]:
            turn = own.pop(0)
            turns.append(replace(turn, depends_on=tuple(numbers[row][number - 1] for number in turn.depends_on)))
            numbers[row].append(len(turns))
            if not (own and own[0].kind in ("amend", "talk")):  # which may rely on following directly
                break
    return turns


def _told(rng: Random, thread: Thread) -> list[Turn]:
    turns = []
    for line in thread.lines:
        kind, reply = (
            "amend" if line.follows else line.turn.kind,
            acknowledgement(rng, is_correction=bool(line.revises)),
        )
        turns.append(replace(line.turn, answers=(reply,), kind=kind))
    for _, question, answer, needs in thread.asks:
        numbers = [thread.lines.index(line) + 1 for line in needs]
        turns.append(manners.recall(question, answer, *numbers))
    return turns


def _facts(rng: Random, words: Sequence[str]) -> Iterator[list[Turn]]:
    """Strands in which things are told and asked for, or asked for and never told."""
    chat, stories = Chat(rng), rng.sample(STORIES, 7)
    yield _told(rng, chat.story(stories.pop()))
    yield [manners.untold(stories.pop().ask)]
    topic, other = rng.sample(CHANGING, 2)
    thread = chat.changing(other)
    yield [manners.untold(thread.asks[0][1])] if rng.random() < 0.4 else _told(rng, thread)
    yield from [manners.introduction(rng)] * (rng.random() < 0.35)
    if (chance := rng.random()) < 0.15:
        turns = sample_dialogue(rng, words, turns=rng.randint(4, 6)).turns
        yield [manners.remark(rng) if turn.kind == "aside" else turn for turn in turns]  # whose replies are sentences
    elif chance < 0.6:
        yield _told(rng, chat.changing(topic))
    elif chance < 0.75:  # one of two things that are alike
        pair = chat.pair(rng.choice(PAIRS))
        yield [*_told(rng, Thread(pair.lines[:1], pair.asks[:1])), manners.untold(pair.asks[1][1])]
    else:
        told = [(story.ask, story.said.split("*")) for story in stories[:3]]
        asked = [manners.recall(ask, parts[1], 1) for ask, parts in told]
        yield [manners.note(rng, ["".join(parts) for _, parts in told]), *asked]


def _may_be_seen(turn: Turn) -> bool:
    return turn.kind == "untold" and bool(_MAY_BE_SEEN.search(turn.question))


def _album(rng: Random, words: Sequence[str], photos: Mapping[Path, Sequence[Talk]]) -> list[Turn]:
    """Each photo comes with a request whose answer stays. Some probes come with it too, and the others follow."""
    turns: list[Turn] = []
    for photo, talks in photos.items():
        (first, *follow_up), *others = rng.sample(talks, math.ceil(len(talks) * (1 + 1 / len(photos)) / 2))
        at_once = [talk for talk in others if len(talk) == 1 and rng.random() < 0.5]
        turns += [replace(turn, images=(photo,), probe=True) for (turn,) in at_once]
        turns += [replace(first, images=(photo,)), *(replace(turn, probe=True) for turn in follow_up)]
        for *before, last in (talk for talk in others if talk not in at_once):
            turns += [*before, replace(last, probe=True)]
    return turns + (manners.about_a_photo(rng, words, len(turns) + 1) if turns and rng.random() < 0.6 else [])


def _dialogue(
    rng: Random, name: str, words: Sequence[str], photos: Mapping[Path, Sequence[Talk]], plain: Sequence[Talk]
) -> Dialogue:
    persona = manners.persona(rng) if rng.random() < _WITH_SYSTEM else manners.Persona()
    strands = [own for own in _facts(rng, words) if not (photos and _may_be_seen(own[-1]))]
    strands += [*([probe] for probe in persona.probes), _album(rng, words, photos)]
    strands += [[manners.summary(rng, ())]] * (rng.random() < 0.3)  # its answer waits for its place
    strands += ([replace(manners.remark(rng), probe=rng.random() < 0.8)] for _ in range(rng.randint(0, 2)))
    strands += [[manners.message(rng, rng.choice(STORIES).said.replace("*", ""))]] * (rng.random() < 0.4)
    turns = weave(rng, [*strands, *([replace(turn, probe=True)] for (turn,) in plain)])
    for place, turn in enumerate(turns):
        if turn.kind == "untold":
            turns[place] = replace(turn, answers=(persona.never_told,))
        elif turn.kind == "summary":
            points = [one.question for one in turns[:place] if one.kind in ("fact", "change", "amend")]
            turns[place] = manners.summary(rng, points)
    return Dialogue(name, turns, system=persona.system)


def build_everyday(
    out: StrPath,
    load: Callable[[StrPath], "CamvrModel"],
    *,
    backbone: StrPath = "HuggingFaceTB/SmolVLM-256M-Instruct",
    images: StrPath | None = None,
    dialogues: int = 600,
    views: int = 48,
    feature_cache: StrPath | None = None,
    seed: int = 0,
) -> dict[str, int]:
    """Fill a new folder with `train.jsonl` and `images/`, and count its dialogues, photos and turns of each kind.

    `load` opens the backbone as a model that keeps its history as text.
    """
    for name, size in (("dialogues", dialogues), ("views", views)):
        if size < 1:
            raise InputError(f"{name} must be at least 1, not {size}.")
    require_unused(Path(out), "--out")
    photos = bundled_photos() if images is None else photos_in(Path(images).expanduser())
    rng, pictured = Random(seed), max(1, round(_WITH_PHOTO * dialogues))
    with staged(Path(out)) as folder:
        paths = copy_photos(rng, photos, min(views, pictured), folder / "images")
        model = load(backbone)
        if feature_cache:
            model.features.cache(Path(feature_cache).expanduser())
        words, talk = (
            whole_words(model.backbone),
            collect_talk(model, rng, paths, _TEXT_TALKS * (dialogues - pictured) + 1),
        )
        if not any(talk.values()):
            raise InputError(f"{backbone}: gave no answer. Give --backbone a model tuned for chat.")
        built = []
        for number in range(dialogues):
            shown = [paths[number % len(paths)], *[rng.choice(paths)] * (rng.random() < _WITH_ANOTHER)]
            own = {photo: talk[photo] for photo in shown if talk[photo] and number < pictured}
            plain = rng.sample(talk[None], min(len(talk[None]), 1 if own else _TEXT_TALKS))
            built.append(_dialogue(rng, f"everyday-{number:05d}", words, own, plain))
        write_dialogues(folder / "train.jsonl", built)
    kinds = Counter(str(turn.kind) for dialogue in built for turn in dialogue.turns)
    return {"dialogues": dialogues, "views": len(paths), **dict(sorted(kinds.items()))}
