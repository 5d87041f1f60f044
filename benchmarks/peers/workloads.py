"""The four workloads, and how any scheduler is timed on them. It needs only the standard library.

A job is a list of stages. Each stage is so many tasks that do nothing, and starts when the one
before it has ended. A time runs from the start of submitting to the client's seeing the end.
"""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

HOST = "127.0.0.1"
HOPS, BATCH, WIDTH = 50, 1000, 200
PATIENCE_SECONDS = 60

Run = Callable[[list[int]], object]
Scheduler = Callable[[Path], AbstractContextManager[Run]]
"""Starts everything on empty state in a folder, and gives a function that runs one job."""


def measure(scheduler: Scheduler, *, quick: bool) -> dict[str, float]:
    """Medians, each after a job that is not timed."""

    def seconds(stages: list[int], repeats: int) -> float:
        run(stages)
        times = []
        for _ in range(repeats):
            started = time.perf_counter()
            run(stages)
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    repeats = 1 if quick else 5
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        with scheduler(Path(folder)) as run:
            run([1])
            return {
                "first result, s": time.perf_counter() - started,
                "one task, ms": seconds([1], 10 * repeats) * 1000,
                "chain, ms a hop": seconds([1] * HOPS, repeats) * 1000 / HOPS,
                "batch, tasks/s": BATCH / seconds([BATCH], repeats),
                f"1 → {WIDTH} → 1, s": seconds([1, WIDTH, 1], repeats),
            }


def report(scheduler: Scheduler) -> None:
    """A peer runs in an environment of its own, and answers in JSON."""
    print(json.dumps(measure(scheduler, quick="--quick" in sys.argv)))


@contextmanager
def process(folder: Path, *command: object, **variables: str) -> Iterator[subprocess.Popen]:
    """Killed at the end, with its children. If the block fails, its output is shown."""
    root = Path(__file__).parents[2]
    with (
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(root), **variables},
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as child,
    ):
        try:
            yield child
        except Exception:
            log.seek(0)
            print(log.read()[-3000:], file=sys.stderr)
            raise
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition: Callable[[], object]) -> None:
    for _ in range(PATIENCE_SECONDS * 100):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError("The scheduler did not start.")


def wait_for_port(port: int) -> None:
    def answers() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    wait_for(answers)
