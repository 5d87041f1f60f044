"""Starting a job once, looking at it until it ends, and stopping it. All six kinds go through this.

The handle is stored before the job is started. So whoever comes next, after a death or a cancel,
knows which mark the job has, and whether a start may have been sent.
"""

from typing import Any

import msgspec

from taskmill import Task, runtime
from taskmill.ports import Unavailable
from taskmill.protocol import idempotency_key
from taskmill.sdk.errors import ForeignError
from taskmill.stack import SECOND

from .calls import READ_SECONDS, CallFailed, Service, failure, pause_seconds
from .jobs import Start
from .operations import Operation
from .request import Request

LONGEST_POLL_SECONDS = 115
SHORT_POLL_SECONDS = 5
SEARCH_SECONDS = 60
"""How long a start that was not answered is looked for, as a service's list may lag."""
REPEAT_SECONDS = 600
"""How long one is sent again, where a token makes that safe."""

CONSOLES = {"aws-cn": "console.amazonaws.cn", "aws-us-gov": "console.amazonaws-us-gov.com"}


class Handle(msgspec.Struct, omit_defaults=True):
    """Times are epoch seconds."""

    at: int
    """The start was not sent before this time."""
    starts: int = 0
    """How many earlier starts are known to be over. Each start has a mark of its own."""
    failures: int = 0
    """The task's, when this was stored. If it has more now, a call has died or failed since."""
    id: str | None = None
    url: str | None = None
    refusals: int = 0
    """How often in a row the service had no room for the start."""
    doubted_at: int | None = None
    """Since when a start may have arrived unanswered, or a job that has an id has been missing."""


