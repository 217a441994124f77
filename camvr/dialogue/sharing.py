"""Uploads a checkpoint to the Hugging Face Hub."""

import logging
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from camvr import __version__
from camvr.dialogue.model_card import CARD_FILE, is_hub_id
from camvr.files import StrPath

_OWN_FOLDERS = ("lora/", "backbone/")

logger = logging.getLogger(__name__)


class PushToHub:
    """For a model with `save_pretrained`."""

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
        if not is_hub_id(base := self.base_name()):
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
            stale = [old for old in there if old.startswith(_OWN_FOLDERS) and old not in files]
            return hub.create_commit(
                repo_id,
                [*map(CommitOperationDelete, stale), *(CommitOperationAdd(*file) for file in sorted(files.items()))],
                commit_message=commit_message or "Upload model",
                commit_description=commit_description,
                revision=revision,
                create_pr=create_pr,
            )
