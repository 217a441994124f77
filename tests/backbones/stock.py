"""Each family as its authors run it, with prompts written out by hand. All have the interface of `helpers.Stock`."""

import base64
from functools import cache
from itertools import cycle
from unicodedata import normalize

import numpy as np
import tiktoken
import torch
from PIL import Image
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers import AutoModelForImageTextToText, AutoTokenizer, Qwen2Config, Qwen2ForCausalLM
from transformers.models.llava.image_processing_pil_llava import LlavaImageProcessorPil
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

from camvr.backbones import tiny
from camvr.backbones.loading import open_source
from camvr.backbones.qwen_vl import QwenVL
from camvr.plumbing.files import read_json
from tests.helpers import TINY, Stock, by_text

HELPFUL = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"


def chatml(texts):
    turns = (f"<|im_start|>{('user', 'assistant')[index % 2]}\n{text}<|im_end|>\n" for index, text in enumerate(texts))
    return "".join(turns) + "<|im_start|>assistant\n" * (len(texts) % 2)


def qwen_tiktoken(vocabulary):
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(str.split, vocabulary.read_text().splitlines())}
    added = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *(f"<|extra_{index}|>" for index in range(205))]
    added += ["<ref>", "</ref>", "<box>", "</box>", "<quad>", "</quad>", "<img>", "</img>", "<imgpad>"]
    words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    return tiktoken.Encoding(
        "qwen",
        pat_str=words + r"|\s*[\r\n]+|\s+(?!\S)|\s+",
        mergeable_ranks=ranks,
        special_tokens={token: index for index, token in enumerate(added, start=len(ranks))},
    )


def sentencepiece_of(folder):
    """The library that LLaVA was trained with, over a folder's vocabulary. Nothing else of tokenizer.json is read."""
    bpe, model, ranks = read_json(folder / "tokenizer.json")["model"], ModelProto(), {}
    for rank, pair in enumerate(bpe["merges"]):
        ranks.setdefault("".join(pair).replace(" ", ""), rank)
    for text in sorted(bpe["vocab"], key=bpe["vocab"].get):
        kind = "BYTE" if text.startswith("<0x") else {"<unk>": "UNKNOWN", "<s>": "CONTROL", "</s>": "CONTROL"}.get(text)
        model.pieces.add(piece=text, score=-ranks.get(text, len(bpe["merges"])), type=kind or "NORMAL")
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = model.trainer_spec.BPE, True
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    return SentencePieceProcessor(model_proto=model.SerializeToString())


def llava_ids(pieces, texts, image, system=None):
    """The original's `vicuna_v1` conversation. It tokenises the text between images apart, each from a space."""
    prompt = (
        "A chat between a curious user and an artificial intelligence assistant. "
        "The assistant gives helpful, detailed, and polite answers to the user's questions. "
    )
    prompt = f"{system} " if system else prompt
    prompt += "".join(f" {text}</s>" if index % 2 else f"USER: {text} ASSISTANT:" for index, text in enumerate(texts))
    ids = [1]
    for index, between in enumerate(prompt.split("<image>")):
        ids += (
            image * (index > 0) + [id_ for part in f" {between}".split("</s>") for id_ in [2, *pieces.encode(part)]][1:]
        )
    return ids


def qwen_vl_tags(count, is_chat):
    image = f"<img>{'<imgpad>' * 256}</img>"
    return "".join(f"Picture {index + 1}: {image}\n" if is_chat else image for index in range(count))


def qwen_vl_ids(tokenizer, texts, is_chat, system=None):
    """The original's chat encodes each role, line break and message apart. The base model gets one plain text."""

    def encode(*parts):
        return [id_ for part in parts for id_ in tokenizer.encode(normalize("NFC", part), allowed_special="all")]

    if is_chat:
        roles = [("system", system or "You are a helpful assistant."), *zip(cycle(["user", "assistant"]), texts)]
        closed = [part for role, text in roles for part in ("<|im_start|>", role, "\n", text, "<|im_end|>", "\n")]
        return encode(*closed, *["<|im_start|>", "assistant", "\n"] * (len(texts) % 2))
    pairs = zip(texts[::2], texts[1::2], strict=False)
    lines = [system] * bool(system) + [f"{question} Answer: {answer}" for question, answer in pairs]
    return encode("\n".join([*lines, f"{texts[-1]} Answer:"]) if len(texts) % 2 else "\n".join(lines) + "<|endoftext|>")


def qwen_vl_pixels(image, size):
    values = np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC)) / 255
    values = (values - [0.48145466, 0.4578275, 0.40821073]) / [0.26862954, 0.26130258, 0.27577711]
    return torch.tensor(values).float().permute(2, 0, 1)


class ByHand:
    def __init__(self, folder):
        self.model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)

    def inputs(self, texts, images=(), image_at=0, system=None):
        shown = by_text(images, image_at)
        texts = [self.image_tags(len(shown.get(index, ()))) + text for index, text in enumerate(texts)]
        inputs = self.encode(texts, [Image.open(path) for own in shown.values() for path in own], system)
        return inputs | {"attention_mask": torch.ones_like(inputs["input_ids"])}

    def run(self, inputs):
        return self.model(**inputs).logits

    def decode(self, ids):
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    @torch.no_grad()
    def answer_logits(self, texts, images=(), image_at=0, system=None):
        start = self.inputs(texts[:-1], images, image_at, system)["input_ids"].shape[1]
        inputs = self.inputs(texts, images, image_at, system)
        ids = inputs["input_ids"][0].tolist()
        end = ids.index(self.stop_ids[0], start) + 1
        return self.run(inputs)[0, start - 1 : end - 1], ids[start:end]

    @torch.no_grad()
    def answer(self, texts, images=(), **generate):
        inputs = self.inputs(texts, images)
        ids = self.model.generate(**inputs, eos_token_id=self.stop_ids, pad_token_id=self.stop_ids[0], **generate)
        return self.decode(ids[0, inputs["input_ids"].shape[1] :].tolist()).strip()


