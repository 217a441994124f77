"""The request options that a server takes, learned from what it refuses."""

import logging
import re
from collections.abc import Collection, Sequence
from threading import Lock
from typing import Any

logger = logging.getLogger(__name__)

NEWER_LIMIT = "max_completion_tokens in place of max_tokens"
NO_TEMPERATURE = "the server's temperature in place of 0"
NO_SCHEMA = "no JSON schema"
NO_JSON_MODE = "no JSON mode"

_ABOUT_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|structured.output|guided|grammar")


def request_options(step_downs: Collection[str], parts: Sequence[str], max_tokens: int) -> dict[str, Any]:
    options: dict[str, Any] = {"max_completion_tokens" if NEWER_LIMIT in step_downs else "max_tokens": max_tokens}
    if NO_TEMPERATURE not in step_downs:
        options["temperature"] = 0
    if NO_SCHEMA not in step_downs:
        properties = {part: {"type": "string"} for part in parts}
        schema = {"type": "object", "properties": properties, "required": list(parts), "additionalProperties": False}
        named = {"name": "reasoning", "strict": True, "schema": schema}
        options["response_format"] = {"type": "json_schema", "json_schema": named}
    elif NO_JSON_MODE not in step_downs:
        options["response_format"] = {"type": "json_object"}
    return options


class Dialect:
    def __init__(self) -> None:
        self.step_downs: frozenset[str] = frozenset()
        self._lock = Lock()

    def adapt(self, sent_with: frozenset[str], complaint: str) -> bool:
        """Give up the option that the server complains of. False if there is none, so that a repeat is futile."""
        complaint = complaint.lower()
        blamed = {
            NEWER_LIMIT: "max_completion_tokens" in complaint and re.search("support|deprecat|instead", complaint),
            NO_TEMPERATURE: "temperature" in complaint,
            NO_JSON_MODE if NO_SCHEMA in sent_with else NO_SCHEMA: _ABOUT_FORMAT.search(complaint),
        }
        step = next((step for step, is_blamed in blamed.items() if is_blamed and step not in sent_with), None)
        with self._lock:
            if step is not None and step not in self.step_downs:
                self.step_downs |= {step}
                logger.warning("The server refused an option, so requests now go with %s.", step)
        return step is not None
