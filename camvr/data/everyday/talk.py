"""General requests, which are model-written, and the stock backbone's answers, to which KL holds a fine-tuned model.

The answers are greedy, and can be wrong.
"""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from tqdm import tqdm

from camvr.data.everyday.relations import fill, options
from camvr.data.formats.dialogues import ALONE, Turn

if TYPE_CHECKING:
    from camvr import CamvrModel, DialogueState

# The tokens that are kept of an answer. Its start is where a fine-tuned model goes wrong.
WORDS, SENTENCE, PARAGRAPH = 6, 10, 20

Talk = tuple[Turn, ...]  # a turn, and perhaps its follow-up

_BATCH = 32
_PHOTOS_AT_ONCE = 64  # bounds the image features held
_FOLLOWED = 0.05  # the share of sentence-long answers that get a follow-up


class Request(NamedTuple):
    text: str
    budget: int


_CAPTIONS = options("""
Describe {pic} in [one/a single/one short] sentence. | [Write/Give me/Provide] a [short/one-sentence] caption for {pic}.
Caption {pic}. | Sum up {pic} in a sentence. | In one sentence, what does {pic} show? | Write alt text for {pic}.
""")
_BRIEF = options("""
[Briefly describe/Give a brief description of/Give a short summary of] {pic}. | Describe {pic} [briefly/concisely].
What is in {pic}? | What [do/can] you see[/ here]? | Tell me in a few words what {pic} is about.
""")
_OPEN_ENDED = options("""
Describe this image. | Describe this image. | [Describe/Tell me about] {pic}. | Can you describe {pic}?
What is going on in {pic}? | Explain what you see.
[Please describe/Describe] [{pic}/it/everything] in [/great /full ]detail.
Give [/me ]a [detailed/long/thorough] description[/ of {pic}]. | [Write/I'd like] a paragraph about {pic}.
I need a full account of {pic} for a blind friend. | Write a short [story/poem/post] about {pic}. | List what you see.
""")
_OPEN = options("""
What is the main [subject/object] [of/in] {pic}? | What is in the [background/foreground/middle/top left corner]?
What [colors/textures/shapes] [stand out/can you see]? | Where might this [be/have been taken]? | What is the mood here?
What is on the [left/right][/ side of the picture]? | What is the lighting like? | What kind of [picture/scene] is this?
What [color is/can you say about] my [shirt/hat/room/bag]? | What am I [wearing/doing/holding] here? | Where am I?
What are we doing in {pic}? | What is my [friend/son/sister] [doing/wearing]?
What [animal/sport/food/vehicle] is this? | What time of day is it? | What is happening here?
Which part of {pic} is the [brightest/darkest]?
""")
_REASONS = options("""
Why [might/would] someone [take/keep/share] {pic}? | What is the [main object/thing in the middle] [used /]for?
Why is the background [dark/bright/like that]? | What could {pic} be used for? | Why does {pic} look this way?
What might happen next? | What makes {pic} interesting?
""")
_CLOSED = options("""
Is there [a person/an animal/a cup/a flag/a car/a tree/any text/any food/a building/a camera] in {pic}?
Is {pic} [in color/blurry/black and white/taken outdoors/taken at night]? | Can you see [the sky/a face/a table/a wall]?
Is [anyone smiling/anything red/it daytime/this a drawing]? | Does {pic} show [a cat/a machine/a drink/water]?
""")
# A focus that learned from boxes does not know these, and the decoder must not take that for their absence.
_UNBOXED = options("""
the sky|a tree|trees|grass|a window|a door|a wall|a floor|a road|a building|water|snow|sand|a fence|a shirt|a hat
a shoe|a face|hair|a hand|a jacket|a dress|glasses|a plate|food|a lamp|a sign|a flower|a mountain|a cloud|a curtain
a box|a wheel|a pole|a ceiling|a flag|a pillow|a shadow|a field|a street|a room|a shelf|a net|a wave|a crowd|a logo
""")
_PRESENCE = options("Is there {it} in {pic}? | Can you see {it}[/ here]? | Does {pic} show {it}? | Do you see {it}?")
_COUNTS = options("""
How many [people/animals/cups/eyes/objects/towers/lights/faces] [are there/can you see/are in the picture]?
Count the [people/animals/objects] in {pic}.
""")
_FACTUAL = options("""
What is the main [color/object/material] in {pic}? | What color is the background? | What is this?
Is this indoors or outdoors? | What is in the center? | What is it? | What is shown here? | Where is this?
""")
_SHORT_FORMS = options("""
Answer with a single word or phrase. | Answer the question using a single word or phrase. | Answer briefly.
Give a very short answer. | One word only.
""")
_CHOICES = {
    "What does {pic} mainly show?": options("a person|an animal|a drink|a vehicle|a wall|the sky|a clock|a plant"),
    "Which color is most common in {pic}?": options("black|white|gray|brown|blue|orange|green|red"),
    "Where was {pic} most likely taken?": options("at home|in a cafe|outdoors|in space|in a studio|under water"),
    "How many people are in {pic}?": options("none|one|two|three|many"),
    "Which word best fits {pic}?": options("calm|busy|dark|bright|blurry|warm|empty"),
}
_PICKS = options("""
Answer with the letter. | Answer with the option's letter from the given choices directly. | Pick one. | Answer:
Choose the best option.
""")
_TEXT_ONLY = options("""
What is the capital of [France/Japan/Egypt/Spain/Canada/Italy]? | What is [2/3/7/12] [plus/times] [2/4/5]?
Name [a/one/three kinds of] [fruit/bird/sport/tree]. | What is the opposite of [hot/early/heavy/open]?
In one sentence, what is [a volcano/a library/gravity/a bicycle/rain]? | How many days are in a [week/year]?
Say [hello/thank you/good night] in [French/Spanish/German]. | Write one sentence about [the sea/winter/a dog/music].
What color is [grass/snow/a banana/the sky]? | Give me one short tip for [sleeping/studying/cooking].
How [do/can] I [boil an egg/save money/learn a language/fix a flat tyre/get fit/remove a stain]?
Who wrote [Hamlet/Emma/Dracula]?
What should I [cook tonight/pack for a hike/read next/give my mother/wear to an interview]?
Why is [the sea salty/the sky blue]? | Why is my [laptop slow/bread flat/plant wilting/cat hiding]?
[Explain/Define] [inflation/photosynthesis/a noun/the internet].
[Write/Compose] a [haiku/short poem/slogan/joke/thank-you note] [about/for] [autumn/a bakery/my teacher/a cat].
[List/Suggest/I need] three [names for a puppy/things to do on a rainy day/healthy snacks/rivers].
When was [Rome/the UN] founded? | Where is [Mount Fuji/the Louvre/Peru]? | How [far away/big/old] is the [moon/sun]?
Which is larger, [a whale or a horse/7 or 12]?
""")
_TASKS = options("""
[Write/Give me/Draft/Can you write/I need/Compose/Make up] a [/short /quick /long /detailed /one-line ]{form} \
[about/on/for] {topic}.
[Explain/Describe/Tell me about/Teach me about/Give me an overview of/What do you know about/List facts about] {topic}.
What[ is/'s] [a good/the best/a cheap/an easy] \
[way to start with/book on/present for a fan of/name for a club on] {topic}?
[Any/Give me/I'd like some/Do you have] [tips/ideas/advice/suggestions] [on/for] {topic}?
Is {topic} [hard/popular/safe]? | [How/Where/When] [do/should/can] I [learn/get into/read up on/start with] {topic}?
Why do people like {topic}?
My [son/friend/boss/mum] [loves/asked about/is new to] {topic}. What [should I say/could we do/would you suggest]?
[Translate/Put] "[good morning/where is the station/I like tea]" into [French/German/Spanish].
""")
_FORMS = options("""
poem|story|paragraph|description|essay|slogan|joke|riddle|quiz question|title|post|speech|plan|list|review|definition
""")
_TOPICS = options("""
cycling|baking|chess|the ocean|Egypt|jazz|volcanoes|camping|photography|yoga|knitting|football|astronomy|coffee|dogs
recycling|painting|history|sailing|coding|birds|winter|friendship|trains|fishing|dancing|the piano|Japan|bees|running
""")
_OPENINGS = options("""
This was [our last day/last summer/at the weekend]. | [Here's/Now for] [another/the next] one.
I took this [yesterday/on my trip]. | [Hi/Hello]! I'm [sorting my photos/writing a blog/new here].
A friend sent me this. | I found this in an old folder.
And this one. | Here is one [from my phone/of ours/more]. | [We/They] [bought/lost/saw] this too. | Look at this.
[Hi/Hey], my name is [Tom/Aisha/Lena] and I [collect pictures/run a shop]. | This is from [the party/work/my walk].
""")
_FOLLOW_UPS = options("""
What color is it? | Where is it? | Why do you say so? | How can you tell? | Anything else?
What is [behind/next to] it?
Tell me one more thing about it. | Are you sure? | Make that shorter. | What is it for? | What does it look like?
""")


