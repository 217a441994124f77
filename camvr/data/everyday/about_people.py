"""Relations of people's lives, in the form that `relations` reads."""

TABLE = """
place: {my} current town
= {i} live{s} in {v} | {i} [just/recently] moved to {v} | {i} {am} based in {v} | home for {me} is {v} these days
? where {do} {i} live | which [city/town] {do} {i} live in | where is {my} home | where {am} {i} based
place: {my} birthplace
= {i} was born in {v} | {i} come{s} from {v} | {i} {am} originally from {v} | {v} is where {i} was born
? where was {i} born | where {am} {i} from | where {do} {i} come from originally
name: {my} name
= {i} {am} called {v} | {i} go{es} by {v} | [you can/people] call {me} {v} | {my} name is {v}
? what {am} {i} called | what should you call {me} | what name {do} {i} go by
name: {my} {x}'s name: dog|cat|rabbit|parrot|horse|hamster|goldfish|puppy|kitten|tortoise|boat|robot
= {my} {x} is [called/named] {v} | {i} {have} a {x}. [his/her/its] name is {v} | {i} named the {x} {v}
= {i} {have} a {x} [called/named] {v} | {i} got a {x} last year. we call [him/her/it] {v} | {v} is {my} {x}
? what is {my} {x} called | what is the name of {my} {x} | what {do} {i} call the {x} | who is {my} {x}
name: {my} {x}'s name: doctor|dentist|landlord|manager|tutor|coach|lawyer|flatmate|niece|nephew|godmother|barber
= {my} {x} is [/called /named ]{v} | {v} is {my} {x} | {i} {have} a new {x}. [he/she] is called {v}
? who is {my} {x} | what is {my} {x} called | what was the name of {my} {x}
thing: {my} job
= {i} work{s} as a {v} | {i} {am} a {v} by [trade/profession] | {i} earn{s} a living as a {v}
? what {do} {i} do for [a living/work] | what {do} {i} work as | what is {my} [occupation/profession]
title: {my} employer
= {i} work{s} for {v} | {i} got hired by {v} | {i} joined a company. it is called {v}
? who employs {me} | which [company/firm] {do} {i} work for | who pays {my} salary
title: {my} car
= {i} drive{s} a {v} | {i} bought a car. it's a {v} | {i} get{s} around in an old {v}
? what [/car ]{do} {i} drive | what kind of [car/vehicle] {do} {i} have | which make is {my} car
thing: {my} allergy
= {i} {am} allergic to {v} | {i} {have} an allergy to {v} | {v} gives {me} a rash
? what {am} {i} allergic to | what {do} {i} react badly to | which allergy {do} {i} have
age: {my} age
= {i} {am} {v} years old | {i} [just/recently] turned {v} | {i} had a birthday and {am} now {v}
? how old {am} {i} | what age {am} {i}
date: {my} birthday
= {my} birthday [is/falls] on {v} | {i} get{s} a year older on {v}
? when is {my} birthday | on what day should you wish {me} many happy returns
thing: {my} favourite {x}: colour|food|animal|sport|flower|fruit|season|word|dessert|game|smell|subject
= {my} [favourite/favorite] {x} is {v} | the {x} {i} like{s} best is {v} | no {x} beats {v} for {me}
? which {x} {do} {i} [like best/love most/prefer] | what is {my} [favorite/preferred] {x}
title: {my} favourite {x}: film|band|song|author|restaurant|team|podcast|painter|show|singer
= {my} [favourite/favorite] {x} is {v} | {i} adore{s} one {x} above all. it's {v} | {v} is {my} top {x}
? which {x} {do} {i} [like best/love/prefer] | what is {my} number one {x}
place: {my} holiday destination
= {i} {am} [going/flying/travelling] to {v} [on holiday/next month/soon/this summer] | {i} booked a trip to {v}
= {i} {am} planning a vacation. the destination is {v}
? where {am} {i} [going/travelling/headed/off to] | where is {my} next [trip/vacation]
month: the month of {my} {x}: cruise|wedding|exam|operation|graduation|house move|conference|marathon|road trip
= {my} {x} is in {v} | {i} {have} a {x} coming up. it's in {v} | {v} is the month of {my} {x}
? when is {my} {x} | [in which/what] month is {my} {x}
day: the day of {my} {x}: flight|interview|haircut|piano lesson|check-up|party|driving test|presentation
= {my} {x} is on {v} | {i} {have} a {x} on {v} | on {v} {i} {have} a {x}
? when is {my} {x} | [which/what] day is {my} {x} | when {do} {i} have the {x}
time: the time of {my} {x}: meeting|train|appointment|shift|class|call|rehearsal|ferry|dinner booking
= {my} {x} is at {v} | {i} {have} a {x} at {v} | {i} {have} a {x} tomorrow. it is at {v}
? what time is {my} {x} | when is {my} {x} | at what hour {do} {i} have the {x}
time: {my} waking time
= {i} get{s} up at {v} | {my} alarm rings at {v} | {i} {am} out of bed by {v} every day
? when {do} {i} [wake/get] up | how early {do} {i} rise | what time is {my} alarm
thing: {my} field of study
= {i} {am} studying {v} | {i} {am} doing a degree in {v} | {i} major{s} in {v}
? what {do} {i} study | what is {my} [major/degree in]
title: {my} school
= {i} went to school at {v} | {i} graduated from {v} | {i} attended {v} as a child
? where did {i} go to school | where was {i} educated
title: {my} second language
= {i} speak{s} {v} | {i} {am} fluent in {v} | {i} picked up a language abroad. it's {v}
? [which/what] language {do} {i} [speak/know] | what {am} {i} fluent in
thing: {my} instrument
= {i} play{s} the {v} in a band | {i} practise{s} the {v} every evening | {i} make{s} music on the {v}
? [which/what] instrument {do} {i} play | what {do} {i} make music with
thing: {my} hobby
= {i} {am} really into {v} | {i} spend{s} weekends on {v} | {i} took up {v} to relax
? what {do} {i} do for fun | how {do} {i} spend free time | what pastime {do} {i} enjoy
thing: {my} collection
= {i} collect{s} {v} | {i} {have} a big collection of {v}
? what {do} {i} collect | what is in {my} collection
thing: {my} biggest fear
= {i} {am} [afraid/scared/terrified] of {v} | nothing frightens {me} like {v}
? what {am} {i} [afraid/scared] of | what [scares/frightens] {me} | what is {my} phobia
thing: {my} usual drink
= {i} always drink{s} {v} | {i} start{s} the day with a cup of {v} | {i} usually sip{s} {v}
? what {do} {i} [/usually ]drink | which beverage would you pour {me}
thing: {my} {x}: breakfast|lunch|dinner
= {i} had {v} for {x} | for {x} {i} [ate/cooked/ordered] {v}
? what did {i} [have/eat] for {x} | what was {my} {x}
title: {my} current book
= {i} {am} reading {v} | {i} started a novel. its title is {v} | {i} {am} halfway through a book called {v}
? what {am} {i} reading | which [book/novel] {am} {i} on
title: {my} street
= {my} house is on {v} Street | {i} rent{s} a flat on {v} Road | send {my} post to {v} Avenue
? which [street/road] {am} {i} on | what is {my} address
name: {my} spouse
= {i} {am} married to {v} | {i} tied the knot with {v} | {i} got married. the lucky one is {v}
? who {am} {i} married to | who did {i} marry
number: the number of {my} {x}: cousins|plants|chickens|students|stamps|shoes|books|followers|tickets
= {i} {have} {v} {x} | {i} counted the {x}. there are {v} | at the last count {i} had {v} {x}
? how many {x} {do} {i} have | {i} {have} how many {x}
year: the year {i} {x}: retired|emigrated|left school|learned to swim|quit smoking|opened the shop
= {i} {x} in {v} | it was in {v} that {i} {x} | back in {v} {i} {x}
? [in which/what] year was it that {i} {x} | when was it that {i} {x}
span: the length of {my} {x}: commute|stay|course|break|hike|contract
= {my} {x} [takes/lasts] {v} | {i} {have} a {x} of {v}
? how long is {my} {x} | how much time does {my} {x} take
thing: {my} pet hate
= {i} can't stand {v} | {i} really hate{s} {v} | {v} drives {me} mad
? what {do} {i} [hate/dislike] | what annoys {me}
name: {my} visitor
= {v} is coming to see {me} | {i} {am} expecting a guest. it's {v} | {v} will be staying with {me}
? who is visiting {me} | who {am} {i} expecting
"""
