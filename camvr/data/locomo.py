"""Builds dialogues from LoCoMo (Maharana et al., 2024): long conversations of two people, with questions about them.

Each utterance is a turn, as in "[8 May 2023] Bo: So did I! [shares a photo of a boat]", and each question a probe.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from camvr.data.building import BuildReport, write_counted
from camvr.data.formats.annotations import NOT_MENTIONED, Record, read_nested
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file

UtteranceId = tuple[int, int]  # the session, and the place in it

_UTTERANCE_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})")  # the published evidence has "D:11:26" and "D30:05" too
_SESSION = re.compile(r"session_(\d{1,9})")
_WHEN = re.compile(r"(?P<time>\d{1,2}:\d\d [ap]m) on (?P<day>\d{1,2} \w+),? (?P<year>\d{4})", flags=re.IGNORECASE)

# The numbers of the released file, which are not in the order of the paper's list.
_KINDS = {"1": "multi_hop", "2": "temporal", "3": "open_domain", "4": "single_hop", "5": "adversarial"}
_SPLITS = {"dev": slice(3), "test": slice(3, None), "all": slice(None)}
_SYSTEM = (
    "{} and {} are talking, and each line has its date. Answer the question from their conversation, in a few words. "
    'If it does not say, answer "{}".'
)
_COUNTS = (
    "utterances",
    "questions",
    *_KINDS.values(),
    "left_out_for_answer",  # the audit found the answer wrong
    "left_out_for_citation",  # it found the evidence wrong
    "evidence_mended",  # ids that are joined ("D8:6; D9:17"), misspelt or repeated are read as they were meant
    "evidence_ids_not_found",  # they name no utterance, and the question keeps its others
    "without_evidence",  # the question stays, with no `depends_on`
    "short_answers_added",  # the part of an open-domain answer before its semicolon is the first reference
    "adversarial_with_answer",  # the published `answer` is a further reference
    "asked_again",  # a question that its conversation has twice is asked twice
)


def _utterance_text(utterance: Record) -> str:
    if not str(utterance.values.get("blip_caption") or "").strip():
        return utterance.line("text")
    picture = f"[shares {utterance.line('blip_caption')}]"
    return f"{utterance.line('text')} {picture}" if str(utterance.values.get("text") or "").strip() else picture


def _session(conversation: Record, key: str) -> Iterator[tuple[Record, Turn]]:
    if not (when := _WHEN.fullmatch(conversation.line(f"{key}_date_time"))):
        raise conversation.error(f"{key}_date_time", "written as in '1:56 pm on 8 May, 2023'")
    date = f"{when['day']} {when['year']}"
    for place, utterance in enumerate(conversation.children(key)):
        stamp = date if place else f"{date}, {when['time']}"
        text = f"[{stamp}] {utterance.line('speaker')}: {_utterance_text(utterance)}"
        yield utterance, Turn(text, extra={"dia_id": utterance.text("dia_id")})


def _utterance_turns(conversation: Record) -> dict[UtteranceId, Turn]:
    """In the order said. None has an answer, since both speakers are people."""
    sessions = sorted((int(found[1]), key) for key in conversation.values if (found := _SESSION.fullmatch(key)))
    turns: dict[UtteranceId, Turn] = {}
    for _, key in sessions:
        for utterance, turn in _session(conversation, key):
            if not (found := _UTTERANCE_ID.fullmatch(utterance.text("dia_id"))):
                raise utterance.error("dia_id", "written as in 'D1:3'")
            if turns.setdefault((int(found[1]), int(found[2])), turn) is not turn:
                raise utterance.error("dia_id", "different from every other in the conversation")
    if not turns:
        raise conversation.error("session_1", "a list of utterances")
    return turns


def _evidence(question: Record, numbers: Mapping[UtteranceId, int], counts: Counter[str]) -> list[int]:
    """The turns that it cites."""
    written = question.lines("evidence")
    words = [word for text in written for word in re.findall(r"[^\s;,]+", text)]
    matches = [_UTTERANCE_ID.fullmatch(word) for word in words]
    ids = [(int(found[1]), int(found[2])) for found in matches if found]
    known = [cited for cited in ids if cited in numbers]
    respelt = any(found and found[0] != f"D{int(found[1])}:{int(found[2])}" for found in matches)
    counts["evidence_mended"] += respelt or words != written or len(set(ids)) < len(ids)
    counts["evidence_ids_not_found"] += len(words) - len(known)
    counts["without_evidence"] += not known
    return sorted({numbers[cited] for cited in known})


def _probe(question: Record, question_id: str, numbers: Mapping[UtteranceId, int], counts: Counter[str]) -> Turn:
    """`numbers` has each utterance's turn. What departs from the published question is added to `counts`."""
    if not (kind := _KINDS.get(question.id("category"))):
        raise question.error("category", "a number from 1 to 5")
    counts[kind] += 1
    text, cited = question.line("question"), _evidence(question, numbers, counts)
    if kind == "adversarial":
        # What it cites is the lure: mostly the same thing, said of the other speaker.
        # The published `adversarial_answer` is the trap, so it is no reference.
        published = [question.line("answer")] if question.has("answer") else []
        counts["adversarial_with_answer"] += len(published)
        extra = {"question_id": question_id, "lure_turns": cited}
        return Turn(text, [*NOT_MENTIONED, *published], kind=kind, extra=extra, probe=True)
    answers = [question.line("answer")]
    # The official scorer reads "No; she is adopting" as far as the semicolon.
    if kind == "open_domain" and (short := answers[0].partition(";")[0].strip()) not in ("", answers[0]):
        answers.insert(0, short)
        counts["short_answers_added"] += 1
    return Turn(text, answers, depends_on=cited, kind=kind, extra={"question_id": question_id}, probe=True)


