"""Refusing a sheet of an .xlsx file whose cells lie too far apart.

calamine takes memory for every cell of the rectangle around a sheet's values, empty or not, and
ends the process if it gets none. One stray value in a far corner makes that hundreds of gigabytes.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO
from xml.etree import ElementTree

from taskmill import bounds
from taskmill.files.source import Refusal
from taskmill.problems import quoted

ANY_AREA = 5_000_000
"""So many cells take about 160 MB."""
AREA_PER_VALUE = 10
"""A larger sheet is read if one cell in so many has a value."""

_STATED_END = re.compile(rb'<dimension ref="\w+:([A-Z]+)([0-9]+)"')
# A cell that has only a style has no content, and calamine passes over it.
_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]+)([0-9]+)[^<>]*+(?<!/)>(?!</)""")


def check(workbook: IO[bytes], sheet: str) -> None:
    values, columns, rows = 0, set[bytes](), set[int]()
    for text in _pieces(workbook, sheet):
        # Most sheets say how far they reach, which spares looking at each cell.
        if (end := _STATED_END.search(text)) and _position(end[1]) * int(end[2]) <= ANY_AREA:
            return
        if not (cells := _FILLED.findall(text)):
            continue
        values += len(cells)
        columns.update(column for column, _ in cells)
        numbers = [int(row) for _, row in cells]
        rows.update((min(numbers), max(numbers)))
    if not values:
        return
    left, right = min(columns, key=_position), max(columns, key=_position)
    area = (max(rows) - min(rows) + 1) * (_position(right) - _position(left) + 1)
    if area > max(ANY_AREA, AREA_PER_VALUE * values):
        raise Refusal(
            None,
            f"the sheet {quoted(sheet)} has values as far as column {right.decode()} and row "
            f"{max(rows)}, and is nearly empty in between. Delete the stray cells, or save the "
            "table as CSV.",
        )


def _position(column: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(column)))


def _pieces(workbook: IO[bytes], sheet: str) -> Iterator[bytes]:
    """The sheet's XML, cut only at closing tags. It gives nothing for a file that is no sound
    .xlsx, which calamine then reads or refuses."""
    unsound = (zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError)
    with (
        suppress(*unsound),
        zipfile.ZipFile(workbook) as archive,
        archive.open(_path(archive, sheet)) as xml,
    ):
        rest = b""
        while data := xml.read(bounds.MB):
            text, mark, rest = (rest + data).rpartition(b"</")
            rest = mark + rest
            yield text + mark


def _path(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    ids = {it.get("name"): id for it in sheets for key, id in it.items() if key.endswith("}id")}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {it.get("Id"): it.attrib["Target"] for it in links}[ids[sheet]]
    return f"xl/{target.lstrip('/').removeprefix('xl/')}"
