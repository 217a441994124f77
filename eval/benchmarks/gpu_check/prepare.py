"""Makes what the other parts share: the backbones, the encoders, the training data and `--dry_run`'s estimates."""

from camvr import CamvrConfig, InputError
from camvr.dialogue.memory.encoders import Encoders, with_named_encoders
from camvr.plumbing.files import write_json
from camvr.training import dry_run
from eval.benchmarks.gpu_check import train
from eval.benchmarks.gpu_check.findings import Findings, Skipped
from eval.benchmarks.gpu_check.parts import PARTS
from eval.benchmarks.gpu_check.setting import Setting
from eval.benchmarks.gpu_check.weights import write_random_backbone


def fetch_encoders(setting: Setting) -> dict[str, str | None]:
    """Into Hugging Face's cache, since the other parts run offline."""
    if not setting.gpus:
        raise Skipped("the tiny shape has tiny encoders")
    config = with_named_encoders(CamvrConfig(), setting.shapes["13b"])
    names = {"text_encoder": config.text_encoder, "picture_encoder": config.picture_encoder}
    for is_local in (True, False):  # with no network, each request for a cached file would first have to fail
        try:
            Encoders(config, "cpu", {}, {"local_files_only": is_local}).identity()
        except InputError as error:
            fault = error
        else:
            write_json(setting.encoders_file, names)
            return names
    raise Skipped(f"tiny encoders stand in for them. {fault}")


def run(_: str, setting: Setting, findings: Findings) -> None:
    for size, shape in setting.shapes.items():
        with findings.check(f"Random weights for {shape} are written"):
            write_random_backbone(shape, setting.backbone(size), setting.device)
    with findings.check("The memory's two encoders are fetched") as seen:
        seen |= fetch_encoders(setting)
    for name, part in PARTS.items():
        if part.recipe:
            with findings.check(f"--dry_run accepts {name}") as seen:
                train.write_data(name, setting)
                plan = dry_run(train.recipe_of(name, setting), part.ranks(setting))
                seen["GB"] = {use: round(amount, 2) for use, amount in plan.memory_gb.items()}
                write_json(train.estimate_file(name, setting), plan.memory_gb)
