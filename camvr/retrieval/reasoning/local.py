"""A backbone on this machine. A small one cannot be trusted with JSON, so it is led through the parts."""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from camvr.backbones import Backbone, Exchange, Prompt, load_backbone
from camvr.backbones.loading import open_source, resolve_dtype
from camvr.dialogue.features import ImageFeatures
from camvr.retrieval.reasoning.decoding import Continuation, Prefix, Written
from camvr.retrieval.reasoning.led_script import LedScript, led_script
from camvr.retrieval.reasoning.model import Question, Reply
from camvr.retrieval.reasoning.prompt_file import Wording
from camvr.retrieval.reasoning.settings import Limits, ReasoningSettings

MAX_TOKENS = 64

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b(Mr|Ms|Dr|St))(?<!\bMrs)[.!?][\"')]?$")


def _folder_stamp(folder: Path) -> str:
    """Changes when a model is saved anew, and does not read its gigabytes."""
    files = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*.*"))
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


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
        folder = Path(self.source.name)
        self._revision = _folder_stamp(folder) if folder.is_dir() else self.source.revision

    def identity(self) -> dict[str, Any]:
        dtype = str(self.dtype).removeprefix("torch.")
        # The limit also ends the earlier parts, and so shapes replies that it does not cut off.
        return {"model": self.source.name, "revision": self._revision, "dtype": dtype, "max_tokens": self.max_tokens}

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

    @cached_property
    def _prefix(self) -> Prefix:
        return Prefix(self.backbone)

    def answer(self, questions: Sequence[Question], deliver: Callable[[int, Reply], None]) -> None:
        # Queries about one picture share a batch, and so its encoding.
        order = sorted(range(len(questions)), key=lambda index: questions[index].picture_digest or "")
        for start in range(0, len(order), self.batch_size):
            batch = order[start : start + self.batch_size]
            for index, reply in zip(batch, self._lead([questions[index] for index in batch]), strict=True):
                deliver(index, reply)

    def prompts(self, questions: Sequence[Question]) -> list[Prompt]:
        pictures = {question.picture_digest: question.picture for question in questions if question.picture}
        grids = {digest: [self._features(picture())] for digest, picture in pictures.items()}
        return [
            Prompt(script.user, [Exchange(*turn) for turn in script.history], grids.get(question.picture_digest, ()))
            for question, script in zip(questions, map(self.script, questions), strict=True)
        ]

    def lead_ids(self, lead: str, *, is_first: bool) -> list[int]:
        plain_ids = self.backbone.format.plain_ids
        if is_first:
            return plain_ids(self.backbone.answer_prefix + lead) if lead else []
        # Llama's tokenizer puts a space at the start of a text, so the lead is read after a word.
        return plain_ids(f"a\n{lead}")[len(plain_ids("a")) :]

    def is_over(self, ids: list[int], following: int) -> bool:
        """A part is one sentence: left to go on, a small model wanders or repeats itself."""
        backbone = self.backbone
        if following in (backbone.end_of_turn_id, *backbone.other_stop_ids):
            return True
        text, longer = backbone.decode(ids), backbone.tokenizer.decode([*ids, following], skip_special_tokens=True)
        added = longer.lstrip()[len(text) :]
        return bool(text) and (
            added.lstrip(" ").startswith("\n") or bool(_SENTENCE_END.search(text) and added[:1] == " ")
        )

    @torch.no_grad()
    def _lead(self, questions: Sequence[Question]) -> list[Reply]:
        scripts, steps = [self.script(question) for question in questions], []
        continuation = Continuation(self.backbone, self.prompts(questions), self._prefix)
        for leads in zip(*(script.leads for script in scripts), strict=True):
            continuation.give([self.lead_ids(lead, is_first=not steps) for _, lead in leads])
            steps.append(continuation.write(self.is_over, self.max_tokens))
        return [self._reply(script, written) for script, *written in zip(scripts, *steps, strict=True)]

    def _reply(self, script: LedScript, written: Sequence[Written]) -> Reply:
        steps = [(part, lead, piece) for (part, lead), piece in zip(script.leads, written, strict=True)]
        parts = {part: self.backbone.decode(piece.ids) for part, _, piece in steps}
        text = "\n".join(f"{lead} {parts[part]}".strip() for part, lead, _ in steps)
        cut = " and ".join(part for part, _, piece in steps if not piece.is_whole)
        detail = f"The limit of {self.max_tokens} tokens cut off the {cut}. Raise --reply_tokens." if cut else None
        return Reply(text, parts, None if written[-1].is_whole else "cut_off", detail, self.max_tokens)
