"""Asks a file's probes through camvr and llama.cpp as a chat client would, with each earlier line as a message.

`camvr eval --endpoint` cannot: it joins lines that have no answer, as LoCoMo's do, into one message.

python -m eval.benchmarks.engine.answers --gguf gguf --data tenth.jsonl --out predictions.jsonl
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import openai
from tqdm import tqdm

from camvr.data import Dialogue, read_dialogues
from camvr.plumbing.files import require_unused
from eval.benchmarks.engine.servers import MODEL, both
from eval.benchmarks.memory.running import run_script


def predictions(client: openai.OpenAI, dialogue: Dialogue, max_tokens: int) -> Iterator[dict[str, Any]]:
    """A reply that the limit ended has failed, as it has for `camvr eval --endpoint`."""
    said: list[Any] = [{"role": "system", "content": dialogue.system}] if dialogue.system else []
    for step, turn in enumerate(dialogue.turns):
        asked: Any = {"role": "user", "content": dialogue.user_text(step)}
        if not turn.probe:
            said += [asked, *({"role": "assistant", "content": answer} for answer in turn.answers[:1])]
            continue
        reply = client.chat.completions.create(
            model=MODEL, messages=[*said, asked], max_tokens=max_tokens, temperature=0
        )
        (choice,) = reply.choices
        row = {
            "dialogue_id": dialogue.id,
            "turn": step + 1,
            "question": turn.question,
            "references": list(turn.answers),
        }
        failure = {"reply_failure": "cut_off"} if choice.finish_reason == "length" else {}
        yield row | {"kind": turn.kind, "prediction": (choice.message.content or "").strip()} | failure


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gguf", type=Path, required=True, help="a folder from eval.benchmarks.engine.convert")
    parser.add_argument("--data", required=True, help="a dialogue file with no pictures")
    parser.add_argument("--out", type=Path, required=True, help="a new file, for `camvr score`")
    parser.add_argument("--threads", type=int, default=-1, help="the engine's (default: its own choice)")
    args = parser.parse_args(words)
    require_unused(args.out, "--out")
    dialogues, flags = read_dialogues(args.data), ["--threads", args.threads, "--parallel", 1, "--ctx-size", 4096]
    with both(args.gguf, flags, ["--recall_tokens", 256]) as (_, camvr), args.out.open("x") as file:
        for row in tqdm((row for one in dialogues for row in predictions(camvr, one, 48)), unit="turn"):
            print(json.dumps(row), file=file, flush=True)


if __name__ == "__main__":
    run_script(main)
