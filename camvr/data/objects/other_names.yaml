# Other names for COCO's classes, and kinds of each, by which a question may ask. They are model-written.
person: man, woman, people, guy, lady, child, kid, boy, girl, player, human, men, women, someone, gentleman, teenager,
  toddler, baby, adult, pedestrian, worker, tourist, rider, athlete, fellow, stranger, youngster, spectator, customer,
  friend, mother, father, student, folks, figure, passenger
bicycle: bike, cycle, bicycles, bikes, road bike, pushbike, BMX, tandem, two-wheeler, cruiser bike, racing bike
car: cars, automobile, sedan, vehicle, taxi, SUV, cab, minivan, auto, coupe, jeep, station wagon, motorcar,
  convertible, limousine, saloon, Toyota, Ford
motorcycle: motorbike, scooter, motorcycles, dirt bike, chopper, Harley, Vespa, superbike, motor cycle, Honda
airplane: plane, jet, aircraft, airplanes, planes, aeroplane, jetliner, biplane, fighter jet, Boeing, Airbus, jumbo,
  glider
bus: buses, coach, double decker, shuttle, school bus, omnibus, trolleybus, tour bus, motorcoach
train: trains, locomotive, tram, subway, streetcar, metro, steam engine, carriage, freight train, trolley, express
truck: trucks, lorry, pickup, van, semi, fire engine, trailer, ambulance, tow truck, rig, hauler, camper
boat: boats, ship, sailboat, canoe, ferry, kayak, vessel, dinghy, barge, raft, rowboat, schooner, tugboat, gondola,
  watercraft
traffic light: traffic lights, traffic signal, stoplight, signal, red light, green light, stop light, crossing signal
fire hydrant: hydrant, fireplug, hydrants, water hydrant, standpipe
stop sign: stop signs, road sign, red sign, octagon, traffic sign
parking meter: meter, pay station, parking machine, meters
bench: benches, park bench, garden bench, wooden bench, bleacher
bird: birds, pigeon, seagull, duck, sparrow, goose, parrot, swan, crow, eagle, hen, owl, heron, dove, robin, hawk,
  pelican, fowl
cat: cats, kitten, kitty, tabby, tomcat, pussycat, Siamese, kittens, calico, housecat
dog: dogs, puppy, pup, hound, doggy, canine, poodle, retriever, beagle, bulldog, mutt, collie, spaniel, pooch, husky,
  labrador
horse: horses, pony, stallion, foal, colt, steed, racehorse, mustang, ponies, gelding, equine
sheep: lamb, lambs, ram, ewe, ewes, flock, merino, rams
cow: cows, cattle, bull, calf, heifer, steer, bovine, oxen, calves, dairy cow, livestock
elephant: elephants, pachyderm, tusker, baby elephant, mammoth
bear: bears, grizzly, polar bear, cub, brown bear, black bear, panda
zebra: zebras, striped animal, zebra foal
giraffe: giraffes, tall animal, long-necked animal
backpack: backpacks, rucksack, school bag, bag, daypack, pack, bookbag, haversack
umbrella: umbrellas, parasol, sunshade, brolly, beach umbrella, rain umbrella
handbag: handbags, purse, bag, tote, clutch, pocketbook, shoulder bag, pouch
tie: ties, necktie, bow tie, neckwear, bowtie, neckties
suitcase: suitcases, luggage, baggage, briefcase, carry-on, valise, travel case, duffel
frisbee: Frisbee, disc, flying disc, disk, frisbees, throwing disc
skis: ski, pair of skis, downhill skis, ski gear
snowboard: snowboards, snow board, snowboard deck
sports ball: ball, balls, football, soccer ball, tennis ball, basketball, volleyball, softball, golf ball, rugby ball
kite: kites, parafoil, stunt kite, box kite
baseball bat: bat, bats, club, wooden bat, slugger, softball bat
baseball glove: glove, mitt, catcher's mitt, mitts, gloves, fielder's glove
skateboard: skateboards, skate board, deck, skate
surfboard: surfboards, surf board, bodyboard, paddleboard, shortboard, boogie board
tennis racket: racket, racquet, rackets, tennis racquet, racquets, paddle
bottle: bottles, water bottle, flask, wine bottle, beer, soda, thermos, jug, canteen, decanter, shampoo, container
wine glass: wine glasses, glass of wine, goblet, champagne flute, stemware, chalice, wine, cocktail, wineglass
cup: cups, mug, coffee cup, drink, teacup, coffee, tea, beaker, glass, beverage, juice, latte, espresso
fork: forks, dinner fork, prongs, salad fork
knife: knives, blade, cleaver, dagger, butter knife, cutter, steak knife
spoon: spoons, ladle, teaspoon, tablespoon, scoop, soup spoon
bowl: bowls, dish, soup bowl, salad bowl, ramekin, dishes, colander
banana: bananas, plantain, bunch of bananas, yellow fruit
apple: apples, red apple, green apple, Granny Smith
sandwich: sandwiches, burger, sub, hamburger, cheeseburger, baguette, toastie, hoagie, wrap
orange: oranges, tangerine, citrus, mandarin, clementine, grapefruit
broccoli: piece of broccoli, florets, greens, green vegetable
carrot: carrots, baby carrots, carrot sticks, root vegetable
hot dog: hot dogs, hotdog, sausage, wiener, bratwurst, chili dog
pizza: pizzas, slice of pizza, flatbread, pepperoni pizza, pie
donut: donuts, doughnut, doughnuts, pastry, cruller, fritter
cake: cakes, birthday cake, cupcake, dessert, cheesecake, brownie, muffin, torte, wedding cake, sponge
chair: chairs, seat, stool, armchair, rocker, seats, deckchair, highchair, barstool, seating, lounger
couch: sofa, couches, settee, futon, sectional, divan, sofas
potted plant: plant, plants, houseplant, flowerpot, shrub, cactus, planter, flowers, orchid, bonsai, palm, greenery
bed: beds, mattress, cot, bedding, duvet, crib, quilt, bedspread
dining table: table, tables, dinner table, desk, kitchen table, picnic table, tablecloth
toilet: toilets, loo, commode, WC, latrine, potty, urinal
tv: TV, television, monitor, screen, display, flatscreen, TV set, televisions, monitors
laptop: laptops, computer, notebook computer, PC, netbook, Chromebook, computers
mouse: computer mouse, wireless mouse, mice, trackball
remote: remote control, controller, remotes, clicker, gamepad, TV remote, joystick, zapper
keyboard: keyboards, keys, keypad, computer keyboard
cell phone: phone, mobile phone, smartphone, cellphone, mobile, handset, telephone, phones, flip phone
microwave: microwave oven, microwaves, micro oven
oven: stove, cooker, ovens, range, stovetop, hob, gas stove, grill
sink: sinks, basin, washbowl, kitchen sink, washstand
refrigerator: fridge, freezer, cooler, fridges, minibar
book: books, novel, paperback, textbook, magazine, volume, hardback, dictionary, journal, cookbook
clock: clocks, wall clock, dial, alarm clock, clock face, timer, watch
vase: vases, urn, pottery, flower vase, amphora, pitcher
scissors: pair of scissors, shears, clippers, snips, scissor
teddy bear: teddy, stuffed animal, plush toy, teddy bears, plushie, soft toy, doll, stuffed bear, toy
hair drier: hair dryer, blow dryer, hairdryer, dryer
toothbrush: toothbrushes, brush, electric toothbrush, tooth brush
toaster: toasters, bread toaster
