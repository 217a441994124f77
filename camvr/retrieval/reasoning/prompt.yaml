# The reflective prompt. A file given as --prompt replaces the keys that it has.
#
#   instructions     the task
#   steps            what to write in each part, by its name; a local model is told them only if there are no examples
#   examples         text only, each with a change and the four parts
#   plain, caption   the request without `reflective`, and the first request without `one_stage`
#   look             local: the question that comes with the picture; for a larger model, put {change} in it
#   headings         local: the words that are forced before each part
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

caption: Describe this image in one short sentence, with the colors of the objects.

examples:
  - change: make the bicycle white
    original_description: A courier riding a black bicycle down a city street.
    thoughts: The black bicycle must become a white bicycle.
    reflections: There is now a white bicycle, and still a courier and a city street.
    target_description: A courier riding a white bicycle down a city street.
  - change: take away the straw hat
    original_description: A pink dress, a straw hat and a leather belt on a bed.
    thoughts: The straw hat must go.
    reflections: There is now only a pink dress and a leather belt.
    target_description: A pink dress and a leather belt on a bed.
  - change: lemons instead of pears, and add a candle
    original_description: A bowl of pears and a brown teapot on a shelf.
    thoughts: The pears must become lemons, and a candle must be added.
    reflections: There is now a bowl of lemons and a candle, and still a brown teapot.
    target_description: A bowl of lemons, a brown teapot and a candle on a shelf.

# For a local model only: the question that comes with the picture, and the words that are forced before each part.
look: Describe this image in one short sentence, with the colors of the objects.

headings:
  original_description: "Before:"
  thoughts: "Thoughts:"
  reflections: "Reflections:"
  target_description: "After: now there is"
