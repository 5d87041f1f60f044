"""`taskmill keys`: a stack's API keys, managed with no key: by AWS credentials, or its folder."""

import functools
import json
import shlex
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from taskmill.aws import deployed
from taskmill.aws.deployed import Deployed
from taskmill.cli import terminal
from taskmill.cli.options import (
    json_option,
    namespace_with,
)
from taskmill.local import state
from taskmill.local.messages import DevError
from taskmill.model import webhook_secrets
from taskmill.model.api_keys import SCOPES, ApiKey, Scope
from taskmill.model.namespaces import secret_name
from taskmill.ports import Denied, Unavailable
from taskmill.problems import quoted
from taskmill.stack import Stack
from taskmill.store import api_keys
from taskmill.values import times

CACHE_SECONDS = 60
"""How long API Gateway remembers a key: `ReauthorizeEvery` in template.yaml."""

NAME_LENGTH = 100
SAM_CONFIG = Path("samconfig.toml")


class Place(NamedTuple):
    """Where the keys are kept."""

    stack: Stack
    api_url: str | None
    deployed: Deployed | None = None


@click.group()
def keys() -> None:
    """Create, list and revoke the API keys of a deployed stack, or of a local one.

    With --stack these commands use your AWS credentials, as `sam deploy` does.
    """


def _on_stack(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--stack", metavar="NAME", help="The name given to sam deploy.")
    @click.option("--region", help="By default from samconfig.toml, or else your AWS settings.")
    @click.option("--profile", help="By default from samconfig.toml, or else your AWS settings.")
    @click.option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="In place of --stack: the folder of a taskmill dev, which may be running.",
    )
    @functools.wraps(command)
    def connected(
        stack: str | None, region: str | None, profile: str | None, data: Path | None, **rest: Any
    ) -> None:
        try:
            if stack is not None and data is None:
                region = region or _saved(stack, "region")
                profile = profile or _saved(stack, "profile")
                core = deployed.connect(stack, region=region, profile=profile)
                command(Place(core.stack, core.api_url, core), **rest)
            elif data is not None and not (stack or region or profile):
                with state.opened(data, may_create=command.__name__ == "create") as local:
                    command(Place(*local), **rest)
            else:
                raise click.UsageError(
                    "Give --stack NAME for a deployed stack, or else only --data DIR for a local "
                    "one. taskmill dev uses --data .taskmill by default."
                )
        except (deployed.Unreachable, DevError, Denied, Unavailable) as error:
            raise click.ClickException(str(error)) from None

    return connected


def _saved(stack: str, setting: str) -> str | None:
    """The region or profile that `sam deploy --guided` saved in this folder for this stack."""
    values = set()
    try:
        for environment in tomllib.loads(SAM_CONFIG.read_text("utf-8-sig")).values():
            if isinstance(environment, dict):
                saved = {
                    **environment.get("global", {}).get("parameters", {}),
                    **environment.get("deploy", {}).get("parameters", {}),
                }
                if saved.get("stack_name") == stack:
                    values.add(str(saved.get(setting) or ""))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, AttributeError, TypeError) as error:
        click.echo(
            f"{SAM_CONFIG} cannot be read ({error}). Using your default {setting}.", err=True
        )
        return None
    if len(values) > 1:
        # A guess could make or revoke a key of the same-named stack in another account or region.
        named = " and ".join(it or "the default" for it in sorted(values))
        raise click.UsageError(f"{SAM_CONFIG} has this stack in {named}. Choose with --{setting}.")
    if value := "".join(values):
        click.echo(f"Using the {setting} {value}, from {SAM_CONFIG}.", err=True)
    return value or None


def _checked_name(_context: click.Context, _option: click.Parameter, name: str) -> str:
    if len(name) > NAME_LENGTH or not name.isprintable():
        raise click.BadParameter(f"use up to {NAME_LENGTH} printable characters.")
    return name


