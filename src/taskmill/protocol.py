"""What a handler and the core tell each other. docs/protocol.md explains every field.

Teams' handlers are deployed apart from the core, and some are written in other languages. So a
field here may be added, but never renamed, removed or given another default.
"""

import hashlib
import re
from collections.abc import Callable
from enum import IntFlag
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from msgspec import Struct, field
from msgspec.structs import replace

from taskmill.ports import Key, Unavailable
from taskmill.stack import spell

VERSION = 1

DESCRIBE = {"taskmill": {"version": 1, "describe": True}}
"""Asks a handler which protocol it speaks, and for its type's options and input schema."""


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """Defaults are left out of its JSON, so a default is part of the stored format too.

    No value refers back to itself, so the garbage collector is spared them. Searching the tasks of
    a large batch would take it longer than reading them takes.
    """

    if TYPE_CHECKING:

        def __bool__(self) -> Literal[True]: ...


class Span(Value, frozen=True):
    """Bytes of one of a job's blobs. The name is relative to the job, so a retry can copy it."""

    name: str = field(name="n")
    start: int = field(name="s")
    end: int = field(name="e")


Payload = str | Span
"""Text, which is JSON unless its field says otherwise: inline, or in a blob."""

Offsets = str
"""Items of a chunk by their distance from its first, as in "0-16,18-99"."""


def idempotency_key(stem: str, item: str) -> str:
    """`item` is the task's own input if it has an index, and is otherwise empty."""
    return spell(hashlib.sha256(f"{stem} {item}".encode()).digest(), 32)


# What the core sends.


class Flag(NamedTuple):
    """A job's row whose `flag` attribute says whether the task may begin and go on."""

    row: Key
    stop: str
    """The word in that attribute which stops this task."""


GO, PAUSE, STOP, STOP_UNDOS = "go", "pause", "stop", "stop-undos"
"""The words of a `flag`."""


class Failure(Value, frozen=True):
    """The error of an earlier step or item, as a handler's code sees it."""

    code: str
    message: str
    type: str | None = None


class Parent(Value, frozen=True):
    """A step that the task is after."""

    step: str
    ordinal: int
    result: Payload | None = None
    """None if it has none, or if `has_list` says that its result is to be asked for."""
    has_list: bool = False
    failed_items: int | None = None
    """None unless it is a batch or a loop."""
    error: Failure | None = None


class Segment(NamedTuple):
    """Consecutive items of a batch, as JSON Lines."""

    first: int
    size: int
    lines: Payload


class Taken(NamedTuple):
    """Some of a chunk's items, with what the envelope's `attempt` and `waits` are for them."""

    items: Offsets
    attempt: int
    waits: int


class Items(Value, frozen=True):
    """The items of a chunk that this invocation is to run."""

    first: int
    taken: tuple[Taken, ...]
    segments: tuple[Segment, ...]
    report_seconds: float
    room: int
    """How many bytes of pages may stand in a report itself."""
    item_at: str | None = None
    keys: dict[int, str] = {}
    """By offset, the idempotency keys that items bring from an earlier job."""


Call = Literal["attempt", "poll", "stop"]
"""What an invocation is for: an attempt's first call, a later one, or stopping what it started."""


class Envelope(Value, frozen=True, kw_only=True):
    """The event that asks a handler to run one attempt."""

    protocol: int
    row: Key
    claim: str
    queue: str
    due: int
    tick: int
    flags: tuple[Flag, ...]
    scheduler: str
    folder: str
    """What comes before the name of each of the job's blobs."""

    id: str
    job_id: str
    step: str
    type: str
    attempt: int
    waits: int = 0
    """How many of its attempts so far only asked to run later."""
    failures: int = 0
    index: int | None = None
    namespace: str | None = None
    scheduled_for: int | None = None
    is_keyless: bool = False
    key_stem: str
    key: str | None = None
    """The idempotency key that the task brings from an earlier job."""
    callback_url: str | None = None
    call: Call = "attempt"
    handle: Payload | None = None

    input: Payload = "null"
    shared: Payload = "null"
    input_folder: str | None = None
    """If set, it takes the place of `folder` for `input` and `shared`."""
    input_schema: str | None = None
    parents: tuple[Parent, ...] | None = None
    """None if they are to be asked for."""
    items: Items | None = None

    timeout_seconds: float
    wait_seconds: float
    """How long to wait for a callback, unless the handler's code says."""
    keep_logs: bool = True
    reply_by: int = 0
    """Until this time, the scheduler that invoked the handler waits for it to return."""
    step_max_attempts: int | None = None
    """Only if the step itself gives `max_attempts`."""


# What a handler reports.


class Fault(Value, frozen=True):
    """Why an attempt failed."""

    code: str
    message: str
    traceback: Payload | None = None
    type: str | None = None
    """The exception's class, "Timeout" for a silence, or what an answer gave."""
    log: Payload | None = None
    """What the handler printed and logged."""
    details: Payload | None = None
    """JSON for programs, where the message is for people."""

    def with_texts(self, store: Callable[[str], Payload]) -> Self:
        """With what `store` makes of each long text that it still holds itself."""
        texts = self.traceback, self.log, self.details
        trace, log, details = (store(it) if isinstance(it, str) else it for it in texts)
        return replace(self, traceback=trace, log=log, details=details)

    def without_texts(self) -> Self:
        return replace(self, traceback=None, log=None, details=None)


