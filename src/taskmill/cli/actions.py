"""The commands that cancel, retry, pause and resume: one job, or all that match the filters."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import click

from taskmill.cli import filters, progress, summary, terminal
from taskmill.cli.jobs import print_jobs
from taskmill.cli.options import (
    complete_job,
    reason_option,
    together,
)
from taskmill.cli.remote import remote
from taskmill.client import ApiError, Client, Job

AT_ONCE = 4


class Action(NamedTuple):
    verb: str
    done: str
    applies: Callable[[Job], bool]
    """With filters, only jobs that pass this are acted on, so a repeat skips those it has done."""
    call: Callable[[str], Job]


_choosing = together(
    remote,
    click.argument("job_id", required=False, shell_complete=complete_job),
    reason_option,
    filters.job_filters,
    click.option("--yes", is_flag=True, help="With filters: act on the jobs that match."),
)


@click.command()
@_choosing
@click.option("--no-undo", is_flag=True, help="Skip its undos, or stop those under way.")
def cancel(client: Client, no_undo: bool, reason: str | None, **chosen: Any) -> None:
    """Cancel a job and its children, and run its undos. No other task begins, but code that is
    running is not stopped.

    With filters in place of JOB_ID, list the open jobs that match. With --yes, cancel them.
    """
    action = Action(
        "cancel",
        "Cancelled",
        lambda job: not job.done and (no_undo or job.paused or not job.cancel_requested),
        lambda id: client.cancel(id, undo=not no_undo, reason=reason),
    )
    if job := _act(client, action, **chosen):
        summary.print_job(client, job, chosen["as_json"])
        if job.done and job.status != "CANCELLED":
            terminal.note("The job had already ended.")


@click.command()
@_choosing
def pause(client: Client, reason: str | None, **chosen: Any) -> None:
    """Let no more of a job's tasks begin, in its children too. Running ones go on, and so does
    the job's deadline.

    With filters in place of JOB_ID, list the open jobs that match. With --yes, pause them.
    """
    action = Action(
        "pause",
        "Paused",
        lambda job: not (job.done or job.paused),
        lambda id: client.pause(id, reason=reason),
    )
    if job := _act(client, action, **chosen):
        summary.print_job(client, job, chosen["as_json"])
        if job.done:
            terminal.note("The job had already ended.")


@click.command()
@_choosing
def resume(client: Client, reason: str | None, **chosen: Any) -> None:
    """Let a paused job go on.

    With filters in place of JOB_ID, list the paused jobs that match. With --yes, resume them.
    """
    action = Action(
        "resume", "Resumed", lambda job: job.paused, lambda id: client.resume(id, reason=reason)
    )
    if job := _act(client, action, **chosen):
        summary.print_job(client, job, chosen["as_json"])


@click.command()
@_choosing
@click.option(
    "--from",
    "steps",
    multiple=True,
    metavar="STEP",
    help="Also run this step and all after it, under new idempotency keys. Repeatable.",
)
@click.option(
    "--no-undo",
    is_flag=True,
    help="Go on without repeating the undos that failed. First check that none took effect.",
)
@progress.wait_option
@progress.timeout_option
def retry(
    client: Client,
    steps: tuple[str, ...],
    no_undo: bool,
    reason: str | None,
    wait: bool,
    timeout: float | None,
    **chosen: Any,
) -> None:
    """Run again, as a new job, each task that did not succeed and the steps after it.

    Prints the new job's id. A repeat gets the same job.

    With filters in place of JOB_ID, list the jobs that match, have ended with something to run
    again and have no retry yet. With --yes, retry them. With --from, a job that is itself a
    rerun from those steps is left out, so that a repeat of the command does nothing.
    """
    if chosen["job_id"] is None and (wait or timeout is not None):
        raise click.UsageError("--wait and --timeout are for one job. Give its JOB_ID.")

    def applies(job: Job) -> bool:
        has_work = not set(steps) <= set(job.rerun_from) if steps else job.can_retry
        return job.done and has_work and not (job.retried_as or job.get("replaced_by"))

    action = Action(
        "retry",
        "Retried",
        applies,
        lambda id: client.retry(id, from_=steps, undo=not no_undo, reason=reason),
    )
    if job := _act(client, action, **chosen):
        for warning in job.get("warnings", ()):
            terminal.note(f"Warning: {warning}")
        progress.hand_over(client, job, wait, timeout, chosen["as_json"])


def _act(
    client: Client, action: Action, job_id: str | None, yes: bool, as_json: bool, **flags: Any
) -> Job | None:
    """The one job as the API returned it. In bulk, this prints all there is and returns None."""
    if empty := [
        name for name, value in flags.items() if "" in (value if name == "label" else [value])
    ]:
        # An empty filter would match every job, and is most likely a script's unset variable.
        raise click.UsageError(f"--{empty[0]} is empty.")
    given = filters.keywords(flags)
    if (job_id is None) != bool(given):
        raise click.UsageError("Give either a JOB_ID, or filters such as --label and --since.")
    if job_id is not None:
        return action.call(job_id)
    # The whole list comes first, or a retry would meet the jobs that it has just made.
    found = [job for job in client.jobs(**given) if action.applies(job)]
    if yes and found:
        _act_on_all(action, found, as_json)
    elif as_json:
        terminal.print_json_list(found)
    else:
        print_jobs(found, f"No job that matches is one to {action.verb}.")
    if found and not yes:
        jobs = terminal.counted(len(found), "job")
        terminal.note(f"Nothing was changed. To {action.verb} {jobs}, add --yes.")
    return None


def _act_on_all(action: Action, jobs: list[Job], as_json: bool) -> None:
    """One job's refusal stops no other, and makes the exit status 1."""

    def call(job: Job) -> Job | ApiError:
        try:
            return action.call(job.id)
        except ApiError as refusal:
            return refusal

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        replies = list(pool.map(call, jobs))
    finally:
        pool.shutdown(cancel_futures=True)
    done = [it for it in replies if isinstance(it, Job)]
    if as_json:
        terminal.print_json_list(done)
    elif done:
        print_jobs(done, "")
    for warning in dict.fromkeys(text for it in done for text in it.get("warnings", ())):
        terminal.note(f"Warning: {warning}")
    for job, reply in zip(jobs, replies, strict=True):
        if isinstance(reply, ApiError):
            terminal.note(f"Job {job.id}: {reply.detail}")
    terminal.note(f"{action.done} {len(done):,} of {terminal.counted(len(jobs), 'job')}.")
    if len(done) < len(jobs):
        raise click.exceptions.Exit(1)
