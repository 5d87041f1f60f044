"""Today's functions, in this process. Only this file here knows today's internals."""

import functools
import re
from contextlib import ExitStack, closing

from taskmill import runtime
from taskmill.aws import Clients, provision
from taskmill.aws.rows import DynamoRows
from taskmill.local import template
from taskmill.local.blobs import FolderBlobs
from taskmill.local.rows import SqliteRows
from taskmill.stack import Settings, Stack
from taskmill.system import SystemClock, one_by_one
from tests.upgrade.host import API_URL, Host


def host(world, cleanup: ExitStack) -> Host:
    storage = world.storage
    if storage.table:
        url, name = storage.table
        clients = _clients_for(url)
        rows = DynamoRows(clients, provision.create_table(clients, name), one_by_one, SystemClock())
    else:
        rows = cleanup.enter_context(closing(SqliteRows(storage.database)))
    new_stack = functools.partial(
        Stack,
        rows=rows,
        blobs=FolderBlobs(storage.blobs, API_URL, b"key"),
        each=one_by_one,
        settings=Settings(api_url=API_URL, allowed_hosts=(world.receiver.host,)),
    )
    return Host("today", world, new_stack, runtime.bind)


@functools.cache
def _clients_for(url: str) -> Clients:
    return Clients.emulated(url, {})


def function_for(method: str, path: str) -> str:
    """Which function the template gives a request to."""
    return "generator" if _generators_routes().fullmatch(f"{method} {path}") else "gateway"


@functools.cache
def _generators_routes() -> re.Pattern:
    routes = [it for it in template.read().routes if it.function.lower().endswith("generator")]
    return re.compile(
        re.sub(r"\{\w+\}", "[^/]+", "|".join(f"{it.method} {it.path}" for it in routes))
    )
