"""Random streams addressed by (seed, stream, index): any item can be rebuilt alone, on any worker."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from parafovea.errors import InputError

STREAM_VERSION = 1
"""Raise this with any change that makes a seed give other images or trials."""


class Stream(IntEnum):
    BACKGROUND = 0
    TRUTH = 1
    LOCATION = 2
    FIXATIONS = 3
    INTERNAL_NOISE = 4
    INTERVALS = 5
    STUDY_DESIGN = 6
    SEARCH = 7
    TREES = 8


def _sequence(seed: int, stream: Stream, *index: int) -> np.random.SeedSequence:
    if seed < 0:
        raise InputError(f"seed {seed} is negative: give a whole number from 0")
    return np.random.SeedSequence(seed, spawn_key=(int(stream), *index))


def trial_rng(seed: int, stream: Stream, *index: int) -> np.random.Generator:
    return np.random.default_rng(_sequence(seed, stream, *index))


def noise_keys(seed: int, stream: Stream, indices: Sequence[int]) -> NDArray[np.uint64]:
    """A key for each index. `compute.noise` turns one into the same Gaussians on every device."""
    from parafovea.compute.elements import random_bits

    (base,) = _sequence(seed, stream, 0).generate_state(1, np.uint64)
    keys: NDArray[np.uint64] = random_bits.py_func(base, np.array(indices, np.uint64))  # type: ignore[attr-defined]
    return keys
