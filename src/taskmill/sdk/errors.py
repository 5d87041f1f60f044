"""The exceptions by which a handler and Taskmill talk."""

from taskmill.model import bounds


class PermanentError(Exception):
    """Raise it to fail the task at once, with no further attempt."""


class RetryLater(Exception):
    """Raise it to run the task again in `seconds`. It does not count towards `max_attempts`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = duration(seconds)


class Cancelled(Exception):
    """This attempt is no longer wanted: its job was stopped, or the task has moved on."""


def duration(seconds: float) -> float:
    """A time that has passed counts as now. No job outlasts the upper bound."""
    if seconds != seconds:
        raise ValueError("seconds must be a number, not NaN")
    return float(min(max(seconds, 0), bounds.SECONDS))
