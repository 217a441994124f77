"""Replies on disk, one file each, so that a run which stops loses none."""

import hashlib
import json
import logging
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from camvr.errors import InputError, check_format_version
from camvr.files import read_json, write_text
from camvr.retrieval.reasoning.model import Reply
from camvr.settings import coerce_fields

FORMAT_VERSION = 1

logger = logging.getLogger(__name__)


def reply_key(model: dict[str, Any], script: Any, picture_digest: str | None) -> str:
    return hashlib.sha256(json.dumps([model, script, picture_digest], sort_keys=True).encode()).hexdigest()[:32]


class ReplyCache:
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
