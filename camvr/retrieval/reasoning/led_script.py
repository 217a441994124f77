"""A question as one turn, in whose answer a local model is led from part to part.

The model describes the picture before it meets the change or the examples. A small one that reads them first
describes them instead of the picture.
"""

from collections.abc import Sequence
from typing import NamedTuple

from camvr.retrieval.reasoning.model import Question
from camvr.retrieval.reasoning.prompt_file import Wording
from camvr.retrieval.reasoning.records import ORIGINAL, TARGET
from camvr.retrieval.reasoning.settings import ReasoningSettings


class Lead(NamedTuple):
    """The words that are forced before a part. The model's own description is restated between the pieces."""

    part: str
    pieces: Sequence[str]


class LedScript(NamedTuple):
    user: str
    leads: Sequence[Lead]


def _line(heading: str, text: str) -> str:
    """A heading without a colon opens a sentence, which the text goes on with."""
    return f"{heading} {text if heading.endswith(':') else text[0].lower() + text[1:]}"


def _guidance(wording: Wording, settings: ReasoningSettings, parts: Sequence[str]) -> str:
    """The steps are shown by the examples, and told only where there are none."""
    headings, examples = wording.headings, wording.examples if settings.shows_examples else []
    paragraphs = [wording.instructions if settings.reflective else wording.plain]
    if settings.reflective and not examples:
        paragraphs += [f"{headings[part].partition(':')[0]}: {wording.steps[part]}" for part in parts]
    for example in examples:
        before = [_line(headings[ORIGINAL], example[ORIGINAL])] if settings.original_description else []
        steps = [_line(headings[part], example[part]) for part in parts]
        paragraphs.append("\n".join([*before, f"Change: {example['change']}", *steps]))
    return "\n\n".join(paragraphs)


def led_script(question: Question, wording: Wording, settings: ReasoningSettings) -> LedScript:
    if question.change is None:
        return LedScript(wording.caption, [Lead(ORIGINAL, [""])])
    if settings.one_stage and not settings.reflective:
        return LedScript(f"Change: {question.change}\n{wording.plain}", [Lead(TARGET, [""])])
    first, *rest = parts = [part for part in settings.parts if part != ORIGINAL]
    guidance, before = _guidance(wording, settings, parts), wording.headings[ORIGINAL]
    change = f"Change: {question.change}\n{wording.headings[first]}"
    later = [Lead(part, [wording.headings[part]]) for part in rest]
    if not settings.one_stage:
        return LedScript(guidance, [Lead(first, [f"{before} {question.caption}\n{change}"]), *later])
    if not settings.original_description:
        return LedScript(guidance, [Lead(first, [change]), *later])
    opening = Lead(first, [f"\n{guidance}\n\n{before} ", f"\n{change}"])
    return LedScript(wording.look.replace("{change}", question.change), [Lead(ORIGINAL, [""]), opening, *later])
