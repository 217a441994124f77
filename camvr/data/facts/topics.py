"""What people tell an assistant, in their own words. The wordings are model-written.

A line of `_CHANGING` has five parts: names for the topic, values, statements, changes and questions. A line of
`_SEVERAL`, whose values do not exclude each other, has values, statements and questions.
"""

from typing import NamedTuple

from camvr.data.everyday.templates import options

_VALUES = {
    "CITY": "Lyon|Porto|Leeds|Osaka|Denver|Krakow|Nairobi|Seville|Tallinn|Perth|Quebec|Naples|Hamburg|Austin|Cork",
    "DAY": "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday",
    "DATE": "3 March|the 12th|June 9|21 August|the 30th|October 4|2 May|the 17th|January 25|8 December",
    "TIME": "7 am|half past nine|10:15|noon|2 pm|4:30|six|7:45 pm|eight|11:20",
    "NAME": "Amara|Tom|Ingrid|Raj|Sofia|Kenji|Olga|Marcus|Leila|Bruno|Hazel|Yusuf|Nina|Owen|Farida|Luca",
    "SURNAME": "Okoye|Schmidt|Tanaka|Alvarez|Petrov|Walsh|Nair|Dubois|Haddad|Larsen",
    "SUM": "45|120|275|390|480|725|850|1,150|1,900|2,400|65|310",
    "COUNT": "3|4|6|8|9|12|15|20|24|35",
    "CODE": "4471|9028|B52|7730|K19|60214|2285|A-307|1596|88X",
    "COLOUR": "red|navy|green|yellow|grey|white|black|purple|orange|beige|teal",
}
_CHANGING = """
my car|the car|what I drive; Ford|Fiat|Toyota|Volvo|Skoda|Honda|Kia|Mazda; I drive a {v}|my car is an old {v}|got myself a used {v} last year; I sold it, and now it's a {v}|the {old} died, so I bought a {v}|traded it in for a {v}|picked up the new wheels today, a {v}; what car do I have|what do I drive|which make is my car
where I live|my home town|my address; CITY; I live in {v}|we've settled in {v}|home is a small flat in {v}; we've moved to {v}|left {old} for good, I'm in {v} now|finally unpacked the last box, hello {v}|relocated to {v} last week; where do I live|which city am I in|where's home for me
my job|my work|my occupation; nurse|teacher|electrician|chef|librarian|accountant|driver|designer; I work as a {v}|I'm a {v}, have been for years|being a {v} pays the bills; I quit, and retrained as a {v}|handed in my notice, I start as a {v} on Monday|no longer a {old}, I'm a {v}|career change! {v} from now on; what do I do for a living|what's my job|what is my profession
my employer|the company I work for; Siemens|Tesco|Airbus|Nokia|Unilever|Spotify|Bosch; I work for {v}|been at {v} for three years|my employer is {v}; got laid off but {v} took me on|I left {old} and joined {v}|first day at {v} today; who do I work for|where do I work|which firm employs me
the meeting|the call with the team|our catch-up; TIME; the team meeting is at {v}|we're meeting at {v} tomorrow|I have a call with the team at {v}; they pushed it to {v}|the boss is running late so we start at {v}|it got moved, {v} now; when is the meeting|what time do we meet|when's my call
my dentist appointment|the check-up; DAY; I see the dentist on {v}|booked a dental check-up for {v}|getting a filling on {v}; the surgery rang, they can only do {v}|had to reschedule my teeth to {v}|can't make {old}, so I'm going {v}; when do I see the dentist|what day is my dental appointment
our holiday|the trip|the vacation; Greece|Portugal|Iceland|Vietnam|Mexico|Croatia|Morocco; we're going to {v} this summer|booked a week in {v}|our holiday this year is {v}; flights were too dear, so it's {v} instead|we cancelled and chose {v}|forget {old}, the kids voted for {v}; where are we going on holiday|where is the trip to|what's our summer destination
the hotel|where we're staying; Hilton|Ibis|Marriott|Seaview Inn|Novotel|Grand Central; we're staying at the {v}|I reserved a room at the {v}; they were overbooked and sent us to the {v}|switched our booking to the {v}|bad reviews, so we took the {v}; which hotel are we in|where are we staying|where do we sleep
the price I paid|the cost of the sofa; SUM; I paid {v} euros for the sofa|the couch cost me {v}|spent {v} on a sofa; just found the receipt, it was {v}|checked my statement and it says {v}, not {old}|with delivery it actually came to {v}; how much was the sofa|what did I pay for the couch
my budget|what I can spend; SUM; my budget is {v} dollars|I can spend about {v}|I don't want to go over {v}; got a bonus, so I can stretch to {v}|money's tight, cap it at {v}|let's say {v} rather than {old}; what's my budget|how much can I spend|what is my limit
the rent|what the flat costs; SUM; my rent is {v} a month|I pay the landlord {v}; the landlord put it up to {v}|from January the flat costs {v}|haggled it to {v}; how much is my rent|what do I pay for the flat
my phone|my mobile; iPhone|Pixel|Samsung|Nokia|Fairphone|Motorola; I use a {v} phone|my mobile is a {v}; dropped it in the sink, so I'm on a {v}|upgraded to a {v}|gave the {old} to my mum and got a {v}; what phone do I have|which handset do I use
my laptop|my computer; ThinkPad|MacBook|Dell|Chromebook|Asus|Surface; I work on a {v}|my laptop is a {v}; IT swapped my machine for a {v}|the screen cracked, replaced it with a {v}; what laptop do I use|which computer have I got
the wifi password|the network key; CODE; the wifi password is {v}|to get online, type {v}; reset the router, it's {v} now|new key for the network: {v}|typo, sorry, {v}; what's the wifi password|how do I get on the network
my room number|the room; CODE; I'm in room {v}|they gave me room {v}; too noisy, so reception moved me to {v}|misread the key card, it says {v}; which room am I in|what's my room number
the order number|my reference; CODE; my order number is {v}|the reference on the parcel is {v}; that was the old order, the right one is {v}|I read it wrong, it's {v}; what's my order number|which reference did I give
my doctor|my GP; SURNAME; my doctor is Dr {v}|I'm registered with Dr {v}; she retired, and Dr {v} took over|changed practice, I see Dr {v}; who is my doctor|which GP do I see
my manager|my boss; NAME; my manager is {v}|I report to {v}; after the reorg I'm under {v}|{old} left, so {v} runs the team|new boss as of today: {v}; who is my manager|who do I report to
the babysitter|who minds the kids; NAME; {v} is babysitting on Saturday|we asked {v} to mind the kids; she's ill, but {v} can step in|{old} cancelled, {v} will cover; who is babysitting|who has the kids on Saturday
the puppy's name|what we call the dog; Rex|Biscuit|Luna|Milo|Pepper|Otto|Waffles; we named the puppy {v}|our new dog is called {v}; it didn't suit him, he's {v} now|the kids renamed her {v}; what's the dog called|what did we name the puppy
the guest count|how many are coming; COUNT; {v} people are coming to the party|we expect {v} guests; some dropped out, we're down to {v}|with the cousins that makes {v}|headcount is {v} after all; how many guests are there|how many people should I cook for
the deadline|when the report is due; DATE; the report is due on {v}|I have to hand it in by {v}; got an extension until {v}|the client wants it by {v} instead|they brought it forward to {v}; when is the report due|what's my deadline
the wedding date|the big day; DATE; we're getting married on {v}|the wedding is on {v}; the venue flooded, so we postponed to {v}|the ceremony will be {v} after all; when is the wedding|what date do we marry
my flight|the departure; TIME; my flight leaves at {v}|the plane takes off at {v}; the airline rebooked me for {v}|delayed, now boarding for {v}|missed it! next one is at {v}; when is my flight|what time do I fly
the colour of the kitchen|the paint; COLOUR; we're painting the kitchen {v}|picked {v} for the kitchen walls; too dark, we repainted in {v}|my partner vetoed it, so {v}; what colour is the kitchen|which paint did we choose
my dress|the outfit; COLOUR; I'll wear the {v} dress|my outfit for the gala is {v}; it didn't fit, I exchanged it for a {v} one|spilled wine on it, going in {v}; what colour am I wearing|which dress will I wear
dinner tonight|what I'm cooking; lasagne|curry|risotto|tacos|salmon|stir fry|chili; I'm making {v} tonight|dinner is {v}; burnt it, so we're having {v}|out of ingredients, doing {v}|nobody fancied {old}, {v} it is; what's for dinner|what am I cooking
my diet|how I eat; vegetarian|vegan|pescatarian|keto|gluten-free; I'm {v}|I eat strictly {v}; gave that up, I'm {v} these days|my doctor told me to go {v}; what diet am I on|how do I eat
my usual drink|my coffee order; latte|espresso|green tea|cappuccino|hot chocolate|flat white; I always order a {v}|my morning drink is a {v}; gone off it, I have a {v} now|cutting down, so {v} from here on; what do I usually drink|what's my order
my sport|my exercise; tennis|swimming|running|yoga|rowing|boxing|climbing; I do {v} twice a week|I keep fit with {v}; hurt my knee, took up {v} instead|got bored of {old} and started {v}; what exercise do I do|how do I keep fit
the language I'm learning|my evening class; Italian|Japanese|German|Arabic|Korean|Swedish; I'm learning {v}|signed up for {v} classes; too hard, I switched to {v}|the course was cancelled so I'm doing {v}; which language am I studying|what class do I take
my degree|my subject; history|physics|law|economics|biology|philosophy; I study {v}|I'm doing a degree in {v}; changed my major to {v}|transferred over to {v} this term; what do I study|what's my major
the book I'm reading|my current read; Dune|Emma|Ulysses|Beloved|Dracula|Middlemarch; I'm reading {v}|halfway through {v}; finished it and started {v}|abandoned it, on to {v}; what am I reading|which book am I on
the film|tonight's movie; Alien|Casablanca|Up|Inception|Amelie|Jaws; we're watching {v} tonight|got cinema tickets for {v}; sold out, so we're seeing {v}|everyone had seen it, we picked {v}; what film are we seeing|which movie is it
my bank|where my account is; Barclays|Monzo|Santander|Chase|ING|Revolut; I bank with {v}|my account is at {v}; closed it and opened one with {v}|fees were silly, moved my money to {v}; who do I bank with|where is my account
the database|our storage layer; Postgres|MySQL|MongoDB|SQLite|Redis|Oracle; our app runs on {v}|we keep the data in {v}; we migrated to {v}|dropped {old} in favour of {v}; which database do we use|where is the data stored
the project's language|what we code in; Python|Rust|Java|Go|Kotlin|Ruby; the service is written in {v}|we code in {v}; we rewrote it in {v}|ported everything to {v}; what language is the service in|what do we code in
the server's port|the port; 8080|3000|5432|9090|8443|5000; the server listens on port {v}|it's running on {v}; that one was taken, so I bound {v}|changed the config to {v}; which port is the server on|where does it listen
where the spare key is|the key's hiding place; mailbox|flowerpot|garage|doormat|shed|porch; the spare key is by the {v}|I hid a key near the {v}; not safe there, I put it by the {v}|moved it to the {v}; where is the spare key|how do I get in
where I parked|my parking spot; level 2|level 5|row G|the north lot|bay 14; I parked on {v}|left the car at {v}; had to shift it to {v}|wrong, it's at {v}; where did I park|where's the car
my dose|the medication; 5 mg|10 mg|20 mg|25 mg|50 mg|75 mg; I take {v} every morning|my prescription is {v}; the doctor raised it to {v}|side effects, so I'm on {v}; what's my dose|how much do I take
my weight|what I weigh; 62|68|74|79|85|91; I weigh {v} kilos|the scales said {v} kg; weighed in at {v} this morning|I'm at {v} kilos since the summer; how much do I weigh|what's my weight
my shoe size|my size; 37|38|40|42|43|45; I take a size {v} shoe|my feet are a {v}; got measured, turns out I'm a {v}|those pinched, I need {v}; what shoe size am I|which size should I order
the birthday present|the gift; scarf|watch|cookbook|telescope|teapot|puzzle; I'm getting Dad a {v}|bought a {v} for his birthday; he already has one, so a {v}|returned it and got a {v}; what am I giving Dad|what's the present
how I commute|my way to work; bus|train|bike|tram|scooter|subway; I take the {v} to work|I commute by {v}; they cut the route, so I go by {v}|these days it's the {v} every morning; how do I get to work|what's my commute
the restaurant|where we're eating; Luigi's|Sakura|The Anchor|Chez Marie|El Toro|Saffron; we have a table at {v}|booked {v} for Friday; it's shut, so we're eating at {v}|rebooked at {v}; where are we eating|which restaurant is it
the shop's name|what the business is called; Crumbs|Bloom|Northlight|Tiny Oak|Blue Door|Fable; I'm calling my shop {v}|the business will trade as {v}; that's trademarked, so it's {v}|we rebranded as {v}; what's my shop called|what name did I pick
my email|my address for mail; jo@post.example|j.lee@mail.example|kim7@inbox.example|hello@site.example; my email is {v}|write to me at {v}; that inbox is dead, use {v}|I've switched to {v}; what's my email|where should you write to me
the school|where my son goes; Oakfield|St Mary's|Riverside|Hillcrest|Kingsway; my son goes to {v} school|he's enrolled at {v}; he was unhappy, so he transferred to {v}|a place came up at {v} and we took it; which school is my son at|where does he study
my team|the club I support; Arsenal|Ajax|Celtic|Napoli|Benfica|Everton; I support {v}|lifelong {v} fan here; I've had enough, I follow {v} now|defected to {v}, don't judge; who do I support|which team is mine
"""
_SEVERAL = """
peanuts|shellfish|pollen|cats|eggs|dust|sesame; I'm allergic to {v}|{v} makes me ill|I have a {v} allergy; what am I allergic to|list my allergies|what must I avoid
French|Polish|Hindi|Dutch|Turkish|Swahili; I speak {v}|I'm fluent in {v}; which languages do I speak|what languages do I know
cat|parrot|rabbit|tortoise|hamster|goldfish; I have a {v}|we keep a {v} at home; what pets do I have|which animals live with me
piano|guitar|drums|flute|banjo|trumpet; I play the {v}|I'm decent on the {v}; which instruments do I play|what can I play
Peru|Egypt|Nepal|Canada|Ghana|Finland; I've been to {v}|we once visited {v}; which countries have I visited|where have I travelled
milk|batteries|onions|soap|rice|stamps; we need {v}|put {v} on the shopping list|remind me to buy {v}; what do I need to buy|what's on my shopping list
knitting|chess|birdwatching|baking|fishing|pottery; I enjoy {v}|I spend weekends on {v}; what are my hobbies|what do I do for fun
NAME; I invited {v}|{v} is coming to the barbecue; who is invited|who's coming to the barbecue
camera|watch|wallet|tablet|necklace|jacket; they stole my {v}|my {v} was taken in the burglary; what was stolen|list the missing items
tomatoes|basil|beans|roses|carrots|mint; I grow {v}|planted some {v}; what do I grow|what's in my garden
olives|liver|celery|liquorice|oysters|beetroot; I can't stand {v}|I hate {v}; which foods do I dislike|what won't I eat
"""


class Topic(NamedTuple):
    names: tuple[str, ...]
    values: tuple[str, ...]
    statements: tuple[str, ...]
    changes: tuple[str, ...]
    questions: tuple[str, ...]


def _parts(table: str) -> list[list[tuple[str, ...]]]:
    return [[options(_VALUES.get(part, part)) for part in line.split("; ")] for line in table.strip().splitlines()]


CHANGING = tuple(Topic(*parts) for parts in _parts(_CHANGING))
SEVERAL = tuple(Topic((), values, statements, (), questions) for values, statements, questions in _parts(_SEVERAL))
