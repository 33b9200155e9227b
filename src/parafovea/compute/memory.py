"""Refusing work that cannot fit, before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from parafovea.errors import InputError

WORTH_ASKING_BYTES = 1 << 24
"""Asking the system costs more than small work does."""


def available_bytes() -> int:
    """Free memory, within the limit of a container or batch job if there is one."""
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def require_memory(needed_bytes: float, *, what: str, fix: str) -> None:
    if needed_bytes > WORTH_ASKING_BYTES and needed_bytes > (free := available_bytes()):
        raise InputError(
            f"{what} needs about {needed_bytes / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free: {fix}"
        )
