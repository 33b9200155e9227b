"""Time every feature, and print Markdown tables: python benchmarks/run.py [FEATURE ...]

Each runs through Python and through the command, on a small input, the usual one and one ten times larger.
"Cold" is the first call in a process, imports included, and "warm" a later one. Memory is the command's peak.
The ratio is the baseline's warm time over ours. All inputs are simulated.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager

import evaluation
import people
import prediction
import textures
from harness import FOLDER, FailedError, cells, cold_and_warm, command, python, ratio, row, run_python, seconds, table

FEATURES = prediction.FEATURES | evaluation.FEATURES | textures.FEATURES | people.FEATURES
SCRIPTS = {"search": (), "studies": (), "tissue": (), "volumes": ("speed",)}
"""Files beside this one that print rows of their own with `harness.row`, and their arguments."""
PAPERS = {"lago2017": "reproduce lago2017", "castella2008": "reproduce castella2008", "genetic": "fit --method genetic"}
"""Jobs of one size."""
ON_REQUEST = ("castella2008", "genetic")
"""These take minutes each."""
COLUMNS = ("Input", "Python, cold", "Python, warm", "Command", "Memory", "Baseline", "Ratio")
LONGEST_REPEATED_AT_TEN_TIMES_S = 1.3
"""Workers are compared on the large input too, where the usual one takes less than this."""


@contextmanager
def inputs_of(case):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if case.make:
            python("", case.make, repeats=1)
        yield


def measure(case):
    ours, whole = cold_and_warm("", case.python()), command(*case.command.split())
    against = "", ""
    if case.baseline:
        theirs = cold_and_warm(case.baseline.setup, case.baseline.statement, longest_repeated=3)
        against = (
            seconds(theirs.seconds / case.baseline.share),
            ratio(theirs.seconds / case.baseline.share / ours.seconds),
        )
    timings = map(seconds, (ours.cold_seconds, ours.seconds, whole.seconds))
    cells(case.size, *timings, f"{whole.peak_gb:.2f} GB", *against)
    return ours.seconds, whole.peak_gb


def start_up(feature, kernel_cache):
    """On the small input, with its report, which brings the most imports."""
    arguments = feature.small.command.split() + ["--out", "report"] * feature.has_report
    first = command(*arguments, repeats=1, variables={"NUMBA_CACHE_DIR": kernel_cache})
    later, timer = command(*arguments), [FOLDER / "startup.py", *arguments, *["--workers", 1] * feature.has_workers]
    spent = statistics.median(float(run_python(timer)[2].split()[-1]) for _ in range(3))
    return [seconds(each) for each in (first.seconds, later.seconds, spent)]


def two_workers(case):
    output = run_python([FOLDER / "workers.py", case.python(workers=1), case.python(workers=2)])[2]
    alone, gain, limit = json.loads(output)
    return case.size, seconds(alone), f"{gain:.2f}×", f"{limit:.2f}×"


def run_feature(name, feature, summaries, kernel_cache):
    table(f"{feature.title}. Baseline: {feature.baseline}", COLUMNS)
    with inputs_of(feature.small):
        summaries["start"].append([name, *start_up(feature, kernel_cache)])
        measure(feature.small)
    with inputs_of(feature.usual):
        usual = measure(feature.usual)
        if feature.has_workers:
            summaries["workers"].append([name, *two_workers(feature.usual)])
    with inputs_of(feature.large):
        large = measure(feature.large)
        if feature.has_workers and usual[0] < LONGEST_REPEATED_AT_TEN_TIMES_S:
            summaries["workers"].append([name, *two_workers(feature.large)])
    summaries["growth"].append([name, ratio(large[0] / usual[0]), ratio(large[1] / usual[1])])
    for case in feature.others:
        with inputs_of(case):
            measure(case)


def run_script(name):
    table(f"More on {name}" if name in FEATURES else name.capitalize())
    if subprocess.call([sys.executable, FOLDER / f"{name}.py", *SCRIPTS[name]]):
        raise FailedError(f"failed: {name}.py")


def run_paper(name):
    table(f"`{PAPERS[name]}`")
    with tempfile.TemporaryDirectory() as folder:
        row("command, with the report", command(*PAPERS[name].split(), "--out", folder, repeats=1))


def print_summaries(summaries):
    table("Start-up, on the small input with its report", ("Feature", "First run", "Later", "Imports and kernels"))
    cells("`--help`", "", *[seconds(command("--help", repeats=7).seconds)] * 2)
    for line in summaries["start"]:
        cells(*line)
    print("\nA first run compiles the kernels that no row above it has.")
    table("Growth from the usual input to ten times its size", ("Feature", "Warm time", "Memory"))
    for line in summaries["growth"]:
        cells(*line)
    table("Two workers against one, warm", ("Feature", "Input", "One worker", "Gain", "Two copies"))
    for line in summaries["workers"]:
        cells(*line)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = [*(FEATURES | SCRIPTS), "lago2017"]
    parser.add_argument("features", nargs="*", help=f"{', '.join(usual)}; only on request: {', '.join(ON_REQUEST)}")
    chosen = parser.parse_args().features or usual
    if unknown := [name for name in chosen if name not in (*usual, *ON_REQUEST)]:
        parser.error(f"there is no feature {unknown[0]}: see --help")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True)
    summaries, failed = {"start": [], "growth": [], "workers": []}, []
    with tempfile.TemporaryDirectory() as kernel_cache:
        for name in chosen:
            started = time.monotonic()
            try:
                if name in FEATURES:
                    run_feature(name, FEATURES[name], summaries, kernel_cache)
                if name in SCRIPTS:
                    run_script(name)
                if name in PAPERS:
                    run_paper(name)
            except FailedError as error:
                print(error, file=sys.stderr)
                failed.append(name)
            print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    print_summaries(summaries)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
