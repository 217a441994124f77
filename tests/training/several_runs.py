"""Started by a launcher in place of recipes/train.py: trains several recipes, since each launch takes half a minute."""

import json
import sys
from pathlib import Path

from camvr import InputError
from camvr.backbones import tiny
from camvr.plumbing import processes
from camvr.training import Recipe, train

runs = json.loads(Path(sys.argv[-1]).read_text())
for values in runs:
    tiny.folder(values["backbone"])  # once ZeRO-3 has been set up, a model that is being made would be sharded
for values in runs:
    try:
        train(Recipe.from_values(values, "the test"))
    except InputError as error:
        Path(f"{values['output_dir']}.error{processes.rank()}").write_text(str(error))
