"""What a local stack prints: the `Observer` port, for a person at a terminal."""

import sys
import time
import traceback
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any

from taskmill.local.disk import DiskFull
from taskmill.sdk.errors import CALLERS
from taskmill.values.escapes import safe

_NO_CONTEXT = nullcontext()


def say(text: str, stream: IO[str] | None = None) -> None:
    """One write, so that the lines of several processes do not mix."""
    stream = stream or sys.stderr
    harmless = safe(text.rstrip(), keep="\n\t")
    # A closed pipe must not stop the work that is being reported.
    with suppress(OSError):
        stream.write(f"{time.strftime('%H:%M:%S')} {harmless}\n")
        stream.flush()


def say_fault(what: str, error: Exception) -> None:
    """For an error in `dev` itself, whose frames `trace` would all leave out."""
    say(f"{what}\n{''.join(traceback.format_exception(error))}")


def trace(error: BaseException) -> str:
    """Without the frames by which Taskmill called the code that failed."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(
        ("taskmill.local.", *CALLERS)
    ):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


class NoMetrics:
    """The part of `Observer` that has a use only on AWS."""

    def context(self, **fields: Any) -> AbstractContextManager[object]:
        return _NO_CONTEXT

    def count(self, metric: str, type: str | None = None, value: float = 1) -> None:
        pass

    def flush(self) -> None:
        pass


class Console(NoMetrics):
    def __init__(self) -> None:
        self._is_watched = sys.stderr.isatty()

    def log(self, message: str, **fields: Any) -> None:
        if self._is_watched:
            say(_line(message, fields))

    def error(self, message: str, error: BaseException, **fields: Any) -> None:
        cause = str(error) if isinstance(error, DiskFull) else trace(error)
        say(f"{_line(message, fields)}\n{cause}")


def _line(message: str, fields: dict[str, Any]) -> str:
    return "  ".join([message, *(f"{name}={value}" for name, value in fields.items())])
