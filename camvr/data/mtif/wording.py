"""The words of the full suite: its values, and its steps and answers in English. The wordings are model-written.

The last two wordings of each step are the test split's, and so is a quarter of the names, facts' values and rule words.
"""

import re
from collections.abc import Callable, Sequence
from random import Random
from zlib import crc32

from camvr.data.mtif.world import Line, Reference, Step

PAINTS = ("pink", "black", "brown", "gray")
RIVALS = 4  # values of a sort that are always said together, so that having been said singles out none
HELD_OUT_WORDINGS = 2
NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight")


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.replace("_", " ") for word in text.split())


def _wordings(text: str) -> tuple[str, ...]:
    return tuple(wording.strip() for wording in text.split("|"))


_GIVEN_NAMES = _words(
    "Tom Anna Max Lucy Sam Emma Ben Kate Leo Alice Jack Mary Bob Grace Oscar Ruth Tim Jane Fred Laura Omar Priya Chen "
    "Yuki Ivan Sofia Diego Amara Noah Ingrid Tariq Mei Pablo Zara Hugo Nadia Kofi Elena Ravi Freya Mateo Aisha Lars "
    "Nina Jonas Leila Felix Hana Marco Irene Samir Greta Pedro Wanda Anton Chloe Idris Marta Victor Bianca"
)
_STARTS = _words("Bal Bren Cal Cor Dal Dor El Fen Gal Hal Jor Kel Lor Mal Mer Nor Or Pel Quin Ros Sel Tal Ul Vel Zan")
_MIDDLES = _words("a e i o ar en il or um av")
_ENDS = _words("bel dan dra lin lo mir mon na ric sa ta ton va vin wen zo")
_ADJECTIVES = _words(
    "silent hidden distant broken gentle hollow frozen restless ancient narrow lonely bright bitter secret endless "
    "crooked patient wild humble sleepy brave clever dusty eager faithful hungry lucky misty noble quiet rusty stormy"
)
_NOUNS = _words(
    "harbor river window garden winter forest castle rocket ocean mirror lantern meadow compass island valley bridge "
    "falcon thunder orchard anchor canyon feather glacier hammer ladder marble needle otter pebble quartz ribbon "
    "saddle temple tunnel velvet walnut whistle willow badger candle desert engine fiddle goblet helmet jungle kettle "
    "lagoon magnet nutmeg oyster parrot raven shadow timber violin wagon zebra acorn beacon cactus dolphin ember flute"
)
_COOKING = _words("smoked roasted grilled spicy baked creamy fried steamed pickled braised sweet crispy")
_INGREDIENTS = _words(
    "lentil mushroom pumpkin salmon chicken tofu potato spinach shrimp leek walnut pepper bean corn lamb ginger"
)
_DISHES = _words("soup pie stew curry salad risotto noodles dumplings tacos pasta")
_PLACE_FORMS = ("{}", "{}", "Port {}", "New {}", "{} Falls", "{} Bay", "San {}", "{} Heights")

OWNERS = (
    "my",
    *(f"my {who}'s" for who in _words("sister brother aunt uncle neighbor boss cousin friend niece coach roommate")),
)
PROPERTIES = {
    "city": _words("hometown birthplace next_destination favorite_town"),
    "person": _words("dentist lawyer piano_teacher accountant favorite_author"),
    "title": _words("favorite_novel favorite_film favorite_song favorite_poem"),
    "dish": _words("favorite_dish usual_lunch signature_dish birthday_meal"),
    "code": _words("locker_code booking_reference ticket_number badge_number"),
}


def _invented(rng: Random) -> str:
    return rng.choice(_STARTS) + rng.choice(_MIDDLES) + rng.choice(_ENDS)


