"""An encoder with a head that searches by conversation."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from camvr.backbones.parts import sample_digest
from camvr.encoders import DEFAULT_ENCODER
from camvr.encoders.base import EncodedText, Encoder, TextCache, check_text
from camvr.encoders.families import load_encoder
from camvr.plumbing.checkpoints import PushToHub
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.hub import hub_arguments
from camvr.plumbing.settings import reject_unknown
from camvr.plumbing.sharding import is_sharded
from camvr.plumbing.tensors import inference
from camvr.retrieval.blend import blend, check_weight
from camvr.retrieval.index import Hit, ImageIndex
from camvr.retrieval.maqiu import baselines, checkpoint
from camvr.retrieval.maqiu.checkpoint import FORMAT, SHIPPED, MaqiuCheckpoint, save_checkpoint
from camvr.retrieval.maqiu.clauses import WANTED, Clause, read_last
from camvr.retrieval.maqiu.config import SWITCHES, MaqiuConfig
from camvr.retrieval.maqiu.fusion import UNRELATED, Fusion, Round
from camvr.retrieval.maqiu.gallery import Gallery
from camvr.retrieval.maqiu.memory import MemoryFusion
from camvr.retrieval.maqiu.state import SearchState

_FUSIONS: dict[str, Callable[..., Fusion]] = {
    "memory": MemoryFusion,
    "mean": baselines.MeanFusion,
    "signed": baselines.SignedSum,
    "sim_agg": baselines.SimilarityAggregation,
    "iws": baselines.IterativeWeightedSum,
    "icf": baselines.IterativeConcatenation,
}


@dataclass(frozen=True, eq=False)
class SearchResult:
    hits: list[Hit]  # best first
    state: SearchState  # after this round
    query: np.ndarray  # (d,), of length 1


class MaqiuOutput(NamedTuple):
    queries: Tensor  # (b, r, d); those past a dialogue's end mean nothing
    captions: Tensor  # (b, d): the encoder's own embedding of round 0


class MaqiuModel(nn.Module, PushToHub):
    """Make one with `from_encoder` or `from_pretrained`. The encoder starts frozen."""

    checkpoint_format = FORMAT

    def __init__(self, encoder: Encoder, config: MaqiuConfig) -> None:
        super().__init__()
        self.config = replace(config)
        self.encoder = encoder
        head = _FUSIONS[config.fusion](self.config, text_dim=encoder.text_dim, image_dim=encoder.dim)
        self.head: Fusion = head.to(encoder.device)
        self.has_text_encoder = False  # whether its weights are no longer the pretrained ones
        self.text_cache = TextCache(encoder)  # heads on one frozen encoder may share it
        self._fingerprint: tuple[object, str] | None = None
        self._is_default = False
        self._common = encoder.mean_embedding(UNRELATED) if config.clauses else torch.zeros(encoder.dim)
        self.eval()

    @classmethod
    def from_encoder(
        cls, name: StrPath = DEFAULT_ENCODER, config: MaqiuConfig | None = None, **loading: Any
    ) -> "MaqiuModel":
        """Put an untrained head on a folder or a Hub id. `loading` takes `dtype`, `device` and the Hub's arguments."""
        with torch.random.fork_rng(devices=[]):  # so that a seed gives the same new weights however the old ones load
            encoder = load_encoder(name, **loading)
        return cls(encoder, config or MaqiuConfig())

    @classmethod
    def from_pretrained(
        cls,
        name: StrPath,
        *,
        encoder: StrPath | Encoder | None = None,
        revision: str | None = None,
        switches: Mapping[str, Any] | None = None,
        **loading: Any,
    ) -> "MaqiuModel":
        """Load a checkpoint from a folder or a Hub id. `encoder` says where its encoder is, if that has moved.

        An encoder that is already loaded is shared, or copied if the checkpoint changes it.
        `switches` change how a trained head recalls and what it sees, such as `{"use_recall": False}`.
        """
        checkpoint = MaqiuCheckpoint.open(name, revision, **hub_arguments(loading))
        reject_unknown(switches or {}, SWITCHES, f"The switches of a trained head ({', '.join(SWITCHES)})")
        config, recorded = replace(checkpoint.config, **switches or {}), checkpoint.encoder
        if switches and config.fusion != "memory":
            raise InputError(f"{name}: its fusion is {config.fusion}, which has no recall or visual history to switch.")
        if config.use_visual_history and not checkpoint.config.use_visual_history:
            raise InputError(f"{name}: was trained without use_visual_history, so it cannot be switched on.")
        if isinstance(encoder, Encoder):
            model = cls(deepcopy(encoder) if checkpoint.has_text_encoder else encoder, checkpoint.config)
        else:
            loading["revision"] = None if encoder else recorded.revision
            model = cls.from_encoder(encoder or recorded.name, checkpoint.config, **loading)
        if model.encoder.identity.digest != recorded.digest:
            raise InputError(
                f"{name}: was trained on the encoder {recorded}, not {model.encoder.identity}. Load it with that one."
            )
        model.has_text_encoder = checkpoint.has_text_encoder
        checkpoint.restore(model.own_weights())
        model.config = model.head.config = config
        return model

    @classmethod
    def for_encoder(cls, encoder: Encoder) -> "MaqiuModel":
        """With the head that ships, if that is for this encoder. Otherwise with the plain rule for denials."""
        if MaqiuCheckpoint.open(SHIPPED).encoder.digest == encoder.identity.digest:
            model = cls.from_pretrained(SHIPPED, encoder=encoder)
        else:
            model = cls(encoder, MaqiuConfig(fusion="signed"))
        model._is_default = True
        return model

    @classmethod
    def for_index(
        cls, index: ImageIndex, head: StrPath | None = None, *, encoder: StrPath | None = None, **loading: Any
    ) -> "MaqiuModel":
        """The index's own encoder with a trained `head`, or else as `for_encoder` gives it."""
        _require_index(index)
        if head is None:
            return cls.for_encoder(index.load_encoder(encoder, **loading))
        if (own := MaqiuCheckpoint.open(head, **hub_arguments(loading)).encoder).digest != index.encoder.digest:
            raise InputError(
                f"{head}: was trained on the encoder {own}, and {index.folder} was made with {index.encoder}. "
                "Index the pictures anew with the head's encoder, or search without the head."
            )
        return cls.from_pretrained(head, encoder=index.load_encoder(encoder, **loading), **hub_arguments(loading))

    def save_pretrained(self, folder: StrPath, *, is_main_process: bool = True) -> None:
        """Save the head, and the text encoder if it was unfrozen. The rest is only named."""
        # A switch may have turned it off, but the weights are still there.
        config = replace(self.config, use_visual_history=True) if hasattr(self.head, "refine") else self.config
        save_checkpoint(Path(folder), config, self.encoder.identity, self.own_weights(), is_main_process)

    def base_name(self) -> str:
        return self.encoder.identity.name

    def unfreeze_text_encoder(self) -> None:
        """Let it train, as in the paper. Checkpoints then hold it. The image tower stays, so indexes stay valid."""
        for weight in self.encoder.text_parameters().values():
            weight.requires_grad_()
        self.has_text_encoder = True

    def own_weights(self) -> dict[str, Tensor]:
        """What a checkpoint holds."""
        text = self.encoder.text_parameters() if self.has_text_encoder else {}
        return dict(self.head.named_parameters("head")) | {f"encoder.{name}": text[name] for name in text}

    def train(self, mode: bool = True) -> "MaqiuModel":
        super().train(mode)
        self.encoder.train(mode and self.has_text_encoder)  # a frozen one has no dropout
        return self

    def forward(self, dialogues: Sequence[Sequence[str]], gallery: Gallery, rounds: int | None = None) -> MaqiuOutput:
        """The query after every round of each dialogue, filled up to `rounds`. Visual history comes from `gallery`."""
        self._fingerprint = None  # a training step may follow
        read = [[self.read(own[: number + 1]) for number in range(len(own))] for own in dialogues]
        numbers = range(rounds or max(map(len, dialogues)))
        encoded = self._encode([clause.text for own in read for clauses in own for clause in clauses])
        distinct = {clauses: self._round(clauses, encoded) for clauses in {*chain.from_iterable(read)}}
        texts = Round.stack([distinct[own[min(number, len(own) - 1)]] for number in numbers for own in read])
        if self._is_sharded() and torch.is_grad_enabled():  # see Fusion.forward
            texts = texts._replace(tokens=texts.tokens.requires_grad_(), summary=texts.summary.requires_grad_())
        by_round, size = [part.unflatten(0, (len(numbers), -1)) for part in texts], self.config.history_size
        queries = self.head(*by_round, look=lambda query: gallery.vectors[gallery.best_rows(query, size)])  # Eqs. 1-10
        return MaqiuOutput(queries, texts.embedding[: len(dialogues)].detach())

    def read(self, rounds: Sequence[str]) -> tuple[Clause, ...]:
        """What it takes the last round to say: texts that are wanted (a `sign` of 1), denied (-1) or withdrawn (0)."""
        if isinstance(rounds, str) or not rounds:
            raise InputError(f'rounds must be a list of the texts so far, such as ["a dog"], not {rounds!r:.40}.')
        check_text(rounds[-1])
        return read_last(rounds) if self.config.clauses else (Clause(rounds[-1], WANTED),)

    def _round(self, clauses: Sequence[Clause], encoded: Mapping[str, EncodedText]) -> Round:
        return Round.of(clauses, encoded, self._common.to(self.encoder.device))

    def _is_sharded(self) -> bool:
        return is_sharded(next(self.encoder.parameters()))

    def _encode(self, texts: Sequence[str]) -> dict[str, EncodedText]:
        # Under ZeRO-3, every process must run the encoder equally often.
        if not self.has_text_encoder and not self._is_sharded():
            return self.text_cache(texts)
        return self._encode_anew(texts)

    def _encode_anew(self, texts: Sequence[str]) -> dict[str, EncodedText]:
        distinct = [*dict.fromkeys(texts)]
        return dict(zip(distinct, self.encoder.encode_text(distinct).rows(), strict=True))

    def start(
        self, reference: np.ndarray | None = None, reference_weight: float = 0.0, exclude: Iterable[StrPath] = ()
    ) -> SearchState:
        """The state before a search, with a picture's embedding to blend into every query, and files to leave out."""
        check_weight(reference_weight)
        return SearchState(
            model_id=self.fingerprint(),
            reference=None if reference is None else torch.tensor(reference, dtype=torch.float32),
            reference_weight=reference_weight,
            excluded=tuple(str(Path(path).expanduser().absolute()) for path in exclude),
        )

    def search(self, index: ImageIndex, text: str, state: SearchState | None = None, *, top: int = 10) -> SearchResult:
        """Take one round: first a description, then more detail, or a question and its answer."""
        _require_index(index)
        index.require_encoder(self.encoder.identity)
        check_top(top)
        if (mean := self._mean_that_made(state)) is not None:
            return mean.search(index, text, state, top=top)
        state, device, size = self._accept(state), self.encoder.device, self.config.history_size
        carried = tuple(tensor[None].to(device) for tensor in state.carried)
        seen = None if state.seen is None else state.seen[None].to(device)
        clauses = self.read([*state.rounds, text])
        with inference(self):
            said = Round.stack([self._round(clauses, self._encode_anew([clause.text for clause in clauses]))])
            queries, carried = self.head.step(len(state.rounds), said, carried, seen)
        query = queries[0].cpu().numpy()
        if state.reference is not None:
            query = blend(query, state.reference.numpy(), state.reference_weight)
        excluded = [row for path in state.excluded for row in index.rows_of(path)]
        scores, rows = (found[0] for found in index.search(query[None], max(top, size) + len(excluded)))
        scores, rows = (found[~np.isin(rows, excluded)] for found in (scores, rows))
        hits = [Hit(index.path(row), score) for row, score in zip(rows[:top].tolist(), scores.tolist(), strict=False)]
        best = torch.tensor(index.vectors(rows[:size])) if size and len(rows) else None  # Eq. 9
        kept = tuple(tensor[0].cpu() for tensor in carried)
        return SearchResult(hits, replace(state, rounds=(*state.rounds, text), carried=kept, seen=best), query)

    def fingerprint(self) -> str:
        """Identifies the weights and the settings, which give a state its meaning."""
        weights = self.own_weights()
        # A tensor's version counts its in-place changes. One made under inference_mode has none.
        stamp = (asdict(self.config), [weight._version for weight in weights.values() if not weight.is_inference()])
        if self._fingerprint is None or self._fingerprint[0] != stamp:
            # Stored states carry this value, so it leaves out the settings that are as format 1 had them.
            changed = sorted(asdict(self.config).items() - (asdict(MaqiuConfig()) | checkpoint.FIRST_SETTINGS).items())
            digest = sample_digest(weight for _, weight in sorted(checkpoint.in_first_format(weights).items()))
            parts = f"{self.encoder.identity.digest} {changed} {digest}"
            self._fingerprint = (stamp, hashlib.sha256(parts.encode()).hexdigest()[:16])
        return self._fingerprint[1]

    def _mean_that_made(self, state: SearchState | None) -> "MaqiuModel | None":
        """A search that was stored when the default was the mean of the rounds goes on as one."""
        if not self._is_default or not isinstance(state, SearchState) or state.model_id == self.fingerprint():
            return None
        with torch.random.fork_rng(devices=[]):
            mean = MaqiuModel(self.encoder, MaqiuConfig(fusion="mean", clauses=False))
        return mean if mean.fingerprint() == state.model_id else None

    def _accept(self, state: SearchState | None) -> SearchState:
        if state is None:
            return self.start()
        if not isinstance(state, SearchState):
            raise InputError(f"state must be a SearchState, such as result.state, not a {type(state).__name__}.")
        if state.model_id != self.fingerprint():
            raise InputError(
                f"This state was made by another model ({state.model_id}; this one is {self.fingerprint()}). "
                "Load the checkpoint that made it, or start a new search."
            )
        return state


def _require_index(index: object) -> None:
    if not isinstance(index, ImageIndex):
        raise InputError(f"index must be an ImageIndex, from ImageIndex.open(folder), not a {type(index).__name__}.")


def check_top(top: object) -> None:
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"top must be a whole number above 0, not {top!r}.")
