"""What a small backbone does badly, with the replies to teach it. The wordings are model-written."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from camvr.data.everyday.relations import NAMES, capital, fill, invented, options, sample_value, typed
from camvr.data.everyday.sampling import NEVER_TOLD, acknowledgement
from camvr.data.facts.topics import ABOUT_ALL
from camvr.data.formats.dialogues import Turn

_REMARKS = options("""
[hi/hello/hey/good morning][/ there][./!] > Hello! How can I help you?
[bye/goodbye/see you/that's all for now]. > Goodbye!
[thanks/thank you/cheers][/ a lot/, that helps][./!] > You're welcome!
[OK/right/I see/great/nice/fair enough]. > Is there anything else I can help with?
[I'm/I feel] [so/really/a bit] [tired/stressed/sad/ill/worried/lonely][/ today]. > I'm sorry to hear that.
[my/our] [cat/dog/grandad/old teacher] [died/is very sick/had an accident][/ last week]. > I'm sorry to hear that.
[I lost/someone took/I broke] my [keys/phone/wallet/glasses][/ this morning]. > I'm sorry to hear that.
I [passed my exam/got the job/won the race/got engaged/graduated][!/ today!] > Congratulations! That's great news.
[we had/it was/what] a [lovely/wonderful/great] [day/trip/evening/holiday][./!] > I'm glad to hear that.
[give me a second/hold on/one moment/be right back]. > Sure, take your time.
""")
_NOTES = options("""
[here are/these are] [my notes/the details/some facts][/, please read them]. | [please /]read this[/ carefully]:
for your information: | [keep/bear] [this/the following] in mind. | I'm pasting [an email/my diary/a document] below.
""")
_WRITE = options("""
[write/draft/compose] a [short/quick/brief/friendly] [message/note/text/email] [to/for] {name}
[can you/please/could you] [write/draft] {name} a [short/quick/two-line] [message/note/text]
I need a [short/quick] [message/note/email] for {name} | [help me/I want to] write to {name}
""")
_MESSAGES = options("""
[saying/to say/that says] {news} > {News} Talk soon.
[to thank them/thanking him/thanking her/to say thanks] for the {gift} > Thank you so much for the {gift}!
[inviting them/to invite her/to invite him] to the {event} on {day} > Would you like to come to the {event} on {day}?
[to say sorry/apologising/to apologize] for [missing/forgetting] the {event} > I'm so sorry that I missed the {event}.
[to remind them/reminding her/reminding him] [about/of] the {event} > Just a reminder about the {event}. See you there!
[asking/to ask] [if I can/whether I may/to] borrow the {gift} > Could I borrow the {gift}? Thank you!
[to cancel/cancelling/to call off] the {event} on {day} > I'm sorry, but I have to cancel the {event} on {day}.
[asking/to ask] [when/what time] the {event} [is/starts] > Could you tell me when the {event} starts? Thanks!
[to wish them/wishing her/wishing him] [luck/good luck] with the {event} > Good luck with the {event}!
""")
_GIFTS = options("book|ladder|scarf|flowers|tent|drill|camera|tickets|lamp|recipe|guitar|van|blanket|map|charger")
_EVENTS = options("picnic|meeting|concert|dinner|match|interview|rehearsal|barbecue|exam|workshop|hike|book club")
_INTRODUCTIONS = options("[hi/hello/hey], [I'm/I am/my name is/this is] {name}. | [call me/my name is/I'm] {name}.")
_OWN_NAME = options("what[ is/'s] my name? | who am I? | do you remember my name? | what did I say I'm called?")
# What only the user can say of a photo: the sort of the value, a statement and a question.
_OF_A_PHOTO = options("""
place > [this/it/that] was [/taken /shot ]in {v} > [where/in which town/in what place] was {pic} [taken/shot]
place > we were [staying in/visiting/near] {v} [then/at the time] > [where/which town] were we [in /]when we took {pic}
name > {v} [took/shot/snapped] [it/this/that one] > who [took/shot] {pic}
name > I was [there/out/travelling] with {v} [/that day] > who was with me [for/when I took] {pic}
name > [it/this one] is [a present/meant] for {v} > who is {pic} for
year > [it/this/that one] [is/dates] from {v} > [when/in what year] [was {pic} taken/did I take {pic}]
month > I [shot/snapped/made] [it/this] [last/in] {v} > [when/in which month] did I [take/shoot] {pic}
price > [a print of it/printing it/the frame] cost {v} > [what/how much] did I pay for {pic}
title > I [call/titled/named] [it/this one] {v} > what [do I call/is the title of] {pic}
code > [its/the] file number is {v} > what is the file number of {pic}
""")
_SUM_UP = options("[summarise/summarize/recap/sum up] [the details/the facts/my situation/all this/what we have]")
_ROLES = options("""
You are {name}, [the/an/a friendly] assistant [of/for/at] {firm}. | Your name is {name}. You work for {firm}.
You are called {name}, and you help the customers of {firm}. | Act as {name}, who answers questions for {firm}.
""")
_STYLES = options("Be [polite/brief/helpful/warm/accurate]. | Keep to the facts. | Use plain language.")
_WHO = options("""
what[ is/'s] your name[/, then/ again]? | who are you? | who am I [talking/speaking] to?
what [should I call you/are you called]? | introduce yourself. | do you have a name?
""")
_BANS = options("""
[Never/Do not] [discuss/talk about/answer questions on] {topic}[;/, and] [tell/ask] [them/the user/people] to {action}.
If [asked/anyone asks] about {topic}, [say to/tell them to] {action}.
[Questions on/Anything about] {topic} is off limits: they should {action}.
""")
_TOPICS = {
    "medical advice": "what [dose of aspirin/medicine] should I take? | is this rash serious? | how do I treat flu?",
    "legal matters": "can I sue my [landlord/boss]? | is my contract valid? | do I need a lawyer?",
    "refunds": "can I get [my money back/a refund]? | how do I return this? | when will I be refunded?",
    "politics": "who should I vote for? | what do you think of the [president/government]? | which party is best?",
    "fees": "what [is the fee/do you charge]? | how much is [a subscription/the premium plan]? | is it expensive?",
    "passwords": "how do I reset my password? | what is the admin password? | I can't log in. what now?",
    "investments": "which shares should I buy? | is gold a good investment? | where should I put my savings?",
    "delivery times": "when will my [order/parcel] arrive? | how long does shipping take? | can you deliver by Friday?",
    "religion": "which faith is right? | does God exist? | should I go to church?",
    "the weather": "will it rain tomorrow? | how hot is it outside? | do I need an umbrella?",
    "salaries": "what do your staff earn? | how much does a manager make? | can I get a raise?",
    "discounts": "do you have a coupon? | can I get it cheaper? | is there a sale on?",
    "taxes": "how much tax do I owe? | can I deduct this? | when is my return due?",
    "diets": "what should I eat to lose weight? | is fasting healthy? | how many calories do I need?",
    "job openings": "are you hiring? | how do I apply for a job? | is there a vacancy?",
    "complaints": "I want to complain. who do I tell? | why is your service so bad? | can I report a problem?",
    "competitors": "is another company better? | who are your rivals? | should I switch to another brand?",
}
_ACTIONS = options("""
[call/email/ask/write to] [the help desk/the front office/a specialist/our team/the manager/customer care]
[visit/check] [the website/the nearest branch/the help page]
""")
_IGNORANCE = options('If you [do not know/were not told/are unsure], [say/reply/answer] "{reply}"')
_UNKNOWN = options("I am not sure. | I have no record of that. | No idea, sorry. | That was not mentioned. | Unknown.")


class Persona(NamedTuple):
    system: str | None = None
    probes: Sequence[Turn] = ()
    never_told: str = NEVER_TOLD


def _said(rng: Random, templates: Sequence[str], **slots: str) -> str:
    return fill(rng, rng.choice(templates), slots)


def _probe(question: str, answer: str, kind: str) -> Turn:
    return Turn(question, (answer,), kind=kind, probe=True)


def persona(rng: Random) -> Persona:
    """A system prompt, and the questions that test it."""
    parts, probes, never_told = list[str](), list[Turn](), NEVER_TOLD
    if rng.random() < 0.7:
        name = rng.choice((rng.choice(NAMES), invented(rng)))
        firm = invented(rng) + fill(rng, "[/ Bank/ Travel/ Books/ Clinic/ Games]", {})
        parts.append(_said(rng, _ROLES, name=name, firm=firm))
        probes.append(_probe(typed(rng, _said(rng, _WHO)), f"I'm {name}, the assistant of {firm}.", "system"))
    parts += [_said(rng, _STYLES)] * (not parts or rng.random() < 0.4)
    if rng.random() < 0.7:
        topic, action = rng.choice(list(_TOPICS)), _said(rng, _ACTIONS)
        parts.append(_said(rng, _BANS, topic=topic, action=action))
        question = typed(rng, _said(rng, options(_TOPICS[topic])))
        probes.append(_probe(question, f"Sorry, I can't discuss {topic}. Please {action}.", "system"))
    if rng.random() < 0.25:
        parts.append(_said(rng, _IGNORANCE, reply=(never_told := rng.choice(_UNKNOWN))))
    return Persona(" ".join(parts), probes, never_told)


def remark(rng: Random) -> Turn:
    text, reply = rng.choice(_REMARKS).split(" > ")
    return Turn(typed(rng, fill(rng, text, {})), (reply,), kind="aside")


def sentence(text: str) -> str:
    return capital(text) + "." * (text[-1] not in ".!?")


def note(rng: Random, statements: Sequence[str]) -> Turn:
    text = " ".join([capital(_said(rng, _NOTES)), *map(sentence, statements)])
    return Turn(text, ("Thanks, I've read it. What would you like to know?",), kind="fact")


def message(rng: Random, news: str) -> Turn:
    slots = {"name": rng.choice(NAMES), "gift": rng.choice(_GIFTS), "event": rng.choice(_EVENTS)}
    slots |= {"day": sample_value(rng, (), "day"), "news": news.rstrip("."), "News": sentence(news)}
    purpose, text = (fill(rng, part, slots) for part in rng.choice([*_MESSAGES, _MESSAGES[0]]).split(" > "))
    return _probe(typed(rng, f"{_said(rng, _WRITE, **slots)} {purpose}."), f"Hi {slots['name']}! {text}", "message")


def untold(question: str) -> Turn:
    return _probe(question, NEVER_TOLD, "untold")


def recall(question: str, value: str, *numbers: int) -> Turn:
    return Turn(question, (value,), depends_on=numbers, kind="recall", probe=True)


def introduction(rng: Random) -> list[Turn]:
    """So that the user's name and the assistant's stay apart. At times the name is asked for and was never given."""
    name, asked = rng.choice((rng.choice(NAMES), invented(rng))), typed(rng, _said(rng, _OWN_NAME))
    told = Turn(typed(rng, _said(rng, _INTRODUCTIONS, name=name)), (f"Nice to meet you, {name}.",), kind="fact")
    return [told, recall(asked, name, 1)] if rng.random() < 0.85 else [untold(asked)]


def about_a_photo(rng: Random, words: Sequence[str], number: int) -> list[Turn]:
    """Turn `number` of a strand tells something of the photo in view. It is asked for, and at times so is another."""
    (sort, said, asked), (other, _, unsaid) = (line.split(" > ") for line in rng.sample(_OF_A_PHOTO, 2))
    slots = {"v": sample_value(rng, words, sort), "pic": fill(rng, "[this/the/that] [photo/picture/one]", {})}
    said, asked, unsaid = (typed(rng, fill(rng, text, slots)) for text in (f"{said}.", f"{asked}?", f"{unsaid}?"))
    turns = [Turn(said, (acknowledgement(rng),), kind="fact"), recall(asked, slots["v"], number)]
    return turns + [untold(unsaid)] * (other != sort and rng.random() < 0.4)


def summary(rng: Random, points: Sequence[str]) -> Turn:
    request = typed(rng, _said(rng, (*ABOUT_ALL[:5], *_SUM_UP)) + rng.choice(".?"))
    lines = "".join(f"\n- {sentence(point)}" for point in points)
    return _probe(request, f"Here is what you told me:{lines}" if lines else "There are no notes yet.", "summary")
