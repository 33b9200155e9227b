"""Numba, set up once. Import this late: it takes a third of a second."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from parafovea.compute.caches import provide_cache_folders

provide_cache_folders()

import numba  # noqa: E402
from numba.core.caching import FunctionCache  # noqa: E402
from numba.core.runtime import rtsys  # noqa: E402

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "nnan", "ninf", "arcp"}}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own first imports all that it could ever compile, which stored machine code does not need."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def _cached(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**(_OPTIONS | options))(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """A loop over arrays, cached on disk, that leaves the GIL to other workers."""
    return _cached(function)


def exact_kernel(function: Function) -> Function:
    """A kernel whose arithmetic is done as written, where a last bit decides a result."""
    return _cached(function, fastmath=False)


def exact_element(function: Function) -> Function:
    return cast(Function, numba.njit(forceinline=True, **(_OPTIONS | {"fastmath": False}))(function))


def element(function: Function) -> Function:
    """A function of scalars, which is merged into the loops that call it so that they vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
