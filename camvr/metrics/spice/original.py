"""Runs the original SPICE, from a folder as pycocoevalcap lays it out. Nothing is written there."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from camvr.metrics.spice.graph import Counts, Pair
from camvr.plumbing.errors import InputError, first_line

SYSTEM_RHINO = Path("/usr/share/java/js.jar")
_JARS = (
    "spice-1.0.jar",
    "lib/SceneGraphParser-1.0.jar",
    "lib/Meteor-1.5.jar",
    "lib/stanford-corenlp-3.6.0.jar",
    "lib/stanford-corenlp-3.6.0-models.jar",
)
_OPENED_PACKAGES = ("java.lang", "java.math", "java.util", "java.util.concurrent", "java.net", "java.text")
_FIRST_WITH_MODULES, _FIRST_WITHOUT_JAVASCRIPT = 9, 15
_SCORE_NAMES = {
    "spice": "All",
    "spice_object": "Object",
    "spice_attribute": "Attribute",
    "spice_relation": "Relation",
    "spice_color": "Color",
    "spice_count": "Cardinality",
    "spice_size": "Size",
}
_OR_OURS = "or leave out --spice_jars to use camvr's parser"


def _run(command: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


def _find_java() -> tuple[str, int]:
    java = shutil.which("java")
    version = java and re.search(r'version "(?:1\.)?(\d+)', _run([java, "-version"]).stderr)
    if not java or not version or int(version[1]) < 8:
        raise InputError(
            f"The original SPICE needs Java 8 or newer on the PATH. Run `conda install -c conda-forge openjdk=11`, "
            f"{_OR_OURS}."
        )
    return str(Path(java).absolute()), int(version[1])


class Original:
    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.absolute()
        if missing := [name for name in _JARS if not (folder / name).is_file()]:
            raise InputError(
                f"{folder}: lacks {', '.join(missing)}. Give --spice_jars the spice folder of pycocoevalcap, after "
                f'`python -c "from pycocoevalcap.spice.spice import Spice; Spice()"` has completed it, {_OR_OURS}.'
            )
        java, version = _find_java()
        class_path = [folder / _JARS[0], *sorted((folder / "lib").glob("*.jar"))]
        if version >= _FIRST_WITHOUT_JAVASCRIPT and not any(jar.name.startswith("rhino") for jar in class_path):
            if not SYSTEM_RHINO.is_file():
                raise InputError(
                    f"The original SPICE writes its results through JavaScript, which Java {version} lacks. Run "
                    f"`apt install librhino-java`, or use Java 8 or 11, {_OR_OURS}."
                )
            class_path.append(SYSTEM_RHINO)
        opened = _OPENED_PACKAGES if version >= _FIRST_WITH_MODULES else ()
        self.command = [java, "-Xmx8G", *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in opened)]
        self.command += ["-cp", os.pathsep.join(map(str, class_path)), "edu.anu.spice.SpiceScorer"]
        self.name = f"the original SPICE 1.0, CoreNLP 3.6.0, Java {version}"

    def _failure(self, cause: str) -> InputError:
        return InputError(f"The original SPICE failed ({cause}). Check the jars in {self.folder}, {_OR_OURS}.")

    def compare(self, pairs: Sequence[Pair]) -> list[dict[str, Counts]]:
        items = [{"image_id": index, "test": said, "refs": texts} for index, (said, texts) in enumerate(pairs)]
        with tempfile.TemporaryDirectory(prefix="camvr-") as scratch:
            Path(scratch, "in.json").write_text(json.dumps(items))
            # No -cache: its native library fails on some Macs, and it fails on long texts.
            done = _run([*self.command, "in.json", "-out", "out.json", "-subset", "-silent"], scratch)
            if done.returncode:
                causes = re.findall(r"^.*(?:Exception|Error).*$", done.stderr, re.MULTILINE)
                raise self._failure(causes[-1].strip() if causes else f"exit status {done.returncode}")
            try:
                scores = {one["image_id"]: one["scores"] for one in json.loads(Path(scratch, "out.json").read_bytes())}
                return [
                    {
                        ours: Counts(*(int(scores[index][theirs][key]) for key in Counts._fields))
                        for ours, theirs in _SCORE_NAMES.items()
                    }
                    for index in range(len(pairs))
                ]
            except (OSError, ValueError, LookupError, TypeError) as error:
                raise self._failure(f"its results are missing or incomplete: {first_line(error)}") from error