class StockLlava(ByHand):
    def __init__(self, folder):
        super().__init__(folder)
        self.prepare = LlavaImageProcessorPil(do_pad=True, size={"shortest_edge": 48}, crop_size=48)
        self.pieces, self.stop_ids = sentencepiece_of(folder), [2]

    def image_tags(self, count):
        return "<image>\n" * count

    def encode(self, texts, images, system):
        ids = llava_ids(self.pieces, texts, [self.model.config.image_token_id] * 36, system)
        return {"input_ids": torch.tensor([ids]), **(self.prepare(images, return_tensors="pt") if images else {})}


class StockQwen2(ByHand):
    """Also Qwen2.5-VL and Qwen3-VL. The model works out its own rotary positions."""

    def __init__(self, folder, system=""):
        super().__init__(folder)
        self.prepare, self.system = Qwen2VLImageProcessorPil.from_pretrained(folder), system
        self.stop_ids = self.tokenizer.convert_tokens_to_ids(["<|im_end|>", "<|endoftext|>"])

    def image_tags(self, count):
        return "<|vision_start|><unfilled><|vision_end|>" * count

    def encode(self, texts, images, system):
        opening = f"<|im_start|>system\n{system}<|im_end|>\n" if system else self.system
        prompt, pixels = opening + chatml(texts), self.prepare(images, return_tensors="pt") if images else {}
        for patches in pixels.get("image_grid_thw", ()):
            prompt = prompt.replace("<unfilled>", "<|image_pad|>" * (int(patches.prod()) // 4), 1)
        ids = self.tokenizer.encode(prompt, return_tensors="pt")
        self.model.model.rope_deltas = None  # it would keep the last image's for a prompt with none
        return {"input_ids": ids, "mm_token_type_ids": (ids == self.model.config.image_token_id).int(), **pixels}


class StockQwenVL(ByHand):
    """A plain Qwen2 and tiktoken. The image tokens come from the port, which test_qwen_vl.py holds to the original."""

    def __init__(self, folder):
        self.port, _ = QwenVL.load_model(open_source(folder), dtype=torch.float32)
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
        self.tokenizer = qwen_tiktoken(folder / "qwen.tiktoken")
        self.model = Qwen2ForCausalLM(
            Qwen2Config(
                vocab_size=self.tokenizer.n_vocab, hidden_size=128, intermediate_size=64, num_hidden_layers=2, **heads
            )
        ).eval()
        assert not self.model.load_state_dict(self.port.state_dict(), strict=False).missing_keys
        self.is_chat = read_json(folder / "generation_config.json")["chat_format"] == "chatml"
        stops = ["<|im_end|>", "<|im_start|>"] * self.is_chat + ["<|endoftext|>"]
        self.stop_ids = list(map(self.tokenizer.encode_single_token, stops))

    def image_tags(self, count):
        return qwen_vl_tags(count, self.is_chat)

    def encode(self, texts, images, system):
        ids = torch.tensor([qwen_vl_ids(self.tokenizer, texts, self.is_chat, system)])
        embeddings = self.model.get_input_embeddings()(ids)
        starts = (ids[0] == self.tokenizer.encode_single_token("<img>")).nonzero().flatten()
        for start, image in zip(starts, images, strict=True):
            embeddings[:, start + 1 : start + 257] = self.port.resampler(
                self.port.vision(qwen_vl_pixels(image, 48)[None])
            )
        return {"input_ids": ids, "inputs_embeds": embeddings}

    def run(self, inputs):
        return self.model(inputs_embeds=inputs["inputs_embeds"]).logits

    def decode(self, ids):
        return self.tokenizer.decode([id_ for id_ in ids if id_ < self.tokenizer.eot_token])


STOCK = {
    str(TINY): Stock,
    "tiny:llava": StockLlava,
    "tiny:qwen-vl": StockQwenVL,
    "tiny:qwen-vl-chat": StockQwenVL,
    "tiny:qwen2-vl": StockQwen2,
    "tiny:qwen2.5-vl": StockQwen2,
    "tiny:qwen3-vl": StockQwen2,
}


@cache
def stock_of(name):
    return STOCK[name](tiny.folder(name) if name in tiny.BUILDERS else name)


def every_answer(stock, dialogues, window=None):
    """The logits and the tokens of all the answers, each turn prompted alone with `window` earlier ones."""
    logits, labels = [], []
    for dialogue in dialogues:
        texts, images, arrived = [], [], 0
        for index, turn in enumerate(dialogue.turns):
            texts += [dialogue.user_text(index), turn.target]
            if turn.images:
                images, arrived = turn.images, index
            first = 0 if window is None else max(0, index - window)
            rows, ids = stock.answer_logits(texts[2 * first :], images, 2 * max(0, arrived - first))
            logits.append(rows)
            labels += ids
    return torch.cat(logits), labels
