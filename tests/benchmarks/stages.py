"""Splits the CPU time of indexing into what any core can do, and what one thread must.

python -m tests.benchmarks.stages TRACE...
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from analyses.base.pool import Job
from analyses.index import build
from analyses.locating import Options
from analyses.opening import open_trace

CORES = 16


def split(path):
    """Seconds of CPU time, with one job so that no thread disturbs another. A job's time is the pool's."""
    spent = Counter()

    def timed(name, function, but=None):
        def run(*arguments):
            start = time.process_time() - spent[but]
            function(*arguments)
            spent[name] += time.process_time() - spent[but] - start

        return run

    with (
        tempfile.TemporaryDirectory() as cache,
        patch.object(Job, "run", timed("pool", Job.run)),
        patch.object(build, "_track", timed("loop", build._track, but="pool")),
    ):
        timed("all", open_trace)(path, Options(Path(cache), jobs=1))
    return spent["all"], spent["all"] - spent["loop"] - spent["pool"], spent["loop"], spent["pool"]


def main(paths, runs):
    print(f"| Trace | CPU time | Opening and finishing | Tracking, in order | Any core | On {CORES} cores, at best |")
    print("|---|--:|--:|--:|--:|--:|")
    for path in map(Path, paths):
        total, ends, ordered, pool = sorted(split(path) for _ in range(runs))[runs // 2]
        shares = " | ".join(f"{part / total:.0%}" for part in (ends, ordered, pool))
        print(f"| {path.name} | {total:.2f} s | {shares} | {ends + max(ordered, (ordered + pool) / CORES):.2f} s |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", nargs="+", metavar="TRACE")
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
