"""A backbone on this machine. A small one cannot be trusted with JSON, so it is led through the parts."""

import hashlib
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch

from camvr.backbones import Backbone, Prompt, load_backbone
from camvr.backbones.loading import open_source, resolve_dtype
from camvr.backbones.prompt import Thread
from camvr.decoding.batch import Answer, Decoding
from camvr.decoding.image_cache import ImageCache
from camvr.dialogue.features import ImageFeatures
from camvr.retrieval.reasoning.prompt import Wording
from camvr.retrieval.reasoning.records import ORIGINAL, TARGET, Limits, Question, ReasoningSettings, Reply

MAX_TOKENS = 64

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b(Mr|Ms|Dr|St))(?<!\bMrs)[.!?][\"')]?$")


class Lead(NamedTuple):
    """The words that are forced before a part. The model's own description is restated between the pieces."""

    part: str
    pieces: Sequence[str]


class Written(NamedTuple):
    ids: list[int]
    is_whole: bool  # False if the limit ended it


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
    """A question as one turn, in whose answer the model is led from part to part.

    Unlike the paper's prompt, this has it describe the picture before it meets the change or the examples. A small
    model that reads them first describes them instead of the picture.
    """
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


def _folder_stamp(folder: Path) -> str:
    """Changes when a model is saved anew, and does not read its gigabytes."""
    files = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*.*"))
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def lead_ids(backbone: Backbone, lead: str, *, is_first: bool) -> list[int]:
    """The words that open an answer, or a new line of it."""
    plain_ids = backbone.format.plain_ids
    if is_first:
        return plain_ids(backbone.answer_prefix + lead) if lead else []
    # Llama's tokenizer puts a space at the start of a text, so the lead is read after a word.
    return plain_ids(f"a\n{lead}")[len(plain_ids("a")) :]


def _continued(prompts: Sequence[Prompt], more: Sequence[list[int]]) -> list[Prompt]:
    return [replace(prompt, begun=[*prompt.begun, *ids]) for prompt, ids in zip(prompts, more, strict=True)]


class LocalModel:
    def __init__(
        self,
        name: str,
        wording: Wording,
        settings: ReasoningSettings,
        limits: Limits,
        *,
        dtype: str,
        feature_cache: Path | None,
    ) -> None:
        self.source = open_source(name)
        self.wording, self.settings, self.feature_cache = wording, settings, feature_cache
        self.max_tokens, self.batch_size = limits.max_tokens or MAX_TOKENS, limits.batch_size
        self.dtype = resolve_dtype(dtype, on_gpu=torch.cuda.is_available())
        self._kept = ImageCache(sys.maxsize)  # which holds a batch's keys and values only while its prompts live
        self._opening = Thread()  # of the instructions and examples with which every text-only prompt starts
        folder = Path(self.source.name)
        self._revision = _folder_stamp(folder) if folder.is_dir() else self.source.revision

    def identity(self) -> dict[str, Any]:
        dtype = str(self.dtype).removeprefix("torch.")
        # The limit also ends the earlier parts, and so shapes replies that it does not cut off.
        own = {"model": self.source.name, "revision": self._revision, "dtype": dtype, "max_tokens": self.max_tokens}
        # Replies that were stored without this key answered a prompt with stray spaces.
        return own | ({"spacing": "original"} if self.source.config.get("model_type") == "llava" else {})

    def script(self, question: Question) -> LedScript:
        return led_script(question, self.wording, self.settings)

    @cached_property
    def backbone(self) -> Backbone:
        placement: dict[str, Any] = {"device_map": "auto"} if torch.cuda.is_available() else {}
        return load_backbone(self.source.name, dtype=self.dtype, revision=self.source.revision, **placement).eval()

    @cached_property
    def _features(self) -> ImageFeatures:
        features = ImageFeatures(self.backbone)
        if self.feature_cache is not None:
            features.cache(self.feature_cache)
        return features

    def answer(self, questions: Sequence[Question], deliver: Callable[[int, Reply], None]) -> None:
        # Queries about one picture share a batch, and so its encoding.
        order = sorted(range(len(questions)), key=lambda index: questions[index].picture_digest or "")
        for start in range(0, len(order), self.batch_size):
            batch = order[start : start + self.batch_size]
            for index, reply in zip(batch, self._lead([questions[index] for index in batch]), strict=True):
                deliver(index, reply)
        self._kept.clear()

    def prompts(self, questions: Sequence[Question]) -> list[Prompt]:
        pictures = {question.picture_digest: question.picture for question in questions if question.picture}
        grids = {digest: [self._features(picture())] for digest, picture in pictures.items()}
        return [Prompt(self.script(one).user, grids=grids.get(one.picture_digest, ())) for one in questions]

    def is_over(self, ids: list[int], following: int) -> bool:
        """A part is one sentence: left to go on, a small model wanders or repeats itself."""
        backbone = self.backbone
        text, longer = backbone.decode(ids), backbone.tokenizer.decode([*ids, following], skip_special_tokens=True)
        added = longer.lstrip()[len(text) :]
        return bool(text) and (
            added.lstrip(" ").startswith("\n") or bool(_SENTENCE_END.search(text) and added[:1] == " ")
        )

    def _threads(self, prompts: Sequence[Prompt]) -> list[Prompt]:
        """Each with a thread of its own, which starts from the keys and values of the text that they share."""
        own = [replace(prompt, thread=Thread()) for prompt in prompts]
        if not prompts[0].grids:
            self._write([replace(prompts[0], thread=self._opening)], 0)
            if opening := self._kept.last_turn(self._opening):
                for prompt in own:
                    self._kept.keep_turn(prompt.thread, *opening)
        return own

    def _write(self, prompts: Sequence[Prompt], most: int) -> list[Written]:
        decoding = Decoding(self.backbone, self._kept)
        # One token more shows whether the sentence would have gone on.
        answers = [decoding.add(prompt, Answer(most + 1, ends=self.is_over)) for prompt in prompts]
        decoding.finish()
        return [Written(answer.ids[:most], answer.is_whole) for answer in answers]

    def _lead(self, questions: Sequence[Question]) -> list[Reply]:
        """Eq. 1 in one pass: the keys and values are kept from each part to the next."""
        prompts = self._threads(self.prompts(questions))
        rows: list[dict[str, Written]] = [{} for _ in questions]
        for leads in zip(*(self.script(question).leads for question in questions), strict=True):
            descriptions = [self.backbone.decode(row[ORIGINAL].ids) if ORIGINAL in row else "" for row in rows]
            texts = [description.join(lead.pieces) for description, lead in zip(descriptions, leads, strict=True)]
            prompts = _continued(prompts, [lead_ids(self.backbone, text, is_first=not rows[0]) for text in texts])
            written = self._write(prompts, self.max_tokens)
            prompts = _continued(prompts, [one.ids for one in written])
            for row, one in zip(rows, written, strict=True):
                row[leads[0].part] = one
        return [self._reply(row) for row in rows]

    def _reply(self, row: dict[str, Written]) -> Reply:
        parts = {part: self.backbone.decode(written.ids) for part, written in row.items()}
        text = "\n".join(f"{self.wording.headings[part]} {words}" for part, words in parts.items())
        cut = [part for part, written in row.items() if not written.is_whole]
        detail = f"The limit of {self.max_tokens} tokens cut off {', '.join(cut)}. Raise --reply_tokens."
        failure = "cut_off" if [*row][-1] in cut else None
        return Reply(text, parts, failure, detail if cut else None, self.max_tokens)