class Wait:
    """One call of the handler, or of its `on_stop`."""

    def __init__(self, task: Task[Request], operation: Operation) -> None:
        assert operation.job is not None
        self._task, self._operation, self._job = task, operation, operation.job
        self._given, self._call = operation.parameters, Service(task)
        self._handle = msgspec.convert(task.handle or {"at": self._now}, Handle)
        self._is_after_failure = task.failures > self._handle.failures
        self._may_repeat = task.step_max_attempts is not None
        if self._is_after_failure and self._handle.id is None:
            self._doubt()

    def advance(self) -> Any:
        if self._task.handle is None:
            return self._poll(0)
        try:
            if self._handle.id is None:
                return self._begin()
            if not self._task.input.callback_at:
                return self._look()
            # Its callback has timed out, or has asked for another attempt.
            return self._anew() if self._has_stopped() else self._again()
        except CallFailed as failed:
            if failed.can_pass:
                return self._poll()
            if self._handle.id is None:
                raise (
                    self._unknown(failed) if self._handle.doubted_at else failed.as_refusal()
                ) from None
            # A job that cannot be watched must not be left to run.
            raise failed.of_task(self._abandon()) from None

    def stop(self) -> Any:
        """None once nothing of the task is running."""
        try:
            return None if self._task.handle is None or self._has_stopped() else self._again()
        except CallFailed as failed:
            if failed.can_pass:
                return self._again()
            raise failed.of_task() from None

    @property
    def _now(self) -> int:
        return runtime.current().clock.now() // SECOND

    def _doubt(self) -> int:
        """For how many seconds there has been doubt."""
        self._handle.doubted_at = self._handle.doubted_at or self._now
        return self._now - self._handle.doubted_at

    def _poll(self, seconds: float | None = None) -> Any:
        """By default ever more slowly, so that a short job's end is seen soon."""
        handle = self._handle
        if seconds is None:
            is_searching = handle.id is None and handle.doubted_at
            seconds = SHORT_POLL_SECONDS if is_searching else max(self._now - handle.at, 1)
        handle.failures = self._task.failures
        return self._defer(min(seconds, LONGEST_POLL_SECONDS))

    def _again(self) -> Any:
        return self._defer(SHORT_POLL_SECONDS if self._handle.doubted_at else 2)

    def _defer(self, seconds: float | None) -> Any:
        handle = msgspec.to_builtins(self._handle)
        return self._task.defer(handle=handle, poll_seconds=seconds, retry=self._may_repeat)

    def _anew(self, seconds: float = 0, refusals: int = 0) -> Any:
        starts, failures = self._handle.starts + 1, self._task.failures
        self._handle = Handle(self._now, starts, failures, refusals=refusals)
        return self._defer(seconds)

    # Starting.

    @property
    def _start(self) -> Start:
        task, handle = self._task, self._handle
        # With the task's id in it, a retry of the whole job does not get the failed job back.
        mark = idempotency_key(task.idempotency_key, f"{task.id} {handle.starts}")
        is_first = handle.starts == handle.refusals
        return Start(self._job.marked(self._given, mark, is_first=is_first), mark, handle.at)

    def _begin(self) -> Any:
        handle = self._handle
        if handle.doubted_at is None:
            handle.at = self._now
            try:
                self._send()
            except CallFailed as failed:
                if failed.kind in ("throttled", "unsent") or failed.code in self._job.busy:
                    # Under a new mark, as a service may remember its refusal by the token.
                    pause = pause_seconds(handle.refusals, LONGEST_POLL_SECONDS)
                    return self._anew(pause, handle.refusals + 1)
                if failed.kind != "unknown":
                    raise
                self._doubt()
                return self._poll(1)
        elif not self._settle():
            if not self._is_hopeless():
                return self._poll()
            if self._is_after_failure and self._may_repeat:
                return self._anew()
            raise self._unknown(None)
        return self._defer(None) if self._task.input.callback_at else self._poll(1)

    def _send(self) -> None:
        # An attempt that has been given up, or whose job is cancelled, must start nothing.
        self._task.heartbeat()
        self._started(
            self._job.id_of(self._call(self._operation.model.name, **self._start.parameters))
        )

    def _started(self, id: str) -> None:
        meta = self._call.client().meta
        host = CONSOLES.get(meta.partition, "console.aws.amazon.com")
        url = f"https://{host}/{self._job.console(self._given, id, meta.region_name)}"
        self._handle.id, self._handle.url, self._handle.doubted_at = id, url, None

    def _has_token(self) -> bool:
        """Whether the service is sure to know the start again, if that arrives now."""
        return self._now - self._handle.at < self._job.token_seconds - 2 * READ_SECONDS

    def _is_hopeless(self) -> bool:
        return self._doubt() >= (REPEAT_SECONDS if self._has_token() else SEARCH_SECONDS)

    def _settle(self) -> bool:
        """Whether the job of a start that was not answered is now known."""
        id = self._job.find(self._call, self._start)
        if id is None and self._has_token():
            try:
                id = self._job.id_of(
                    self._call(self._operation.model.name, **self._start.parameters)
                )
            except CallFailed as failed:
                id = self._job.id_in(failed)
                is_there = failed.code == "ExecutionAlreadyExists"
                if not (id or is_there or failed.can_pass or failed.code in self._job.busy):
                    raise
        if id is not None:
            self._started(id)
        return id is not None

    def _unknown(self, cause: CallFailed | None) -> ForeignError:
        message = (
            f"{self._operation.model.name} was not answered, and no job with the mark "
            f"{self._start.mark} was found. It may have started all the same, so it is started "
            f"again only if the step gives max_attempts. {cause or ''}"
        )
        permanent = not self._may_repeat or cause is not None
        return failure(
            "StartUnknown", message.strip(), {"mark": self._start.mark}, permanent=permanent
        )

    # Looking and stopping.

    def _describe(self) -> Any:
        assert self._handle.id is not None
        try:
            description = self._job.describe(self._call, self._given, self._handle.id)
        except CallFailed as failed:
            if failed.code not in self._job.missing:
                raise
            return None
        if description is not None:
            self._handle.doubted_at = None
        return description

    def _look(self) -> Any:
        if (description := self._describe()) is None:
            if self._doubt() < self._job.unseen_seconds:
                return self._poll()
            fault: str | None = f"unknown to {self._task.input.service}, which has no record of it"
        elif not self._job.has_ended(description, self._now):
            return self._poll()
        elif (fault := self._job.fault(self._call, description)) is None:
            return description
        if self._is_after_failure and self._may_repeat:
            return self._anew()
        message = f"The job {self._handle.id} is {fault}"
        details = {"code": "JobFailed", "message": message, "description": description}
        raise failure("JobFailed", message, details, permanent=not self._may_repeat)

    def _has_stopped(self) -> bool:
        handle = self._handle
        if handle.id is None and (handle.doubted_at is None or not self._settle()):
            return handle.doubted_at is None or self._doubt() >= SEARCH_SECONDS
        assert handle.id is not None
        try:
            self._job.stop(self._call, self._given, handle.id)
        except CallFailed as failed:
            # Services refuse to stop a job that has ended. Its description tells.
            if failed.kind != "refused":
                raise
        if (description := self._describe()) is None:
            return self._doubt() >= self._job.unseen_seconds
        return self._job.has_ended(description, self._now)

    def _abandon(self) -> str:
        """What there is to say of the job, once it has been told to stop."""
        assert self._handle.id is not None
        try:
            self._job.stop(self._call, self._given, self._handle.id)
        except (CallFailed, Unavailable):
            return f" The job {self._handle.id} may still be running."
        return f" The job {self._handle.id} has been told to stop."
