"""Takes queries through one stage or two, and asks the model only what the cache does not hold."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

from tqdm import tqdm

from camvr.data.images import pixels_digest
from camvr.errors import InputError
from camvr.retrieval.reasoning.model import Model, Question, Reply
from camvr.retrieval.reasoning.parsing import interpret
from camvr.retrieval.reasoning.records import ORIGINAL, Change, Reasoning
from camvr.retrieval.reasoning.reply_cache import ReplyCache, reply_key
from camvr.retrieval.reasoning.settings import SWITCHES, ReasoningSettings
from camvr.threads import map_in_threads


def _one_line(text: str, number: int) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"Query {number} has no text. Say how the picture should differ.")
    if text != text.encode(errors="replace").decode():
        raise InputError(f"The text of query {number} has bytes that are not UTF-8. Type it again.")
    return " ".join(text.split())


def _is_usable(reply: Reply, parts: Sequence[str]) -> bool:
    return interpret(reply, parts, cached=False).failure is None


def _after_caption(caption: Reasoning, rewriting: Reasoning | None) -> Reasoning:
    if rewriting is None:
        return replace(caption, detail=f"Captioning: {caption.detail}")
    cached = caption.cached and rewriting.cached
    return replace(rewriting, original_description=caption.original_description, cached=cached)


class Reasoner:
    """Made by `open_reasoner`."""

    def __init__(self, model: Model, settings: ReasoningSettings, prompt_digest: str, cache: ReplyCache) -> None:
        self.model = model
        self.settings = settings
        self.prompt_digest = prompt_digest
        self.cache = cache
        self._step_downs: set[str] = set()

    def describe(self) -> dict[str, Any]:
        """For reports. `step_downs` covers the replies given so far, cached ones too."""
        return {
            **self.model.identity(),
            "max_tokens": self.model.max_tokens,
            "prompt_digest": self.prompt_digest,
            "switches": {name: getattr(self.settings, name) for name in SWITCHES},
            "step_downs": sorted(self._step_downs),
        }

    def reason(self, queries: Sequence[Change]) -> list[Reasoning]:
        """One for each query, in order. Every picture is read before the first call."""
        if isinstance(queries, Change):
            raise InputError("reason takes a list of queries. For one, write reason([Change(image, text)])[0].")
        texts = [_one_line(query.text, number) for number, query in enumerate(queries, 1)]
        digests = map_in_threads(lambda one: pixels_digest(one.picture()), queries, "Reading references", "image")
        seeing = [Question(None, None, query.picture, digest) for query, digest in zip(queries, digests, strict=True)]
        if self.settings.one_stage:  # Eq. 1
            questions = [replace(question, change=text) for question, text in zip(seeing, texts, strict=True)]
            return self._ask(questions, self.settings.parts, "Reasoning")
        captions = self._ask(seeing, (ORIGINAL,), "Captioning")
        pairs = zip(texts, captions, strict=True)
        questions = [Question(text, caption.original_description) for text, caption in pairs if not caption.failure]
        rewritings = iter(self._ask(questions, self.settings.parts, "Rewriting"))
        return [_after_caption(caption, None if caption.failure else next(rewritings)) for caption in captions]

    def _ask(self, questions: Sequence[Question], parts: Sequence[str], title: str) -> list[Reasoning]:
        identity = self.model.identity()
        keys = [reply_key(identity, self.model.script(question), question.picture_digest) for question in questions]
        distinct = dict(zip(keys, questions, strict=True))
        # Earlier releases kept failed replies too.
        replies = {key: reply for key in distinct if (reply := self.cache.get(key)) and _is_usable(reply, parts)}
        known, missing = set(replies), [key for key in distinct if key not in replies]
        if missing:
            self.cache.require_writable()
            lock = Lock()
            with tqdm(desc=title, total=len(distinct), initial=len(known), unit="query", delay=2) as progress:

                def deliver(index: int, reply: Reply) -> None:
                    with lock:
                        if _is_usable(reply, parts):
                            self.cache.put(missing[index], reply)
                        replies[missing[index]] = reply
                        progress.update()

                self.model.answer([distinct[key] for key in missing], deliver)
        self._step_downs.update(step for reply in replies.values() for step in reply.step_downs)
        return [interpret(replies[key], parts, cached=key in known) for key in keys]
