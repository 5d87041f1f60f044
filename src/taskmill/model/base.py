"""What every record is made of."""

from enum import StrEnum
from typing import Any, Literal, NamedTuple, cast

from msgspec import field, structs

from taskmill.bounds import clip
from taskmill.protocol import Fault, Payload, Value


class Record(Value, frozen=True, kw_only=True, tag_field="k"):
    updated_at: int = 0
    """The version that the next write is conditional on. 0 until the record is stored."""
    due: int | None = None
    """Look at this record no later than this. None keeps it out of the index."""
    expires_at: int | None = None
    """Epoch seconds."""
    stamp: str = field(default="", name="w")
    """Random for each write: after a lost reply, only this tells "I won" from "I lost"."""
    tries: int = 0
    """How often in a row a scheduler has failed or died while it worked on this record."""
    tried_at: int = 0


class Status(StrEnum):
    INIT = "INIT"
    PROGRESS = "PROGRESS"
    SUCCESS = "SUCCESS"
    FAILURE = "FAILURE"
    CANCELLED = "CANCELLED"
    SKIPPED = "SKIPPED"

    @property
    def final(self) -> bool:
        return self is not Status.INIT and self is not Status.PROGRESS


Code = Literal[
    "handler_error",
    "zombie",
    "invalid_input",
    "invalid_result",
    "undeliverable",
    "expired",
    "timed_out",
    "upstream_failed",
    "not_needed",
    "condition",
    "fail_fast",
    "cancelled",
    "too_many_rounds",
    "too_many_children",
    "undo_failed",
    "write_failed",
    "abandoned",
    "denied",
    "input_changed",
    "unknown",
]


class Error(Fault, frozen=True):
    code: Code
    kind: Literal["own", "typo", "stop", "stop_undos"] = "own"
    """What it means beyond its own task.

    typo        A reference or a condition found nothing. `optional` never covers that.
    stop        The whole job has stopped, so its sweep ends the members that were to come next.
    stop_undos  As "stop", and nothing is to be undone: undos that have begun are stopped too.
    """

    @classmethod
    def of(cls, fault: Fault) -> "Error":
        """A handler may not claim a code such as "cancelled"."""
        is_allowed = fault.code in _OF_ATTEMPTS
        code = cast(Code, fault.code) if is_allowed else "handler_error"
        return structs.replace(
            error(code, fault.message, fault.traceback, fault.type),
            log=fault.log,
            details=fault.details,
        )

    @property
    def is_stop(self) -> bool:
        return self.kind in ("stop", "stop_undos")

    @property
    def is_call_off(self) -> bool:
        """The gentle stop of `fail_fast`, which lets claimed attempts end and clean-up run."""
        return self.code == "fail_fast" and not self.is_stop

    @property
    def skips_undo(self) -> bool:
        return self.kind == "stop_undos"

    def as_stop(self) -> "Error":
        """As the reason why a whole job stops."""
        if self.is_stop:
            return self
        has_own_code = self.code in ("abandoned", "too_many_children", "undo_failed", "fail_fast")
        return structs.replace(self, code=self.code if has_own_code else "expired", kind="stop")

    def shown(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "type": self.type}


UNKNOWN = Error(
    "unknown",
    "A task may have acted and has no result, and its undo found nothing to take back. "
    "A retry runs it under the same idempotency key.",
)
"""The end of an undo that cannot tell whether there was anything to undo. It fails no job."""

CALLED_OFF = Error("fail_fast", "It was called off, as its graph or batch could not succeed.")

_OF_ATTEMPTS = ("zombie", "invalid_input", "invalid_result", "undeliverable", "denied")

_STATUSES: dict[Code, Status] = {
    "cancelled": Status.CANCELLED,
    "upstream_failed": Status.SKIPPED,
    "not_needed": Status.SKIPPED,
    "condition": Status.SKIPPED,
    "fail_fast": Status.SKIPPED,
}


def status_for(error: Error | None) -> Status:
    return Status.SUCCESS if error is None else _STATUSES.get(error.code, Status.FAILURE)


def error(
    code: Code, message: str, traceback: Payload | None = None, type: str | None = None
) -> Error:
    return Error(code, clip(message, 1000), traceback, type=type and clip(type, 200))


def bad_reference(message: str) -> Error:
    return Error("invalid_input", clip(message, 1000), kind="typo")


class Counts(NamedTuple):
    """Finished tasks by outcome."""

    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    skipped: int = 0
    tolerated: int = 0
    """The job fails if `failed` is more than this: tolerated and optional failures count here.

    A loop or an empty batch that fails although none of its members did gives -1.
    """
    extra: int = 0
    """Tasks beyond the job's total at submission, when a batch of unknown size counted as one."""

    def plus(self, other: "Counts") -> "Counts":
        return Counts(*map(int.__add__, self, other))

    def times(self, number: int) -> "Counts":
        return Counts(*(count * number for count in self))

    @property
    def finished(self) -> int:
        return self.succeeded + self.failed + self.cancelled + self.skipped


ONE = {
    Status.SUCCESS: Counts(succeeded=1),
    Status.FAILURE: Counts(failed=1),
    Status.CANCELLED: Counts(cancelled=1),
    Status.SKIPPED: Counts(skipped=1),
}
