"""What the commands that call a stack share: its address and key, `--json`, and its errors."""

import functools
from collections.abc import Callable
from typing import Any

import click

from taskmill.client import ApiError, Client, Unavailable

Command = Callable[..., None]

RETRIES = 4
"""These take about two seconds. A person is waiting, and should soon learn that a stack is down."""


def remote(command: Command) -> Command:
    """Passes the command a `client` first, and `as_json`."""

    @functools.wraps(command)
    def connected(url: str | None, api_key: str | None, **given: Any) -> None:
        try:
            client = Client(url, api_key, retries=RETRIES)
        except ValueError as error:
            raise click.ClickException(str(error)) from None
        try:
            with client:
                command(client, **given)
        except ApiError as error:
            detail = error.detail
            if isinstance(error, Unavailable) and error.idempotency_key:
                detail += (
                    "\nTo try again with no risk of a second job, pass "
                    f"--idempotency-key {error.idempotency_key}"
                )
            raise click.ClickException(detail) from None

    options = (
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON, for scripts."),
        click.Option(["--url"], metavar="URL", help="The stack, in place of TASKMILL_URL."),
        click.Option(["--api-key"], metavar="KEY", help="In place of TASKMILL_API_KEY."),
    )
    # click lists options in the reverse of this order, and these belong last in the help.
    vars(connected)["__click_params__"] = [
        *options[::-1],
        *vars(command).get("__click_params__", ()),
    ]
    return connected
