"""Deadlines, `fail_fast` and workflows, judged from the submitted document.

Which steps these features reach depends on races, so this judge holds each end to what may have
caused it, where `Checks` works out the one right end. It stands in for `Checks` in its world.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from taskmill import PermanentError, RetryLater
from taskmill.model.base import Status
from taskmill.sdk.handler import Handler
from taskmill.stack import SECOND
from tests.simulator import observe, scripts

LONG = 100_000
"""The seconds of a wait that must be cut short. No fault holds anything up for half as long."""


@dataclass
class Graph:
    job: observe.Job
    document: dict
    fails_fast: bool
    holder: observe.Task | None
    rows: dict = field(default_factory=dict)
    """By step."""
    doomed_at: int | None = None
    failed_items: dict = field(default_factory=lambda: defaultdict(dict))
    """By batch and member: how many."""
    batches_doomed_at: dict = field(default_factory=dict)
    first_claim_at: int | None = None

    @property
    def steps(self):
        return self.document["steps"]

    def only_after_failure(self, name):
        step = self.steps[name]
        when = step.get("when", "success")
        follows = any(map(self.only_after_failure, step.get("after", ())))
        return when == "failure" or (when == "success" and follows)

    def cleans_up(self, name):
        return self.steps[name].get("when") == "always" or self.only_after_failure(name)

    def step_fails_fast(self, name):
        step = self.steps[name]
        inherits = self.fails_fast and not (step.get("optional") or self.cleans_up(name))
        return step.get("fail_fast", inherits)


class EarlyChecks:
    def __init__(self, world, document, workflows):
        """`workflows` has each name's document as it was when the job was submitted."""
        self._world, self._require = world, world.require
        self._document, self._workflows = document, workflows
        self.graphs, self.tasks, self.jobs = {}, {}, {}
        self._in_code, self._acted, self._undone = {}, set(), set()
        self.may_be_cancelled = False
        self._may_overlook = False
        """If its wake-up is lost, a chunk's failures are seen only when its backoff is over."""
        world.judge_by(self._written)
        world.deploy(Handler("work", self._work, {}))
        world.deploy(Handler("limited", self._work, {}), max_concurrency=1)
        world.deploy(Handler("undo", self._undo, {}))

    def _work(self, task):
        self._in_code[task.id] = self._world.loop.process
        try:
            self._world.sleep(task.input.get("seconds", 0))
        finally:
            self._in_code.pop(task.id, None)
        match task.input.get("act"):
            case "refuse":
                raise PermanentError(task.id)
            case "raise":
                raise scripts.Scripted
            case "later" if task.attempt == 1:
                raise RetryLater(LONG)
            case "defer":
                return task.defer(LONG)
        return {"id": task.id}

    def _undo(self, task):
        self._world.sleep(30)
        self._undone.add((task.input["result"] or {}).get("id"))

    @property
    def _lag(self):
        """How long the product may take to act."""
        return (3 if self._world.is_faultless else LONG // 2) * SECOND

    def _written(self, key, old_row, new_row):
        match new := observe.row(new_row):
            case observe.Job():
                self._job(new)
            case observe.Task():
                self._world.note("   wrote", observe.Summary(new_row))
                old, self.tasks[new.id] = self.tasks.get(new.id), new
                if old and old.status.final:
                    self._require(new.status is old.status, f"{new.id} changed after it was final")
                elif graph := self.graphs.get(new.job_ref):
                    self._task(graph, old, new)

    def _job(self, job):
        self.jobs[job.ref] = job
        if graph := self.graphs.get(job.ref):
            if job.is_stopped and not graph.job.is_stopped:
                self._stopped(graph)
            graph.job = job
        elif job.parent_task:
            holder = self.tasks[job.parent_task]
            above = self.graphs[holder.job_ref]
            step = above.steps[holder.step]
            document = self._workflows.get(step.get("workflow"), {}) | step
            is_fast = above.step_fails_fast(holder.step) or document.get("fail_fast", False)
            self.graphs[job.ref] = Graph(job, document, is_fast, holder)
        elif not job.undoes:
            self.graphs[job.ref] = Graph(job, self._document, "fail_fast" in self._document, None)

    def _stopped(self, graph):
        """If nothing above it has stopped, a nested graph has passed its own deadline."""
        holder, has_deadline = graph.holder, "deadline_seconds" in graph.document
        if graph.fails_fast and has_deadline and holder and holder.index is None:
            above = self.graphs[holder.job_ref]
            if not above.job.is_stopped:
                self._lost(above, holder.step)

    def _task(self, graph, old, new):
        now, name = self._world.loop.now, new.step
        if name not in graph.steps:
            self._world.fail(f"{new.id} is of another version of its workflow")
            return
        if new.index is None:
            graph.rows[name] = new
        if new.attempt > (old.attempt if old else 0) and not new.is_kept:
            self._claimed(graph, new)
        # A chunk's failures count as soon as an invocation has ended.
        step, is_counted = graph.steps[name], not new.is_running
        if new.index is not None and "items" in step and is_counted and not new.is_kept:
            items = self._world.look(observe.items_in, new) if new.is_chunk else [new]
            failed = graph.failed_items[name]
            failed[new.index] = sum(it.status is Status.FAILURE and not it.is_kept for it in items)
            if sum(failed.values()) > _tolerated(step) and graph.step_fails_fast(name):
                graph.batches_doomed_at.setdefault(name, now)
            if failed[new.index] and not (new.status.final or self._world.is_faultless):
                self._may_overlook |= graph.step_fails_fast(name)
        if new.status.final and not new.is_kept:
            self._ended(graph, new)
        is_lost = name in graph.batches_doomed_at or (
            new.index is None and new.status is Status.FAILURE
        )
        if is_lost:
            self._lost(graph, name)

    def _lost(self, graph, name):
        """The step can no longer succeed."""
        if graph.fails_fast and not graph.steps[name].get("optional"):
            graph.doomed_at = graph.doomed_at or self._world.loop.now
            if graph.holder and graph.holder.index is None:
                self._lost(self.graphs[graph.holder.job_ref], graph.holder.step)

    def _called_off_since(self, graph, task):
        """When the first failure came that reaches the task, at any level."""
        times = [graph.batches_doomed_at.get(task.step)]
        if not graph.cleans_up(task.step):
            times += [graph.doomed_at, self._holder_called_off_since(graph)]
        return min(filter(None, times), default=None)

    def _holder_called_off_since(self, graph):
        holder = graph.holder
        return holder and self._called_off_since(self.graphs[holder.job_ref], holder)

    def _levels(self, graph):
        yield graph
        if graph.holder:
            yield from self._levels(self.graphs[graph.holder.job_ref])

    def _in_time(self, graph, task, what):
        now, since = self._world.loop.now, self._called_off_since(graph, task)
        is_late = since and now > since + self._lag and not self._may_overlook
        self._require(not is_late, f"{task.id} {what} after a failure")
        for level in self._levels(graph):
            if (seconds := level.document.get("deadline_seconds")) and level.first_claim_at:
                is_late = now > level.first_claim_at + seconds * SECOND + self._lag
                self._require(not is_late, f"{task.id} {what} after a deadline")

    def _claimed(self, graph, task):
        graph.first_claim_at = graph.first_claim_at or self._world.loop.now
        # An item's first claim is also its insert, after which its batch's stop is read.
        if task.index is None or task.attempt > 1:
            self._in_time(graph, task, "was claimed")
        for parent in graph.steps[task.step].get("after", ()):
            self._require(
                graph.rows[parent].status.final, f"{task.id} started before {parent} ended"
            )

    def _ended(self, graph, task):
        is_own = not (task.child or task.is_batch)
        if task.code == "fail_fast":
            is_unborn = graph.job.is_stopped and self._holder_called_off_since(graph)
            has_cause = self._called_off_since(graph, task) or is_unborn
            self._require(has_cause, f"{task.id} was called off with no cause")
            runner = self._in_code.get(task.id)
            is_cut = runner and not runner.dead and self._world.is_faultless
            may_be = self.may_be_cancelled or any(map(self._may_be_over, self._levels(graph)))
            self._require(not is_cut or may_be, f"{task.id} was called off while its code ran")
        elif task.code == "expired" and is_own:
            is_due = any(map(self._may_be_over, self._levels(graph)))
            self._require(is_due and task.error_type == "Timeout", f"{task.id} expired too early")
        elif task.code == "zombie" and "No callback" in task.message and is_own:
            self._in_time(graph, task, "was left waiting")
        elif task.status is Status.SUCCESS and is_own:
            since = graph.batches_doomed_at.get(task.step)
            longest = 30 * SECOND + self._lag
            is_late = since and self._world.loop.now > since + longest and not self._may_overlook
            self._require(not is_late, f"{task.id} ran long after its batch had failed")

    def _may_be_over(self, graph):
        seconds = graph.document.get("deadline_seconds")
        is_first = not (graph.holder or graph.job.retry_of)
        delay = graph.document.get("delay_seconds", 0) if is_first else 0
        # Three clocks take part: one stamps the job, one starts its deadline, and one ends it.
        created_at = graph.job.created_at - self._world.faults.skew_seconds * SECOND
        return seconds and self._world.latest >= created_at + (delay + seconds) * SECOND

    def check_the_end(self):
        world = self._world
        self._require(not world.table.due, f"rows stay in the index: {list(world.table.due)}")
        for job in self.jobs.values():
            self._require(job.status.final, f"job {job.id} never ended")
            is_cut = job.undoes and job.code == "expired"
            self._require(not is_cut, f"a deadline has stopped the undo job {job.id}")
        for graph in self.graphs.values() if world.violation is None else ():
            self._graph_ended(graph)

    def _members(self, row):
        is_batch = "items" in self.graphs[row.job_ref].steps[row.step]
        has_members = row.size or (is_batch and row.size is not None)
        return self._world.look(observe.items, row) if has_members else [row]

    def _graph_ended(self, graph):
        job, rows = graph.job, graph.rows
        members = [it for row in rows.values() for it in self._members(row)]
        is_counted = Counter(it.status for it in members) == +Counter(job.counts)
        self._require(is_counted, f"job {job.id} miscounts")
        for task in members if job.status is not Status.SUCCESS else ():
            is_owed = "undo" in graph.steps[task.step] and task.status is Status.SUCCESS
            if is_owed and not task.is_kept:
                self._require(task.id in self._undone, f"{task.id} was not undone")
        if job.is_stopped or any(it.job.is_stopped for it in self._levels(graph)):
            return
        for name, step in graph.steps.items():
            self._step_ended(graph, step, rows[name])
        failed = [
            row
            for name, row in rows.items()
            if row.status is Status.FAILURE and not graph.steps[name].get("optional")
        ]
        if failed:
            first = min(row.finished_at for row in failed)
            is_flat = all("type" in step for step in graph.steps.values())
            is_clear = (
                graph.fails_fast and self._world.is_faultless and is_flat and not graph.holder
            )
            if is_clear and not graph.batches_doomed_at:
                failed = [row for row in failed if row.finished_at <= first + self._lag]
            self._require(job.code in [it.code for it in failed], f"job {job.id} has a wrong error")
        else:
            was_cut = any(row.code == "fail_fast" for row in rows.values())
            right = "fail_fast" if was_cut else None
            self._require(job.code == right, f"job {job.id} ended as {job.code}, and not {right}")

    def _step_ended(self, graph, step, row):
        parents = [graph.rows[it] for it in step.get("after", ())]
        lost = ("fail_fast", "upstream_failed")
        has_failed = any(it.status is Status.FAILURE or it.code in lost for it in parents)
        if step.get("when") == "always" or (step.get("when") == "failure" and has_failed):
            self._require(row.status is not Status.SKIPPED, f"the clean-up {row.id} did not run")
        if "items" in step and row.status is not Status.SKIPPED:
            failed = sum(it.status is Status.FAILURE for it in self._members(row))
            is_right = (row.status is Status.FAILURE) == (failed > _tolerated(step))
            self._require(is_right, f"{row.id} is {row.status} with {failed} failures")


def _tolerated(step):
    given = step.get("tolerated_failures", 0)
    return given if isinstance(given, int) else len(step["items"]) * int(given[:-1]) // 100
