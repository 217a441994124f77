"""Writing a long dialogue to the memory, and the room that its state takes. The decoder does not run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mean

import torch

from camvr import CamvrModel, DialogueState
from camvr.backbones import Exchange, load_backbone
from camvr.dialogue.turn import memory_of
from camvr.plumbing.files import scratch_folder
from eval.benchmarks.full_size import full_size_folder
from eval.benchmarks.speed.counts import SHAPE
from eval.benchmarks.speed.subject import PICTURE, Subject, Talk, forget_texts
from eval.benchmarks.speed.timing import Figure, now

_AT_ONCE, _SAMPLE, _PAST_FULL = 1000, 40, 100  # turns


def _seconds_each(model: CamvrModel, turns: Sequence[Exchange], state: DialogueState) -> Iterator[float]:
    forget_texts(model)
    for question, answer in turns:
        started = now()
        state = model.remember(question, answer, state=state)
        yield now() - started


def _sizes(model: CamvrModel, history: Sequence[Exchange], states: Sequence[DialogueState]) -> Iterator[Figure]:
    """As they would be at 13B. Only the picture's grid depends on the backbone, so that is swapped for the larger."""
    large = load_backbone(full_size_folder(SHAPE, scratch_folder()), device_map="meta")
    text, path = large.model.config.text_config, scratch_folder() / "state.safetensors"
    grid = torch.zeros(1, large.tokens_per_image, large.grid_dim, dtype=torch.bfloat16)
    per_token = 2 * text.num_hidden_layers * text.num_key_value_heads * text.head_dim * grid.itemsize
    for state in states:
        replace(state, grids=(grid,)).save(path)
        # Without the template's tokens, so the cache's size is a lower bound.
        words = sum(len(model.backbone.word_ids(said)) for turn in history[: state.turns] for said in turn)
        tokens, slots = large.tokens_per_image + words, f"{len(memory_of(state).said):,} slots"
        work, peer = f"A saved 13B state after {state.turns:,} turns, with {slots}", f"a KV cache of {tokens:,} tokens"
        yield Figure(work, peer, [path.stat().st_size / 1e6], [tokens * per_token / 1e6], "MB")


def measure(subject: Subject, at_once: int = _AT_ONCE) -> Iterator[Figure]:
    model = subject.load()
    slots, start = model.config.memory_slots, model.show(PICTURE)
    history = Talk(model.backbone).history(max(at_once, slots + 2 * _PAST_FULL))

    def after(turns: int, state: DialogueState = start) -> DialogueState:
        return model.remember_turns(history[state.turns : turns], state)

    states = [after(10), after(100)]  # which also warms up
    forget_texts(model)
    started = now()
    states.append(after(at_once))
    batched = now() - started
    # A write costs more with each slot that is held, so those in the middle cost the mean.
    middle = after((at_once - _SAMPLE) // 2)
    each = mean(_seconds_each(model, history[middle.turns :][:_SAMPLE], middle))
    peer = f"one at a time, from the {_SAMPLE} in the middle"
    yield Figure(f"Writing {at_once:,} turns at once", peer, [batched], [at_once * each])

    for turns in (turns for turns in (slots, slots + _PAST_FULL, slots + 2 * _PAST_FULL) if turns > at_once):
        states.append(after(turns, states[-1]))
    yield from _sizes(model, history, states)
