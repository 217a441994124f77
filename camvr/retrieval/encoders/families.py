"""Where each family keeps its towers, and how it pools."""

from torch import Tensor

from camvr.retrieval.encoders.base import Encoder


class Blip(Encoder):
    title, model_type, model_class = "BLIP", "blip", "BlipForImageTextRetrieval"
    text_names = ("text_encoder", "text_proj")

    @property
    def dim(self) -> int:
        return self.model.config.image_text_hidden_size

    def _run_text(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.model.text_encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return tokens, tokens[:, 0], self.model.text_proj(tokens[:, 0])

    def _run_images(self, pixels: Tensor) -> Tensor:
        # Not pooler_output, which is normalised a second time.
        return self.model.vision_proj(self.model.vision_model(pixel_values=pixels).last_hidden_state[:, 0])


class Clip(Encoder):
    title, model_type, model_class = "CLIP", "clip", "CLIPModel"
    text_names = ("text_model", "text_projection")

    @property
    def dim(self) -> int:
        return self.model.config.projection_dim

    def _run_text(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output = self.model.text_model(input_ids=ids, attention_mask=mask)
        return output.last_hidden_state, output.pooler_output, self.model.text_projection(output.pooler_output)

    def _run_images(self, pixels: Tensor) -> Tensor:
        return self.model.visual_projection(self.model.vision_model(pixel_values=pixels).pooler_output)


class Siglip(Encoder):
    title, model_type, model_class = "SigLIP", "siglip", "SiglipModel"
    text_names = ("text_model",)
    padding = "max_length"

    @property
    def dim(self) -> int:
        return self.model.config.vision_config.hidden_size

    def _run_text(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # It was trained with no mask, and pools its last position, which is mostly padding.
        output = self.model.text_model(input_ids=ids)
        return output.last_hidden_state, output.last_hidden_state[:, -1], output.pooler_output

    def _run_images(self, pixels: Tensor) -> Tensor:
        return self.model.vision_model(pixel_values=pixels).pooler_output


FAMILIES: tuple[type[Encoder], ...] = (Blip, Clip, Siglip)
