"""Search dialogues about photos, from their boxes: an opening, and then rounds on what is there and what is not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from camvr.data.everyday.relations import fill, options, typed
from camvr.data.objects.photos import read_photos
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file, write_json
from camvr.plumbing.yaml_file import read_yaml

WORDINGS = Path(__file__).with_suffix(".yaml")
KINDS = ("yes", "no", "yes_after_no", "no_after_yes")

_VAGUE = options("a photo | a picture | an everyday scene | a snapshot")
_EVERYWHERE = 0.9  # a thing in more of the photos tells nothing, and a head would learn to ignore it
_PLACES = {
    "a street | traffic in a city | in town": ("car", "bus", "truck", "traffic light", "stop sign"),
    "a kitchen | cooking": ("oven", "refrigerator", "microwave"),
    "a meal | eating | food": ("pizza", "cake", "sandwich", "fork", "wine glass", "hot dog", "donut"),
    "a living room | indoors | at home": ("couch", "tv", "remote", "bed"),
    "sport | a game": ("tennis racket", "baseball bat", "baseball glove", "frisbee", "skateboard"),
    "snow | a winter day": ("skis", "snowboard"),
    "by the water": ("boat", "surfboard"),
    "an office | at work": ("laptop", "keyboard", "mouse"),
    "outdoors | a day outside": ("bench", "kite", "horse", "bicycle", "umbrella", "cow", "sheep"),
}
_SYNONYMS = {
    **{"dining table": "table", "cell phone": "phone", "sports ball": "ball", "bicycle": "bike", "couch": "sofa"},
    **{"tv": "television", "handbag": "purse", "airplane": "plane", "motorcycle": "motorbike", "cup": "mug"},
    **{"remote": "remote control", "potted plant": "plant", "refrigerator": "fridge", "tie": "necktie"},
}
_PLURALS = {"person": "people", "knife": "knives", "mouse": "mice"} | {
    noun: noun for noun in ("skis", "scissors", "sheep", "broccoli")
}

Wordings = Mapping[str, Sequence[str]]


def read_wordings(path: StrPath | None = None) -> Wordings:
    values = read_yaml(path := Path(path or WORDINGS))
    for kind in KINDS:
        listed = values.get(kind)
        if not listed or not isinstance(listed, list) or not all(isinstance(one, str) for one in listed):
            raise InputError(f'{path}: "{kind}", with its quotes, must be a key that lists wordings as text.')
        for wording in listed:
            try:
                worded(Random(0), wording, "dog")
            except KeyError as error:
                raise InputError(f"{path}: {wording!r} may only have {{a}}, {{noun}} and {{nouns}}.") from error
    return values


def worded(rng: Random, wording: str, noun: str) -> str:
    plural = _PLURALS.get(noun) or noun + ("es" if noun.endswith(("s", "ch", "sh", "x")) else "s")
    article = "some" if plural == noun != "sheep" else "an" if noun[0] in "aeiou" else "a"
    return fill(rng, wording, {"a": f"{article} {noun}", "noun": noun, "nouns": plural})


def _opening(rng: Random, shown: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Its text, and the things that it names."""
    places = [place for place, nouns in _PLACES.items() if {*nouns} & {*shown}]
    chance = rng.random()
    if chance < 0.4 and places:
        return rng.choice(options(rng.choice(places))), ()
    if 0.4 <= chance < 0.5 and len(shown) > 1:
        first, second = (worded(rng, "{a}", noun) for noun in shown[:2])
        return f"a photo that has {first} and also {second}", shown[:2]
    if chance < 0.7 and shown:
        return worded(rng, "[/a photo of /a picture with ]{a}", shown[0]), shown[:1]
    return rng.choice(_VAGUE), ()


def _rounds(
    rng: Random, shown: Sequence[str], together: Mapping[str, Counter[str]], wordings: Wordings, take_backs: float
) -> Iterator[str]:
    """Ends only when there is nothing left to say. `together` counts the photos that show each two things."""
    opening, named = _opening(rng, shown)
    yield opening
    present, absent = [noun for noun in shown if noun not in named], sorted(together.keys() - {*shown})
    known = [*named]
    due: list[str] = []
    while present or absent or due:
        if due and (rng.random() < 0.6 or not (present or absent)):
            yield due.pop()
            continue
        if is_there := bool(present) and (not absent or rng.random() < 0.5):
            known.append(noun := present.pop())
        else:
            # One asks about what goes with the things said so far. If the question depended on the rest of the photo,
            # "is there a car? no" would be a sign of a street, and would learn to attract.
            company = together[rng.choice(known)] if known and rng.random() < 0.7 else None
            weights = [1e-3 + (company or together[other])[other] for other in absent]
            absent.remove(noun := rng.choices(absent, weights)[0])
        noun = _SYNONYMS.get(noun, noun) if rng.random() < 0.3 else noun
        truth, slip = ("yes", "no") if is_there else ("no", "yes")
        if rng.random() < take_backs:
            due.append(worded(rng, rng.choice(wordings[f"{truth}_after_{slip}"]), noun))
            truth = slip
        yield worded(rng, rng.choice(wordings[truth]), noun)


def build_rounds(
    annotations: StrPath,
    images: StrPath,
    out: StrPath,
    *,
    dialogues: int = 1,
    rounds: int = 5,
    take_backs: float = 0.0,
    wordings: StrPath | None = None,
    skip_missing: bool = False,
    seed: int = 0,
) -> dict[str, int]:
    """Write `dialogues` for each photo to the new file `out`, and return how many that makes.

    `take_backs` is the share of answers that are wrong at first. Paths start in `images`.
    """
    if not 0 <= take_backs <= 1:
        raise InputError(f"take_backs must be a share from 0 to 1, not {take_backs}.")
    require_new_file(Path(out))
    lists, rng = read_wordings(wordings), Random(f"{seed}/rounds")
    photos, _ = read_photos(Path(annotations), Path(images), (0, 1), skip_missing, Counter())
    shown = {photo.path: sorted({instance.noun for instance in photo.instances}) for photo in photos}
    counts = Counter(noun for nouns in shown.values() for noun in nouns)
    shown = {path: [one for one in nouns if counts[one] <= _EVERYWHERE * len(shown)] for path, nouns in shown.items()}
    together: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for nouns in shown.values():
        for noun in nouns:
            together[noun].update(nouns)
    if not together:
        raise InputError(f"{annotations}: has no boxes that tell the photos in {images} apart.")
    records = []
    for path, nouns in shown.items():
        for _ in range(dialogues):
            said = _rounds(rng, rng.sample(nouns, len(nouns)), together, lists, take_backs)
            dialog = [text if wordings else typed(rng, text) for _, text in zip(range(rounds + 1), said, strict=False)]
            records.append({"img": path.relative_to(images).as_posix(), "dialog": dialog})
    write_json(Path(out), records)
    return {"dialogues": len(records)}
