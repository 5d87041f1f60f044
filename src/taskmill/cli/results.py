"""`taskmill results`."""

import sys
from collections.abc import Iterator
from pathlib import Path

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
from taskmill.client import Client, Invalid, Job, TaskResult, reading, trees
from taskmill.client.reading import Inputs
from taskmill.files import export
from taskmill.values import jsontext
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
    lines: Iterator[str]
    if children or bare:
        trails = _trails(client, job, step, status, inputs, children)
        if bare:
            lines = (json_text(it["result"]) for *_, it in trails if it["status"] == "SUCCESS")
        else:
            lines = map(_line, trails)
    else:
        sent = reading.result_texts(client, job, step=step, status=status, inputs=inputs)
        lines = _lines(client, sent)
    if not is_table:
        terminal.write_all(line + "\n" for line in lines)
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


def _trails(
    client: Client, job: Job, step: str | None, status: str | None, inputs: Inputs, children: bool
) -> Iterator[tuple[TaskResult, ...]]:
    if not children:
        return ((task,) for task in client.results(job, step=step, status=status, inputs=inputs))
    # A child that succeeded can hold a task that failed, so the stack cannot do the filtering.
    every = trees.walk(client, client.results(job, step=step, inputs=inputs), inputs)
    trails = (trail for trail in every if status in (None, trail[-1].status))
    return (trail for trail in trails if not _is_unjoined(trail[-1]))


def _is_unjoined(task: TaskResult) -> bool:
    """Its child's results are too large to be joined, and the lines of that child have them all."""
    try:
        task["result"]
    except Invalid:
        return True
    return False


def _lines(client: Client, sent: Iterator[bytes]) -> Iterator[str]:
    """Parsing is most of this command's work, so a line is printed as the API sent it.

    That will not do if it has a link in place of a value, or a character that a terminal obeys.
    """
    for text in map(bytes.decode, sent):
        is_ready = text.isprintable() and '_url"' not in text
        yield text if is_ready else _line((TaskResult(jsontext.read(text), client),))


def _line(trail: tuple[TaskResult, ...]) -> str:
    task = trail[-1]
    line = dict(task)
    if "result_url" in task or "input_url" in task:
        # Asking the task for such a value fetches it.
        line = {name: task[name] for name in (it.removesuffix("_url") for it in task)}
    if len(trail) > 1:
        line["step"] = f"{reading.place(*trail[:-1])}/{task.step}"
    return json_text(line)
