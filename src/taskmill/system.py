"""The ports that the standard library provides, on AWS and locally alike."""

import gc
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from taskmill.ports import Clock, Denied, Parallel, Unavailable
from taskmill.stack import SECOND, micros

T = TypeVar("T")
R = TypeVar("R")

PAUSES = (0.2, 1, 2, 4, 8)


class SystemClock:
    def now(self) -> int:
        return time.time_ns() // 1000

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@contextmanager
def starting_up() -> Iterator[None]:
    """For imports, which make many lasting objects and almost no garbage.

    The collector would search those objects dozens of times. Afterwards they count as old, so it
    seldom does. None stays frozen: a user's own objects are among them, and may become garbage.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # These two move every object to the oldest generation. They would undo a program's freeze.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def patiently(clock: Clock, call: Callable[[], T], seconds: float = math.inf) -> T:
    """For a call whose failure costs far more than waiting out a throttle.

    No try starts later than `seconds` after the first.
    """
    first = clock.now()
    for pause in PAUSES:
        try:
            return call()
        except Unavailable:
            if (clock.now() - first) / 1e6 + pause > seconds:
                raise
            clock.sleep(pause)
    return call()


def one_by_one(work: Callable[[T], R], items: Sequence[T], /) -> list[R]:
    """`Parallel` with no concurrency: best where calls do not wait on a network."""
    results, errors = [], []
    for item in items:
        try:
            results.append(work(item))
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results


def until_outage(each: Parallel, work: Callable[[T], R], items: Sequence[T], /) -> list[R]:
    """`each`, which starts no more calls once one has met an outage.

    Hundreds of calls that each wait for a service would outlast the function's timeout.
    """
    outages: list[Unavailable] = []

    def unless_out(item: T) -> R:
        if outages:
            raise outages[0]
        try:
            return work(item)
        except Unavailable as outage:
            outages.append(outage)
            raise

    return each(unless_out, items)


class Threads:
    """`Parallel` on a bounded pool.

    The caller works too, and waits only for helpers that have started, so nested calls cannot
    deadlock when every thread is taken.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._pool = ThreadPoolExecutor(size)

    def __call__(self, work: Callable[[T], R], items: Sequence[T], /) -> list[R]:
        pending = iter(enumerate(items))
        lock = threading.Lock()
        results: dict[int, R] = {}
        errors: dict[int, Exception] = {}

        def drain() -> None:
            while True:
                with lock:
                    taken = next(pending, None)
                if taken is None:
                    return
                try:
                    results[taken[0]] = work(taken[1])
                except Exception as error:
                    errors[taken[0]] = error

        helpers = [self._pool.submit(drain) for _ in range(min(self._size, len(items) - 1))]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        if errors:
            raise errors[min(errors)]
        return [results[position] for position in range(len(items))]


def with_grace(clock: Clock, call: Callable[[], T], seconds: float) -> T:
    """For a call that would lose a result if it gave up while a new right is still spreading."""
    until = clock.now() + micros(seconds)
    while clock.now() + SECOND <= until:
        with suppress(Denied):
            return call()
        clock.sleep(1)
    return call()
