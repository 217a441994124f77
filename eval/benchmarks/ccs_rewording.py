"""Other ways to ask a VisDial question: by rule, or as a person asked it in another dialogue."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable

_SYNONYMS = {
    **{"photo": "picture", "picture": "image", "pic": "photo", "people": "humans", "man": "guy", "woman": "lady"},
    **{"big": "large", "large": "big", "small": "little", "car": "automobile", "cars": "vehicles", "couch": "sofa"},
    **{"child": "kid", "kids": "children", "street": "road", "road": "street", "plane": "aircraft", "tv": "television"},
    **{"outside": "outdoors", "inside": "indoors", "indoors": "inside", "outdoors": "outside", "bike": "bicycle"},
    **{"happy": "cheerful", "dirty": "filthy", "clean": "tidy", "near": "close to", "buildings": "structures"},
    **{"daytime": "during the day", "cloudy": "overcast", "plate": "dish", "pants": "trousers", "hat": "cap"},
}
_REBUILT = {
    r"(?:is|are) there (?:any )?(.+)": ["can you spot {0}", "does the image show {0}", "do you notice {0} anywhere"],
    r"(?:can|do) you see (?:any )?(.+)": [
        "are you able to make out {0}",
        "does the photo include {0}",
        "is {0} in view",
    ],
    r"any (.+)": ["can {0} be seen", "are there some {0} in this shot"],
    r"is it (?:a )?sunny(?: day| out)?": ["is the sun shining", "is the sun out", "is the weather sunny"],
    r"(is|are) (he|she|they) wearing (.+)": ["{0} {1} dressed in {2}", "would {1} have {2} on"],
    r"(is|are) (it|he|she|they|this|the \w+) (.+)": [
        "would you say {1} {0} {2}",
        "{1} {0} {2}, right",
        "do you feel {1} {0} {2}",
    ],
    r"(does|do) (it|he|she|they|the \w+) (.+)": ["is it the case that {1} {0} {2}"],
    r"what color (is|are) (.+)": ["what is the color of {1}", "{1} {0} what color", "which shade {0} {1}"],
    r"how many (.+?)(?: are there| do you see| can you see)?": [
        "what is the number of {0}",
        "how many {0} do you count",
    ],
}
_FRAMES = ["{}", "{}", "just to be sure, {}", "sorry, I lost track. {}", "one more thing: {}", "{}, once more"]
_IGNORED = re.compile(r"is|are|it|this|there|the|an?|any|can|do|you|see|seen|visible|around|in|picture|photo|image|pic")


def by_rule(question: str, rng: random.Random) -> str | None:
    """With another structure and with synonyms. None if no rule changes more than the courtesies."""
    text = question.removesuffix("?")
    for pattern, forms in _REBUILT.items():
        if found := re.fullmatch(pattern, text):
            text = rng.choice(forms).format(*found.groups())
            text = re.sub(r"\w+", lambda word: _SYNONYMS.get(word[0], word[0]), text)
            return rng.choice(_FRAMES).format(text) + "?"
    return None


def _gist(question: str) -> tuple[str, ...]:
    return tuple(word for word in re.findall(r"\w+", question) if not _IGNORED.fullmatch(word))


class Borrowed:
    """People's questions that have the same words but for the little ones: "any trees?", "can you see trees?"."""

    def __init__(self, questions: Iterable[str]) -> None:
        self.wordings: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for question in sorted(set(questions)):
            self.wordings[_gist(question)].append(question)

    def __call__(self, question: str, rng: random.Random) -> str | None:
        others = [other for other in self.wordings[_gist(question)] if other != question]
        return rng.choice(others) if others and _gist(question) else None
