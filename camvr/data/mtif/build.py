"""Writes an MTIF folder: three splits that share no scene, their pictures, and the settings."""

from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

from tqdm import tqdm

from camvr.data.dialogue_file import write_dialogues
from camvr.data.mtif.dialogues import sample_dialogue
from camvr.data.mtif.scenes import render, sample_scene
from camvr.errors import InputError, check_format_version
from camvr.files import StrPath, read_json, require_unused, staged, write_json
from camvr.settings import coerce_fields, from_mapping, require_at_least

FORMAT_VERSION = 1


@dataclass(frozen=True)
class MtifSettings:
    dialogues: int = 1000  # in all three splits
    seed: int = 0
    val_dialogues: int | None = None  # None: a tenth
    test_dialogues: int | None = None
    train_scenes: int | None = None  # None: one for each dialogue. Fewer scenes are quicker to encode.

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, dialogues=3, val_dialogues=1, test_dialogues=1, train_scenes=1)
        if self.split_sizes()["train"] < 1:
            raise InputError(f"dialogues is {self.dialogues}, which leaves none for training after val and test.")

    def split_sizes(self) -> dict[str, int]:
        tenth = max(1, self.dialogues // 10)
        val, test = self.val_dialogues or tenth, self.test_dialogues or tenth
        return {"train": self.dialogues - val - test, "val": val, "test": test}

    @classmethod
    def load(cls, path: StrPath) -> "MtifSettings":
        values = read_json(Path(path))
        check_format_version(values.pop("format_version", 1), FORMAT_VERSION, path)
        return from_mapping(cls, values, path)


def _write_split(folder: Path, split: str, size: int, scene_count: int, seed: int) -> None:
    # Each scene and dialogue has its own generator, so one split's size does not change another's content.
    scenes = [sample_scene(Random(f"{seed}/{split}/scene/{index}")) for index in range(scene_count)]
    images = [folder / "images" / f"{split}-{index:06d}.png" for index in range(scene_count)]
    for scene, image in zip(tqdm(scenes, desc=f"Drawing {split} scenes", delay=2), images, strict=True):
        render(scene).save(image)
    dialogues = (
        sample_dialogue(
            Random(f"{seed}/{split}/dialogue/{index}"),
            f"{split}-{index:06d}",
            scenes[index % scene_count],
            images[index % scene_count],
        )
        for index in range(size)
    )
    write_dialogues(folder / f"{split}.jsonl", dialogues)


def build_mtif(out: StrPath, settings: MtifSettings) -> None:
    """Write `train.jsonl`, `val.jsonl`, `test.jsonl`, `images/` and `mtif.json` into a new folder."""
    require_unused(Path(out), "--out")
    with staged(Path(out)) as folder:
        (folder / "images").mkdir(parents=True)
        for split, size in settings.split_sizes().items():
            scene_count = min(size, settings.train_scenes or size) if split == "train" else size
            _write_split(folder, split, size, scene_count, settings.seed)
        write_json(folder / "mtif.json", {"format_version": FORMAT_VERSION, **asdict(settings)})
