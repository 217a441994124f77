"""A checkpoint's model card, and uploading it to the Hugging Face Hub."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, HfApi, ModelCard
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from camvr import __version__
from camvr.files import StrPath, write_text

CARD_FILE = "README.md"

_OWN_CARD = "<!-- camvr writes this card anew with each save. Delete this line to keep your edits. -->"


def write_card(folder: Path, *, task: str, summary: str, base: str, usage: str, settings: Mapping[str, Any]) -> None:
    """A card that someone has written or adopted stays. `base` is named only if it is on the Hub."""
    if (path := folder / CARD_FILE).exists() and _OWN_CARD not in path.read_text("utf-8", errors="replace"):
        return
    is_public = base.count("/") == 1 and not Path(base).is_absolute() and not Path(base).exists()
    lines = [
        *("---", "library_name: camvr", f"pipeline_tag: {task}", "tags: [camvr]"),
        *([f"base_model: {json.dumps(base)}"] if is_public else []),
        *("---", _OWN_CARD, "", "# A camvr checkpoint", ""),
        f"{summary}{f' `{base}`' if is_public else ' a local model'}, whose licence applies to it too. "
        f"Saved by camvr {__version__}.",
        *("", "```python", usage, "```", "", "| Setting | Value |", "|---|---|"),
        *(f"| `{key}` | `{json.dumps(value)}` |" for key, value in settings.items()),
    ]
    write_text(path, "\n".join(lines) + "\n")


class PushToHub:
    """For a model with `save_pretrained`."""

    def save_pretrained(self, folder: StrPath) -> None:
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
            files = sorted(filter(Path.is_file, folder.rglob("*")))
            return hub.create_commit(
                repo_id,
                [CommitOperationAdd(path.relative_to(folder).as_posix(), path) for path in files],
                commit_message=commit_message or "Upload model",
                commit_description=commit_description,
                revision=revision,
                create_pr=create_pr,
            )
