"""Counts the FLOPs of one round with MAQIU and with joined history, at BLIP's real size, on real dialogues.

    python -m eval.benchmarks.maqiu_flops VisDial_v1.0_queries_val.json

The model is on the meta device, so no weights are needed; BERT's vocabulary, which BLIP uses, is downloaded.
Scoring the pictures costs both the same, and is left out.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import mean
from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoTokenizer, BlipConfig, BlipForImageTextRetrieval

from camvr.data.formats.search import read_search_dialogues
from camvr.encoders.base import EncodedText
from camvr.encoders.families import Blip
from camvr.plumbing.tables import format_table
from camvr.retrieval.maqiu import MaqiuConfig, fusion
from camvr.retrieval.maqiu.checkpoint import SHIPPED, MaqiuCheckpoint
from camvr.retrieval.maqiu.clauses import WANTED, Clause, read_last
from camvr.retrieval.maqiu.memory import MemoryFusion

# The text tower of blip-itm-large-coco is BERT-base.
TEXT = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}


class Round(NamedTuple):
    """Means over the dialogues."""

    joined_tokens: float
    joined_flops: float
    own_tokens: float
    encoder_flops: float
    head_flops: float

    @property
    def saving(self) -> float:
        return 1 - (self.encoder_flops + self.head_flops) / self.joined_flops


def counted(work: Callable[[], object]) -> int:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def count_rounds(path: Path, config: MaqiuConfig) -> list[Round]:
    dialogues = [one.rounds for one in read_search_dialogues(path)]
    processor = SimpleNamespace(
        tokenizer=AutoTokenizer.from_pretrained("google-bert/bert-base-uncased"), image_processor=None
    )
    with torch.device("meta"):
        blip = BlipForImageTextRetrieval(BlipConfig(text_config=TEXT, image_text_hidden_size=256))
        encoder = Blip(blip, processor, "BLIP", None)
        head = MemoryFusion(config, text_dim=encoder.text_dim, image_dim=encoder.dim).eval()

    def blank(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.ones(shape, dtype=dtype, device="meta")

    def said(lengths: tuple[int, ...]) -> fusion.Round:
        """A round of clauses with so many tokens."""
        width, clauses = encoder.text_dim, [Clause(str(tokens), WANTED) for tokens in lengths]
        texts = {
            str(tokens): EncodedText(blank(1, tokens, width), blank(1, tokens), blank(1, width), blank(1, encoder.dim))
            for tokens in lengths
        }
        return fusion.Round.stack([fusion.Round.of(clauses, texts, blank(encoder.dim))])

    def lengths(own: Sequence[str]) -> tuple[int, ...]:
        texts = [clause.text for clause in read_last(own)] if config.clauses else own[-1:]
        return tuple(map(encoder.count_tokens, texts))

    @cache
    def encoding(tokens: int) -> int:
        ids = blank(1, tokens, dtype=torch.long)
        return counted(lambda: blip.text_proj(blip.text_encoder(input_ids=ids).last_hidden_state[:, 0]))

    costs, carried = [], head.step(0, said((1,)), (), None)[1]
    seen = blank(1, config.visual_history, encoder.dim)
    for number in range(1, min(map(len, dialogues))):
        joined = [encoder.count_tokens(", ".join(own[: number + 1])) for own in dialogues]
        # A round's clauses are encoded in one batch, so each costs what the longest does.
        alone = [(max(own),) * len(own) for own in (lengths(one[: number + 1]) for one in dialogues)]
        fusing = {own: counted(partial(head.step, number, said(own), carried, seen)) for own in set(alone)}
        carried = head.step(number, said((1,)), carried, seen)[1]
        own = mean(map(sum, alone)), mean(sum(map(encoding, one)) for one in alone), mean(fusing[one] for one in alone)
        costs.append(Round(mean(joined), mean(map(encoding, joined)), *own))
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dialogues", type=Path)
    parser.add_argument("--paper", action="store_true", help="the paper's settings, and not the shipped head's")
    args = parser.parse_args()
    config = MaqiuConfig(zero_shot_start=False, clauses=False) if args.paper else MaqiuCheckpoint.open(SHIPPED).config
    rows = [["Round", "Joined: tokens", "GFLOPs", "MAQIU: tokens", "GFLOPs", "Of which the head", "Saving"]]
    for number, one in enumerate(count_rounds(args.dialogues, config), start=1):
        total = one.encoder_flops + one.head_flops
        joined = [f"{one.joined_tokens:.1f}", f"{one.joined_flops / 1e9:.2f}"]
        own = [f"{one.own_tokens:.1f}", f"{total / 1e9:.2f}", f"{one.head_flops / 1e9:.2f}"]
        rows.append([str(number), *joined, *own, f"{one.saving:.1%}"])
    print(format_table(rows, "markdown"))


if __name__ == "__main__":
    main()
