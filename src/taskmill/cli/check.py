"""`taskmill check`. The files go to the stack's own functions, which run here, in memory."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from taskmill.cli import machines, terminal, workflows
from taskmill.cli.compose import schema_finder
from taskmill.cli.files import documents, unquoted
from taskmill.cli.files.source import BadFile
from taskmill.cli.options import (
    json_option,
    namespace_option,
)
from taskmill.client import ApiError, Client, Invalid
from taskmill.local import console, loader
from taskmill.sdk.handler import Handler
from taskmill.testing import stand_ins
from taskmill.testing.jobs import by_type
from taskmill.testing.sandbox import Sandbox
from taskmill.values.escapes import safe

ANY_ENDPOINT = "http://aws.invalid"
"""Only the stack knows its roles. With an endpoint named, a job has one, and no check calls it."""


@click.command()
@click.argument("files", nargs=-1, metavar="FILE...", type=click.Path(allow_dash=True))
@click.option(
    "--handlers",
    multiple=True,
    metavar="FILE.py",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with @handler functions, which is imported. Repeatable.",
)
@click.option(
    "--type",
    "types",
    multiple=True,
    metavar="TYPE",
    help="Another type that the stack has, such as a plain Lambda. Repeatable.",
)
@click.option(
    "--workflow",
    "named",
    multiple=True,
    metavar="[NAME=]FILE",
    help="Check this file as a workflow, which the others may name. Repeatable.",
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="HOST[:PORT]",
    help="One of the stack's AllowedHosts. Repeatable.",
)
@machines.options
@click.option("--step", metavar="NAME", help="The step whose definition --bind is for.")
@namespace_option
@json_option
def check(
    files: Sequence[str],
    handlers: Sequence[Path],
    types: Sequence[str],
    named: Sequence[str],
    hosts: Sequence[str],
    namespace: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Find what a stack would refuse in jobs, schedules and workflows. It needs no stack, and runs
    no task. It exits with 1 if a file is refused.

    A file with "cron" is a schedule. Any other with "job" is a workflow, named as the file is.

    \b
      taskmill check jobs/*.yaml --handlers handlers.py
    """
    if not (files or named):
        raise click.UsageError("Name at least one file to check.")
    known = {name: Handler(name, lambda task: None, {}) for name in types} | _load(handlers)
    sandbox = Sandbox(known, hosts, {}, ANY_ENDPOINT)
    sandbox.register_all()
    verdicts = _verdicts(sandbox, files, named, namespace, flags)
    if as_json:
        terminal.print_json_list({"file": path, "error": it} for path, it in verdicts.items())
    else:
        for path, refusal in verdicts.items():
            click.echo(safe(refusal or f"{path}: ok"))
    if any(verdicts.values()):
        raise SystemExit(1)


def _load(paths: Sequence[Path]) -> dict[str, Handler]:
    modules = []
    for path in paths:
        try:
            modules.append(loader.load_file(path.resolve(), path.read_bytes()))
        except (Exception, SystemExit) as error:
            trace = console.trace(error)
            raise click.ClickException(f"{path} cannot be imported:\n{trace}") from None
        if not loader.handlers_in(modules[-1]):
            raise click.ClickException(f'{path} has no function with @handler("TYPE").')
    try:
        return by_type(modules)
    except ValueError as error:
        raise click.ClickException(str(error)) from None


def _verdicts(
    sandbox: Sandbox,
    files: Sequence[str],
    named: Sequence[str],
    namespace: str | None,
    flags: dict[str, Any],
) -> dict[str, str | None]:
    """Why each file is refused, if it is. The workflows are saved first, for the others to name."""
    names = {
        path: name or Path(path).stem for name, _, path in (it.rpartition("=") for it in named)
    }
    verdicts: dict[str, str | None] = dict.fromkeys([*files, *names])
    held, jobs = {}, []
    for path in verdicts:
        try:
            it = machines.as_job(documents.as_spelt(path))
            jobs.append(workflows.as_body(it)["job"])
            machines.apply(jobs[-1], path, flags)
        except BadFile as refusal:
            verdicts[path] = str(refusal)
            continue
        held[path] = it
        if isinstance(it, dict) and "job" in it and "cron" not in it:
            names.setdefault(path, Path(path).stem)
    if not any(verdicts.values()):
        machines.require(jobs, flags)

    def ask(path: str) -> str | None:
        client, document = sandbox.client, copy.deepcopy(held[path])
        try:
            if path in names:
                workflows.settle(client, document := workflows.as_body(document), namespace)
                stand_ins.save(sandbox, names[path], document, namespace, held.values())
            else:
                _submit(client, document, namespace)
        except ApiError as refusal:
            return f"{path}: {refusal.detail}"
        return None

    verdicts |= stand_ins.in_any_order([it for it in held if it in names], ask)
    return verdicts | {path: ask(path) for path in held if path not in names}


def _submit(client: Client, document: Any, namespace: str | None) -> None:
    if not isinstance(document, dict):
        raise Invalid('a job has "type", "steps" or "workflow" at its top.')
    document |= {"namespace": namespace} if namespace else {}
    namespace = document.get("namespace")
    if "cron" not in document:
        unquoted.settle_job(document, schema_finder(client, namespace))
        client.dry_run(document)
        return
    workflows.settle(client, document, namespace)
    client._transport.call("PUT", "/v1/schedules/checked", document)
    # If it stayed, the stack would not check the next file's cron line where the two are equal.
    client.delete_schedule("checked", namespace=namespace)
