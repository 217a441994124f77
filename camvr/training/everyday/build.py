"""Weaves the backbone's talk into everyday dialogues, and writes the data set."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from camvr.backbones import Backbone
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.data.everyday import sample_dialogue
from camvr.dialogue.loading import load_plain
from camvr.errors import InputError
from camvr.files import StrPath, require_unused, staged
from camvr.training.everyday.talk import Talk, collect_talk
from camvr.training.everyday.views import bundled_photos, photos_in, write_views

_NO_PICTURE = 0.08  # the share of dialogues
_OPENS_WITH_TALK = 0.45
_ANSWERED = 0.25  # of facts, corrections and asides: their replies teach little, and each costs a decoder pass


def whole_words(backbone: Backbone) -> list[str]:
    """The words that are one token each."""
    texts = backbone.tokenizer.batch_decode([[token] for token in range(len(backbone.tokenizer))])
    candidates = sorted({text.strip() for text in texts if re.fullmatch(r" ?[A-Za-z]{3,}", text)})
    return [word for word in candidates if len(backbone.word_ids(word)) == 1]


def weave(rng: Random, chat: Sequence[Turn], talks: Sequence[Talk]) -> list[Turn]:
    """`chat` with each of `talks` put in somewhere, and `depends_on` renumbered."""
    # Never before a correction, which may rely on following its fact directly.
    gaps = [index for index, turn in enumerate(chat) if turn.kind != "amend"] + [len(chat)]
    places = [0 if not index and rng.random() < _OPENS_WITH_TALK else rng.choice(gaps) for index in range(len(talks))]
    turns: list[Turn] = []
    numbers: list[int] = []  # where each turn of `chat` now stands
    for index in range(len(chat) + 1):
        for talk in (talk for talk, place in zip(talks, places, strict=True) if place == index):
            turns.append(talk[0])
            for turn in talk[1:]:
                turns.append(replace(turn, depends_on=(len(turns),)))
        if index < len(chat):
            turn = chat[index]
            answers = turn.answers if turn.kind == "recall" or rng.random() < _ANSWERED else ()
            turns.append(replace(turn, answers=answers, depends_on=tuple(numbers[n - 1] for n in turn.depends_on)))
            numbers.append(len(turns))
    return turns


def _dialogue(rng: Random, name: str, words: Sequence[str], view: Path | None, talks: Sequence[Talk]) -> Dialogue:
    chat = sample_dialogue(rng, words, turns=rng.randint(7, 11)).turns
    turns = weave(rng, chat, rng.sample(talks, min(len(talks), rng.choice((1, 2, 2, 2, 3)))))
    return Dialogue(name, (replace(turns[0], images=(view,) if view else ()), *turns[1:]))


def build_everyday(
    out: StrPath,
    backbone: StrPath,
    *,
    images: StrPath | None = None,
    dialogues: int = 600,
    views: int = 48,
    seed: int = 0,
) -> dict[str, int]:
    """Fill a new folder with `train.jsonl` and `images/`, and count its dialogues, views and turns of each kind."""
    for name, size in (("dialogues", dialogues), ("views", views)):
        if size < 1:
            raise InputError(f"{name} must be at least 1, not {size}.")
    require_unused(Path(out), "--out")
    photos = bundled_photos() if images is None else photos_in(Path(images).expanduser())
    rng = Random(seed)
    with staged(Path(out)) as folder:
        # Before the model loads, so that a broken photo fails at once.
        paths = write_views(rng, photos, min(views, dialogues), folder / "images")
        model = load_plain(backbone)
        words, talk = whole_words(model.backbone), collect_talk(model, rng, paths)
        if not any(talk.values()):
            raise InputError(f"{backbone}: finished none of its answers. Give --backbone a model tuned for chat.")
        built = []
        for number in range(dialogues):
            view = None if number >= len(paths) and rng.random() < _NO_PICTURE else paths[number % len(paths)]
            built.append(_dialogue(rng, f"everyday-{number:05d}", words, view, talk[view]))
        write_dialogues(folder / "train.jsonl", built)
    kinds = Counter(str(turn.kind) for dialogue in built for turn in dialogue.turns)
    return {"dialogues": dialogues, "views": len(paths), **dict(sorted(kinds.items()))}
