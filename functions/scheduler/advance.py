"""What a scheduler does next with each kind of record, in each of its states."""

from functools import partial
from typing import assert_never

from taskmill.engine.builtins import run as builtins
from taskmill.engine.children import child_jobs
from taskmill.engine.debounce import bursts
from taskmill.engine.events import sending, waiting
from taskmill.engine.fail_fast import doom
from taskmill.engine.groups import batches, deadlines, jobs, settle, start
from taskmill.engine.groups.close import closing
from taskmill.engine.groups.expand import expand
from taskmill.engine.groups.graph import Graph
from taskmill.engine.groups.open import open_group
from taskmill.engine.groups.sequence import SequenceGroup
from taskmill.engine.groups.split import split
from taskmill.engine.groups.sweep import sweep
from taskmill.engine.limits import occasions
from taskmill.engine.locks import line
from taskmill.engine.rules import postpone, unindex
from taskmill.engine.runs import calls, dispatch, parents, paused, prepare, tasks
from taskmill.engine.runs.admit import admit
from taskmill.engine.runs.references import Interrupted
from taskmill.engine.schedules import firing
from taskmill.engine.undo import undo_jobs
from taskmill.engine.work import parts, wake
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import Counts, Record, Status, bad_reference
from taskmill.model.events import Event
from taskmill.model.jobs import EXPIRED, JobRow, Planned, Undoing
from taskmill.model.limits import Limit, Slot
from taskmill.model.locks import Lock
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.schedules import Schedule
from taskmill.model.states import (
    Awaited,
    Blocked,
    Closing,
    Ended,
    Expanding,
    Open,
    Opening,
    Parked,
    Preparing,
    Queued,
    Reading,
    Ready,
    Running,
    Sent,
    Splitting,
    Unsent,
    Writing,
)
from taskmill.model.types import Type
from taskmill.problems import Invalid
from taskmill.store import failures, records
from taskmill.store import jobs as job_store

from . import groups, webhooks


def advance(agenda: Agenda, work: Work) -> None:
    match record := work.record:
        case TaskRun() | GroupRun():
            _run(agenda, record, work)
        case JobRow():
            _job(agenda, record, work)
        case Slot() if record.task_id is None:
            occasions.offer(agenda, record)
        case Limit():
            occasions.resume(agenda, record)
        case Type():
            occasions.recheck(agenda, record)
        case Event():
            sending.advance(agenda, record)
        case Lock() if record.id.kind == "schedule":
            firing.serve(agenda, record)
        case Lock():
            line.advance(agenda, record)
        case Schedule():
            firing.advance(agenda, record)


def _run(agenda: Agenda, run: AnyRun, work: Work) -> None:
    stack = agenda.stack
    try:
        if isinstance(run, TaskRun):
            _task(agenda, run, work)
        else:
            _group_run(agenda, run, work)
    except Invalid as refusal:
        start.end(agenda, run, bad_reference(str(refusal)))
    except Interrupted as interrupted:
        before = run.state.gathered if isinstance(run.state, Preparing) else None
        save = partial(tasks.gather, before, interrupted.gathered, stack.moment())
        if (saved := records.change(stack, run, save)) is not None:
            parts.share(agenda, saved)


def _task(agenda: Agenda, task: TaskRun, work: Work) -> None:
    stack = agenda.stack
    match state := task.state:
        case Ready() | Parked(cause="backoff") if doom.calls_off_chunk(agenda, task):
            pass
        case Preparing():
            _admit(agenda, prepare.task(agenda, task), work)
        case Ready():
            _admit(agenda, task, work)
        case Parked():
            _parked(agenda, task, state, work)
        case Unsent() if task.due is not None and task.due > stack.clock.now():
            wake.later(stack, task, task.due)
        case Unsent():
            dispatch.resend(agenda, task)
        case Awaited():
            # It is counted only once its handler is heard from, so that no undo begins beside that.
            occasions.leave(agenda, task)
        case Ended():
            _settle(agenda, task, work)
        case Blocked() | Queued() | Sent() | Running():
            pass  # A wake-up has come late. Others move it on from here.
        case _:
            assert_never(state)


def _parked(agenda: Agenda, task: TaskRun, state: Parked, work: Work) -> None:
    stack = agenda.stack
    if task.spent and state.cause != "children":
        occasions.leave(agenda, task)
        agenda.add(records.change(stack, task, lambda it: tasks.cleared(it, task.spent)))
        return
    match state.cause:
        case "time" | "backoff":
            if _has_come(agenda, task, state.until):
                _admit(agenda, task, work)
        case "poll" | "on_stop":
            dispatch.call_again(agenda, task, state.until)
        case "paused" | "stop":
            paused.hold(agenda, task)
        case "children":
            groups.above(agenda, task).tend_child(task)
        case "builtin":
            builtins.advance(agenda, task)
        case "event":
            if _has_come(agenda, task, state.until):
                waiting.time_out(agenda, task, state.key)
        case "callback" | "debounce" | "lock" | "schedule" | "undo":
            pass  # An answer or the monitor ends the first. Only jobs wait for the others.
        case _:
            assert_never(state.cause)


