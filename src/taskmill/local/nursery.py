"""The process that imports the stack once, forks each worker, and kills them all at the end.

It runs in a session of its own and watches its connection to the server, so that no worker, nor
anything that a handler started, outlives the server however that dies.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import NoReturn

from taskmill import runtime
from taskmill.local import loader, worker
from taskmill.local.messages import Channel, Setup
from taskmill.system import starting_up

SLOW_IMPORTS = (
    "taskmill.api.web",
    "taskmill.documents.others",
    "taskmill.local.chores",
    "taskmill.sdk.logs.children",
    "jsonschema",
)


def main(control: Connection, held: list[int]) -> None:
    """`held` are descriptors to keep open for as long as any worker lives."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    with starting_up():
        # Before the setup comes: the server is reading the template meanwhile.
        for name in SLOW_IMPORTS:
            importlib.import_module(name)
        setup: Setup = control.recv()
        _warm(setup)
    # A collection in a worker would touch, and so copy, every page that it shares. No user's code
    # has been loaded yet.
    gc.freeze()
    workers: set[int] = set()
    try:
        while True:
            if (ended := control.recv()) is not None:
                workers.remove(ended)
                control.send(_reap(ended))
                continue
            server_end, worker_end = socket.socketpair()
            if (pid := os.fork()) == 0:
                for it in (control, server_end):
                    it.close()
                _work(Channel(worker_end), setup, held)
            workers.add(pid)
            # On both sides of the fork, so that the group exists whichever runs first.
            with suppress(OSError):
                os.setpgid(pid, pid)
            with server_end, worker_end:
                control.send(pid)
                # On macOS it awaits a receipt: a descriptor that is closed in flight may be lost.
                send_handle(control, server_end.fileno(), os.getppid())
    finally:
        for pid in workers:
            _reap(pid)


def _warm(setup: Setup) -> None:
    if setup.emulated is not None:
        from taskmill import aws

        # A client is slow to make, and opens no connection until it is used.
        clients = setup.emulated.clients()
        _ = clients.dynamodb, clients.s3, clients.sqs, clients.ssm
        _ = clients.functions, clients.waiting_functions
        runtime.bind(aws.build(clients, setup.emulated.resources, setup.settings))
    loader.mount(setup.code)
    for handler in setup.own_handlers:
        loader.entry_point(handler)
    importlib.import_module(f"{loader.PACKAGE}.gateway.app").api.load_routes()


def _work(channel: Channel, setup: Setup, held: list[int]) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        for descriptor in held:
            os.close(descriptor)
        worker.serve(channel, setup)
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
    except (EOFError, ConnectionError):
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _reap(pid: int) -> int:
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main(Connection(int(sys.argv[1])), [int(it) for it in sys.argv[2:]])
    os._exit(0)
