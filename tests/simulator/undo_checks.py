"""Each undo runs once, in order, with the right input, and only when it is due."""

from collections import defaultdict
from dataclasses import dataclass, replace

from taskmill.model.base import Status
from tests.simulator import observe
from tests.simulator.judge import undos
from tests.simulator.judge.outcomes import STOPS, TYPO, Outcome
from tests.simulator.judge.references import NotThere


@dataclass
class Undo:
    task_id: str
    top: str
    """The top-level job that ran it: the one that failed, or a retry of that."""
    dues: list
    outcome: Outcome | None = None


class UndoChecks:
    def __init__(self, world):
        self._world = world
        self._require = world.require
        self._begun = {}
        """By graph: what its undo is for."""
        self._dues = {}
        """By run: its own entry among those, and all of them."""
        self._stopped = defaultdict(list)
        """By graph: the tasks with an undo that were stopped in the middle of an attempt."""
        self._taken_over = defaultdict(list)
        """By a retry's graph: the runs of earlier jobs that it has begun to undo."""
        self._subjects = {}
        """By undo task: its `Due`."""

    def stopped(self, run):
        if run.graph.steps[run.step].get("undo"):
            self._stopped[run.graph].append(run)

    def job_made(self, job):
        """`job` is an undo job. The judge raises `Open` if the steps to undo have not ended."""
        checks = self._world.checks
        graph = checks.graphs[job.undoes]
        # The undo of a child that succeeded is part of its parent's, which has listed its tasks.
        if graph in self._begun or (graph.has_ended and not graph.end().code):
            return
        has_cause = checks.stops(checks.jobs[job.undoes]) or graph.end_unstopped().code
        self._require(has_cause, f"job {job.undoes} is undone, and has not failed")
        self._begun[graph] = dues = undos.begin(graph)
        self._dues |= {due.run: (due, dues) for due in dues}

    def _find(self, task):
        checks = self._world.checks
        ref, name = self._world.look(observe.undone_job, task), task.step.partition(" (")[0]
        graph, index = checks.graphs[ref], self._world.look(observe.undone_index, task)
        outcome = graph.outcome(name).members.get(index)
        earlier = graph.inheritance.earlier_runs(name, index)
        run = outcome and (outcome.run or [None, *earlier][-1])
        is_left = run and checks.tops[ref].id != checks.tops[task.job_ref].id
        if is_left and run not in self._dues and graph.steps[name].get("undo"):
            # A later retry undoes what `--no-undo` left. The ledger says whether it may.
            due = undos.Due(replace(outcome, run=run), ((graph, name, run),), False)
            self._dues[run] = due, [due]
        if is_left:
            undos.doubt(graph, run)
        top = checks.graphs[checks.tops[task.job_ref].ref]
        # A child's retry completes the earlier child's undo itself, and holds up no other step.
        is_repeat_in_child = graph.holder and graph in self._begun and top not in self._begun
        if is_left and not (run.undos or is_repeat_in_child):
            self._taken_over[top].append(run)
        return self._dues.get(run, (None, ()))

    def started(self, task):
        """At an undo's first claim, or when it fails with none."""
        due, dues = self._find(task)
        if due is None:
            self._world.fail(f"{task.id} undoes a task that is not to be undone")
            return
        run, top = due.run, self._world.checks.tops[task.job_ref].id
        for earlier in run.undos:
            may_repeat = (
                earlier.outcome
                and earlier.outcome.code
                and (earlier.top != top or earlier.dues is not dues)
            )
            self._require(may_repeat, f"{task.id} undoes {run} again, after {earlier.task_id}")
        for other in dues:
            same_time = [undo for undo in other.run.undos if undo.top == top and undo.dues is dues]
            is_open = any(undo.outcome is None for undo in same_time)
            is_amiss = (is_open and other.goes_before(due)) or (
                same_time and due.goes_before(other)
            )
            self._require(not is_amiss, f"{run} and {other.run} are undone in the wrong order")
        for stopped in (it for graph, _, _ in due.way for it in self._stopped[graph]):
            # After `--no-undo`, a job ends and may be retried without waiting for its code.
            checks = self._world.checks
            own = checks.tops[checks.tasks[stopped.task_id].job_ref].id
            is_waived = own != top and own in checks.undo_waived
            is_over = is_waived or checks.attempts.is_over(stopped.task_id)
            self._require(is_over, f"{task.id} was claimed while {stopped} may still be at work")
        run.undos.append(Undo(task.id, top, dues))
        self._subjects[task.id] = due

    def options(self, task):
        """Its part of the document."""
        return self._subjects[task.id].options

    def inputs(self, task):
        return list(self._subjects[task.id].inputs())

    def subject(self, task):
        return self._subjects[task.id].run

    def ended(self, task, outcome):
        if (
            task.id not in self._subjects
            and not task.is_kept
            and task.code in (TYPO.code, "unknown")
            and not task.child
        ):
            self.started(task)
            due = self._subjects.get(task.id)
            may_lack = due and (due.outcome.code or NotThere in due.inputs())
            self._require(may_lack, f"{task.id} should have had an input")
        if task.id not in self._subjects:
            # A task with a child stands for the undos in that child, which are judged there.
            is_unrun = task.status is Status.SKIPPED or task.code in STOPS or task.child
            self._require(is_unrun or task.is_kept, f"{task.id} is {task.status} and never ran")
            return
        next(it for it in self.subject(task).undos if it.task_id == task.id).outcome = outcome

    def job_ended(self, job, graph):
        """A job stays open until its undo has ended."""
        checks = self._world.checks
        if job.status is Status.SUCCESS or checks.tops[job.ref].id in checks.undo_waived:
            return
        for due in undos.due(graph):
            ends = [undo.outcome for undo in due.run.undos]
            is_done = all(ends) and (ends or not due.is_certain)
            self._require(is_done, f"job {job.id} ended before {due.run} was undone")
        for child in (run.child for run in graph.runs.values() if run.child):
            tried = (it for due in self._begun.get(child, ()) for it in due.run.undos[-1:])
            has_failed = any(
                it.outcome and it.outcome.code not in (None, "unknown") for it in tried
            )
            is_shown = graph in self._begun or job.code in STOPS
            self._require(is_shown or not has_failed, f"job {job.id} hides a child's failed undo")

    def has_failed_again(self, graph, top):
        """Whether a retry has repeated an undo that it must complete, in vain."""
        undos = [undo for run in self.left(graph) for undo in run.undos]
        if not (graph.holder or graph.runs or graph.skips_undo):
            # The last job's undo may have taken in one that had failed in an earlier job's child.
            every = (undo for run in self._dues for undo in run.undos)
            undos += [it for it in every if it.outcome and it.outcome.code]
        return any(undo.top == top and undo.outcome for undo in undos)

    def left(self, graph):
        """The runs that the jobs which `graph` retries have begun to undo, and not undone."""
        while graph.former and not graph.top.skips_undo:
            graph = graph.former
            for run in self._taken_over[graph]:
                if not any(it.outcome and it.outcome.code in (None, "unknown") for it in run.undos):
                    yield run
            undone = (graph, *undos.failed_below(graph)) if graph in self._begun else ()
            for due in (due for it in undone for due in self._begun.get(it, ())):
                ends = [undo.outcome for undo in due.run.undos]
                if (ends or due.is_certain) and not any(
                    end and end.code in (None, "unknown") for end in ends
                ):
                    yield due.run