@keys.command()
@_on_stack
@click.option("--name", default="", callback=_checked_name, help="Who or what the key is for.")
@click.option(
    "--scope",
    type=click.Choice(SCOPES, case_sensitive=False),
    default="admin",
    show_default=True,
    help="read: look. write: also submit, cancel and retry. admin: also types and schedules.",
)
@namespace_with("It sees only this namespace's jobs and schedules. Without one, it sees all.")
@json_option
def create(core: Place, name: str, scope: Scope, namespace: str | None, as_json: bool) -> None:
    """Make a key and print it, once, as lines for your shell."""
    # The secret is stored before the key is made, so a failure here leaves no unprinted key.
    if core.deployed and core.deployed.secrets.get(webhook_secrets.NAME) is None:
        _store_webhook_secret(core.deployed, None, overwrite=False)
    key, secret = api_keys.create(core.stack, name, scope, namespace=namespace)
    if as_json:
        click.echo(json.dumps(_view(key) | {"key": secret, "url": core.api_url}))
        return
    within = f" for the namespace {namespace}" if namespace else ""
    click.echo(f"Made the {scope} key {key.id}{within}. It cannot be shown again.", err=True)
    if core.api_url is not None:
        click.echo(f"export TASKMILL_URL={shlex.quote(core.api_url)}")
    click.echo(f"export TASKMILL_API_KEY={secret}")


@keys.command("list")
@_on_stack
@json_option
def list_all(core: Place, as_json: bool) -> None:
    """Show each key's id, name, scope and namespace, oldest first."""
    views = [_view(key) for key in sorted(api_keys.every(core.stack), key=lambda it: it.created_at)]
    if as_json:
        click.echo(json.dumps({"keys": views}))
        return
    rows = (list(view.values()) for view in views)
    empty = "There are no keys. Make one with `taskmill keys create`."
    terminal.print_table(("ID", "NAME", "SCOPE", "CREATED", "NAMESPACE"), rows, empty)


@keys.command()
@_on_stack
@click.argument("key")
def revoke(core: Place, key: str) -> None:
    """Delete a key, given its id, its name or the key itself."""
    own = api_keys.find(core.stack, key)
    found = [it for it in api_keys.every(core.stack) if key and key in (it.id, it.name)]
    if own is not None:
        found = [own]
    if not found:
        # Not quoted back: it may be a real key, of another stack.
        raise click.ClickException("This stack has no such key. See `taskmill keys list`.")
    if len(found) > 1:
        ids = ", ".join(it.id for it in found)
        raise click.ClickException(f"Several keys are named {quoted(key)}. Give one id: {ids}.")
    api_keys.revoke(core.stack, found[0])
    lag = f"{CACHE_SECONDS} more seconds" if core.deployed else "one more second"
    click.echo(f"Revoked {found[0].id}. The API may accept it for {lag}.")


@keys.command("webhook-secret")
@_on_stack
@namespace_with("That of this namespace's jobs. Without one, that of the jobs that have none.")
@click.option("--rotate", is_flag=True, help="Replace it. The new one signs within a minute.")
def webhook_secret(place: Place, namespace: str | None, rotate: bool) -> None:
    """Print the secret that signs webhooks, for their receivers."""
    if (core := place.deployed) is None:
        raise click.UsageError(
            "A local stack's is set with taskmill dev --webhook-secret, and a namespace's with "
            f"--secret NAMESPACE/{webhook_secrets.NAME}=whsec_..."
        )
    if rotate:
        _store_webhook_secret(core, namespace, overwrite=True)
    elif core.secrets.get(webhook_secrets.NAME) is None:
        _store_webhook_secret(core, None, overwrite=False)
    if not (key := webhook_secrets.key_of(namespace, core.secrets.get)):
        raise click.ClickException("The stored secret is not whsec_ and base64. Add --rotate.")
    secret = webhook_secrets.encode(key)
    if namespace is not None:
        # Once a receiver has a namespace's secret, rotating the stack's must not change it.
        core.secrets.put(secret_name(namespace, webhook_secrets.NAME), secret, overwrite=False)
    click.echo(secret)


def _store_webhook_secret(core: Deployed, namespace: str | None, *, overwrite: bool) -> None:
    secret = webhook_secrets.encode(core.stack.chance.randbytes(32))
    core.secrets.put(secret_name(namespace, webhook_secrets.NAME), secret, overwrite=overwrite)


def _view(key: ApiKey) -> dict[str, str | None]:
    created_at = times.show(key.created_at, "seconds")
    return {
        "id": key.id,
        "name": key.name,
        "scope": key.scope,
        "created_at": created_at,
        "namespace": key.namespace,
    }
