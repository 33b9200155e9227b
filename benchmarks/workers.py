"""Two workers against one: python benchmarks/workers.py ONE_WORKER TWO_WORKERS, each a Python statement.

Two cores share caches and memory, so a yardstick is measured too: two copies of it at once, on one worker each.
A machine's speed drifts, so the three take turns, and the gains are medians over the rounds.
"""

import json
import os
import statistics
import sys
import time

ENOUGH_SECONDS, FEWEST_ROUNDS, MOST_ROUNDS = 12, 3, 15


def timed(statement):
    start = time.perf_counter()
    exec(statement)
    return time.perf_counter() - start


def two_copies(statement):
    """Until both have ended."""
    start = time.perf_counter()
    if (child := os.fork()) == 0:
        timed(statement)
        os._exit(0)
    timed(statement)
    os.waitpid(child, 0)
    return time.perf_counter() - start


if __name__ == "__main__":
    one, two = sys.argv[1:]
    timed(two)
    rounds = []
    while len(rounds) < FEWEST_ROUNDS or (sum(map(sum, rounds)) < ENOUGH_SECONDS and len(rounds) < MOST_ROUNDS):
        rounds.append((timed(one), timed(two), two_copies(one)))
    figures = zip(*((alone, alone / shared, 2 * alone / beside) for alone, shared, beside in rounds), strict=True)
    print(json.dumps([statistics.median(each) for each in figures]))
