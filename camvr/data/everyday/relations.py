"""What a fact can be about, the values that it can have, and the ways to state it and to ask for it.

The wordings are model-written. `options`, `fill` and `typed` make text of them, here and in the other builders.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import NamedTuple

_ALTERNATIVES = re.compile(r"\[([^][]*)\]")
_SLOT = re.compile(r"\{(\w+)\}")
_BEFORE_VOWEL = re.compile(r"( a) (?=[aeiou])")
_SENTENCE_START = re.compile(r"(?:^|[.?!]\s)[a-z]")


def options(text: str) -> tuple[str, ...]:
    """The items of a text that has bars or line breaks between them."""
    return tuple(item.strip() for item in re.split(r"[|\n]", text) if item.strip())


def fill(rng: Random, template: str, slots: Mapping[str, str]) -> str:
    """Pick one of each `[this/that]`, and fill each `{slot}`."""
    chosen = _ALTERNATIVES.sub(lambda match: rng.choice(match[1].split("/")), template)
    return _SLOT.sub(lambda match: slots[match[1]], chosen)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def typed(rng: Random, text: str) -> str:
    """The text as someone might type it: mostly with care, at times in lower case or with no last mark."""
    chance, text = rng.random(), _BEFORE_VOWEL.sub(r"\1n ", text)
    text = text.lower() if chance < 0.1 else _SENTENCE_START.sub(lambda match: match[0].upper(), text)
    return text.rstrip(".?!") if 0.04 < chance < 0.16 else text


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
    """Most values are random, so that a model can only get them right by copying."""
    if sort == "any":
        sort = rng.choice(("thing", "thing", "thing", "thing", "name", "title", "place", "number", "code"))
    return _WORDED[sort](rng, words) if sort in _WORDED else _PATTERNED[sort](rng)


# A table has a block for each relation. Its first line is `sort of value: the fact's key`, and then `: choices for {x}`
# if it has any. Lines that start with `=` are statements and those with `?` are questions. `{v}` is the value, and
# `{i}`, `{me}`, `{my}`, `{am}`, `{do}`, `{have}` and the verb ending `{s}` follow the subject.
_ABOUT_PEOPLE = """
place: {my} current town
= {i} live{s} in {v} | {i} [just/recently] moved to {v} | {i} {am} based in {v} | home for {me} is {v} these days
? where {do} {i} live | which [city/town] {do} {i} live in | where is {my} home | where {am} {i} based
place: {my} birthplace
= {i} was born in {v} | {i} come{s} from {v} | {i} {am} originally from {v} | {v} is where {i} was born
? where was {i} born | where {am} {i} from | where {do} {i} come from originally
name: {my} name
= {i} {am} called {v} | {i} go{es} by {v} | [you can/people] call {me} {v} | {my} name is {v}
? what {am} {i} called | what should you call {me} | what name {do} {i} go by
name: {my} {x}'s name: dog|cat|rabbit|parrot|horse|hamster|goldfish|puppy|kitten|tortoise|boat|robot
= {my} {x} is [called/named] {v} | {i} {have} a {x}. [his/her/its] name is {v} | {i} named the {x} {v}
= {i} {have} a {x} [called/named] {v} | {i} got a {x} last year. we call [him/her/it] {v} | {v} is {my} {x}
? what is {my} {x} called | what is the name of {my} {x} | what {do} {i} call the {x} | who is {my} {x}
name: {my} {x}'s name: doctor|dentist|landlord|manager|tutor|coach|lawyer|flatmate|niece|nephew|godmother|barber
= {my} {x} is [/called /named ]{v} | {v} is {my} {x} | {i} {have} a new {x}. [he/she] is called {v}
? who is {my} {x} | what is {my} {x} called | what was the name of {my} {x}
thing: {my} job
= {i} work{s} as a {v} | {i} {am} a {v} by [trade/profession] | {i} earn{s} a living as a {v}
? what {do} {i} do for [a living/work] | what {do} {i} work as | what is {my} [occupation/profession]
title: {my} employer
= {i} work{s} for {v} | {i} got hired by {v} | {i} joined a company. it is called {v}
? who employs {me} | which [company/firm] {do} {i} work for | who pays {my} salary
title: {my} car
= {i} drive{s} a {v} | {i} bought a car. it's a {v} | {i} get{s} around in an old {v}
? what [/car ]{do} {i} drive | what kind of [car/vehicle] {do} {i} have | which make is {my} car
thing: {my} allergy
= {i} {am} allergic to {v} | {i} {have} an allergy to {v} | {v} gives {me} a rash
? what {am} {i} allergic to | what {do} {i} react badly to | which allergy {do} {i} have
age: {my} age
= {i} {am} {v} years old | {i} [just/recently] turned {v} | {i} had a birthday and {am} now {v}
? how old {am} {i} | what age {am} {i}
date: {my} birthday
= {my} birthday [is/falls] on {v} | {i} get{s} a year older on {v}
? when is {my} birthday | on what day should you wish {me} many happy returns
thing: {my} favourite {x}: colour|food|animal|sport|flower|fruit|season|word|dessert|game|smell|subject
= {my} [favourite/favorite] {x} is {v} | the {x} {i} like{s} best is {v} | no {x} beats {v} for {me}
? which {x} {do} {i} [like best/love most/prefer] | what is {my} [favorite/preferred] {x}
title: {my} favourite {x}: film|band|song|author|restaurant|team|podcast|painter|show|singer
= {my} [favourite/favorite] {x} is {v} | {i} adore{s} one {x} above all. it's {v} | {v} is {my} top {x}
? which {x} {do} {i} [like best/love/prefer] | what is {my} number one {x}
place: {my} holiday destination
= {i} {am} [going/flying/travelling] to {v} [on holiday/next month/soon/this summer] | {i} booked a trip to {v}
= {i} {am} planning a vacation. the destination is {v}
? where {am} {i} [going/travelling/headed/off to] | where is {my} next [trip/vacation]
month: the month of {my} {x}: cruise|wedding|exam|operation|graduation|house move|conference|marathon|road trip
= {my} {x} is in {v} | {i} {have} a {x} coming up. it's in {v} | {v} is the month of {my} {x}
? when is {my} {x} | [in which/what] month is {my} {x}
day: the day of {my} {x}: flight|interview|haircut|piano lesson|check-up|party|driving test|presentation
= {my} {x} is on {v} | {i} {have} a {x} on {v} | on {v} {i} {have} a {x}
? when is {my} {x} | [which/what] day is {my} {x} | when {do} {i} have the {x}
time: the time of {my} {x}: meeting|train|appointment|shift|class|call|rehearsal|ferry|dinner booking
= {my} {x} is at {v} | {i} {have} a {x} at {v} | {i} {have} a {x} tomorrow. it is at {v}
? what time is {my} {x} | when is {my} {x} | at what hour {do} {i} have the {x}
time: {my} waking time
= {i} get{s} up at {v} | {my} alarm rings at {v} | {i} {am} out of bed by {v} every day
? when {do} {i} [wake/get] up | how early {do} {i} rise | what time is {my} alarm
thing: {my} field of study
= {i} {am} studying {v} | {i} {am} doing a degree in {v} | {i} major{s} in {v}
? what {do} {i} study | what is {my} [major/degree in]
title: {my} school
= {i} went to school at {v} | {i} graduated from {v} | {i} attended {v} as a child
? where did {i} go to school | where was {i} educated
title: {my} second language
= {i} speak{s} {v} | {i} {am} fluent in {v} | {i} picked up a language abroad. it's {v}
? [which/what] language {do} {i} [speak/know] | what {am} {i} fluent in
thing: {my} instrument
= {i} play{s} the {v} in a band | {i} practise{s} the {v} every evening | {i} make{s} music on the {v}
? [which/what] instrument {do} {i} play | what {do} {i} make music with
thing: {my} hobby
= {i} {am} really into {v} | {i} spend{s} weekends on {v} | {i} took up {v} to relax
? what {do} {i} do for fun | how {do} {i} spend free time | what pastime {do} {i} enjoy
thing: {my} collection
= {i} collect{s} {v} | {i} {have} a big collection of {v}
? what {do} {i} collect | what is in {my} collection
thing: {my} biggest fear
= {i} {am} [afraid/scared/terrified] of {v} | nothing frightens {me} like {v}
? what {am} {i} [afraid/scared] of | what [scares/frightens] {me} | what is {my} phobia
thing: {my} usual drink
= {i} always drink{s} {v} | {i} start{s} the day with a cup of {v} | {i} usually sip{s} {v}
? what {do} {i} [/usually ]drink | which beverage would you pour {me}
thing: {my} {x}: breakfast|lunch|dinner
= {i} had {v} for {x} | for {x} {i} [ate/cooked/ordered] {v}
? what did {i} [have/eat] for {x} | what was {my} {x}
title: {my} current book
= {i} {am} reading {v} | {i} started a novel. its title is {v} | {i} {am} halfway through a book called {v}
? what {am} {i} reading | which [book/novel] {am} {i} on
title: {my} street
= {my} house is on {v} Street | {i} rent{s} a flat on {v} Road | send {my} post to {v} Avenue
? which [street/road] {am} {i} on | what is {my} address
name: {my} spouse
= {i} {am} married to {v} | {i} tied the knot with {v} | {i} got married. the lucky one is {v}
? who {am} {i} married to | who did {i} marry
number: the number of {my} {x}: cousins|plants|chickens|students|stamps|shoes|books|followers|tickets
= {i} {have} {v} {x} | {i} counted the {x}. there are {v} | at the last count {i} had {v} {x}
? how many {x} {do} {i} have | {i} {have} how many {x}
year: the year {i} {x}: retired|emigrated|left school|learned to swim|quit smoking|opened the shop
= {i} {x} in {v} | it was in {v} that {i} {x} | back in {v} {i} {x}
? [in which/what] year was it that {i} {x} | when was it that {i} {x}
span: the length of {my} {x}: commute|stay|course|break|hike|contract
= {my} {x} [takes/lasts] {v} | {i} {have} a {x} of {v}
? how long is {my} {x} | how much time does {my} {x} take
thing: {my} pet hate
= {i} can't stand {v} | {i} really hate{s} {v} | {v} drives {me} mad
? what {do} {i} [hate/dislike] | what annoys {me}
name: {my} visitor
= {v} is coming to see {me} | {i} {am} expecting a guest. it's {v} | {v} will be staying with {me}
? who is visiting {me} | who {am} {i} expecting
"""
_ABOUT_THINGS = """
code: {my} {x}: door code|PIN|locker number|booking reference|postcode|phone number|seat|room number|licence plate
= {my} {x} is {v} | {i} was given {v} as a {x} | {i} got a new {x}. it is {v}
? which {x} {do} {i} have | what did I give as {my} {x}
any: the {x} password: wifi|laptop|email|router|guest|bank
= the password for the {x} is {v} | type {v} to get into the {x} | I changed the {x} password to {v}
? what is the password for the {x} | how do I log in to the {x} | what unlocks the {x}
price: the price of {my} {x}: bike|coat|sofa|ticket|camera|watch|phone|lamp|guitar
= {my} {x} cost {v} | {i} paid {v} for the {x} | {i} bought a {x}. it was {v}
? how much [was/did it cost to get] {my} {x} | what did {i} [pay for/spend on] the {x}
price: {my} {x}: rent|budget|salary|monthly bill|deposit
= {my} {x} [is/comes to] {v} | {i} {have} a {x} of {v}
? how much is {my} {x} | what does {my} {x} come to
thing: the colour of {my} {x}: bike|coat|sofa|front door|suitcase|kitchen|hat|van
= {my} {x} is {v} in colour | {i} {have} a {x}. its color is {v} | {i} chose the shade {v} for the {x}
? what [colour/color] is {my} {x} | which shade is {my} {x}
thing: the place of {my} {x}: keys|passport|glasses|wallet|charger|notebook|spare cash|tools
= {i} [left/put/hid] the {x} [in/under/behind] the {v} | {i} keep{s} the {x} in the {v}
? where did {i} [leave/put] the {x} | where can I find {my} {x} | where should I look for {my} {x}
name: the giver of {my} {x}: ring|scarf|vase|painting|teapot|necklace|clock
= {v} gave {me} the {x} | {my} {x} was a [gift/present] from {v} | {i} got the {x} from {v}
? who gave {me} the {x} | who is {my} {x} from
name: the borrower of {my} {x}: ladder|drill|tent|umbrella|dictionary|trailer
= {i} lent the {x} to {v} | {v} borrowed {my} {x}
? who [has/borrowed] {my} {x} | who did {i} lend the {x} to
thing: {my} errand
= {i} need{s} to buy {v} | {i} ran out of {v} | put {v} on {my} shopping list
? what {do} {i} need [to buy/from the shop] | what is on {my} shopping list
code: {my} parking spot
= {i} parked in bay {v} | {i} left the car in space {v}
? where did {i} park | which [bay/space] is {my} car in
title: {my} hotel
= {i} {am} staying at the {v} | {i} reserved a room at the {v} | {i} found a hotel. it's the {v}
? where {am} {i} [staying/sleeping tonight] | which hotel did {i} [book/pick]
title: the name of {my} {x}: project|blog|shop|company|app|thesis|choir|club
= {my} {x} is [called/named] {v} | {i} started a {x} called {v} | {i} {have} a {x}. the name is {v}
? what is {my} {x} called | what did {i} name the {x}
date: the deadline for the {x}: report|essay|tax return|application|invoice|draft
= the {x} is due on {v} | I have to hand in the {x} by {v} | I am working on the {x}. it must be done by {v}
? when is the {x} due | by when do I need to finish the {x}
place: the venue of the {x}: reunion|concert|workshop|festival|final|ceremony
= the {x} [is/takes place/will be held] in {v} | {v} is hosting the {x} | there is a {x} soon. it's in {v}
? where is the {x} | where does the {x} take place | where do I go for the {x}
name: the winner of the {x}: race|quiz|raffle|election|match|prize
= {v} won the {x} | the {x} went to {v} | we had a {x}. {v} came first
? who won the {x} | who came out on top in the {x}
name: the person in charge of the {x}: catering|music|budget|invitations|garden|website
= {v} is [handling/in charge of/looking after] the {x} | we put {v} on the {x}
? who is [responsible for/doing/in charge of] the {x} | who do I ask about the {x}
thing: the secret ingredient of the {x}: soup|cake|sauce|stew|salad
= the {x} needs a little {v} | I add {v} to the {x} | what makes the {x} special is {v}
? what goes into the {x} | what do I put in the {x}
thing: the material of the {x}: table|roof|jacket|statue|fence|bowl
= the {x} is made [of/from] {v} | they used {v} to make the {x}
? what is the {x} made [of/from] | which material is the {x}
number: the weight of the {x}: parcel|piano|crate|anchor|load
= the {x} weighs {v} kilos | we put the {x} on the scales. it came to {v} kilos
? how many kilos is the {x} | how heavy is the {x}, in kilos
name: the photographer
= {v} [took/shot/snapped] [this/the] [photo/picture] | this [photo/picture/image/one] was taken by {v}
= the [photo/picture] is by {v} | my friend {v} was behind the camera | I like this shot. {v} took it
? who [took/shot] [this/the] [photo/picture] | who was [the photographer/holding the camera] | who is the photo by
place: the location of the photo
= [this/the] [photo/picture/image] was [taken/shot] in {v} | I took this [/photo /picture ]in {v}
= this is from our stay in {v} | we were in {v} when we took this
? where was [this/the] [photo/picture/image] taken | where [was this shot/did I take this] | which place is pictured
year: the year of the photo
= [this/the] [photo/picture] [was taken in/dates from/is from] {v} | I shot this back in {v}
? when was [this/the] [photo/picture] taken | what year is [this/the] [photo/picture] from
title: the title of the picture
= I call this [picture/photo] {v} | the [picture/photo] is titled {v} | let's save this image as {v}
? what is [this/the] [picture/photo] called | what title did I give the [picture/image]
name: the {x}'s name: man|woman|boy|girl|child|animal|bird|person on the left|person on the right|driver|player|baby
= the {x} [/here /in the picture /in this photo ]is [called/named] {v} | [let's call/call/we'll name] the {x} {v}
= [see/do you see] the {x}? that is {v} | the {x} [in the photo/you see] is {v}
? what is the {x} called | who is the {x}[/ in the picture/ in the photo] | what did [I/we] [call/name] the {x}
name: the owner of the {x}: house|truck|bag|cup|field|kite|motorbike|bench
= the {x} [/here /in the picture ]belongs to {v} | {v} owns [the/this/that] {x}
? who owns the {x} | whose {x} is it | who does the {x} belong to
"""
_OPEN = """
any: {my} {x}
= {my} {x} [is/was/will be/happens to be] {v} | {i} [picked/chose] {v} as a {x} | {i} {have} a {x}. it is {v}
= as for {my} {x}, it's {v} | {v} is {my} {x}
? which {x} {do} {i} have | {my} {x} is what
any: the {x}
= [the/our/today's] {x} is {v} | [set/change] the {x} to {v} | {x}: {v} | {x} = {v} | we settled on {v} for the {x}
= use {v} as the {x} | there is one {x}. it is {v} | the {x} should be {v}
? which {x} [was it/did I mention/did we pick] | what did I give for the {x} | the {x} was what
name: the name of {my} {x}
= {my} {x} is [called/named/known as] {v} | {i} {have} a {x}. [his/her/its] name is {v} | {i} call{s} the {x} {v}
? what is {my} {x} called | what {do} {i} call the {x} | who is {my} {x}
any: the meaning of {x}
= {x} [means/stands for/is short for] {v} | when I say {x}, I mean {v}
? what does {x} [mean/stand for] | what do I mean by {x}
place: the location of the {x}
= the {x} is [in/at/near] {v} | you will find the {x} in {v} | we sent the {x} to {v}
? where is the {x} | where can I find the {x}
number: the number of {x}
= there are {v} {x} | we [ordered/need/counted] {v} {x}
? how many {x} [are there/was it] | what was the count of {x}
thing: the thing {i} {x}
= {i} [often/always/sometimes] {x} {v} | these days {i} {x} {v}
? what {do} {i} {x} | {i} {x} what
"""


class Relation(NamedTuple):
    sort: str
    key: str
    variants: tuple[str, ...]
    statements: tuple[str, ...]
    questions: tuple[str, ...]


def _parse(table: str) -> tuple[Relation, ...]:
    blocks: list[tuple[str, dict[str, list[str]]]] = []
    for line in table.strip().splitlines():
        if line[0] in "=?":
            blocks[-1][1][line[0]] += options(line[1:])
        else:
            blocks.append((line, {"=": [], "?": []}))
    relations = []
    for head, forms in blocks:
        sort, key, *variants = head.split(": ")
        relations.append(Relation(sort, key, options("".join(variants)), tuple(forms["="]), tuple(forms["?"])))
    return tuple(relations)


RELATIONS = _parse(_ABOUT_PEOPLE) + _parse(_ABOUT_THINGS)
OPEN_RELATIONS = _parse(_OPEN)  # their {x} is random words
