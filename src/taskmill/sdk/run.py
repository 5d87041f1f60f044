"""Calling a handler's function for each task of an envelope: a lone task, or a chunk's items."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from taskmill import bounds, folders
from taskmill.ports import Denied
from taskmill.protocol import UNSAID, Fault, Halt, Untouched
from taskmill.sdk import errors
from taskmill.sdk.attempt import Attempt
from taskmill.sdk.errors import Cancelled, InvalidResult, Miss
from taskmill.sdk.function import Function, was_returned
from taskmill.sdk.logs import Log
from taskmill.sdk.task import Deferred, Spawn, Task, Work
from taskmill.stack import micros
from taskmill.values import jsontext, write

if TYPE_CHECKING:
    from taskmill.sdk.chunk import ChunkReporter


class Spawned(NamedTuple):
    document: bytes


Outcome = bytes | Miss | Deferred | Spawned
"""How one attempt of one task ended. Bytes are its result."""


_untouched = functools.cache(Untouched.of)


class LoneReporter:
    """Reports the outcome of a task that has a row of its own."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._outcome: Outcome | None = None
        self._untouched = UNSAID
        envelope = attempt.envelope
        self.works = [Work(envelope.index, envelope.attempt, envelope.waits)]

    def inputs(self) -> Iterator[tuple[bytes, bytes]]:
        """For each work, its own input and what that is merged over."""
        folder, envelope = self._attempt.folder, self._attempt.envelope
        folder = folder._replace(path=envelope.input_folder or folder.path)
        yield folder.load(envelope.input), folder.load(envelope.shared)

    def note(
        self, work: Work, outcome: Outcome | None, began: int, ended: int, untouched: Untouched
    ) -> None:
        """An outcome of None is that of code which gave up because its job was stopped."""
        self._outcome, self._untouched = outcome, untouched

    def report_if_due(self, now: int) -> None:
        pass

    def finish(self, halt: Halt) -> None:
        outcome, wait = self._outcome, None
        if isinstance(outcome, Miss) and outcome.fault is None:
            wait = outcome.later
        said = {
            "key_unread": Untouched.KEY in self._untouched,
            "did_nothing": Untouched.SERVICE in self._untouched,
            "parents_unread": Untouched.PARENTS in self._untouched,
        }
        envelope = self._attempt.envelope
        is_first = envelope.attempt == 1 and envelope.call == "attempt" and envelope.key is None
        if is_first and envelope.index is None and said["key_unread"] and type(outcome) is bytes:
            # No retry asks what a step read if it never used its key, and a row is billed by size.
            del said["parents_unread"]
        self._attempt.report(
            lambda: self._facts(halt) | said, 0 if halt == "declined" else wait, is_last=True
        )

    def _facts(self, halt: Halt) -> dict[str, Any]:
        folder = self._attempt.folder
        match outcome := self._outcome:
            case bytes():
                return {"result": folder.save(outcome, folders.INLINE_RESULT)}
            case Spawned():
                document = folder.save(outcome.document, folders.INLINE_INPUT)
                return {"spawn": document}
            case Deferred():
                handle = None if outcome.handle is None else jsontext.dump(outcome.handle)
                return {
                    "waiting": outcome.seconds,
                    "poll": outcome.poll_seconds,
                    "handle": handle and folder.save(handle, folders.INLINE_INPUT),
                    "permanent": not outcome.retry,
                }
            case Miss(fault=None):
                return {"later": outcome.later}
            case Miss(fault=Fault() as fault):
                stored = folder.save_texts(fault)
                later = outcome.later or None
                return {"error": stored, "permanent": outcome.permanent, "later": later}
        return {"halt": halt}


