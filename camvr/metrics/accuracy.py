"""Whether a short answer is right, and the share of turns that are."""

import re
from collections.abc import Sequence
from statistics import fmean

from camvr.data import Prediction
from camvr.metrics.choices import Option, final_words, is_label, picked_option, read_options, spelled_out
from camvr.metrics.measured import Item, Measured, MetricOptions, scorable
from camvr.metrics.tokens import same_text

FAILED_AS_WRONG = "acc_failed_as_wrong"

_LEAD_IN = re.compile(r"(?i)\s*(\**)(?:(?:the|my) )?(?:(?:correct|final) )?answer(?: is\b:?|\1:|:\1|:)")


def is_correct(row: Prediction) -> bool:
    """The prediction equals a reference; or, among options, it gives a right one and no other."""
    if row.reply_failure:
        return False
    final, options = final_words(row.prediction), read_options(row)
    lead_in = _LEAD_IN.match(final)
    wordings = [row.prediction, final, final[lead_in.end() :]] if lead_in else [row.prediction, final]
    texts = [said for said in wordings if not is_label(said.strip(" ()."), options)]
    if any(same_text(said, reference) for said in texts for reference in row.references):
        return True
    if not options:
        return False
    found = {reference: spelled_out(reference, options) for reference in row.references}
    right = {option for option in found.values() if option}
    if others := tuple(reference for reference, option in found.items() if not option):
        # References that are no option are further wordings of the right one.
        old = right.pop() if len(right) == 1 else Option((), (), None)
        right.add(new := old._replace(texts=old.texts + others))
        options = [*(option for option in options if option != old), new]
    return picked_option(row.prediction, options, row.question) in right


def picks_nothing(row: Prediction) -> bool:
    """Whether the turn is multiple choice, and no one option can be read from its answer."""
    options = read_options(row)
    return bool(options) and picked_option(row.prediction, options, row.question) is None


def chosen_option(row: Prediction) -> str | None:
    """The one choice that the prediction is or names."""
    option = None if row.reply_failure else picked_option(row.prediction, read_options(row), row.question)
    return option.choice if option else None


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    items = [Item(row, is_correct(row)) for row in scorable(rows)]
    failed = [Item(row, False) for row in rows if row.references and row.reply_failure]
    notes, parts, details = [], {}, {}
    if items and failed:
        parts[FAILED_AS_WRONG] = items + failed
        lowest = fmean(item.value for item in items + failed)
        notes.append(f"acc would be {100 * lowest:.1f} if the turns without an answer counted as wrong.")
    wrong = [item.row for item in items if not item.value]
    if unpicked := sum(map(picks_nothing, wrong)):
        total = sum(bool(read_options(item.row)) for item in items)
        details = {"multiple_choice_answers": total, "picked_no_option": unpicked}
        notes.append(f"acc counts as wrong the {unpicked:,} of {total:,} multiple-choice answers that pick no option.")
    if not all(map(read_options, wrong)):
        notes.append(
            "acc needs an answer without choices to equal a reference, apart from case, articles and punctuation."
        )
    return Measured({"acc": items}, parts, details, note=" ".join(notes))
