"""Finds everything that is wrong with a dialogue file and its images, in one pass."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from camvr.data.dialogue_file import scan_dialogues
from camvr.data.images import load_image
from camvr.data.records import Dialogue
from camvr.errors import InputError
from camvr.files import StrPath


@dataclass(frozen=True)
class CheckResult:
    dialogues: list[Dialogue]  # the lines that could be read
    images: int
    problems: list[str]


def _image_problem(path: Path, where: str) -> str | None:
    try:
        load_image(path)
    except InputError as error:
        return f"{where}: {error}"
    return None


def check_dialogues(path: StrPath, *, image_share: slice = slice(None)) -> CheckResult:
    """Parse every line and decode every image, or the share of them that falls to this process."""
    dialogues, problems = [], []
    first_use: dict[Path, str] = {}
    for where, dialogue in scan_dialogues(Path(path)):
        if isinstance(dialogue, InputError):
            problems.append(str(dialogue))
            continue
        dialogues.append(dialogue)
        for number, turn in enumerate(dialogue.turns, start=1):
            for image in turn.images:
                first_use.setdefault(image, f"{where}, turn {number}")
    with ThreadPoolExecutor() as pool:
        own = list(first_use)[image_share]
        outcomes = pool.map(_image_problem, own, map(first_use.__getitem__, own))
        problems += filter(None, tqdm(outcomes, desc="Checking images", total=len(own), delay=2))
    return CheckResult(dialogues, len(first_use), problems)


def summarise_problems(path: StrPath, problems: list[str]) -> str:
    others = len(problems) - 1
    return problems[0] + (f" (`camvr data check {path}` lists {others} more.)" if others else "")


def load_dialogues(path: StrPath) -> list[Dialogue]:
    """The dialogues of a file that is sound, images included. Otherwise, an error with its first problem."""
    result = check_dialogues(path)
    if result.problems:
        raise InputError(summarise_problems(path, result.problems))
    return result.dialogues
