"""A job document from a file, flags and a file of items."""

import codecs
import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from itertools import islice
from typing import Any

import click

from taskmill import bounds
from taskmill.cli import machines, terminal, values
from taskmill.cli.files import documents, source, unquoted
from taskmill.cli.files.unquoted import reads_item
from taskmill.cli.remote import (
    complete_type,
    complete_workflow,
    decimal_option,
    delimiter_option,
    together,
)
from taskmill.client import Client, NotFound
from taskmill.files import items, times
from taskmill.files.schema import Schema
from taskmill.files.source import Options, place
from taskmill.model.types import Type
from taskmill.problems import Invalid, nearest, quoted
from taskmill.values import jsontext
from taskmill.values.checks import ItemCheck

JOB_OPTIONS = (
    "name",
    "labels",
    "priority",
    "fair_key",
    "delay_seconds",
    "run_at",
    "webhook",
    "deadline_seconds",
    "fail_fast",
    "debounce",
    "lock",
    "namespace",
)
"""Those of `JobOptionsDocument`, which is too slow to import for every submission."""
LINE = click.IntRange(1, 10_000_000)


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter("give one such as utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(name).name


# A command passes the values of these to `compose`.
job_options = together(
    click.argument("file", required=False, type=click.Path(allow_dash=True)),
    click.option("--type", metavar="TYPE", shell_complete=complete_type, help="The tasks' type."),
    click.option(
        "--workflow",
        metavar="NAME[@VERSION]",
        shell_complete=complete_workflow,
        help="A saved workflow, in place of a type.",
    ),
    click.option(
        "--input", metavar="JSON|@FILE", help="The job's or step's input, or what all items share."
    ),
    click.option(
        "--items",
        type=click.Path(allow_dash=True),
        metavar="FILE",
        help="One task for each item of a .csv, .xlsx, .jsonl or .json file, or its .gz. "
        "The stack itself reads an s3:// URL, which may also be a prefix.",
    ),
    click.option("--step", metavar="NAME", help="The step of a graph that these flags are for."),
    machines.options,
    click.option("--name", help="The job's name."),
    click.option("--label", multiple=True, metavar="NAME=VALUE", help="A label. Repeatable."),
    click.option(
        "--set",
        multiple=True,
        metavar="OPTION=VALUE",
        help="Any job or step option, such as priority=9 or max_attempts=5. Repeatable.",
    ),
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


def compose(
    client: Client,
    flags: dict[str, Any],
    namespace: str | None,
    base: dict[str, Any] | None = None,
    *,
    lazily: bool = True,
) -> dict[str, Any]:
    """The file's job, or else `base`, with the flags applied. Its items are read `lazily`."""
    if [flags["file"], flags["items"], (flags["input"] or "").replace("@-", "-")].count("-") > 1:
        raise click.UsageError("Only one file can be standard input.")
    job = dict(base or {}) if flags["file"] is None else documents.as_spelt(flags["file"])
    job = machines.as_job(job)
    if not isinstance(job, dict):
        fix = " For a list of items, use --type and --items." if isinstance(job, list) else ""
        raise source.BadFile(flags["file"], None, f'a job has "type" or "steps" at its top.{fix}')
    if not (job or flags["file"] or flags["type"] or flags["workflow"]):
        raise click.UsageError(
            "Name a job file, or give --type or --workflow. For standard input, name -."
        )
    _apply_to_job(job, flags)
    machines.require([job], flags)
    machines.apply(job, flags["file"], flags)
    options = [it for it in flags["set"] if not _is_job_option(it)]
    runs = {name: flags[name] for name in ("type", "workflow") if flags[name] is not None}
    is_for_step = options or runs or any(flags[name] is not None for name in ("items", "step"))
    if options or runs or any(flags[name] is not None for name in ("input", "items")):
        # A graph has an input of its own.
        step = _step(job, flags["step"]) if is_for_step else job
        step |= values.settings(options, step)
        for replaced in ("type", "workflow") if runs else ():
            step.pop(replaced, None)
        step |= runs
        if flags["input"] is not None:
            step["input"] = values.json_value("--input", flags["input"], documents.as_spelt)
    schemas = schema_finder(client, namespace or job.get("namespace"))
    unquoted.settle_job(job, schemas)
    if (flags["items"] or "").startswith("s3://"):
        step.pop("items", None)
        step["items_s3"] = _in_s3(flags)
    elif flags["items"] is not None:
        step.pop("items_s3", None)
        found = _items(client, step, flags, schemas)
        step["items"] = found if lazily else list(islice(found, bounds.MEMBERS + 1))
    return job


def schema_finder(client: Client, namespace: Any) -> Callable[[Mapping[str, Any]], Any]:
    """Gives the input schema of a step's type or workflow, if it has one."""

    @functools.cache
    def find(field: str, name: str) -> Any:
        # The stack refuses an unknown name with a better message, which names the step.
        with suppress(NotFound):
            if field == "type":
                return client.type(name).input_schema
            return client.workflow(name, namespace=namespace).input_schema

    def of_step(step: Mapping[str, Any]) -> Any:
        field = "workflow" if "workflow" in step else "type"
        return find(field, name) if isinstance(name := step.get(field), str) else None

    return of_step


def _is_job_option(setting: str) -> bool:
    return re.split("[.=]", setting)[0].replace("-", "_") in JOB_OPTIONS


def _apply_to_job(job: dict[str, Any], flags: dict[str, Any]) -> None:
    job |= values.settings(filter(_is_job_option, flags["set"]), job)
    if flags["name"] is not None:
        job["name"] = flags["name"]
    if flags["label"] and isinstance(labels := job.get("labels", {}), dict):
        job["labels"] = labels | dict(map(values.pair, flags["label"]))


def _step(job: dict[str, Any], name: str | None) -> dict[str, Any]:
    """The step that the flags change."""
    if not isinstance(steps := job.get("steps"), dict):
        return job
    if name is None:
        raise click.UsageError("The job has steps. Say which one these flags are for, with --step.")
    if not isinstance(steps.get(name), dict):
        raise click.UsageError(f"The job has no step {quoted(name)}.{nearest(name, steps)}")
    step: dict[str, Any] = steps[name]
    return step


def _in_s3(flags: dict[str, Any]) -> Any:
    given = {it.name: flags[it.name] for it in fields(Options) if flags[it.name]}
    options = {name: it for name, it in given.items() if it != getattr(Options(), name)}
    return {"url": flags["items"]} | options if options else flags["items"]


def _items(
    client: Client, step: dict[str, Any], flags: dict[str, Any], schemas: Callable[..., Any]
) -> Iterator[Any]:
    path = flags["items"]
    options = Options(**{field.name: flags[field.name] for field in fields(Options)})
    if not isinstance(
        name := step.get("type", "" if step.keys() & {"steps", "machine", "workflow"} else None),
        str,
    ):
        raise click.UsageError("Say which type the items are for, with --type.")
    # With item_at or $item, the type's schema is not that of an item.
    is_input = not (step.get("item_at") or reads_item(step))
    schema = None
    if is_input:
        schema = client.type(name).input_schema if name else schemas(step)
    if schema is not None and not name:
        name = step["workflow"] if "@" in step["workflow"] else f"{step['workflow']}@latest"
    is_merged = isinstance(step.get("input"), dict) and is_input and step.get("item_at") is None
    shared = step["input"] if is_merged else None
    references = None if reads_item(step) else step.get("input_from")
    # A reference fills the field that its pointer starts with.
    filled = (
        [it.split("/")[1] for it in references if "/" in it] if isinstance(references, dict) else []
    )
    item_at = step.get("item_at")
    wanted = Schema(schema, {*(shared or ()), *filled}, item_at if isinstance(item_at, str) else "")
    # With input_from, an item is not whole until the steps before it have run.
    judged = schema is not None and not step.get("input_from")
    type = Type(name=name, input_schema=json.dumps(schema) if judged else None)

    def checked() -> Iterator[Any]:
        # The stack checks items too, but only after the upload, and cannot name the file's line.
        check, line = ItemCheck(type, jsontext.dump(shared), None), None
        with source.opened(path) as stream:
            for line, item in items.read(stream, path, options, wanted, terminal.note):
                try:
                    check(jsontext.dump(item), item)
                except Invalid as error:
                    raise source.BadFile(path, line, f"{error}.") from None
                yield item
        if line is None:
            # A failed export can leave an empty file, and the job would succeed with nothing done.
            terminal.note(f"{place(path, None)} has no items, so the batch is empty.")

    return checked()