def _has_come(agenda: Agenda, record: Record, time: int) -> bool:
    """If the time has not, a timer is set for it."""
    stack = agenda.stack
    if time <= stack.clock.now():
        return True
    if agenda.is_tick and (later := postpone(record, time)):
        # Not `change`: a record that was stopped meanwhile must keep its due time.
        records.write(stack, later)
    wake.later(stack, record, time)
    return False


def _admit(agenda: Agenda, task: TaskRun | None, work: Work) -> None:
    if task and groups.above(agenda, task).carries_out(task):
        return
    for changed in admit(agenda, [*filter(None, [task]), *work.companions]):
        agenda.add(changed if changed.status is Status.INIT else None)


def _settle(agenda: Agenda, run: AnyRun, work: Work) -> None:
    dispatch.note_started(agenda.stack, run)
    parents.remember(agenda.stack, run)
    calls.note_speed(agenda.stack, run)
    failures.list_in_namespace(agenda.stack, run)
    settle.settle(groups.above(agenda, run), run, work, lambda: occasions.leave(agenda, run))


def _group_run(agenda: Agenda, run: GroupRun, work: Work) -> None:
    group = groups.of(agenda, run)
    match state := run.state:
        case Blocked():
            pass
        case Preparing():
            if judged := prepare.group(agenda, run):
                _group_run(agenda, judged, work)
        case Parked():
            if _has_come(agenda, run, state.until):
                _group_run(agenda, batches.go_on(run), work)
        case Expanding():
            expand(agenda, run, work)
        case Reading():
            # These two are imported late, so that other work does not wait for the file readers.
            from taskmill.engine.s3 import reading

            reading.work_shift(agenda, run, state)
        case Writing():
            from taskmill.engine.s3 import writing

            writing.work_shift(agenda, run, state)
        case Splitting() | Opening() if run.size == 0 and not run.is_loop:
            group.finish(run, Counts())
        case Splitting():
            split(group, run, work)
        case Opening() | Open() if run.stop:
            sweep(group, run, run.stop, work)
        case Opening():
            open_group(group, run, work)
        case Open():
            group.wake(run)
        case Closing():
            assert isinstance(group, SequenceGroup)
            group.close(run, state)
        case Ended():
            _settle(agenda, run, work)
        case _:
            assert_never(state)


def _job(agenda: Agenda, job: JobRow, work: Work) -> None:
    stack, graph = agenda.stack, Graph(agenda, admit, job)
    job_store.remember(stack, job)
    if job.pause == "lifting":
        paused.release(agenda, job, work)
        return
    match phase := job.phase:
        case Planned():
            split(graph, job, work)
        case Parked(cause="undo"):
            undo_jobs.before_retry(agenda, job)
        case Parked() | Opening() | Open() if job.stop:
            sweep(graph, job, job.stop, work)
            doom.after_stop(agenda, job)
        case Parked() | Opening() | Open() if stack.clock.now() >= job.deadline:
            graph.stop(job, EXPIRED)
        case Parked() | Opening() | Open() if deadlines.has_passed(job, stack.clock.now()):
            graph.stop(job, deadlines.timeout(job))
        case Parked() | Opening() | Open() if doom.awaits_sweep(job, work):
            doom.sweep(agenda, job, work)
        case Parked(cause="lock" | "schedule"):
            line.wait(agenda, job)
        case Parked(cause="debounce", until=0):
            bursts.join(stack, job, agenda.add)
        case Parked() if not _has_come(agenda, job, phase.until):
            pass
        case Parked() if job.debounce or job.options.lock:
            agenda.add(graph.change(job, jobs.time_has_come))
        case Parked():
            # Nothing else can hold it back or replace it, which saves that write.
            _open(graph, job, work)
        case Opening():
            _open(graph, job, work)
        case Open():
            records.change(stack, job, jobs.rest)
            if job.times_out_at:
                wake.later(stack, job, job.times_out_at)
        case Closing():
            graph.close(job, closing(stack, job, phase.counts))
        case Undoing() if job.awaited_lock:
            line.wait(agenda, job)
        case Undoing():
            undo_jobs.of_job(agenda, job)
        case Ended():
            _tell_of_end(agenda, job)
        case _:
            assert_never(phase)


def _open(graph: Graph, job: JobRow, work: Work) -> None:
    if not deadlines.has_yet_to_start(job):
        open_group(graph, job, work)
    elif (timed := graph.change(job, deadlines.start)) and timed.times_out_at:
        wake.later(graph.stack, timed, timed.times_out_at)
        graph.agenda.add(timed)


def _tell_of_end(agenda: Agenda, job: JobRow) -> None:
    line.leave(agenda, job)
    if job.tree.parent:
        child_jobs.tell_parent(agenda, job)
    if job.options.webhook:
        webhooks.announce(agenda, job)
    records.change(agenda.stack, job, unindex)
