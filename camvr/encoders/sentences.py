"""A pretrained sentence encoder in sentence-transformers' layout, run by transformers alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer

from camvr.backbones.loading import loading_errors, open_source, require_whole
from camvr.backbones.parts import signs_digest
from camvr.plumbing.cache import ByteCache
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import read_json
from camvr.plumbing.hub import Source
from camvr.plumbing.sharding import unsharded

WORD_SCALE = 512  # a unit vector's entries as int8: in a width of hundreds, few pass a quarter

_BATCH_SIZE = 32
_KEPT_BYTES = 2**26
_SETTINGS_FILE = "config_sentence_transformers.json"
_POOLINGS = ("pooling_mode_mean_tokens", "pooling_mode_cls_token")
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}  # its card asks for them, and its files do not hold them


class Encoded(NamedTuple):
    """A text, or a question and its answer. It is on the CPU."""

    vectors: Tensor  # (3, e), of length 1: the whole, its first part, and its second part or else zeros
    words: Tensor  # (tokens, e), int8: how each token differs from its text's mean
    first: int  # how many of those are the first part's

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + self.words.nbytes


def sentence_source(name: str, revision: str | None = None, **hub: Any) -> Source:
    try:
        source = open_source(name, revision, **hub)
    except InputError as error:
        raise InputError(f"{error} To use a copy on this machine, give its folder as text_encoder.") from error
    if "hidden_size" not in source.config:
        raise InputError(f"{name}: is not a sentence encoder. Give text_encoder one of sentence-transformers' models.")
    return source


class SentenceEncoder:
    """It is frozen, so a text is encoded once while `kept` has room for it."""

    def __init__(self, name: str, revision: str | None = None, **hub: Any) -> None:
        self.source = source = sentence_source(name, revision, **hub)
        pooling = read_json(path) if (path := source.find("1_Pooling/config.json")) else {}
        modes = [key for key, value in pooling.items() if key.startswith("pooling_mode") and value]
        if len(modes) != 1 or modes[0] not in _POOLINGS:
            raise InputError(
                f"{name}: is not a sentence encoder that pools by the mean or by its first token, as its "
                "1_Pooling/config.json would say. Give text_encoder one of sentence-transformers' models."
            )
        self._takes_first = modes[0] == _POOLINGS[1]
        with loading_errors(name):
            settings = next((read_json(path) for path in source.small_files() if path.name == _SETTINGS_FILE), {})
            self.tokenizer: Any = AutoTokenizer.from_pretrained(source.location, **source.arguments())
            loaded: Any = AutoModel.from_pretrained(
                source.location, dtype=torch.float32, output_loading_info=True, **source.arguments()
            )
        require_whole(name, [key for key in loaded[1]["missing_keys"] if not key.startswith("pooler.")])
        self.model: Any = unsharded(loaded[0], torch.float32).requires_grad_(False)
        self._prompts = settings.get("prompts") or {}
        if not any(self._prompts.values()) and "e5-" in Path(name).name.lower():
            self._prompts = _E5_PROMPTS
        self.digest = signs_digest(weight for key, weight in self.model.named_parameters() if "pooler" not in key)
        self.max_length: int = min(self.tokenizer.model_max_length, self.model.config.max_position_embeddings)
        self.kept: ByteCache[Encoded] = ByteCache(_KEPT_BYTES)

    def __call__(self, texts: Sequence[str], *, are_queries: bool = False) -> Tensor:
        """Unit vectors, (texts, e)."""
        encoded = self.encode([(text, "") for text in texts], are_queries=are_queries)
        return torch.stack([one.vectors[0] for one in encoded])

    def encode(self, pairs: Sequence[tuple[str, str]], *, are_queries: bool = False) -> list[Encoded]:
        """Each pair is read as one text. One past the encoder's length is read in parts, and none is left out."""
        # Padding moves the last bits, and a chat's one text must not depend on a batch that once had it.
        keys = [(first, second, are_queries, len(pairs) == 1) for first, second in pairs]
        found = {key: one for key in keys if (one := self.kept.get(key))}
        if new := [key for key in dict.fromkeys(keys) if key not in found]:
            made = zip(new, self._encode([key[:2] for key in new], are_queries), strict=True)
            found |= {key: self.kept.put(key, one) for key, one in made}
        return [found[key] for key in keys]

    def _encode(self, pairs: Sequence[tuple[str, str]], are_queries: bool) -> Iterator[Encoded]:
        prompt = self._prompts.get("query" if are_queries else "document", "")
        texts = [f"{prompt}{first}\n{second}".rstrip() for first, second in pairs]
        whole = self.tokenizer(texts, return_offsets_mapping=True, split_special_tokens=True, verbose=False)
        rows, part_ids, part_ends = list[range](), list[list[int]](), list[list[int]]()
        for index, ids in enumerate(whole["input_ids"]):
            parts = self._parts(whole.sequence_ids(index))
            rows.append(range(len(part_ids), len(part_ids) + len(parts)))
            part_ids += [[ids[place] for place in part] for part in parts]
            part_ends += [[whole["offset_mapping"][index][place][1] for place in part] for part in parts]
        passes = self._passes(part_ids)
        for (first, _), own in zip(pairs, rows, strict=True):
            last, before_last = torch.cat([passes[row] for row in own], dim=1)
            pooled = torch.stack([passes[row][0, 0] for row in own]) if self._takes_first else last
            ends = torch.tensor([end for row in own for end in part_ends[row]])
            is_word, is_first = ends > len(prompt), ends <= len(prompt) + len(first)
            sums = [tokens.sum(dim=0) for tokens in (pooled, last[is_word & is_first], last[~is_first])]
            # The last layer has blurred each word into its sentence. The one before still tells them apart.
            words = F.normalize(before_last[is_word] - before_last.mean(dim=0), dim=-1)
            coded = (WORD_SCALE * words).round().clamp(-127, 127).to(torch.int8)
            yield Encoded(F.normalize(torch.stack(sums), dim=-1), coded, int((is_word & is_first).sum()))

    def _parts(self, owners: Sequence[int | None]) -> list[list[int]]:
        """The places of each part's tokens, within the special ones. An older tokenizer's overflow loses most."""
        text = [place for place, owner in enumerate(owners) if owner is not None]
        if len(owners) <= self.max_length:
            return [list(range(len(owners)))]
        head, tail = range(text[0]), range(text[-1] + 1, len(owners))
        size = self.max_length - len(head) - len(tail)
        return [[*head, *text[start : start + size], *tail] for start in range(0, len(text), size)]

    @torch.no_grad()
    def _passes(self, rows: Sequence[list[int]]) -> dict[int, Tensor]:
        """The last layer and the one before, (2, tokens, e), for each row of ids."""
        order, passes = sorted(range(len(rows)), key=lambda row: len(rows[row])), dict[int, Tensor]()
        for some in (order[start : start + _BATCH_SIZE] for start in range(0, len(order), _BATCH_SIZE)):
            batch = self.tokenizer.pad({"input_ids": [rows[row] for row in some]}, return_tensors="pt")
            with torch.autocast(self.model.device.type, enabled=False):
                layers = self.model(**batch.to(self.model.device), output_hidden_states=True).hidden_states
            both, real = torch.stack([layers[-1], layers[-2]], dim=1).cpu(), batch["attention_mask"].bool().cpu()
            passes |= {row: tokens[:, mask] for row, tokens, mask in zip(some, both, real, strict=True)}
        return passes
