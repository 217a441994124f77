"""Endless text dialogues for the warm-up, about words drawn from the backbone's own vocabulary."""

import re
from random import Random

from camvr.backbones import Backbone
from camvr.data import Dialogue, Turn
from camvr.errors import InputError

_STATEMENTS = (
    "The {key} is {value}.",
    "Our {key} was {value}",
    "{key} goes with {value}.",
    "Keep in mind that his {key} is called {value}.",
    "We chose {value} as the {key}.",
    "Set {key} to {value}, please.",
    "Her {key}? That would be {value}.",
    "Let {key} stand for the {value} one.",
    "I think {value} is a good {key} for me.",
    "Give the {key} a {value} from here on.",
    "By the way, my {key} happens to be {value}!",
)
_QUESTIONS = (
    "What is the {key}?",
    "Which {key} did I mention?",
    "Do you recall our {key}?",
    "Who was {key} again?",
    "Say what goes with {key}.",
    "Where is my {key} now?",
    "And {key}?",
)
_SMALL_TALK = (
    "Thanks, that helps.",
    "Is there a {key} in the picture?",
    "Let us talk about {key} later.",
    "How many can you see?",
)
_REPLIES = ("OK.", "Noted.", "Sure.", "Yes.", "No.", "Got it.")
_MOST_FACTS = 3


def whole_words(backbone: Backbone) -> list[str]:
    """The words that are one token each."""
    texts = backbone.tokenizer.batch_decode([[token] for token in range(len(backbone.tokenizer))])
    candidates = sorted({text.strip() for text in texts if re.fullmatch(r" ?[A-Za-z]{3,}", text)})
    words = [word for word in candidates if len(backbone.word_ids(word)) == 1]
    if len(words) < 2 * _MOST_FACTS:
        raise InputError(f"{backbone.name}: its tokenizer has too few whole words. Set memory_warmup_steps to 0.")
    return words


def sample_dialogue(rng: Random, words: list[str]) -> Dialogue:
    """Facts are stated, mentioned in passing, corrected and asked for, in random order."""
    keys = rng.sample(words, rng.randint(1, _MOST_FACTS))
    stated: dict[str, tuple[str, int]] = {}  # the current value of a key, and the turn that gave it
    turns = []
    for number in range(1, 9):
        key, chance = rng.choice(keys), rng.random()
        if key not in stated or chance < 0.1:
            stated[key] = (rng.choice(words), number)
            turns.append(Turn(rng.choice(_STATEMENTS).format(key=key, value=stated[key][0]), (rng.choice(_REPLIES),)))
        elif chance < 0.3:
            turns.append(Turn(rng.choice(_SMALL_TALK).format(key=key), (rng.choice(_REPLIES),)))
        else:
            value, source = stated[key]
            turns.append(Turn(rng.choice(_QUESTIONS).format(key=key), (value,), depends_on=(source,)))
    return Dialogue("warm-up", tuple(turns))
