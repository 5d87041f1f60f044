"""A file's bytes as text, what the user has said of it, and the errors that name a place in it."""

import codecs
import io
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any

import webencodings

from taskmill import bounds
from taskmill.files.bookmark import Bookmark, Paused, Place
from taskmill.problems import Invalid

LONGEST_ITEM = 6 * bounds.BODY_BYTES
"""In characters. Escapes can make an item in a file six times as long as it is when sent."""

TOO_LONG = "an item can have 4 MB, and this one has more"
PIECE = 64 * 1024
SAMPLE_ROWS = 200
"""The separator and the header are judged from this many rows at the top of a table."""

# An undecodable byte, or a NUL, which no text file has.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")

Items = Iterator[tuple[int, Any]]
"""Each item, after the line that it starts on."""
Say = Callable[[str], None]
"""Tells the user what was left out of the file."""


@dataclass(frozen=True)
class Options:
    """What the user has said of the file. Each has the name of its flag."""

    format: str | None = None
    encoding: str = "utf-8"
    rename: Mapping[str, str] = field(default_factory=dict)
    allow_extra: bool = False
    sheet: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    first_line: int | None = None
    last_line: int | None = None
    columns: str | None = None
    ragged: bool = False
    totals: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    verbatim: Collection[str] = ()


class Stored(str):
    """A cell that the workbook holds as a number or an error, so no decimal mark is in doubt."""

    doubt = ""
    """Why this may not be the text that the user sees in the cell."""


class Refusal(Exception):
    """Raised with a line, or None, and the cause. `naming` adds the file's name."""


class BadFile(Invalid):
    def __init__(self, name: str, line: int | None, cause: str) -> None:
        super().__init__(f"{place(name, line)}: {cause}")


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise BadFile(name, *refusal.args) from None


def place(name: str, line: int | None) -> str:
    name = "standard input" if name == "-" else name
    return f"{name}, line {line}" if line else name


class Text:
    """A file's text from its bookmark on. A byte-order mark wins over `encoding`, which is None
    for a file that `--encoding` does not apply to."""

    def __init__(
        self,
        stream: IO[bytes],
        encoding: str | None = None,
        bookmark: Bookmark | None = None,
        is_late: Callable[[], bool] = lambda: False,
    ) -> None:
        self._stream, self._encoding, self._is_late = stream, encoding, is_late
        self.bookmark = bookmark or Bookmark()
        self._starts: list[tuple[int, Place]] = []
        """Each piece's place, after how many characters had been given before it."""
        self._in_lines = 0

    def pause_if_late(self, line: int, given: int | None = None) -> None:
        """`line` starts after that many characters, or by default after the last of `lines`."""
        if self._is_late():
            given = self._in_lines if given is None else given
            start, place = self._starts[bisect_right(self._starts, given, key=lambda it: it[0]) - 1]
            self.bookmark.place, self.bookmark.line = place._replace(skip=given - start), line
            raise Paused

    def pieces(self) -> Iterator[str]:
        """The decoded text, with the place of each piece noted so that a pause can name it."""
        place, fault = self.bookmark.place, None
        name = place.encoding if place else self._encoding or "utf-8"
        if place:
            self._stream.seek(place.offset)
        # The first piece is as long as a byte-order mark.
        data, offset, line, skip = self._stream.read(3), 0, 1, 0
        with suppress(UnicodeError):
            # By Python's name, since the web's list of labels lacks some, such as DOS's cp850.
            found = named = webencodings.Encoding(name, codecs.lookup(name))
            if not place:
                found = webencodings.decode(data[:3], named, errors="replace")[1]
                name, skip = found.name, int(found is not named)
            decode = found.codec_info.incrementaldecoder("surrogateescape")
            # Holds back a piece's last "\r", so that no "\r\n" is cut in two.
            decoder = io.IncrementalNewlineDecoder(decode, translate=False)
            if place:
                decoder.setstate((place.pending, int(place.flags)))
                offset, line, skip = place.offset, place.line, place.skip
            # What is skipped is a byte-order mark, or what an earlier shift read of this piece.
            given = -skip
            while not fault:
                pending, flags = decoder.getstate()
                self._starts.append((given, Place(offset, name, pending, str(flags), line, 0)))
                text = decoder.decode(data, final=not data)
                if fault := _NOT_TEXT.search(text):
                    text = text[: fault.start()]
                if unread := text[max(-given, 0) :]:
                    yield unread
                line += text.count("\n") + text.count("\r") - text.count("\r\n")
                if not (data or fault):
                    return
                given, offset = given + len(text), offset + len(data)
                data = self._stream.read(PIECE)
        cause = "has a NUL, and so is" if fault and fault[0] == "\0" else "is"
        fix = ', or name its encoding with --encoding: Excel\'s "CSV" is usually cp1252'
        raise Refusal(
            line,
            f"this {cause} not {name} text. Save the file as UTF-8{fix if self._encoding else ''}.",
        )

    def lines(self) -> Iterator[str]:
        """Each line with its own ending."""
        number, line = self.bookmark.line, ""
        for piece in self.pieces():
            for part in io.StringIO(piece, newline=""):
                line += part
                if len(line) > LONGEST_ITEM:
                    raise Refusal(number, f"{TOO_LONG}.")
                if part[-1] in "\r\n":
                    self._in_lines += len(line)
                    yield line
                    number, line = number + 1, ""
        if line:
            self._in_lines += len(line)
            yield line

    def numbered(self) -> Iterator[tuple[int, str]]:
        """Each line that is not blank, trimmed, for a format in which a line is an item."""
        for number, line in enumerate(self.lines(), self.bookmark.line):
            # Files that were joined keep their byte-order marks.
            if text := line.lstrip("\ufeff").strip():
                yield number, text
            self.pause_if_late(number + 1)
