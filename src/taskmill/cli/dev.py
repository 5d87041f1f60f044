"""`taskmill dev`."""

import math
import os
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from taskmill.model import webhook_secrets

if TYPE_CHECKING:
    from taskmill.local.dev import Dev, Options

DEFAULT_DATA = Path(".taskmill")
SECRET_VARIABLE = "TASKMILL_SECRET_"

OPEN_FILES = 4096

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _shaped(shape: str, advice: str) -> Any:
    """A check of each value against a pattern. The value may be a secret, so it is not shown."""

    def check(context: click.Context, parameter: click.Parameter, given: Any) -> Any:
        for value in given if isinstance(given, tuple) else [given]:
            if value is not None and not re.fullmatch(shape, value, re.ASCII | re.DOTALL):
                raise click.BadParameter(advice)
        return given

    return check


_url = _shaped(r"https?://[!-~]+", "write a URL, such as http://127.0.0.1:8000.")


def _seconds(context: click.Context, parameter: click.Parameter, given: float) -> float:
    if math.isnan(given):
        raise click.BadParameter("it must be a number of seconds.")
    return given


def _webhook_secret(context: click.Context, parameter: click.Parameter, given: str | None) -> Any:
    if given is None or (
        given.startswith(webhook_secrets.PREFIX) and webhook_secrets.decode(given)
    ):
        return given
    raise click.BadParameter("write whsec_ and then the secret in base64.")


@click.command()
@click.argument("handlers", nargs=-1, type=_FILE, metavar="[HANDLERS.py]...")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8700,
    show_default=True,
    help="On 127.0.0.1. 0 takes any free port.",
)
@click.option(
    "--api-key",
    metavar="KEY",
    callback=_shaped(r"[!-~]+", "a key has ASCII letters, digits and punctuation, and no space."),
    help="An admin key. Without it, one is made and printed.",
)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"Where the state is kept.  [default on SQLite: {DEFAULT_DATA}]",
)
@click.option(
    "--tick",
    "tick_seconds",
    type=click.FloatRange(0.05, 366 * 86_400),
    callback=_seconds,
    default=5,
    show_default=True,
    metavar="SECONDS",
    help="How often the scheduler's and the monitor's timers fire.",
)
@click.option(
    "--workers",
    type=click.IntRange(1),
    default=8,
    show_default=True,
    metavar="N",
    help="How many handlers of each type can run at once.",
)
@click.option(
    "--function-timeout",
    "function_timeout_seconds",
    type=click.FloatRange(0.1, 366 * 86_400),
    callback=_seconds,
    default=900,
    show_default=True,
    metavar="SECONDS",
    help="When your handlers' processes are killed: a Lambda's Timeout.",
)
@click.option(
    "--plain",
    multiple=True,
    metavar="TYPE=FILE.py:FUNCTION",
    callback=_shaped(r"[^=]+=.+:\w+", "write TYPE=FILE.py:FUNCTION."),
    help="Serve a function of (event, context) as a plain Lambda. Repeatable.",
)
@click.option(
    "--backend",
    type=click.Choice(["sqlite", "moto"], case_sensitive=False),
    help="moto runs the boto3 adapters against an embedded moto.  [default: sqlite]",
)
@click.option(
    "--dynamodb-endpoint",
    metavar="URL",
    callback=_url,
    help="As --backend moto, with the table in this emulator.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="HOST[:PORT]",
    callback=_shaped(
        r"((\*\.)?[\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?",
        "write HOST, HOST:PORT or *.DOMAIN, with no scheme or path.",
    ),
    help="A host that the http type and webhooks may call. Repeatable.",
)
@click.option(
    "--aws-endpoint",
    metavar="URL",
    callback=_url,
    help="An emulator that takes the jobs' calls to AWS.",
)
@click.option(
    "--aws-profile",
    metavar="NAME",
    help="The AWS profile with which jobs call AWS. Without this or an endpoint, none can.",
)
@click.option(
    "--webhook-secret",
    metavar="whsec_...",
    callback=_webhook_secret,
    help="Signs webhooks. Without it, one is made, and printed if a host is allowed.",
)
@click.option(
    "--secret",
    multiple=True,
    metavar="[NAMESPACE/]NAME=VALUE",
    callback=_shaped(r"([\w.-]+/)?[\w.-]+=.+", "write NAME=VALUE, or NAMESPACE/NAME=VALUE."),
    help=f"A stored secret, as the variable {SECRET_VARIABLE}NAME also sets. Repeatable.",
)
def dev(
    data: Path | None,
    plain: tuple[str, ...],
    backend: Literal["sqlite", "moto"] | None,
    dynamodb_endpoint: str | None,
    secret: tuple[str, ...],
    **given: Any,
) -> None:
    """Run a whole stack on this machine, with the built-in types and those in HANDLERS.py.

    A handler file is loaded again whenever it changes.
    """
    # Imported late, so that listing the commands stays quick.
    from taskmill.local.dev import Options, running
    from taskmill.local.handlers import Plain
    from taskmill.local.messages import DevError

    if dynamodb_endpoint and backend == "sqlite":
        raise click.UsageError("--dynamodb-endpoint does not go with --backend sqlite.")
    backend = backend or ("moto" if dynamodb_endpoint else "sqlite")
    functions = []
    for text in plain:
        type, _, place = text.partition("=")
        file, _, name = place.rpartition(":")
        functions.append(Plain(type, Path(file), name))
    options = Options(
        plain=functions,
        data=data or (DEFAULT_DATA if backend == "sqlite" else None),
        backend=backend,
        dynamodb_endpoint=dynamodb_endpoint,
        secrets=_secrets(secret),
        **given,
    )
    _allow_many_connections()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), running(options) as stack:
            click.echo(_banner(stack, options))
            stack.watch()
    except DevError as error:
        raise click.ClickException(str(error).rstrip()) from None


def _allow_many_connections() -> None:
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES), hard))


def _secrets(given: tuple[str, ...]) -> dict[str, str]:
    secrets = {
        name.removeprefix(SECRET_VARIABLE): value
        for name, value in os.environ.items()
        if name.startswith(SECRET_VARIABLE)
    }
    for text in given:
        name, _, value = text.partition("=")
        secrets[name] = value
    return secrets


def _banner(stack: "Dev", options: "Options") -> str:
    if stack.cloud is None:
        state = f"SQLite, in {options.data}"
    elif options.dynamodb_endpoint is None:
        state = "in memory, and lost on exit"
    elif options.data is None:
        state = f"rows at {options.dynamodb_endpoint}; large values lost on exit without --data"
    else:
        state = f"rows at {options.dynamodb_endpoint}; large values in {options.data}"
    lines = [
        f"Taskmill is ready at {stack.url}",
        f"  Types: {', '.join(stack.types)}",
        f"  State: {state}",
    ]
    if stack.cloud is not None:
        lines.append(f"  moto:  {stack.cloud.url}")
    if reached := options.aws_endpoint or options.aws_profile:
        lines.append(f"  AWS:   {reached}")
    if options.allowed_hosts and not options.webhook_secret:
        lines.append(f"  Webhook secret: {stack.webhook_secret}")
    lines += ["", f"export TASKMILL_URL={stack.url}"]
    if not options.api_key:
        lines.append(f"export TASKMILL_API_KEY={stack.api_key}")
    return "\n".join([*lines, ""])
