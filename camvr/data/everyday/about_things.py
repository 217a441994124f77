"""Relations of belongings, plans and photos, in the form that `relations` reads."""

TABLE = """
code: {my} {x}: door code|PIN|locker number|booking reference|postcode|phone number|seat|room number|licence plate
= {my} {x} is {v} | {i} was given {v} as a {x} | {i} got a new {x}. it is {v}
? which {x} {do} {i} have | what did I give as {my} {x}
any: the {x} password: wifi|laptop|email|router|guest|bank
= the password for the {x} is {v} | type {v} to get into the {x} | I changed the {x} password to {v}
? what is the password for the {x} | how do I log in to the {x} | what unlocks the {x}
price: the price of {my} {x}: bike|coat|sofa|ticket|camera|watch|phone|lamp|guitar
= {my} {x} cost {v} | {i} paid {v} for the {x} | {i} bought a {x}. it was {v}
? how much [was/did it cost to get] {my} {x} | what did {i} [pay for/spend on] the {x}
price: {my} {x}: rent|budget|salary|monthly bill|deposit
= {my} {x} [is/comes to] {v} | {i} {have} a {x} of {v}
? how much is {my} {x} | what does {my} {x} come to
thing: the colour of {my} {x}: bike|coat|sofa|front door|suitcase|kitchen|hat|van
= {my} {x} is {v} in colour | {i} {have} a {x}. its color is {v} | {i} chose the shade {v} for the {x}
? what [colour/color] is {my} {x} | which shade is {my} {x}
thing: the place of {my} {x}: keys|passport|glasses|wallet|charger|notebook|spare cash|tools
= {i} [left/put/hid] the {x} [in/under/behind] the {v} | {i} keep{s} the {x} in the {v}
? where did {i} [leave/put] the {x} | where can I find {my} {x} | where should I look for {my} {x}
name: the giver of {my} {x}: ring|scarf|vase|painting|teapot|necklace|clock
= {v} gave {me} the {x} | {my} {x} was a [gift/present] from {v} | {i} got the {x} from {v}
? who gave {me} the {x} | who is {my} {x} from
name: the borrower of {my} {x}: ladder|drill|tent|umbrella|dictionary|trailer
= {i} lent the {x} to {v} | {v} borrowed {my} {x}
? who [has/borrowed] {my} {x} | who did {i} lend the {x} to
thing: {my} errand
= {i} need{s} to buy {v} | {i} ran out of {v} | put {v} on {my} shopping list
? what {do} {i} need [to buy/from the shop] | what is on {my} shopping list
code: {my} parking spot
= {i} parked in bay {v} | {i} left the car in space {v}
? where did {i} park | which [bay/space] is {my} car in
title: {my} hotel
= {i} {am} staying at the {v} | {i} reserved a room at the {v} | {i} found a hotel. it's the {v}
? where {am} {i} [staying/sleeping tonight] | which hotel did {i} [book/pick]
title: the name of {my} {x}: project|blog|shop|company|app|thesis|choir|club
= {my} {x} is [called/named] {v} | {i} started a {x} called {v} | {i} {have} a {x}. the name is {v}
? what is {my} {x} called | what did {i} name the {x}
date: the deadline for the {x}: report|essay|tax return|application|invoice|draft
= the {x} is due on {v} | I have to hand in the {x} by {v} | I am working on the {x}. it must be done by {v}
? when is the {x} due | by when do I need to finish the {x}
place: the venue of the {x}: reunion|concert|workshop|festival|final|ceremony
= the {x} [is/takes place/will be held] in {v} | {v} is hosting the {x} | there is a {x} soon. it's in {v}
? where is the {x} | where does the {x} take place | where do I go for the {x}
name: the winner of the {x}: race|quiz|raffle|election|match|prize
= {v} won the {x} | the {x} went to {v} | we had a {x}. {v} came first
? who won the {x} | who came out on top in the {x}
name: the person in charge of the {x}: catering|music|budget|invitations|garden|website
= {v} is [handling/in charge of/looking after] the {x} | we put {v} on the {x}
? who is [responsible for/doing/in charge of] the {x} | who do I ask about the {x}
thing: the secret ingredient of the {x}: soup|cake|sauce|stew|salad
= the {x} needs a little {v} | I add {v} to the {x} | what makes the {x} special is {v}
? what goes into the {x} | what do I put in the {x}
thing: the material of the {x}: table|roof|jacket|statue|fence|bowl
= the {x} is made [of/from] {v} | they used {v} to make the {x}
? what is the {x} made [of/from] | which material is the {x}
number: the weight of the {x}: parcel|piano|crate|anchor|load
= the {x} weighs {v} kilos | we put the {x} on the scales. it came to {v} kilos
? how many kilos is the {x} | how heavy is the {x}, in kilos
name: the photographer
= {v} [took/shot/snapped] [this/the] [photo/picture] | this [photo/picture/image/one] was taken by {v}
= the [photo/picture] is by {v} | my friend {v} was behind the camera | I like this shot. {v} took it
? who [took/shot] [this/the] [photo/picture] | who was [the photographer/holding the camera] | who is the photo by
place: the location of the photo
= [this/the] [photo/picture/image] was [taken/shot] in {v} | I took this [/photo /picture ]in {v}
= this is from our stay in {v} | we were in {v} when we took this
? where was [this/the] [photo/picture/image] taken | where [was this shot/did I take this] | which place is pictured
year: the year of the photo
= [this/the] [photo/picture] [was taken in/dates from/is from] {v} | I shot this back in {v}
? when was [this/the] [photo/picture] taken | what year is [this/the] [photo/picture] from
title: the title of the picture
= I call this [picture/photo] {v} | the [picture/photo] is titled {v} | let's save this image as {v}
? what is [this/the] [picture/photo] called | what title did I give the [picture/image]
name: the {x}'s name: man|woman|boy|girl|child|animal|bird|person on the left|person on the right|driver|player|baby
= the {x} [/here /in the picture /in this photo ]is [called/named] {v} | [let's call/call/we'll name] the {x} {v}
= [see/do you see] the {x}? that is {v} | the {x} [in the photo/you see] is {v}
? what is the {x} called | who is the {x}[/ in the picture/ in the photo] | what did [I/we] [call/name] the {x}
name: the owner of the {x}: house|truck|bag|cup|field|kite|motorbike|bench
= the {x} [/here /in the picture ]belongs to {v} | {v} owns [the/this/that] {x}
? who owns the {x} | whose {x} is it | who does the {x} belong to
"""

