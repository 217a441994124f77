"""What people tell an assistant, and ways to say it. The wordings are model-written."""

from pathlib import Path
from typing import NamedTuple

from camvr.data.everyday.relations import options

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

# Ways to say a thing about any topic.
CHANGES = options("""
[actually/sorry/wait/oops/correction], {name} is {v} | {name} has changed, it's {v} now | make that {v}, not {old}
not {old}, {v} | scratch {old}. it's {v} | I said {old} but I meant {v} | {old} is off. we're going with {v}
about {name}: {v} [instead/from now on/after all] | forget what I said about {name}, it's {v} | so much for {old}. {v} it is
update on {name}: {v} | it's no longer {old}, it's {v} | turns out it's {v} rather than {old} | change of plan, {v} instead of {old}
""")
AT_ONCE = options("sorry, I meant {v} | no wait, {v} | make it {v} | or rather {v} | hmm, actually {v} | I mean {v}")
ALSO = options("also, {said} | {said} too | {said} as well | oh, and {said} | and {said} | {said} | {said}")
MENTIONS = options("""
I was telling a friend about {name} | I must write down {name} somewhere | any tips regarding {name}?
I keep thinking about {name} | {name} came up at lunch today | I'm quite happy with {name} | {v} was in the news today
""")
LATEST = options("""
{asked} | {asked} | {asked} | {asked} [now/these days/at the moment/currently/in the end] | remind me, {asked}
what's the latest on {name} | what did I say about {name} | tell me {name} again | {asked}, as things stand
""")
EARLIER = options("""
what was {name} [before/originally/at first/previously/to begin with/before it changed/before I corrected it]
what did {name} use to be | what did I [first/initially/originally] say about {name} | before the change, {asked}
what was the [old/former/previous/original/wrong] answer for {name} | [originally/at first/back then], {asked}
""")
REPLIES = options("""
OK. | OK. | Got it. | Noted. | Thanks for letting me know. | Understood, {v}. | {v}, I'll remember that. | Sure.
That sounds good! Let me know if you need any help with it. | I see. Is there anything else that you want to tell me?
Thanks, I have made a note of {v}. | Nice! | Good to know, thank you. | All right.
""")
ABOUT_ALL = options("""
[can you /please /could you /][summarise/summarize/recap/sum up/go over] [our conversation/this chat/everything so far/all that we discussed/what I told you/the whole discussion]
[give me/write/I need/I'd like] a [summary/recap/short overview/digest/rundown] of [our chat/the conversation so far/everything we covered/all of the above]
what have we [talked about/discussed/covered/been over] [so far/today/in this chat] | what do you [know/remember] about me
list [everything/all the facts/all the things] [I told you/I mentioned/we decided] | tl;dr [please/of this thread]
what were the [main points/key takeaways/topics] [of our talk/today] | turn this conversation into [notes/minutes/a to-do list/an email]
catch me up on [all of it/this conversation] | write a [profile/short bio] of me from what I've said | where are we overall
resume nuestra conversación | ¿de qué hemos hablado | résume notre conversation | fasse unser Gespräch zusammen | 总结一下我们的对话 | 我们都聊了些什么
""")
ABOUT_ONE = options("summarise what I said about {name} | give me a recap on {name} | list what you know about {name}")

SHOWN = options("""
here's a photo | look at this | [and /]another one | next [picture/one] | I took this last week | check this out | one more
what do you think of this? | this one's from the weekend | sending another
""")
SEEN = options("OK. | Nice picture! | Got it. | I see it. | Thanks for sharing. | Lovely.")
ABOUT_A_PICTURE = options("""
what [is/was] in {photo} | describe {photo} | was {photo} taken [outside/at night/indoors] | how many people are in {photo}
in {photo}, what's [in the background/on the left/the weather like] | go back to {photo}. what do you see | is {photo} sharp
write a caption for {photo} | tell me more about {photo} | where was {photo} taken | which colours stand out in {photo}
""")
BY_PLACE = options("the {nth} [photo/picture/image/one/pic] | [photo/picture/image] [number /]{n} | my {nth} photo")
BEFORE_LAST = options("the previous [photo/picture/one] | the one before [last/this] | the second to last photo")
BY_CONTENT = options("""
the [one/photo/picture/image/shot] [with/of/showing/that had] {thing} | {thing} [photo/picture/pic] | that picture with {thing} in it
""")
ABOUT_A_THING = options("""
what colour was {thing} | where was {thing} [that I showed you/from earlier/in my photos] | was {thing} [big/new/clean/on the left]
[do you remember/think back to/about] {thing}[. what was near it/. what did it look like] | I sent you {thing} earlier. describe it
which [photo/picture] had {thing} | who was [next to/using/holding] {thing} | look at {thing} again. is it damaged
earlier there was {thing}. what was behind it | how did {thing} look | can you find {thing} among my pictures
""")
IN_VIEW = options("""
this [photo/picture/one/image] | the [latest/last/newest] [photo/picture] | the one I just sent | it | this other photo | the picture
""")
ABOUT_THIS = options("""
what colour is {thing} | is {thing} [on the left/new/big] | where is {thing} here | what is next to {thing} | what colour is it
how many are there | what is [he/she] doing | what's that in the corner | is it sunny | what is this | who is that | any text on it
""")

