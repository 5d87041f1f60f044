"""How children and rounds grow under `taskmill dev`: one size, and ten times that size.

It measures as `benchmarks.growth` does. It fails if processor time grows more than 12 times, or
memory by more than a quarter. Wall time is only reported, as it follows whatever else is running.
"""

import argparse
import os
import sys
from collections.abc import Callable

from benchmarks.embedded import print_table
from benchmarks.growth import measure
from taskmill import Client

SIZE = 10_000
MOST_TIME, MOST_MEMORY = 12, 1.25


def children(client: Client, size: int) -> Callable[[], object]:
    steps = {
        "extract": {"type": "echo"},
        "transform": {"type": "echo", "input_from": {"": "extract"}},
        "load": {"type": "echo", "input_from": {"": "transform"}},
    }
    job = {"steps": {"each": {"items": list(range(size)), "steps": steps, "result": "load"}}}

    def run() -> None:
        ended = client.run(job)
        if (ended.status, ended.counts.succeeded) != ("SUCCESS", size):
            raise RuntimeError(f"The job went wrong: {ended}")

    return run


def loop(client: Client, size: int) -> Callable[[], object]:
    """`echo` cannot count, so each round reads the last one's result and `max` ends the loop."""
    repeat = {"until": {"path": "/n", "lt": 0}, "input_from": {"/n": {"path": "/n"}}, "max": size}

    def run() -> None:
        ended = client.submit({"type": "echo", "input": {"n": 1}, "repeat": repeat}).wait()
        if (ended.error and ended.error.code, ended.counts.succeeded) != ("too_many_rounds", size):
            raise RuntimeError(f"The job went wrong: {ended}")

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes")
    size = SIZE // 10 if parser.parse_args().quick else SIZE
    rows = [["", "sizes", "seconds", "ratio", "CPU seconds", "ratio", "largest worker, MB"]]
    misses, load = [], os.getloadavg()[0]
    for name, shape in (("children of three steps", children), ("rounds of a loop", loop)):
        # The smaller size takes so little time that one run can be off by a third.
        runs = sorted((measure(shape, size // 10) for _ in range(3)), key=lambda it: it.cpu_seconds)
        small, large = runs[1], measure(shape, size)
        cpu_ratio = large.cpu_seconds / small.cpu_seconds
        rows.append(
            [
                name,
                f"{size // 10:,} → {size:,}",
                f"{small.seconds:.1f} → {large.seconds:.1f}",
                f"{large.seconds / small.seconds:.1f}",
                f"{small.cpu_seconds:.1f} → {large.cpu_seconds:.1f}",
                f"{cpu_ratio:.1f}",
                f"{small.megabytes:.0f} → {large.megabytes:.0f}",
            ]
        )
        if cpu_ratio > MOST_TIME or large.megabytes > MOST_MEMORY * small.megabytes:
            misses.append(name)
    print_table(rows)
    loads = f"{load:.1f} at the start and {os.getloadavg()[0]:.1f} at the end"
    print(f"\n{os.cpu_count()} cores; the load average was {loads}.")
    if misses:
        sys.exit(f"Past the target: {', '.join(misses)}.")


if __name__ == "__main__":
    main()
