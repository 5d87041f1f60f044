"""`taskmill workflows`."""

from typing import Any

import click

from taskmill.cli import machines, summary, terminal, values
from taskmill.cli.compose import schema_finder
from taskmill.cli.files import documents, unquoted
from taskmill.cli.group import ListsByDefault
from taskmill.cli.options import (
    complete_workflow,
    namespace_option,
    reason_option,
)
from taskmill.cli.remote import Command, remote
from taskmill.client import Client, Workflow


def on_workflow(command: Command) -> Command:
    name_argument = click.argument("name", shell_complete=complete_workflow)
    return remote(name_argument(namespace_option(command)))


@click.group(cls=ListsByDefault)
def workflows() -> None:
    """List, save and delete named workflows. A change needs an admin key."""


@workflows.command("list")
@remote
@namespace_option
def list_all(client: Client, namespace: str | None, as_json: bool) -> None:
    """List the workflows. This is the default."""
    found = client.workflows(namespace=namespace)
    if as_json:
        terminal.print_json_list(found)
        return
    rows = ((it.name, it.namespace, it.version, it.saved_at) for it in found)
    header = ["WORKFLOW", "NAMESPACE", "VERSION", "SAVED"]
    empty = "No workflows. To add one: taskmill workflows set --help"
    terminal.print_table(header, rows, empty, sparse="NAMESPACE")
    summary.print_warnings(found)


@workflows.command()
@on_workflow
def show(client: Client, name: str, namespace: str | None, as_json: bool) -> None:
    """Show the latest version of NAME, or NAME@VERSION, and who saved each."""
    _print(found := client.workflow(name, namespace=namespace), as_json)
    summary.print_history(() if as_json else found.history)


@workflows.command("set")
@on_workflow
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--input-schema", metavar="JSON|@FILE", help="A JSON Schema that inputs must fit.")
@click.option(
    "--if-version",
    type=click.IntRange(0),
    metavar="N",
    help="Only if this is still the latest version. With 0, only if there is none.",
)
@machines.options
@reason_option
def save(
    client: Client, name: str, file: str, input_schema: str | None, as_json: bool, **given: Any
) -> None:
    """Save FILE as the next version. It holds a job, or "job" and "input_schema".

    \b
      taskmill workflows set orders orders.yaml --input-schema @order.json
      taskmill submit --workflow orders --input '{"id": 17}'
    """
    document = as_body(documents.as_spelt(file))
    flags = {it: given.pop(it) for it in ("substitute", "bind")}
    machines.require([document["job"]], flags)
    machines.apply(document["job"], file, flags)
    settle(client, document, given["namespace"])
    if input_schema is not None:
        document["input_schema"] = values.json_value("--input-schema", input_schema)
    _print(client.set_workflow(name, document, **given), as_json)


def as_body(held: Any) -> dict[str, Any]:
    """What a file holds, with its job under "job", where a workflow and a schedule have it."""
    return held if isinstance(held, dict) and "job" in held else {"job": machines.as_job(held)}


def settle(client: Client, body: dict[str, Any], namespace: str | None) -> None:
    """Makes each of YAML's unquoted words in a workflow or a schedule a text or a number."""
    if isinstance(body.get("job"), dict):
        unquoted.settle_job(body["job"], schema_finder(client, namespace))
    unquoted.settled(body)


@workflows.command()
@on_workflow
def delete(client: Client, name: str, namespace: str | None, as_json: bool) -> None:
    """Delete a workflow with all its versions. Its jobs go on, and can be retried."""
    client.delete_workflow(name, namespace=namespace)
    if as_json:
        terminal.print_json({"name": name, "deleted": True})
    else:
        terminal.note(f"Deleted the workflow {name}.")


def _print(workflow: Workflow, as_json: bool) -> None:
    if as_json:
        terminal.print_json(workflow)
        return
    terminal.print_fields(
        {
            "workflow": workflow.name,
            "namespace": workflow.namespace,
            "version": workflow.version,
            "saved": workflow.saved_at,
            "job": terminal.brief(workflow.job),
            "input schema": workflow.input_schema and terminal.brief(workflow.input_schema),
        }
    )
    summary.print_warnings([workflow])
