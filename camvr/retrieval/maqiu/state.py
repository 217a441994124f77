"""All that a search carries from one round to the next."""

import json
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import StrPath
from camvr.plumbing.tensors import read_tensors, write_tensors

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchState:
    """A value: nothing changes it, so a search can branch, be stored, and go on in another process."""

    model_id: str  # the fingerprint of the model that made it
    rounds: tuple[str, ...] = ()  # what was said; none of it is encoded again
    carried: tuple[Tensor, ...] = ()  # the head's own: the memory and the repository
    seen: Tensor | None = None  # (k, d): the last round's best pictures
    reference: Tensor | None = None  # (d,): a picture that is blended into every query
    reference_weight: float = 0.0
    excluded: tuple[str, ...] = ()  # files that are left out of the results

    def __repr__(self) -> str:
        return f"SearchState(rounds={len(self.rounds)}, model_id={self.model_id!r})"

    def save(self, path: StrPath) -> None:
        """Write one safetensors file."""
        optional = {"seen": self.seen, "reference": self.reference}
        tensors = {f"carried.{index}": tensor for index, tensor in enumerate(self.carried)}
        tensors |= {name: tensor for name, tensor in optional.items() if tensor is not None}
        header = {
            "format_version": FORMAT_VERSION,
            "model_id": self.model_id,
            "rounds": self.rounds,
            "reference_weight": self.reference_weight,
            "excluded": self.excluded,
        }
        write_tensors(Path(path), tensors, {"camvr_search_state": json.dumps(header)})

    @classmethod
    def load(cls, path: StrPath) -> "SearchState":
        tensors, metadata = read_tensors(Path(path))
        try:
            header = json.loads(metadata["camvr_search_state"])
            check_format_version(header["format_version"], FORMAT_VERSION, path)
            seen, reference = tensors.pop("seen", None), tensors.pop("reference", None)
            return cls(
                model_id=header["model_id"],
                rounds=tuple(header["rounds"]),
                carried=tuple(tensors[f"carried.{index}"] for index in range(len(tensors))),
                seen=seen,
                reference=reference,
                reference_weight=header["reference_weight"],
                excluded=tuple(header["excluded"]),
            )
        except (KeyError, TypeError, json.JSONDecodeError) as error:
            raise InputError(f"{path}: is not a search state. Give a file from SearchState.save.") from error
