"""dynalite, a DynamoDB emulator with atomic conditional writes. `make dynalite` installs it."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

CLI = Path(__file__).parents[2] / ".tools/dynalite/node_modules/dynalite/cli.js"
HOST = "127.0.0.1"

OUTLIVE_CLIENTS = """
process.on("uncaughtException", (error) => { if (error.code !== "ECONNRESET") throw error });
require(process.argv[1]);
"""
"""dynalite exits when a client dies partway through a request, and some tests kill their stack."""


@contextmanager
def running_dynalite(path: Path | None = None) -> Iterator[str]:
    """Yields its URL, on a free port of loopback. Given `path`, its tables are kept there."""
    node = shutil.which("node")
    if node is None or not CLI.exists():
        missing = pytest.fail if os.getenv("CI") == "true" else pytest.skip
        missing("dynalite is not installed: install Node.js and run `make dynalite`.")
    stored = ["--path", str(path)] if path else []
    # It cannot pick a port itself, and another process may take ours before it listens.
    for _ in range(3):
        port = _free_port()
        options = ["--host", HOST, "--port", str(port), "--createTableMs", "0", *stored]
        command = [node, "--eval", OUTLIVE_CLIENTS, "--", CLI, *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                if process.stdout.readline().startswith(b"Dynalite listening"):
                    yield f"http://{HOST}:{port}"
                    return
            finally:
                process.kill()
    raise RuntimeError("dynalite did not start.")


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]
