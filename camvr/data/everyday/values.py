"""The values of facts. Most are random, so that a model can only get them right by copying."""

from collections.abc import Callable, Sequence
from random import Random

from camvr.data.everyday.templates import capital, fill, options

NAMES = options("""
Anna|Ben|Carlos|Dmitri|Elena|Fatima|George|Hana|Ivan|Julia|Kofi|Laura|Mei|Nadia|Omar|Priya|Quentin|Rosa|Sam|Tariq
Ursula|Victor|Wendy|Ximena|Yuki|Zoe|Alice|Bruno|Chloe|David|Emma|Felix|Grace|Henry|Ingrid|Jack|Kate|Leo|Maria|Noah
Olivia|Peter|Rachel|Sofia|Thomas|Max|Bella|Charlie|Luna|Milo|Daisy|Oscar|Rex|Pepper|Amir|Siobhan|Mateo|Aisha|Lars
""")
_SURNAMES = options("""
Smith|Okafor|Nguyen|Garcia|Kowalski|Patel|Jensen|Rossi|Tanaka|Dubois|Murphy|Haddad|Silva|Novak|Kim|Schneider|Brown
Petrov|Mensah|Lindgren|O'Brien|Chen|Walker|Yilmaz|Moreno|Fraser|van Dijk|Cohen|Singh|Baker
""")
_PLACES = options("""
Lyon|Paris|Berlin|Madrid|Rome|Vienna|Oslo|Dublin|Cairo|Nairobi|Lagos|Mumbai|Seoul|Osaka|Hanoi|Sydney|Lima|Toronto
Chicago|Boston|Denver|New York|Buenos Aires|Cape Town|San Diego|Hong Kong|Porto|Krakow|Glasgow|Leeds|Canada|Peru|Japan
Kenya|Norway|Italy|Greece|Brazil|Texas|Wales|New Zealand|Istanbul|Prague|Helsinki|Montreal|Marrakesh|Tbilisi|London
""")
_THINGS = options("""
peanuts|green tea|chess|pottery|jazz|lasagne|dark blue|yellow|red|tennis|history|a bicycle|a wool scarf|olive oil|violin
nurse|bus driver|teacher|Spanish|strawberries|an umbrella|silver|mint|rice|swimming|biology|the kitchen|tulips|leather
""")
_MONTHS = options("January|February|March|April|May|June|July|August|September|October|November|December")
_DAYS = options("Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday")
_SYLLABLE = "[b/br/ch/d/dr/f/g/h/j/k/kl/l/m/n/p/qu/r/s/sh/st/t/th/v/w/y/z][a/e/i/o/u/a/e/i/o/ai/ou][/////n/r/l/s/m/k]"


def invented(rng: Random) -> str:
    return capital(fill(rng, _SYLLABLE * rng.choice((2, 2, 3)), {}))


def _some(rng: Random, words: Sequence[str]) -> list[str]:
    return rng.choices(words, k=rng.choice((1, 1, 1, 2, 2, 3)))


def _proper(rng: Random, words: Sequence[str], real: Sequence[str] = ()) -> str:
    chance = rng.random()
    if real and chance < 0.2:
        return rng.choice(real)
    if chance < 0.4:
        return invented(rng)
    return " ".join(map(capital, _some(rng, words)))


def _name(rng: Random, words: Sequence[str]) -> str:
    if rng.random() < 0.2:
        return f"{rng.choice((rng.choice(NAMES), invented(rng)))} {rng.choice((rng.choice(_SURNAMES), invented(rng)))}"
    return _proper(rng, words, NAMES)


def _thing(rng: Random, words: Sequence[str]) -> str:
    return rng.choice(_THINGS) if rng.random() < 0.12 else " ".join(_some(rng, words)).lower()


def _number(rng: Random) -> str:
    return str(rng.randrange(2, 10 ** rng.choice((1, 2, 2, 3, 4))))


def _code(rng: Random) -> str:
    shape = rng.choice(("9999", "9999", "999", "999999", "A9", "A99", "AA999", "99A", "AA-9999", "999-9999", "A9A9"))
    signs = {"9": "0123456789", "A": "ABCDEFGHJKLMNPRSTUVWXYZ", "-": "-"}
    return "".join(rng.choice(signs[sign]) for sign in shape)


def _date(rng: Random) -> str:
    day, month = rng.randint(1, 28), rng.choice(_MONTHS)
    return rng.choice((f"{day} {month}", f"{month} {day}", rng.choice(_DAYS)))


def _time(rng: Random) -> str:
    return fill(rng, "{h}[/:00/:15/:30/:45/:10/:50][/ am/ pm]", {"h": str(rng.randint(1, 12))})


_WORDED: dict[str, Callable[[Random, Sequence[str]], str]] = {
    "name": _name,
    "thing": _thing,
    "title": _proper,
    "place": lambda rng, words: _proper(rng, words, _PLACES),
}
_PATTERNED: dict[str, Callable[[Random], str]] = {
    "number": _number,
    "code": _code,
    "date": _date,
    "time": _time,
    "age": lambda rng: str(rng.randint(2, 99)),
    "year": lambda rng: str(rng.randint(1930, 2030)),
    "month": lambda rng: rng.choice(_MONTHS),
    "day": lambda rng: rng.choice(_DAYS),
    "price": lambda rng: fill(rng, "[${n}/{n} euros/{n} dollars/{n} pounds/${n}.50]", {"n": _number(rng)}),
    "span": lambda rng: fill(rng, "{n} [minutes/hours/days/weeks]", {"n": str(rng.randint(2, 45))}),
}


def sample_value(rng: Random, words: Sequence[str], sort: str) -> str:
    if sort == "any":
        sort = rng.choice(("thing", "thing", "thing", "thing", "name", "title", "place", "number", "code"))
    return _WORDED[sort](rng, words) if sort in _WORDED else _PATTERNED[sort](rng)
