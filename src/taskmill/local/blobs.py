"""`Blobs` in a folder, with signed URLs that the local server answers."""

import errno
import filecmp
import hmac
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from taskmill.local.disk import DiskFull
from taskmill.ports import BlobDraft, NoSuchBlob, Unavailable

URL_PREFIX = "/_blobs/"
PIECE = 1024 * 1024
DRAFT_SUFFIX = ".draft"

_NAME = re.compile(r"[\w-][\w.-]{0,200}(/[\w-][\w.-]{0,200})*", re.ASCII)
"""No part starts with a dot, so no name leads out of the folder."""


class FolderBlobs:
    def __init__(self, folder: Path, base_url: str, signing_key: bytes) -> None:
        self._folder = folder
        self._base_url = base_url
        self._signing_key = signing_key

    def put(self, name: str, data: bytes) -> None:
        self.write(name, [data])

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        """A reader sees the whole blob or none of it, whenever the writer dies."""
        path = self._path(name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.writelines(pieces)
                Path(draft).replace(path)
            except BaseException:
                Path(draft).unlink(missing_ok=True)
                raise
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise DiskFull(error.strerror) from error
            raise Unavailable(f"Blob {name} was not written: {error}") from error

    def open(self, name: str) -> BinaryIO:
        try:
            return self._path(name).open("rb")
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise NoSuchBlob(name) from None

    def get(self, name: str, span: tuple[int, int] | None = None) -> bytes:
        with self.open(name) as file:
            if span is None:
                return file.read()
            file.seek(span[0])
            return file.read(span[1] - span[0])

    def size(self, name: str) -> int | None:
        try:
            with self.open(name) as file:
                return file.seek(0, os.SEEK_END)
        except NoSuchBlob:
            return None

    def stream(self, name: str) -> Iterator[bytes]:
        with self.open(name) as file:
            while piece := file.read(PIECE):
                yield piece

    def copy(self, source: str, target: str) -> None:
        self.write(target, self.stream(source))

    def url(self, name: str, seconds: int) -> str:
        return self._signed(name, "GET", seconds)

    def upload_url(self, name: str, seconds: int) -> str:
        return self._signed(name + DRAFT_SUFFIX, "PUT", seconds)

    def draft(self, name: str) -> BlobDraft | None:
        draft, path = self._path(name + DRAFT_SUFFIX), self._path(name)
        with suppress(FileNotFoundError):
            conflicts = path.exists() and not filecmp.cmp(draft, path, shallow=False)
            return BlobDraft(draft.stat().st_size, conflicts)
        return None

    def seal(self, name: str) -> bool:
        """Links the blob to its draft. A later PUT replaces the draft, so the blob is unchanged."""
        draft, path = self._path(name + DRAFT_SUFFIX), self._path(name)
        with suppress(FileNotFoundError):
            with suppress(FileExistsError):
                path.hardlink_to(draft)
            if not (path.samefile(draft) or filecmp.cmp(draft, path, shallow=False)):
                return False
            path.touch()
            draft.unlink()
        return True

    def _signed(self, name: str, method: str, seconds: int) -> str:
        expires = str(int(time.time()) + seconds)
        signature = self._sign(name, method, expires)
        return f"{self._base_url}{URL_PREFIX}{name}?expires={expires}&signature={signature}"

    def allows(self, name: str, method: str, expires: str, signature: str) -> bool:
        wanted = self._sign(name, method, expires)
        return hmac.compare_digest(signature.encode(), wanted.encode()) and (
            time.time() < int(expires)
        )

    def delete_older_than(self, epoch_seconds: float) -> None:
        """What the bucket's lifecycle rule does."""
        for parent, _, names in os.walk(self._folder, topdown=False):
            folder = Path(parent)
            # A writer may add or rename a file meanwhile. The next sweep will see to the rest.
            with suppress(OSError):
                is_old = folder.stat().st_mtime < epoch_seconds
                for name in names:
                    if (folder / name).stat().st_mtime < epoch_seconds:
                        (folder / name).unlink()
                if is_old:
                    folder.rmdir()

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise NoSuchBlob(name)
        return self._folder / name

    def _sign(self, name: str, method: str, expires: str) -> str:
        return hmac.digest(self._signing_key, f"{method} {expires} {name}".encode(), "sha256").hex()
