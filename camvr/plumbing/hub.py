"""Where a model's files are: a folder, or one commit of a repository on the Hugging Face Hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import StrPath

_HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "token")
_SMALL_FILES = ("*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken", "LICENSE*", "NOTICE*")


def hub_arguments(loading: dict[str, Any]) -> dict[str, Any]:
    """The loading arguments that concern downloads."""
    return {key: loading[key] for key in _HUB_ARGUMENTS if key in loading}


def find_file(name: StrPath, filename: str, revision: str | None = None, **hub: Any) -> Path | None:
    """`filename` in a folder or a Hub repository. None if the model is there and the file is not."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder / filename if (folder / filename).is_file() else None
    if folder.exists() or folder.is_absolute() or str(name).startswith("."):
        raise InputError(f"{name}: there is no such folder. A model is a folder or a Hub id.")
    try:
        return Path(hf_hub_download(str(name), filename, revision=revision, **hub))
    except RemoteEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        if folder.parts[:1] == ("recipes",):
            raise InputError(f"{name}: there is no such folder. `camvr recipes` writes the shipped ones.") from error
        raise InputError(
            f"{name}: is not a folder, and cannot be downloaded from the Hugging Face Hub ({first_line(error)}). "
            "Check the name, the connection and, for a gated model, `hf auth login`."
        ) from error


@dataclass(frozen=True)
class Source:
    name: str  # what a checkpoint records
    location: str  # the folder or the Hub id to read
    revision: str | None  # a commit, for the Hub
    config: dict[str, Any]
    hub: dict[str, Any]

    def find(self, filename: str) -> Path | None:
        return find_file(self.location, filename, self.revision, **self.hub)

    def require(self, filename: str) -> Path:
        if path := self.find(filename):
            return path
        raise InputError(f"{self.name}: has no {filename}. Fetch it again.")

    def arguments(self) -> dict[str, Any]:
        """For any of transformers' `from_pretrained`."""
        return {"revision": self.revision, "trust_remote_code": False, **self.hub}

    def small_files(self) -> list[Path]:
        """The configuration, tokenizer, templates and licence: all but the weights and their index."""
        folder = self.location
        if self.revision:
            folder = snapshot_download(folder, revision=self.revision, allow_patterns=list(_SMALL_FILES), **self.hub)
        found = {path for pattern in _SMALL_FILES for path in Path(folder).glob(pattern)}
        return sorted(path for path in found if not path.name.endswith(".index.json"))
