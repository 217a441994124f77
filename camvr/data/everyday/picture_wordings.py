"""What people ask about pictures, as `question > answer`. The answers only look plausible."""

from camvr.data.everyday.templates import options

NOUNS = options("""
man|woman|child|dog|cat|horse|bird|cow|car|bus|train|boat|bicycle|plane|table|chair|sofa|bed|lamp|window|door|tree|sign
flower|building|tower|bridge|road|plate|cup|bottle|pizza|cake|banana|laptop|phone|book|clock|bag|hat|shirt|ball|kite
circle|square|triangle|star|shape|object|fence|mountain|river|player|person|animal|vehicle|box|mirror|umbrella|bench
""")
COLOURS = options("red|blue|green|yellow|white|black|brown|gray|orange|purple|pink")
SCENES = options("kitchen|park|street|field|room|garden|station|market|forest|harbour|studio|restaurant")
ACTIONS = options("standing|sitting|walking|eating|resting|running|waiting|playing|reading|moving")

# {at} is where a phrase such as " in this photo" may go, and {pic} names the picture.
ABOUT_A_THING = options("""
what [colour/color] {is} the {a}{at}? > {colour} | {is} there a {a}{at}? > [Yes/No][./]
where {is} the {a}{at}? > {side}
how many {a}s {are} [there/visible]{at}? > {count} | count the {a}s{at}. > {count}
what {is} the {a}{at} doing? > {act}
what {is} [next to/behind/under/above/in front of/left of] the {a}{at}? > [A {b}./{b}] | describe the {a}{at}. > {line}
{is} the {a}{at} [big/small/old/new/open/wet/{colour}]? > [Yes/No][./]
what [kind/type] of {a} {is} {pic} showing? > {b}
{does} {pic} [show/have/contain] a {a}? > [Yes./No./Yes, a {colour} one.] | what shape {is} the {colour} {a}{at}? > {b}
why {is} the {a}{at} {act}? > Probably because of the {b}. | what {is} the {a}{at} [used for/made of/holding]? > {b}
which {is} [bigger/closer/taller]{at}, the {a} or the {b}? > The {a}.
[can/could] you [see/spot] a {a}{at}? > [Yes./No.]
what [colour/color] {is} {pic}'s {a}? > {colour} | tell me about the {a}{at}. > {text} | find the {a}{at}. > {side}
what {does} the {a}{at} [say/look like]? > {line} | name the {colour} thing{at}. > {a}
""")
ABOUT_THE_SCENE = options("""
[describe/explain/summarise/analyse] {pic}[/ briefly/ in detail/ for me]. > {text}
what {is} [in/shown in] {pic}? > {line}
[write/give me/suggest] a [caption/title/short description] for {pic}. > {line} | what {does} {pic} show? > {line}
what {is} [happening/going on]{at}? > {text} | what [do/can] you see{at}? > {text}
{is} {pic} [blurry/real/dark]? > No.
what {is} the [weather/mood/lighting/season/time of day]{at}? > [Sunny./Calm./Bright.]
list the objects{at}. > {a}, {b}
what {is} [in the background/on the left/on the right/at the top/in the middle]{at}? > A {colour} {a}.
{is} {pic} [indoors or outdoors/day or night]? > [Indoors./Outdoors./Day.] | [read/transcribe] the text{at}. > {b}
what [place/room/setting] {is} {pic} of? > A {scene}. | what {is} [unusual/the main subject/funny]{at}? > {line}
how many people {are} there{at}? > {count} | write a [story/poem/tweet] about {pic}. > {text}
who {is} in {pic}? > A {a}.
""")
INNOCENT = options("""
what is the [first/last] [letter/word/number] on the {a}? > {b} | what colour is the [first/last/other] {a}? > {colour}
is the {a} [first/last] in the [row/line/queue]? > [Yes./No.] | what [catches the eye/do you notice] first? > The {a}.
what might have happened [before this/earlier/just before the photo was taken]? > {line} | is this an old photo? > No.
have you seen a {a} like this before? > [Yes./No.] | first, describe the {a}. > {line} | how old is the {a}? > {count}
one last question: where is the {a}? > {side} | before we go on, is there a {a} here? > [Yes./No.]
what is on the other side of the {a}? > A {b}. | is the old {a} in the picture {colour}? > [Yes./No.]
is there a picture on the [wall/{a}]? > [Yes./No.] | what is at the back of the {scene}? > A {a}.
""")
FOLLOW_UPS = options("""
what [colour/color] [is it/are they/is that one]? > {colour} | [why/how so/why is that/how come]? > Because of the {b}.
[tell me more/go on/say more about it/explain that/more detail, please/elaborate]. > {text} | are you sure? > Yes.
[where is it/where exactly/where are they/which side]? > {side} | how many[/ of them/ are there]? > {count}
[and/what about/how about] the {b}? > [{colour}/{line}] | is [it/that/he/she] [big/old/moving/{colour}]? > [Yes./No.]
what [is it/is he/is she/are they] doing? > {act} | what is [next to/behind/under] [it/him/her/them]? > A {b}.
[anything else/what else/and then/any others]? > {line}
[how can you tell/what do you mean/what makes you say so]? > {line}
[say that again/make it shorter/put it more simply/rephrase that]. > {line} | which one? > The {colour} one.
what is [its/their/his/her] [shape/size/purpose]? > {b} | describe [it/them/him/her]. > {text} | what kind? > {b}
""")
COMPARISONS = options("""
which of [the two/those/them] is [bigger/closer/darker]? > The {a}. | are [they/both/those two] the same colour? > No.
how do [they/the two] differ? > {line} | [sum up/combine] [those two/your last two] answers. > {text}
""")
SAID = options("""
what did you [say/tell me/answer] about the {a}[/ earlier/ before]? > {answer} | what did I ask about the {a}? > {asked}
[remind me of/repeat] [your answer/what you said] about the {a}. > {answer} | what was my question on the {a}? > {asked}
[earlier/a while ago] I asked about the {a}. what [was your answer/did you reply]? > {answer}
when we [discussed/talked about] the {a}, what did you say? > {answer} | did I ask about the {a} already? > Yes.
""")

