"""A model behind an OpenAI-compatible route: what it is sent, and how the parts are found in its reply."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

from PIL import Image

from camvr.plumbing.endpoint import PASSING_FAULTS, RESUME, Client, Completion
from camvr.plumbing.images import data_url
from camvr.plumbing.limits import MAX_QUERY_CHARACTERS
from camvr.retrieval.reasoning.prompt import Wording
from camvr.retrieval.reasoning.records import ORIGINAL, TARGET, Limits, Question, Reasoning, ReasoningSettings, Reply

LONGEST_SIDE = 2048  # OpenAI scales down to this on arrival
MAX_TOKENS = 1024
MOST_FAULTS_IN_A_ROW = 10

_SPELLINGS = {
    ORIGINAL: r"original[ _-]?(?:image[ _-]?)?description",
    "thoughts": r"thoughts?",
    "reflections": r"reflections?",
    TARGET: r"target[ _-]?(?:image[ _-]?)?description",
}
_NAMES = "|".join(_SPELLINGS.values())
_HEADING = re.compile(rf"^[ \t#*\d.-]*({_NAMES})[ *]*(?::[ *]*|$)", re.IGNORECASE | re.MULTILINE)
_THINKING = re.compile(r"<think>.*?(</think>|$)", re.DOTALL)
_WRAPPING = re.compile(r"```\w*|</?response>", re.IGNORECASE)
_TRAILING_COMMA = re.compile(r'(?<=")\s*,(?=\s*})')
_REFUSAL = re.compile(
    r"\W*(sorry\b|I(['\u2019]m| am) (sorry|unable|not able)|I (can['\u2019]?t|cannot|won['\u2019]t|apologi[sz]e))",
    re.IGNORECASE,
)
_FAILURE_NAMES = {"refused": "refusal", "null": "empty"}  # as a local model's are called
_MENDS = {"cut_off": " Raise --reply_tokens.", "timeout": " Raise --timeout."}


class ChatScript(NamedTuple):
    system: str
    user: str
    parts: Sequence[str]


def user_text(change: str, picture: str | None) -> str:
    """`picture` is words that stand in for one."""
    return f"Change: {change}" if picture is None else f"Picture: {picture}\nChange: {change}"


def _form(values: dict[str, str], parts: Sequence[str]) -> str:
    return json.dumps({part: values[part] for part in parts}, ensure_ascii=False)


def chat_script(question: Question, wording: Wording, settings: ReasoningSettings) -> ChatScript:
    parts = (ORIGINAL,) if question.change is None else settings.parts
    form = f"Reply with one JSON object and nothing else, in this form: {_form(dict.fromkeys(parts, '...'), parts)}"
    if question.change is None:
        return ChatScript(form, wording.caption, parts)
    steps = "\n".join(f"{number}. {part}: {wording.steps[part]}" for number, part in enumerate(parts, 1))
    paragraphs = [wording.instructions, steps, form] if settings.reflective else [wording.plain, form]
    for number, example in enumerate(wording.examples if settings.shows_examples else [], 1):
        picture = "(not shown in examples)" if settings.one_stage else example[ORIGINAL]  # Appendix B
        paragraphs.append(f"Example {number}\n{user_text(example['change'], picture)}\n{_form(example, parts)}")
    return ChatScript("\n\n".join(paragraphs), user_text(question.change, question.caption), parts)


def reply_schema(parts: Sequence[str]) -> dict[str, Any]:
    properties = {part: {"type": "string"} for part in parts}
    return {"type": "object", "properties": properties, "required": list(parts), "additionalProperties": False}


def _data_url(picture: Image.Image) -> str:
    scaled = picture.convert("RGB")
    scaled.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    return data_url(scaled, quality=95, subsampling=0)


def chat_messages(script: ChatScript, picture: Image.Image | None) -> list[dict[str, Any]]:
    """Eq. 1's order: the prompt, the picture, the change."""
    content: Any = script.user
    if picture is not None:
        content = [{"type": "image_url", "image_url": {"url": _data_url(picture)}}, {"type": "text", "text": content}]
    return [{"role": "system", "content": script.system}, {"role": "user", "content": content}]


