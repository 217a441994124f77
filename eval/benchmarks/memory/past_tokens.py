"""How many of the decoder's tokens does the past take, on dependent turns? The decoder does not run.

python -m eval.benchmarks.memory.past_tokens --model M --data mtif/val.jsonl --context window:2 --out tokens.json
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from camvr.data import Dialogue, load_dialogues
from camvr.errors import InputError
from eval.benchmarks.memory import running
from eval.benchmarks.memory.scoring import Row, mean


def measure(subject: running.Subject, dialogues: Sequence[Dialogue], index: int) -> Iterator[Row]:
    model, dialogue = subject.model, dialogues[index]
    for step, reading in subject.read_dependent(dialogues, index):
        prompts = (reading.prompt, replace(reading.prompt, history=(), context=None))
        with_past, without = (len(model.backbone.prompt_ids(prompt, image_sizes=[])) for prompt in prompts)
        yield {"id": f"{dialogue.id}:{step + 1}", "dialogue": dialogue.id, "tokens": with_past - without}


def main(words: Sequence[str] | None = None) -> None:
    parser = running.make_parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="dialogues whose turns have depends_on")
    args = parser.parse_args(words)
    dialogues = load_dialogues(args.data)
    if not any(turn.depends_on for dialogue in dialogues for turn in dialogue.turns):
        raise InputError(f"{args.data}: no turn has 'depends_on'. Give a split of MTIF, or mark the turns to count.")
    subject = running.Subject(args)
    subject.context.check(subject.model.config, len(dialogues))
    rows = [row for index in tqdm(range(len(dialogues)), unit="dialogue") for row in measure(subject, dialogues, index)]
    subject.report({"tokens": mean(rows, "tokens")}, rows)


if __name__ == "__main__":
    running.run_script(main)
