"""Generates answers, in a batch that takes in waiting turns as others end."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from camvr.backbones import Prompt
from camvr.data import Dialogue
from camvr.decoding.batch import Answer, Decoding
from camvr.decoding.likelihood import log_likelihoods
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.turn import Reading
from camvr.evaluation.answers import Answered, prediction_for
from camvr.evaluation.past import Asked, Walk, asked_turns, reached, read
from camvr.evaluation.settings import Context, History
from camvr.plumbing.tensors import inference

_REFILL_AT = 0.75  # of the batch: taking in one turn at a time would cost a pass for each


def _ranks(model: CamvrModel, prompt: Prompt, choices: Sequence[str]) -> list[int]:
    """From 1 for the likeliest. Of equals, the first comes first."""
    with inference(model):
        order = log_likelihoods(model.backbone, prompt, choices).argsort(descending=True, stable=True)
    return (order.argsort() + 1).tolist()


def _answer(model: CamvrModel, waiting: deque[Asked], size: int, most: int, rank: bool) -> Iterator[Answered]:
    """In the order that they end. The caller may add to `waiting` meanwhile."""
    decoding = Decoding(model.backbone, model.image_cache)
    running: dict[Answer, tuple[Asked, Reading]] = {}
    while waiting or running:
        with inference(model):
            if waiting and len(running) <= _REFILL_AT * size:
                taken = [waiting.popleft() for _ in range(min(len(waiting), size - len(running)))]
                options = {text for one in taken for text in one.walk.dialogue.turns[one.step].choices} if rank else ()
                room = max([most, *(len(model.backbone.answer_ids(text)) for text in options)])
                for turn in zip(taken, read(model, taken, room), strict=True):
                    running[decoding.add(turn[1].prompt, Answer(most))] = turn
            ended = decoding.step()
        for answer in ended:
            asked, reading = running.pop(answer)
            dialogue, text = asked.walk.dialogue, model.backbone.decode(answer.ids)
            choices = dialogue.turns[asked.step].choices
            ranks = _ranks(model, reading.prompt, choices) if rank and choices else ()
            # Only a map that lies over the picture in view.
            focus = reading.maps[0].float().cpu() if reading.maps and not reading.looked_back else None
            row = prediction_for(dialogue, asked.step, text, ranks=ranks, reached=reached(model, asked, reading))
            yield Answered(asked.walk.index, row, focus)


def predict(
    model: CamvrModel,
    dialogues: Sequence[Dialogue],
    batch: Sequence[int],
    *,
    context: Context,
    history: History = "gold",
    max_new_tokens: int = 32,
    rank: bool = False,
) -> Iterator[Answered]:
    """Answer `dialogues[i]` for each i in `batch`, turn by turn. With `rank`, also rank each turn's choices.

    A swapped memory is that of the next dialogue in the data, after as many turns, whatever the batch.
    """
    options = {"max_new_tokens": max_new_tokens, "batch_size": len(batch)}
    if history == "gold":
        steps = {index: range(len(dialogues[index].turns)) for index in batch}
        items = predict_turns(model, dialogues, steps, context=context, rank=rank, **options)
    else:
        items = predict_onward(model, dialogues, batch, context=context, rank=rank, **options)
    places = {index: place for place, index in enumerate(batch)}
    yield from sorted(items, key=lambda item: (item.prediction.turn, places[item.index_in_data]))


def predict_turns(
    model: CamvrModel,
    dialogues: Sequence[Dialogue],
    steps: Mapping[int, Sequence[int]],
    *,
    context: Context,
    max_new_tokens: int = 32,
    batch_size: int = 16,
    rank: bool = False,
) -> Iterator[Answered]:
    """Answer only the turns `steps[i]` of each `dialogues[i]`, counted from 0, in any order.

    Earlier turns hold their gold answers, so no turn waits for another, and any of them can share a batch.
    """
    context.check(model.config, len(dialogues))
    waiting = deque(one for index, own in steps.items() for one in asked_turns(model, dialogues, index, own, context))
    yield from _answer(model, waiting, batch_size, max_new_tokens, rank)


def predict_onward(
    model: CamvrModel,
    dialogues: Sequence[Dialogue],
    indices: Sequence[int],
    *,
    context: Context,
    max_new_tokens: int = 32,
    batch_size: int = 16,
    rank: bool = False,
) -> Iterator[Answered]:
    """Answer every turn of these dialogues, with the model's own answers as history. One that ends lets another in."""
    context.check(model.config, len(dialogues))
    unopened, waiting, walks = deque(indices), deque[Asked](), dict[int, Walk]()

    def fill() -> None:
        while unopened and len(walks) < batch_size:
            index = unopened.popleft()
            walks[index] = Walk(model, dialogues, index, context)
            waiting.append(walks[index].ask())

    fill()
    for item in _answer(model, waiting, batch_size, max_new_tokens, rank):
        walk = walks[item.index_in_data]
        walk.tell(item.prediction.prediction)
        if walk.is_over:
            del walks[item.index_in_data]
            fill()
        else:
            waiting.append(walk.ask())
        yield item
