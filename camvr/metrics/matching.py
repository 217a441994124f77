"""Decides whether a short answer is right."""

import re
import unicodedata

from camvr.data import Prediction

_ARTICLES = {"a", "an", "the"}
_NEGATIONS = {"no", "not", "never", "neither", "nor", "cannot", "isnt", "arent", "wasnt", "dont", "doesnt", "cant"}
_WORD = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,:/]\d+)*(?!\w)|\w+")  # a number keeps its sign and its point
_LETTER = re.compile(r"(?:(?i:(?:the )?answer(?: is)?):? *)?\(?([A-Z])[.)]?")


def normalize(text: str) -> str:
    """Lower-case words without punctuation. Articles go too, unless they are all there is."""
    folded = re.sub("['\u2019]", "", unicodedata.normalize("NFKC", text).casefold())
    words = _WORD.findall(folded) or folded.split()
    return " ".join([word for word in words if word not in _ARTICLES] or words)


def _spelled_out(prediction: str, question: str) -> str:
    """The option that a bare letter stands for, where the question lists options a line each as "B. text"."""
    letter = _LETTER.fullmatch(prediction.strip())
    option = letter and re.search(rf"^\(?{letter[1]}[.)] +(.+)$", question, flags=re.MULTILINE)
    return option[1] if option else prediction


def _named(row: Prediction, options: set[str]) -> set[str]:
    """Which of these normalised options the prediction names; none, if it has a negation."""
    rest, named = f" {normalize(_spelled_out(row.prediction, row.question))} ", set()
    # Longest first, so that "white bag" does not also count as "bag".
    for option in sorted(options, key=lambda text: (-len(text), text)):
        if f" {option} " in rest:
            named.add(option)
            rest = rest.replace(f" {option} ", " | ")
    return named if named == {"no"} or _NEGATIONS.isdisjoint(rest.split()) else set()  # "No, it is not." agrees


def is_correct(row: Prediction) -> bool:
    """The prediction equals a reference; or, with `choices`, names right choices only and negates nothing."""
    references = {normalize(reference) for reference in row.references}
    if normalize(row.prediction) in references:
        return True
    named = _named(row, {normalize(choice) for choice in row.choices} | references) if row.choices else set()
    return bool(named) and named <= references


def chosen_option(row: Prediction) -> str | None:
    """The one choice that the prediction is or names."""
    if (spelled := _spelled_out(row.prediction, row.question)) in row.choices:
        return spelled
    options = {normalize(choice): choice for choice in reversed(row.choices)}
    named = {normalize(row.prediction)} & options.keys() or _named(row, set(options))
    return options[named.pop()] if len(named) == 1 else None
