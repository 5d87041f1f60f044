"""A job: what was submitted, where it stands in its tree, and how far it has come."""

import hashlib
from typing import Literal

from taskmill.model.base import Counts, Error, Record, Status
from taskmill.model.bursts import Debounce
from taskmill.model.flow import Reference
from taskmill.model.history import History
from taskmill.model.locks import LockId, LockKind, Ticket
from taskmill.model.runs import Undos
from taskmill.model.states import Closing, Ended, Open, Opening, Parked, State
from taskmill.ports import FORMAT, Key, Submitter
from taskmill.protocol import GO, PAUSE, STOP, STOP_UNDOS, Payload, Value
from taskmill.stack import spell

CANCELLED = Error("cancelled", "The job was cancelled.", kind="stop")
EXPIRED = Error("expired", "The job did not end within the stack's MaxJobDays.", kind="stop")

ID_LENGTH = 20
NONCE_LENGTH = 6


def derived_id(*cause: object, length: int = ID_LENGTH) -> str:
    """The id of the one job or upload that `cause` may ever make."""
    text = "\n".join(map(str, cause))
    return spell(hashlib.sha256(text.encode(errors="backslashreplace")).digest(), length)


def child_origin(cause: str) -> str:
    """What idempotency keys in a child derive from. Unlike a job's reference, it has no dash."""
    return derived_id("origin", cause)


def retry_id(job_ref: str) -> str:
    """A job has one retry at most."""
    return derived_id("retry", job_ref)


class JobOptions(Value, frozen=True):
    """What was asked of the job as a whole, and who asked."""

    name: str | None = None
    labels: dict[str, str] = {}  # noqa: RUF012 (msgspec copies an empty default)
    workflow: str | None = None
    """NAME@VERSION, if its document is a saved one."""
    fair_key: str | None = None
    """None for the default: its top-level job takes turns as a key of its own."""
    webhook: str | None = None
    run_at: int = 0
    """With `debounce`, 0 until the job has joined its burst."""
    deadline_seconds: float | None = None
    fail_fast: bool = False
    debounce: Debounce | None = None
    lock: str | None = None
    scheduled_for: int | None = None
    """The time of the schedule's firing that it is, retries or is part of."""
    by: str | None = None
    """The name of the key that submitted it. An act in `history` would cost every job more."""
    is_keyless: bool = False
    """Its document, or that of a job above it, came from an event or a queue."""
    digest: str = ""
    """Of the submitted JSON, when it came with an idempotency key."""


class Outline(Value, frozen=True):
    """What the job's row says of its graph. The steps themselves have rows of their own."""

    steps: int = 0
    total: int = 0
    """Its tasks, as far as they were known when it was accepted."""
    type: str | None = None
    """Of the only step."""
    roots: Payload = "[[0,0,0]]"
    """A list of `Edge`, to the steps that have none before them."""
    batches: tuple[int, ...] = ()
    """The ordinals of the first batches, whose progress counts before they end."""
    input: Payload | None = None
    """The graph's own, if a reference names it."""
    result_from: Reference | None = None
    workflows: Payload | None = None
    """The versions that its steps run, however deep: see `engine.workflows.library`."""


class Tree(Value, frozen=True):
    """Where a child job or an undo job stands. A top-level job has the defaults."""

    parent: str | None = None
    """Who waits for its end: a task's id or, for an undo job, perhaps a job's reference."""
    root: str | None = None
    """The reference of the top-level job above it."""
    depth: int = 0
    undoes: str | None = None
    """Of an undo job: the reference of the job whose tasks it undoes."""
    is_in_undo: bool = False
    """It is an undo job or lies below one, so it runs although the top-level job is stopped."""


class FirstJob(Value, frozen=True, array_like=True):
    """The job with which a line of retries began. Expressions take their id and time from it."""

    id: str
    created_at: int


class Retry(Value, frozen=True):
    """Where a retry came from. Any other job has the defaults."""

    of: str | None = None
    """The reference of the job that it retries."""
    first: FirstJob | None = None
    rerun_from: tuple[str, ...] = ()
    """The steps that it was asked to run again, whatever their end."""
    unfinished_undo: str | None = None
    """The earlier job whose undo has yet to succeed. Until it does, nothing of this one runs."""
    skips_undo: bool = False
    """It was asked to leave unfinished undos as they are. This holds for its children too."""


class Doom(Value, frozen=True):
    """The graph cannot succeed, and calls off all but its clean-up: see `engine.fail_fast`."""

    ordinal: int | None = None
    """Of the step that failed first. None if the graph above has called off this one's task."""
    is_swept: bool = False


class Planned(State, frozen=True, tag="planned"):
    """It is accepted, and a scheduler is to give each step its row. A small job skips this."""

    plan: Payload = "[]"
    """A list of those rows."""
    format: int = FORMAT


class Undoing(State, frozen=True, tag="undoing"):
    """Its steps are final and it has not succeeded. It ends when its undo job does."""

    counts: Counts
    error: Error | None = None


