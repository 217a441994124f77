"""A question as a dialogue in which a local model is led from part to part."""

from collections.abc import Sequence
from typing import NamedTuple

from camvr.retrieval.reasoning.chat_request import user_text
from camvr.retrieval.reasoning.model import Question
from camvr.retrieval.reasoning.prompt_file import Wording
from camvr.retrieval.reasoning.records import ORIGINAL
from camvr.retrieval.reasoning.settings import ReasoningSettings


class LedScript(NamedTuple):
    history: Sequence[tuple[str, str]]  # the examples, as earlier turns
    user: str
    leads: Sequence[tuple[str, str]]  # each part, with the words that are forced before it


def _leads(wording: Wording, parts: Sequence[str], change: str) -> list[tuple[str, str]]:
    return [(part, wording.leads[part].replace("{change}", change)) for part in parts]


def led_script(question: Question, wording: Wording, settings: ReasoningSettings) -> LedScript:
    if question.change is None:
        return LedScript([], wording.caption, [(ORIGINAL, "")])
    asked, answered = [], []
    for example in wording.examples if settings.shows_examples else []:
        asked.append(user_text(example["change"], None if settings.one_stage else example[ORIGINAL]))
        leads = _leads(wording, settings.parts, example["change"])
        answered.append("\n".join(f"{lead} {example[part]}" for part, lead in leads))
    asked.append(user_text(question.change, question.caption))
    asked[0] = f"{wording.instructions if settings.reflective else wording.plain}\n{asked[0]}"
    history = list(zip(asked[:-1], answered, strict=True))
    return LedScript(history, asked[-1], _leads(wording, settings.parts, question.change))
