"""The options and arguments that several commands take, and their completion in a shell."""

import functools
import re
from collections.abc import Callable, Iterable

import click

from taskmill import bounds
from taskmill.cli.remote import Command
from taskmill.client import ApiError, Client
from taskmill.model.base import Status

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for several options, which the help lists in this order."""
    return lambda command: functools.reduce(lambda it, add: add(it), reversed(options), command)


def completer(names: Callable[[Client], Iterable[str]]) -> Completer:
    def complete(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
        try:
            url, key = ctx.params.get("url"), ctx.params.get("api_key")
            found = names(Client(url, key, timeout=2, retries=0))
            return [name for name in found if name.startswith(start)]
        except (ApiError, ValueError):
            return []

    return complete


def _namespace(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    """An empty one is refused: a script's unset variable must not mean "every namespace"."""
    if name is not None and not re.fullmatch(bounds.NAME_PATTERN, name):
        raise click.BadParameter('use up to 100 letters, digits, ".", "_" and "-".')
    return name


def namespace_with(help: str) -> Callable[[Command], Command]:
    return click.option("--namespace", metavar="NAME", callback=_namespace, help=help)


def _delimiter(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    mark = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}.get(text or "", text)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise click.BadParameter('give one character, or "tab".')
    return mark


complete_job = completer(lambda client: (job.id for job in client.jobs(limit=20)))
complete_type = completer(lambda client: (type.name for type in client.types()))
complete_workflow = completer(lambda client: (it.name for it in client.workflows()))

job_argument = click.argument("job_id", shell_complete=complete_job)
status_option = click.option(
    "--status",
    type=click.Choice([status.value for status in Status], case_sensitive=False),
    help="Only those in this state.",
)
reason_option = click.option("--reason", metavar="TEXT", help="Why, for the history.")
step_option = click.option("--step", metavar="NAME", help="Only the tasks of this step.")
decimal_option = click.option(
    "--decimal", type=click.Choice([".", ","]), help="CSV: the decimal mark."
)
delimiter_option = click.option(
    "--delimiter", metavar="CHAR", callback=_delimiter, help='CSV: the separator, or "tab".'
)
namespace_option = namespace_with("In this namespace. For a key that has none.")
type_option = click.option(
    "--type", metavar="TYPE", shell_complete=complete_type, help="Only of this type."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
