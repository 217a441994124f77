"""What the probes' users say. The splits share no sentence, and none may be used in training."""

from typing import NamedTuple


class Fact(NamedTuple):
    sort: str
    statement: str
    question: str  # in the statement's words
    paraphrase: str


def _facts(text: str) -> tuple[Fact, ...]:
    """Each takes two lines."""
    lines = _pairs(text)
    return tuple(Fact(*told, *asked) for told, asked in zip(lines[::2], lines[1::2], strict=True))


def _pairs(text: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(part.strip() for part in line.split("|")) for line in text.strip().splitlines())


FACTS = {
    "dev": _facts("""
place | I took this photo in {}.
    Where did I take this photo? | In which place was the picture shot?
place | My parents just retired to {}.
    Where did my parents retire to? | Where do my mom and dad live now?
place | We're flying to {} for a conference.
    Where are we flying for the conference? | Which place hosts the meeting?
person | My friend {} sent me this.
    Which friend sent me this? | Who did I get it from?
person | I share an office with {}, by the way.
    Who do I share an office with? | Who works in the same room as me?
person | {} is watering my plants this week.
    Who is watering my plants? | Who looks after my flowers?
month | Our lease runs out in {}.
    When does our lease run out? | In which month does the rental contract end?
month | I started this job back in {}.
    In which month did I start this job? | When was my first day at work?
two-word name | The photographer is called {}.
    What is the photographer called? | Who was behind the camera?
two-word name | I'm reading a novel by {}.
    Who is the novel I'm reading by? | Who wrote my current book?
two-word name | {} is the one who sold us the house.
    Who sold us the house? | Who did we buy our home from?
food | Tonight I'm cooking {} for everyone.
    What am I cooking tonight? | What's for dinner?
food | My son refuses to eat {}.
    What does my son refuse to eat? | Which food does my boy turn down?
job | My wife trained to be the town's {}.
    What did my wife train to be? | What is my spouse's profession?
job | As a kid, my dream job was {}.
    What was my dream job as a kid? | What did I want to be when I grew up?
number | We're staying in room {}.
    Which room are we staying in? | What number is on our hotel door?
number | My raffle ticket has the number {}.
    What number does my raffle ticket have? | What's my entry in the draw?
"""),
    "test": _facts("""
place | This one is from our honeymoon in {}.
    Where was our honeymoon? | Where did we travel after getting married?
place | I grew up in {}, you know.
    Where did I grow up? | Where did I spend my childhood?
place | My daughter is studying in {} at the moment.
    Where is my daughter studying? | Where does my girl go to college?
place | The parcel got stuck in {} for a week.
    Where did the parcel get stuck? | Where was the package delayed?
place | {} is where my company is opening a branch.
    Where is my company opening a branch? | Where is the firm expanding?
place | Last night I dreamt that I was lost in {}.
    Where was I lost when I dreamt? | Where did my dream take place?
person | I borrowed the camera from {}.
    Who did I borrow the camera from? | Who lent me the equipment?
person | My niece {} loves pictures like this.
    Which niece loves pictures like this? | Who in my family enjoys such photos?
person | {} is picking me up from the station later.
    Who is picking me up from the station? | Who's my ride after the train?
person | We named the puppy {}.
    What did we name the puppy? | What is our little dog called?
person | I still owe {} twenty dollars.
    Who do I owe twenty dollars? | Who should I pay back?
person | Oh, and my tennis partner is {}.
    Who is my tennis partner? | Who do I play doubles with?
month | The wedding has been moved to {}.
    Which month has the wedding been moved to? | When is the marriage ceremony now?
month | My passport expires in {}, annoyingly.
    When does my passport expire? | In which month must I renew my travel papers?
month | Every {} we visit my grandmother.
    In which month do we visit my grandmother? | When is our yearly trip to grandma?
month | The baby is due in {}!
    In which month is the baby due? | When do we expect the birth?
two-word name | This print belongs to a collector named {}.
    Which collector does this print belong to? | Who owns the artwork?
two-word name | I have an interview with {} tomorrow.
    Who do I have an interview with? | Who will question me about the position?
two-word name | Our landlord, {}, lives downstairs.
    What's the name of our landlord? | Who do we rent from?
two-word name | {} taught me piano for years.
    Who taught me piano? | Who was my music teacher?
two-word name | The table is booked under the name {}.
    What name is the table booked under? | Whose name is on the reservation?
two-word name | I voted for {} as club president.
    Who did I vote for as club president? | Which candidate did I back?
food | I'm bringing {} to the picnic.
    What am I bringing to the picnic? | What's my contribution to the outdoor lunch?
food | Sadly I burned the {} yesterday.
    What did I burn yesterday? | Which dish did I ruin?
food | Grandpa always orders {} when we go out.
    What does Grandpa always order? | What is my grandfather's usual meal?
job | The guy next door is a retired {}.
    The guy next door is a retired what? | What did my neighbor do for a living?
job | I'm writing a story whose hero is a young {}.
    What is the hero of my story? | What job does my main character have?
job | We urgently need to hire a good {}.
    Who do we need to hire? | Which vacancy are we trying to fill?
number | I left my bag in locker {}.
    Which locker did I leave my bag in? | What number do I need to get my things back?
number | The gate opens with the code {}.
    What code opens the gate? | Which digits let me in at the entrance?
number | So far I've collected {} postcards.
    How many postcards have I collected? | How big is my card collection?
"""),
}

