# The reflective prompt. A file given as --prompt replaces the keys that it has; docs/reasoners.md describes them.
format_version: 1

instructions: >-
  You help someone search a collection of pictures. They show you a picture and say how the one they want differs
  from it. Work out what the wanted picture shows: apply the change, and keep what the change leaves alone.

steps:
  original_description: >-
    Say what the given picture shows. Be exact about whatever the change touches, such as kind, number, colour and
    place, and pass over what has no bearing on it.
  thoughts: >-
    Say what the person is after, including what they take for granted, and which things in the picture that affects.
  reflections: >-
    Check your thoughts against the picture and the wording of the change. Drop any guess that neither supports, and
    settle what must differ and what must stay for the scene to make sense.
  target_description: >-
    Write a caption of the wanted picture, in one sentence of at most 30 words. Name only what can be seen in it:
    nothing that was taken away, and no comparison with the given picture.

plain: Describe in one sentence how the picture looks after the change.

caption: Describe this picture in one sentence.

examples:
  - change: have it parked on a beach, with no rider
    original_description: A courier rides a black bicycle with a wicker basket down a city street.
    thoughts: The street becomes a beach, and the courier goes away.
    reflections: The black bicycle and its wicker basket stay, and it now stands still.
    target_description: A black bicycle with a wicker basket parked on a beach.
  - change: swap the pears for lemons
    original_description: A glass bowl of pears stands next to a teapot on a wooden shelf.
    thoughts: The pears become lemons.
    reflections: The glass bowl, the teapot and the wooden shelf stay.
    target_description: A glass bowl of lemons stands next to a teapot on a wooden shelf.
  - change: is grey and has long sleeves
    original_description: A pink linen dress with short sleeves and a leather belt.
    thoughts: The pink becomes grey, and the short sleeves become long sleeves.
    reflections: The linen dress and the leather belt stay.
    target_description: A grey linen dress with long sleeves and a leather belt.

# For a local model only: the words that are put in its mouth before each part.
leads:
  original_description: "Original description:"
  thoughts: "Thoughts:"
  reflections: "Reflections:"
  target_description: "Target description:"
