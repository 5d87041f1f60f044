"""A job that is submitted at the times of a cron line."""

from typing import Literal

from taskmill import bounds
from taskmill.model.base import Error, Record
from taskmill.model.history import History
from taskmill.model.locks import LockId
from taskmill.model.namespaces import id_in
from taskmill.protocol import Value

SCHEDULE_LABEL = "taskmill.schedule"
SETTINGS = ("cron", "timezone", "job", "overlap", "misfire", "paused")
"""The fields that users give. The rest of the row is the schedule's own."""

MOST_WAITING = 2 * bounds.BACKFILL_TIMES
"""The clock's times may wait beside a full backfill."""

DELETED = Error("cancelled", "Its schedule was deleted before its turn.", kind="stop")
PAUSED = Error("cancelled", "Its schedule was paused before its turn.", kind="stop")

SkipReason = Literal["overlap", "misfire", "error"]


class Occurrence(Value, frozen=True, array_like=True):
    """One time of a schedule, and the id of the only job that it may have."""

    at: int
    job_id: str


class Skips(Value, frozen=True):
    """The firings that made no job for one reason."""

    count: int
    last_at: int


class Schedule(Record, frozen=True, kw_only=True, tag="schedule"):
    name: str
    namespace: str | None = None
    cron: str
    timezone: str
    job: str
    """JSON text. Never in a blob, because blobs expire and schedules do not."""
    overlap: Literal["skip", "allow"]
    misfire: Literal["once", "skip"]
    paused: bool

    next_at: int | None = None
    firing: int | None = None
    """The time whose job is decided on, and not yet known to exist and to be in line."""
    asked: tuple[Occurrence, ...] = ()
    """Runs that users asked for, and that are not yet known to be in its lock's line."""
    last_run_at: int | None = None
    last_job_id: str | None = None
    """Under `overlap: skip`, a job may start only once it is named here."""
    last_error: str | None = None
    skipped: dict[SkipReason, Skips] = {}  # noqa: RUF012 (msgspec copies an empty default)
    history: History = ()

    def run_at(self, time: int) -> Occurrence:
        """A time has one id, whether the clock or a backfill asks for its job."""
        return Occurrence(time, id_in(self.namespace, "schedule", self.name, time))

    @property
    def lock(self) -> LockId:
        """Under `overlap: skip`, each of its jobs waits for this."""
        return LockId("schedule", self.namespace, self.name)