_PICTURE = "[picture/photo/image/picture/photo/image/one/shot/pic/photograph/scene]"
EARLIER = options(f"""
the [previous/earlier/first/last/other/old] {_PICTURE} | the [previous/earlier/first/last/other/old] {_PICTURE}
[that/my] [previous/earlier/first/last/other/old] {_PICTURE} | the [original/prior/preceding/former/older] {_PICTURE}
the {_PICTURE} [before/before this/before this one/from before/from earlier/that came before/we saw first]
the {_PICTURE} I [showed you/sent/shared/uploaded] [before/earlier/first/previously/a moment ago/at the start]
""")
CURRENT = options(f"""
[this/the] [picture/photo/image] | [this/the] [picture/photo/image] | this {_PICTURE}
""")
NEWER = options(f"""
[the/this] [new/current/second/latest] {_PICTURE} | the {_PICTURE} [I just sent/you see now/in front of you]
""")
OPENINGS = options("""
in {pic}, | [going/thinking/looking] back [to/at] {pic}, | about {pic}: | as for {pic}, | [consider/take] {pic}.
[remember/recall] {pic}? | [go back/return/switch] to {pic}. | regarding {pic}, | back in {pic}, | a question on {pic}:
""")
PRESENT_OPENINGS = options("""
in {pic}, | [look at/consider/here is] {pic}. | about {pic}: | looking at {pic}, | now {pic}:
""")
CLOSINGS = options("I mean {pic}. | I'm asking about {pic}. | use {pic}. | in {pic}, that is.")
FORMATS = options("answer briefly. | answer with a single word or phrase. | keep it short. | one word, please.")
