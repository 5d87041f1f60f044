"""One invocation's side of the protocol: beginning, reporting, the job's flags and questions."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from taskmill import folders, protocol
from taskmill.bounds import clip
from taskmill.ports import Denied, IndexKey, Key, NoSuchFunction, Row, Unavailable, Unreachable
from taskmill.protocol import Answer, Envelope, Halt, Parent, Question, Report, Wait
from taskmill.sdk.errors import Cancelled, PermanentError
from taskmill.stack import SECOND, Stack
from taskmill.system import patiently, with_grace

T = TypeVar("T")

TRUSTED = SECOND * 3 // 4
"""How long a read of the job's flags holds. Nothing may begin 1 s after a cancel or a pause."""

FLAG_READS = 3

WAITING_SHARE = 0.1
"""Of the timeout, how long to try a throttled write while the task has spent no attempt.

Lambda's timeout would make a zombie of it, and after a begin the handler's code needs the rest.
"""

_encode = msgspec.json.Encoder().encode


class Attempt:
    def __init__(self, stack: Stack, envelope: Envelope, request_id: str) -> None:
        self.stack = stack
        self.envelope = envelope
        self.is_over = False
        """Its last report is written, or the table has refused one because the claim is void."""
        self.folder = folders.Folder(stack, envelope.folder)
        batch, loaded = stack.cache.pop(Attempt, (None, {}))
        is_same = batch == (envelope.folder, envelope.id)
        self.loaded: dict[tuple[str, str], Any] = loaded if is_same else {}
        """What its tasks, and this process's last chunk of their batch, have read of parents."""
        self.runs_one_by_one = False
        """It runs a chunk's items one after another, so that they can share what they read."""
        self._runner = stack.token(8)
        now = stack.clock.now()
        self.so_far = Report(began=now, at=now, request_id=request_id)
        self._allowed_at = -math.inf
        """When the flags that let its last task begin were read. A chunk asks for each item."""
        self._reports = 0
        self._row: Row | None = None
        self._lock = threading.RLock()
        """A handler's threads may heartbeat, and one must never write over the last report."""

    def begin(self) -> bool:
        """False if a duplicate of this event has begun the attempt, or the claim is void."""

        def write() -> bool:
            self.so_far = replace(self.so_far, began=self.stack.clock.now())
            return self._write(self._next(), moves_row=True)

        def take() -> bool:
            try:
                return patiently(self.stack.clock, write, self._patience)
            except Unreachable:
                # The monitor reaches the table, so it should count this as a false start.
                raise
            except Unavailable as cause:
                raise Wait(self._runner, 0).error(cause) from cause

        def read_flags() -> bool:
            with suppress(Unavailable, Denied):
                self._flags()
            return True

        # Side by side, so that `objection` has its answer ready without a further round trip.
        return all(self.stack.each(lambda call: call(), [take, read_flags]))

    def heartbeat(self) -> None:
        with self._lock:
            if self.is_over or self.is_stopped() or not self._write(self._next()):
                envelope = self.envelope
                raise Cancelled(f"Attempt {envelope.attempt} of {envelope.id} is no longer wanted.")

    def report(
        self, facts: Callable[[], dict[str, Any]], wait_seconds: float | None, *, is_last: bool
    ) -> None:
        """`facts` gives fields of the report. It may write a blob, so it too is tried again.

        With `wait_seconds`, the report would only say that the task waits for so long. If it
        cannot be written, Lambda's failure record then says that to the monitor.
        """
        with self._lock:
            if not self.is_over:
                fields = self._persist(facts, wait_seconds)
                self.so_far = replace(self.so_far, items=fields.get("items", self.so_far.items))
                # Made once, since a try that seems to fail may have landed and been read.
                numbered = self._next(**fields)
                self._persist(lambda: self._write(numbered, moves_row=is_last), wait_seconds)
            self.is_over |= is_last
        # Even after a refused report, as an earlier try of it may have landed.
        if is_last and self.stack.clock.now() >= self.envelope.reply_by:
            self._wake_scheduler({"looks": [{"key": self.envelope.row}]})

    def keep_loaded(self) -> None:
        """For the next chunk of this batch, if this process gets it."""
        if self.envelope.items is not None:
            self.stack.cache[Attempt] = (self.envelope.folder, self.envelope.id), self.loaded

    def reply(self) -> dict[str, Any] | None:
        """For a scheduler that waits for this call, and would otherwise have to read the row."""
        if not (self.envelope.reply_by and (row := self._row) and row.queue):
            return None
        written = protocol.Written(row.updated_at, row.body, row.claim, row.report, row.queue.at)
        return msgspec.structs.asdict(written)

    def tell_of_crash(self, error: Exception) -> None:
        """Lambda records no failure of a call, and the scheduler that made it may have hung up."""
        if self.envelope.reply_by:
            how = self.so_far.request_id, type(error).__name__, clip(str(error), 1000)
            crashed = protocol.Crashed(self.envelope.row, self.envelope.claim, *how)
            self._wake_scheduler({"crashed": crashed})

    @property
    def _patience(self) -> float:
        return WAITING_SHARE * self.envelope.timeout_seconds

    def _persist(self, write: Callable[[], T], wait_seconds: float | None) -> T:
        clock = self.stack.clock
        if wait_seconds is None:
            return with_grace(clock, lambda: patiently(clock, write), self._patience)
        try:
            return patiently(clock, write, self._patience)
        except Unavailable as cause:
            raise Wait(self._runner, wait_seconds).error(cause) from cause

    def _next(self, **fields: Any) -> tuple[str, str]:
        """The next report's claim and its text."""
        self._reports += 1
        report = replace(self.so_far, at=self.stack.clock.now(), **fields)
        claim = protocol.claim_of(self.envelope.claim, self._runner, self._reports)
        return claim, _encode(report).decode()

    def _write(self, numbered: tuple[str, str], *, moves_row: bool = False) -> bool:
        """`moves_row` has the monitor's next tick see the row, in case no wake-up follows."""
        envelope, place = self.envelope, None
        if moves_row:
            due = max(envelope.due, self.stack.clock.now() - envelope.tick)
            place = IndexKey(envelope.queue, due)
        self._row = self.stack.rows.report(envelope.row, *numbered, place)
        self.is_over |= self._row is None
        return self._row is not None

    def _wake_scheduler(self, event: dict[str, Any]) -> None:
        try:
            self.stack.invoker.invoke(self.envelope.scheduler, _encode(event))
        except (Unavailable, Denied, NoSuchFunction) as error:
            self.stack.observer.error("A wake-up was not sent; a tick will take over", error)

    def is_stopped(self) -> bool:
        return self._flags() == "stopped"

    def objection(self) -> Halt | None:
        """Why the handler's code must not be called now. Ask this last before calling it."""
        if 0 <= self.stack.clock.now() - self._allowed_at < TRUSTED:
            return None
        for _ in range(FLAG_READS):
            # What an attempt has started outside goes on through a pause, and so do its polls.
            halt = self._flags()
            if halt == "stopped" or (halt and self.envelope.call == "attempt"):
                # Forgotten, or this process would turn away the tasks of a resume that comes soon.
                self.stack.cache["flags"] = {}
                return "declined"
            # A reply that was slow to come is already too old.
            if self._knows_flags():
                reads = (self.stack.cache["flags"][it.row][0] for it in self.envelope.flags)
                self._allowed_at = min(reads, default=-math.inf)
                return None
            # All are read again side by side. Read in turn, each would outlast the one before it.
            self.stack.cache["flags"] = {}
        raise Unavailable("The table answers too slowly to tell whether the job was cancelled.")

    def _flags(self) -> Halt | None:
        flags, now, known = self.envelope.flags, self.stack.clock.now(), self._recent_flags()
        if missing := [it.row for it in flags if it.row not in known]:
            rows = self.stack.each(self.stack.rows.get, missing)
            for key, row in zip(missing, rows, strict=True):
                known[key] = (now, ((row and row.flag) or "").split())
            self.stack.cache["flags"] = known
        words = [known[it.row][1] for it in flags]
        if any(flag.stop in said for flag, said in zip(flags, words, strict=True)):
            return "stopped"
        return "declined" if any(protocol.PAUSE in said or not said for said in words) else None

    def _recent_flags(self) -> dict[Key, tuple[int, list[str]]]:
        """By job's row, since the tasks of many children share the flag of the job at their top."""
        return {
            key: (read_at, words)
            for key, (read_at, words) in self.stack.cache.get("flags", {}).items()
            if 0 <= self.stack.clock.now() - read_at < TRUSTED
        }

    def _knows_flags(self) -> bool:
        return self._recent_flags().keys() >= {it.row for it in self.envelope.flags}

    @cached_property
    def parents(self) -> dict[str, Parent]:
        known = self.envelope.parents
        if known is None:
            answers = self.ask(Question("parents", self.envelope.row))
            known = tuple(parent for answer in answers for parent in answer.parents)
        return {parent.step: parent for parent in known}

    def ask(self, question: Question) -> Iterator[Answer]:
        """The scheduler's answer, page by page."""
        while True:
            reply = self.stack.invoker.call(self.envelope.scheduler, _encode(question))
            answer = msgspec.json.decode(reply, type=Answer)
            if answer.refusal is not None:
                raise Denied(answer.refusal) if answer.is_denied else PermanentError(answer.refusal)
            yield answer
            if answer.cursor is None:
                return
            question = replace(question, cursor=answer.cursor)
