"""Weaves facts, manners and the backbone's talk into dialogues, and writes the data set."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from camvr.backbones import Backbone
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.data.everyday import sample_dialogue
from camvr.data.everyday.small_talk import acknowledgement
from camvr.data.facts.chat import Chat, Thread
from camvr.data.facts.topics import CHANGING, PAIRS, STORIES
from camvr.dialogue.loading import load_plain
from camvr.errors import InputError
from camvr.files import StrPath, require_unused, staged
from camvr.training.everyday import manners
from camvr.training.everyday.talk import Talk, collect_talk
from camvr.training.everyday.views import bundled_photos, copy_photos, photos_in

_WITH_PHOTO = 0.5  # the share of dialogues
_WITH_ANOTHER = 0.4  # of those, with a second photo
_WITH_SYSTEM = 0.35
_TEXT_TALKS = 4  # in a dialogue with no photo; the others have one
# With a photo in view, such a question may be about the photo, and must not teach the model to refuse.
_MAY_BE_SEEN = re.compile(r"left|right|photo|picture|shot|colou?r|wear|behind|stand|\b(it|this|these)\b", re.IGNORECASE)


def whole_words(backbone: Backbone) -> list[str]:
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
    backbone: StrPath,
    *,
    images: StrPath | None = None,
    dialogues: int = 600,
    views: int = 48,
    feature_cache: StrPath | None = None,
    seed: int = 0,
) -> dict[str, int]:
    """Fill a new folder with `train.jsonl` and `images/`, and count its dialogues, photos and turns of each kind."""
    for name, size in (("dialogues", dialogues), ("views", views)):
        if size < 1:
            raise InputError(f"{name} must be at least 1, not {size}.")
    require_unused(Path(out), "--out")
    photos = bundled_photos() if images is None else photos_in(Path(images).expanduser())
    rng, pictured = Random(seed), max(1, round(_WITH_PHOTO * dialogues))
    with staged(Path(out)) as folder:
        paths = copy_photos(rng, photos, min(views, pictured), folder / "images")
        model = load_plain(backbone)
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
