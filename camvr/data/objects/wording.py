"""What is said about the photos, and ways to name an object. The wordings are model-written."""

from pathlib import Path
from random import Random

from camvr.data.everyday.relations import fill, options, typed
from camvr.plumbing.yaml_file import read_yaml

_SINGULAR = {"skis": "pair of skis", "scissors": "pair of scissors", "broccoli": "piece of broccoli", "tv": "TV"}
OTHER_NAMES = {
    noun: others.split(", ") for noun, others in read_yaml(Path(__file__).with_name("other_names.yaml")).items()
}

FIRST_PHOTO = ("Here is a photo.", "I have some photos to show you.", "Take a look at this picture.")
NEXT_PHOTO = ("Here is another.", "And this one.", "Now this photo.", "One more picture.", "Next photo.")
MENTION = ("Look at {}.", "I am interested in {}.", "Let's talk about {}.", "Keep an eye on {}.", "Notice {}.")
PAUSE = ("Give me a moment.", "Hold on, please.", "I have a question coming.", "Are you ready?")
AGREED = ("OK.", "All right.", "Sure.")

SIDE = (
    "is {thing} on the {} or on the {}?",
    "which side of the picture is {thing} on, {} or {}?",
    "would I find {thing} toward the {} or the {}?",
    "where is {thing}: {} or {}?",
)
BRIEF = "Answer with one word."
DESCRIBE = ("what does {thing} look like?", "can you describe {thing}?", "what color is {thing}?")
WHOLE_PHOTO = ("What do you see in {}?", "Describe {}.", "What was going on in {}?")
PRESENCE = ("Is there {} in this photo?", "Can you see {} here?", "Does this picture show {}?")

BEFORE_LAST = ("the one before last", "the previous photo", "the photo before this one", "the second to last picture")
BY_PLACE = ("the {} photo", "the {} picture", "the {} one that I showed you")
BY_CONTENT = ("the one with {}", "the photo with {}", "the picture that had {} in it")
ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"),
    *("ninth", "tenth", "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth"),
)

