"""Jobs and tasks in words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import click

from taskmill.api.replies import Act
from taskmill.cli import terminal
from taskmill.client import (
    Client,
    Counts,
    Error,
    Job,
    Schedule,
    Step,
    TaskRecord,
    Workflow,
    reading,
)

FIRST_FAILURES = 5


def of_counts(counts: Counts) -> str:
    kinds = ("succeeded", "failed", "cancelled", "skipped", "open")
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind]) or "none"


def of_error(error: Error | None) -> str | None:
    if error is None:
        return None
    # An exception's message begins with its class. A machine's Cause says nothing of its Error.
    type = error.get("type") or ""
    is_news = error.code == "handler_error" and type not in error.message
    is_news &= type not in ("PermanentError", "Rejected")
    return ": ".join(filter(None, (error.code, type if is_news else "", error.message)))


def of_labels(job: Job) -> str:
    return ", ".join(f"{name}={value}" for name, value in job.labels.items())


def of_type(it: Step | TaskRecord) -> str:
    # A step of an undo job has no type if there is nothing to undo.
    is_graph = it.get("graph", bool(it.get("child_id")) or not it.get("kept"))
    return (it.type or ("(graph)" if is_graph else "-")) + " (loop)" * bool(it.get("loop"))


def of_undo(it: Job | Step | TaskRecord) -> str | None:
    if not (undo := it.get("undo")):
        return None
    words = {"SUCCESS": "undone", "FAILURE": "undo failed", "CANCELLED": "undo stopped"}
    if undo.error and undo.error.code == "unknown":
        return f"undo unknown: {undo.error.message}"
    return ": ".join(filter(None, (words.get(undo.status, "undoing"), of_error(undo.error))))


def of_aside(it: Step | TaskRecord) -> str:
    """A remark to print beside the status, where the status alone would mislead."""
    notes = (
        it.get("passed_over") and "passed over",
        of_undo(it),
        it.get("child_id") and f"child {it.child_id}",
    )
    return ", ".join(note for note in notes if note)


def of_progress(job: Job) -> str:
    paused = "paused" if job.get("paused") else None
    return "; ".join(filter(None, (of_counts(job.counts), of_undo(job), paused)))


def of_state(task: TaskRecord) -> str | None:
    """Its result, or why it has none."""
    if task.status == "SUCCESS":
        return "(a large result)" if "result_url" in task else terminal.brief(task.result)
    waiting = task.waiting_for and f"waiting for {task.waiting_for}"
    if key := task.get("event_key"):
        waiting = f"{waiting} {key}"
    return "; last ".join(filter(None, (waiting, of_error(task.error)))) or None


def print_tasks(tasks: Iterable[TaskRecord], empty: str) -> None:
    rows: Iterator[tuple[object, ...]] = (
        (
            task.id,
            reading.place(task),
            of_type(task),
            task.status,
            task.attempt,
            "; ".join(filter(None, (of_aside(task), of_state(task)))),
        )
        for task in tasks
    )
    terminal.print_table(("TASK", "STEP", "TYPE", "STATUS", "ATTEMPT", "RESULT"), rows, empty)


def print_warnings(saved: Iterable[Schedule | Workflow]) -> None:
    for it in saved:
        for warning in it.warnings:
            terminal.note(f"Warning: {it.name}: {warning}")


def print_history(history: Sequence[Act]) -> None:
    if not history:
        return
    click.echo()
    rows = (
        (
            terminal.time(it.at),
            it.action + (f" {terminal.brief(it.changes)}" if "changes" in it else ""),
            it.by,
            it.reason,
        )
        for it in history
    )
    terminal.print_table(("AT", "ACTION", "BY", "REASON"), rows, "")


def print_job(client: Client, job: Job, as_json: bool) -> None:
    if as_json:
        terminal.print_json(job)
        return
    result = None
    if "result_url" in job:
        result = f"Too large to show. See: taskmill results {job.id} --job"
    elif job.result is not None:
        result = terminal.brief(job.result, 2000)
    parent, undo = job.get("parent"), job.get("undo")
    failures = (
        list(islice(reading.failures(client, job), FIRST_FAILURES + 1)) if job.counts.failed else []
    )
    terminal.print_fields(
        {
            "job": job.id,
            "status": job.status,
            "cancelling": (job.cancel_requested and not job.done) or None,
            "paused": job.get("paused") or None,
            "waiting for": job.get("waiting_for"),
            "lock": job.get("lock"),
            "held by": job.get("lock_held_by"),
            "debounce key": job.get("debounce_key"),
            "replaced by": job.get("replaced_by"),
            "namespace": job.get("namespace"),
            "name": job.name,
            "workflow": job.get("workflow"),
            "labels": of_labels(job),
            "fair key": job.get("fair_key"),
            "retry of": job.retry_of,
            "rerun from": ", ".join(job.get("rerun_from", ())),
            "retried as": job.get("retried_as"),
            "parent": parent and f"job {parent.job_id}, task {parent.task_id}",
            "undoes": job.get("undoes"),
            "tasks": of_counts(job.counts),
            "undo": undo and f"{of_undo(job)} (see: taskmill tasks {undo.job_id})",
            "created": terminal.time(job.created_at),
            "scheduled for": job.get("scheduled_for"),
            "runs at": terminal.time(job.run_at),
            "finished": terminal.time(job.finished_at),
            "result": result,
            "error": None if failures else of_error(job.get("error")),
        }
    )
    if len(history := job.get("history", ())) > 1 or any(it.reason for it in history):
        print_history(history)
    for trail in failures[:FIRST_FAILURES]:
        click.echo()
        place = f"{reading.place(*trail)}, task {trail[-1].id}"
        # A child that fails undoes itself, which its task in the parent does not show.
        undone = of_undo(client.job(trail[-1].job_id) if len(trail) > 1 else trail[0])
        terminal.print_fields({"failed": place, "error": of_error(trail[-1].error), "undo": undone})
    if len(failures) > FIRST_FAILURES:
        terminal.note(f"For all that failed: taskmill tasks {job.id} --status FAILURE")
    if job.get("can_retry") and (failures or job.status == "FAILURE"):
        terminal.note(f"To run what failed again: taskmill retry {job.id}")
