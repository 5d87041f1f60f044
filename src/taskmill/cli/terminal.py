"""Writing for people and for scripts. All text passes through `escapes`."""

import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress, islice
from typing import Any

import click

from taskmill.values.escapes import json_text, safe

COLOURS = {"SUCCESS": "green", "FAILURE": "red", "PROGRESS": "cyan", "CANCELLED": "yellow"}
WIDEST_COLUMN = 60
MEASURED_ROWS = 500
BLOCK = 65_536


def write(text: str) -> None:
    """For scripts, so in UTF-8 whatever the locale."""
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


def write_all(texts: Iterable[str]) -> None:
    """In blocks, as PYTHONUNBUFFERED would make a system call of each text."""
    block, size = [], 0
    try:
        for text in texts:
            block.append(text)
            if (size := size + len(text)) > BLOCK:
                whole, block, size = "".join(block), [], 0
                write(whole)
    finally:
        write("".join(block))


def print_json(value: Any) -> None:
    write(json_text(value) + "\n")
    sys.stdout.flush()


def print_json_list(values: Iterable[Any]) -> None:
    before = "["
    for value in values:
        write(before + json_text(value))
        before = ",\n"
    write("[]\n" if before == "[" else "]\n")


def note(text: str) -> None:
    """Prints to standard error, so that a pipe does not get it."""
    click.echo(safe(text), err=True)


def shown(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else safe(value) if isinstance(value, str) else json_text(value)


def brief(value: Any, most: int = 200) -> str:
    text = json_text(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def time(text: str | None) -> str | None:
    return text and re.sub(r"\.[0-9]+", "", text)


def coloured(status: str, width: int = 0) -> str:
    return click.style(safe(status).ljust(width), fg=COLOURS.get(status))


def print_fields(fields: Mapping[str, Any], indent: str = "") -> None:
    given = {name: text for name, value in fields.items() if (text := shown(value))}
    width = max(map(len, given), default=0)
    for name, text in given.items():
        label = click.style(safe(name).ljust(width), dim=True)
        click.echo(f"{indent}{label}  {coloured(text) if name == 'status' else text}")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], empty: str, *, sparse: str | None = None
) -> None:
    """The first rows set the widths, so that any number can follow without being held.

    The column `sparse` is left out if none of those rows has anything in it.
    """
    # Imported late: it is slow to load, and scripts print no table.
    from rich.cells import cell_len, set_cell_size

    later = iter(rows)
    if not (measured := list(islice(later, MEASURED_ROWS))):
        note(empty)
        return
    kept = [name != sparse or any(row[at] for row in measured) for at, name in enumerate(header)]
    header = list(compress(header, kept))
    texts = ([shown(it) or "-" for it in compress(row, kept)] for row in chain(measured, later))
    first = list(islice(texts, MEASURED_ROWS))
    widths = [
        min(max(map(cell_len, column)), WIDEST_COLUMN)
        for column in zip(header, *first, strict=True)
    ]
    room = sys.maxsize
    if sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - sum(widths[:-1]) - 2 * len(widths), 30)
    for row in chain([header], first, texts):
        cells = [
            text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)
        ]
        cells[-1] = row[-1] if cell_len(row[-1]) <= room else set_cell_size(row[-1], room - 1) + "…"
        if row is header:
            click.secho("  ".join(cells), bold=True)
            continue
        if "STATUS" in header:
            at = header.index("STATUS")
            cells[at] = coloured(row[at], widths[at])
        click.echo("  ".join(cells))
