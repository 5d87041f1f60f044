"""A local stack's rows, reached from outside by its folder, whether or not `dev` is running."""

import json
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from taskmill.local import folder, template
from taskmill.local.console import Console
from taskmill.local.messages import DevError
from taskmill.local.rows import NewerFormat, SqliteRows
from taskmill.ports import Unavailable
from taskmill.stack import Settings, Stack
from taskmill.system import SystemClock, one_by_one

ADDRESSES = "addresses.json"


class Addresses(NamedTuple):
    """Where the last `dev` that used a folder served its API, and kept its rows."""

    api_url: str | None = None
    dynamodb_url: str | None = None
    """None on SQLite."""


def note(path: Path, addresses: Addresses) -> None:
    """In one step, as another process may be reading the file."""
    draft = path / f"{ADDRESSES}.new"
    draft.write_text(json.dumps(addresses._asdict()))
    draft.replace(path / ADDRESSES)


def open_rows(database: Path) -> SqliteRows:
    try:
        return SqliteRows(database)
    except NewerFormat as error:
        raise DevError(f"{error} Upgrade taskmill, or pass another folder with --data.") from None
    except (sqlite3.DatabaseError, OSError) as error:
        raise DevError(f"{database} cannot be opened: {error}.") from None


@contextmanager
def opened(path: Path, *, may_create: bool) -> Iterator[tuple[Stack, str | None]]:
    """A stack that is only good for its rows, and its API's address. Raises `DevError`."""
    api_url, dynamodb_url = _addresses(path)
    if dynamodb_url is not None:
        from taskmill import aws

        resources = aws.Resources(template.STACK, template.STACK, "")
        try:
            yield aws.build(aws.Clients.emulated(dynamodb_url), resources, Settings()), api_url
        except Unavailable:
            raise DevError(
                f"The rows of {path} are at {dynamodb_url}, which does not answer. "
                "Start taskmill dev first."
            ) from None
        return
    if not (path / folder.DATABASE).exists():
        if not may_create:
            raise DevError(f"{path} holds no stack. Give the --data of taskmill dev.")
        folder.make(path)
    unused: dict[str, Any] = dict.fromkeys(("blobs", "invoker", "timers", "registry", "secrets"))
    with closing(open_rows(path / folder.DATABASE)) as rows:
        stack = Stack(
            rows=rows,
            clock=SystemClock(),
            chance=random.SystemRandom(),
            each=one_by_one,
            observer=Console(),
            settings=Settings(),
            **unused,
        )
        yield stack, api_url


def _addresses(path: Path) -> Addresses:
    try:
        return Addresses(**json.loads((path / ADDRESSES).read_bytes()))
    except FileNotFoundError:
        return Addresses()
    except (OSError, ValueError, TypeError) as error:
        raise DevError(f"{path / ADDRESSES} cannot be read: {error}.") from None