ACKNOWLEDGEMENTS = {
    "dev": ("Got it.", "Good to know.", "Okay, noted.", "I see."),
    "test": ("Thanks for telling me.", "All right.", "Understood.", "Oh, interesting.", "I'll keep that in mind."),
}

# The answer to each is one of the photo's captions.
DESCRIBE = {
    "dev": ("What's happening in this photo?", "Give me a quick caption.", "Tell me what you can see."),
    "test": ("What am I looking at here?", "How would you sum up this scene?", "Can you put this image into words?"),
}

# True of any photo.
ON_THE_PHOTO = {
    "dev": _pairs("""
Is this a drawing? | No, it is a photograph.
Can you see the picture all right? | Yes, I can see it clearly.
Was this made by a computer? | No, it looks like a real photo.
"""),
    "test": _pairs("""
Is that a painting or a photo? | It is a photo.
Did the image load on your side? | Yes, it did.
Is this a cartoon? | No, it shows a real scene.
Is the picture blank? | No, there is plenty in it.
"""),
}

SMALL_TALK = {
    "dev": _pairs("""
How is your day going? | Very well, thank you.
It has been raining here since morning. | That sounds gloomy.
Sorry, I had to answer the phone. | No problem at all.
Do you ever get tired? | No, I never do.
What is the opposite of narrow? | Wide.
I should really drink more water. | That is a good habit.
Any tips for sleeping better? | Keep regular hours and a dark room.
You're being very helpful. | I am glad to hear it.
Which is bigger, a whale or a seal? | A whale.
Hang on, my tea is ready. | Take your time.
What do bees make? | Honey.
I can't find my glasses anywhere. | Have you checked your pockets?
"""),
    "test": _pairs("""
Are you still with me? | Yes, I am here.
Ugh, the wifi keeps dropping today. | That must be frustrating.
Do you like music? | I enjoy talking about it.
What do you call a baby cat? | A kitten.
I need to stretch my legs soon. | A short walk would do you good.
Is it bad to skip breakfast? | Not always, but many people feel better with it.
Thanks, that was quick. | You are welcome.
Which planet is closest to the sun? | Mercury.
Someone is drilling outside and it's so loud. | I hope it stops soon.
Tell me something cheerful. | Otters hold hands while they sleep.
How do I get a stain out of a shirt? | Rinse it in cold water first.
My battery is getting low. | You had better plug it in.
What melts when it gets warm? | Ice does.
Time really flies, doesn't it? | It certainly does.
"""),
}
