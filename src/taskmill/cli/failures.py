"""`taskmill failures`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

import click

from taskmill.cli import filters, summary, terminal
from taskmill.cli.options import (
    namespace_option,
    type_option,
)
from taskmill.cli.remote import remote
from taskmill.client import Client, TaskRecord

_PARTICULARS = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{12,}\b|\d{4,}|\b\d{1,2}\b", re.I)
"""Ids and numbers, in which errors of one cause differ. Three digits may be an HTTP status."""


@click.command()
@remote
@type_option
@click.option(
    "--since",
    metavar="TIME",
    callback=filters.checked_time,
    help=f"From then. {filters.TIME_FORMS}",
)
@namespace_option
@click.option("--each", is_flag=True, help="List the tasks, and do not group them.")
@click.option(
    "--limit", type=click.IntRange(0), default=5000, metavar="N", help="Read: 5,000, or 0 for all."
)
def failures(client: Client, each: bool, limit: int, as_json: bool, **only: Any) -> None:
    """List the failed tasks of all jobs, tolerated ones too, by their type and error.

    Errors that differ only in ids and numbers are one group, shown by its latest task.
    """
    every = client.failures(**only, limit=limit + 1 if limit else None)
    found = islice(every, limit or None)
    if as_json:
        terminal.print_json_list(found if each else _grouped(found))
    elif each:
        summary.print_tasks(found, "No failures.")
    else:
        rows = (
            (
                it["count"],
                len(it["job_ids"]),
                it["type"] or "(graph)",
                terminal.time(it["last_at"]),
                it["last_task_id"],
                _described(it["error"]),
            )
            for it in _grouped(found)
        )
        header = ("TASKS", "JOBS", "TYPE", "LATEST", "TASK", "ERROR")
        terminal.print_table(header, rows, "No failures.")
    if next(every, None):
        terminal.note(f"These are the latest {limit:,}. For all, pass --limit 0.")


def _described(error: dict[str, str]) -> str:
    kind, message = error["type"] or error["code"], error["message"]
    return message if message.startswith(kind) else f"{kind}: {message}"


def _grouped(tasks: Iterable[TaskRecord]) -> list[dict[str, Any]]:
    """The largest group first. `tasks` come newest first."""
    groups: dict[object, dict[str, Any]] = {}
    jobs: dict[object, dict[str, None]] = defaultdict(dict)
    for task in tasks:
        error = task["error"]
        key = task.type, error.code, error.type, _PARTICULARS.sub("#", error.message)
        latest = {"last_at": task.finished_at, "last_task_id": task.id}
        group = groups.setdefault(key, {"type": task.type, "error": error, "count": 0, **latest})
        group["count"] += 1
        group["first_at"] = task.finished_at
        jobs[key][task.job_id] = None
    whole = (group | {"job_ids": list(jobs[key])} for key, group in groups.items())
    return sorted(whole, key=lambda group: -group["count"])
