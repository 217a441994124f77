"""An answer's text, piece by piece as its tokens come."""

from collections.abc import Iterator, Sequence

from camvr.backbones import Backbone
from camvr.decoding.batch import Answer, Decoding
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState


class TextStream:
    """Holds back what may yet turn out to be half a character, trailing space, or the start of a stop string."""

    def __init__(self, backbone: Backbone, stops: Sequence[str] = ()) -> None:
        self.backbone, self.stops = backbone, stops
        self.text = ""  # all that has been given out
        self.is_stopped = False

    def advance(self, ids: Sequence[int], *, is_last: bool) -> str:
        """What is new, given all the tokens so far."""
        text = self.backbone.tokenizer.decode(ids, skip_special_tokens=True).lstrip()
        text = text if is_last else text.rstrip("\ufffd")
        if found := [text.index(stop) for stop in self.stops if stop in text]:
            text, self.is_stopped = text[: min(found)], True
        elif not is_last:
            begun = (size for stop in self.stops for size in range(len(stop)) if text.endswith(stop[:size]))
            text = text[: len(text) - max(begun, default=0)]
        new = text.rstrip()[len(self.text) :]
        self.text += new
        return new


def stream_answer(model: CamvrModel, question: str, state: DialogueState | None, max_new_tokens: int) -> Iterator[str]:
    """The greedy answer. No turn is taken: give the whole of it to `model.remember`."""
    decoding, stream = Decoding(model.backbone, model.image_cache), TextStream(model.backbone)
    (reading,) = model.read([question], [state], answer_tokens=max_new_tokens)
    answer = decoding.add(reading.prompt, Answer(max_new_tokens))
    while decoding:
        is_last = bool(decoding.step())
        if piece := stream.advance(answer.ids, is_last=is_last):
            yield piece
