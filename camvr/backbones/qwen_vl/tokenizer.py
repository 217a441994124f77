"""A fast tokenizer from Qwen-VL's `qwen.tiktoken`."""

import base64
from pathlib import Path

from tokenizers import AddedToken, normalizers
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from camvr.plumbing.errors import InputError
from camvr.plumbing.files import read_text

VOCABULARY_FILE = "qwen.tiktoken"

# In the order of their ids, which follow the ranks. The grounding tags are part of questions and answers.
_CONTROL = ("<|endoftext|>", "<|im_start|>", "<|im_end|>", *(f"<|extra_{index}|>" for index in range(205)))
_GROUNDING = ("<ref>", "</ref>", "<box>", "</box>", "<quad>", "</quad>")
ADDED_TOKENS = (*_CONTROL, *_GROUNDING, "<img>", "</img>", "<imgpad>")


class _Converter(TikTokenConverter):
    @staticmethod
    def load_tiktoken_bpe(tiktoken_url: str) -> dict[bytes, int]:
        """Read without the tiktoken package."""
        ranks = {}
        for number, line in enumerate(read_text(Path(tiktoken_url)).split("\n"), start=1):
            if not line.strip():
                continue
            try:
                token, rank = line.split()
                ranks[base64.b64decode(token, validate=True)] = int(rank)
            except ValueError as error:
                where = f"{tiktoken_url}:{number}"
                raise InputError(f"{where}: is not a token in base64 and its rank. Fetch the file again.") from error
        return ranks


def build_tokenizer(vocabulary: Path) -> PreTrainedTokenizerFast:
    tokenizer = _Converter(str(vocabulary), pattern=PRETOKENIZE_REGEX).converted()
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens([AddedToken(text, normalized=False, special=text not in _GROUNDING) for text in ADDED_TOKENS])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|endoftext|>", pad_token="<|endoftext|>")
