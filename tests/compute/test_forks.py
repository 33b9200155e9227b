"""Each runs in a new process, since other tests leave threads behind, and a process with threads is not copied."""

import json
import subprocess
import sys
import textwrap

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
PRELUDE = """
import json, multiprocessing, os, signal, threading
from parafovea.compute.parallel import parallel_map
parent, together = os.getpid(), multiprocessing.Barrier(3)
def meeting(item):
    if item < 3:
        together.wait(30)
    return item, os.getpid()
def mapped(job, count=9):
    return list(parallel_map(job, range(count), workers=3, forks=True))
"""


def command(code):
    return [sys.executable, "-W", "error", "-c", PRELUDE + textwrap.dedent(code)]


def output_of(code, cwd=None):
    finished = subprocess.run(command(code), capture_output=True, text=True, timeout=200, cwd=cwd)
    assert (finished.returncode, finished.stderr) == (0, ""), finished.stderr
    return json.loads(finished.stdout)


def test_this_process_and_its_copies_share_the_items_and_none_is_left():
    found = output_of("print(json.dumps([mapped(meeting), parent, len(multiprocessing.active_children())]))")
    results, parent, left = found
    assert [item for item, _ in results] == list(range(9))
    assert len({pid for _, pid in results} - {parent}) == 2
    assert left == 0


def test_a_process_with_other_threads_is_not_copied():
    code = """
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    print(json.dumps({pid for _, pid in mapped(meeting)} == {parent}))"""
    assert output_of(code)


@pytest.mark.parametrize(("number", "outcome"), [("SIGKILL", list(range(9))), ("SIGINT", "interrupted")])
def test_the_items_of_a_copy_that_is_killed_are_done_here_unless_it_was_asked_to_stop(number, outcome):
    code = f"""
    met = set()
    def job(item):
        if not met:
            met.add(together.wait(30))
        if os.getpid() != parent:
            os.kill(os.getpid(), signal.{number})
        return item
    try:
        print(json.dumps(mapped(job)))
    except KeyboardInterrupt:
        print('"interrupted"')"""
    assert output_of(code) == outcome


def test_the_first_items_error_reaches_the_caller_from_any_copy():
    code = """
    def job(item):
        if item >= 1:
            raise KeyError(item, lambda: "this cannot be pickled")
    try:
        mapped(job)
    except KeyError as error:
        print(error.args[0])"""
    assert output_of(code) == 1


def test_copies_end_with_a_parent_that_is_killed():
    code = """
    results = parallel_map(meeting, range(99), workers=3, forks=True)
    print(next(results), flush=True)
    signal.pause()"""
    with subprocess.Popen(command(code), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        copies = len(psutil.Process(process.pid).children())
        process.kill()
        process.communicate(timeout=30)  # the pipe stays open while any copy lives
    assert copies == 2


def test_copies_change_no_result_and_no_plot(tmp_path):
    code = """
    import numpy as np, parafovea, pathlib
    forks = []
    os.register_at_fork(before=lambda: forks.append(1))
    np.save("own.npy", parafovea.sample(parafovea.PowerLaw(shape=(40, 40)), 12))
    own = {"background.images": "own.npy", "display.pixels_per_degree": 45, "observers": ["cho"]}
    own |= {"signals.mass": {"kind": "gaussian", "sigma_px": 2, "amplitude": 9}, "tasks": ["detection"]}
    small = {"background.shape": (200, 200), "observers": ["npw"]}
    jobs = {
        "trials": lambda n: parafovea.predict(trials=60, changes=small, workers=n).to_dict(),
        "search": lambda n: parafovea.search(trials=16, changes={"background.shape": (200, 200)}, workers=n).to_dict(),
        "own": lambda n: parafovea.predict(changes=own, out=f"out{n}", workers=n).to_dict(),
        "plot": lambda n: pathlib.Path(f"out{n}/templates.png").read_bytes(),
        "tissue": lambda n: parafovea.sample("tissue", 4, workers=n).tobytes(),
        "realism": lambda n: parafovea.realism("simpiso", count=10, workers=n).to_dict(),
    }
    found = {}
    for name, job in jobs.items():
        forks.clear()
        found[name] = [job(2) == job(1), bool(forks)]
    print(json.dumps(found))"""
    for name, (same, forked) in output_of(code, tmp_path).items():
        assert same, name
        assert forked or name == "plot", name