# A line has five parts: names for the topic, values, statements, changes and questions.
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
the vet visit|the cat's appointment; DAY; the cat goes to the vet on {v}|she's getting her jabs on {v}; the clinic is closed that day, so {v}|they squeezed us in on {v} instead; when is the vet|what day does the cat get her shots
the quote for the roof|the repair bill; SUM; the roofer quoted {v}|fixing the tiles will be about {v}; he found rot underneath, so it's {v} all in|got a second opinion and it's only {v}; what will the roof cost|how much is the repair
my salary|what I earn; 32k|38k|45k|52k|61k|70k; I make {v} a year|they offered me {v}; got the raise! {v}|negotiated it up to {v}; how much do I earn|what's my pay
the train|my connection; TIME; I'm catching the train at {v}|my ticket is for {v}; it's cancelled, the next one goes at {v}|strike day, so I'll travel at {v}; when is my train|what time do I travel
the platform|where it leaves from; 2|5|7|9|11|14; we leave from platform {v}|the board says platform {v}; they just announced a change to {v}|run, it's {v}!; which platform is it|where does it leave from
the birthday cake|the flavour; lemon|chocolate|carrot|vanilla|coffee|coconut; I'm baking a {v} cake|ordered a {v} cake for Sunday; the bakery can only do {v}|she says she'd rather have {v}; what flavour is the cake|which cake are we having
the baby's name|what we'll call her; NAME; we're going to call the baby {v}|top of our baby name list is {v}; my sister stole it, so {v}|once we saw her face she was clearly a {v}; what's the baby's name|what will we call her
my best man|the witness; NAME; {v} will be my best man|I asked {v} to be our witness; we fell out, so {v} is doing the speech|he can't fly over, {v} takes his place; who is my best man|who's the witness
the venue|where the party is; the town hall|the rooftop|the boathouse|the garden|the old mill|the library; the party is at {v}|we've hired {v}; rain is forecast, so everyone come to {v}|double booked, we got {v}; where is the party|what's the venue
my thesis topic|my research; coral reefs|medieval trade|sleep|bees|inflation|glaciers; my research is on {v}|I'm writing a paper about {v}; no data, so I pivoted to {v}|my professor talked me into {v}; what am I researching|what's my paper about
the exam|my test date; DATE; my driving test is on {v}|I sit the exam on {v}; a cancellation came up for {v} and I grabbed it|failed, retaking on {v}; when is my test|what date is the exam
my grade|my score; 58|64|71|77|83|92; I scored {v} on the midterm|got {v} percent in chemistry; they re-marked it and gave me {v}|appeal worked, it's {v}; what did I score|what was my mark
the tent pitch|our campsite; Pine Hollow|Lakeside|Eagle Ridge|Sandy Cove|Fern Valley; we're camping at {v}|reserved a pitch at {v}; wildfire warning, heading for {v}|it was full, we ended up at {v}; where are we camping|which campsite is it
my haircut|my hair colour; blonde|auburn|black|pink|silver|brown; my hair is {v}|I dyed my hair {v}; hated it, went {v} yesterday|the salon turned it {v}; what colour is my hair|what shade did I go for
the floor|our flooring; oak|tile|carpet|cork|vinyl|bamboo; we're laying {v} in the lounge|picked {v} for the floor; way over budget, so {v}|the fitter recommends {v}, and we agreed; what flooring are we using|what goes on the lounge floor
the thermostat|the temperature; 17|18|19|20|21|23; I keep the heating at {v} degrees|thermostat is set to {v}; freezing in here, turned it to {v}|bills are mad, {v} from today; what's the thermostat on|how warm do I keep it
my alarm|when I get up; TIME; my alarm goes at {v}|I wake up at {v}; new shift, so I'm up at {v}|reset it for {v}; when do I wake up|what's my alarm set for
the bin day|the rubbish collection; DAY; the bins go out on {v}|rubbish is collected every {v}; the council switched our street to {v}|leaflet came, collections are {v} now; when do the bins go out|which day is rubbish day
my gym|where I train; PureFit|Ironworks|FlexHub|CityGym|Pulse; I train at {v}|joined {v} in January; too crowded, signed with {v}|cancelled my membership, {v} is cheaper; which gym do I go to|where do I work out
my energy supplier|who we buy power from; Octopus|EDF|Vattenfall|Enel|Iberdrola; our electricity comes from {v}|we're with {v} for gas and power; prices doubled so we went over to {v}|they went bust and {v} took our account; who supplies our energy|who do we pay for electricity
my insurer|my cover; Allianz|AXA|Aviva|Zurich|Generali; I'm insured with {v}|my policy is from {v}; renewal was a rip-off, went with {v}|{v} covers me as of this month; who insures me|which company is my policy with
the cloud provider|our hosting; AWS|Azure|Hetzner|Heroku|Linode; we host on {v}|production runs on {v}; the bill was insane, everything's on {v}|cut over to {v} last night; where do we host|what does production run on
the release|the launch date; DATE; we ship on {v}|launch is planned for {v}; QA found a blocker, it slips to {v}|marketing wants {v}, so that's that; when do we launch|what's the release date
my editor|the tool I write in; Vim|Emacs|VS Code|Sublime|Notepad; I write everything in {v}|my editor is {v}; a colleague converted me to {v}|it kept crashing, installed {v}; which editor do I use|what do I write in
the logo|our brand colour; COLOUR; the logo is {v}|our branding is all {v}; the client hated it, redone in {v}|focus group preferred {v}, so we changed; what colour is the logo|what's our brand colour
the hero of my novel|my main character; detective|pilot|widow|thief|monk|astronaut; my novel is about a {v}|the main character is a {v}; started over, she's a {v} in this draft|my editor made me turn him into a {v}; who is my novel about|what's my protagonist
the song|our first dance; Yellow|At Last|Perfect|Moon River|Heroes; our first dance is {v}|the band will open with {v}; they don't know it, so {v}|too slow, we swapped it for {v}; what's our song|what do we dance to
the race|the distance I'm training for; 5k|10k|half marathon|marathon|triathlon; I'm training for a {v}|entered a {v} in May; shin splints, dropping to the {v}|feeling brave, upgraded my entry to the {v}; what am I training for|which race did I enter
my seat|where I'm sitting; 12A|23C|7F|31D|18B; I'm in seat {v}|checked in and got {v}; swapped with a family, I'm in {v}|upgraded! {v}; what's my seat|where am I sitting
the delivery|when the parcel comes; DAY; the fridge is being delivered on {v}|the parcel should arrive {v}; van broke down, they're saying {v}|tracking now shows {v}; when is the delivery|what day does it arrive
my contact|who handles my case; SURNAME; my case is handled by Ms {v}|ask for Mr {v} at the office; she's on leave, Mr {v} has my file|got passed on to Ms {v}; who handles my case|who should I ask for
the charity|who we donate to; Oxfam|Shelter|UNICEF|Red Cross|WWF; the proceeds go to {v}|we're raising money for {v}; the committee voted for {v} in the end|this year's money goes to {v} after all; who gets the money|which charity is it
mi coche|el coche; Seat|Renault|Opel|Peugeot|Citroën; tengo un {v}|conduzco un {v}; lo vendí y ahora tengo un {v}|me he comprado un {v}; qué coche tengo|what car have I got
mi ciudad|donde vivo; CITY; vivo en {v}|mi casa está en {v}; me he mudado a {v}|ya no vivo en {old}, ahora en {v}; dónde vivo|where do I live
la cita|el médico; lunes|martes|miércoles|jueves|viernes; tengo cita con el médico el {v}|voy al médico el {v}; me la han cambiado al {v}|perdón, es el {v}; cuándo es mi cita|when do I see the doctor
mi hermana|su nombre; NAME; mi hermana se llama {v}|tengo una hermana, {v}; perdón, quise decir {v}; cómo se llama mi hermana|what is my sister called
我住的城市; 北京|上海|成都|杭州|西安; 我住在{v}|我家在{v}; 我搬到{v}了|我现在不住{old}了，住在{v}; 我住在哪里|which city is my home
会议时间; 九点|十点|两点|三点半|四点; 明天的会议是{v}|我们{v}开会; 会议改到{v}了|不是{old}，是{v}; 会议几点开始|when does the meeting start
我的工作; 老师|医生|司机|厨师|律师; 我是{v}|我的工作是{v}; 我辞职了，现在是{v}|我改行当{v}了; 我是做什么的|what is my line of work
我的猫; 咪咪|豆豆|小白|球球; 我的猫叫{v}|我养了一只猫，名字是{v}; 我给它改名叫{v}了; 我的猫叫什么|what is my cat called
mon train|le départ; 8h|9h30|midi|17h|20h15; mon train part à {v}|je pars à {v}; finalement c'est à {v}|il est retardé jusqu'à {v}; à quelle heure part mon train|when do I leave
meine Miete|die Miete; SUM; meine Miete beträgt {v} Euro|ich zahle {v} Euro Miete; sie wurde auf {v} erhöht|stimmt nicht, es sind {v}; wie hoch ist meine Miete|what rent do I pay
"""
# Values that do not exclude each other, statements and questions.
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
asthma|eczema|migraines|diabetes|arthritis; I have {v}|I was diagnosed with {v}; what conditions do I have|what should the doctor know
aspirin|insulin|statins|iron tablets|vitamin D; I take {v}|I'm on {v}; which medicines do I take|what am I on
Netflix|Spotify|Audible|Dropbox|Duolingo; I subscribe to {v}|I pay for {v}; what subscriptions do I have|what do I pay for monthly
DAY; I teach on {v}|I'm busy every {v}; which days am I busy|when do I teach
CITY; the tour stops in {v}|we'll play a gig in {v}; where does the tour go|which cities are we playing
NAME; {v} owes me money|I lent some cash to {v}; who owes me|who did I lend to
tent|torch|stove|map|raincoat|compass; I packed the {v}|the {v} is in my rucksack; what have I packed|what's in my bag
spiders|heights|flying|needles|the dark; I'm scared of {v}|{v} frightens me; what am I afraid of|what are my fears
SQL|Excel|Figma|Docker|Photoshop; I'm good with {v}|I know {v}; what skills do I have|what goes on my CV
"""
# Two things of one kind, a statement on either, values, and a question on either.
_PAIRS = """
my son|my daughter|my niece|the twins' cousin; {x} is {v}|{x} just turned {v}; COUNT; how old is {x}|what age is {x}
the morning class|the evening class|the weekend class; {x} has {v} students|{v} people signed up for {x}; COUNT; how big is {x}|how many are in {x}
the outbound flight|the return flight; {x} is at {v}|{x} leaves at {v}; TIME; when is {x}|what time is {x}
the front door|the back gate|the garage|the safe; the code for {x} is {v}|{x} opens with {v}; CODE; what's the code for {x}|how do I open {x}
my work laptop|my home computer|the tablet; {x} cost {v}|I paid {v} for {x}; SUM; how much was {x}|what did {x} cost
Anna|Ben|Carlos|Priya; {x} lives in {v}|{x} is based in {v}; CITY; where does {x} live|which city is {x} in
the bedroom|the bathroom|the study|the porch; {x} is painted {v}|we did {x} in {v}; COLOUR; what colour is {x}|which shade is {x}
the design review|the budget meeting|the interview; {x} is on {v}|I have {x} on {v}; DAY; when is {x}|what day is {x}
Mum|Dad|Grandma|my uncle; {x}'s birthday is {v}|{x} was born on {v}; DATE; when is {x}'s birthday|when was {x} born
the sales team|the support team|the night shift; {v} leads {x}|{x} is run by {v}; NAME; who runs {x}|who's in charge of {x}
the staging server|the live server|the test box; {x} has {v} cores|we gave {x} {v} cores; COUNT; how many cores has {x}|how big is {x}
the older cat|the kitten|the neighbour's dog; {x} is called {v}|{x} answers to {v}; NAME; what is {x} called|what's the name of {x}
"""


class Topic(NamedTuple):
    names: tuple[str, ...]
    values: tuple[str, ...]
    statements: tuple[str, ...]
    changes: tuple[str, ...]
    questions: tuple[str, ...]


class Story(NamedTuple):
    """A fact, and two later remarks that look alike. Each of the three has its value between asterisks."""

    said: str
    changed: str  # outdates it
    added: str  # leaves it true
    ask: str
    ask_earlier: str
    ask_both: str  # "=" if `ask` needs what was added too


def _stories() -> list[Story]:
    """A line of stories.txt has the fields of a `Story`."""
    lines = Path(__file__).with_name("stories.txt").read_text(encoding="utf-8").splitlines()
    return [Story(*line.split(" | ")) for line in lines]


def _parts(table: str) -> list[list[tuple[str, ...]]]:
    return [[options(_VALUES.get(part, part)) for part in line.split("; ")] for line in table.strip().splitlines()]


CHANGING = tuple(Topic(*parts) for parts in _parts(_CHANGING))
SEVERAL = tuple(Topic((), values, statements, (), questions) for values, statements, questions in _parts(_SEVERAL))
PAIRS = tuple(Topic(names, values, said, (), asked) for names, said, values, asked in _parts(_PAIRS))
STORIES = _stories()
