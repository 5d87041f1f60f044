"""The commands that list and show jobs."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import click

from taskmill.cli import filters, progress, summary, terminal
from taskmill.cli.options import (
    complete_job,
    job_argument,
)
from taskmill.cli.remote import remote
from taskmill.client import Client, Job

MOST_PARENTS = 5


@click.command()
@remote
@click.argument(
    "verb", required=False, type=click.Choice(["list"]), metavar="[list]", expose_value=False
)
@filters.job_filters
@click.option(
    "--parent", metavar="JOB_ID", shell_complete=complete_job, help="List this job's children."
)
@click.option(
    "--limit", type=click.IntRange(0), default=50, metavar="N", help="At most: 50, or 0 for all."
)
def jobs(client: Client, parent: str | None, limit: int, as_json: bool, **flags: Any) -> None:
    """List top-level jobs, newest first."""
    every = client.jobs(
        **filters.keywords(flags), parent=parent, limit=limit + 1 if limit else None
    )
    found = islice(every, limit or None)
    if as_json:
        terminal.print_json_list(found)
        return
    print_jobs(found, "No jobs.")
    if next(every, None):
        terminal.note("There are more. To list them all, pass --limit 0.")


def print_jobs(listed: Iterable[Job], empty: str) -> None:
    rows = (
        (
            job.id,
            job.status,
            terminal.time(job.created_at),
            summary.of_counts(job.counts) + ", paused" * bool(job.get("paused")),
            job.name,
            job.type,
            job.get("namespace"),
            summary.of_labels(job),
        )
        for job in listed
    )
    header = ("JOB", "STATUS", "CREATED", "TASKS", "NAME", "TYPE", "NAMESPACE", "LABELS")
    terminal.print_table(header, rows, empty, sparse="NAMESPACE")


@click.command()
@remote
@job_argument
def status(client: Client, job_id: str, as_json: bool) -> None:
    """Show how a job stands, with its first failures."""
    summary.print_job(client, client.job(job_id), as_json)


@click.command()
@remote
@job_argument
@progress.timeout_option
def watch(client: Client, job_id: str, timeout: float | None, as_json: bool) -> None:
    """Follow a job until it ends. Exit with 0 only on SUCCESS."""
    progress.finish(client, job_id, timeout, as_json)


@click.command()
@remote
@job_argument
def steps(client: Client, job_id: str, as_json: bool) -> None:
    """List a job's steps."""
    found = list(client.steps(job_id))
    if as_json:
        terminal.print_json_list(found)
        return
    rows = (
        (
            step.name,
            summary.of_type(step),
            step.status,
            summary.of_counts(step.counts),
            ", ".join(step.after[:MOST_PARENTS]) + ", …" * (len(step.after) > MOST_PARENTS),
            summary.of_aside(step),
            summary.of_error(step.error),
        )
        for step in found
    )
    header = ("STEP", "TYPE", "STATUS", "TASKS", "AFTER", "NOTE", "ERROR")
    terminal.print_table(header, rows, "No steps.", sparse="NOTE")


@click.command()
@remote
@job_argument
def trace(client: Client, job_id: str, as_json: bool) -> None:
    """List the states that a job's Step Functions definition has entered, in order. Each branch
    and iteration is a child job, with a trace of its own."""
    states = client.trace(job_id)
    if as_json:
        terminal.print_json_list(states)
    else:
        rows = ((terminal.time(it.at), it.name, it.task_id) for it in states)
        terminal.print_table(("ENTERED", "STATE", "TASK"), rows, "The job has entered no state.")
