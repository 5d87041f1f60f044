"""The folder that holds a local stack's state."""

import fcntl
import hmac
import os
import secrets
import time
from pathlib import Path

from taskmill.local.messages import DevError

LOCK_SECONDS = 3
"""The workers of a run that was just killed hold the folder until the last of them is gone."""

DATABASE = "rows.sqlite"


def make(path: Path) -> None:
    """Only its owner may read it, and git passes over it. Raises `DevError`."""
    try:
        if not path.exists():
            path.mkdir(0o700, parents=True, exist_ok=True)
            (path / ".gitignore").write_text("*\n")
    except OSError as error:
        raise DevError(f"{path} cannot hold the state: {error.strerror}.") from None


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.database = self.path / DATABASE
        self.blobs = self.path / "blobs"
        make(path)
        try:
            self.lock = os.open(self.path / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise DevError(f"{path} cannot hold the state: {error.strerror}.") from None
        self._take_lock()
        seed = self.path / "seed"
        if not seed.exists() or not seed.stat().st_size:
            seed.touch(0o600)
            seed.write_text(secrets.token_hex(32))
        self._seed = seed.read_bytes()

    def secret(self, purpose: str) -> bytes:
        """The same on every run, so that keys and signed URLs outlast a restart."""
        return hmac.digest(self._seed, purpose.encode(), "sha256")

    def close(self) -> None:
        os.close(self.lock)

    def _take_lock(self) -> None:
        until = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() < until:
                    time.sleep(0.02)
                    continue
                owner = os.pread(self.lock, 20, 0).decode().strip()
                self.close()
                raise DevError(
                    f"Another taskmill dev (process {owner}) is using {self.path}. "
                    "Stop it, or pass another folder with --data."
                ) from None
            os.pwrite(self.lock, f"{os.getpid():<20}".encode(), 0)
            return
