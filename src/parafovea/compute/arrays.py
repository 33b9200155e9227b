"""One array namespace for dense mathematics. The input array picks the device."""

from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from parafovea.errors import InputError

Device = Literal["cpu", "gpu"]
Array = Any
"""An array on any device."""
Floats = NDArray[np.floating[Any]]
"""A NumPy array in host memory."""

GPU_BATCH_VALUES = 1 << 26
"""Small images are batched up to this size, which keeps a GPU busy."""


def namespace(device: Device) -> Any:
    if device == "cpu":
        return np
    if device != "gpu":
        raise InputError(f"device {device!r} is unknown: use cpu or gpu")
    return _gpu_namespace()


@cache
def _gpu_namespace() -> Any:
    try:
        import cupy
        import numba_cuda  # noqa: F401

        cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError):
        raise InputError(
            'device gpu needs an NVIDIA GPU, CuPy and numba-cuda: run pip install ".[gpu]", or use device cpu'
        ) from None
    return namespace_of(cupy.empty(0))


def namespace_of(array: Array) -> Any:
    if not on_gpu(array):
        return np
    import array_api_compat

    return array_api_compat.array_namespace(array)


def on_gpu(array: Array) -> bool:
    return not isinstance(array, np.ndarray | np.generic | float | int)


def to_host(array: Array) -> NDArray[Any]:
    return np.asarray(array.get() if hasattr(array, "__cuda_array_interface__") else array)


def matrix_product(left: Array, right: Array) -> Array:
    """NumPy's `@` keeps the GIL whenever the result is small, however long the sums. `dot` does not."""
    return left @ right if on_gpu(left) else np.dot(left, right)


def real_times_complex(real: Array, values: Array) -> Array:
    """A float32 matrix times a complex64 one. Taking complex numbers as pairs of floats halves the work."""
    if not hasattr(values, "view"):  # the array API has no way to
        return namespace_of(values).astype(real, values.dtype) @ values
    return (real @ values.view(np.float32)).view(np.complex64)


def blocks(length: int, item_size: int, *, block_size: int) -> list[slice]:
    """Cut `length` items of `item_size` values each into runs of about `block_size` values."""
    step = max(1, block_size // item_size)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def cache_block_size(array: Array) -> int:
    """Values to work on at once: a CPU is fastest inside its cache, a GPU on all it can get."""
    return 1 << 26 if on_gpu(array) else 1 << 17
