"""A batch's items from the file that `--items` names, and the flags that say how to read it."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import click

from taskmill.cli import terminal, values
from taskmill.cli.files import source
from taskmill.cli.files.unquoted import reads_item
from taskmill.cli.options import (
    decimal_option,
    delimiter_option,
    together,
)
from taskmill.files import items, times
from taskmill.files.schema import Schema
from taskmill.files.source import Options, place
from taskmill.model.types import Type
from taskmill.problems import Invalid
from taskmill.values import jsontext
from taskmill.values.checks import ItemCheck

LINE = click.IntRange(1, 10_000_000)


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter("give one such as utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(name).name


options = together(
    click.option(
        "--format",
        type=click.Choice(["csv", "xlsx", "jsonl", "json", "lines"], case_sensitive=False),
        help="Of the items, if their file's name does not say.",
    ),
    click.option(
        "--encoding", default="utf-8", callback=_encoding, help="Of the items, if not UTF-8."
    ),
    click.option(
        "--rename",
        multiple=True,
        metavar="COLUMN=FIELD",
        callback=lambda _, __, pairs: dict(map(values.pair, pairs)),
        help="Give a column or key of the items the name of a field. Repeatable.",
    ),
    click.option(
        "--allow-extra", is_flag=True, help="No column or key is meant for a field of another name."
    ),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet that has the items."),
    delimiter_option,
    click.option("--header-line", type=LINE, metavar="N", help="Tables: the header's line."),
    click.option("--first-line", type=LINE, metavar="N", help="Tables: the first item's line."),
    click.option("--last-line", type=LINE, metavar="N", help="Tables: ignore what follows."),
    click.option("--columns", metavar="A,B,...", help="Tables: the names, if there is no header."),
    click.option("--ragged", is_flag=True, help="Tables: pad short rows, and drop unnamed cells."),
    click.option(
        "--totals",
        type=click.Choice(["drop", "keep"]),
        help="Tables: what to do with rows that seem to add up others.",
    ),
    decimal_option,
    click.option(
        "--date-order",
        type=click.Choice(times.ORDERS, case_sensitive=False),
        help="Tables: the order of day, month and year in a date.",
    ),
    click.option(
        "--verbatim",
        multiple=True,
        metavar="FIELD",
        help="Send this field's text as it is, for the handler to read. Repeatable.",
    ),
)


def in_s3(flags: dict[str, Any]) -> Any:
    """A step's `items_s3`, with the flags that differ from their defaults."""
    given = {it.name: flags[it.name] for it in fields(Options) if flags[it.name]}
    changed = {name: it for name, it in given.items() if it != getattr(Options(), name)}
    return {"url": flags["items"]} | changed if changed else flags["items"]


def are_inputs(step: dict[str, Any]) -> bool:
    """With `item_at` or `$item`, an item is only part of an input, and no schema describes it."""
    return not (step.get("item_at") or reads_item(step))


def read(flags: dict[str, Any], step: dict[str, Any], name: str, schema: Any) -> Iterator[Any]:
    """`name` and `schema` are those of the type or the workflow that the step runs."""
    path, item_at = flags["items"], step.get("item_at")
    how = Options(**{field.name: flags[field.name] for field in fields(Options)})
    is_merged = isinstance(step.get("input"), dict) and item_at is None and are_inputs(step)
    shared = step["input"] if is_merged else None
    supplied = {*(shared or ()), *_filled_by_references(step)}
    wanted = Schema(schema, supplied, item_at if isinstance(item_at, str) else "")
    # With input_from, an item is not whole until the steps before it have run.
    is_judged = schema is not None and not step.get("input_from")
    type = Type(name=name, input_schema=json.dumps(schema) if is_judged else None)
    # The stack checks items too, but only after the upload, and cannot name the file's line.
    check, line = ItemCheck(type, jsontext.dump(shared), None), None
    with source.opened(path) as stream:
        for line, item in items.read(stream, path, how, wanted, terminal.note):
            try:
                check(jsontext.dump(item), item)
            except Invalid as error:
                raise source.BadFile(path, line, f"{error}.") from None
            yield item
    if line is None:
        # A failed export can leave an empty file, and the job would succeed with nothing done.
        terminal.note(f"{place(path, None)} has no items, so the batch is empty.")


def _filled_by_references(step: dict[str, Any]) -> list[str]:
    """A reference fills the field that its pointer starts with."""
    if reads_item(step) or not isinstance(references := step.get("input_from"), dict):
        return []
    return [pointer.split("/")[1] for pointer in references if "/" in pointer]