_MAKERS: dict[str, Callable[[Random], str]] = {
    "name": lambda rng: rng.choice(_GIVEN_NAMES) if rng.random() < 0.5 else _invented(rng),
    "word": lambda rng: rng.choice(_NOUNS) if rng.random() < 0.5 else _invented(rng).lower(),
    "city": lambda rng: rng.choice(_PLACE_FORMS).format(_invented(rng)),
    "person": lambda rng: f"{_invented(rng)} {_invented(rng)}",
    "title": lambda rng: f"{rng.choice(_ADJECTIVES)} {rng.choice(_NOUNS)}".title(),
    "dish": lambda rng: f"{rng.choice(_COOKING)} {rng.choice(_INGREDIENTS)} {rng.choice(_DISHES)}",
    "code": lambda rng: f"{rng.choice('BCDFGHJKLMNPRSTVWXZ')}{rng.randrange(100, 10000)}",
}


class Vocabulary:
    """Hands out values and topics for one dialogue, none of them twice."""

    def __init__(self, rng: Random, held_out: bool) -> None:
        self._rng, self._held_out = rng, held_out
        self._used: set[str] = set()

    def _claim(self, text: str) -> bool:
        is_new = text.lower() not in self._used
        self._used.add(text.lower())
        return is_new

    def fresh(self, sort: str) -> str:
        while True:
            value = _MAKERS[sort](self._rng)
            if (crc32(value.lower().encode()) % 4 == 0) == self._held_out and self._claim(value):
                return value

    def rivals(self, sort: str) -> list[str]:
        return [self.fresh(sort) for _ in range(RIVALS)]

    def topics(self, sort: str, count: int) -> list[str]:
        """Up to `count` of them: a very long dialogue can run out."""
        drawn = (f"{self._rng.choice(OWNERS)} {self._rng.choice(PROPERTIES[sort])}" for _ in range(count))
        return [topic for topic in drawn if self._claim(topic)]


