"""What every checkpoint is: a folder or a Hub repository with a JSON configuration, weights and a model card."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from camvr import __version__
from camvr.plumbing.errors import InputError, check_format_version, first_line
from camvr.plumbing.files import StrPath, read_json, write_json, write_text
from camvr.plumbing.hub import find_file

CARD_FILE = "README.md"
RUN_FILE = "camvr_run.json"  # marks a training run's folder from its start

_OWN_CARD = "<!-- camvr writes this card anew with each save. Delete this line to keep your edits. -->"

logger = logging.getLogger(__name__)


def _is_hub_id(name: str) -> bool:
    return name.count("/") == 1 and not Path(name).is_absolute() and not Path(name).exists()


@dataclass(frozen=True, kw_only=True)
class CheckpointFormat:
    title: str  # what a folder of this format is
    mend: str  # what to do about one that is not
    version: int
    config_file: str
    weights_file: str
    folders: Sequence[str] = ()  # of further weights
    task: str  # this and the next two are for the card
    summary: str
    usage: str

    def open(self, name: StrPath, revision: str | None, **hub: Any) -> tuple[Path, int, dict[str, Any]]:
        """The folder, to which a Hub repository is downloaded, its version, and the rest of its configuration."""
        path = find_file(name, self.config_file, revision, **hub)
        if path is None:
            raise self.refusal(name)
        if not Path(name).expanduser().is_dir():
            own = [self.weights_file, *(f"{folder}/*" for folder in self.folders)]
            try:
                snapshot_download(str(name), revision=path.parent.name, allow_patterns=own, **hub)
            except OSError as error:
                raise InputError(f"{name}: its weights cannot be downloaded ({first_line(error)}).") from error
        values = read_json(path)
        check_format_version(version := values.pop("format_version", None), self.version, path)
        values.pop("camvr_version", None)
        return path.parent, int(float(version)), values

    def refusal(self, name: StrPath) -> InputError:
        mend = self.mend
        if (Path(name) / RUN_FILE).is_file():
            mend = "Its training has not finished: resume it, or name one of its checkpoint-N folders."
        elif inner := min(Path(name).glob(f"*/{self.config_file}"), default=None):
            mend = f"Did you mean {inner.parent}?"
        return InputError(f"{name}: has no {self.config_file}, so it is not {self.title}. {mend}")

    @contextmanager
    def saving(
        self, folder: Path, header: Mapping[str, Any], settings: Mapping[str, Any], base: str, is_main_process: bool
    ) -> Iterator[None]:
        """Write the weights inside. `base` is the pretrained model that they go with.

        The configuration goes first and comes back last, so a save that is cut short never loads as a mixture.
        """
        if is_main_process:
            (folder / self.config_file).unlink(missing_ok=True)
        yield
        if is_main_process:
            self._write_card(folder / CARD_FILE, base, settings)
            versions = {"format_version": self.version, "camvr_version": __version__}
            write_json(folder / self.config_file, {**versions, **header, **settings})

    def _write_card(self, path: Path, base: str, settings: Mapping[str, Any]) -> None:
        """A card that someone has written or adopted stays. `base` is named only if it is on the Hub."""
        if path.exists() and _OWN_CARD not in path.read_text("utf-8", errors="replace"):
            return
        is_public = _is_hub_id(base)
        lines = [
            *("---", "library_name: camvr", f"pipeline_tag: {self.task}", "tags: [camvr]"),
            *([f"base_model: {json.dumps(base)}"] if is_public else []),
            *("---", _OWN_CARD, "", "# A camvr checkpoint", ""),
            f"{self.summary}{f' `{base}`' if is_public else ' a local model'}, whose licence applies to it too. "
            f"Saved by camvr {__version__}.",
            *("", "```python", self.usage, "```", "", "| Setting | Value |", "|---|---|"),
            *(f"| `{key}` | `{json.dumps(value)}` |" for key, value in settings.items()),
        ]
        write_text(path, "\n".join(lines) + "\n")


class PushToHub:
    """For a model with `save_pretrained`."""

    checkpoint_format: CheckpointFormat

    def save_pretrained(self, folder: StrPath) -> None:
        raise NotImplementedError

    def base_name(self) -> str:
        """The pretrained model, which a checkpoint only names."""
        raise NotImplementedError

    def push_to_hub(
        self,
        repo_id: str,
        *,
        commit_message: str | None = None,
        commit_description: str | None = None,
        private: bool | None = None,
        token: bool | str | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        tags: list[str] | None = None,
    ) -> CommitInfo:
        """Upload a checkpoint in one commit, to a repository that is made if need be. Arguments are transformers'."""
        if not _is_hub_id(base := self.base_name()):
            logger.warning("The upload names %s, and does not hold it. Others will need their own copy of that.", base)
        hub = HfApi(token=token, library_name="camvr", library_version=__version__)
        repo_id = hub.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if revision and not revision.startswith("refs/pr"):
            try:
                hub.create_branch(repo_id, branch=revision, exist_ok=True)
            except HfHubHTTPError as error:
                if not (create_pr and error.response.status_code == 403):  # anyone may propose a change
                    raise
        with TemporaryDirectory(prefix="camvr-") as name:
            card_file = (folder := Path(name)) / CARD_FILE
            with suppress(RemoteEntryNotFoundError):
                card_file.write_bytes(Path(hub.hf_hub_download(repo_id, CARD_FILE, revision=revision)).read_bytes())
            self.save_pretrained(folder)
            if tags:
                card = ModelCard.load(card_file)
                card.data["tags"] = [*dict.fromkeys([*(card.data.get("tags") or ()), *tags])]
                card.save(card_file)
            files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
            # An earlier upload's shards would be loaded along with these.
            there = hub.list_repo_files(repo_id, revision=revision)
            stale = [old for old in there if old.split("/")[0] in self.checkpoint_format.folders and old not in files]
            return hub.create_commit(
                repo_id,
                [*map(CommitOperationDelete, stale), *(CommitOperationAdd(*file) for file in sorted(files.items()))],
                commit_message=commit_message or "Upload model",
                commit_description=commit_description,
                revision=revision,
                create_pr=create_pr,
            )