JobPhase = Planned | Parked | Opening | Open | Closing | Undoing | Ended


class JobRow(Record, frozen=True, kw_only=True, tag="job"):
    """Inserting this row is what accepts a job. Everything else follows from its plan."""

    id: str
    nonce: str
    namespace: str | None = None
    created_at: int
    deadline: int
    options: JobOptions = JobOptions()
    outline: Outline = Outline()
    tree: Tree = Tree()
    retry: Retry = Retry()

    phase: JobPhase = Planned()
    has_started: bool = False
    """One of its tasks has been claimed."""
    stop: Error | None = None
    """What each step that is still open must end with."""
    doom: Doom | None = None
    times_out_at: int | None = None
    """When its `deadline_seconds` are over. None until they have begun."""
    pause: Literal["none", "held", "lifting"] = "none"
    """Only a top-level job is paused, for its whole tree. While the pause is "lifting", a
    scheduler is yet to put the tasks that it held back in the index."""
    tickets: tuple[Ticket, ...] = ()
    """It takes its schedule's lock before its own, so no two jobs can wait for each other."""
    replaced_by: str | None = None
    undos: Undos = "none"
    may_have_retry: bool = False
    """It succeeded, and yet a retry was asked for. Only then do readers look for one."""
    history: History = ()

    @property
    def ref(self) -> str:
        return f"{self.id}-{self.nonce}"

    @property
    def first(self) -> FirstJob:
        return self.retry.first or FirstJob(self.id, self.created_at)

    @property
    def submitter(self) -> Submitter:
        return Submitter(self.namespace, self.options.is_keyless)

    @property
    def ended(self) -> Ended | None:
        return self.phase if isinstance(self.phase, Ended) else None

    @property
    def status(self) -> Status:
        if self.ended is not None:
            return self.ended.status
        return Status.PROGRESS if self.has_started else Status.INIT

    @property
    def counts(self) -> Counts | None:
        """None until every step is final."""
        return self.phase.counts if isinstance(self.phase, Closing | Undoing | Ended) else None

    @property
    def error(self) -> Error | None:
        """Why it was stopped, or else the error of its first failed step."""
        return self.stop or (self.phase.error if isinstance(self.phase, Undoing | Ended) else None)

    @property
    def result(self) -> Payload | None:
        return self.ended and self.ended.result

    @property
    def finished_at(self) -> int | None:
        return self.ended and self.ended.at

    @property
    def is_paused(self) -> bool:
        return self.pause == "held"

    @property
    def is_calling_off(self) -> bool:
        return self.doom is not None and not self.doom.is_swept

    @property
    def is_undoable(self) -> bool:
        return self.undos != "none"

    @property
    def debounce(self) -> Debounce | None:
        """A retry takes no part in a burst."""
        return None if self.retry.of else self.options.debounce

    @property
    def own_lock(self) -> LockId | None:
        name = self.options.lock
        return None if name is None else LockId("lock", self.namespace, name)

    @property
    def awaited_lock(self) -> Ticket | None:
        """A retry that is cancelled in line needs its lock after all, if it undoes what it kept."""
        if self.stop and (self.skips_undo or not isinstance(self.phase, Undoing)):
            return None
        return next((it for it in self.tickets if it.state == "waits"), None)

    @property
    def lined_tickets(self) -> list[Ticket]:
        """Those that a lock's row or its line may know of, which must hear of the job's end."""
        return [it for it in self.tickets if it.state != "alone"]

    def ticket(self, kind: LockKind) -> Ticket | None:
        return next((it for it in self.tickets if it.lock.kind == kind), None)

    def holds(self, lock: LockId) -> bool:
        return any(it.lock == lock and it.state == "holds" for it in self.tickets)

    def is_parked(self, cause: str) -> bool:
        return isinstance(self.phase, Parked) and self.phase.cause == cause

    @property
    def skips_undo(self) -> bool:
        return self.stop is not None and self.stop.skips_undo

    @property
    def flag(self) -> str:
        """All that handlers read of a job: whether its tasks may begin and go on."""
        words = {STOP: self.stop, STOP_UNDOS: self.skips_undo, PAUSE: self.is_paused}
        return " ".join(word for word, holds in words.items() if holds) or GO


class Listed(Record, frozen=True, kw_only=True, tag="listed"):
    """A top-level job's place in its namespace's list.

    A row stands in one list only, and the job's own is in the list of all jobs.
    """

    job_ref: str
    namespace: str
    created_at: int


class Paused(Record, frozen=True, kw_only=True, tag="paused"):
    """Names a task that has left the index because its tree is paused, for the resume to find."""

    root: str
    task_id: str
    task_version: int
    """Tells each pause of one task from the next."""


class ListedFailure(Record, frozen=True, kw_only=True, tag="failure"):
    """A failed row's place in its namespace's list. The row itself is in the list of all."""

    task_key: Key
    namespace: str
    type: str
    finished_at: int
