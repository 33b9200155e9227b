"""The seconds that a command spends importing and loading kernels: python benchmarks/startup.py ARGUMENTS...

They are timed where they happen. Give the command one worker, so that none is hidden behind another.
"""

import time
from importlib import _bootstrap

spent, busy = time.process_time(), False  # so far, the interpreter's own start


def timed(function):
    def call(*arguments):
        global spent, busy
        if busy:
            return function(*arguments)
        busy, start = True, time.perf_counter()
        try:
            return function(*arguments)
        finally:
            busy, spent = False, spent + time.perf_counter() - start

    return call


def find_and_load(name, *rest, original=_bootstrap._find_and_load):
    module = original(name, *rest)
    if name == "numba.core.dispatcher":
        module.Dispatcher.compile = timed(module.Dispatcher.compile)
    return module


if __name__ == "__main__":
    _bootstrap._find_and_load = timed(find_and_load)
    from parafovea.__main__ import run

    run()
    print(spent)