class Untouched(IntFlag):
    """What an attempt is known to have left alone. Whatever it does not name, it may have used."""

    KEY = 1
    SERVICE = 2
    PARENTS = 4

    @classmethod
    def of(cls, key_unread: bool, did_nothing: bool, parents_unread: bool) -> "Untouched":
        return cls(key_unread * cls.KEY + did_nothing * cls.SERVICE + parents_unread * cls.PARENTS)


UNSAID = Untouched(0)


class Success(Struct, frozen=True, array_like=True, gc=False):
    offset: int
    attempt: int
    began: int
    ended: int
    """Both in milliseconds from the entry's `at`."""
    result: str | tuple[int, int] | Span
    """Its text, its place in the entry's `blob`, or another blob's bytes."""


class Setback(NamedTuple):
    """An attempt of some items that did not succeed. With no error, they asked to run later."""

    items: Offsets
    attempt: int
    began: int | None
    ended: int
    error: Fault | None


class Entry(Value, frozen=True):
    """Attempts of a chunk's items that ended in one invocation."""

    at: int
    request_id: str | None = field(default=None, name="rq")
    blob: str = ""
    successes: tuple[Success, ...] = field(default=(), name="ok")
    setbacks: tuple[Setback, ...] = ()
    key_unread: Offsets = ""
    did_nothing: Offsets = ""
    parents_unread: Offsets = ""
    """The items of which these hold, as in `Report`."""


class Page(NamedTuple):
    """Entries, which only readers of the items open."""

    low: int
    high: int
    """The first and the last offset that it mentions, so that a reader can pass it over."""
    entries: tuple[Entry, ...] | Span


class Missed(Value, frozen=True):
    """Items whose attempts ended alike, without success. The fields are as in `Report`."""

    items: Offsets
    error_type: str | None = None
    """None if they only asked to run later. Empty for an error that has no type."""
    permanent: bool = False
    later: float = 0


class Progress(Value, frozen=True):
    """All that this invocation has done with a chunk's items so far."""

    succeeded: Offsets = ""
    missed: tuple[Missed, ...] = ()
    interrupted: Offsets = ""
    """Their code began, and gave up because the job was stopped."""
    pages: tuple[Page, ...] = ()


Halt = Literal["declined", "stopped", "done", "lost"]
"""Why an invocation ends without an outcome of its task, or without one of every item.

declined  A job's flag forbade it to call the code.
stopped   The code gave up because a job's flag says to stop.
done      It has run as many of a chunk's items as it will.
lost      The code ran, and its outcome could not be stored. `error` says why.
"""


class Report(Value, frozen=True, kw_only=True):
    """All that an invocation has to say so far. Each report replaces the one before.

    With none of the fields from `result` on, it says only that the handler is alive.
    """

    began: int
    at: int
    request_id: str | None = field(default=None, name="rq")
    items: Progress | None = None

    result: Payload | None = None
    error: Fault | None = None
    permanent: bool = False
    later: float | None = None
    """Seconds before the next attempt. Without `error`, this attempt does not count."""
    waiting: float | None = None
    """Seconds to wait for a callback."""
    poll: float | None = None
    """Seconds before the handler is called again. `waiting` then bounds all the attempt's polls."""
    handle: Payload | None = None
    """With `waiting` or `poll`. None keeps the one that the task has."""
    spawn: Payload | None = None
    halt: Halt | None = None
    key_unread: bool = False
    """The code never read its idempotency key. Of a report that does not say so, it may have."""
    did_nothing: bool = False
    """The work was refused, so this attempt has left nothing to undo."""
    parents_unread: bool = False
    """The code read no result or error of an earlier step. If this is not said, it may have."""


def claim_of(token: str, runner: str, number: int) -> str:
    """What an invocation puts in the row's `claim` with its report of this number.

    These sort in the order of the reports, so the table can refuse one that arrives late.
    """
    return f"{token}.{runner}.{number:06}"


class StillWaiting(Unavailable):
    """Ends an invocation that could not report, although its attempt has not failed.

    Lambda hands the monitor only the name of this class and its message.
    """


class Wait(NamedTuple):
    runner: str
    """If the task's row names another, a duplicate of the event is running the attempt."""
    seconds: float

    def error(self, cause: Exception) -> StillWaiting:
        return StillWaiting(f"Invocation {self.runner} waits {self.seconds:.3f} s: {cause}")

    @classmethod
    def read(cls, error_type: str, message: str) -> "Wait | None":
        found = re.match(r"Invocation (\w+) waits (\d+\.\d+) s: ", message)
        if error_type != StillWaiting.__name__ or not found:
            return None
        return cls(found[1], float(found[2]))


class Written(Value, frozen=True):
    """The reply to a call: the attributes of the task's row, as its last report left them."""

    updated_at: int
    body: str
    claim: str | None
    report: str | None
    due: int


class Crashed(Value, frozen=True):
    """An invocation that failed without a last report."""

    row: Key
    claim: str
    request_id: str | None = field(default=None, name="rq")
    type: str | None = None
    """Of the error. None if Lambda dropped the event, so that the function never ran."""
    message: str = ""


# What a handler asks the scheduler.


class Question(Value, frozen=True):
    ask: Literal["parents", "results", "item_errors"]
    row: Key
    ordinal: int = 0
    """Of the parent whose items are asked about."""
    cursor: int = 0


class Answer(Value, frozen=True):
    parents: tuple[Parent, ...] = ()
    results: tuple[Payload, ...] = ()
    item_errors: dict[int, Failure] = {}
    cursor: int | None = None
    """What to ask with for the rest. None if this is all."""
    refusal: str | None = None
    """Why there is no answer."""
    is_denied: bool = False
    """The refusal is AWS's, so the question may be answered once a right has been mended."""
