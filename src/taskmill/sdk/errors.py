"""The exceptions by which a handler and Taskmill talk, and what each means for an attempt.

A `TaskGroup` wraps exceptions in a group, and one inside counts as if it had been raised alone.
"""

import math
import sys
import traceback
from typing import NamedTuple

from taskmill import bounds
from taskmill.bounds import clip
from taskmill.ports import Denied, Unavailable, Unreachable
from taskmill.protocol import Fault

TRACEBACK_BYTES = 16_000

UNAVAILABLE_SECONDS = 5
"""When our own table or bucket is throttled, the task is waiting and not failing."""

CALLERS = ("taskmill.sdk.", "asyncio.", "concurrent.futures.")
"""The modules whose frames lie between Lambda and a handler's function."""

DENIED_WAITS = (5, 15, 40)
"""The seconds that a task waits for a new right to spread, before a denial spends an attempt."""

UNREACHABLE_WAITS = (*DENIED_WAITS, 120, 300, 300, 300, 300)
"""Longer, since only time tells an outage from a VPC that has no route to the service."""


class PermanentError(Exception):
    """Raise it to fail the task at once, with no further attempt.

    It also says that the attempt did nothing, so there is nothing of it to undo.
    """

    did_nothing = True


class Interrupted(PermanentError):
    """No attempt can succeed, and this one may have acted before it found that out."""

    did_nothing = False


class RetryLater(Exception):
    """Raise it to run the task again in `seconds`. It does not count towards `max_attempts`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = duration(seconds)


class TemporaryError(Exception):
    """Counts towards `max_attempts` like any error, and no attempt follows within `seconds`."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = duration(seconds)


class ForeignError(Exception):
    """An error that another system has named. `details` is JSON text for programs to read."""

    did_nothing = False

    def __init__(self, type: str, message: str, details: str, *, permanent: bool) -> None:
        super().__init__(message)
        self.type, self.details, self.permanent = type, details, permanent


class Cancelled(Exception):
    """This attempt is no longer wanted: its job was stopped, or the task has moved on."""


def duration(seconds: float) -> float:
    """A time that has passed counts as now. No job outlasts the upper bound."""
    if not isinstance(seconds, int | float) or math.isnan(seconds):
        raise ValueError(f"Give a number of seconds, not {seconds!r:.40}.")
    return float(min(max(seconds, 0), bounds.SECONDS))


class InvalidInput(Exception):
    pass


class InvalidResult(ValueError):
    """The function's code is at fault, so another attempt would only act again."""


class Miss(NamedTuple):
    """An attempt that did not succeed. The fields are as in `Report`."""

    fault: Fault | None
    """None if the task only asks to run later."""
    permanent: bool = False
    later: float = 0
    did_nothing: bool = False


def miss(error: BaseException, waits: int) -> Miss:
    """What an exception makes of an attempt. `waits` is how often the task has run later."""
    if isinstance(error, InvalidInput | InvalidResult):
        code = "invalid_input" if isinstance(error, InvalidInput) else "invalid_result"
        return Miss(Fault(code, clip(str(error), 1000)), permanent=True)
    cause = decisive(error)
    if isinstance(cause, Denied | Unreachable):
        grace = DENIED_WAITS if isinstance(cause, Denied) else UNREACHABLE_WAITS
        return Miss(None, later=grace[waits]) if waits < len(grace) else Miss(denied(cause))
    if (seconds := wait_seconds(cause)) is not None:
        return Miss(None, later=seconds, did_nothing=_did_nothing(error))
    if isinstance(cause, ForeignError):
        text, name = clip(str(cause), 1000), clip(cause.type, 200)
        fault = Fault("handler_error", text, type=name, details=cause.details)
        return Miss(fault, cause.permanent, did_nothing=_did_nothing(error))
    type_name, text = clip(type(cause).__name__, 200), clip(message(cause), 1000)
    fault = Fault("handler_error", text, shortened(trace(error)), type_name)
    return Miss(fault, isinstance(cause, PermanentError), least_wait(error), _did_nothing(error))


def _did_nothing(error: BaseException) -> bool:
    return all(getattr(it, "did_nothing", False) is True for it in members(error))


def denied(cause: Exception) -> Fault:
    """For `ports.Denied` and its like, whose text holds no payload."""
    return Fault("denied", clip(str(cause), 1000))


def members(error: BaseException) -> list[BaseException]:
    """The exceptions inside a group, however deep, or else the exception itself."""
    if isinstance(error, BaseExceptionGroup):
        return [member for inner in error.exceptions for member in members(inner)]
    return [error]


def ends_process(error: BaseException) -> bool:
    """True of `SystemExit` and its like, which are no outcome of the attempt."""
    return not all(isinstance(it, Exception) or _is_asyncio_cancel(it) for it in members(error))


def decisive(error: BaseException) -> BaseException:
    """The member of a group that decides the attempt. Of equals, the one that was raised first."""

    def weight(member: BaseException) -> tuple[int, float]:
        if isinstance(member, Cancelled):
            return 4, 0
        if isinstance(member, PermanentError):
            return 3, 0
        # A failure outweighs a wait, or one that always came beside a wait would never be counted.
        if (seconds := wait_seconds(member)) is not None:
            return 1, seconds
        return (0, 0) if _is_asyncio_cancel(member) else (2, 0)

    return max(members(error), key=weight)


def wait_seconds(error: BaseException) -> float | None:
    """How long to wait, if `error` postpones the task and is no failure."""
    if isinstance(error, RetryLater):
        return error.seconds
    return UNAVAILABLE_SECONDS if isinstance(error, Unavailable) else None


def least_wait(error: BaseException) -> float:
    """The longest wait that a failed attempt asked for, in seconds."""
    asking = (it for it in members(error) if isinstance(it, RetryLater | TemporaryError))
    return max((it.seconds for it in asking), default=0)


def message(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, PermanentError) and text:
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def trace(error: BaseException) -> str:
    """The traceback from the handler's own frame on: its callers tell its author nothing."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(CALLERS):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames or error.__traceback__))


def shortened(text: str) -> str:
    """A traceback, without its middle if it is long."""
    if len(text) > TRACEBACK_BYTES // 2:
        text = f"{text[: TRACEBACK_BYTES // 4]}\n…\n{text[-TRACEBACK_BYTES // 4 :]}"
    return clip(text, TRACEBACK_BYTES)


def _is_asyncio_cancel(error: BaseException) -> bool:
    # Nothing can have raised it unless asyncio is loaded, and loading it is slow.
    asyncio = sys.modules.get("asyncio")
    return asyncio is not None and isinstance(error, asyncio.CancelledError)
