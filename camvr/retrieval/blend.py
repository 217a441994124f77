"""Mixes a reference picture's own embedding into a query."""

import numpy as np

from camvr.plumbing.errors import InputError


def check_weight(weight: float) -> None:
    if not 0 <= weight <= 1:
        raise InputError(f"reference_weight must be from 0 to 1, not {weight}.")


def blend(text: np.ndarray, reference: np.ndarray, weight: float) -> np.ndarray:
    """(..., d), (..., d) -> (..., d), all of length 1. `weight` is the reference's share."""
    check_weight(weight)
    mixed = (1 - weight) * text + weight * reference
    return mixed / np.linalg.norm(mixed, axis=-1, keepdims=True).clip(min=1e-12)