OPEN_TABLE = """
any: {my} {x}
= {my} {x} [is/was/will be/happens to be] {v} | {i} [picked/chose] {v} as a {x} | {i} {have} a {x}. it is {v}
= as for {my} {x}, it's {v} | {v} is {my} {x}
? which {x} {do} {i} have | {my} {x} is what
any: the {x}
= [the/our/today's] {x} is {v} | [set/change] the {x} to {v} | {x}: {v} | {x} = {v} | we settled on {v} for the {x}
= use {v} as the {x} | there is one {x}. it is {v} | the {x} should be {v}
? which {x} [was it/did I mention/did we pick] | what did I give for the {x} | the {x} was what
name: the name of {my} {x}
= {my} {x} is [called/named/known as] {v} | {i} {have} a {x}. [his/her/its] name is {v} | {i} call{s} the {x} {v}
? what is {my} {x} called | what {do} {i} call the {x} | who is {my} {x}
any: the meaning of {x}
= {x} [means/stands for/is short for] {v} | when I say {x}, I mean {v}
? what does {x} [mean/stand for] | what do I mean by {x}
place: the location of the {x}
= the {x} is [in/at/near] {v} | you will find the {x} in {v} | we sent the {x} to {v}
? where is the {x} | where can I find the {x}
number: the number of {x}
= there are {v} {x} | we [ordered/need/counted] {v} {x}
? how many {x} [are there/was it] | what was the count of {x}
thing: the thing {i} {x}
= {i} [often/always/sometimes] {x} {v} | these days {i} {x} {v}
? what {do} {i} {x} | {i} {x} what
"""
