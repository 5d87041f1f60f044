"""The rows of a workbook's sheet, with each cell as text in its plain spelling."""

import functools
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from taskmill.files import extent, guards, numbers
from taskmill.files.bookmark import Row
from taskmill.files.schema import Schema
from taskmill.files.source import SAMPLE_ROWS, Options, Refusal, Say, Stored
from taskmill.problems import quoted

_PADDING = re.compile(rb'formatCode="(?:[^".,#0]*0){2,}[^".,#]*"')


def rows(stream: IO[bytes], options: Options, schema: Schema, say: Say) -> Iterator[Row]:
    """Those that are not empty, from `--header-line` on. calamine holds a sheet in memory."""
    content = stream.read()
    _require_xlsx(io.BytesIO(content))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        padded_to = _padded_to(io.BytesIO(content))

        @functools.lru_cache(maxsize=1)
        def load(name: str) -> CalamineSheet:
            extent.check(io.BytesIO(content), name)
            return book.get_sheet_by_name(name, load_merged_cells=True)

        for name in _chosen(book, load, options, schema, say):
            for line, values in _values(load(name)):
                cells = [it if type(it) is str else _text(it, padded_to) for it in values]
                is_wanted = (options.header_line or 1) <= line <= (options.last_line or line)
                if is_wanted and any(map(str.strip, cells)):
                    yield Row(line, cells)
    except CalamineError as error:
        raise Refusal(None, f"this workbook cannot be read: {error}. Save it as .xlsx.") from None


def _require_xlsx(data: IO[bytes]) -> None:
    """calamine opens other formats too, but only in this one can we see stray cells, which would
    fill the memory, and the number formats that hide leading zeros."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(data) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return
    raise Refusal(
        None,
        "this workbook cannot be read: it has another format than .xlsx, or a password, or is "
        "damaged. Save it as .xlsx.",
    )


def _chosen(
    book: CalamineWorkbook,
    load: Callable[[str], CalamineSheet],
    options: Options,
    schema: Schema,
    say: Say,
) -> list[str]:
    if options.sheet is not None and options.sheet in book.sheet_names:
        return [options.sheet]
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    # An export goes on in another sheet when one is full.
    is_export = names == [guards.sheet_name(at) for at in range(len(names))]
    if options.sheet is None and (is_export or len(names) == 1):
        return names

    def width(row: list[Any]) -> int:
        cells = [str(it) for it in row if it != ""]
        return schema.count_named(cells, options.rename) if schema.properties else len(cells)

    widths = {}
    for name in names if options.sheet is None else ():
        if top := load(name).to_python(nrows=SAMPLE_ROWS):
            widths[name] = max(map(width, top))
    if len(widths) == 1:
        return list(widths)
    # A sheet of notes is no table. With no schema, a list in one column looks like such a sheet.
    tables = [name for name in widths if widths[name] >= min(2, len(schema.properties) or 2)]
    if len(tables) == 1 and (schema.properties or tables[0] == next(iter(widths))):
        say(f"The items are in the sheet {quoted(tables[0])}. The other sheets are left out.")
        return tables
    listed = ", ".join(map(quoted, names))
    raise Refusal(None, f"its sheets are {listed}. Say which has the items, with --sheet.")


def _values(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """A cell that is merged over several rows belongs to each, though only the first holds it."""
    if not sheet.height or sheet.start is None:
        return
    spans: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if 0 <= left - sheet.start[1] < sheet.width:
            spans.setdefault(top, []).append((left - sheet.start[1], bottom))
    carried: list[tuple[int, int, Any]] = []
    cells: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for at, values in enumerate(cells):
        carried = [it for it in carried if at <= it[1]]
        for column, _, value in carried:
            values[column] = value
        carried += [(column, bottom, values[column]) for column, bottom in spans.get(at, ())]
        yield at + 1, values


def _padded_to(data: IO[bytes]) -> int:
    """The most digits to which a number format of the workbook pads, as `00000` shows 417 as
    00417. calamine does not say which format a cell has."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(data) as archive:
        codes = _PADDING.findall(archive.read("xl/styles.xml"))
        return max((code.count(b"0") for code in codes), default=0)
    return 0


def _text(value: Any, padded_to: int) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours:02}{str(rest)[1:]}"
    if not isinstance(value, int | float):
        cell = Stored(value.value)
        cell.doubt = "is a formula's error. Mend the cell"
    elif abs(value) >= 10**numbers.SPREADSHEET_DIGITS:
        cell = Stored(f"{value:.15G}")
        cell.doubt = "has lost its last digits. Enter it as text"
    else:
        # A spreadsheet shows 0.1 + 0.2 as 0.3, and that is what its user means.
        cell = Stored(f"{Decimal(f'{value:.15g}'):f}")
        if cell.isdigit() and len(cell) < padded_to:
            cell.doubt = "may be shown with leading zeros that it does not hold. Enter it as text"
    return cell