# {a} and {b} are objects, {all} is all of a step's objects or values, {key} its first value, and {value} its last.
STATEMENTS = {
    "name": _wordings(
        "Call {a} {value}. | Let's name {a} {value}. | {value} is my name for {a}. | I will refer to {a} as {value}. |"
        "Give {a} the name {value}. | When I say {value}, I mean {a}. | Label {a} as {value}. |"
        "Let {a} go by {value}. | I am nicknaming {a} {value}."
    ),
    "point": _wordings(
        "Look at {a}. | Focus on {a}. | Find {a}. | Take a look at {a}. | Let's talk about {a}. | Consider {a}. |"
        "Turn your attention to {a}. | I am pointing at {a}."
    ),
    "select": _wordings(
        "Select {all}, and nothing else. | Start a new selection with {all}. | Make {all} the selection. |"
        "Clear any selection, then select {all}. | The selection is now {all}. | Set the selection to {all}. |"
        "Begin a fresh selection that holds {all}. | Let the selection consist of {all}."
    ),
    "keep": _wordings(
        "Keep only those that are {a} selected. | Narrow the selection to those that are {a}. |"
        "Filter the selection down to the ones that are {a}. | Only the ones that are {a} stay selected. |"
        "Limit the selection to any that are {a}. | Restrict the selection to those that are {a}. |"
        "Of the selected objects, hold on to just the ones that are {a}."
    ),
    "drop": _wordings(
        "Deselect the ones that are {a}. | Drop any that are {a} from the selection. |"
        "Leave those that are {a} out of the selection. | Any that are {a} are no longer selected. |"
        "Unselect those that are {a}. | Exclude the ones that are {a} from the selection. |"
        "The selection should lose any that are {a}."
    ),
    "paint": _wordings(
        "Paint {a} {value}. | Imagine that {a} turns {value}. | Change the color of {a} to {value}. |"
        "Make {a} {value}. | Suppose we color {a} {value}. | Use {value} to repaint {a}. |"
        "Give {a} a coat of {value} paint. | Pretend that {a} has been dyed {value}."
    ),
    "swap": _wordings(
        "Swap {a} and {b}. | Imagine that {a} and {b} trade places. | Exchange the positions of {a} and {b}. |"
        "Let {a} change places with {b}. | Move {a} and {b} into each other's spots. | Switch {a} with {b}. |"
        "Pretend that {a} and {b} have swapped spots. | Have {a} and {b} take each other's place."
    ),
    "move": _wordings(
        "Move {a} to the empty spot. | Imagine that {a} slides into the free space. | Put {a} in the empty cell. |"
        "Shift {a} to the vacant spot. | Suppose {a} moves to the one free cell. |"
        "Fill the gap in the grid by moving {a} there. | Relocate {a} to the unoccupied cell."
    ),
    "remove": _wordings(
        "Remove {a}. | Imagine that {a} is gone. | Take {a} away. | Delete {a}. | Suppose {a} disappears. |"
        "Erase {a} from the scene. | Get rid of {a}. | Pretend that {a} has vanished."
    ),
    "attempt": _wordings(
        "Try to remove {a}. | Attempt to take {a} away. | Try deleting {a}, without saying whether it works. |"
        "Make an attempt to erase {a}. | Try to take {a} out of the scene. | Try getting rid of {a}. |"
        "Your next attempt is to clear {a} away."
    ),
    "correct_paint": _wordings(
        "Sorry, that paint should have been {value}. | Correction: the paint I meant was {value}. |"
        "I named the wrong paint; use {value} instead. | Actually, make that last paint job {value}. |"
        "Wait, I wanted {value} paint on that object instead. | My mistake, the new color was meant to be {value}. |"
        "On second thought, that object gets {value} paint instead."
    ),
    "correct_removal": _wordings(
        "Sorry, I removed the wrong object; it should have been {a}. | Correction: the one to remove was {a}. |"
        "Actually, put the removed object back and remove {a} instead. | Wait, I meant to delete {a} instead. |"
        "That removal was a slip; restore the object and take {a} away. |"
        "My mistake, the object that had to go was {a} instead. | On second thought, {a} goes and the other returns."
    ),
    "undo": _wordings(
        "Undo the last edit. | Take back the latest change to the scene. | Go back one edit. | Undo one change. |"
        "Revert the most recent edit that still stands. | Step back by one edit. |"
        "Cancel the newest change that is still in effect. | Roll the scene back by one change."
    ),
    "reset": _wordings(
        "Put everything back as pictured. | Forget all the edits. | Return to the picture as it is shown. |"
        "Reset the scene. | Drop all the imagined changes. | Restore the scene to how it really looks. |"
        "Discard every change made so far."
    ),
    "fact": _wordings(
        "{key} is {value}. | Remember that {key} is {value}. | For the record, {value} is {key}. |"
        "Please note {key}: {value}. | As for {key}, that is {value}. | You should know that {key} is {value}. |"
        "Keep in mind that {value} is {key}. | In case it comes up, {key} happens to be {value}."
    ),
    "correct_fact": _wordings(
        "Sorry, {key} is actually {value}. | Correction: {key} is {value}. | I got {key} wrong; it is {value}. |"
        "Please update {key} to {value}. | I misspoke earlier, as {value} is really {key}. |"
        "Scratch what I said about {key}; the right answer is {value}. | My mistake, {key} should be {value}."
    ),
    "rule_before": _wordings(
        'From now on, start your answer with "{value}" whenever I ask {key}. |'
        'New rule: when I ask {key}, say "{value}" before the answer. |'
        'Until I say otherwise, put "{value}" in front of your answer if I ask {key}. |'
        'Whenever I ask {key}, begin with the word "{value}". | If I ask {key} from here on, say "{value}" first. |'
        'Going forward, open your reply with "{value}" each time I ask {key}. |'
        'Make it a rule to lead with "{value}" any time I ask {key}.'
    ),
    "rule_after": _wordings(
        'From now on, end your answer with "{value}" whenever I ask {key}. |'
        'New rule: when I ask {key}, say "{value}" after the answer. |'
        'Until I say otherwise, add "{value}" to the end of your answer if I ask {key}. |'
        'Whenever I ask {key}, finish with the word "{value}". | If I ask {key} from here on, say "{value}" last. |'
        'Going forward, close your reply with "{value}" each time I ask {key}. |'
        'Make it a rule to sign off with "{value}" any time I ask {key}.'
    ),
    "lift_rule": _wordings(
        "You can drop the extra word now. | That rule about answers no longer applies. | Answer normally again. |"
        "Forget the rule about the extra word. | Go back to plain answers. | The answering rule is lifted. |"
        "There is no need to add a word to your answers anymore."
    ),
    "show": _wordings(
        "Here is a new picture. | Now look at this picture instead. | Let's switch to this picture. |"
        "This is the next picture. | I have another picture for you. | We are moving on to this image. |"
        "Take this image in place of the last one."
    ),
    "remark color": _wordings(
        "I saw a kite in {all} today. | The shop was out of {all} wool. | A friend of mine always wears {all}. |"
        "Our team plays in {all}. | I once had a scarf in {all}. | The café next door is decorated in {all}. |"
        "This season's coats come in {all}."
    ),
    "remark thing": _wordings(
        "I also noticed {all}. | I have nothing to say about {all} just now. | A friend asked me about {all}. |"
        "I glanced at {all} too. | I was just thinking about {all}. | Somebody commented on {all}. |"
        "I keep staring at {all}."
    ),
    "remark": _wordings(
        "A friend mentioned {all}. | I came across {all} in a magazine. | Someone on the radio brought up {all}. |"
        "I overheard something about {all}. | An old note of mine lists {all}. | I read about {all} yesterday. |"
        "A stranger was going on about {all}. | I had a dream about {all}."
    ),
}
QUESTIONS = {
    "ask_color": _wordings(
        "what color is {a}? | tell me the color of {a}. | which color does {a} have? | name the color of {a}. |"
        "what is the color of {a}? | can you say what color {a} is? | which color would you call {a}? |"
        "give me the color that {a} has."
    ),
    "ask_shape": _wordings(
        "what shape is {a}? | tell me the shape of {a}. | which shape does {a} have? | name the shape of {a}. |"
        "what is the shape of {a}? | can you say what shape {a} is? | what form does {a} take? |"
        "give me the shape that {a} has."
    ),
    "ask_category": _wordings(
        "what kind of thing is {a}? | tell me what {a} is. | what is {a}? | what type of object is {a}? |"
        "can you say what {a} is? | what sort of thing is {a}? | which category does {a} belong to?"
    ),
    "ask_cell": _wordings(
        "where in the grid is {a}? | which cell of the grid is {a} in? | tell me where {a} is in the grid. |"
        "what is the grid position of {a}? | in which part of the grid is {a}? | whereabouts in the grid is {a}? |"
        "name the grid cell that holds {a}."
    ),
    "ask_relation": _wordings(
        "is {a} {value} {b}? | would you say that {a} is {value} {b}? | is it true that {a} is {value} {b}? |"
        "does {a} appear {value} {b}? | tell me whether {a} is {value} {b}. | yes or no: is {a} {value} {b}? |"
        "am I right that {a} is {value} {b}? | can {a} be found {value} {b}?"
    ),
    "ask_present": _wordings(
        "is {a} still there? | is {a} still in the scene? | does the scene still contain {a}? | does {a} remain? |"
        "do we still have {a}? | is {a} still present? | would I still find {a}?"
    ),
    "ask_count": _wordings(
        "how many {a} are there? | count the {a}. | what is the number of {a}? | how many {a} does the scene have? |"
        "tell me how many {a} there are. | how many {a} can be counted? | give me the total number of {a}."
    ),
    "ask_selected": _wordings(
        "how many objects are selected? | count the selected objects. | how many objects does the selection hold? |"
        "how many are in the selection? | tell me the number of selected objects. |"
        "what is the number of objects in the selection? | how many items remain selected?"
    ),
    "ask_valid": _wordings(
        "was the last attempt a valid step? | could the last attempt be carried out? | did the last attempt work? |"
        "was the step that you last tried possible? | did that attempt succeed? |"
        "was the most recent attempt something you could do? | was there anything to remove in that attempt?"
    ),
    "ask_fact": _wordings(
        "what did I say {key} is? | remind me of {key}. | tell me {key} again. | what did I give as {key}? |"
        "please repeat {key}. | what do you have down as {key}? | I forget {key}; please tell me. |"
        "going by what I told you, name {key}."
    ),
}
# What is put before a question about imagined edits, or about the picture before this one.
FRAMES = {
    "edits": _wordings(
        "With the edits in mind, | As things stand now, | After all that, | Once that is done, | At this point, |"
        "Given the changes so far, | In the scene as we imagine it,"
    ),
    "previous": _wordings(
        "In the previous picture, | Back in the picture before this one, | Thinking of the previous image, |"
        "About the picture before this one: | Going back to the previous picture, |"
        "In the image that came just before this one, | As for the preceding picture,"
    ),
}
_WORDINGS = STATEMENTS | QUESTIONS | FRAMES

