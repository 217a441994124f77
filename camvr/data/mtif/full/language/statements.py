"""Wordings of the steps that ask nothing. The last two of each are the test split's."""


def wordings(text: str) -> tuple[str, ...]:
    return tuple(wording.strip() for wording in text.split("|"))


# {a} and {b} are objects, {all} is all of a step's objects or values, {key} its first value, and {value} its last.
STATEMENTS = {
    "name": wordings(
        "Call {a} {value}. | Let's name {a} {value}. | {value} is my name for {a}. | I will refer to {a} as {value}. |"
        "Give {a} the name {value}. | When I say {value}, I mean {a}. | Label {a} as {value}. |"
        "Let {a} go by {value}. | I am nicknaming {a} {value}."
    ),
    "point": wordings(
        "Look at {a}. | Focus on {a}. | Find {a}. | Take a look at {a}. | Let's talk about {a}. | Consider {a}. |"
        "Turn your attention to {a}. | I am pointing at {a}."
    ),
    "select": wordings(
        "Select {all}, and nothing else. | Start a new selection with {all}. | Make {all} the selection. |"
        "Clear any selection, then select {all}. | The selection is now {all}. | Set the selection to {all}. |"
        "Begin a fresh selection that holds {all}. | Let the selection consist of {all}."
    ),
    "keep": wordings(
        "Keep only those that are {a} selected. | Narrow the selection to those that are {a}. |"
        "Filter the selection down to the ones that are {a}. | Only the ones that are {a} stay selected. |"
        "Limit the selection to any that are {a}. | Restrict the selection to those that are {a}. |"
        "Of the selected objects, hold on to just the ones that are {a}."
    ),
    "drop": wordings(
        "Deselect the ones that are {a}. | Drop any that are {a} from the selection. |"
        "Leave those that are {a} out of the selection. | Any that are {a} are no longer selected. |"
        "Unselect those that are {a}. | Exclude the ones that are {a} from the selection. |"
        "The selection should lose any that are {a}."
    ),
    "paint": wordings(
        "Paint {a} {value}. | Imagine that {a} turns {value}. | Change the color of {a} to {value}. |"
        "Make {a} {value}. | Suppose we color {a} {value}. | Use {value} to repaint {a}. |"
        "Give {a} a coat of {value} paint. | Pretend that {a} has been dyed {value}."
    ),
    "swap": wordings(
        "Swap {a} and {b}. | Imagine that {a} and {b} trade places. | Exchange the positions of {a} and {b}. |"
        "Let {a} change places with {b}. | Move {a} and {b} into each other's spots. | Switch {a} with {b}. |"
        "Pretend that {a} and {b} have swapped spots. | Have {a} and {b} take each other's place."
    ),
    "move": wordings(
        "Move {a} to the empty spot. | Imagine that {a} slides into the free space. | Put {a} in the empty cell. |"
        "Shift {a} to the vacant spot. | Suppose {a} moves to the one free cell. |"
        "Fill the gap in the grid by moving {a} there. | Relocate {a} to the unoccupied cell."
    ),
    "remove": wordings(
        "Remove {a}. | Imagine that {a} is gone. | Take {a} away. | Delete {a}. | Suppose {a} disappears. |"
        "Erase {a} from the scene. | Get rid of {a}. | Pretend that {a} has vanished."
    ),
    "attempt": wordings(
        "Try to remove {a}. | Attempt to take {a} away. | Try deleting {a}, without saying whether it works. |"
        "Make an attempt to erase {a}. | Try to take {a} out of the scene. | Try getting rid of {a}. |"
        "Your next attempt is to clear {a} away."
    ),
    "correct_paint": wordings(
        "Sorry, that paint should have been {value}. | Correction: the paint I meant was {value}. |"
        "I named the wrong paint; use {value} instead. | Actually, make that last paint job {value}. |"
        "Wait, I wanted {value} paint on that object instead. | My mistake, the new color was meant to be {value}. |"
        "On second thought, that object gets {value} paint instead."
    ),
    "correct_removal": wordings(
        "Sorry, I removed the wrong object; it should have been {a}. | Correction: the one to remove was {a}. |"
        "Actually, put the removed object back and remove {a} instead. | Wait, I meant to delete {a} instead. |"
        "That removal was a slip; restore the object and take {a} away. |"
        "My mistake, the object that had to go was {a} instead. | On second thought, {a} goes and the other returns."
    ),
    "undo": wordings(
        "Undo the last edit. | Take back the latest change to the scene. | Go back one edit. | Undo one change. |"
        "Revert the most recent edit that still stands. | Step back by one edit. |"
        "Cancel the newest change that is still in effect. | Roll the scene back by one change."
    ),
    "reset": wordings(
        "Put everything back as pictured. | Forget all the edits. | Return to the picture as it is shown. |"
        "Reset the scene. | Drop all the imagined changes. | Restore the scene to how it really looks. |"
        "Discard every change made so far."
    ),
    "fact": wordings(
        "{key} is {value}. | Remember that {key} is {value}. | For the record, {value} is {key}. |"
        "Please note {key}: {value}. | As for {key}, that is {value}. | You should know that {key} is {value}. |"
        "Keep in mind that {value} is {key}. | In case it comes up, {key} happens to be {value}."
    ),
    "correct_fact": wordings(
        "Sorry, {key} is actually {value}. | Correction: {key} is {value}. | I got {key} wrong; it is {value}. |"
        "Please update {key} to {value}. | I misspoke earlier, as {value} is really {key}. |"
        "Scratch what I said about {key}; the right answer is {value}. | My mistake, {key} should be {value}."
    ),
    "rule_before": wordings(
        'From now on, start your answer with "{value}" whenever I ask {key}. |'
        'New rule: when I ask {key}, say "{value}" before the answer. |'
        'Until I say otherwise, put "{value}" in front of your answer if I ask {key}. |'
        'Whenever I ask {key}, begin with the word "{value}". | If I ask {key} from here on, say "{value}" first. |'
        'Going forward, open your reply with "{value}" each time I ask {key}. |'
        'Make it a rule to lead with "{value}" any time I ask {key}.'
    ),
    "rule_after": wordings(
        'From now on, end your answer with "{value}" whenever I ask {key}. |'
        'New rule: when I ask {key}, say "{value}" after the answer. |'
        'Until I say otherwise, add "{value}" to the end of your answer if I ask {key}. |'
        'Whenever I ask {key}, finish with the word "{value}". | If I ask {key} from here on, say "{value}" last. |'
        'Going forward, close your reply with "{value}" each time I ask {key}. |'
        'Make it a rule to sign off with "{value}" any time I ask {key}.'
    ),
    "lift_rule": wordings(
        "You can drop the extra word now. | That rule about answers no longer applies. | Answer normally again. |"
        "Forget the rule about the extra word. | Go back to plain answers. | The answering rule is lifted. |"
        "There is no need to add a word to your answers anymore."
    ),
    "show": wordings(
        "Here is a new picture. | Now look at this picture instead. | Let's switch to this picture. |"
        "This is the next picture. | I have another picture for you. | We are moving on to this image. |"
        "Take this image in place of the last one."
    ),
    "remark color": wordings(
        "I saw a kite in {all} today. | The shop was out of {all} wool. | A friend of mine always wears {all}. |"
        "Our team plays in {all}. | I once had a scarf in {all}. | The café next door is decorated in {all}. |"
        "This season's coats come in {all}."
    ),
    "remark thing": wordings(
        "I also noticed {all}. | I have nothing to say about {all} just now. | A friend asked me about {all}. |"
        "I glanced at {all} too. | I was just thinking about {all}. | Somebody commented on {all}. |"
        "I keep staring at {all}."
    ),
    "remark": wordings(
        "A friend mentioned {all}. | I came across {all} in a magazine. | Someone on the radio brought up {all}. |"
        "I overheard something about {all}. | An old note of mine lists {all}. | I read about {all} yesterday. |"
        "A stranger was going on about {all}. | I had a dream about {all}."
    ),
}
