"""LLaVA-1.5, prompted as it was trained.

The Hub's processor differs from the original in four ways: its template has no system prompt and no end-of-turn
token, its tokenizer adds spaces, and it crops where the original pads.
"""

from collections.abc import Sequence
from typing import Any

from PIL import Image
from torch import Tensor
from transformers import LlamaTokenizer

from camvr.backbones.base import Backbone, stack_for
from camvr.backbones.prompt import Message
from camvr.data.formats.dialogues import Box
from camvr.plumbing.errors import UnsupportedBackbone
from camvr.plumbing.hub import Source

SYSTEM_PROMPT = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions."
)
_LONGEST_SIDE = 4096  # padding a panorama to a square would otherwise take gigabytes


def pad_to_square(image: Image.Image, mean: Sequence[float]) -> Image.Image:
    if max(image.size) > _LONGEST_SIDE:
        image = image.copy()
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    side = max(image.size)
    square = Image.new("RGB", (side, side), tuple(int(255 * channel) for channel in mean))
    square.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return square


class Llava(Backbone):
    title = "LLaVA-1.5"
    image_preparation = "padded to a square with the mean colour"
    model_types = ("llava",)
    encoder_name = "model.vision_tower"
    projector_names = ("model.multi_modal_projector",)
    decoder_name = "model.language_model"

    def __init__(self, model: Any, processor: Any, source: Source) -> None:
        super().__init__(model, processor, source)
        vision = model.config.vision_config
        self.grid_dim = vision.hidden_size
        self.side = vision.image_size // vision.patch_size
        self.tokens_per_image = self.side**2
        self.end_of_turn_id = self.tokenizer.eos_token_id

    @classmethod
    def load_processor(cls, source: Source) -> Any:
        # Pixtral, BakLLaVA and others share the model_type, but neither the prompt nor the patch grid.
        text = source.config.get("text_config", {}).get("model_type", "llama")
        vision = source.config.get("vision_config", {}).get("model_type", "clip_vision_model")
        one_layer = isinstance(source.config.get("vision_feature_layer", -2), int)
        patches_only = source.config.get("vision_feature_select_strategy", "default") == "default"
        if (text, vision) == ("llama", "clip_vision_model") and one_layer and patches_only:
            processor = super().load_processor(source)
            if processor.tokenizer.eos_token == "</s>":
                # As published, it puts a space before every piece of a text. The original has one at the start alone.
                options: dict[str, Any] = source.arguments() | {"legacy": False, "add_prefix_space": True}
                processor.tokenizer = LlamaTokenizer.from_pretrained(source.location, **options)
                return processor
        raise UnsupportedBackbone(
            f"{source.name}: is a relative of LLaVA-1.5 with another language model, encoder or choice of features "
            f"({text}, {vision}), which is not supported. "
            "Use llava-hf/llava-1.5-7b-hf, -13b-hf, or a fine-tune of them."
        )

    def encode_images(self, images: Sequence[Image.Image]) -> list[Tensor]:
        prepare = self.processor.image_processor
        pixels = prepare([pad_to_square(image, prepare.image_mean) for image in images], return_tensors="pt")
        layers = self.encoder(stack_for(self.encoder, pixels["pixel_values"]), output_hidden_states=True).hidden_states
        patches = layers[self.model.config.vision_feature_layer][:, 1:]  # without the class token
        return list(patches.unflatten(1, (self.side, self.side)))

    def project(self, grids: Sequence[Tensor], gates: Sequence[Tensor] = ()) -> list[Tensor]:
        projector = self.model.model.multi_modal_projector
        batch = stack_for(projector, grids)
        if gates:
            batch = batch * stack_for(projector, gates)[..., None]  # Eq. 16
        return list(projector(batch))  # Eq. 17

    def picture_frame(self, size: tuple[int, int]) -> Box:
        left, top = ((1 - side / max(size)) / 2 for side in size)
        return left, top, 1 - left, 1 - top

    def render(self, turns: Sequence[Message], system: str | None = None) -> str:
        # The original tokenises the text on each side of an image apart, which opens each piece with a space.
        text = f"{self.tokenizer.bos_token} {system or SYSTEM_PROMPT} "
        for images, question, answer in turns:
            text += "USER: " + f"{self.format.marker} \n" * images + f"{question} ASSISTANT:"
            if answer is not None:
                text += f" {answer}{self.tokenizer.eos_token}"
        return text
