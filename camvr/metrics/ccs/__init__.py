"""The Contextual Coherence Score. The CAMVR paper names it and gives no formula; docs/metrics.md gives camvr's."""

from collections.abc import Sequence
from dataclasses import replace

from camvr.data import Prediction
from camvr.metrics.ccs.parts import score_turns
from camvr.metrics.ccs.source import fetch, find_model
from camvr.metrics.measured import Measured, MetricOptions
from camvr.plumbing.errors import InputError

__all__ = ["VERSION", "fetch", "measure", "require"]

VERSION = 1  # of the definition: raise it with any change that moves a score


def require(rows: Sequence[Prediction], options: MetricOptions) -> None:
    if unasked := next((row for row in rows if not row.question.strip()), None):
        raise InputError(
            f"Turn {unasked.turn} of '{unasked.dialogue_id}' has no 'question', and CCS reads each answer with its "
            "question. Add it, or leave ccs out of the metrics."
        )
    source = find_model(options.nli_model)
    from camvr.metrics.ccs.nli import NliJudge

    NliJudge(source)  # damaged weights must show now, not after hours of generation


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    from camvr.metrics.ccs.nli import NliJudge

    source = find_model(options.nli_model)
    judge = NliJudge(source)
    measured, answered = score_turns(rows, judge), sum(not row.reply_failure for row in rows)
    note = (
        f"ccs is camvr's definition (version {VERSION}, judged by {source.name}); the CAMVR paper gives no formula. "
        f"ccs_consistency alone rewards saying nothing: {measured.details['checked_turns']:,} of {answered:,} turns "
        "made a claim and had a caption or an earlier answer to agree with, and the others score 100."
    )
    if judge.cut_pairs:
        note += f" {judge.cut_pairs:,} pairs of sentences were cut to the NLI model's {judge.limit} tokens."
    details = {"version": VERSION, "nli_model": source.name, "nli_revision": source.revision}
    counts = {"nli_pairs": len(judge.known), "cut_pairs": judge.cut_pairs}
    return replace(measured, details={**details, **measured.details, **counts}, note=note)
