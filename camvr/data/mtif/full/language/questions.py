"""Wordings of the questions. The last two of each are the test split's."""

from camvr.data.mtif.full.language.statements import wordings

QUESTIONS = {
    "ask_color": wordings(
        "what color is {a}? | tell me the color of {a}. | which color does {a} have? | name the color of {a}. |"
        "what is the color of {a}? | can you say what color {a} is? | which color would you call {a}? |"
        "give me the color that {a} has."
    ),
    "ask_shape": wordings(
        "what shape is {a}? | tell me the shape of {a}. | which shape does {a} have? | name the shape of {a}. |"
        "what is the shape of {a}? | can you say what shape {a} is? | what form does {a} take? |"
        "give me the shape that {a} has."
    ),
    "ask_category": wordings(
        "what kind of thing is {a}? | tell me what {a} is. | what is {a}? | what type of object is {a}? |"
        "can you say what {a} is? | what sort of thing is {a}? | which category does {a} belong to?"
    ),
    "ask_cell": wordings(
        "where in the grid is {a}? | which cell of the grid is {a} in? | tell me where {a} is in the grid. |"
        "what is the grid position of {a}? | in which part of the grid is {a}? | whereabouts in the grid is {a}? |"
        "name the grid cell that holds {a}."
    ),
    "ask_relation": wordings(
        "is {a} {value} {b}? | would you say that {a} is {value} {b}? | is it true that {a} is {value} {b}? |"
        "does {a} appear {value} {b}? | tell me whether {a} is {value} {b}. | yes or no: is {a} {value} {b}? |"
        "am I right that {a} is {value} {b}? | can {a} be found {value} {b}?"
    ),
    "ask_present": wordings(
        "is {a} still there? | is {a} still in the scene? | does the scene still contain {a}? | does {a} remain? |"
        "do we still have {a}? | is {a} still present? | would I still find {a}?"
    ),
    "ask_count": wordings(
        "how many {a} are there? | count the {a}. | what is the number of {a}? | how many {a} does the scene have? |"
        "tell me how many {a} there are. | how many {a} can be counted? | give me the total number of {a}."
    ),
    "ask_selected": wordings(
        "how many objects are selected? | count the selected objects. | how many objects does the selection hold? |"
        "how many are in the selection? | tell me the number of selected objects. |"
        "what is the number of objects in the selection? | how many items remain selected?"
    ),
    "ask_valid": wordings(
        "was the last attempt a valid step? | could the last attempt be carried out? | did the last attempt work? |"
        "was the step that you last tried possible? | did that attempt succeed? |"
        "was the most recent attempt something you could do? | was there anything to remove in that attempt?"
    ),
    "ask_fact": wordings(
        "what did I say {key} is? | remind me of {key}. | tell me {key} again. | what did I give as {key}? |"
        "please repeat {key}. | what do you have down as {key}? | I forget {key}; please tell me. |"
        "going by what I told you, name {key}."
    ),
}
# What is put before a question about imagined edits, or about the picture before this one.
FRAMES = {
    "edits": wordings(
        "With the edits in mind, | As things stand now, | After all that, | Once that is done, | At this point, |"
        "Given the changes so far, | In the scene as we imagine it,"
    ),
    "previous": wordings(
        "In the previous picture, | Back in the picture before this one, | Thinking of the previous image, |"
        "About the picture before this one: | Going back to the previous picture, |"
        "In the image that came just before this one, | As for the preceding picture,"
    ),
}
