"""The ways of answering one turn that are raced: camvr's, and two with transformers alone.

Each asks the question that has its round's number, so all get the same one, and none gets it twice.
"""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache

from camvr import CamvrModel, DialogueState, Reply
from camvr.backbones import Backbone, Exchange, Prompt
from camvr.backbones.prompt import Message
from camvr.decoding.key_values import layers_of, roomy_cache
from camvr.dialogue.turn import Steps
from camvr.modules import AVFG
from eval.benchmarks.speed.subject import ANSWER_TOKENS, PICTURE, Talk, forget_texts, picture
from eval.benchmarks.speed.timing import Clock, Rival

_LENGTH: dict[str, Any] = {"min_new_tokens": ANSWER_TOKENS, "max_new_tokens": ANSWER_TOKENS}

STEPS = ("show", "recall", "guide", "readings", "write")  # all of a turn but the backbone


def state_after(model: CamvrModel, history: Sequence[Exchange]) -> DialogueState:
    return model.remember_turns(history, model.show(PICTURE))


def chat(model: CamvrModel, talk: Talk, before: DialogueState, *, new_picture: bool = False) -> Rival:
    """The turn after the next. The one between is not counted: it leaves the keys and values that a dialogue would."""
    between = talk.history(before.turns + 1)[-1].question
    leaves_keys = model.read([between], [before])[0].prompt.thread is not None
    state = None

    def run(clock: Clock) -> Reply:
        nonlocal state
        if state is None or leaves_keys:  # the last round's turn has put its own in their place
            state = model.chat(between, state=before, **_LENGTH).state
        question, image = talk.question(clock.repeat), picture(2 + clock.repeat) if new_picture else None
        forget_texts(model)
        with clock.watching(Steps, *STEPS), clock.watching(AVFG, "subject", "over"):
            clock.start()
            return model.chat(question, image, state, **_LENGTH)

    return run


def usual_loop(backbone: Backbone, talk: Talk, history: Sequence[Exchange]) -> Rival:
    """The processor and `generate`, given the picture and all the turns. The picture is not tiled, as in camvr."""
    untiled = {"do_image_splitting": False} if "idefics3" in backbone.model_types else {}

    def run(clock: Clock) -> list[int]:
        turns = [*history, (talk.question(clock.repeat), None)]
        messages = [Message(int(not index), asked, answer) for index, (asked, answer) in enumerate(turns)]
        clock.start()
        text = backbone.render(messages).replace(backbone.format.marker, backbone.processor.image_token)
        inputs = backbone.processor(
            text=text, images=[PICTURE], add_special_tokens=False, return_tensors="pt", **untiled
        )
        inputs = inputs.to(backbone.device, backbone.model.dtype)
        return backbone.model.generate(**inputs, **_LENGTH, do_sample=False)[0, -ANSWER_TOKENS:].tolist()

    return run


class KeptCache:
    """The keys and values of a whole history, from which a loop can take any of its turns."""

    @torch.no_grad()
    def __init__(self, backbone: Backbone, talk: Talk, history: Sequence[Exchange]) -> None:
        self.backbone, self.talk, self.history = backbone, talk, history
        self.grids = backbone.encode_images([PICTURE])
        inputs, cache = self._inputs(len(history) + 1, talk.question()), DynamicCache()
        del inputs["input_ids"], inputs["attention_mask"]
        backbone.model(**inputs, **backbone.with_cache(cache))
        self.layers = layers_of(cache)

    def _inputs(self, turn: int, question: str, answer: Sequence[int] = ()) -> dict[str, Any]:
        prompt = Prompt(question, self.history[: turn - 1], self.grids, image_age=turn - 1)
        return self.backbone.decoder_inputs([prompt], [answer])

    @torch.no_grad()
    def loop(self, turn: int, *, copying: bool) -> Rival:
        """With transformers' cache, which copies itself, or with camvr's. Its prompt is tokenised untimed."""
        backbone, last = self.backbone, self.history[turn - 2]
        earlier = self._inputs(turn - 1, last.question, backbone.answer_ids(last.answer))["input_ids"].shape[1]

        @torch.no_grad()
        def run(clock: Clock) -> list[int]:
            inputs = self._inputs(turn, self.talk.question(clock.repeat))
            new, places, answer = inputs["input_ids"][:, earlier:], inputs["position_ids"][..., earlier:], []
            cache = DynamicCache() if copying else roomy_cache()
            for index, (keys, values) in enumerate(self.layers):
                cache.update(keys[:, :, :earlier], values[:, :, :earlier], index)
            clock.start()
            for _ in range(ANSWER_TOKENS):
                logits = backbone.model(input_ids=new, position_ids=places, **backbone.with_cache(cache)).logits
                new, places = logits.argmax(dim=-1), places[..., -1:] + 1
                answer.append(int(new))
            return answer

        return run
