"""The states of a run and the phases of a job. Each holds only what it needs.

docs/architecture.md draws them. Each comment says who moves a record out of that state.
"""

from typing import Literal

from msgspec import field

from taskmill.model.base import Counts, Error, Status, status_for
from taskmill.model.limits import LimitId
from taskmill.protocol import Payload, Value
from taskmill.settings import Backoff, OnZombie, Policy


class State(Value, frozen=True, tag_field="k"):
    pass


# Before the work.


class Blocked(State, frozen=True, tag="blocked"):
    """Its turn has not come. The scheduler that opens its group, or that settles the last run
    before it, starts it.
    """

    foregone: "Ended | None" = None
    """How it is to end when its turn comes, if it need not run: as it ended in the job that this
    one retries, or because it has nothing to work on.
    """


class Preparing(State, frozen=True, tag="preparing"):
    """A scheduler is to judge its condition, fill in its input and work out its delay."""

    gathered: Payload | None = None
    """What its references have found so far, if following them takes several invocations."""
    not_before: int = 0
    """Of a round: when the wait after the last round is over."""


Cause = Literal[
    "time",
    "backoff",
    "paused",
    "callback",
    "poll",
    "on_stop",
    "children",
    "stop",
    "builtin",
    "event",
    "debounce",
    "lock",
    "schedule",
    "undo",
]
"""What a parked record waits for. The API shows it as `waiting_for`.

time, backoff  The clock.
paused         The resume of its top-level job.
callback       An answer from outside. At `until` the monitor calls it a zombie.
poll           The time to call its handler again, within the same attempt.
on_stop        The time to call its handler's `on_stop`. The attempt ends once that has succeeded.
children       The end of its child job.
stop           Its handler saw that the job was stopped, and a scheduler is to read why.
builtin        A scheduler, which does the work of its type itself.
event          The event with its `key`. At `until` it fails.
debounce       Of a job: the clock, or a newer job. With no `until`, it has yet to join its burst.
lock, schedule Of a job: its own lock, or its schedule's.
undo           Of a retry: the success of an undo that the earlier job left unfinished.
"""


class Parked(State, frozen=True, tag="parked"):
    """Nothing runs until a time comes or its cause wakes it."""

    cause: Cause
    until: int = 0
    seconds: float = 0
    """Of a wait for a callback: its length, which a heartbeat starts again."""
    key: str = ""


# A task's way to its handler.


class Ready(State, frozen=True, tag="ready"):
    """A scheduler is to claim it, or to put it in a limit's queue."""


class Queued(State, frozen=True, tag="queued"):
    """It is out of the index. Whoever serves the limit's queue claims it."""

    limit: LimitId
    rank: str


class Terms(Value, frozen=True, rename={"timeout_seconds": "s"}):
    """The settings by which an attempt's end is judged. A row leaves out the usual ones."""

    timeout_seconds: float
    max_attempts: int = 3
    backoff: Backoff = Backoff()
    on_zombie: OnZombie = "retry"
    no_retry_on: tuple[str, ...] = ()

    @classmethod
    def of(cls, policy: Policy) -> "Terms":
        terms = cls(
            policy.timeout_seconds,
            policy.max_attempts,
            policy.backoff,
            policy.on_zombie,
            policy.no_retry_on,
        )
        usual = cls(policy.timeout_seconds)
        return usual if terms == usual else terms


class Claim(Value, frozen=True):
    """A scheduler's right to dispatch one attempt, which it hands on to the handler."""

    token: str = field(name="t")
    """A handler's write must name it. Each report makes it longer: see `protocol.claim_of`."""
    terms: Terms = field(name="p")
    resends: int = 0
    first_resent_at: int = 0
    false_starts: int = 0
    on_stop: bool = False
    """The handler has one, so a stop must wait to hear what this call has started."""

    @property
    def as_sent(self) -> str:
        return self.token.partition(".")[0]

    @property
    def runner(self) -> str:
        """The invocation that began the attempt. Empty if none has, or for a plain Lambda."""
        return [*self.token.split("."), ""][1]


class Sent(State, frozen=True, tag="sent"):
    """Its handler is to begin. If it has not by `deadline`, the monitor has it sent again."""

    claim: Claim = field(name="c")
    deadline: int = field(name="d")


class Unsent(State, frozen=True, tag="unsent"):
    """The event did not reach the handler, so a scheduler is to send it again."""

    claim: Claim


class Running(State, frozen=True, tag="running"):
    """Its handler is to report. If it is silent past `deadline`, the monitor calls it a zombie."""

    claim: Claim = field(name="c")
    deadline: int = field(name="d")
    earlier_pages: int = 0
    """Of a chunk: how many of its pages came before this attempt. A report replaces the others."""


# A group's way: a job's, a batch's or a loop's.


class Expanding(State, frozen=True, tag="expanding"):
    """A scheduler is to find, copy and check the batch's items."""


class Reading(State, frozen=True, tag="reading"):
    """A scheduler is to copy and check more of the batch's items from S3."""

    progress: Payload | None = None
    """What the shifts so far have read, and where they stopped."""


class Splitting(State, frozen=True, tag="splitting"):
    """A scheduler is to insert the rows that must exist before any member starts."""


class Opening(State, frozen=True, tag="opening"):
    """A scheduler is to start the members that wait for no other."""


class Open(State, frozen=True, tag="open"):
    """Its members start each other. Whoever settles the last of them closes the group."""

    is_drained: bool = False
    """Every item of the batch has started, so an item that ends need not look for another."""


class Closing(State, frozen=True, tag="closing"):
    """Its members are final, and a scheduler is to work out its result."""

    counts: Counts = Counts()
    error: Error | None = None


class Writing(State, frozen=True, tag="writing"):
    """The batch's items are final, and a scheduler is to write more of their results to S3."""

    counts: Counts
    error: Error | None = None
    """With `counts`, how the batch is to end once all is written."""
    prefix: str | None = None
    """Its `results_s3`, as the first shift found it."""
    reached: int = 0
    """How many items have been written."""
    files: Payload | None = None
    """A list of the first index of each file so far."""


# The end.

Watcher = Literal["monitor", "scheduler"]


class Ended(State, frozen=True, tag="ended"):
    """A scheduler is to settle it, and then takes it out of the index for good."""

    at: int
    """0 if no time is known, as for a gap that has yet to have its turn."""
    error: Error | None = None
    result: Payload | None = field(default=None, name="r")
    """With an error too, if the handler returned after its task was stopped. An undo reads it."""
    counts: Counts | None = None
    """Of a group: its tasks by outcome."""
    queued: Queued | None = None
    """Where it still stands in a limit's queue, from which settling takes it."""
    watcher: Watcher = "monitor"
    """Whose tick finds it if it is not settled. Moving it to the other's costs two write units."""

    @property
    def status(self) -> Status:
        return status_for(self.error)


class Awaited(State, frozen=True, tag="awaited"):
    """It was stopped while its code ran, beside which no undo or next holder of a lock may run.

    Users see it as ended. It is settled once its handler has reported, died or timed out.
    """

    ended: Ended
    running: Running


TaskState = (
    Blocked | Preparing | Parked | Ready | Queued | Sent | Unsent | Running | Awaited | Ended
)
GroupState = (
    Blocked
    | Preparing
    | Parked
    | Expanding
    | Reading
    | Splitting
    | Opening
    | Open
    | Closing
    | Writing
    | Ended
)
