"""`taskmill results`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from taskmill.cli import progress, terminal
from taskmill.cli.options import (
    decimal_option,
    delimiter_option,
    job_argument,
    status_option,
    step_option,
)
from taskmill.cli.remote import remote
from taskmill.client import Client, Invalid, TaskResult, reading, trees
from taskmill.client.reading import Inputs
from taskmill.files import export
from taskmill.values.escapes import json_text, safe


@click.command()
@remote
@job_argument
@step_option
@status_option
@click.option("--wait", is_flag=True, help="Wait for the job to end first.")
@click.option("--children", is_flag=True, help="After each task, add those of its child.")
@click.option("--job", "of_job", is_flag=True, help="Print only the job's own result.")
@click.option("--with-input", is_flag=True, help="Add each task's input.")
@click.option("--bare", is_flag=True, help="Print only the result of each task that succeeded.")
@click.option(
    "--xlsx",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE",
    help="Write a workbook, with a column for each field. Text stays text in a spreadsheet.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print the same columns as CSV.")
@delimiter_option
@decimal_option
@click.option("--bom", is_flag=True, help="CSV: start with the mark by which Excel knows UTF-8.")
def results(
    client: Client,
    job_id: str,
    step: str | None,
    status: str | None,
    wait: bool,
    children: bool,
    of_job: bool,
    with_input: bool,
    bare: bool,
    xlsx: Path | None,
    as_csv: bool,
    delimiter: str | None,
    decimal: str | None,
    bom: bool,
    as_json: bool,
) -> None:
    """Print one line of JSON for each task, in order: its place, status, result and error."""
    as_csv = as_csv or bom or delimiter is not None or decimal is not None
    is_table = as_csv or xlsx is not None
    if (as_csv and xlsx) or (is_table and (bare or as_json)) or (bare and with_input):
        raise click.UsageError(
            "Give only one of --xlsx, --csv and --json. --bare excludes both tables and "
            "--with-input."
        )
    if of_job and any((step, status, children, with_input, is_table)):
        raise click.UsageError("--job prints one value, and takes no option but --wait.")
    if xlsx and xlsx.suffix.lower() != ".xlsx":
        raise click.UsageError("The name of a workbook ends in .xlsx, or Excel will not open it.")
    job = progress.wait(client, job_id, None, quiet=True) if wait else client.job(job_id)
    if of_job:
        terminal.print_json(client.job_result(job))
        return
    if not job.done:
        terminal.note("The job is still open, so results are missing. To wait, pass --wait.")
    # A table has the input of each task that failed, so that it can be mended.
    inputs: Inputs = "all" if with_input else "failed" if is_table else "none"
    if children:
        # A child that succeeded can hold a task that failed, so the stack cannot do the filtering.
        every = trees.walk(client, client.results(job, step=step, inputs=inputs), inputs)
        trails = (trail for trail in every if status in (None, trail[-1].status))
        trails = (trail for trail in trails if not _is_unjoined(trail[-1]))
    else:
        trails = ((task,) for task in client.results(job, step=step, status=status, inputs=inputs))
    lines: Iterator[Any]
    if bare:
        lines = (task["result"] for *_, task in trails if task["status"] == "SUCCESS")
    else:
        lines = map(_line, trails)
    if not is_table:
        terminal.write_all(json_text(line) + "\n" for line in lines)
        return
    with export.tabled(lines) as table:
        if xlsx:
            with xlsx.open("wb") as stream:
                export.write_xlsx(table, stream)
            return
        terminal.write("\ufeff" * bom)
        delimiter, is_shown = delimiter or (";" if decimal == "," else ","), sys.stdout.isatty()
        texts = export.csv_lines(table, delimiter, decimal or ".")
        terminal.write_all(safe(it[:-2], keep="\n\t") + "\n" if is_shown else it for it in texts)


def _is_unjoined(task: TaskResult) -> bool:
    """Its child's results are too large to be joined, and the lines of that child have them all."""
    try:
        task["result"]
    except Invalid:
        return True
    return False


def _line(trail: tuple[TaskResult, ...]) -> dict[str, Any]:
    task = trail[-1]
    line = dict(task)
    if "result_url" in task or "input_url" in task:
        # Asking the task for such a value fetches it.
        line = {name: task[name] for name in (it.removesuffix("_url") for it in task)}
    if len(trail) > 1:
        line["step"] = f"{reading.place(*trail[:-1])}/{task.step}"
    return line
