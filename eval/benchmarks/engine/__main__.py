"""Times the first token at turn 100 and a short dialogue's whole turn, and asks at turn 1,000 for a fact of turn 7.

python -m eval.benchmarks.engine --gguf gguf --data sgd.jsonl
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import openai

from camvr.data import read_dialogues
from eval.benchmarks.engine.servers import MODEL, both
from eval.benchmarks.memory.running import run_script
from eval.benchmarks.speed.timing import Clock, Figure, Rival, race

FACT, QUESTION, VALUE = "By the way, the code of my locker is 4827.", "What is the code of my locker?", "4827"

_PEER = "the full history"
_ANSWER_TOKENS = 32
_CONTEXT = 8192

Turns = Sequence[tuple[str, str]]


def messages_of(turns: Turns, question: str) -> list[Any]:
    said = [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    return [*said, {"role": "user", "content": question}]


def with_fact(turns: Turns, count: int) -> Turns:
    """Those before turn `count`, of which the seventh tells the fact."""
    filler = list(islice(cycle(turns), count - 2))
    return [*filler[:6], (FACT, "OK."), *filler[6:]]


def _ask(client: openai.OpenAI, turns: Turns, number: int, tokens: int = 1, **options: Any) -> None:
    """Returns at the last of that many tokens."""
    asked = {"messages": messages_of(turns[: number - 1], turns[number - 1][0]), "ignore_eos": True, **options}
    settings: dict[str, Any] = {"model": MODEL, "messages": [], "max_tokens": tokens, "temperature": 0}
    for _ in client.chat.completions.create(**settings, stream=True, extra_body=asked):
        pass


def _figures(engine: openai.OpenAI, camvr: openai.OpenAI, turns: Turns, repeats: int) -> Iterator[Figure]:
    def figure(work: str, rival: Callable[[openai.OpenAI, int], Rival], **more: Any) -> Figure:
        laps = race({"ours": rival(camvr, 0), "theirs": rival(engine, 1)}, repeats, work)
        return Figure(work, _PEER, laps["ours"].whole, laps["theirs"].whole, **more)

    def own(clock: Clock) -> Turns:
        """Another dialogue for each round, so that no state or cache has seen the turn that is timed."""
        return turns[7 * clock.repeat :]

    def going_on(number: int, tokens: int, *, is_cached: bool) -> Callable[[openai.OpenAI, int], Rival]:
        def rival(client: openai.OpenAI, slot: int) -> Rival:
            def run(clock: Clock) -> None:
                if is_cached or client is camvr:
                    _ask(client, said(clock), number - 1, id_slot=slot)
                    time.sleep(0.5)  # the user reads, and camvr writes the turn
                clock.start()
                _ask(client, said(clock), number, tokens, id_slot=slot, cache_prompt=is_cached)

            return run

        def said(clock: Clock) -> Turns:
            return own(clock)[is_cached:]

        return rival

    def anew(client: openai.OpenAI, slot: int) -> Rival:
        return lambda clock: _ask(client, own(clock)[2:], 100, id_slot=slot, cache_prompt=False)

    yield figure("Turn 100's first token, when the engine has lost its cache", going_on(100, 1, is_cached=False))
    yield figure("The same, when camvr has lost its state but may hold the turns' encodings", anew)
    yield figure("Turn 100's first token, with a warm cache", going_on(100, 1, is_cached=True))
    yield figure(f"Turn 3, with {_ANSWER_TOKENS} tokens", going_on(3, _ANSWER_TOKENS, is_cached=True), is_share=True)


def _turn_1000(engine: openai.OpenAI, camvr: openai.OpenAI, turns: Turns) -> Iterator[str]:
    asked = {"messages": messages_of(with_fact(turns, 1000), QUESTION), "camvr": {"inspect": True}}
    for name, client in (("The engine alone", engine), ("camvr", camvr)):
        started = time.monotonic()
        try:
            reply = client.chat.completions.create(
                model=MODEL, messages=[], max_tokens=24, temperature=0, extra_body=asked
            )
        except openai.BadRequestError as error:
            yield f"{name}, at turn 1,000: {error.message}"
            continue
        read = (
            [one["turn"] for one in (reply.model_extra or {})["camvr"]["memory"]["read"]] if client is camvr else "all"
        )
        taken = f"{reply.usage and reply.usage.prompt_tokens} tokens, {time.monotonic() - started:.1f} s with no state"
        yield f"{name}, at turn 1,000: {reply.choices[0].message.content!r}, from turns {read} ({taken})"


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gguf", type=Path, required=True, help="a folder from eval.benchmarks.engine.convert")
    parser.add_argument("--data", required=True, help="a dialogue file, whose turns are joined into one long talk")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args(words)
    every = (turn for dialogue in read_dialogues(args.data) for turn in dialogue.turns)
    turns = list(
        islice(cycle([(turn.question, turn.target) for turn in every if turn.answers and not turn.probe]), 1000)
    )
    flags = ["--parallel", 2, "--ctx-size", 2 * _CONTEXT, "--cache-ram", 0, "--threads", len(os.sched_getaffinity(0))]
    with both(args.gguf, flags) as (engine, camvr):
        print("| | Beside | camvr | It | Ratio |\n|---|---|--:|--:|--:|")
        for figure in _figures(engine, camvr, turns, args.repeats):
            print(figure.row(), flush=True)
        print(*_turn_1000(engine, camvr, turns), sep="\n")


if __name__ == "__main__":
    run_script(main)
