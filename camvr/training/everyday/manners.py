"""What a small backbone does badly, with the replies to teach it. The wordings are model-written."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from camvr.data import Turn
from camvr.data.everyday.small_talk import NEVER_TOLD
from camvr.data.everyday.templates import capital, fill, options, typed
from camvr.data.everyday.values import NAMES, invented
from camvr.data.facts.wording import ABOUT_ALL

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
_MESSAGES = options("""
[write/draft/compose] a [short/quick/brief] [message/note/text/email] [to/for] {name} [saying/to say/that says] {news}
[can you/please] [write/draft] {name} a [short/quick] [message/note]? the news: {news}
text {name} for me, in one line: {news}
""")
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
    name = rng.choice(NAMES)
    request = capital(_said(rng, _MESSAGES, name=name, news=news))
    return _probe(request, f"Hi {name}! {sentence(news)} Talk soon.", "message")


def summary(rng: Random, points: Sequence[str]) -> Turn:
    lines = "".join(f"\n- {sentence(point)}" for point in points)
    return _probe(typed(rng, _said(rng, ABOUT_ALL[:5]) + "?"), f"Here is what we have covered:{lines}", "summary")
