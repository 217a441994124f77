"""Access to weights that DeepSpeed ZeRO-3 has split among processes. Elsewhere, none of this has any effect."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter


def is_sharded(parameter: Tensor) -> bool:
    return hasattr(parameter, "ds_id")


@contextmanager
def gathered(parameters: Iterable[Tensor], *, modify: bool = False) -> Iterator[None]:
    """Make them whole for a block, which every process must enter. Outside it, a sharded weight has shape (0,).

    With `modify`, rank 0's changes are kept. Blocks over the same weights must not nest.
    """
    sharded = [parameter for parameter in parameters if is_sharded(parameter)]
    if not sharded:
        yield
        return
    from deepspeed import zero

    with zero.GatheredParameters(sharded, modifier_rank=0 if modify else None):
        yield


def unsharded(model: Any, dtype: torch.dtype) -> Any:
    """A frozen transformers model that each process can run on its own, in the precision that was asked for.

    Under ZeRO-3, every model loads in shards, and in DeepSpeed's precision.
    """
    sharded = [one for one in model.parameters() if is_sharded(one)]
    with gathered(sharded):
        whole = {id(one): Parameter(one.detach().to(dtype, copy=True), False) for one in sharded}
    # In place, since the towers of a model that is built anew would be sharded too.
    places = [(module, *named) for module in model.modules() for named in module.named_parameters(recurse=False)]
    for module, name, weight in places:
        setattr(module, name, whole.get(id(weight), weight))
    return model


def shape_of(parameter: Tensor) -> tuple[int, ...]:
    return tuple(getattr(parameter, "ds_shape", parameter.shape))


def own_share(parameter: Tensor) -> Tensor:
    """The values that this process holds."""
    return getattr(parameter, "ds_tensor", parameter)
