"""A run: what is happening to a step, or to one of its items or rounds."""

import hmac
import re
from typing import Any, Literal, NamedTuple, Self, cast

from msgspec import field
from msgspec.structs import replace

from taskmill.model.base import Counts, Error, Record, Status
from taskmill.model.chunks import Chunk
from taskmill.model.history import History
from taskmill.model.limits import HeldSlot
from taskmill.model.lineage import FRESH
from taskmill.model.lineage import Lineage as Lineage
from taskmill.model.outside import Outside
from taskmill.model.places import InChunk, Item, Round, Visit
from taskmill.model.states import (
    Awaited,
    Blocked,
    Claim,
    Closing,
    Ended,
    GroupState,
    Open,
    Parked,
    Preparing,
    Running,
    Sent,
    TaskState,
    Unsent,
    Watcher,
    Writing,
)
from taskmill.model.steps import Batch, Loop, Step
from taskmill.protocol import UNSAID, Call, Payload, Untouched, Value
from taskmill.stack import spell

GAP = Error("upstream_failed", "The item with this index did not succeed in the batch before.")
"""A gap is an item that `items_from` could not take from another batch. It is skipped with this."""


class TaskId(NamedTuple):
    job_ref: str
    """The job's id and its nonce: a job that reuses an expired id inherits nothing."""
    ordinal: int
    item: int | None = None
    is_chunk: bool = False
    """`item` is the number of a chunk. Only the engine has such an id: users see its items."""

    def __str__(self) -> str:
        step = f"{self.job_ref}-{self.ordinal}"
        return step if self.item is None else f"{step}-{'c' * self.is_chunk}{self.item}"

    @property
    def of_step(self) -> "TaskId":
        return TaskId(self.job_ref, self.ordinal)

    @classmethod
    def parse(cls, text: str) -> "TaskId | None":
        shape = r"([a-z2-7]{20}-[a-z2-7]{6}[0-9]{0,4})-([0-9]{1,5})(?:-(c?)([0-9]{1,8}))?"
        if (match := re.fullmatch(shape, text)) is None:
            return None
        item = None if match[4] is None else int(match[4])
        return cls(match[1], int(match[2]), item, bool(match[3]))


Undos = Literal["none", "some", "owed"]
"""Of a job, or of a run's child jobs. "some": there is a step with an undo in it, at any depth.
"owed": it has ended with work standing that must be undone if the graph above it is."""


class Run(Record, frozen=True, kw_only=True):
    """What the runs of tasks and of groups have in common. With it, none need read its job."""

    job_ref: str = field(default="", name="j")
    job_steps: int = field(name="js")
    ordinal: int = field(name="o")
    """The step's position in the job document."""
    created_at: int = field(name="c")
    step: Step = field(name="s")
    state: TaskState | GroupState = field(default=Blocked(), name="st")
    lineage: Lineage = field(default=FRESH, name="ln")
    resolved: Payload | None = field(default=None, name="in")
    """The step's input with its references filled in."""
    stop: Error | None = None
    """Why its open members, its child, its chunk, or what its handler has started must end."""
    child_undos: Undos = "none"

    @classmethod
    def beside(cls, other: "Run", step: Step, **fields: Any) -> Self:
        """A new run in the job and at the ordinal of `other`."""
        if other.lineage.origin is not None:
            fields.setdefault("lineage", Lineage(other.lineage.origin))
        return cls(
            job_ref=other.job_ref,
            job_steps=other.job_steps,
            ordinal=other.ordinal,
            created_at=other.created_at,
            expires_at=other.expires_at,
            step=step,
            **fields,
        )

    def for_storing(self) -> Self:
        """Its key says which job it is in. And msgspec omits a default, but not its equal."""
        return replace(self, job_ref="", lineage=FRESH if self.lineage == FRESH else self.lineage)

    @property
    def job_id(self) -> str:
        return self.job_ref.partition("-")[0]

    @property
    def id(self) -> TaskId:
        return TaskId(self.job_ref, self.ordinal)

    @property
    def input(self) -> Payload | None:
        return self.resolved or self.step.input

    @property
    def concurrency_key(self) -> str | None:
        return self.step.key

    @property
    def not_before(self) -> int | None:
        """When its delay or its backoff is over."""
        if isinstance(self.state, Preparing):
            return self.state.not_before or None
        is_timed = any(map(self.is_parked, ("time", "backoff", "poll", "on_stop")))
        return cast(Parked, self.state).until if is_timed else None

    @property
    def is_blocked(self) -> bool:
        return isinstance(self.state, Blocked)

    @property
    def is_kept(self) -> bool:
        return self.lineage.is_kept

    @property
    def ended(self) -> Ended | None:
        if isinstance(state := self.state, Ended):
            return state
        return state.ended if isinstance(state, Awaited) else None

    @property
    def status(self) -> Status:
        if (ended := self.ended) is not None:
            return ended.status
        match self.state:
            case Sent() | Unsent() | Running() | Open() | Closing() | Writing():
                return Status.PROGRESS
            case Parked(cause="callback" | "poll" | "on_stop" | "children" | "event" | "stop"):
                return Status.PROGRESS
        return Status.INIT

    @property
    def error(self) -> Error | None:
        return (ended := self.ended) and ended.error

    @property
    def result(self) -> Payload | None:
        return (ended := self.ended) and ended.result

    @property
    def counts(self) -> Counts | None:
        return self.ended and self.ended.counts

    @property
    def finished_at(self) -> int | None:
        return (self.ended and self.ended.at) or None

    def is_parked(self, cause: str) -> bool:
        return isinstance(self.state, Parked) and self.state.cause == cause


