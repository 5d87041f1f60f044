"""What a scheduler does next with each kind of record, in each of its states."""

from functools import partial
from typing import Any, assert_never

from taskmill.engine.builtins import run as builtins
from taskmill.engine.children import child_jobs
from taskmill.engine.debounce import bursts
from taskmill.engine.events import sending, waiting
from taskmill.engine.fail_fast import doom
from taskmill.engine.groups import batches, deadlines, jobs, settle, start
from taskmill.engine.groups.expand import expand
from taskmill.engine.groups.graph import Graph
from taskmill.engine.groups.group import Admit, G, Group
from taskmill.engine.groups.loop import Loop
from taskmill.engine.groups.open import open_group
from taskmill.engine.groups.pool import Pool
from taskmill.engine.groups.sequence import OneByOne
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
from taskmill.engine.work import parts, tries, wake
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import Counts, Error, Record, Status, bad_reference
from taskmill.model.jobs import EXPIRED, JobRow, Planned, Undoing
from taskmill.model.limits import Limit, Slot
from taskmill.model.locks import Lock
from taskmill.model.places import Item, Round, Visit
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.schedules import Schedule
from taskmill.model.sent_events import Event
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
from taskmill.model.steps import Machine
from taskmill.model.types import Type
from taskmill.problems import Invalid
from taskmill.store import failures, flows, records
from taskmill.store import jobs as job_store

from . import webhooks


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
            firing.serve(agenda, record, work)
        case Lock():
            line.advance(agenda, record)
        case Schedule():
            firing.advance(agenda, record, work)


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
        case Ready() | Parked(cause="time" | "children") if _is_machines(agenda, task):
            if isinstance(state, Ready) or _has_come(agenda, task, state.until):
                from taskmill.engine.machines import rows

                rows.advance(agenda, task, work)
        case Ready() | Parked(cause="backoff") if doom.calls_off_chunk(agenda, task):
            pass
        case Preparing():
            _admit(agenda, prepare.task(agenda, task, has_room=work.has_room), work)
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


def _is_machines(agenda: Agenda, task: TaskRun) -> bool:
    """A state that runs no handler, or one of the children of such a state."""
    if task.step.type or not isinstance(task.place, Visit | Item):
        return False
    return isinstance(task.place, Visit) or flows.of(agenda.stack, task).branches is not None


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
            child_jobs.advance(agenda, task, work)
        case "builtin":
            builtins.advance(agenda, task, work)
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
    for changed in admit(agenda, [*filter(None, [task]), *work.companions]):
        agenda.add(changed if changed.status is Status.INIT else None)


def _settle(agenda: Agenda, run: AnyRun, work: Work) -> None:
    dispatch.note_started(agenda.stack, run)
    parents.remember(agenda.stack, run)
    calls.note_speed(agenda.stack, run)
    failures.list_in_namespace(agenda.stack, run)
    settle.settle(_group_of(agenda, run), run, work, lambda: occasions.leave(agenda, run))


def _group_of(agenda: Agenda, run: AnyRun) -> Group[Any]:
    if isinstance(run, GroupRun):
        return Graph(agenda, admit, run)
    in_its_place = partial(admit, spent=run.spent)
    match run.place:
        case None:
            return Graph(agenda, in_its_place, run)
        case Visit():
            return _machine(agenda, in_its_place, run)
        case Item() if _is_machines(agenda, run):
            from taskmill.engine.machines.branches import Branches

            return Branches(agenda, in_its_place, run)
        case Item():
            return Pool(agenda, in_its_place, run)
        case Round():
            return Loop(agenda, in_its_place, run)


def _machine(agenda: Agenda, admit: Admit, known: AnyRun) -> OneByOne:
    """Machines are imported late, here and above, as few jobs have one."""
    from taskmill.engine.machines.run import MachineRun

    return MachineRun(agenda, admit, known)


def _as_group(agenda: Agenda, run: GroupRun) -> Pool | OneByOne:
    if isinstance(run.step.shape, Machine):
        return _machine(agenda, admit, run)
    return (Loop if run.is_loop else Pool)(agenda, admit, run)


def _group_run(agenda: Agenda, run: GroupRun, work: Work) -> None:
    group = _as_group(agenda, run)
    match state := run.state:
        case Blocked():
            pass
        case Preparing():
            if judged := prepare.group(agenda, run, has_room=work.has_room):
                _group_run(agenda, judged, work)
        case Parked():
            if _has_come(agenda, run, state.until):
                _group_run(agenda, batches.go_on(run), work)
        case Expanding():
            expand(agenda, run, work)
        case Reading():
            # These two are imported late, so that other work does not wait for the file readers.
            from taskmill.engine.s3 import reading

            reading.take_turn(agenda, run, state, work)
        case Writing():
            from taskmill.engine.s3 import writing

            writing.take_turn(agenda, run, state, work)
        case Splitting() | Opening() if run.size == 0 and not run.is_loop:
            group.finish(run, Counts())
        case Splitting():
            split(group, run, work)
        case Opening() | Open() if run.stop:
            sweep(group, run, run.stop, work)
        case Opening():
            open_group(group, run, work)
        case Open() if isinstance(group, OneByOne):
            group.wake(run)
        case Open():
            pass
        case Closing():
            assert isinstance(group, OneByOne)
            group.close(run, state, work)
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
            undo_jobs.before_retry(agenda, job, work)
        case Parked() | Opening() | Open() if job.stop:
            sweep(graph, job, job.stop, work)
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
            graph.close(job, phase.counts, has_room=work.has_room)
        case Undoing() if job.awaited_lock:
            line.wait(agenda, job)
        case Undoing():
            undo_jobs.of_job(agenda, job, work)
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


def abandon(agenda: Agenda, record: Record, why: Error) -> None:
    """Fail a record that no scheduler can move on. Any other kind stays, and shows as overdue."""
    match record:
        case TaskRun() | GroupRun() if record.ended:
            # What was to come next will never start, so the group must not wait for it.
            group = _group_of(agenda, record)
            group.stop(group.read(), why)
            if tries.is_refusal(why):
                # The member stays in the index, so that its slots are freed once the right is back.
                group.count_members([record])
            else:
                settle.count(group, [record])
        case TaskRun():
            start.end(agenda, record, why)
        case GroupRun():
            is_split = not isinstance(batches.go_on(record).state, Splitting) or isinstance(
                record.state, Opening | Open | Closing | Writing
            )
            _abandon_group(_as_group(agenda, record), record, why, is_split=is_split)
        case JobRow() if record.ended:
            child_jobs.abandon_parent(agenda, record, why)
            # A webhook or a lock is told late, and not never, once the right is back.
            if not tries.is_refusal(why):
                records.change(agenda.stack, record, unindex)
        case JobRow():
            is_split = not isinstance(record.phase, Planned)
            _abandon_group(Graph(agenda, admit, record), record, why, is_split=is_split)
        case Schedule() if not tries.is_refusal(why):
            firing.abandon(agenda, record, why)


def _abandon_group(group: Group[G], row: G, why: Error, *, is_split: bool) -> None:
    if not is_split:
        # The sweep counts a member that has no row as stopped.
        stopped = group.stop(row, why) or row
        group.agenda.add(group.change(stopped, group.rules.split))
    elif row.stop is None or (isinstance(row, GroupRun) and isinstance(row.state, Writing)):
        group.stop(row, why)
    else:
        tasks_in_all = sum(group.tasks_in(row, at) for at in range(group.tally.size))
        group.finish(row, Counts(failed=tasks_in_all))
