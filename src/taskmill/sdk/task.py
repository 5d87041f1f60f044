"""What a handler is given."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, NoReturn

from msgspec import Struct
from msgspec.structs import asdict

from taskmill import protocol
from taskmill.ports import Submitter
from taskmill.protocol import Envelope, Parent, Question
from taskmill.sdk.attempt import Attempt
from taskmill.sdk.errors import InvalidResult, PermanentError, duration
from taskmill.values import jsontext, write

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Input = TypeVar("Input", default=Any)
else:
    from typing import TypeVar

    Input = TypeVar("Input")


HANDLE_BYTES = 256 * 1024

LENT_BYTES = 8 * 1024
"""Parsing a larger result for each item of a chunk would take longer than the item's other work."""
ERROR_BYTES = 100
"""What an item's error is taken to weigh."""


class Deferred(NamedTuple):
    seconds: float | None
    """None if it polls for as long as its step may take."""
    handle: Any = None
    poll_seconds: float | None = None
    retry: bool = True


class Spawn(NamedTuple):
    document: Any


class Work(Struct, frozen=True, gc=False):
    """One of the tasks that an envelope asks for. The fields are as in `Envelope`."""

    index: int | None
    attempt: int
    waits: int

    def task_id(self, envelope: Envelope) -> str:
        return envelope.id if envelope.items is None else f"{envelope.id}-{self.index}"


class Task(Generic[Input]):
    """One attempt of one task. Annotate it as `Task[Model]` to have its input checked."""

    _endings: tuple[Deferred | Spawn, ...] = ()
    """What `defer` and `spawn` have given, none of which the function may drop."""
    _has_read_key = False
    _has_read_parents = False

    def __init__(self, attempt: Attempt, work: Work, own_input: bytes, input: Input) -> None:
        envelope = attempt.envelope
        self._attempt = attempt
        self._work = work
        self._own_input = own_input
        self.id = work.task_id(envelope)
        self.job_id = envelope.job_id
        self.step = envelope.step
        self.namespace = envelope.namespace
        """That of its job."""
        self.index = work.index
        """The item's position, or None outside a batch."""
        self.attempt = work.attempt
        """Starts at 1."""
        self.input = input
        self.timeout_seconds = envelope.timeout_seconds
        """The longest silence before this attempt is a zombie."""

    @cached_property
    def idempotency_key(self) -> str:
        """The same across attempts and job retries: hand it to services that must act once."""
        envelope, index = self._attempt.envelope, self._work.index
        self._has_read_key = True
        if index is None:
            return envelope.key or protocol.idempotency_key(envelope.key_stem, "")
        key, stem = envelope.key, envelope.key_stem
        if (items := envelope.items) is not None:
            key, stem = items.keys.get(index - items.first), f"{stem}-{index}"
        return key or protocol.idempotency_key(stem, self._own_input.decode())

    @cached_property
    def handle(self) -> Any:
        """The last that was given to `defer`, in this attempt or an earlier one. Else None."""
        return jsontext.read(self._attempt.folder.load(self._attempt.envelope.handle))

    @property
    def failures(self) -> int:
        """How many of its attempts have failed so far."""
        if self._attempt.envelope.items is None:
            return self._attempt.envelope.failures
        return self._work.attempt - 1 - self._work.waits

    @property
    def step_max_attempts(self) -> int | None:
        """The `max_attempts` that its step gives, if that gives any."""
        return self._attempt.envelope.step_max_attempts

    @property
    def submitter(self) -> Submitter:
        return Submitter(self.namespace, self._attempt.envelope.is_keyless)

    @cached_property
    def results(self) -> Mapping[str, Any]:
        """The result of each step before this one that has one. Loaded on use."""
        self._has_read_parents = True
        return _ByStep(self._attempt, lambda it: it.result is not None or it.has_list, _result)

    @property
    def errors(self) -> Mapping[str, dict[str, Any]]:
        """The `code`, `message` and `type` of each step before this one that did not succeed."""
        self._has_read_parents = True
        return {name: asdict(it.error) for name, it in self._attempt.parents.items() if it.error}

    @cached_property
    def item_errors(self) -> Mapping[str, Mapping[int, dict[str, Any]]]:
        """For each batch before this step, its failed items' errors by index. Loaded on use."""
        self._has_read_parents = True
        return _ByStep(self._attempt, lambda it: it.failed_items is not None, _item_errors)

    @property
    def scheduled_for(self) -> datetime | None:
        """The time, in UTC, that a schedule made its job for. It stays in children and retries."""
        if (at := self._attempt.envelope.scheduled_for) is None:
            return None
        return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=at)

    @property
    def callback_url(self) -> str:
        """Anyone who has it can end this task. It lasts until it is answered or times out."""
        return self._attempt.envelope.callback_url or _needs_own_row("callback_url")

    def heartbeat(self) -> None:
        """Restart the timeout. Raises `Cancelled` if this attempt is no longer wanted."""
        self._attempt.heartbeat()

    def defer(
        self,
        timeout_seconds: float | None = None,
        *,
        handle: Any = None,
        poll_seconds: float | None = None,
        retry: bool = True,
    ) -> Deferred:
        """Return this from the handler to leave the task open until `callback_url` is called.

        `handle` is JSON to keep as `task.handle`. With `poll_seconds`, the handler is called again
        after that time, in the same attempt, and the timeout counts from the attempt's start.
        Without `retry`, no attempt follows that timeout.
        """
        envelope = self._attempt.envelope
        if envelope.items is not None:
            _needs_own_row("defer")
        if timeout_seconds is None and poll_seconds is None:
            timeout_seconds = envelope.wait_seconds
        seconds, poll = (
            None if it is None else duration(it) for it in (timeout_seconds, poll_seconds)
        )
        deferred = Deferred(seconds, _as_json(handle), poll, retry)
        self._endings += (deferred,)
        return deferred

    def spawn(self, job: Mapping[str, Any]) -> Spawn:
        """Return this from the handler to run a job as this task's child, and end as that does."""
        if self._attempt.envelope.items is not None:
            _needs_own_row("spawn")
        spawn = Spawn(job)
        self._endings += (spawn,)
        return spawn

    def __repr__(self) -> str:
        return f"<Task {self.id}, attempt {self.attempt}>"


