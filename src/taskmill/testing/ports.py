"""The ports in memory, on a clock that moves only when it is told to."""

import heapq
import json
import logging
import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from taskmill.bounds import MB
from taskmill.local.console import NoMetrics
from taskmill.ports import BlobDraft, Function, FunctionFailed, NoSuchBlob, Unavailable
from taskmill.sdk.handler import Handler
from taskmill.stack import Settings, micros
from taskmill.values import jsontext

LAMBDA_SECONDS = 900
BUCKET_URL = "http://bucket.invalid/"

logger = logging.getLogger("taskmill.testing")
logger.addHandler(logging.NullHandler())


class Events:
    """`Clock`, `Invoker` and `Timers`: every event that is yet to be delivered, by time."""

    def __init__(self, settings: Settings, find: Callable[[str], Callable[..., Any]]) -> None:
        """`find` gives a function's entry point by its name."""
        self._find = find
        self.time = time.time_ns() // 1000
        self.pending: list[tuple[int, int, str, bytes]] = []
        self._scheduler = settings.scheduler_function
        self._order = count()

    def now(self) -> int:
        return self.time

    def sleep(self, seconds: float) -> None:
        self.time += micros(seconds)

    def invoke(self, function: str, event: bytes) -> None:
        heapq.heappush(self.pending, (self.time, next(self._order), function, event))

    def call_briefly(self, function: str, event: bytes, seconds: float) -> bytes:
        raise Unavailable("Here an event is as quick as a call.")

    def call(self, function: str, event: bytes) -> bytes:
        try:
            return jsontext.dump(self._find(function)(json.loads(event), None))
        except Exception as error:
            raise FunctionFailed(f"{type(error).__name__}: {error}") from error

    def set(self, event: bytes, seconds: float) -> None:
        at = self.time + micros(seconds)
        heapq.heappush(self.pending, (at, next(self._order), self._scheduler, event))


class Blobs:
    def __init__(self) -> None:
        self._blobs: dict[str, bytes] = {}

    def put(self, name: str, data: bytes) -> None:
        self._blobs[name] = data

    def get(self, name: str, span: tuple[int, int] | None = None) -> bytes:
        if name not in self._blobs:
            raise NoSuchBlob(name)
        return self._blobs[name] if span is None else self._blobs[name][span[0] : span[1]]

    def size(self, name: str) -> int | None:
        return len(self._blobs[name]) if name in self._blobs else None

    def stream(self, name: str) -> Iterator[bytes]:
        data = self.get(name)
        return (data[start : start + MB] for start in range(0, len(data), MB))

    def copy(self, source: str, target: str) -> None:
        self.put(target, self.get(source))

    def url(self, name: str, seconds: int) -> str:
        return BUCKET_URL + name

    def upload_url(self, name: str, seconds: int) -> str:
        return f"{BUCKET_URL}{name}.draft"

    def draft(self, name: str) -> BlobDraft | None:
        if (draft := self._blobs.get(f"{name}.draft")) is None:
            return None
        return BlobDraft(len(draft), self._blobs.get(name, draft) != draft)

    def seal(self, name: str) -> bool:
        draft = self._blobs.get(f"{name}.draft")
        return draft is None or self._blobs.setdefault(name, draft) == draft


class Registry:
    """A type gets its entry once a job names it: registering a handler takes longer than running
    it, and a job that is spawned can name any."""

    def __init__(self, find: Callable[[str], Handler | None]) -> None:
        self.functions: dict[str, Handler] = {}
        self._find = find
        self._entries: dict[str, str] = {}

    def entries(self) -> dict[str, str]:
        return dict(self._entries)

    def entry(self, name: str) -> str | None:
        if name not in self._entries and (handler := self._find(name)):
            self.functions[f"task-{name}"] = handler
            self._entries[name] = json.dumps({"function": f"task-{name}"})
        return self._entries.get(name)

    def function(self, function: str) -> Function:
        return Function(LAMBDA_SECONDS, "1")


class Observer(NoMetrics):
    """Errors go to `logging`, where a test runner shows them beside a test that fails."""

    def log(self, message: str, **fields: Any) -> None:
        logger.debug("%s %s", message, fields)

    def error(self, message: str, error: BaseException, **fields: Any) -> None:
        logger.warning("%s %s", message, fields, exc_info=error)
