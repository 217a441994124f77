"""Runs the NLI model. This is the only part of the metrics that needs torch, so it is imported on use."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np
import torch
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from camvr.metrics.ccs.parts import Pair, Verdict
from camvr.metrics.ccs.source import NliSource
from camvr.plumbing.errors import InputError, first_line

_BATCH_TOKENS = {"cpu": 512, "cuda": 4096}


class NliJudge:
    """Other rows in the file, or another device, change its verdicts by rounding only."""

    def __init__(self, source: NliSource) -> None:
        self.source, self.device = source, "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(source.folder, trust_remote_code=False)
            self.model, loading = AutoModelForSequenceClassification.from_pretrained(
                source.folder,
                dtype=torch.float32,
                trust_remote_code=False,
                use_safetensors=True,
                output_loading_info=True,
            )
        except Exception as error:  # each file format has errors of its own
            raise InputError(
                f"{source.name}: cannot be loaded: {first_line(error)} Delete {source.folder} if it is a damaged "
                "download; `camvr fetch ccs` fetches the default model."
            ) from error
        if missing := sorted(loading["missing_keys"]):
            raise InputError(f"{source.name}: has no weights for {missing[0]}. Give --nli_model a trained NLI model.")
        self.embeddings = self.model.get_input_embeddings().weight.detach().numpy()
        self.centre = self.embeddings.mean(axis=0, dtype=np.float64)
        # RoBERTa's family spends two positions on padding.
        self.limit = min(
            self.tokenizer.model_max_length, getattr(self.model.config, "max_position_embeddings", 514) - 2
        )
        self.known: dict[Pair, Verdict] = {}
        self.vectors: dict[str, np.ndarray] = {}
        self.cut_pairs = 0

    def word_vector(self, word: str) -> np.ndarray:
        if word not in self.vectors:
            ids = self.tokenizer(f" {word}", add_special_tokens=False, verbose=False)["input_ids"]
            vector = (self.embeddings[ids] - self.centre).sum(axis=0)
            self.vectors[word] = vector / (np.linalg.norm(vector) or 1)
        return self.vectors[word]

    def _batches(self, pairs: set[Pair]) -> Iterator[list[Pair]]:
        """Each of one length, so that nothing is padded, and in an order that the rows' order does not change."""
        lengths = {pair: len(self.tokenizer(*pair, verbose=False)["input_ids"]) for pair in pairs}
        self.cut_pairs += sum(length > self.limit for length in lengths.values())
        for length, group in groupby(sorted(pairs, key=lambda pair: (lengths[pair], pair)), lengths.__getitem__):
            same, size = list(group), max(1, _BATCH_TOKENS[self.device] // length)
            yield from (same[start : start + size] for start in range(0, len(same), size))

    @torch.inference_mode()
    def _run(self, batch: list[Pair]) -> list[Verdict]:
        premises, hypotheses = map(list, zip(*batch, strict=True))
        inputs = self.tokenizer(premises, hypotheses, truncation=True, max_length=self.limit, return_tensors="pt")
        chances = self.model(**inputs.to(self.device)).logits.softmax(dim=-1).tolist()
        return [Verdict(row[self.source.entailment], row[self.source.contradiction]) for row in chances]

    def verdicts(self, pairs: Iterable[Pair], title: str) -> Mapping[Pair, Verdict]:
        if new := set(pairs) - self.known.keys():
            self.model.to(self.device)  # not before, so that a check ahead of generation takes no GPU memory
            with tqdm(total=len(new), desc=title, unit="pair", delay=2) as bar:
                for batch in self._batches(new):
                    self.known.update(zip(batch, self._run(batch), strict=True))
                    bar.update(len(batch))
        return self.known