class Run:
    def __init__(self, attempt: Attempt, function: Function, ends_at: int) -> None:
        """`ends_at` is when Lambda will end the invocation."""
        self._attempt = attempt
        self._function = function
        self._ends_at = ends_at
        self._observer, self._clock = attempt.stack.observer, attempt.stack.clock
        self._envelope = envelope = attempt.envelope
        self._about: dict[str, Any] = {
            "job_id": envelope.job_id,
            "task_id": envelope.id,
            "type": envelope.type,
            "attempt": envelope.attempt,
        }
        self._reporter: LoneReporter | ChunkReporter
        if envelope.items is None:
            self._reporter = LoneReporter(attempt)
        else:
            # Imported late: a handler that gets no chunk need not pay for it in a cold start.
            from taskmill.sdk import chunk

            self._reporter = chunk.ChunkReporter(attempt)
            attempt.runs_one_by_one = not function.is_bulk
        self._left = dict.fromkeys(self._reporter.works)
        self._logged: set[type] = set()
        self._successes = 0
        self._failures: dict[str, int] = {}
        """How many attempts have failed, by their error's code."""

    def run(self) -> None:
        try:
            self._reporter.finish(self._call_all())
        except Denied as denial:
            # This report needs no blob, so it may pass where the outcome did not.
            self._observer.error("An outcome was not stored", denial, **self._about)
            lost = {"error": errors.denied(denial), "halt": "lost"}
            self._attempt.report(lambda: lost, None, is_last=True)
        finally:
            if self._successes:
                self._observer.count("Succeeded", self._envelope.type, self._successes)
            if self._failures:
                self._observer.count("Failed", self._envelope.type, sum(self._failures.values()))
        self._attempt.keep_loaded()
        for code, tasks in self._failures.items():
            self._observer.log("Attempt failed", **self._about, code=code, tasks=tasks)

    def _call_all(self) -> Halt:
        attempt, clock, calls = self._attempt, self._clock, self._calls()
        call = self._call_in_bulk if self._function.is_bulk else self._call
        now = clock.now()
        allowed = self._ends_at - now
        # Lambda's timeout would lose what is unreported, so leave room for a slow item.
        needed = micros(self._envelope.timeout_seconds)
        if needed > allowed * 8 // 10:
            # That is most of the function's own timeout, as by default, and no second item fits.
            needed = allowed // 3
        last_start, has_begun = self._ends_at - allowed // 10, False
        while self._left:
            self._reporter.report_if_due(now)
            if attempt.is_over or (has_begun and clock.now() + needed > last_start):
                break
            try:
                tasks = next(calls)
                if tasks and (halt := attempt.objection()):
                    return halt
            except Exception as cause:
                # The inputs or the flags cannot be read, which holds for all the rest too.
                for work in list(self._left):
                    self._note(work, self._of_error(work, cause, None), clock.now())
                break
            began, has_begun = clock.now(), True
            if tasks and not call(tasks, began):
                return "stopped"
            now = clock.now()
            if 2 * (now - began) > needed:
                needed = 2 * (now - began)
        return "done"

    def _calls(self) -> Iterator[list[Task[Any]]]:
        """The tasks of each call: one at a time or, for a bulk handler, all at once."""
        tasks: list[Task[Any]] = []
        for work, (own, shared) in zip(self._reporter.works, self._reporter.inputs(), strict=True):
            text = own if shared == b"null" else _merged()(shared, own)
            try:
                input = self._function.load(self._envelope, text)
                tasks.append(Task(self._attempt, work, own, input))
            except Exception as error:
                self._note(work, self._of_error(work, error, None), self._clock.now())
            if not self._function.is_bulk:
                yield tasks
                tasks = []
        yield tasks

    def _call(self, tasks: Sequence[Task[Any]], began: int) -> bool:
        """False if the code gave up because its job was stopped."""
        [task], log = tasks, Log(self._envelope.keep_logs)
        try:
            with self._context(task.id, task.attempt), log:
                returned = self._function.call(task)
        except BaseException as error:
            returned = error
        outcome = self._outcome(task._work, returned, log)
        self._note(task._work, outcome, began, task)
        return outcome is not None

    def _call_in_bulk(self, tasks: Sequence[Task[Any]], began: int) -> bool:
        """As `_call`."""
        log, named = Log(self._envelope.keep_logs), tasks[0] if len(tasks) == 1 else self._envelope
        try:
            with self._context(named.id, named.attempt), log:
                returned = self._function.call_in_bulk(tasks)
        except BaseException as error:
            returned = [error] * len(tasks)
        # One error often stands for many tasks, and its traceback is slow to write.
        of_errors: dict[tuple[int, int], Outcome | None] = {}
        for task, value in zip(tasks, returned, strict=True):
            work = task._work
            if not isinstance(value, BaseException):
                outcome = self._outcome(work, value, log)
            elif (key := (id(value), work.waits)) in of_errors:
                outcome = of_errors[key]
            else:
                outcome = of_errors[key] = self._outcome(work, value, log)
            self._note(work, outcome, began, task)
        return None not in of_errors.values()

    def _context(self, task_id: str, attempt: int) -> AbstractContextManager[object]:
        """Has the lines that the handler's code logs name its task."""
        job_id, type = self._envelope.job_id, self._envelope.type
        return self._observer.context(job_id=job_id, task_id=task_id, type=type, attempt=attempt)

    def _outcome(self, work: Work, returned: Any, log: Log) -> Outcome | None:
        if isinstance(returned, BaseException):
            return self._of_error(work, returned, log)
        try:
            return _of_value(returned)
        except InvalidResult as error:
            return self._of_error(work, error, log)

    def _of_error(self, work: Work, error: BaseException, log: Log | None) -> Miss | None:
        if errors.ends_process(error):
            raise error
        if isinstance(errors.decisive(error), Cancelled) and self._attempt.is_stopped():
            return None
        miss = errors.miss(error, work.waits)
        if miss.fault is None:
            return miss
        # One line for each kind of error. A line for each item could cost more than running it.
        if miss.fault.code == "handler_error" and type(error) not in self._logged:
            self._logged.add(type(error))
            how = "returned an error" if was_returned(error) else "raised"
            about = self._about | {"task_id": work.task_id(self._envelope), "attempt": work.attempt}
            self._observer.error(f"The handler {how}", error, **about)
        return miss._replace(fault=replace(miss.fault, log=(log and log.text) or None))

    def _note(
        self, work: Work, outcome: Outcome | None, began: int, task: Task[Any] | None = None
    ) -> None:
        """With no `task`, the handler's code was never called."""
        del self._left[work]
        is_first_call = self._envelope.call == "attempt"
        did_nothing = task is None and is_first_call
        if isinstance(outcome, bytes):
            self._successes += 1
        elif isinstance(outcome, Miss):
            fault, did_nothing = outcome.fault, task is None or outcome.did_nothing
            if not is_first_call:
                # The first call may have acted. Only another system's refusal says that it has not.
                did_nothing &= bool(fault and fault.details)
            if fault:
                self._failures[fault.code] = self._failures.get(fault.code, 0) + 1
        # A step with no parents has nothing to say of them, which keeps its row smaller.
        has_parents = self._envelope.parents != ()
        untouched = _untouched(
            task is None or not task._has_read_key,
            did_nothing,
            has_parents and (task is None or not task._has_read_parents),
        )
        self._reporter.note(work, outcome, began, self._clock.now(), untouched)


def _of_value(value: Any) -> Outcome:
    """Raises `InvalidResult`."""
    if isinstance(value, Deferred):
        return value
    is_spawn = isinstance(value, Spawn)
    what, most = (
        ("job to spawn", bounds.BODY_BYTES) if is_spawn else ("result", bounds.RESULT_BYTES)
    )
    try:
        text = write(value.document if is_spawn else value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidResult(f"The {what} is not JSON: {error}") from None
    if len(text) > most:
        limit = most // bounds.MB
        raise InvalidResult(f"The {what} has {len(text):,} bytes, and the limit is {limit} MB.")
    return Spawned(text) if is_spawn else text


@functools.cache
def _merged() -> Callable[[bytes, bytes], bytes]:
    # Imported late, to spare a cold start: only the items of a batch with an input need it.
    from taskmill.values.slices import merged

    return merged
