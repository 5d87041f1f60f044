"""`taskmill demo`."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes, unquote

import click

import taskmill.demo
from taskmill.cli import terminal
from taskmill.client import Client, Job
from taskmill.local.dev import Options, running
from taskmill.local.messages import DevError
from taskmill.values.escapes import safe

HOME = Path(taskmill.demo.__file__).parent
MOST_TASKS = 1000
"""With more files than this, a task takes several."""

BAR_WIDTH = 30
MOST_SKIPS_SHOWN = 5


@click.command()
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
def demo(folder: Path | None) -> None:
    """Count the words of every text file in FOLDER, on a stack that lasts as long as this command.

    A batch counts the files and one more step merges the counts. One handler dies on purpose.
    Without FOLDER, it counts a few texts that come with Taskmill.
    """
    root = (folder or HOME / "texts").resolve()
    if not (files := _files(root)):
        raise click.ClickException(f"There is no file in {folder} to count.")
    click.echo("Starting a local stack...")
    try:
        with (
            tempfile.TemporaryFile("a") as log,
            running(Options(handlers=[HOME / "handlers.py"], output=log)) as stack,
            Client(stack.url, stack.api_key) as client,
        ):
            merged = _count(client, files)
    except DevError as error:
        raise click.ClickException(str(error)) from None
    _print_words(merged, len(files), root)


def _files(root: Path) -> list[Path]:
    """In subfolders too, but nothing hidden."""
    found = []
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(filter(os.path.isfile, found))


def _count(client: Client, files: Sequence[Path]) -> Any:
    # Quoted, because a file's name need not be text.
    names = [quote_from_bytes(bytes(file)) for file in files]
    tasks = min(len(names), MOST_TASKS)
    doomed = tasks // 2
    upload = client.upload({"files": names[n::tasks], "dies": n == doomed} for n in range(tasks))
    job = client.submit(
        steps={
            "count": {"type": "count-words", "items_upload": upload},
            "merge": {"type": "merge-counts", "after": ["count"]},
        }
    )
    click.echo(
        f"Counting {terminal.counted(len(files), 'file')}: a batch of {tasks:,}, then a merge."
    )
    click.echo(f"The handler of {safe(files[doomed].name)} will be killed on purpose.\n")
    job = _watch(client, job, tasks + 1)
    if job.status != "SUCCESS":
        failed = next(client.tasks(job, status="FAILURE"))
        raise click.ClickException(f"The step {failed.step} failed: {failed['error']['message']}")
    victim = list(client.tasks(job, step="count", limit=doomed + 1))[doomed]
    click.echo(f"\nWhat became of {safe(files[doomed].name)}:")
    for number, attempt in enumerate(client.task(victim).attempts, 1):
        error = attempt["error"]
        outcome = f"{error['code']}. {error['message']}" if error else "recovered, and succeeded."
        click.echo(f"  attempt {number}: {safe(outcome)}")
    return job.results["merge"]


def _watch(client: Client, job: Job, total: int) -> Job:
    """On a terminal the line is redrawn; in a log, each change gets its own."""
    redraws, last = sys.stdout.isatty(), None
    for seen in client.watch(job, every=0.1):
        if (done := seen.counts.succeeded) != last:
            bar = ("#" * (BAR_WIDTH * done // total)).ljust(BAR_WIDTH, ".")
            line = f"  [{bar}] {done:,} of {total:,} tasks"
            click.echo(f"\r{line}" if redraws else line, nl=not redraws)
            last = done
    if redraws:
        click.echo()
    return seen


def _print_words(merged: Any, files: int, root: Path) -> None:
    skipped = sorted(merged["skipped"].items())
    if skipped:
        click.echo(f"\nSkipped {terminal.counted(len(skipped), 'file')}:")
        for name, cause in skipped[:MOST_SKIPS_SHOWN]:
            click.echo(f"  {safe(os.path.relpath(unquote(name), root))}: {cause}")
        if skipped[MOST_SKIPS_SHOWN:]:
            click.echo(f"  and {len(skipped) - MOST_SKIPS_SHOWN:,} more")
    if not (top := merged["top"]):
        raise click.ClickException(f"No text file in {root} has a word in it.")
    words, counted = (
        terminal.counted(merged["words"], "word"),
        terminal.counted(files - len(skipped), "file"),
    )
    click.echo(f"\n{words} in {counted}. The most frequent:")
    width = min(max(len(word) for word, _ in top), 30)
    for word, count in top:
        click.echo(f"  {safe(word):<{width}}  {count:>{len(str(top[0][1]))}}")
