"""Ways to say a thing about any topic. The wordings are model-written."""

from camvr.data.everyday.templates import options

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
