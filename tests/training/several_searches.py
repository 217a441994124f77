"""Started by a launcher in place of recipes/train_maqiu.py: trains several recipes in one launch."""

import json
import sys
from pathlib import Path

from transformers.integrations.deepspeed import unset_hf_deepspeed_config

from camvr.training.search import SearchRecipe, train_search

for values in json.loads(Path(sys.argv[-1]).read_text()):
    train_search(SearchRecipe.from_values(values, "the test"))
    unset_hf_deepspeed_config()  # or the next encoder would be sharded as it loads
