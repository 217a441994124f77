"""Asks the questions of an objects file in wordings and by names that no builder has. They are model-written."""

from dataclasses import replace
from random import Random

from camvr.data import Dialogue, Turn
from camvr.data.everyday.templates import options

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
