"""moto as a server on loopback, and the AWS adapters on an emulator."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from taskmill.aws import Clients, provision
from taskmill.aws.rows import DynamoRows
from taskmill.system import SystemClock, one_by_one


@contextmanager
def running_moto() -> Iterator[str]:
    """Yields its URL. Its conditional writes are not atomic: race on dynalite instead."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


def fresh_name() -> str:
    return f"test-{uuid.uuid4().hex[:12]}"


def fresh_rows(clients: Clients) -> DynamoRows:
    """On a new, empty table."""
    table = provision.create_table(clients, fresh_name())
    return DynamoRows(clients, table, one_by_one, SystemClock())
