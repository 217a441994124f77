"""Takes queries through one stage or two, and asks the model only what the cache does not hold."""

import hashlib
import json
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from threading import Lock
from typing import Any

from tqdm import tqdm

from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import StrPath, cache_folder, read_json, write_text
from camvr.plumbing.images import pixels_digest
from camvr.plumbing.parallel import map_in_threads
from camvr.plumbing.settings import coerce_fields
from camvr.retrieval.reasoning.endpoint import EndpointModel, interpret
from camvr.retrieval.reasoning.prompt import read_wording
from camvr.retrieval.reasoning.records import (
    ORIGINAL,
    SWITCHES,
    Change,
    Limits,
    Model,
    Question,
    Reasoning,
    ReasoningSettings,
    Reply,
)

FORMAT_VERSION = 1

_ALL_ON = ReasoningSettings()

logger = logging.getLogger(__name__)


def reply_key(model: dict[str, Any], script: Any, picture_digest: str | None) -> str:
    return hashlib.sha256(json.dumps([model, script, picture_digest], sort_keys=True).encode()).hexdigest()[:32]


class ReplyCache:
    """Replies on disk, one file each, so that a run which stops loses none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key[2:]}.json"

    def require_writable(self) -> None:
        """Before anything is paid for that could not be kept."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(
                f"{self.folder}: replies cannot be kept here ({error.strerror}). Choose another --reply_cache."
            ) from error

    def get(self, key: str) -> Reply | None:
        if not (path := self._path(key)).is_file():
            return None
        version = None
        try:
            record = read_json(path)
            version = record.pop("format_version")
            coerce_fields(reply := Reply(**record))
        except (InputError, KeyError, TypeError):
            reply = None
        if version is not None:
            check_format_version(version, FORMAT_VERSION, path)
        if reply is None:
            logger.warning("%s is damaged, so the model is asked again.", path)
        return reply

    def put(self, key: str, reply: Reply) -> None:
        # Escaped to ASCII, since a server can send half of a surrogate pair.
        write_text(self._path(key), json.dumps({"format_version": FORMAT_VERSION, **asdict(reply)}, indent=2) + "\n")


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


def open_reasoner(
    model: StrPath,
    *,
    endpoint: str | None = None,
    settings: ReasoningSettings = _ALL_ON,
    cache: StrPath | None = None,
    feature_cache: StrPath | None = None,
    dtype: str = "auto",
    max_tokens: int | None = Limits.max_tokens,
    batch_size: int = Limits.batch_size,
    concurrency: int = Limits.concurrency,
    timeout: float = Limits.timeout,
    retries: int = Limits.retries,
) -> Reasoner:
    """`model` is a local backbone, or with `endpoint`, a name on that server. Nothing is loaded or sent yet."""
    limits, wording = Limits(max_tokens, batch_size, concurrency, timeout, retries), read_wording(settings.prompt)
    answering: Model
    if endpoint is None:
        from camvr.retrieval.reasoning.local import LocalModel  # an endpoint needs no torch

        features = None if feature_cache is None else Path(feature_cache).expanduser()
        answering = LocalModel(str(model), wording, settings, limits, dtype=dtype, feature_cache=features)
    else:
        answering = EndpointModel(str(model), endpoint, wording, settings, limits)
    folder = cache_folder("replies") if cache is None else Path(cache).expanduser()
    return Reasoner(answering, settings, wording.digest, ReplyCache(folder))
