"""Draws an epoch from several data sets by weight."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from random import Random

from torch.utils.data import Sampler


def epoch_counts(sizes: Sequence[int], weights: Sequence[float]) -> list[int]:
    """How many samples each set gives to an epoch, which is about as long as all the sets together."""
    return [max(1, round(sum(sizes) * weight / sum(weights))) for weight in weights]


class MixtureSampler(Sampler[int]):
    """Indexes into the sets laid end to end. A set is gone through whole, over as many epochs as that takes, before
    any of it repeats.

    `epoch` is asked, not set, since a resumed loader's wrappers do not all pass `set_epoch` on.
    """

    def __init__(self, sizes: Sequence[int], weights: Sequence[float], seed: int, epoch: Callable[[], int]) -> None:
        self.sizes, self.counts = sizes, epoch_counts(sizes, weights)
        self.seed, self.current_epoch = seed, epoch

    def __len__(self) -> int:
        return sum(self.counts)

    def __iter__(self) -> Iterator[int]:
        @cache
        def shuffled(source: int, visit: int) -> list[int]:
            size = self.sizes[source]
            return Random(f"{self.seed}/{source}/{visit}").sample(range(size), size)

        epoch, starts = self.current_epoch(), list(accumulate(self.sizes, initial=0))
        order = [
            starts[source] + shuffled(source, draw // size)[draw % size]
            for source, (size, count) in enumerate(zip(self.sizes, self.counts, strict=True))
            for draw in range(epoch * count, (epoch + 1) * count)
        ]
        Random(f"{self.seed}/{epoch}").shuffle(order)
        return iter(order)
