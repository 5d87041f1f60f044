"""Everything that the logic asks of the outside world. AWS, `dev` and the simulator supply it.

Times are whole microseconds since the epoch, unless a name says otherwise. Any call may raise
`Unavailable` or `Denied`. A write that raised, or that reports a loss, may still have been applied.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

FORMAT = 3
"""Of every row. `store.upgrade` reads the earlier ones, and a later one is refused."""

MAX_ROW_BYTES = 400 * 1024


class Unavailable(Exception):
    """A service throttled, failed or timed out. Trying again later may work."""


class Unreachable(Unavailable):
    """No connection was made. That passes, unless the function's network has no route there."""


class Denied(Exception):
    """A service refuses the call until a person mends a right, a key or a name.

    The text names the right and the resource, and may be shown. A new right takes some seconds to
    spread, so whoever meets this tries for a short while more, and then fails the work with it.
    """


class NoRole(Denied):
    """A job has no role with which to call AWS. The text says what to set."""


class FunctionFailed(Unavailable):
    """A function ran, and ended with an error of its own."""


class RowTooLarge(Exception):
    """The row is over DynamoDB's item size. Nothing was written."""


class NoSuchBlob(Exception):
    pass


class NoSuchFunction(Exception):
    """The function does not exist."""


class Key(NamedTuple):
    pk: str
    sk: str


class IndexKey(NamedTuple):
    """Where a row stands in an index: in which list, and at which number."""

    name: str
    at: int


class Row(NamedTuple):
    """A stored row. It has a body, which is swapped whole, or members, which only accumulate."""

    key: Key
    updated_at: int
    body: str
    queue: IndexKey | None = None
    listing: IndexKey | None = None
    expires_at: int | None = None
    """Epoch seconds. The row may be deleted after this, and may linger for days."""
    members: frozenset[str] = frozenset()
    format: int = FORMAT
    flag: str | None = None
    claim: str | None = None
    report: str | None = None
    """These three are all that a handler knows of a row: see docs/protocol.md."""


Index = Literal["queue", "listing"]


class Entry(NamedTuple):
    """A row as an index knows it."""

    key: Key
    at: int


class Rows(Protocol):
    """Dumb storage. Reads are consistent, except for `index`."""

    def get(self, key: Key) -> Row | None: ...

    def get_many(self, keys: Collection[Key]) -> dict[Key, Row]:
        """The rows that exist. Takes any number of keys, with repeats."""

    def insert(self, row: Row) -> bool:
        """Write the row if its key is free."""

    def swap(self, row: Row, seen: int) -> bool:
        """Replace the row if it exists and its `updated_at` is still `seen`."""

    def report(self, key: Key, claim: str, report: str, place: IndexKey | None) -> Row | None:
        """A handler's only write: set these, and add one to `updated_at`. Returns the row then.

        Only if the row's claim is the token that `claim` starts with, or is of the same runner and
        no later: see `protocol.claim_of`. `place` is where the row is to stand in the queue index.
        """

    def delete(self, key: Key, seen: int | None = None) -> bool:
        """Delete the row. Given `seen`, only (and true only) if it has that `updated_at`."""

    def add(self, key: Key, members: Collection[str], expires_at: int) -> frozenset[str]:
        """Add at least one member atomically, and return all members.

        A missing row is created, and reads with `updated_at` 0 and an empty body.
        """

    def range(self, pk: str, *, start: str = "", limit: int) -> list[Row]:
        """The first `limit` rows whose sort key is `start` or later, in UTF-8 byte order.

        Fewer than `limit` means that there are no more.
        """

    def index(
        self,
        index: Index,
        name: str,
        *,
        until: int | None = None,
        after: Entry | None = None,
        limit: int,
        descending: bool = False,
    ) -> tuple[list[Entry], Entry | None]:
        """One page of the list `name`, by `at`, up to and including `until`; and the next `after`.

        It may be stale, short or empty. Only a next `after` of None marks the end.
        """


class BlobDraft(NamedTuple):
    size: int
    conflicts: bool
    """The blob exists and has other bytes, so `Blobs.seal` would refuse this draft."""


