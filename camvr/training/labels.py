"""What a dialogue would teach: its prompts as text, and the tokens that are supervised."""

import itertools
import unicodedata
from dataclasses import dataclass

from tqdm import tqdm

from camvr.backbones import Backbone
from camvr.backbones.chat_format import CONTEXT_SLOT
from camvr.data import Dialogue
from camvr.dialogue.lengths import turn_prompt_ids
from camvr.dialogue.model import CamvrModel
from camvr.errors import InputError, did_you_mean
from camvr.training.samples import Sample


@dataclass(frozen=True)
class RenderedTurn:
    prompt: str
    supervised: list[str]  # token by token; empty for a turn that is only written to memory


def check_labels(backbone: Backbone, dialogues: list[Dialogue]) -> None:
    """The supervised tokens must decode to the answer."""

    def letters(text: str) -> str:
        return "".join(unicodedata.normalize("NFKC", text).split())

    first_use = {turn.target: dialogue.id for dialogue in reversed(dialogues) for turn in dialogue.turns}
    for answer, dialogue_id in tqdm(first_use.items(), desc="Checking labels", unit="answer", delay=2):
        decoded = backbone.decode(backbone.answer_ids(answer))
        if letters(decoded) != letters(answer):
            raise InputError(
                f"Dialogue '{dialogue_id}': the answer {answer!r} comes back from the tokenizer of {backbone.name} as "
                f"{decoded!r}, and would be taught so. Reword it."
            )


def find_sample(samples: list[Sample], dialogue_id: str | None) -> Sample:
    """A dialogue whole again, if it was cut into stretches."""
    wanted = samples[0].dialogue.id if dialogue_id is None else dialogue_id
    own = [sample for sample in samples if sample.dialogue.id == wanted]
    if not own:
        known = (sample.dialogue.id for sample in samples)
        raise InputError(f"No training dialogue has the id '{wanted}'.{did_you_mean(wanted, known)}")
    own = [sample for sample in own if sample.dialogue.turns[0] is own[0].dialogue.turns[0]]  # files may share ids
    picks = itertools.zip_longest(*(sample.supervised for sample in own), fillvalue=False)
    return Sample(own[-1].dialogue, list(map(any, picks)))


def render_sample(model: CamvrModel, sample: Sample) -> list[RenderedTurn]:
    backbone, rendered = model.backbone, []
    pad, pad_id = backbone.tokenizer.pad_token, backbone.tokenizer.pad_token_id

    def as_text(ids: list[int]) -> str:
        return backbone.tokenizer.decode([pad_id, *ids]).removeprefix(pad)  # alone, a leading space would be dropped

    slots = {backbone.image_token_id: "image", CONTEXT_SLOT: "memory"}
    prompts = turn_prompt_ids(model, sample.dialogue, window=model.config.history_window)
    for ids, turn, is_picked in zip(prompts, sample.dialogue.turns, sample.supervised, strict=True):
        runs = ((slot, list(run)) for slot, run in itertools.groupby(ids, slots.get))
        text = "".join(f"[{len(run)} {slot} tokens]" if slot else as_text(run) for slot, run in runs)
        tokens = backbone.tokenizer.convert_ids_to_tokens(backbone.answer_ids(turn.target)) if is_picked else []
        rendered.append(RenderedTurn(text, tokens))
    return rendered
