"""A file or standard input as text, and the error that names a place in it."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from taskmill.model import bounds
from taskmill.model.problems import quoted

LONGEST_ITEM = 6 * bounds.BODY_BYTES
"""In characters. Escapes can make an item in a file six times as long as it is when sent."""

TOO_LONG = "an item can have 4 MB, and this one has more"

# An undecodable byte, or the NUL that UTF-16 has beside every ASCII character.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class BadFile(click.ClickException):
    def __init__(self, path: str, line: int | None, cause: str) -> None:
        super().__init__(f"{place(path, line)}: {cause}")


def place(path: str, line: int | None) -> str:
    name = "standard input" if path == "-" else path
    return f"{name}, line {line}" if line else name


def repeated(path: str, line: int, key: str) -> BadFile:
    return BadFile(path, line, f"the key {quoted(key)} is here for the second time.")


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    if path == "-":
        yield sys.stdin.buffer
        return
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise BadFile(path, None, f"{error.strerror}.") from None
    with file:
        yield file


def lines(path: str, encoding: str, piece: int | None = None) -> Iterator[str]:
    """Each line with its own ending. Given `piece`, a longer line comes in parts of that size."""
    longest = piece or LONGEST_ITEM + 1
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
        number, line = 1, ""
        try:
            line = text.readline(longest + 1).removeprefix("\ufeff")
            while line and not _NOT_TEXT.search(line):
                if len(line) > LONGEST_ITEM:
                    raise BadFile(path, number, f"{TOO_LONG}.")
                yield line
                number += line[-1] in "\r\n"
                line = text.readline(longest)
            if not line:
                return
        except UnicodeError:
            pass
        cause = "has a NUL, and so is" if "\0" in line else "is"
        raise BadFile(
            path,
            number,
            f"this {cause} not {encoding} text. Name the file's encoding with --encoding: Excel's "
            '"CSV" is usually cp1252, and its "Unicode Text" is utf-16.',
        )
