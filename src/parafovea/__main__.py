"""The process of the command."""

import gc
import sys

from parafovea.compute.caches import provide_cache_folders
from parafovea.errors import InputError


def _spare_imports_from_collection() -> None:
    """Searching modules for garbage would take most of a second, and they never go."""
    known = 0

    def before_collection(*_: object) -> None:
        nonlocal known
        if known != (known := len(sys.modules)):
            gc.freeze()

    gc.callbacks.append(before_collection)


def run() -> None:
    _spare_imports_from_collection()
    try:
        provide_cache_folders()
    except (InputError, OSError) as error:
        sys.exit(f"parafovea: {error}")
    from parafovea.cli import main

    try:
        main()
    finally:
        gc.freeze()  # the same at exit


if __name__ == "__main__":
    run()