_RELATIONS = {
    "left": "to the left of",
    "right": "to the right of",
    "above": "higher up than",
    "below": "lower down than",
}
_SCOPES = {"color": "for a color", "yes_no": "a yes-or-no question", "count": "for a count"}
_TERMS = {"ask_relation": _RELATIONS, "rule_before": _SCOPES, "rule_after": _SCOPES}
_OF_IT = re.compile(r"the (color|shape|grid position) of it\b")
_OTHER_SPELLINGS = {
    **{str(number): word for number, word in enumerate(NUMBERS)},
    "gray": "grey",
    "center": "middle",
    "top center": "top middle",
    "bottom center": "bottom middle",
    "middle left": "center left",
    "middle right": "center right",
}
# COCO's categories that are not a singular count noun, and its irregular plurals.
_SINGULARS = {"skis": "pair of skis", "scissors": "pair of scissors", "broccoli": "piece of broccoli"}
_PLURALS = {"person": "people", "sheep": "sheep", "knife": "knives", "mouse": "mice"}


def spellings(answer: str) -> tuple[str, ...]:
    return (answer, _OTHER_SPELLINGS[answer]) if answer in _OTHER_SPELLINGS else (answer,)


def plural(noun: str) -> str:
    if noun in _SINGULARS:
        return _SINGULARS[noun].replace(" of ", "s of ")
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return _PLURALS.get(noun) or noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _noun_phrase(reference: Reference, op: str) -> str:
    noun = _SINGULARS.get(reference.get("noun", ""), reference.get("noun", "object"))
    described = f"{reference['color']} {noun}" if "color" in reference else noun
    if op == "select":
        return f"every {described}"
    if op in ("keep", "drop", "ask_count"):
        region = reference.get("region", "").replace("half", "half of the picture")
        return f"in the {region}" if region else reference.get("color") or plural(reference["noun"])
    if "cell" in reference:
        return f"the object at the {reference['cell']}"
    if "side" in reference:
        return f"the {reference['side']}most {noun}"
    if "selected" in reference:
        return "the selected object"
    return reference.get("name") or reference.get("pronoun") or f"the {described}"


