"""The whole job at a size for two cores: build MTIF, train, reload, and score beside three controls."""

import logging
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from camvr.backbones.loading import open_source
from camvr.data import MtifSettings, build_mtif, read_dialogues
from camvr.data.everyday.build import BUNDLED_PHOTOS, bundled_photos
from camvr.data.formats.digests import pictures_digest
from camvr.dialogue.checkpoint import CONFIG_FILE, Checkpoint
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.model import CamvrModel
from camvr.evaluation import EvalSettings, evaluate
from camvr.evaluation.run import write_report
from camvr.metrics.runs import METRICS_FILE, Results
from camvr.plumbing.files import PICTURES_KEY, read_json, shipped_recipes, write_json
from camvr.plumbing.run_folder import RunFolder
from camvr.plumbing.settings import require_at_least
from camvr.reports.samples import Talk, said
from camvr.training import Recipe, train

FORMAT_VERSION = 1
CONTEXTS = ("memory", "retrieval", "none", "swapped")

_BATCH_SIZE = 2
_RECALL_TOKENS = 64  # some three turns, so that most dialogues do not fit
_CONTROLS = (
    "All four columns are one trained model, on scenes that it never saw, and earlier turns hold its own answers. "
    f"The memory and “retrieval” may each give the decoder {_RECALL_TOKENS} tokens of the past. "
    "With “none” the memory is wiped before every turn; with “swapped” it is that of another dialogue."
)
_NO_TALK = "With the default backbone and scikit-image, this page also shows the adapter that comes with camvr."
_PHOTO = "coffee.png"
_TALK_TOKENS = 128  # so that the memory has to choose, and a whole answer is still one span
_TALK = (
    "What is in this photo?",
    "I took it in Trieste, with my friend Ines.",
    "What colour is the cup?",
    "Where is the spoon?",
    "What is it made of?",
    "Is there a laptop in this photo?",
    "Which city did I take the photo in?",
    "What did I pay for the coffee?",
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DemoSettings:
    backbone: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    seed: int = 0
    dtype: str = "auto"
    train_dialogues: int = 2000
    train_scenes: int = 48
    test_dialogues: int = 32
    steps: int = 100

    def __post_init__(self) -> None:
        require_at_least(self, seed=0)

    def data(self) -> MtifSettings:
        held_out = self.test_dialogues
        total = self.train_dialogues + 2 * held_out
        return MtifSettings(total, self.seed, held_out, held_out, self.train_scenes, suite="basic")

    def recipe(self, out: Path) -> Recipe:
        return Recipe(
            backbone=self.backbone,
            train_data=str(out / "data" / "train.jsonl"),
            output_dir=str(out / "model"),
            feature_cache=str(out / "features"),
            dtype=self.dtype,
            lora_rank=8,
            module_learning_rate=1e-3,
            independent_turn_share=0.25,
            model=CamvrConfig(recall_tokens=_RECALL_TOKENS),
            trainer={
                "seed": self.seed,
                "max_steps": self.steps,
                "per_device_train_batch_size": _BATCH_SIZE,
                "learning_rate": 1.5e-3,
                "lr_scheduler_type": "cosine",
                "warmup_steps": 0.04,
                "logging_steps": 10,
                "save_steps": 10,
                "save_total_limit": 2,
            },
        )


QUICK = DemoSettings(train_dialogues=16, train_scenes=2, test_dialogues=2, steps=3)


def verdict(scores: Mapping[str, Any]) -> str:
    memory, retrieval, none, swapped = (scores[context]["metrics"]["acc"]["dependent"] for context in CONTEXTS)
    return (
        f"Of the {memory['n']} turns that need an earlier one, {memory['value']:.1%} are right with memory, "
        f"{retrieval['value']:.1%} with retrieval, {none['value']:.1%} with no history, "
        f"and {swapped['value']:.1%} with another dialogue's memory."
    )


def shipped_talk(trained: Path, dtype: str) -> Talk | None:
    """None where that would take a further download: of the adapter's backbone, or of the photo's package."""
    adapter = shipped_recipes() / "adapters" / "smolvlm-256m"
    own = Checkpoint.open(trained)
    if not find_spec("skimage") or own.backbone_digest != Checkpoint.open(adapter).backbone_digest:
        return None
    model = CamvrModel.from_pretrained(adapter, backbone=own.backbone_name, dtype=dtype)
    model.config.recall_tokens = _TALK_TOKENS
    photo = next(path for path in bundled_photos() if path.name == _PHOTO)
    replies, state = [], model.show(photo)
    for question in tqdm(_TALK, desc="Talking", unit="turn"):
        replies.append(reply := model.chat(question, state=state, max_new_tokens=48))
        state = reply.state
    about = (
        f"This is the adapter that comes with camvr, and not the model above, with {_TALK_TOKENS} tokens of the past. "
        f"Beside each answer is its focus map. The photo is by {BUNDLED_PHOTOS[_PHOTO]}."
    )
    turns = [
        said(question, reply.text, reply.focus_maps[0].numpy(), reply.recalled)
        for question, reply in zip(_TALK, replies, strict=True)
    ]
    return Talk.of(about, photo, turns)


def run_demo(out: Path, settings: DemoSettings) -> dict[str, Any]:
    """Return the scores by context. Stages that an earlier call finished in `out` are not run again."""
    folder, identity = RunFolder(out, "demo.json"), {"format_version": FORMAT_VERSION, **asdict(settings)}
    folder.check(identity, ignore=[PICTURES_KEY])
    open_source(settings.backbone)  # a wrong name fails before the folder is claimed
    if not folder.record.is_file():
        folder.claim(identity)
    started, stages = time.monotonic(), iter(range(1, 4 + len(CONTEXTS)))

    def begin(title: str, result: Path) -> bool:
        note = "already done" if result.exists() else f"{(time.monotonic() - started) / 60:.1f} min so far"
        logger.info("[%d/%d] %s (%s)", next(stages), 3 + len(CONTEXTS), title, note)
        return not result.exists()

    if is_built_now := begin("Build the dialogues", out / "data"):
        build_mtif(out / "data", settings.data())
    # Each stage checks only its own pictures, and a finished stage checks none.
    dialogues = [one for split in ("train", "test") for one in read_dialogues(out / "data" / f"{split}.jsonl")]
    identity[PICTURES_KEY] = pictures_digest(dialogues)
    if not is_built_now or PICTURES_KEY in read_json(folder.record):
        folder.check(identity)
    folder.claim(identity)
    if begin("Encode the scenes and fine-tune", out / "model" / CONFIG_FILE):
        train(settings.recipe(out))
    test_file, runs = out / "data" / "test.jsonl", {}
    for context in CONTEXTS:
        own = out / "eval" / context
        if begin(f"Reload the model and answer on unseen scenes, with context: {context}", own / METRICS_FILE):
            evaluate(
                EvalSettings(
                    model=str(out / "model"),
                    data=str(test_file),
                    out=str(own),
                    context=context,
                    history="self",
                    dtype=settings.dtype,
                    max_new_tokens=8,
                    feature_cache=str(out / "features"),
                )
            )
        runs[context] = Results.load(own)
    scores = {context: run.scores for context, run in runs.items()}
    if begin("Let the adapter that ships talk about a real photo", talk_file := out / "talk.json"):
        write_json(talk_file, {"talk": (talk := shipped_talk(out / "model", settings.dtype)) and asdict(talk)})
    talk = Talk(**kept) if (kept := read_json(talk_file)["talk"]) else None
    notes = [verdict(scores), _CONTROLS, *[_NO_TALK] * (talk is None)]
    write_report(out / "report.html", "camvr demo", read_dialogues(test_file), runs, notes, talk)
    logger.info("Finished in %.1f min", (time.monotonic() - started) / 60)
    return scores
