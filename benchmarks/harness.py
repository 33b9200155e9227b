"""Timing in fresh processes, so that each figure has its own peak memory and no warm caches.

A process inherits its parent's peak memory, so large inputs are made in a process of their own too.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
PRELUDE = f"import json, sys, time, timeit\nsys.path += {[str(FOLDER), str(FOLDER.parent / 'tests')]!r}\n"
ENOUGH_SECONDS = 0.75
"""A job is repeated only until it has taken this long."""
ROW_COLUMNS = ("Job", "Time", "Memory", "Baseline", "Ratio")


class FailedError(Exception):
    pass


@dataclass
class Measured:
    seconds: float
    peak_gb: float
    cold_seconds: float | None = None
    """Of a Python call: the first in its process, with the imports that it makes."""


def run_python(arguments, *, variables=None):
    """Wall time, peak memory in GB, and standard output."""
    start, environment = time.perf_counter(), os.environ | (variables or {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    words = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if status:
        raise FailedError(f"failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, output


def whole_process(arguments, *, repeats=3, variables=None):
    runs = []
    while len(runs) < repeats and sum(run[0] for run in runs) < 2.5 * ENOUGH_SECONDS:
        runs.append(run_python(arguments, variables=variables))
    return Measured(statistics.median(run[0] for run in runs), max(run[1] for run in runs))


def command(*arguments, repeats=3, variables=None):
    """The median wall time of the whole `parafovea` command."""
    return whole_process(["-m", "parafovea", *arguments], repeats=repeats, variables=variables)


def python(setup, statement, *, repeats=3):
    """The median time of `statement`, in one process that has run `setup`."""
    timing = f"print(json.dumps(timeit.repeat({statement!r}, globals=globals(), number=1, repeat={repeats})))"
    _, peak_gb, output = run_python(["-c", f"{PRELUDE}{setup}\n{timing}"])
    return Measured(statistics.median(json.loads(output.splitlines()[-1])), peak_gb)


def cold_and_warm(setup, statement, *, longest_repeated=6.0):
    """The first call, and the median of up to five more. A long one is not repeated, and so counts as both."""
    script = f"""{PRELUDE}{setup}
def _once():
    return timeit.timeit({statement!r}, "import gc; gc.enable()", globals=globals(), number=1)
_times = [_once()]
while _times[0] < {longest_repeated} and len(_times) < 6 and sum(_times[1:]) < {ENOUGH_SECONDS}:
    _times.append(_once())
print(json.dumps(_times))"""
    _, peak_gb, output = run_python(["-c", script])
    first, *later = json.loads(output.splitlines()[-1])
    return Measured(statistics.median(later or [first]), peak_gb, first)


def seconds(value):
    return f"{value:,.0f} s" if value >= 999.5 else f"{value:.3g} s"


def ratio(value):
    return f"{value:,.0f}×" if value >= 100 else f"{value:.1f}×"


def cells(*values):
    print(f"| {' | '.join(values)} |", flush=True)


def table(title, columns=ROW_COLUMNS):
    print(f"\n## {title}\n")
    cells(*columns)
    print("|---" * len(columns) + "|", flush=True)


def row(name, ours, baseline=None):
    """One line of a Markdown table of ROW_COLUMNS."""
    against = (seconds(baseline.seconds), ratio(baseline.seconds / ours.seconds)) if baseline else ("", "")
    cells(name, seconds(ours.seconds), f"{ours.peak_gb:.2f} GB", *against)
