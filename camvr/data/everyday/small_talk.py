"""Remarks that state nothing to remember, and short replies."""

from random import Random

from camvr.data.everyday.templates import fill, options, typed

NEVER_TOLD = "I don't know. You haven't told me that."

_ACKNOWLEDGEMENTS = options("Thanks for telling me. I'll remember that. | Thanks for telling me. I'll keep it in mind.")
_CORRECTED = options("Thanks for the update. I'll go by that from now on.")
_EXCHANGES = options("""
[hi/hello/hey/good morning/good evening][/ there][./!] > [Hello!/Hi!/Hi there.]
how are you[/ today/ doing]? > [Fine, thanks./Very well, thank you.] | are you [still there/with me/listening]? > Yes.
[thanks/thank you/cheers][/ a lot/, that helps/ for listening][./!] > [You're welcome./Any time./My pleasure.]
[it's/it has been] [raining/so hot/freezing/windy/lovely] [today/all week/outside]. > [I see./Is that so?]
[I'm/I feel] [a bit/so/really] [tired/bored/hungry/sleepy/stressed]. > [Maybe take a break./Sorry to hear that.]
[give me a second/hold on/one moment/be right back][./, the phone is ringing./, someone is at the door.] > [Sure./OK.]
[I'm back/sorry about that/where were we]. > [Welcome back./No problem.] | [haha/wow/hmm/nice/cool/right]. > [OK./Yes.]
let's [change the subject/move on/keep going/talk about something else]. > [Sure./All right.]
can I ask you [something/a question/a few things]? > [Of course./Go ahead.] | you have a good memory. > Thank you.
what a [long/busy/strange/quiet] [day/week/morning][./!] > [It sounds like it./I see.]
[time flies/never mind/that's life/so far so good/no rush]. > [Indeed./OK.]
I [should/ought to/might] [go for a walk/tidy up/get some sleep/stretch my legs] [soon/later]. > Good idea.
I wonder [why/whether] [people/they] [still /]talk about {word}. > [Hard to say./Good question.]
[the word/the term] {word} [sounds funny/is hard to spell/keeps coming up]. > [It does./I see.]
let's not get into {word} [now/today]. > [All right./OK.] | have you ever heard of {word}? > [I have./I think so.]
""")


def acknowledgement(rng: Random, *, is_correction: bool = False) -> str:
    return rng.choice(_CORRECTED if is_correction else _ACKNOWLEDGEMENTS)


def small_talk(rng: Random, word: str) -> tuple[str, str]:
    remark, reply = rng.choice(_EXCHANGES).split(" > ")
    return typed(rng, fill(rng, remark, {"word": word})), fill(rng, reply, {})
