"""`taskmill send` and `taskmill unsend`."""

import click

from taskmill.cli import terminal, values
from taskmill.cli.options import (
    namespace_option,
)
from taskmill.cli.remote import remote
from taskmill.client import Client
from taskmill.problems import quoted


@click.command()
@remote
@namespace_option
@click.argument("key")
@click.option("--data", metavar="JSON", help="What the tasks get as their result, or @FILE.")
def send(client: Client, key: str, data: str | None, namespace: str | None, as_json: bool) -> None:
    """Send the event KEY. Every step of the type `event` that waits for it, now or later, gets it.

    \b
      taskmill send paid-17 --data '{"amount": 25}'
    """
    value = None if data is None else values.json_value("--data", data)
    event = client.send(key, value, namespace=namespace)
    if as_json:
        terminal.print_json(event)
    else:
        terminal.note(f"The event {quoted(key)} is sent.")


@click.command()
@remote
@namespace_option
@click.argument("key")
def unsend(client: Client, key: str, namespace: str | None, as_json: bool) -> None:
    """Delete the event KEY, so that later steps wait for it again. Those that had it keep it."""
    client.delete_event(key, namespace=namespace)
    if not as_json:
        terminal.note(f"The event {quoted(key)} is deleted.")