def _sentence(step: Step, wording: Callable[[str], str]) -> str:
    objects = [_noun_phrase(reference, step.op) for reference in step.objects]
    values = list(step.values)
    if step.op in _TERMS:
        values[0] = _TERMS[step.op][values[0]]
    elif step.op == "remark" and step.sort == "word":
        values = [f'"{value}"' for value in values]
    elif step.op == "remark" and step.sort == "thing":
        values = [f"the {value}" for value in values]
    slots = dict(zip("ab", objects, strict=False), all=_listed(objects or values))
    if values:
        slots.update(key=values[0], value=values[-1])
    key = f"{step.op} {step.sort}"
    text = _OF_IT.sub(r"its \1", wording(key if key in _WORDINGS else step.op).format_map(slots))
    return f"{wording(step.about)} {text}" if step.about else text[0].upper() + text[1:]


def say(line: Line, rng: Random, held_out: bool) -> str:
    used: list[str] = []

    def wording(key: str) -> str:
        allowed = _WORDINGS[key][-HELD_OUT_WORDINGS:] if held_out else _WORDINGS[key][:-HELD_OUT_WORDINGS]
        used.append(rng.choice([text for text in allowed if text not in used] or allowed))
        return used[-1]

    return " ".join(_sentence(step, wording) for step in line)