def _as_json(handle: Any) -> Any:
    try:
        text = write(handle)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidResult(f"The handle is not JSON: {error}") from None
    if len(text) > HANDLE_BYTES:
        raise InvalidResult(f"The handle has {len(text):,} bytes, and the limit is 256 KB.")
    return jsontext.read(text)


def _needs_own_row(name: str) -> NoReturn:
    raise PermanentError(
        f"task.{name} cannot be used in a chunk, whose items end within their invocation. "
        "Give this step chunk_size: 1."
    )


def _result(attempt: Attempt, parent: Parent) -> Any:
    """The items of a chunk share one read, and none sees what another does to the value."""
    envelope = attempt.envelope
    if (text := attempt.loaded.get(("result", parent.step))) is None:
        if parent.has_list:
            answers = attempt.ask(Question("results", envelope.row, parent.ordinal))
            pages = (attempt.folder.load_many(it.results) for it in answers)
            text = b"[%s]" % b",".join(b",".join(page) for page in pages if page)
        else:
            text = attempt.folder.load(parent.result)
        if envelope.items is not None:
            attempt.loaded["result", parent.step] = text
    return _lent(attempt, f"result {parent.step}", len(text), lambda: jsontext.read(text))


def _item_errors(attempt: Attempt, parent: Parent) -> Any:
    if (found := attempt.loaded.get(("item_errors", parent.step))) is None:
        question = Question("item_errors", attempt.envelope.row, parent.ordinal)
        answers = attempt.ask(question) if parent.failed_items else ()
        found = {index: it for answer in answers for index, it in answer.item_errors.items()}
        attempt.loaded["item_errors", parent.step] = found

    def read() -> Any:
        return {index: asdict(failure) for index, failure in found.items()}

    return _lent(attempt, f"item_errors {parent.step}", ERROR_BYTES * len(found), read)


def _lent(attempt: Attempt, name: str, size: int, read: Callable[[], Any]) -> Any:
    if attempt.envelope.items is None or size <= LENT_BYTES:
        return read()
    if ("loan", name) not in attempt.loaded:
        # Imported late: few handlers read a large value in a chunk.
        from taskmill.sdk.lending import Loan

        attempt.loaded["loan", name] = Loan(read)
    return attempt.loaded["loan", name].take(is_alone=attempt.runs_one_by_one)


class _ByStep(Mapping[str, Any]):
    """Something of each step before the task that has it, loaded when it is first asked for."""

    def __init__(
        self,
        attempt: Attempt,
        has_it: Callable[[Parent], bool],
        load: Callable[[Attempt, Parent], Any],
    ) -> None:
        self._attempt = attempt
        self._has_it = has_it
        self._load = load
        self._loaded: dict[str, Any] = {}

    @cached_property
    def _steps(self) -> dict[str, Parent]:
        return {name: it for name, it in self._attempt.parents.items() if self._has_it(it)}

    def __getitem__(self, name: str) -> Any:
        if name not in self._loaded:
            self._loaded[name] = self._load(self._attempt, self._steps[name])
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._steps

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return f"<of the steps {list(self)}>"
