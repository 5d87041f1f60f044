"""`taskmill types`."""

from typing import Any

import click

from taskmill.cli import summary, terminal, values
from taskmill.cli.group import ListsByDefault
from taskmill.cli.options import (
    complete_type,
    reason_option,
)
from taskmill.cli.remote import remote
from taskmill.client import Client, TaskType
from taskmill.settings import SETTINGS

NOT_SETTINGS = TaskType.declared.keys() - SETTINGS.keys()
SETTINGS_HELP = "\b\nSettings:\n" + "\n".join(
    f"  {name:<20}{setting.rule.help}" for name, setting in SETTINGS.items()
)

name_argument = click.argument("name", shell_complete=complete_type)


@click.group(cls=ListsByDefault)
def types() -> None:
    """List types, change their settings, and pause them. A change needs an admin key."""


@types.command("list")
@remote
def list_all(client: Client, as_json: bool) -> None:
    """List the types. This is the default."""
    found = client.types()
    if as_json:
        terminal.print_json_list(found)
        return
    rows = (
        (
            type.name,
            type.max_attempts,
            type.timeout_seconds,
            type.max_concurrency,
            type.key_concurrency,
            type.rate_per_second,
            "; ".join(filter(None, ("paused" * type.paused, type.error))) or "active",
        )
        for type in found
    )
    header = ("TYPE", "ATTEMPTS", "TIMEOUT", "AT ONCE", "PER KEY", "PER SECOND", "STATE")
    terminal.print_table(header, rows, "No types.")


@types.command()
@remote
@name_argument
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a type's settings, where each comes from, its input schema, and who changed it."""
    _print(type := client.type(name), as_json)
    summary.print_history(() if as_json else type.get("history", ()))


@types.command("set", epilog=SETTINGS_HELP)
@remote
@name_argument
@click.argument("settings", nargs=-1, required=True, metavar="SETTING=VALUE...")
@reason_option
def change(
    client: Client, name: str, settings: tuple[str, ...], reason: str | None, as_json: bool
) -> None:
    """Change settings, with no deploy. An empty value or null clears one.

    \b
      taskmill types set invoice rate_per_second=20 backoff.max_seconds=60
      taskmill types set invoice max_concurrency=null
    """
    _change(client, name, values.settings(settings, client.type(name)), reason, as_json)


@types.command()
@remote
@name_argument
@reason_option
def pause(client: Client, name: str, reason: str | None, as_json: bool) -> None:
    """Start no more of a type's tasks. They wait, and running attempts finish."""
    _change(client, name, {"paused": True}, reason, as_json)


@types.command()
@remote
@name_argument
@reason_option
def resume(client: Client, name: str, reason: str | None, as_json: bool) -> None:
    """Let a paused type's tasks start."""
    _change(client, name, {"paused": False}, reason, as_json)


def _change(
    client: Client, name: str, settings: dict[str, Any], reason: str | None, as_json: bool
) -> None:
    _print(client.configure(name, **settings | ({"reason": reason} if reason else {})), as_json)


def _print(type: TaskType, as_json: bool) -> None:
    if as_json:
        terminal.print_json(type)
        return
    fields = {"type": type.name, "protocol": type.protocol, "error": type.error}
    for name, value in type.items():
        if name not in NOT_SETTINGS:
            origin = "  (live)" if name in type.live else "  (handler)" * (name in type.defaults)
            fields[name] = (terminal.shown(value) or "none") + origin
    terminal.print_fields({**fields, "input_schema": type.input_schema})