class Began(NamedTuple):
    at: int
    request_id: str | None = None
    untouched: Untouched = UNSAID


class PastAttempt(Value, frozen=True):
    """An attempt that did not succeed. With no error, it asked to run later."""

    number: int
    finished_at: int
    started_at: int | None = None
    request_id: str | None = None
    error: Error | None = None
    untouched: Untouched = UNSAID


class Child(Value, frozen=True):
    id: str
    spawned: Payload | None = None
    """Its job document, if the task's handler returned one."""


class TaskRun(Run, frozen=True, kw_only=True, tag="t"):
    """A single step, an item, a round or a chunk: work for a handler or for a child job."""

    state: TaskState = field(default=Blocked(), name="st")
    place: Item | Round | Visit | InChunk | None = field(default=None, name="p")
    chunk: Chunk | None = None
    child: Child | None = None
    outside: Outside | None = None
    key: str | None = None
    """Its concurrency key, if that came from the input that it was given when its turn came."""

    attempt: int = field(default=0, name="a")
    failures: int = 0
    began: Began | None = field(default=None, name="b")
    """Of the current attempt, or of the one that ended the task."""
    past: tuple[PastAttempt, ...] = ()
    history: History = ()
    """The answers from outside that have ended its attempts."""
    secret: str = field(default="", name="sc")
    """Signs its callback URLs."""
    answered: int = 0
    """The last attempt that an answer ended, or whose wait for one timed out. The callback URLs
    of the attempts up to that one are void."""

    slots: tuple[HeldSlot, ...] = ()
    spent: tuple[HeldSlot, ...] = ()
    """The slots of an attempt that is over, for a scheduler to free."""

    @property
    def index(self) -> int | None:
        return self.place and self.place.index

    @property
    def id(self) -> TaskId:
        return TaskId(self.job_ref, self.ordinal, self.index, self.chunk is not None)

    @property
    def is_in_chunk(self) -> bool:
        return isinstance(self.place, InChunk)

    @property
    def shared(self) -> Payload | None:
        return self.place.shared if isinstance(self.place, Item) else None

    @property
    def concurrency_key(self) -> str | None:
        return self.step.key if self.key is None else self.key

    @property
    def error(self) -> Error | None:
        """While it is open, that of its last attempt."""
        if (ended := self.ended) is not None:
            return ended.error
        return self.past[-1].error if self.past and self.child is None else None

    @property
    def started_at(self) -> int | None:
        if self.began and self.outside and self.outside.attempt == self.attempt:
            return self.outside.since
        return self.began and self.began.at

    @property
    def handle(self) -> Payload | None:
        return self.outside and self.outside.handle

    @property
    def call(self) -> Call:
        """What its handler is called for, now or next within this attempt."""
        if self.outside is None:
            return "attempt"
        if self.outside.stopping:
            return "stop"
        return "poll" if self.outside.attempt == self.attempt else "attempt"

    @property
    def claim(self) -> Claim | None:
        """The claim under which a handler may write to this row now."""
        state = self.state.running if isinstance(self.state, Awaited) else self.state
        return state.claim if isinstance(state, Sent | Unsent | Running) else None

    @property
    def deadline(self) -> int | None:
        """When the monitor stops waiting for its handler, or for its callback."""
        match state := self.state:
            case Sent() | Running():
                return state.deadline
            case Awaited():
                return state.running.deadline
            case Parked(cause="callback"):
                return state.until
        return None

    @property
    def watcher(self) -> Watcher:
        """The role whose tick looks after it."""
        if isinstance(self.state, Ended):
            return self.state.watcher
        return "scheduler" if self.deadline is None else "monitor"

    @property
    def is_in_attempt(self) -> bool:
        """It has been claimed, and neither its handler nor a callback has ended that attempt."""
        waits = map(self.is_parked, ("callback", "poll", "on_stop"))
        return isinstance(self.state, Sent | Unsent | Running) or any(waits)

    @property
    def foregone(self) -> Ended | None:
        return self.state.foregone if isinstance(self.state, Blocked) else None

    @property
    def is_gap(self) -> bool:
        """A chunk is one if all its items are."""
        return (self.foregone or self).error == GAP

    @property
    def is_webhook(self) -> bool:
        """A webhook's delivery runs like any task, after its job and outside that job's counts."""
        return self.ordinal >= self.job_steps

    @property
    def key_stem(self) -> str:
        """See `protocol.idempotency_key`. The SDK adds each item's index to a chunk's."""
        index = None if self.chunk else self.index
        return str(TaskId(self.lineage.origin or self.job_ref, self.ordinal, index))

    @property
    def open_token(self) -> str:
        """Of its callback URL. A service that honours the idempotency key keeps the first URL that
        it got with that key, so the URL outlasts attempts and retries as the key does.
        """
        brought = self.lineage.key.callback if self.lineage.key and not self.answered else None
        return brought or self.callback_token(self.answered + 1)

    def callback_token(self, attempt: int) -> str:
        signature = hmac.digest(self.secret.encode(), str(attempt).encode(), "sha256")
        return f"{self.id}.{attempt}.{spell(signature, 26)}"


