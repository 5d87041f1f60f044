"""How `taskmill dev` grows: the same work at one size and at ten times that size.

Each size gets a new server. Memory is the highest resident size that any one worker reached, with
the imports that all workers share. It is read from /proc, so this needs Linux.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.embedded import document, print_table, run_job, served
from taskmill import Client

PROBES = 200


class Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def batch(client: Client, size: int) -> Callable[[], object]:
    return lambda: run_job(client, {"type": "echo", "items_upload": upload(client, size)}, size)


def upload(client: Client, size: int) -> str:
    return client.upload({"number": n, "text": "x" * 100} for n in range(size))


def chain(client: Client, size: int) -> Callable[[], object]:
    return lambda: run_job(client, document([1] * size), size)


def fan(client: Client, size: int) -> Callable[[], object]:
    middle = {str(n): {"type": "echo", "after": ["first"]} for n in range(size - 2)}
    ends = {"first": {"type": "echo"}, "last": {"type": "echo", "after": list(middle)}}
    return lambda: run_job(client, {"steps": middle | ends}, size)


def jobs(client: Client, size: int) -> Callable[[], object]:
    return lambda: [run_job(client, {"type": "echo"}, 1) for _ in range(size)]


def among_stored(client: Client, size: int) -> Callable[[], object]:
    """The work is the same at both sizes: only what is already stored differs."""

    def probe() -> None:
        for _ in range(PROBES):
            run_job(client, {"type": "echo"}, 1)
            list(client.jobs(limit=20))

    jobs(client, size)()
    return probe


SHAPES = [
    ("items of a batch", batch, 10_000),
    ("steps in a chain", chain, 1000),
    ("steps side by side", fan, 1000),
    ("jobs, one after another", jobs, 500),
    (f"stored jobs, under {PROBES} runs and listings", among_stored, 500),
]


def measure(shape: Callable[[Client, int], Callable[[], object]], size: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder, served(Path(folder)) as (client, pid):
        run_job(client, document([1, 20, 1]), 22)
        work, server = shape(client, size), psutil.Process(pid)
        cpu_before, started = cpu_seconds(server), time.perf_counter()
        work()
        seconds = time.perf_counter() - started
        (nursery,) = server.children()
        peak = max(map(peak_megabytes, nursery.children()))
        return Figures(seconds, cpu_seconds(server) - cpu_before, peak)


def cpu_seconds(server: psutil.Process) -> float:
    """With that of the workers that have ended, which their parent accounts for."""
    total = 0.0
    for process in [server, *server.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def peak_megabytes(worker: psutil.Process) -> float:
    with suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text()):
            return int(peak[1]) / 1024
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes")
    quick = parser.parse_args().quick
    rows = [["", "sizes", "seconds", "ratio", "CPU ratio", "largest worker, MB"]]
    for name, shape, size in SHAPES:
        size //= 10 if quick else 1
        small, large = measure(shape, size), measure(shape, 10 * size)
        rows.append(
            [
                name,
                f"{size:,} → {10 * size:,}",
                f"{small.seconds:.2f} → {large.seconds:.2f}",
                f"{large.seconds / small.seconds:.1f}",
                f"{large.cpu_seconds / small.cpu_seconds:.1f}",
                f"{small.megabytes:.0f} → {large.megabytes:.0f}",
            ]
        )
    print_table(rows)


if __name__ == "__main__":
    main()