def _worded(rng: Random, template: str) -> str:
    return fill(rng, template, {"pic": fill(rng, "[this/the] [image/image/picture/photo]", {})})


def _pick(rng: Random, templates: tuple[str, ...], budget: int) -> Request:
    return Request(_worded(rng, rng.choice(templates)), budget)


def _multiple_choice(rng: Random) -> Request:
    question, pool = rng.choice(list(_CHOICES.items()))
    question, choices = _worded(rng, question), rng.sample(pool, rng.choice((3, 4, 4, 4)))
    if rng.random() < 0.15:
        return Request(f"{question} Options: {', '.join(choices)}.", WORDS)
    mark, gap = rng.choice(("{}.", "{}.", "{}.", "({})", "{})", "{}:")), rng.choice("\n\n\n ")
    listed = [f"{mark.format(letter)} {choice}" for letter, choice in zip("ABCD", choices, strict=False)]
    head = rng.choice(([question], [question], [question, "Options:"], [f"Question: {question}", "Choices:"]))
    return Request(gap.join([*head, *listed, rng.choice(_PICKS)]), WORDS)


def _single_word(rng: Random) -> Request:
    question = _worded(rng, rng.choice(rng.choice((_FACTUAL, _FACTUAL, _CLOSED, _COUNTS))))
    return Request(question + rng.choice(" \n") + rng.choice(_SHORT_FORMS), WORDS)