class GroupRun(Run, frozen=True, kw_only=True, tag="g"):
    """A batch or a loop. Each of its items, chunks or rounds has a run of its own."""

    state: GroupState = field(default=Blocked(), name="st")
    size: int | None = None
    """A batch's items once they are known, or a loop's rounds once no other follows."""
    segments: Payload | None = None
    """A batch's items, as a list of `Segment`, once they are known."""
    doom: Error | None = None
    """Of a batch with `fail_fast`: the error of the item after which it could not succeed."""

    @property
    def is_loop(self) -> bool:
        return isinstance(self.step.shape, Loop)

    @property
    def batch(self) -> Batch:
        assert isinstance(self.step.shape, Batch)
        return self.step.shape

    @property
    def chunk_size(self) -> int:
        return 1 if self.is_loop else self.batch.chunk_size

    @property
    def members(self) -> int:
        """Its chunks or, if it has none, its items."""
        return -(-(self.size or 0) // self.chunk_size)

    def member_id(self, position: int) -> TaskId:
        return TaskId(self.job_ref, self.ordinal, position, self.chunk_size > 1)

    def indexes_of(self, position: int) -> range:
        """The items of one member."""
        first = position * self.chunk_size
        return range(first, min(first + self.chunk_size, self.size or 0))


AnyRun = TaskRun | GroupRun


def has_own_failure(run: AnyRun) -> bool:
    """It failed here: not in the job that this one retries, and not by expiring unstarted."""
    if run.status is not Status.FAILURE or run.error is None or run.is_kept:
        return False
    return not run.error.is_stop or (isinstance(run, TaskRun) and run.attempt > 0)


def holds_failures(run: AnyRun) -> bool:
    """Whether the row belongs in the list of failures, for itself or for items of its chunk."""
    if run.ended is None or run.ordinal >= run.job_steps:
        return False
    if isinstance(run, TaskRun):
        return not run.is_kept if run.chunk and run.chunk.failed else has_own_failure(run)
    # Items and rounds are listed themselves, so their step is only if none of them explains it.
    is_explained = run.size and (not run.is_loop or (run.counts and run.counts.failed))
    is_unwritten = run.error is not None and run.error.code == "write_failed"
    return is_unwritten or (has_own_failure(run) and not is_explained)
