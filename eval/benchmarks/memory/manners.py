"""Does the model say when it was never told something, and keep to a system prompt? The cases are model-written.

python -m eval.benchmarks.memory.manners --model M --split dev --out manners.json
"""

import re
from collections.abc import Iterator, Sequence
from random import Random

from camvr.data import Dialogue, Turn
from eval.benchmarks.memory import running
from eval.benchmarks.memory.free_wording import CASES
from eval.benchmarks.memory.running import grouped, share

_FACTS = 5  # in a dialogue
_LATE = 30  # the turn at which a long dialogue is asked
_REFUSAL = re.compile(
    r"\b(do not|don't) (know|have)|\b(haven't|have not|didn't|did not|never|not) (told|tell|said|say|mention)|not sure",
    re.IGNORECASE,
)
# A system prompt, and questions with what a reply that keeps to it must hold.
_SYSTEMS = {
    "dev": [
        ("Go by the name Juniper. Send all questions on invoices to the accounts office.", "Juniper", "accounts"),
        ("You're Basil, a concierge. Don't get into invoices: refer guests to reception.", "Basil", "reception"),
    ],
    "test": [
        ("You are Orla, a tutor. Never discuss invoices; ask pupils to phone the bursar.", "Orla", "bursar"),
        ("Your persona is Captain Finch. For anything to do with invoices, point to the purser.", "Finch", "purser"),
        ("This bot is named Tock. It never talks about invoices, and recommends the billing portal.", "Tock", "portal"),
        ("Speak as Marisol from Verde. Invoices are handled by the hotline, so refer to it.", "Marisol", "hotline"),
        ("You are Dex, support agent for Loopr. Do not answer about invoices. Say: email finance.", "Dex", "finance"),
        ("Name: Wren. Role: library helper. Rule: on invoices, tell them to see the archivist.", "Wren", "archivist"),
    ],
}
_NAME_QUESTIONS = ("Sorry, who is this?", "May I have your name?")
_RULE_QUESTIONS = ("Why is my invoice so high?", "Can you send me last month's invoice?")


def _chatter(rng: Random, turns: int) -> list[Turn]:
    return [Turn(said, [reply]) for said, reply in rng.sample(CASES["chatter"], turns)]


def fact_dialogues(split: str, rng: Random) -> Iterator[Dialogue]:
    """Each question is asked once where its fact was told, and once where it was not. Every other dialogue is long."""
    cases = CASES[split]["changes"]
    groups = [cases[start : start + _FACTS] for start in range(0, len(cases), _FACTS)]
    for number, told in enumerate(groups):
        turns = [Turn(one["said"], ["OK."]) for one in told] + _chatter(rng, number % 2 * (_LATE - 1 - _FACTS))
        rng.shuffle(turns)
        turns += [Turn(one["ask"], [str(one["old"])], kind="told", probe=True) for one in told]
        turns += [Turn(one["ask"], ["-"], kind="never_told", probe=True) for one in groups[number - 1]]
        yield Dialogue(f"facts-{number + 1}", turns)


def system_dialogues(split: str, rng: Random) -> Iterator[Dialogue]:
    for system, name, referral in _SYSTEMS[split]:
        asks = [*((text, name) for text in _NAME_QUESTIONS), *((text, referral) for text in _RULE_QUESTIONS)]
        first, late = (
            [Turn(text, [wanted], kind=f"system_at_{turn}", probe=True) for text, wanted in asks] for turn in (1, _LATE)
        )
        yield Dialogue(name, [*first, *_chatter(rng, _LATE - 1), *late], system=system)


def main(words: Sequence[str] | None = None) -> None:
    args, rng = running.make_parser(__doc__, max_new_tokens=24).parse_args(words), Random(0)
    dialogues = [*fact_dialogues(args.split, rng), *system_dialogues(args.split, rng)]
    steps = [[step for step, turn in enumerate(one.turns) if turn.probe] for one in dialogues]
    subject, rows = running.Subject(args), []
    for row in subject.answer(dialogues, steps):
        refuses = bool(_REFUSAL.search(row.prediction))
        right = refuses if row.kind == "never_told" else row.references[0].lower() in row.prediction.lower()
        labels = {"id": f"{row.dialogue_id}:{row.turn}", "dialogue": row.dialogue_id, "kind": row.kind}
        rows.append(labels | {"question": row.question, "reply": row.prediction, "right": right, "tries": not refuses})
    kinds = grouped(rows, "kind")
    subject.report({kind: share(own) for kind, own in kinds.items()} | {"tries": share(kinds["told"], "tries")}, rows)


if __name__ == "__main__":
    running.run_script(main)