def _part_named(key: str) -> str | None:
    return next((part for part, form in _SPELLINGS.items() if re.fullmatch(form, key.strip(), re.IGNORECASE)), None)


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Every JSON object in the text, nested ones too."""
    decoder = json.JSONDecoder(strict=False)  # models break lines inside strings
    for brace in re.finditer(r'\{(?=\s*")', text):
        try:
            yield decoder.raw_decode(text, brace.start())[0]
        except (ValueError, RecursionError):
            continue


def _as_text(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return value if isinstance(value, str) else None


def find_parts(text: str, wanted: Sequence[str]) -> dict[str, str]:
    """However a model has wrapped or spelled them."""
    text = _THINKING.sub("", text)
    # The last one counts: a model may repeat the form, or draft, before it answers.
    for record in reversed([*_objects(_TRAILING_COMMA.sub("", text))]):
        named = {_part_named(key): _as_text(value) for key, value in record.items()}
        if wanted[-1] in named:
            return {part: value for part in wanted if (value := named.get(part)) is not None}
    before, *pieces = _HEADING.split(_WRAPPING.sub("", text))
    if not pieces:
        return {wanted[0]: before} if len(wanted) == 1 and "{" not in before else {}
    named = {_part_named(key): value.strip() for key, value in zip(pieces[::2], pieces[1::2], strict=True)}
    if last := named.get(wanted[-1]):
        named[wanted[-1]] = last.partition("\n\n")[0]  # a further paragraph is a farewell
    return {part: value for part in wanted if (value := named.get(part)) is not None}


def interpret(reply: Reply, wanted: Sequence[str], *, cached: bool) -> Reasoning:
    """The last of `wanted` is what the reply is for. Without it, the reply has failed."""
    found = find_parts(reply.text, wanted) if reply.parts is None else reply.parts
    # Half a surrogate pair could be neither printed nor tokenised.
    raw = reply.text.encode(errors="replace").decode()
    texts = {part: " ".join(text.encode(errors="replace").decode().split()) for part, text in found.items()}
    parts = {part: text for part, text in texts.items() if any(map(str.isalnum, text))}
    failure, detail, last = reply.failure, reply.detail, wanted[-1]
    if failure is None:
        if _REFUSAL.match(parts.get(last, raw)):
            failure, detail = "refusal", f"The model declined: {parts.get(last, raw):.200}"
        elif last not in parts and (last in found or not raw.strip()):
            failure, detail = "empty", f"The model wrote no {last}."
        elif last not in parts:
            failure, detail = "malformed", f"No {last} can be read from the reply."
        elif len(parts[last]) > MAX_QUERY_CHARACTERS:
            length = f"{len(parts[last]):,} characters, and a search takes {MAX_QUERY_CHARACTERS:,}"
            failure, detail = "not_searchable", f"The {last} has {length}."
        elif missing := [part for part in wanted if part not in parts]:
            detail = f"{detail or ''} The reply has no {' or '.join(missing)}.".strip()
    if failure is not None:
        parts.pop(last, None)
    return Reasoning(**parts, failure=failure, detail=detail, raw=raw, cached=cached)


class EndpointModel:
    def __init__(self, name: str, url: str, wording: Wording, settings: ReasoningSettings, limits: Limits) -> None:
        self.wording, self.settings, self.concurrency = wording, settings, limits.concurrency
        self.max_tokens = limits.max_tokens or MAX_TOKENS
        self.client = Client(
            url,
            name,
            model_flag="--reasoner",
            max_tokens=self.max_tokens,
            timeout=limits.timeout,
            retries=limits.retries,
        )
        self._faults_in_a_row = 0
        self._lock = Lock()

    def identity(self) -> dict[str, Any]:
        return {"model": self.client.model, "endpoint": self.client.address.base}

    def script(self, question: Question) -> ChatScript:
        return chat_script(question, self.wording, self.settings)

    def answer(self, questions: Sequence[Question], deliver: Callable[[int, Reply], None]) -> None:
        def work(index: int) -> None:
            completion = self._complete(questions[index])
            deliver(index, self._reply(completion))
            self._count(completion)

        self._faults_in_a_row = 0
        self.client.for_each(work, range(len(questions)), self.concurrency)

    def _complete(self, question: Question) -> Completion:
        script, picture = self.script(question), question.picture() if question.picture else None
        schema = reply_schema(script.parts)
        completion = self.client.complete(chat_messages(script, picture), schema)
        if completion.failure == "rejected" and not self.client.has_answered:
            # A harmless query tells a bad picture or text from a model that can take none.
            blank = picture and Image.new("RGB", (64, 64), "white")
            harmless = chat_messages(script._replace(user="Change: make it dark"), blank)
            if self.client.complete(harmless, schema).failure == "rejected":
                raise self.client.fatal(str(completion.detail), f"The model must take pictures. {self.client.advice}")
        return completion

    def _reply(self, completion: Completion) -> Reply:
        text, step_downs = completion.text, sorted(completion.step_downs)
        if (failure := completion.failure) is None:
            return Reply(text, max_tokens=self.max_tokens, step_downs=step_downs)
        detail = f"{completion.detail}{_MENDS.get(failure, '')}"
        return Reply(text, None, _FAILURE_NAMES.get(failure, failure), detail, self.max_tokens, step_downs)

    def _count(self, completion: Completion) -> None:
        with self._lock:
            self._faults_in_a_row = self._faults_in_a_row + 1 if completion.failure in PASSING_FAULTS else 0
            if self._faults_in_a_row >= MOST_FAULTS_IN_A_ROW:
                problem = f"{MOST_FAULTS_IN_A_ROW} queries in a row failed. The last: {completion.detail}"
                raise self.client.fatal(problem, RESUME)
