"""Is the focus map's peak on the object that a question means? The decoder runs only for --attention.

python -m eval.benchmarks.memory.focus --model M --data objects.jsonl --out focus.json
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from torch import Tensor
from tqdm import tqdm

from camvr.cli.options import positive
from camvr.data import Dialogue, Turn, load_dialogues
from camvr.data.everyday.relations import options
from camvr.dialogue.losses.answer import unguided
from camvr.dialogue.losses.focus import decoders_maps
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.evaluation.past import asked_turns
from camvr.plumbing.errors import InputError
from eval.benchmarks.memory import running
from eval.benchmarks.memory.running import Row, grouped, mean, share

FROM_HISTORY = ("reference", "pronoun", "it")  # the kinds in which only the history says which object is meant

# For --reword: model-written wordings and names that no builder has.
_WORDINGS = {
    "named": options("""
        Whereabouts would you say the {} sits? | Could the {} do with a wash? | I'd guess the {} is second-hand. Agree?
        Draw my attention to the {}. | Estimate the value of the {} in dollars. | whats up with the {} lol
        Am I imagining things, or has the {} been moved? | Does anything strike you as unusual regarding the {}?
    """),
    "mention": options("""
        My cousin keeps going on about the {}. | We almost cropped the {} out. | Start with the {}, if you don't mind.
        The {} is the reason I sent this. | Forget everything except the {}.
    """),
    "it": options("""
        Whereabouts would you say it sits? | Could it do with a wash? | Estimate its value in dollars.
        Has it been moved, do you reckon? | Circle it for me.
    """),
}
NAMES = dict(
    one.split(": ")
    for one in options("""
        person: individual | bicycle: mountain bike | car: hatchback | motorcycle: moped | airplane: airliner
        bus: minibus | train: railcar | truck: tanker | boat: yacht | bird: gull | cat: feline | dog: terrier
        horse: mare | cow: ox | backpack: knapsack | umbrella: canopy | handbag: satchel | suitcase: trunk | tie: cravat
        bottle: jar | cup: tumbler | bowl: tureen | sandwich: panini | pizza: margherita | cake: gateau
        chair: recliner | couch: loveseat | potted plant: fern | bed: bunk | dining table: tabletop | toilet: lavatory
        tv: telly | laptop: MacBook | cell phone: iPhone | oven: cooktop | sink: washbasin | refrigerator: icebox
        clock: timepiece | teddy bear: cuddly toy | skateboard: longboard | bench: pew | sports ball: baseball
        hot dog: frankfurter
    """)
)


def reworded(dialogue: Dialogue, *, names: bool) -> Dialogue:
    """With `names`, an object that has no other name here loses its box, and so is not scored."""
    rng = Random(dialogue.id)

    def other(turn: Turn) -> Turn:
        if turn.kind not in _WORDINGS:
            return turn
        noun = turn.extra["object"]
        question = rng.choice(_WORDINGS[turn.kind]).format(NAMES.get(noun, noun) if names else noun)
        return replace(turn, question=question, extra={} if names and noun not in NAMES else turn.extra)

    return replace(dialogue, turns=list(map(other, dialogue.turns)))


def peak(focus: Tensor) -> tuple[float, float]:
    """The centre of the highest cell, as shares of the width and the height."""
    row, column = divmod(int(focus.argmax()), focus.shape[1])
    return (column + 0.5) / focus.shape[1], (row + 0.5) / focus.shape[0]


def is_inside(point: tuple[float, float], box: Sequence[float]) -> bool:
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def _is_scored(turn: Turn) -> bool:
    """Setups have boxes too, but ask nothing."""
    return bool(turn.extra.get("box") and (turn.depends_on or turn.kind == "look"))


def _decoders_map(model: CamvrModel, question: str, state: DialogueState) -> Tensor:
    prompt = unguided(model.read([question], [state])[0].prompt)
    return decoders_maps(model.backbone, [prompt])[0][-len(state.grids)]


def measure(subject: running.Subject, dialogues: Sequence[Dialogue], index: int) -> Iterator[Row]:
    model, dialogue = subject.model, dialogues[index]
    steps = [step for step, turn in enumerate(dialogue.turns) if _is_scored(turn)]
    for _, step, state, *_ in asked_turns(model, dialogues, index, steps, subject.context):
        turn, question = dialogue.turns[step], dialogue.user_text(step)
        point = peak(maps[0]) if (maps := model.focus_for(question, state=state)) else None
        controls = {"centre": (0.5, 0.5)}
        if subject.args.attention:
            looked = _decoders_map(model, question, state)
            controls["attention"] = peak(model.backbone.focus_on_picture(looked, state.sizes[0]))
        left, top, right, bottom = box = turn.extra["box"]
        yield {
            "id": f"{dialogue.id}:{step + 1}",
            "dialogue": dialogue.id,
            "kind": str(turn.kind),
            "question": turn.question,
            "box": box,
            "peak": point,
            "looked_back": point is None,
            "chance": (right - left) * (bottom - top),
            "right": point is not None and is_inside(point, box),
            **{name: is_inside(own, box) for name, own in controls.items()},
        }


def _scores(rows: Sequence[Row]) -> dict[str, Any]:
    chance = mean(rows, "chance")
    return {
        "hits": share(rows),
        **{name: share(rows, name) for name in ("centre", "attention") if rows and name in rows[0]},
        "chance": chance["value"] if chance else None,
        "looked_back": sum(row["looked_back"] for row in rows),
    }


def main(words: Sequence[str] | None = None) -> None:
    parser = running.make_parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="dialogues with boxes, such as objects or MTIF")
    parser.add_argument("--attention", action="store_true", help="also score the frozen decoder's own attention")
    parser.add_argument("--reword", choices=("questions", "names"), help="objects, in words kept out of training")
    parser.add_argument("--dialogues", type=positive, help="take only the first ones (default: all)")
    args = parser.parse_args(words)
    dialogues = load_dialogues(args.data)[: args.dialogues]
    if args.reword:
        dialogues = [reworded(dialogue, names=args.reword == "names") for dialogue in dialogues]
    if not any(_is_scored(turn) for dialogue in dialogues for turn in dialogue.turns):
        raise InputError(f"{args.data}: no question has a 'box'. Build objects or MTIF.")
    subject = running.Subject(args)
    if not subject.model.config.use_focus:
        raise InputError(f"{args.model}: has no focus map. Give a checkpoint that was trained with use_focus.")
    subject.context.check(subject.model.config, len(dialogues))
    rows = [row for index in tqdm(range(len(dialogues)), unit="dialogue") for row in measure(subject, dialogues, index)]
    scores = {
        "all": _scores(rows),
        "from_history": _scores([row for row in rows if row["kind"] in FROM_HISTORY]),
        "by_kind": {kind: _scores(own) for kind, own in grouped(rows, "kind").items()},
    }
    subject.report(scores, rows)


if __name__ == "__main__":
    running.run_script(main)
