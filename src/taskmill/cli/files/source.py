"""A file or standard input as text, and the error that names a place in it."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

# An undecodable byte, or the NUL that UTF-16 has beside every ASCII character.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class BadFile(click.ClickException):
    def __init__(self, path: str, line: int | None, cause: str) -> None:
        super().__init__(f"{place(path, line)}: {cause}")


def place(path: str, line: int | None) -> str:
    name = "standard input" if path == "-" else path
    return f"{name}, line {line}" if line else name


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


def lines(path: str, encoding: str, longest: int = -1) -> Iterator[str]:
    """Each line with its own ending, in pieces if it has more than `longest` characters."""
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
        number = 1
        try:
            line = text.readline(longest).removeprefix("\ufeff")
            while line and not _NOT_TEXT.search(line):
                yield line
                number += line[-1] in "\r\n"
                line = text.readline(longest)
            if not line:
                return
        except UnicodeError:
            pass
        raise BadFile(
            path,
            number,
            f"this is not {encoding} text. Name the file's encoding with --encoding: Excel's "
            '"CSV" is usually cp1252, and its "Unicode Text" is utf-16.',
        )
