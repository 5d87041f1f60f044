"""What is promised of events, locks and debouncing, judged by what users sent and were told."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from taskmill.stack import SECOND
from tests.simulator import observe, turns
from tests.simulator.judge.outcomes import STOPS, Outcome
from tests.simulator.judge.references import same

REPAIR = 3600 * SECOND
"""No run's faults last this long, so an event that is still not handed out was missed."""


@dataclass
class Sent:
    """The times of the requests for one event, and of their replies."""

    data: object
    asked_at: int
    confirmed_at: float = inf
    delete_asked_at: float = inf
    deleted_at: float = inf
    may_be_back: bool = False
    """A request that had timed out was still on its way when the event was deleted."""


class EventChecks:
    def __init__(self, world):
        self._world = world
        self.sent = defaultdict(list)
        """By namespace and key."""
        self._had_turn_at = {}
        self._waited_at = {}

    def written(self, graph, task):
        """Returns how the task should have ended, if it has."""
        world, checks, now = self._world, self._world.checks, self._world.loop.now
        if task.is_kept or not (task.attempt or task.id in self._had_turn_at):
            return Outcome(task.code) if task.code in STOPS else None
        if task.id not in self._had_turn_at:
            self._had_turn_at[task.id] = now
            run = graph.run(task.step, task.index)
            run.task_id = task.id
            run.begin()
            turns.check(world, task)
            checks.waits.started(checks.tops[task.job_ref])
        if task.is_running:
            self._waited_at.setdefault(task.id, now)
        if not task.status.final or task.code in STOPS:
            return task.code and Outcome(task.code)
        namespace = checks.documents[checks.tops[task.job_ref].name].get("namespace")
        sent = self.sent[namespace, str(graph.input_of(task.step, task.index)["key"])]
        turn, waited = self._had_turn_at[task.id], self._waited_at.get(task.id, inf)
        owed = [it for it in sent if it.delete_asked_at == inf or waited < it.delete_asked_at]
        owed = [it for it in owed if it.deleted_at > turn]
        is_late = any(max(it.confirmed_at, turn) + REPAIR < now for it in owed)
        world.require(not is_late, f"{task.id} missed its event")
        if task.code:
            timeout = graph.steps[task.step].get("timeout_seconds", 7 * 86_400) * SECOND
            world.require(world.latest + SECOND * 200 >= turn + timeout, f"{task.id} gave up early")
            return Outcome("timed_out", type="Timeout")
        data = world.look(observe.result, task)
        is_sent = any(same(data, it.data) for it in sent if it.deleted_at > turn or it.may_be_back)
        world.require(is_sent, f"{task.id} got {data}, which is not its event's data")
        return Outcome(result=data)


class JobWaitChecks:
    def __init__(self, world):
        self._world = world
        self.asked_at = {}
        self.confirmed_at = {}
        """Both by the job's name."""
        self._begun = set()
        self._running = {}
        """By attempt: the top-level job whose code runs, and the process that runs it."""
        self._timed_at = {}

    def _document(self, job):
        return self._world.checks.documents[job.name]

    def _sharing(self, job, name_in):
        """The other top-level jobs whose documents give the same name in the same namespace."""
        checks = self._world.checks

        def name(it):
            return self._document(it).get("namespace"), name_in(self._document(it))

        tops = (it for it in checks.jobs.values() if checks.tops[it.ref].ref == it.ref)
        tops = (it for it in tops if not (it.undoes or it.parent_task) and it.ref != job.ref)
        return [it for it in tops if name(it) == name(job)] if name(job)[1] else []

    def _rivals(self, job):
        return self._sharing(job, lambda it: it.get("lock"))

    def _burst(self, job):
        found = self._sharing(job, lambda it: it.get("debounce", {}).get("key"))
        return [] if job.retry_of else [it for it in found if not it.retry_of]

    def _came_before(self, first, second):
        """The reply for one had come before the other was submitted, and nothing went wrong."""
        is_plain = self._world.is_faultless and not (first.retry_of or second.retry_of)
        return is_plain and self.confirmed_at.get(first.name, inf) < self.asked_at.get(
            second.name, 0
        )

    def written(self, old, new):
        require = self._world.require
        if new.run_at:
            self._timed_at.setdefault(new.ref, self._world.loop.now)
        if new.replaced_by and not (old and old.replaced_by):
            self._world.checks.cancel_asked.add(new.id)
            newer = [it for it in self._burst(new) if it.id == new.replaced_by]
            require(newer and _is_newer(newer[0], new), f"no newer job has replaced job {new.id}")
            require(new.ref not in self._begun, f"job {new.id} was replaced after it had begun")
            is_in_time = not (newer and new.run_at) or newer[0].created_at < new.run_at
            require(is_in_time, f"job {new.id} was replaced after its time had come")

    def started(self, job):
        """A task of this top-level job's tree is claimed."""
        world, job = self._world, self._world.checks.jobs[job.ref]
        world.require(not job.replaced_by, f"job {job.id} runs although it was replaced")
        if job.ref in self._begun or job.status.final:
            return
        self._begun.add(job.ref)
        for other in self._rivals(job):
            is_open = not other.status.final
            world.require(
                not (is_open and other.ref in self._begun), f"{job.id} overlaps {other.id}"
            )
            was_ready = not self._document(other).keys() & {"debounce", "delay_seconds"}
            is_passed = is_open and was_ready and not other.is_stopped
            is_passed = is_passed and self._came_before(other, job)
            world.require(not is_passed, f"job {job.id} took the lock before {other.id}")
        if "debounce" in self._document(job) and not job.retry_of:
            self._debounced(job, self._document(job)["debounce"])

    def _debounced(self, job, debounce):
        world, others = self._world, self._burst(job)
        burst = [job]
        for later in burst:
            burst += [it for it in others if it.replaced_by == later.id]
        since = min(it.created_at for it in burst)
        due = min(
            job.created_at + debounce["seconds"] * SECOND,
            since + debounce.get("max_seconds", inf) * SECOND,
        )
        world.require(world.latest >= due, f"job {job.id} began before its time")
        in_order = sorted([job, *others], key=lambda it: it.created_at)
        if all(map(self._came_before, in_order, in_order[1:])):
            world.require(job.run_at <= due + 1, f"job {job.id} was put off for too long")
        skew = 2 * world.faults.skew_seconds * SECOND
        for other in others:
            came = max(self._timed_at.get(other.ref, inf) + skew, other.created_at)
            is_stale = _is_newer(other, job) and came < due
            world.require(not is_stale, f"job {job.id} runs although {other.id} is newer")

    def code_started(self, job, attempt):
        rivals = {it.ref for it in self._rivals(job)}
        for ref, process in self._running.values():
            is_beside = ref in rivals and not process.dead
            self._world.require(not is_beside, f"{attempt} runs beside code of {ref}")
        self._running[attempt] = job.ref, self._world.loop.process

    def code_ended(self, attempt):
        self._running.pop(attempt, None)


def _is_newer(job, other):
    return (job.created_at, job.id) > (other.created_at, other.id)
