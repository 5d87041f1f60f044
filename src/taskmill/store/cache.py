"""What a process remembers of rows and blobs between invocations. The oldest is forgotten first."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from taskmill.bounds import MB
from taskmill.stack import Stack

T = TypeVar("T")

MOST_BYTES = 80 * MB
"""Enough for one result of the largest size and a few segments."""

SMALL_BYTES = 8000
"""What a record is taken to weigh."""

LOADING_SECONDS = 0.005


class _Cache:
    def __init__(self) -> None:
        from cachetools import LRUCache

        self.entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(MOST_BYTES, lambda it: it[1])
        self.lock = threading.Lock()
        self.loading: dict[type, threading.Lock] = {}


def _of(stack: Stack) -> _Cache:
    cache: _Cache = stack.cache.get(_Cache) or stack.cache.setdefault(_Cache, _Cache())
    return cache


def recall(stack: Stack, key: Hashable) -> Any:
    cache = _of(stack)
    with cache.lock:
        return cache.entries.get(key, (None, 0))[0]


def remember(stack: Stack, key: Hashable, value: Any, size: int = 0) -> None:
    cache, size = _of(stack), max(size, SMALL_BYTES)
    with cache.lock:
        cache.entries.pop(key, None)
        if size <= MOST_BYTES:
            cache.entries[key] = (value, size)


def load_once(stack: Stack, key: Hashable, kind: type[T], load: Callable[[], tuple[T, int]]) -> T:
    """For a large value that many threads may want at once. `load` gives it and its size.

    A process loads one value of a kind at a time, or its threads would each hold a copy.
    """
    lock = _of(stack).loading.setdefault(kind, threading.Lock())
    while (found := recall(stack, key)) is None:
        # The simulator runs all its threads on one real thread, which a blocking lock would stop.
        if not lock.acquire(blocking=False):
            stack.clock.sleep(LOADING_SECONDS)
            continue
        try:
            if recall(stack, key) is None:
                loaded, size = load()
                remember(stack, key, loaded, size)
                return loaded
        finally:
            lock.release()
    return cast(T, found)
