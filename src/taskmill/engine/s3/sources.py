"""The items that lie in S3, a shift at a time. Nothing here knows of batches.

Each source keeps its own place. `items` yields until its shift is over, and then raises `Paused`.
The source can then be stored, and its copy goes on from there.
"""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple, NoReturn, cast

from msgspec import Struct, field

from taskmill import bounds
from taskmill.aws.objects import Bucket, Changed, Object
from taskmill.files import items
from taskmill.files.bookmark import Bookmark, Paused
from taskmill.files.schema import Schema
from taskmill.files.source import BadFile, Options, Say, place
from taskmill.folders import Folder
from taskmill.ports import Clock
from taskmill.problems import quoted
from taskmill.protocol import Payload
from taskmill.values.s3_urls import Url

BLOCK_BYTES = 4 * bounds.MB
WORKBOOK_BYTES = 50 * bounds.MB
"""Unzipped. A workbook is held in memory, and is read in one shift."""


class Shift(NamedTuple):
    bucket: Bucket
    scratch: Folder
    """The job's own blobs."""
    clock: Clock
    length: int
    options: Options
    schema: Schema
    say: Say

    def timer(self, length: int | None = None) -> Callable[[], bool]:
        """A function that says whether the shift is over, if it begins now."""
        now = self.clock.now
        deadline = now() + (length or self.length)
        return lambda: now() >= deadline


class Prefix(Struct, tag=True):
    url: Url
    token: str | None = None

    def items(self, shift: Shift) -> Iterator[tuple[str, Any]]:
        """Each item, after its key."""
        is_late = shift.timer()
        while True:
            objects, self.token = shift.bucket.page(self.url.key, self.token)
            for key, size, etag in objects:
                # The console makes an empty object for each folder.
                if size or not key.endswith("/"):
                    about = {"size": size, "etag": etag.strip('"')}
                    yield key, {"bucket": self.url.bucket, "key": key} | about
            if self.token is None:
                return
            if is_late():
                raise Paused

    def where(self, key: str) -> str:
        return f"the object {quoted(key)}"


class File(Struct, tag=True):
    url: Url
    object: Object | None = None
    """As the first shift found it. Every read is on condition of its tag."""
    blocks: list[Payload] = []
    """Of a gzip file: its plain bytes so far, in the job's own blobs."""
    is_unpacked: bool = False
    bookmark: Bookmark = field(default_factory=lambda: Bookmark(can_rewind=True))

    def items(self, shift: Shift) -> Iterator[tuple[int, Any]]:
        """Each item, after its line. Raises `BadFile`."""
        name = str(self.url)
        object = self.object = self.object or shift.bucket.find(self.url.key)
        if object is None:
            # S3's answer to a HEAD has no body, so it does not say which of the two is missing.
            self._refuse(
                "there is no such file, or no such bucket. "
                "For the objects under a prefix, end it with /."
            )

        def block(number: int) -> bytes:
            if self.is_unpacked:
                return b"".join(map(shift.scratch.load, self.blocks[number : number + 1]))
            try:
                return shift.bucket.read(object, number * BLOCK_BYTES, (number + 1) * BLOCK_BYTES)
            except Changed:
                self._refuse("the file changed while it was read. Retry the job to read it anew.")

        if items.is_packed(name) and not self.is_unpacked:
            self._unpack(shift, _stream(block))
            raise Paused
        stream = _stream(block)
        if items.format_of(name, shift.options) == "xlsx":
            stream = self._small_workbook(stream)
        yield from items.read_on(
            stream, name, shift.options, shift.schema, shift.say, self.bookmark, shift.timer()
        )

    def where(self, line: int) -> str:
        return place(str(self.url), line)

    def _unpack(self, shift: Shift, packed: IO[bytes]) -> None:
        """zlib's state cannot be stored, so each shift inflates again what earlier shifts saved.

        That is many times faster than reading it as items. A shift then lasts at least as long
        as it took to catch up, so that the time in all stays in proportion to the file's size.
        """
        with items.unpacked(packed, str(self.url)) as plain:
            began = shift.clock.now()
            for _ in self.blocks:
                plain.read(BLOCK_BYTES)
            is_late = shift.timer(
                min(max(shift.clock.now() - began, shift.length), 4 * shift.length)
            )
            while data := plain.read(BLOCK_BYTES):
                if len(self.blocks) * BLOCK_BYTES >= bounds.ITEMS_BYTES:
                    self._refuse("a gzip file can hold 4 GB, and this one holds more.")
                self.blocks.append(shift.scratch.save(data, -1))
                if len(data) == BLOCK_BYTES and is_late():
                    return
        self.is_unpacked = True

    def _small_workbook(self, stream: IO[bytes]) -> IO[bytes]:
        data = io.BytesIO(stream.read(WORKBOOK_BYTES + 1))
        size = len(data.getvalue())
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(data) as archive:
            size = max(size, sum(it.file_size for it in archive.infolist()))
        if size > WORKBOOK_BYTES:
            self._refuse(
                "a workbook in S3 can have 50 MB once it is unzipped, which is about a million "
                "cells, and this one has more. Save its sheet as CSV."
            )
        data.seek(0)
        return data

    def _refuse(self, cause: str) -> NoReturn:
        raise BadFile(str(self.url), None, cause) from None


class _Blocks(io.RawIOBase):
    """A file whose blocks are fetched as they are reached. It holds one at a time."""

    def __init__(self, fetch: Callable[[int], bytes]) -> None:
        self._fetch = fetch
        self._at, self._number, self._block = 0, -1, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._at}[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        number, start = divmod(self._at, BLOCK_BYTES)
        if number != self._number:
            self._block, self._number = self._fetch(number), number
        data = self._block[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def _stream(fetch: Callable[[int], bytes]) -> IO[bytes]:
    return cast("IO[bytes]", io.BufferedReader(_Blocks(fetch)))
