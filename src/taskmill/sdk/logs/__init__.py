"""Keeping what a handler writes out, in case its attempt fails. All of it still goes out.

One process serves many namespaces, and a task may leave a thread or a child process behind. So text
joins a log only if it is known to be that task's, and any other text joins none.
"""

import functools
import gc
import io
import logging
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Self
from weakref import WeakKeyDictionary

LOG_BYTES = 16_000


class Log:
    """Put a new `with Log(...)` around each call of a handler's function, then ask for `text`."""

    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._data = bytearray()
        self.is_open = False
        self.unread: list[Callable[[], None]] = []
        """Each of these adds what a child process has written since it was last read."""

    def __enter__(self) -> Self:
        if self._is_wanted:
            follow()
            listen()
        self.is_open = self._is_wanted
        self._token = own.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self.unread:
            self.catch_up()
        self.is_open = False
        own.reset(self._token)

    def catch_up(self) -> None:
        for read in tuple(self.unread):
            read()

    def add(self, data: bytes) -> None:
        if self.is_open:
            self._data += data[-LOG_BYTES:]
            del self._data[:-LOG_BYTES]

    @property
    def text(self) -> str:
        return self._data.decode(errors="ignore")


# Which task's log the running code writes to.

own: ContextVar["Log | None"] = ContextVar("log")
"""An asyncio task inherits this. A thread does not, so it has its starter's log as an attribute."""

_STARTED_FOR = "_taskmill_log"

_collecting_thread: int | None = None


def open_log() -> "Log | None":
    log: Log | None = own.get(getattr(threading.current_thread(), _STARTED_FOR, None))
    is_certain = log is not None and log.is_open and _collecting_thread != threading.get_ident()
    return log if is_certain else None


def call_for(log: "Log | None", work: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    token = own.set(log)
    try:
        return work(*given, **named)
    finally:
        own.reset(token)


def around(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Have `wrapper` take each call of a function, with that function as its first argument.

    This is never undone, as another library may wrap the function in turn.
    """
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*given: Any, **named: Any) -> Any:
        return wrapper(original, *given, **named)

    setattr(owner, name, wrapped)


@functools.cache
def follow() -> None:
    """From now on, work that a task hands to other code stays that task's."""
    # Imported late: it loads subprocess, which would slow every program that only submits jobs.
    from taskmill.sdk.logs import children

    children.listen()
    around(threading.Thread, "start", _start)
    around(ThreadPoolExecutor, "submit", _submit)
    around(logging.Handler, "handle", _handle)
    gc.callbacks.append(_note_collection)


def _start(start: Callable[..., None], thread: threading.Thread, /) -> None:
    vars(thread).setdefault(_STARTED_FOR, open_log())
    start(thread)


def _submit(submit: Callable[..., Any], pool: Any, work: Any, /, *given: Any, **named: Any) -> Any:
    """A pool may serve many tasks, so its threads belong to none, and each call to its sender."""
    return call_for(
        None, submit, pool, functools.partial(call_for, open_log(), work), *given, **named
    )


_made_for: "WeakKeyDictionary[logging.LogRecord, Log | None]" = WeakKeyDictionary()


def _handle(handle: Callable[..., Any], handler: Any, /, record: logging.LogRecord) -> Any:
    """A logging handler may hold a record back, and pass it on while another task runs."""
    # An event loop reports the errors of earlier tasks' leftovers to whoever is running it.
    is_certain = record.thread == threading.get_ident() and record.name != "asyncio"
    log = _made_for.setdefault(record, open_log() if is_certain else None)
    return call_for(log, handle, handler, record)


def _note_collection(phase: str, _: object) -> None:
    """The garbage collector runs the finalizers of earlier tasks' objects in any task's thread."""
    global _collecting_thread
    _collecting_thread = threading.get_ident() if phase == "start" else None


# Listening to this process's output at its last stop, after any filter that the program has.

_TAPPED = "_taskmill_tapped"

_heard: tuple[object, ...] = ()


def listen() -> None:
    global _heard
    # Lambda and some programs wrap a stream, and the originals are then under the last two names.
    outlets = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__, *logging.root.handlers)
    if outlets == _heard:
        return
    _heard = outlets
    for outlet in outlets:
        if isinstance(outlet, io.TextIOWrapper):
            # A stream that is closed or detached raises, and writes nothing.
            with suppress(ValueError):
                # Text that waited in the stream would come out during another task's write.
                outlet.reconfigure(write_through=True)
                _tap(outlet.buffer, "write", _write)
        elif hasattr(sink := getattr(outlet, "log_sink", None), "file"):
            # Lambda's own logging handler sends its lines to a file that is not standard output.
            _tap(sink, "log", _log)


def _tap(outlet: object, method: str, wrapper: Callable[..., Any]) -> None:
    if _TAPPED not in vars(outlet):
        vars(outlet)[_TAPPED] = True
        around(outlet, method, wrapper)


def _write(write: Callable[[Any], int | None], data: Any, /) -> int | None:
    if log := open_log():
        # What a child process has already written must go out before this.
        log.catch_up()
    count = write(data)
    _note(bytes(data)[:count])
    return count


def _log(log: Callable[..., None], line: str, /, *given: Any, **named: Any) -> None:
    log(line, *given, **named)
    _note(line.encode())


def _note(data: bytes) -> None:
    if log := open_log():
        log.catch_up()
        log.add(data)
