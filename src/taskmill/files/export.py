"""A job's results as a table, in CSV or as a workbook."""

import csv
import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from types import SimpleNamespace
from typing import IO, Any

from taskmill.files import guards, numbers
from taskmill.files.schema import kind_of
from taskmill.files.spool import spooled
from taskmill.problems import TooLarge
from taskmill.values import jsontext
from taskmill.values.escapes import json_text

FLOW_FIELDS = ("child_id", "passed_over", "undo")
"""A line has these only where they say something."""
MOST_KEYS = 200
"""Past this, an object's keys are data, such as words that were counted, and it stays one cell."""

# Excel's limits. It counts a cell's length in UTF-16, where some characters take two.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_LENGTH = 32_767

_first_columns = operator.itemgetter(*guards.FIRST_COLUMNS)

Line = dict[str, Any]
Keys = dict[str, dict[str | None, None]]
"""For the input and the result, the keys that get a column. None stands for the whole value."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: Callable[[], Iterator[list[Any]]]


@contextmanager
def tabled(texts: Iterable[str]) -> Iterator[Table]:
    """`texts` are the lines that `taskmill results` prints. The header depends on all of them, so
    they wait in a file."""
    keys: Keys = {"input": {}, "result": {}}
    said: set[str] = set()

    def surveyed() -> Iterator[str]:
        for text in texts:
            line = jsontext.read(text)
            if "input" in line and line["status"] in guards.TO_MEND:
                said.add(guards.TYPES_COLUMN)
                if line["input"] is None:
                    keys["input"][None] = None
            said.update(line)
            for field, seen in keys.items():
                if (value := line.get(field)) is not None and len(seen) <= MOST_KEYS:
                    seen |= dict.fromkeys(value if _spreads(value) else [None])
            yield text

    with spooled(surveyed()) as held:
        kept: Keys = {
            field: seen if 0 < len(seen) <= MOST_KEYS else {None: None}
            for field, seen in keys.items()
            if field == "result" or field in said
        }
        names = [_name(field, key) for field in kept for key in kept[field]]
        flow = [name for name in FLOW_FIELDS if name in said]
        types = [guards.TYPES_COLUMN] * (guards.TYPES_COLUMN in said)
        yield Table(
            [*guards.FIRST_COLUMNS, *names, *flow, *types, guards.LAST_COLUMN],
            lambda: (_values(jsontext.read(it), kept, flow, bool(types)) for it in held()),
        )


def _name(field: str, key: str | None) -> str:
    return field if key is None else f"{field}.{key}"


def _spreads(value: Any) -> bool:
    return isinstance(value, dict) and bool(value)


def _values(line: Line, keys: Keys, flow: list[str], has_types: bool) -> list[Any]:
    values, types = list(_first_columns(line)), None
    for field, seen in keys.items():
        value = line.get(field)
        is_spread = _spreads(value) and not (len(seen) == 1 and None in seen)
        parts: Any = value if is_spread else {None: value}
        values += map(parts.get, seen)
        if field == "input" and field in line and line["status"] in guards.TO_MEND:
            unlike_text = {key: it for key, it in parts.items() if not (it and isinstance(it, str))}
            types = {_name(field, key): kind_of(it) for key, it in unlike_text.items()}
    for name in flow:
        values.append(line.get(name, {}).get("status") if name == "undo" else line.get(name))
    error = line["error"] and "{code}: {message}".format_map(line["error"])
    return [*values, *[types] * has_types, error]


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json_text(value)


def csv_lines(table: Table, delimiter: str, decimal: str) -> Iterator[str]:
    """Each row with its line's ending."""

    @functools.cache
    def numeric() -> set[int]:
        """The columns that hold only numbers. It takes a pass of its own, which few tables need."""
        found = set(range(len(table.header)))
        for row in table.rows():
            found = {at for at in found if row[at] is None or guards.is_number(row[at])}
        return found

    def is_numeric(at: int) -> bool:
        return at in numeric()

    def cell(value: Any, among_numbers: Callable[[], bool]) -> Any:
        if type(value) is int or (isinstance(value, float) and decimal == "."):
            return value
        if isinstance(value, float):
            return _text(value).replace(".", ",")
        text = value if type(value) is str else _text(value)
        return guards.written(text, decimal, among_numbers)

    # `writerow` returns what `write` does. Quoting all text keeps it whole in a spreadsheet that
    # splits on several separators.
    lines = SimpleNamespace(write=str)
    line = csv.writer(lines, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerow
    yield line([guards.written(name, decimal, lambda: False) for name in table.header])
    asks = [functools.partial(is_numeric, at) for at in range(len(table.header))]
    for row in table.rows():
        yield line(map(cell, row, asks))


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


def write_xlsx(table: Table, stream: IO[bytes]) -> None:
    """Rows past a sheet's end go on in another sheet, and a text past a cell's end in another
    column. Only a row at a time is in memory."""
    # Imported late: the Lambda layer does not have this library.
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    widths = [1] * len(table.header)
    for row in table.rows():
        for at, value in enumerate(row):
            if isinstance(value, str | list | dict):
                widths[at] = max(widths[at], len(_cut(_text(value))))
    header = [
        name + guards.CONTINUED * bool(part)
        for name, width in zip(table.header, widths, strict=True)
        for part in range(width)
    ]
    if len(header) > SHEET_COLUMNS or any(len(_cut(name)) > 1 for name in header):
        raise TooLarge("A row of these results is longer than a workbook can hold. Pass --csv.")
    starts = [sum(widths[:at]) for at in range(len(widths))]
    is_input = [name.partition(".")[0] == "input" for name in table.header]

    book = Workbook(stream, {"constant_memory": True, "use_zip64": True})
    style = functools.cache(lambda code: book.add_format({"num_format": code}))
    # In a cell that is formatted as text, what the user types keeps its leading zeros too.
    as_text, bold = style("@"), book.add_format({"bold": True, "num_format": "@"})
    rows = table.rows()
    row = next(rows, [])
    while row or not book.worksheets():
        sheet = book.add_worksheet(guards.sheet_name(len(book.worksheets())))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header) - 1, 20)
        for at, name in enumerate(header):
            sheet.write_string(0, at, _cut(name)[0], bold)
        for number in range(1, SHEET_ROWS):
            for value, start, is_read_back in zip(row, starts, is_input, strict=False):
                if isinstance(value, bool):
                    sheet.write_boolean(number, start, value)
                elif isinstance(value, int | float) and (
                    code := _number_format(value, is_read_back)
                ):
                    sheet.write_number(number, start, _AllDigits(value), style(code))
                elif value is not None:
                    for at, part in enumerate(_cut(_text(value)), start):
                        sheet.write_string(number, at, part, as_text)
            if not (row := next(rows, [])):
                break
    book.close()


def _cut(text: str) -> list[str]:
    """The text as cells can hold it. Half of a surrogate pair becomes its escape."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    if len(text) <= CELL_LENGTH // 2:
        return [text]
    size = CELL_LENGTH if max(text) <= "\uffff" else CELL_LENGTH // 2
    return [text[at : at + size] for at in range(0, len(text), size)]


def _number_format(value: int | float, is_read_back: bool) -> str | None:
    """The format that shows the number as JSON has it. None if only text would keep its digits."""
    if abs(value) >= 10**numbers.SPREADSHEET_DIGITS:
        return None
    if isinstance(value, int):
        return "0"
    text = json_text(value)
    # The reader of a workbook gets a number's value, to 15 digits, and not its format.
    if text != f"{value:.15g}" if is_read_back else Decimal(text) != Decimal(float.__repr__(value)):
        return None
    places = text.partition(".")[2]
    return f"0.{'0' * len(places)}" if places.isdigit() and len(places) <= 30 else "General"
