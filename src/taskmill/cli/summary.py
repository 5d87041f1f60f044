"""Jobs and tasks in words."""

from collections.abc import Iterable, Iterator

import click

from taskmill.cli import terminal
from taskmill.client import Client, Counts, Error, Job, TaskRecord

FIRST_FAILURES = 5


def of_counts(counts: Counts) -> str:
    kinds = ("succeeded", "failed", "cancelled", "skipped", "open")
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind]) or "none"


def of_error(error: Error | None) -> str | None:
    return None if error is None else f"{error.code}: {error.message}"


def of_labels(job: Job) -> str:
    return ", ".join(f"{name}={value}" for name, value in job.labels.items())


def of_place(task: TaskRecord) -> str:
    return task.step if task.index is None else f"{task.step}[{task.index}]"


def of_state(task: TaskRecord) -> str | None:
    """Its result, or why it has none."""
    if task.status == "SUCCESS":
        return "(a large result)" if "result_url" in task else terminal.brief(task.result)
    waiting = task.waiting_for and f"waiting for {task.waiting_for}"
    return "; last ".join(filter(None, (waiting, of_error(task.error)))) or None


def print_tasks(tasks: Iterable[TaskRecord], empty: str) -> None:
    rows: Iterator[tuple[object, ...]] = (
        (task.id, of_place(task), task.type, task.status, task.attempt, of_state(task))
        for task in tasks
    )
    terminal.print_table(("TASK", "STEP", "TYPE", "STATUS", "ATTEMPT", "RESULT"), rows, empty)


def print_job(client: Client, job: Job, as_json: bool) -> None:
    if as_json:
        terminal.print_json(job)
        return
    result = None
    if "result_url" in job:
        result = f"Too large to show. See: taskmill results {job.id}"
    elif job.result is not None:
        result = terminal.brief(job.result, 2000)
    terminal.print_fields(
        {
            "job": job.id,
            "status": job.status,
            "cancelling": (job.cancel_requested and not job.done) or None,
            "name": job.name,
            "labels": of_labels(job),
            "retry of": job.retry_of,
            "tasks": of_counts(job.counts),
            "created": terminal.time(job.created_at),
            "runs at": terminal.time(job.run_at),
            "finished": terminal.time(job.finished_at),
            "result": result,
        }
    )
    if job.counts.failed:
        for task in client.tasks(job, status="FAILURE", limit=FIRST_FAILURES):
            click.echo()
            place = f"{of_place(task)}, task {task.id}"
            terminal.print_fields({"failed": place, "error": of_error(task.error)})
        if job.counts.failed > FIRST_FAILURES:
            terminal.note(f"For all that failed: taskmill tasks {job.id} --status FAILURE")
        if job.done:
            terminal.note(f"To run what failed again: taskmill retry {job.id}")
