"""The commands that list, show and resolve tasks."""

import textwrap
import time
from itertools import islice

import click

from taskmill.cli import summary, terminal, values
from taskmill.cli.options import (
    complete_job,
    namespace_option,
    reason_option,
    status_option,
    step_option,
    type_option,
)
from taskmill.cli.remote import remote
from taskmill.client import Client, reading, trees
from taskmill.model.runs import TaskId
from taskmill.values.escapes import safe

SHOWN_CHARACTERS = 2000
CHOICES = 10
START_SECONDS = 20

id_argument = click.argument("id", metavar="TASK_ID|JOB_ID", shell_complete=complete_job)


@click.command()
@remote
@click.argument("job_id", required=False, shell_complete=complete_job)
@status_option
@step_option
@type_option
@namespace_option
@click.option("--limit", type=click.IntRange(0), metavar="N", help="At most so many.")
def tasks(
    client: Client,
    job_id: str | None,
    status: str | None,
    step: str | None,
    type: str | None,
    namespace: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List a job's tasks. Without a job, list those in PROGRESS, of all jobs."""
    if job_id is not None and namespace is not None:
        raise click.UsageError("--namespace is for the tasks of all jobs. Leave out the JOB_ID.")
    if job_id is not None:
        found = client.tasks(
            job_id, status=status, step=step, limit=None if type else limit or None
        )
    elif step is None and status in (None, "PROGRESS"):
        found = client.running_tasks(type=type, namespace=namespace)
    else:
        raise click.UsageError("--status and --step need a JOB_ID.")
    found = islice((task for task in found if type in (None, task.type)), limit or None)
    if as_json:
        terminal.print_json_list(found)
    else:
        summary.print_tasks(found, "No such tasks." if job_id else "No task is in PROGRESS.")


@click.command()
@remote
@id_argument
@click.option("--step", metavar="NAME", help="With a job's id: the task's step.")
def task(client: Client, id: str, step: str | None, as_json: bool) -> None:
    """Show a task: its input and result, why it waits, and each attempt's traceback and log."""
    if not TaskId.parse(id):
        id = _only(
            [(it,) for it in client.tasks(id, step=step, limit=CHOICES)],
            "The job has no such task.",
        )
    found = client.task(id)
    if as_json:
        terminal.print_json({**found, "input": found.input, "result": found.result})
        return
    succeeded = found.status == "SUCCESS"
    terminal.print_fields(
        {
            "task": found.id,
            "status": found.status,
            "waiting for": found.waiting_for,
            "event": found.get("event_key"),
            "not before": None if found.done else terminal.time(found.not_before),
            "deadline": None if found.done else terminal.time(found.deadline_at),
            "job": found.job_id,
            "step": reading.place(found),
            "type": summary.of_type(found),
            "child": found.get("child_id"),
            "passed over": found.get("passed_over") or None,
            "undo": summary.of_undo(found),
            "undo task": (undo := found.get("undo")) and undo.task_id,
            "key": found.concurrency_key,
            "handle": (it := found.get("handle")) and terminal.brief(it, SHOWN_CHARACTERS),
            "input": terminal.brief(found.input, SHOWN_CHARACTERS),
            "result": terminal.brief(found.result, SHOWN_CHARACTERS) if succeeded else None,
            "error": None if succeeded else summary.of_error(found.error),
            "error type": None if succeeded else found.error and found.error.get("type"),
        }
    )
    for attempt in found.attempts:
        click.secho(safe(f"\nAttempt {attempt.attempt}", keep="\n"), bold=True)
        # An attempt with no error that did not end the task was put off, as by `RetryLater`.
        is_last = attempt.attempt == found.attempt and found.status != "INIT"
        fields = {
            "started": attempt.started_at,
            "finished": attempt.finished_at,
            "request": attempt.request_id,
            "error": summary.of_error(attempt.error),
            "put off": not (is_last or attempt.error) or None,
        }
        terminal.print_fields(fields, indent="  ")
        if attempt.traceback:
            _print_text(attempt.traceback)
        if log := attempt.get("log"):
            click.secho("  log", dim=True)
            _print_text(log)
    summary.print_history(dict(found).get("history", ()))


def _print_text(text: str) -> None:
    click.echo(textwrap.indent(safe(text.rstrip(), keep="\n\t"), "  | "))


@click.command()
@remote
@id_argument
@click.option("--step", metavar="NAME", help="With a job's id: the task's step.")
@click.option("--result", metavar="JSON|@FILE", help="The task's result. By default null.")
@click.option("--error", metavar="TEXT", help="Fail the task with this message.")
@click.option("--type", metavar="NAME", help="With --error: its type. By default Rejected.")
@click.option("--retry", is_flag=True, help="With --error: fail only this attempt.")
@click.option("--heartbeat", is_flag=True, help="Only restart the task's timeout.")
@reason_option
def resolve(
    client: Client,
    id: str,
    step: str | None,
    result: str | None,
    error: str | None,
    type: str | None,
    retry: bool,
    heartbeat: bool,
    reason: str | None,
    as_json: bool,
) -> None:
    """Answer an approval, or any task that waits for a callback.

    \b
      taskmill resolve JOB_ID --result '{"by": "finance"}'
      taskmill resolve TASK_ID --error "Over budget"
    """
    if (result is not None) + (error is not None) + heartbeat > 1 or (retry and error is None):
        raise click.UsageError("Give only one of --result, --error [--retry] and --heartbeat.")
    if type is not None and error is None:
        raise click.UsageError("--type is the type of an error, so it needs --error.")
    value = None if result is None else values.json_value("--result", result)
    if not TaskId.parse(id):
        id = _only(
            _waiting(client, id, step), f"No task waits for an answer. See: taskmill tasks {id}"
        )
    if heartbeat:
        answered = client.heartbeat(id)
    else:
        answered = client.resolve(id, value, error=error, type=type, retry=retry, reason=reason)
    if as_json:
        terminal.print_json(answered)
    else:
        summary.print_tasks([answered], "")


def _waiting(client: Client, job_id: str, step: str | None) -> list[reading.Trail]:
    """Those that wait for a callback, at any depth. In a job that was just submitted, none does
    yet."""
    until = time.monotonic() + START_SECONDS
    for job in client.watch(job_id, every=0.5):
        waiting = trees.deferred(client, job)
        wanted = (it for it in waiting if step in (None, reading.place(*it), *(t.step for t in it)))
        if (found := list(islice(wanted, CHOICES))) or time.monotonic() > until:
            break
    if not found and step is not None:
        # It raises if the step is misspelt.
        next(client.tasks(job_id, step=step, limit=1), None)
    return found


def _only(found: list[reading.Trail], none: str) -> str:
    if len(found) == 1:
        return found[0][-1].id
    choices = "".join(f"\n  {it[-1].id}  {safe(reading.place(*it))}" for it in found)
    several = f"Name one of the job's tasks, or its step with --step:{choices}"
    raise click.ClickException(several if found else none)