def _questions(sample: Record, place: int) -> dict[str, Record]:
    """By the audit's ids, which count from 0."""
    return {f"locomo_{place}_qa{index}": question for index, question in enumerate(sample.children("qa"))}


def _audited(path: Path, samples: Sequence[Record]) -> dict[str, str]:
    """For each question of the audit, the count that it is left out under."""
    questions = {key: item for place, sample in enumerate(samples) for key, item in _questions(sample, place).items()}
    reasons = {}
    for error in read_nested(path, "question_id", "Give --errors the errors.json of the LoCoMo audit."):
        question = questions.get(key := error.text("question_id"))
        if question is None or question.line("question") != error.line("question"):
            raise InputError(
                f"{error.where}: the annotations do not have {error.line('question')!r:.80} as {key}. "
                "The audit is of the whole locomo10.json, in its published order."
            )
        is_citation = error.values.get("error_type") == "WRONG_CITATION"
        reasons[key] = "left_out_for_citation" if is_citation else "left_out_for_answer"
    return reasons


def _dialogue(sample: Record, place: int, audited: Mapping[str, str], counts: Counter[str]) -> Dialogue:
    conversation = sample.child("conversation")
    said = _utterance_turns(conversation)
    numbers = {utterance: number for number, utterance in enumerate(said, start=1)}
    questions = _questions(sample, place)
    probes = [_probe(question, key, numbers, counts) for key, question in questions.items() if key not in audited]
    counts.update(audited[key] for key in questions if key in audited)
    counts.update(utterances=len(said), questions=len(probes))
    counts["asked_again"] += len(probes) - len({turn.question for turn in probes})
    system = _SYSTEM.format(conversation.line("speaker_a"), conversation.line("speaker_b"), NOT_MENTIONED[0])
    return Dialogue(sample.id("sample_id"), [*said.values(), *probes], system=system)


def build_locomo(
    annotations: StrPath, out: StrPath, *, split: str = "all", errors: StrPath | None = None
) -> BuildReport:
    """Write each conversation of a split, followed by its questions as probes, to the new file `out`."""
    if split not in _SPLITS:
        raise InputError(f"--split is {split!r}, and must be one of {', '.join(_SPLITS)}.")
    require_new_file(Path(out))
    samples = read_nested(Path(annotations), "conversation", "Give --annotations LoCoMo's locomo10.json.")
    seen: dict[str, Record] = {}
    for sample in samples:
        if seen.setdefault(sample.id("sample_id"), sample) is not sample:
            raise sample.error("sample_id", "different from every other in the file")
    if not (places := range(len(samples))[_SPLITS[split]]):
        raise InputError(
            f"{annotations}: holds {len(samples)} conversations, which leaves none for --split {split}. "
            "The first three are dev, and the others are test."
        )
    audited = {} if errors is None else _audited(Path(errors), samples)
    counts = Counter(dict.fromkeys(_COUNTS, 0))
    dialogues = (_dialogue(samples[place], place, audited, counts) for place in places)
    return write_counted(Path(out), dialogues, len(places), counts, ())
