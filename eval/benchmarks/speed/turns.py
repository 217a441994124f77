"""A turn's time against its number, beside loops whose history is text, and the memory's share of it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import mean

from camvr import CamvrModel
from camvr.backbones import Backbone, Prompt
from eval.benchmarks.speed import loops
from eval.benchmarks.speed.subject import ANSWER_TOKENS, Subject, Talk, as_trained, picture, vary
from eval.benchmarks.speed.timing import Figure, Laps, Rival, race

TURNS = (10, 100, 200)
USUAL, CAREFUL, ROOMY = "the usual loop", "a loop that keeps its cache", "that loop with camvr's cache"
TRAINED = ", C not zero"


def with_two_pictures(model: CamvrModel, talk: Talk, first: int, last: int) -> dict[tuple[int, str], Rival]:
    """Only these run the picture encoder: on a picture that arrives, and on the question, to rank an earlier one."""
    model, history = vary(model), talk.history(last - 2)
    halfway = model.show(picture(1), loops.state_after(model, history[: last // 2]))
    early, late = loops.state_after(model, history[: first - 2]), model.remember_turns(history[last // 2 :], halfway)
    return {
        (first, ", which brings a picture"): loops.chat(model, talk, early, new_picture=True),
        (last, f", with a second picture since turn {last // 2 + 1}"): loops.chat(model, talk, late),
    }


def shares(work: str, laps: Laps, unit: str = "s") -> Iterator[Figure]:
    """All that a turn does outside the backbone: the encoders, the VCMU, and choosing and laying out the past."""
    every = [sum(own[step] for step in loops.STEPS) for own in laps.spent]
    memory = [cost - own["subject"] - own["over"] for cost, own in zip(every, laps.spent, strict=True)]
    yield Figure(f"{work}: write and read", "the whole turn", memory, laps.whole, unit, is_share=True)
    yield Figure(f"{work}: write, read and focus", "the whole turn", every, laps.whole, unit, is_share=True)


def _fits(backbone: Backbone, talk: Talk, turn: int) -> bool:
    ids = backbone.prompt_ids(Prompt(talk.question(), talk.history(turn - 1)), [backbone.tokens_per_image])
    return len(ids) + ANSWER_TOKENS <= backbone.max_length


def _past_tokens(model: CamvrModel, talk: Talk, turn: int, repeats: int) -> Figure:
    history, count = talk.history(turn - 1), model.steps.ruler.past
    state = loops.state_after(model, history)
    readings = model.read([talk.question(1 + repeat) for repeat in range(repeats)], [state] * repeats)
    recalled = mean(count(one.prompt.history) for one in readings)
    return Figure(f"Turn {turn}: the past", "the full history", [recalled], [count(history)], "tokens")


def measure(subject: Subject, numbers: Sequence[int] = TURNS, last_usual: int = 10) -> Iterator[Figure]:
    """All run in one race, so that two turns can be compared round by round too."""
    model = subject.load()
    backbone, talk = model.backbone, Talk(model.backbone)
    history, forms = talk.history(max(numbers) - 1), {"": model, TRAINED: as_trained(model)}
    fitting = [turn for turn in numbers if _fits(backbone, talk, turn)]
    if len(fitting) < len(numbers):
        print(f"From turn {numbers[len(fitting)]} there is no peer: the history is too long for the decoder.")
    kept = loops.KeptCache(backbone, talk, history[: max(fitting) - 1])
    rivals: dict[tuple[int, str], Rival] = {}
    for turn in numbers:
        for form, one in forms.items():
            rivals[turn, form] = loops.chat(one, talk, loops.state_after(one, history[: turn - 2]))
        if turn in fitting:
            rivals[turn, CAREFUL], rivals[turn, ROOMY] = (kept.loop(turn, copying=way) for way in (True, False))
        if turn in fitting and turn <= last_usual:
            rivals[turn, USUAL] = loops.usual_loop(backbone, talk, history[: turn - 1])
    rivals |= with_two_pictures(model, talk, min(numbers), max(numbers))
    laps = race(rivals, subject.repeats, "Turns")

    for turn in numbers:
        yield _past_tokens(model, talk, turn, subject.repeats)
        for peer in (peer for peer in (USUAL, CAREFUL, ROOMY) if (turn, peer) in laps):
            for form in forms:
                yield Figure(f"Turn {turn}{form}", peer, laps[turn, form].whole, laps[turn, peer].whole)
    for earlier, turn in pairwise(numbers):
        for form in forms:
            own, before = laps[turn, form].whole, laps[earlier, form].whole
            yield Figure(f"Turn {turn}{form}", f"camvr's turn {earlier}", own, before, is_share=True)
    for turn, form in rivals:
        if form not in (USUAL, CAREFUL, ROOMY):
            yield from shares(f"Turn {turn}{form}", laps[turn, form])
