"""Weaves facts, manners and the backbone's talk into dialogues, and writes the data set."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from camvr.backbones import Backbone
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.data.everyday import sample_dialogue
from camvr.data.everyday.small_talk import NEVER_TOLD, acknowledgement
from camvr.data.facts.chat import Chat, Thread
from camvr.data.facts.topics import CHANGING, PAIRS, STORIES
from camvr.dialogue.loading import load_plain
from camvr.errors import InputError
from camvr.files import StrPath, require_unused, staged
from camvr.training.everyday import manners
from camvr.training.everyday.talk import Talk, collect_talk
from camvr.training.everyday.views import bundled_photos, copy_photos, photos_in

_WITH_PHOTO = 0.5  # the share of dialogues
_WITH_SYSTEM = 0.3
_TEXT_TALKS = 5  # in a dialogue with no photo; the others have one
_MOST_POINTS = 5  # of a summary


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
        turns.append(Turn(question, (answer,), depends_on=numbers, kind="recall", probe=True))
    return turns


def _untold(question: str) -> Turn:
    return Turn(question, (NEVER_TOLD,), kind="untold", probe=True)


def _facts(rng: Random, words: Sequence[str]) -> Iterator[list[Turn]]:
    """Strands in which things are told and asked for, or asked for and never told."""
    chat, stories = Chat(rng), rng.sample(STORIES, 7)
    yield _told(rng, chat.story(stories.pop()))
    yield [_untold(stories.pop().ask)]
    topic, other = rng.sample(CHANGING, 2)
    yield from [[_untold(chat.changing(other).asks[0][1])]] * (rng.random() < 0.5)
    if (chance := rng.random()) < 0.15:
        turns = sample_dialogue(rng, words, turns=rng.randint(4, 6)).turns
        yield [manners.remark(rng) if turn.kind == "aside" else turn for turn in turns]  # whose replies are sentences
    elif chance < 0.6:
        yield _told(rng, chat.changing(topic))
    elif chance < 0.75:  # one of two things that are alike
        pair = chat.pair(rng.choice(PAIRS))
        yield [*_told(rng, Thread(pair.lines[:1], pair.asks[:1])), _untold(pair.asks[1][1])]
    else:
        told = [(story.ask, story.said.split("*")) for story in stories[:3]]
        asked = [Turn(ask, (parts[1],), depends_on=(1,), kind="recall", probe=True) for ask, parts in told]
        yield [manners.note(rng, ["".join(parts) for _, parts in told]), *asked]


def _dialogue(
    rng: Random, name: str, words: Sequence[str], photo: Path | None, talks: Sequence[Talk], plain: Sequence[Talk]
) -> Dialogue:
    persona = manners.persona(rng) if rng.random() < _WITH_SYSTEM else manners.Persona()
    strands = [*_facts(rng, words), *([probe] for probe in persona.probes)]
    strands += ([replace(manners.remark(rng), probe=rng.random() < 0.8)] for _ in range(rng.randint(1, 2)))
    strands += [[manners.message(rng, rng.choice(STORIES).said.replace("*", ""))]] * (rng.random() < 0.1)
    asked = [[*talk[:-1], replace(talk[-1], probe=True)] for talk in talks]
    if photo:  # it comes at any turn, with a request whose answer stays, and the other requests follow
        first, *others = (turn for talk in rng.sample(asked, len(asked)) for turn in talk)
        asked = [[replace(first, images=(photo,), probe=False), *others]]
    turns = weave(rng, [*strands, *asked, *([replace(turn, probe=True)] for (turn,) in plain)])
    points = [turn.question for turn in turns if turn.kind in ("fact", "change", "amend")]
    turns += [manners.summary(rng, points)] * (len(points) <= _MOST_POINTS and rng.random() < 0.1)
    turns = [replace(turn, answers=(persona.never_told,)) if turn.kind == "untold" else turn for turn in turns]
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
            photo = paths[number % len(paths)] if number < pictured else None
            plain = rng.sample(talk[None], min(len(talk[None]), 1 if photo else _TEXT_TALKS))
            own = talk[photo] if photo else []
            built.append(_dialogue(rng, f"everyday-{number:05d}", words, photo if own else None, own, plain))
        write_dialogues(folder / "train.jsonl", built)
    kinds = Counter(str(turn.kind) for dialogue in built for turn in dialogue.turns)
    return {"dialogues": dialogues, "views": len(paths), **dict(sorted(kinds.items()))}
