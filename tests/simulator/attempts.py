"""Each task's attempts, as the world saw them: who ran, what the script did, and what killed it.

Races decide which of these facts ends an attempt. So the product may pick any ending that the facts
bear out, and the count kept here then says whether the task must end or run again.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from taskmill.model.base import Status
from taskmill.ports import Unavailable
from taskmill.stack import SECOND
from tests.simulator import observe
from tests.simulator.judge.outcomes import STOPS, Outcome

FALSE_STARTS = 5
DEFAULTS = {"max_attempts": 3, "on_zombie": "retry"}
"""As the manual gives them. No simulated step sets its own backoff."""


class Ending(NamedTuple):
    """A way for an attempt to end."""

    outcome: Outcome | None = None
    """None if the task only waits, which spends no attempt."""
    is_final: bool = False
    """Even if attempts remain."""
    not_before: int = 0
    spawned: dict | None = None


@dataclass(eq=False)
class Claim:
    """Of a task, or of a chunk, whose items share it."""

    heard_at: int
    """No later than its last sign of life."""
    runner: object = None
    """The invocation that began it: the first of its handler's to write the task."""
    deaths: set = field(default_factory=set)
    """The request ids of its invocations that failed, other than while they only waited."""
    deaths_reported: int = 0
    is_sent: bool = False
    is_written_off: bool = False
    """An undo has begun, on the ground that no event of it was ever sent."""
    items: dict = field(default_factory=dict)
    """Of a chunk: the attempt of each item that it took, by id."""


@dataclass
class Attempt:
    claim: Claim
    number: int
    endings: list = field(default_factory=list)
    """Those that its code or a callback asked for."""
    deferring: tuple | None = None
    """For how many seconds its code asked to wait for a callback, and when."""
    deferred: float | None = None
    """Those seconds, once the runner has written them."""
    code_started: bool = False
    act: str | None = None
    """Of a plain Lambda: what its first run of the attempt drew."""
    url: str | None = None
    """The callback URL that its code was given."""
    code_ended_at: int | None = None
    only_waits: bool = False
    is_heard: bool = False
    """Its handler's report of a result was written."""

    @property
    def has_worked(self):
        """Its script did something that counts as an attempt."""
        return self.code_started and not self.only_waits


@dataclass
class Course:
    attempts: dict = field(default_factory=dict)
    """By the number of the claim."""
    last: Attempt | None = None
    options: dict = field(default_factory=dict)
    """Its step's, over its type's."""
    ended: int = 0
    spent: int = 0
    not_before: int = 0

    @property
    def is_at_most_once(self):
        return self.options["max_attempts"] == 1 or self.options["on_zombie"] == "fail"


