"""Does keep_tokens keep the right tokens? The backbone alone answers, so nothing but the choice of them differs.

python -m eval.benchmarks.memory.dropping --model M --data presence.jsonl --out dropping.json
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from camvr.backbones import Backbone, Prompt
from camvr.data import Dialogue, load_dialogues
from camvr.decoding.forward import answer_logits
from camvr.dialogue import lora
from camvr.dialogue.losses.answer import unguided
from camvr.evaluation.past import asked_turns
from camvr.plumbing.errors import InputError
from eval.benchmarks.memory import running
from eval.benchmarks.memory.running import Row, difference, grouped, share

SHARES = (0.5, 0.25)


def lattice(rows: int, columns: int) -> Tensor:
    """Its best half is a chessboard, and its best quarter every other token of every other row."""
    return torch.tensor([[4.0, 2.0], [1.0, 3.0]]).tile(math.ceil(rows / 2), math.ceil(columns / 2))[:rows, :columns]


def variants(backbone: Backbone, prompt: Prompt, focus: Tensor, generator: torch.Generator) -> dict[str, Prompt]:
    shape = backbone.project(prompt.grids[-1:])[0].shape[:2]
    maps = {"focus": focus, "random": torch.rand(shape, generator=generator), "uniform": lattice(*shape)}
    thinned = {f"{by} {kept}": replace(prompt, maps=[maps[by]], keep_tokens=kept) for kept in SHARES for by in maps}
    return {"all": prompt} | thinned


@torch.no_grad()
def measure(subject: running.Subject, dialogues: Sequence[Dialogue], index: int) -> Iterator[Row]:
    model, dialogue, backbone = subject.model, dialogues[index], subject.model.backbone
    yes, no = ([backbone.answer_ids(form)[0] for form in (word, word.title())] for word in ("yes", "no"))
    steps, generator = [at for at, turn in enumerate(dialogue.turns) if turn.kind == "presence"], torch.Generator()
    for asked in asked_turns(model, dialogues, index, steps, subject.context):
        (reading,) = model.read([asked.question], [asked.state])
        bare = replace(unguided(reading.prompt), history=(), grids=asked.state.grids[:1], image_age=0)
        prompts = variants(backbone, bare, reading.maps[0], generator.manual_seed(1000 * index + asked.step))
        with lora.disabled(backbone):
            logits = answer_logits(backbone, list(prompts.values()), [yes[:1]] * len(prompts)).float()
        for name, said_yes in zip(prompts, logits[:, yes].logsumexp(1) > logits[:, no].logsumexp(1), strict=True):
            right = bool(said_yes) == (dialogue.turns[asked.step].target == "Yes.")
            yield {"id": f"{dialogue.id}:{asked.step + 1}", "dialogue": dialogue.id, "kept": name, "right": right}


def main(words: Sequence[str] | None = None) -> None:
    parser = running.make_parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="objects, built with --presence")
    args = parser.parse_args(words)
    dialogues = load_dialogues(args.data)
    if not any(turn.kind == "presence" for dialogue in dialogues for turn in dialogue.turns):
        raise InputError(f"{args.data}: has no question of the kind presence. Build objects with --presence.")
    subject = running.Subject(args)
    if not subject.model.config.use_focus:
        raise InputError(f"{args.model}: has no focus map. Give a checkpoint that was trained with use_focus.")
    rows = [row for index in tqdm(range(len(dialogues)), unit="dialogue") for row in measure(subject, dialogues, index)]
    kept = grouped(rows, "kept")
    leads = {
        f"focus less {by} {size}": difference(kept[f"focus {size}"], kept[f"{by} {size}"], "right")
        for size in SHARES
        for by in ("random", "uniform")
    }
    subject.report({name: share(own) for name, own in kept.items()} | leads, rows)


if __name__ == "__main__":
    running.run_script(main)
