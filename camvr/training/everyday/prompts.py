"""General requests that suit any picture, each with the most tokens that its answer may take."""

from random import Random
from typing import NamedTuple

from camvr.data.everyday.templates import fill, options

WORDS, SENTENCE, PARAGRAPH = 16, 48, 160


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
""")
_OPEN = options("""
What is the main [subject/object] [of/in] {pic}? | What is in the [background/foreground/middle/top left corner]?
What [colors/textures/shapes] [stand out/can you see]? | Where might this [be/have been taken]? | What is the mood here?
What is on the [left/right][/ side of the picture]? | What is the lighting like? | What kind of [picture/scene] is this?
What time of day is it? | What is happening here? | Which part of {pic} is the [brightest/darkest]?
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
_COUNTS = options("""
How many [people/animals/cups/eyes/objects/towers/lights/faces] [are there/can you see/are in the picture]?
Count the [people/animals/objects] in {pic}.
""")
_FACTUAL = options("""
What is the main [color/object/material] in {pic}? | What color is the background? | What is this?
Is this indoors or outdoors? | What is in the center? | What is shown here? | Where is this?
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


def text_request(rng: Random) -> Request:
    return _pick(rng, _TEXT_ONLY, SENTENCE)


def follow_up(rng: Random) -> Request:
    return _pick(rng, _FOLLOW_UPS, SENTENCE)


def picture_requests(rng: Random) -> list[Request]:
    """About seven, of different sorts."""
    requests = [
        _pick(rng, _CAPTIONS, SENTENCE),
        _pick(rng, _OPEN_ENDED, PARAGRAPH) if rng.random() < 0.35 else _pick(rng, _BRIEF, SENTENCE),
        _pick(rng, _OPEN, SENTENCE),
        _pick(rng, rng.choice((_CLOSED, _CLOSED, _COUNTS)), WORDS),
        _single_word(rng),
        _multiple_choice(rng),
    ]
    if rng.random() < 0.6:
        requests.append(_pick(rng, _REASONS, SENTENCE))
    if rng.random() < 0.15:
        requests.append(text_request(rng))
    return requests
