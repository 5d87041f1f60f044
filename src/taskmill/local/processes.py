"""The server's side of the nursery: getting worker processes, and disposing of them."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import IO

from taskmill.local.messages import Channel, Setup


class Processes:
    def __init__(self, held: Sequence[int], output: IO[str] | None = None) -> None:
        """The nursery keeps the descriptors in `held` open until the last worker is dead."""
        self.output = output
        self._socket, theirs = socket.socketpair()
        self._control = Connection(os.dup(self._socket.fileno()))
        self._lock = threading.Lock()
        with theirs:
            passed = [theirs.fileno(), *held]
            self._nursery = subprocess.Popen(
                [sys.executable, "-P", "-m", "taskmill.local.nursery", *map(str, passed)],
                pass_fds=passed,
                start_new_session=True,
                stdout=output,
                stderr=output,
            )

    def set_up(self, setup: Setup) -> None:
        self._control.send(setup)

    def fork(self) -> tuple[int, Channel]:
        """A worker's id, which is also its process group's. Raises `OSError` or `EOFError`."""
        with self._lock:
            self._control.send(None)
            pid: int = self._control.recv()
            try:
                return pid, Channel(socket.socket(fileno=recv_handle(self._control)))
            except RuntimeError:
                raise ConnectionError("This process may open no more files.") from None

    def reap(self, pid: int) -> int:
        """Kill the worker's process group, and return its exit status; negative for a signal."""
        with self._lock:
            self._control.send(pid)
            status: int = self._control.recv()
            return status

    @property
    def is_alive(self) -> bool:
        return self._nursery.poll() is None

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._nursery.wait()
        with self._lock:
            self._control.close()
            self._socket.close()
