"""Names, facts and rule words. Each value belongs either to the test split or to the other two."""

from collections.abc import Callable
from random import Random
from zlib import crc32

PAINTS = ("pink", "black", "brown", "gray")
RIVALS = 4  # values of a sort that are always said together, so that having been said singles out none


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.replace("_", " ") for word in text.split())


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