class Attempts:
    def __init__(self, world):
        self._world = world
        self.courses = defaultdict(Course)
        self._run_by = defaultdict(list)
        """By invocation: the attempts whose code it started."""
        self._answers = defaultdict(list)
        """By `_work`: the attempt for which a service has sent each answer."""

    def of(self, task_id, number):
        return self.courses[task_id].attempts[number]

    def _has_worked(self, invocation):
        return any(it.has_worked for it in self._run_by.get(invocation, ()))

    # What the scripts tell.

    def started(self, task_id, number):
        attempt = self.of(task_id, number)
        attempt.code_started = True
        self._run_by[self._world.loop.process].append(attempt)

    def code_ended(self, task_id, number):
        self.of(task_id, number).code_ended_at = self._world.loop.now

    def beat(self, task_id, number, asked_at):
        self.of(task_id, number).claim.heard_at = asked_at

    def defers(self, task_id, number, seconds):
        self.of(task_id, number).deferring = (seconds, self._world.loop.now)

    def answered(self, task_id, number):
        """A callback URL lasts as long as its key, so the answer may end a later attempt."""
        self._answers[self._work(task_id)].append(self.of(task_id, number))

    def _work(self, task_id):
        """What a task has in common with those that stand for it in retries."""
        checks = self._world.checks
        task = checks.tasks[task_id]
        first = checks.graphs[checks.tops[task.job_ref].ref].first
        return first, checks.is_undo(task_id), task.step.partition(" (")[0]

    def succeeds(self, task_id, number, result):
        self.of(task_id, number).endings.append(Ending(Outcome(None, result), is_final=True))

    def finds_nothing(self, task_id, number):
        """An undo returns null for a task that has no result."""
        self.of(task_id, number).endings.append(Ending(Outcome("unknown"), is_final=True))

    def fails(self, task_id, number, type, *, for_good):
        outcome = Outcome("handler_error", type=type)
        self.of(task_id, number).endings.append(Ending(outcome, for_good))

    def spawns(self, task_id, number, document):
        self.of(task_id, number).endings.append(Ending(spawned=document))

    def waits(self, task_id, number, seconds):
        self.of(task_id, number).only_waits = True
        not_before = self._world.loop.now + seconds * SECOND
        self.of(task_id, number).endings.append(Ending(not_before=not_before))

    # What Lambda tells.

    def sent(self, task_id, number):
        claim = self.of(task_id, number).claim
        self._world.require(not claim.is_written_off, f"{task_id} is sent after its undo began")
        claim.is_sent = True

    def invoked(self, invocation):
        record = invocation.event
        if about := observe.dispatched(record.get("requestPayload", {})):
            claim = self.of(*about).claim
            claim.deaths_reported += record["requestContext"]["requestId"] in claim.deaths

    def failed(self, invocation):
        if (about := observe.dispatched(invocation.event)) is None:
            return
        checks = self._world.checks
        waited = isinstance(invocation.error, Unavailable) and not self._has_worked(invocation)
        # In a job that is stopped, it may have been about to end the task in any case.
        if not waited or checks.stops(checks.jobs[checks.tasks[about[0]].job_ref]):
            self.of(*about).claim.deaths.add(invocation.request_id)

    # What the product writes.

    def claimed(self, task, step, chunk=None):
        """`step` is its part of the document. An item in a `chunk` shares that one's claim."""
        world, course = self._world, self.courses[task.id]
        function = world.lambdas.functions[task.type]
        course.options = DEFAULTS | {"timeout_seconds": function.timeout_seconds}
        course.options |= world.defaults[task.type] | step
        claim = self.courses[chunk.id].last.claim if chunk else Claim(world.loop.process.started)
        attempt = Attempt(claim, task.attempt)
        if not chunk and (withdrawn := course.attempts.get(task.attempt)):
            # An event of the claim that was taken back may still be about, and counts for this one.
            claim.deaths = withdrawn.claim.deaths
            attempt = replace(withdrawn, claim=claim)
        course.last = course.attempts[(chunk or task).attempt] = attempt
        if chunk:
            claim.items[task.id] = course.last
        world.require(task.attempt == course.ended + 1, f"{task.id} misnumbers its attempts")
        world.require(world.latest >= course.not_before, f"{task.id} ran again too soon")

    def withdrawn(self, task):
        """A plain Lambda may have got a dispatch that seemed to fail, and runs twice as any may."""
        course = self.courses[task.id]
        attempts = (course.last, *course.last.claim.items.values())
        has_run = course.options["protocol"] != "plain" and any(it.code_started for it in attempts)
        self._world.require(not has_run, f"{task.id} has run, and its attempt is not counted")

    def continued(self, task):
        writer, attempt = self._world.loop.process, self.of(task.id, task.attempt)
        if observe.dispatched(writer.event) != (task.id, task.attempt):
            return
        if (claim := attempt.claim).runner is None:
            claim.runner, claim.heard_at = writer, writer.started
        elif attempt.deferring:
            attempt.deferred, claim.heard_at = attempt.deferring

    def concluded(self, task, run):
        """The task's outcome; None if it must run again, or has spawned. It also informs `run`."""
        world, course = self._world, self.courses[task.id]
        attempt, options = course.last, course.options
        course.ended += 1
        if task.code in STOPS:
            run.may_have_acted |= options["protocol"] == "plain" or bool(attempt.claim.runner)
            run.stopped_attempt = attempt
            return Outcome(task.code)
        if task.waits_for_child:
            run.spawned = next((it.spawned for it in attempt.endings if it.spawned), None)
            world.require(run.spawned, f"{task.id} waits for a child, and has not spawned")
            return None
        shown = self._shown(task)
        fits = [it for it in self._endings(task, course) if it.outcome == shown and not it.spawned]
        # Two answers may give the same error, and only one of them ask for another attempt.
        ending = min(fits, key=lambda it: it.is_final != task.status.final, default=None)
        if ending is None:
            what = shown or "waiting"
            world.fail(f"nothing that befell attempt {task.attempt} of {task.id} ends it as {what}")
            return None
        course.spent += shown is not None
        run.has_failed |= task.code is not None
        run.may_have_acted |= task.error_type not in ("PermanentError", "Rejected", "Declined")
        if task.code == "zombie":
            run.has_acted, run.has_read_parents = True, run.has_read_parents or None
        is_final = ending.is_final or course.spent >= options["max_attempts"]
        is_final |= shown is not None and shown.type in options.get("no_retry_on", ())
        world.require(
            task.status is (shown.status if is_final else Status.INIT),
            f"{task.id} is {task.status} with {course.spent} of its attempts spent",
        )
        course.not_before = ending.not_before
        if shown:
            backoff = min(2 ** (course.spent - 1), 240)
            course.not_before = world.loop.process.started + backoff * SECOND
        return shown if is_final else None

    def answered_between(self, task):
        """The end that a callback has given a task which was waiting for its next attempt."""
        sent = [
            it.outcome for one in self._answers.get(self._work(task.id), ()) for it in one.endings
        ]
        return self._shown(task) if sent and self._shown(task) in sent else None

    def _shown(self, task):
        if task.status is Status.SUCCESS:
            return Outcome(None, self._world.look(observe.result, task))
        return Outcome(task.code, type=task.error_type) if task.code else None

    def _endings(self, task, course):
        world, attempt, options = self._world, course.last, course.options
        claim, runner = attempt.claim, attempt.claim.runner
        yield from attempt.endings
        for earlier in self._answers.get(self._work(task.id), ()):
            if attempt.url in (earlier.url, None):
                yield from earlier.endings
        if runner and runner in world.hindered and not attempt.has_worked:
            yield Ending()
        # Only a death alone spends an attempt, unless the item must not run again.
        if len(claim.items) <= 1 or course.is_at_most_once:
            for type in self.zombie_types(task):
                yield Ending(Outcome("zombie", type=type), options["on_zombie"] == "fail")
        if task.type not in world.lambdas.registered:
            yield Ending(Outcome("undeliverable"), is_final=True)
        if runner is None and claim.deaths_reported >= FALSE_STARTS:
            yield Ending(Outcome("undeliverable"))

    def zombie_types(self, task):
        """The types of error with which its last attempt may be called a zombie."""
        course = self.courses[task.id]
        claim, is_overdue = course.last.claim, self._is_overdue(course)
        if course.options["protocol"] == "plain":
            is_silent, has_died = is_overdue, bool(claim.deaths)
        elif claim.runner is None:
            return []
        elif course.last.deferred:
            is_silent, has_died = is_overdue, False
        else:
            # A handler that returned has reported, so its silence is no excuse.
            is_silent = is_overdue and not claim.runner.returned
            has_died = claim.runner.request_id in claim.deaths
        # The manual names no type for a death.
        return ["Timeout"] * is_silent + [task.error_type] * has_died

    def _is_overdue(self, course):
        allowed = course.last.deferred or course.options["timeout_seconds"]
        return self._world.latest - course.last.claim.heard_at >= allowed * SECOND

    def is_over(self, task_id):
        """Whether its last attempt has reported or timed out, or can no longer begin."""
        course = self.courses[task_id]
        attempt = course.last
        if attempt.code_ended_at or attempt.only_waits or self._is_overdue(course):
            return True
        if course.options["protocol"] == "plain":
            attempt.claim.is_written_off = not attempt.claim.is_sent
            return bool(attempt.claim.deaths) or attempt.claim.is_written_off
        return not attempt.code_started or attempt.claim.runner.seconds is not None
