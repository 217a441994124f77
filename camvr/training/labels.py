"""What a dialogue would teach: its prompts as text, and the tokens that are supervised."""

import itertools
from dataclasses import dataclass
from unicodedata import normalize

from tqdm import tqdm

from camvr.backbones import Backbone, Exchange, Prompt
from camvr.backbones.prompt import CONTEXT_SLOT, Message
from camvr.data import Dialogue
from camvr.data.formats.dialogues import has_boxes
from camvr.dialogue.lengths import turn_prompt_ids
from camvr.dialogue.model import CamvrModel
from camvr.plumbing.errors import InputError, did_you_mean
from camvr.training.corpus import Sample


@dataclass(frozen=True)
class RenderedTurn:
    prompt: str
    supervised: list[str]  # token by token; empty for a turn that is only written to memory
    teaches_focus: bool = False


def _as_text(backbone: Backbone, ids: list[int]) -> str:
    """With every space. Decoded alone, ids would lose a leading one."""
    tokenizer = backbone.tokenizer
    text = tokenizer.decode([tokenizer.pad_token_id, *ids], clean_up_tokenization_spaces=False)
    return text.removeprefix(tokenizer.pad_token)


def _spelling(text: str) -> str:
    return normalize("NFC", text).replace("\u2581", " ")  # SentencePiece's own sign for a space


def check_template(backbone: Backbone) -> None:
    """A prompt's tokens must spell the template, and an answer's must be those that it has in running text."""
    earlier = [Exchange("Is it red?", "Yes"), Exchange("How many?", "40")]
    text = backbone.render([Message(0, *earlier[0]), Message(0, *earlier[1]), Message(0, "Why?", None)])
    whole = backbone.prompt_ids(Prompt("Why?", earlier), [])
    pairs: list[tuple[object, ...]] = [(_as_text(backbone, whole), text)]
    for index, (question, answer) in enumerate(earlier):
        taught = backbone.prompt_ids(Prompt(question, earlier[:index]), []) + backbone.answer_ids(answer)[:-1]
        last = (ids[len(taught) - 5 : len(taught)] for ids in (taught, whole))
        pairs.append(tuple(map(backbone.tokenizer.convert_ids_to_tokens, last)))
    for found, expected in pairs:
        if found != expected:
            raise InputError(
                f"{backbone.name}: its tokenizer adds or changes tokens, which training would teach. It gives "
                f"{found!r} for {expected!r}. Use the tokenizer files that its family was published with."
            )


def check_labels(backbone: Backbone, dialogues: list[Dialogue]) -> None:
    """The supervised tokens must decode to the answer, space for space."""
    first_use = {turn.target: dialogue.id for dialogue in reversed(dialogues) for turn in dialogue.turns if turn.target}
    for answer, dialogue_id in tqdm(first_use.items(), desc="Checking labels", unit="answer", delay=2):
        decoded = _as_text(backbone, backbone.answer_ids(answer)[:-1])
        if _spelling(decoded) != _spelling(backbone.answer_prefix + answer):
            raise InputError(
                f"Dialogue '{dialogue_id}': the answer {answer!r} comes back from the tokenizer of {backbone.name} as "
                f"{decoded.removeprefix(backbone.answer_prefix)!r}, and would be taught so. Reword it."
            )


def find_sample(samples: list[Sample], dialogue_id: str | None) -> Sample:
    """A dialogue whole again, if it was cut into stretches."""
    wanted = samples[0].dialogue.id if dialogue_id is None else dialogue_id
    if not (found := next((sample for sample in samples if sample.dialogue.id == wanted), None)):
        known = (sample.dialogue.id for sample in samples)
        raise InputError(f"No training dialogue has the id '{wanted}'.{did_you_mean(wanted, known)}")
    return found.whole or found


def render_sample(model: CamvrModel, sample: Sample) -> list[RenderedTurn]:
    backbone, rendered = model.backbone, []
    slots = {backbone.image_token_id: "image", CONTEXT_SLOT: "memory"}
    prompts = turn_prompt_ids(model, sample.dialogue, window=model.config.history_window)
    for ids, turn, is_picked in zip(prompts, sample.dialogue.turns, sample.supervised, strict=True):
        runs = ((slot, list(run)) for slot, run in itertools.groupby(ids, slots.get))
        text = "".join(f"[{len(run)} {slot} tokens]" if slot else _as_text(backbone, run) for slot, run in runs)
        tokens = backbone.tokenizer.convert_ids_to_tokens(backbone.answer_ids(turn.target)) if is_picked else []
        rendered.append(RenderedTurn(text, tokens, model.config.use_focus and has_boxes(turn)))
    return rendered
