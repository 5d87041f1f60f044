"""What a cell becomes. It stays text unless the type's schema has no use for any text there.

A column has one spelling: `12,50` in any row says that `1.250` is a thousand and more, and
`25/03/2027` says that `03/04/2027` is in April.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from taskmill import bounds
from taskmill.files import numbers, times
from taskmill.files.bookmark import Bookmark, Paused, Row, Spelling
from taskmill.files.schema import Field
from taskmill.files.source import Items, Options, Refusal, Stored
from taskmill.files.spool import spooled
from taskmill.problems import quoted
from taskmill.values import formats, jsontext

BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
SPELLINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}
ABSENT = object()


class Unsettled(ValueError):
    """A cell can be read in two ways, and no row so far says which."""


def read(
    fields: list[Field],
    options: Options,
    delimiter: str | None,
    rows: Iterable[Row],
    bookmark: Bookmark,
) -> Items:
    """An object for each row, which has a cell for each field. `delimiter` is None unless it
    separates several columns."""
    columns = [
        Column(field, options, delimiter, bookmark.spellings.setdefault(field.name, Spelling()))
        for field in fields
    ]
    rows = iter(rows)
    if bookmark.unsettled is None:
        for row in rows:
            try:
                yield row.line, _item(columns, row, may_wait=True)
            except Unsettled:
                break
        else:
            return
        bookmark.unsettled, rows = row.line, chain([row], rows)
    # A later row may settle that cell, so the rest is first surveyed and then read. In between it
    # waits on disk, unless the file can be read again from its top.
    if not bookmark.can_rewind:
        with spooled(_surveyed(columns, rows)) as held:
            for row in chain(held(), rows):
                yield row.line, _item(columns, row, may_wait=False)
    elif columns[0].seen.marks_of_file is None:
        deque(_surveyed(columns, rows), maxlen=0)
        bookmark.rewind()
        raise Paused
    else:
        for row in rows:
            if row.line >= bookmark.unsettled:
                yield row.line, _item(columns, row, may_wait=False)


def _item(columns: list["Column"], row: Row, *, may_wait: bool) -> Any:
    """A cell with two readings raises `Unsettled` if it `may_wait`, and is otherwise refused."""
    item, line = {}, row.line
    for column, cell in zip(columns, row.cells, strict=True):
        try:
            if (value := column.read(line, cell)) is not ABSENT:
                item[column.field.name] = value
        except ValueError as error:
            if may_wait and isinstance(error, Unsettled):
                raise
            raise column.refusal(line, error) from None
    return item


def _surveyed(columns: list["Column"], rows: Iterator[Row]) -> Iterator[Row]:
    # A file with more rows than this is about to be refused.
    for row in islice(rows, bounds.ITEMS + 1):
        for column, cell in zip(columns, row.cells, strict=True):
            column.survey(row.line, cell)
        yield row
    marks = {mark for column in columns for mark in column.seen.marks}
    for column in columns:
        column.seen.marks_of_file = marks


class Column:
    def __init__(
        self, field: Field, options: Options, delimiter: str | None, seen: Spelling
    ) -> None:
        self.field, self._options, self._delimiter = field, options, delimiter
        self._has_dates = not formats.DATES.isdisjoint(field.formats)
        self._is_decimal = field.is_decimal
        self._has_numbers = self._is_decimal or bool(field.kinds & {"number", "integer"})
        self._is_whole = not (self._is_decimal or "number" in field.kinds)
        self.seen = seen
        if options.decimal:
            seen.marks.setdefault(options.decimal, 0)

    def refusal(self, line: int, error: ValueError) -> Refusal:
        return Refusal(line, f"in the column {quoted(self.field.name)}, {error}")

    def survey(self, line: int, cell: str) -> None:
        """Notes what the cell says of the column's spelling. `read` reports its faults later."""
        if self.field.is_text:
            return
        try:
            if self._has_dates:
                self._date(line, cell.strip())
            if self._has_numbers and type(cell) is not Stored:
                self._number(line, cell.strip())
        except ValueError:
            pass

    def read(self, line: int, cell: str) -> Any:
        """The cell's value, or ABSENT. Raises `ValueError`."""
        field = self.field
        if not (field.takes_blank or cell.strip()):
            return self._blank(cell) if field.required else ABSENT
        if not field.is_text:
            return (
                self._for_validator(line, cell) if field.reads_itself else self._value(line, cell)
            )
        if type(cell) is Stored and cell.doubt and not field.is_verbatim:
            raise ValueError(f"{quoted(cell)} {cell.doubt}, or pass {field.verbatim_flag}.")
        return str(cell)

    def _blank(self, cell: str) -> str | None:
        field = self.field
        if "null" in field.kinds:
            return None
        if field.is_text or cell in field.choices or (field.reads_itself and field.formats):
            return cell
        raise ValueError("the cell is empty, and the type requires a value.")

    def _for_validator(self, line: int, cell: str) -> Any:
        """A handler's own validator gets the cell as it is, unless a flag says how to read it."""
        field, options = self.field, self._options
        flag = "--date-order ymd" if self._has_dates else "--decimal"
        if not field.formats or type(cell) is Stored:
            return self._value(line, cell)
        if options.date_order if self._has_dates else options.decimal:
            with suppress(ValueError):
                return self._value(line, cell)
        # If the validator hands the cell on, pydantic must not take it for another value.
        elif (taken := formats.parsed(field.formats, cell.strip())) is not None and (
            taken != formats.parsed(field.formats, str(self._value(line, cell)))
        ):
            raise ValueError(
                f"{quoted(cell)} could be taken for {taken}. Pass {flag} to have it read first, "
                f"or {field.verbatim_flag} if the handler's validator reads it."
            )
        return cell

    def _value(self, line: int, cell: str) -> Any:
        field, text = self.field, cell.strip()
        if cell in field.choices:
            return str(cell)
        plain = None
        if self._has_numbers:
            plain = text if type(cell) is Stored and text[0] != "#" else self._number(line, text)
        if plain is not None and self._is_decimal:
            # As text, since a float would lose digits.
            return plain
        if field.formats and (formatted := self._formatted(line, text)) is not None:
            return formatted
        if plain is not None and (number := numbers.value(plain, whole=self._is_whole)) is not None:
            return number
        if "boolean" in field.kinds and text.lower() in BOOLEANS:
            return BOOLEANS[text.lower()]
        if field.kinds & {"array", "object"} and text[0] in "[{":
            try:
                return jsontext.parse(text, bounds.DEPTH)
            except ValueError as error:
                raise ValueError(f"{quoted(text)} is not JSON: {error}.") from None
        raise ValueError(field.misfit("the cell", text))

    def _number(self, line: int, text: str) -> str | None:
        """In its plain spelling."""
        ways = numbers.readings(text)
        if len(ways) == 1:
            (mark,) = ways
            self._note(self.seen.marks, mark, line)
            return ways[mark]
        if not ways or ways["."] == ways[","]:
            return ways.get(".")
        # What is left has one mark with three digits after it, such as 1.250.
        if self._is_whole and not text.endswith("000"):
            self.seen.groupings.add("." if "." in text else ",")
        if self.seen.marks:
            return ways[self._settled(self.seen.marks, text)]
        if not (shown := self._mark_from_file("." if "." in text else ",")):
            raise Unsettled(
                f"{quoted(text)} could be {ways['.']} or {ways[',']}. "
                "Pass --decimal . or --decimal , to name the decimal mark."
            )
        return ways[shown]

    def _mark_from_file(self, seen: str) -> str | None:
        """The decimal mark of a column that has only cells such as 1.250, if the file shows it."""
        other, marks = "," if seen == "." else ".", self.seen.marks_of_file
        if marks is None or len(marks) > 1:
            return None
        if marks:
            # Programs write 59.913 with a point even beside amounts that have a comma.
            return None if marks == {","} and seen == "." and not self._is_whole else min(marks)
        if self._delimiter == ",":
            return "." if (seen == ",") == self._is_whole else None
        return other if self.seen.groupings == {seen} else None

    def _note(self, seen: dict[str, int], way: str, line: int) -> None:
        seen.setdefault(way, line)
        if self.seen.relied_on and len(seen) > 1:
            self._settled(seen, self.seen.relied_on)

    def _settled(self, seen: dict[str, int], text: str) -> str:
        self.seen.relied_on = self.seen.relied_on or text
        if len(seen) > 1:
            both = " but ".join(
                f"{f'line {line} has' if line else '--decimal says'} {SPELLINGS[way]}"
                for way, line in seen.items()
            )
            raise ValueError(
                f"{quoted(text)} has two readings, as {both}. Spell the column one way."
            )
        return next(iter(seen))

    def _formatted(self, line: int, text: str) -> str | None:
        """In a spelling that has one of the field's formats."""
        field = self.field
        if self._has_dates and text.isdigit() and (plain := self._date(line, text)):
            return plain
        if field.takes(text):
            return text
        if self._has_dates:
            return self._date(line, text)
        others = {"time": times.of_time, "duration": times.of_duration}
        for format in others.keys() & field.formats:
            if (plain := others[format](text)) and formats.fits([format], plain):
                return plain
        return None

    def _date(self, line: int, text: str) -> str | None:
        ways, given = times.of_date(text), self._options.date_order
        if "date-time" not in self.field.formats:
            ways = {order: plain.removesuffix("T00:00:00") for order, plain in ways.items()}
        exist = set(filter(self.field.takes, set(ways.values())))
        ways = {order: plain for order, plain in ways.items() if plain in exist}
        if not ways or (len(ways) == 2 and len(exist) == 1):
            return ways.get("dmy")
        if given:
            if given not in ways:
                raise ValueError(f"{quoted(text)} is no date with --date-order {given}.")
            return ways[given]
        if len(ways) == 1:
            self.seen.orders.setdefault(min(ways), line)
        if not self.seen.orders:
            raise Unsettled(
                f"{quoted(text)} could be {ways['dmy']} or {ways['mdy']}. "
                "Pass --date-order dmy or --date-order mdy to say."
            )
        return ways[self._settled(self.seen.orders, text)]
