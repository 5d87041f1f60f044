"""A job document from a file, flags and a file of items."""

import functools
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import click

from taskmill import bounds
from taskmill.cli import items, machines, values
from taskmill.cli.files import documents, source, unquoted
from taskmill.cli.options import (
    complete_type,
    complete_workflow,
    together,
)
from taskmill.client import Client, NotFound
from taskmill.problems import nearest, quoted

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
    items.options,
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
    if (path := flags["items"]) is not None and path.startswith("s3://"):
        step.pop("items", None)
        step["items_s3"] = items.in_s3(flags)
    elif path is not None:
        step.pop("items_s3", None)
        found = items.read(flags, step, *_type_of(client, step, schemas))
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


def _type_of(client: Client, step: dict[str, Any], schemas: Callable[..., Any]) -> tuple[str, Any]:
    """The name of what the step runs, for messages, and its input schema if it has one."""
    name = step.get("type", "" if step.keys() & {"steps", "machine", "workflow"} else None)
    if not isinstance(name, str):
        raise click.UsageError("Say which type the items are for, with --type.")
    if not items.are_inputs(step):
        return name, None
    if name:
        # An unknown type raises here, before a long file is read.
        return name, client.type(name).input_schema
    if (schema := schemas(step)) is not None:
        name = step["workflow"] if "@" in step["workflow"] else f"{step['workflow']}@latest"
    return name, schema