# For the pointing dialogues, which are worded in many ways so that a focus learns whose noun matters.
ABOUT_IT = options("""
[what/which] [color/colour] [is/was] {it}? | where[ is/'s/ exactly is] {it}?
[look/have a look/take a look/glance] at {it}.
[describe/find/locate/show me/point to/point at/check/examine/focus on/zoom in on/spot] {it}[/, please/ for me].
what does {it} look like[/ to you/ here]? | [can/could/would] you [describe/find/see/make out] {it}?
tell me [/more ]about {it}. | is {it} [on the left or on the right/big or small/new or old/near or far/clean or dirty]?
how [big/old/far away/heavy/tall] is {it}?
is {it} [red/blue/black/white/broken/damaged/moving/open/real/expensive/visible/in use/wet/safe/any good]?
what is [next to/behind/in front of/under/above/beside/near/on/inside/around] {it}?
what is {it} [made of/doing/for/used for]? | which side [/of the picture /of the image ]is {it} on[/, left or right]?
what [kind/type/brand/shape/size/make/sort] is {it}? | who [owns/is using/is holding/brought/made] {it}?
why is {it} [there/like that/here]? | how much [does/would/did] {it} cost?
I [like/love/hate/wonder about/am curious about/want to know about/can't see/need] {it}. | what about {it}? | and {it}?
would I find {it} toward the [top or the bottom/left or the right]?
[give me/write] a [sentence/caption/few words] about {it}. | does {it} [look/seem] [OK/nice/odd/familiar/worn/right]?
what do you [think of/make of/notice about/know about] {it}? | what is written on {it}? | {it}, what do you think?
[let's talk about/keep an eye on/notice/consider/pay attention to] {it}. | I am interested in {it}.
{it} [caught my eye/is what I mean/looks great/is mine/was a present]. | what happened to {it}?
[inspect/study/identify/highlight/mark/outline/enlarge/measure/sketch/review/assess/rate] {it}[/ again/ now].
[let's/we should/I'd like to/time to/I'm going to] [discuss/move on to/return to/deal with/turn to] {it}.
I [was asking/am curious/keep thinking/forgot to ask/have a question/had doubts/am worried] about {it}.
I [bought/sold/borrowed/found/lost/painted/repaired/noticed/photographed/remember/recognise/prefer] {it}[/ yesterday].
[can/could/should] I [buy/borrow/touch/reach/replace/trust/sell/hide/keep] {it}[/ easily/ later/ today]?
[has/did] [anyone/somebody] [touched/used/cleaned/ordered/mention/take] {it}[/ recently/ before]?
what [material/pattern/condition/texture/shade/position/direction/style/age] [is/has/does] {it}[/ got/ have]?
[how high up/how close/in which corner/in what part/at what distance] is {it}[/ located/ placed]?
is [anything/something] [wrong with/special about/missing from/hiding/touching/covering] {it}?
{it} is [what matters/the important part/my main concern/hard to see/my favourite/what I came for/the topic].
[explain/say/list/mention/share/add] [something/anything/the details/what you know/two facts] [about/on] {it}.
[concentrate/stay/set your sights/zero in] on {it}[/ for now/ for a moment/ from here on].
""")
NAMED_ONLY = options("""
is there {a} [in {pic}/here/anywhere/visible]? | [can/do] you see {a}[/ here/ in {pic}]?
does {pic} [show/contain/have/include] {a}? | [any/got any] {noun}[/ here]?
how many {noun} [are there/can you see/are in {pic}]? | count the {noun}. | {noun}? | {noun}
""")
ABOUT_WHOLE = options("""
[describe/caption/explain/summarize] {pic}[/ in detail/ briefly/ in one sentence].
what [is/do you see/is going on/is happening] in {pic}? | where was {pic} taken?
is it [day or night/indoors or outdoors]? | tell me about {pic}. | what do you see? | what is the mood of {pic}?
""")
NAMED_IN_REPLY = options("what is [this/that][/ thing]? | what [stands out/catches your eye]? | [name/pick] one thing.")
NAMING_REPLIES = options("[It is/That is/That's/I see/There is/It looks like] {a}. | {noun} | The {noun}.")
NEUTRAL_REPLIES = options("""
OK. | Sure. | All right. | Yes. | No. | I see it. | It is [white/black/brown/small/large/on the left/in the middle].
I am not sure. | Yes, I can see it clearly. | It looks fine to me. | Got it. | Go ahead. | Of course. | You're welcome.
""")
IDLE = options("""
give me a [moment/second]. | hold on, please. | I have a question coming. | are you ready?
thanks[/ a lot/, that helps]. | [nice/interesting/hmm/wow/really/good]. | sorry, I was away. | one more thing.
are you sure? | let me think.
""")
_PRONOUNS = options("it|it|it|it|that|that one|this one|the thing|that object")
_DETERMINERS = options("""
the|the|the|the|the|the|that|this|my|our|his|her|their|the [big/small/little/old/new/nice/dark]
""")
_LEADS = options("""
[now/so/OK/right/and/also/hey/hi/great/please/next/well/sorry/thanks], | in {pic}, | quick question: | looking at {pic},
I was wondering, | before we go on, | just to be sure, | for my report, | my friend asks: | if you can, | tell me,
""")
_TAILS = options("""
Answer [with one word/briefly/yes or no/in a sentence]. | Thanks! | I can't tell. | Be [precise/honest/specific].
It matters to me. | I need to know for tomorrow. | Take your time. | Use a single word or phrase.
""")


def the(noun: str) -> str:
    return f"the {_SINGULAR.get(noun, noun)}"


def a(noun: str) -> str:
    name = _SINGULAR.get(noun, noun)
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def other_name(rng: Random, noun: str) -> str:
    return rng.choice(OTHER_NAMES[noun]) if noun in OTHER_NAMES and rng.random() < 0.6 else noun


def varied(rng: Random, templates: tuple[str, ...], name: str | None, *, is_reply: bool = False) -> str:
    """With no `name`, a pronoun stands for the object."""
    noun = name or ""
    slots = {
        "it": f"{fill(rng, rng.choice(_DETERMINERS), {})} {name}" if name else rng.choice(_PRONOUNS),
        "a": f"{'an' if noun.startswith(tuple('aeiou')) else 'a'} {noun}",
        "noun": noun,
        "pic": fill(rng, "[this/the] [photo/picture/image/shot/scene]", {}),
    }
    lead = f"{rng.choice(_LEADS)} " if not is_reply and rng.random() < 0.2 else ""
    tail = f" {rng.choice(_TAILS)}" if not is_reply and rng.random() < 0.2 else ""
    return typed(rng, fill(rng, lead + rng.choice(templates) + tail, slots))