class Blobs(Protocol):
    """Large values by name. Names use only letters, digits and `/._-`."""

    def put(self, name: str, data: bytes) -> None: ...

    def get(self, name: str, span: tuple[int, int] | None = None) -> bytes:
        """The blob, or its bytes from `span[0]` up to `span[1]`. Raises `NoSuchBlob`."""

    def size(self, name: str) -> int | None:
        """The size in bytes, or None if there is no such blob."""

    def stream(self, name: str) -> Iterator[bytes]:
        """The blob in pieces of a megabyte at most. Raises `NoSuchBlob`."""

    def copy(self, source: str, target: str) -> None:
        """Raises `NoSuchBlob`."""

    def url(self, name: str, seconds: int) -> str:
        """A signed URL that lets anyone read the blob for a while."""

    def upload_url(self, name: str, seconds: int) -> str:
        """A signed URL that lets anyone PUT a draft of the blob for a while. See `seal`."""

    def draft(self, name: str) -> BlobDraft | None:
        """The last draft that was PUT, if there is one. Looking at it changes nothing."""

    def seal(self, name: str) -> bool:
        """Make the last draft, if there is one, the blob. No draft ever changes a blob that exists.

        False if the blob exists and the draft has other bytes.
        """


class HungUp(Unavailable):
    """A function has not ended in the time that its caller gave it. It may be running on."""


class CallFailure(NamedTuple):
    request_id: str | None
    payload: Any
    """Lambda's account of it, parsed."""


class Invoker(Protocol):
    def invoke(self, function: str, event: bytes) -> None:
        """Queue a JSON event of up to 1 MB. It may arrive late, twice or never.

        Raises `NoSuchFunction`.
        """

    def call(self, function: str, event: bytes) -> bytes:
        """Run a function and wait for its JSON reply.

        Raises `NoSuchFunction`, and `FunctionFailed`.
        """

    def call_briefly(self, function: str, event: bytes, seconds: float) -> bytes | CallFailure:
        """Run a function, with no second try, and wait so long for its JSON reply.

        Raises `NoSuchFunction`, and `HungUp`. Only a stack with `call_seconds` is asked to do this.
        """


class Timers(Protocol):
    def set(self, event: bytes, seconds: float) -> None:
        """Hand the scheduler a JSON event in `seconds` (up to 900), or up to a second sooner.

        It may arrive late, twice or never.
        """


class Function(NamedTuple):
    timeout_seconds: float
    revision: str
    """Changes whenever the function's code or configuration does."""


class Registry(Protocol):
    """The declared types: a JSON entry by name, and the functions that the entries point to."""

    def entries(self) -> dict[str, str]: ...

    def entry(self, name: str) -> str | None: ...

    def function(self, function: str) -> Function:
        """Raises `NoSuchFunction`."""


class Secrets(Protocol):
    def get(self, name: str) -> str | None: ...


class Submitter(NamedTuple):
    """All that decides which role a job gets."""

    namespace: str | None = None
    is_keyless: bool = False


class Roles(Protocol):
    """The only way to the calls that a job asks of AWS. Both methods raise `NoRole`."""

    def check(self, submitter: Submitter) -> None: ...

    def client(
        self,
        submitter: Submitter,
        service: str,
        region: str | None = None,
        *,
        read_seconds: int = 20,
        attempts: int = 1,
    ) -> Any:
        """A botocore client, good for 15 minutes. Asking again costs nothing."""


class Clock(Protocol):
    def now(self) -> int: ...

    def sleep(self, seconds: float) -> None: ...


class Chance(Protocol):
    """The part of `random.Random` that the logic uses. It must be unguessable outside tests."""

    def random(self) -> float: ...

    def randbytes(self, n: int) -> bytes: ...


class Parallel(Protocol):
    def __call__(self, work: Callable[[T], R], items: Sequence[T], /) -> list[R]:
        """Apply `work` to every item, perhaps concurrently; calls may nest.

        Every item is tried, and has ended, before the first exception is raised.
        """


class Observer(Protocol):
    """Logs and metrics. Never given payloads, keys or tokens."""

    def log(self, message: str, **fields: Any) -> None: ...

    def error(self, message: str, error: BaseException, **fields: Any) -> None:
        """Record a fault. A deployed stack omits the error's own text, which may hold a payload."""

    def context(self, **fields: Any) -> AbstractContextManager[object]:
        """Add fields to what is logged meanwhile, by a handler's own Powertools logger too."""

    def count(self, metric: str, type: str | None = None, value: float = 1) -> None: ...

    def flush(self) -> None:
        """Called at the end of each invocation."""