def _presence(rng: Random) -> Request:
    question = rng.choice(_PRESENCE).replace("{it}", rng.choice(_UNBOXED))
    return Request(_worded(rng, f"{question}[/ Answer yes or no./ Answer yes or no.]"), WORDS)


def text_request(rng: Random) -> Request:
    if rng.random() < 0.3:
        return _pick(rng, _TEXT_ONLY, SENTENCE)
    return Request(fill(rng, rng.choice(_TASKS), {"form": rng.choice(_FORMS), "topic": rng.choice(_TOPICS)}), SENTENCE)


def follow_up(rng: Random) -> Request:
    return _pick(rng, _FOLLOW_UPS, SENTENCE)


def picture_requests(rng: Random) -> list[Request]:
    """Eight, of different sorts. Some follow a statement, so that the model does not take them for one."""
    requests = [
        _pick(rng, _OPEN_ENDED, PARAGRAPH),
        _pick(rng, _CAPTIONS + _BRIEF, SENTENCE),
        _pick(rng, _FACTUAL + _OPEN_ENDED, SENTENCE),
        _pick(rng, _OPEN + _REASONS, SENTENCE),
        _single_word(rng) if rng.random() < 0.5 else _pick(rng, _CLOSED + _COUNTS, WORDS),
    ]
    opened = [Request(f"{_worded(rng, rng.choice(_OPENINGS))} {text}", most) for text, most in requests]
    requests = [rng.choice(pair) for pair in zip(requests, opened, strict=True)]
    return [*requests, _multiple_choice(rng), _presence(rng), _presence(rng)]


def backbones_answers(model: "CamvrModel", asked: Sequence[tuple[Request, "DialogueState"]]) -> dict[int, Turn]:
    """By position in `asked`. An answer may stop short, since a turn that is distilled teaches no end."""
    turns: dict[int, Turn] = {}
    with tqdm(desc="Answering", total=len(asked), unit="prompt", delay=2) as progress:
        for budget in sorted({request.budget for request, _ in asked}):
            alike = [index for index, (request, _) in enumerate(asked) if request.budget == budget]
            for batch in (alike[start : start + _BATCH] for start in range(0, len(alike), _BATCH)):
                questions, states = [asked[index][0].text for index in batch], [asked[index][1] for index in batch]
                replies = model.chat_batch(questions, states=states, max_new_tokens=budget)
                for index, question, text in zip(batch, questions, (reply.text for reply in replies), strict=True):
                    if text:
                        mark = True if asked[index][1].turns else ALONE
                        turns[index] = Turn(question, (text,), kind="talk", extra={"distill": mark})
                progress.update(len(batch))
    return dict(sorted(turns.items()))


def _talk_about(model: "CamvrModel", rng: Random, photos: Sequence[Path]) -> dict[Path | None, list[Talk]]:
    states = {photo: model.show(photo) for photo in tqdm(photos, desc="Encoding photos", unit="photo", delay=2)}
    asked = [(photo, request) for photo in photos for request in picture_requests(rng)]
    first = backbones_answers(model, [(request, states[photo]) for photo, request in asked])
    followed = [index for index in first if asked[index][1].budget == SENTENCE and rng.random() < _FOLLOWED]
    after = (model.remember(first[at].question, first[at].target, state=states[asked[at][0]]) for at in followed)
    second = backbones_answers(model, [(follow_up(rng), state) for state in after])
    further = {followed[place]: (turn,) for place, turn in second.items()}
    talks = [(asked[index][0], (turn, *further.get(index, ()))) for index, turn in first.items()]
    return {photo: [talk for owner, talk in talks if owner == photo] for photo in photos}


def collect_talk(model: "CamvrModel", rng: Random, photos: Sequence[Path], texts: int) -> dict[Path | None, list[Talk]]:
    """What `model`, which keeps its history as text, says about each photo, and under `None` with no picture."""
    requests = dict.fromkeys(text_request(rng) for _ in range(texts))
    plain = backbones_answers(model, [(request, model.show()) for request in requests])
    talk: dict[Path | None, list[Talk]] = {None: [(turn,) for turn in plain.values()]}
    for start in range(0, len(photos), _PHOTOS_AT_ONCE):
        talk |= _talk_about(model, rng, photos[start : start + _PHOTOS_AT_ONCE])
    return talk
