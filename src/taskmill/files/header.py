"""Which row of a table is its header."""

import re

from taskmill.files import numbers, times
from taskmill.files.bookmark import Row
from taskmill.files.schema import Schema
from taskmill.files.source import Options, Refusal, Say
from taskmill.problems import quoted

_ADDRESS = re.compile(r"[a-zA-Z][-+.a-zA-Z0-9]*://\S+|[^@\s]+@[^@\s.]+\.[^@\s]+")
LISTED_NAMES = 5
_NO_HEADER = "name its columns with --columns, or pass --format lines to take each line whole"


def find(rows: list[Row], options: Options, schema: Schema, say: Say, *, may_be_list: bool) -> int:
    """Its index among the table's first `rows`. `may_be_list` if the file's name, such as .txt,
    does not promise a header."""
    if not schema.properties:
        _check_is_no_title(rows)
        _check_is_no_data(rows, may_be_list)
        if not _stands_out(rows):
            names = ", ".join(quoted(it.strip()) for it in rows[0].cells[:LISTED_NAMES])
            names += " and more" * (len(rows[0].cells) > LISTED_NAMES)
            say(
                f"Line {rows[0].line} is taken for the header, so the columns are {names}. "
                f"If it is an item, {_NO_HEADER}."
            )
        return 0
    counts = [schema.count_named(row.cells, options.rename) for row in rows]
    at = counts.index(max(counts))
    if not counts[at]:
        raise Refusal(
            rows[0].line,
            f"no row names a field of the type, such as {quoted(next(iter(schema.properties)))}. "
            "If the columns have other names, pass --rename COLUMN=FIELD. If the file has no "
            f"header, {_NO_HEADER}. To read it as it is, pass --header-line {rows[0].line}.",
        )
    # Sorting a file moves its header down, and one word of a list may be a field's name.
    below = [_numbers_in(row) for row in rows[at + 1 :]]
    as_wide = [row for row in rows[:at] if filled(row) >= filled(rows[at])]
    like_items = any(not below or _numbers_in(row) in below for row in as_wide)
    is_set_apart = at == 1 and rows[1].line > rows[0].line + 1
    if (like_items and not is_set_apart) or max(counts[:at], default=0) > 1:
        raise Refusal(
            rows[at].line,
            f"this row names the type's fields, but the rows above it may be items. If it is the "
            f"header, pass --header-line {rows[at].line}. If the file has none, {_NO_HEADER}.",
        )
    if at:
        say(f"The header is line {rows[at].line}. What is above it is left out.")
    return at


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _numbers_in(row: Row) -> list[bool]:
    return [bool(numbers.readings(cell.strip())) for cell in row.cells]


def _check_is_no_title(rows: list[Row]) -> None:
    header, widest = rows[0], max(rows, key=filled)
    width = filled(header)
    fuller = sum(filled(row) > width for row in rows)
    # One row that is wider than a full header is more likely ragged, and is reported as that.
    if not (fuller > 1 or (fuller and width == 1)):
        return
    # A row of an index and values under a header with a blank corner is no second header.
    if len(header.cells) > 2 and width == filled(widest) - 1 and not header.cells[0]:
        return
    one_column = (
        " If there is only one column, pass --delimiter tab, or --format lines if it has no header."
    )
    raise Refusal(
        header.line,
        f"this has fewer cells than line {widest.line}. If it is a title above the header, "
        f"pass --header-line {widest.line}. If it is the header, pass --header-line "
        f"{header.line}.{one_column * (width == 1)}",
    )


def _check_is_no_data(rows: list[Row], may_be_list: bool) -> None:
    header, below = rows[0], rows[min(1, len(rows) - 1)]
    pairs = [(a.strip(), b.strip()) for a, b in zip(header.cells, below.cells, strict=False)]
    doubted = [name for name, cell in pairs if _looks_like_data(name, cell)]
    if may_be_list and not _stands_out(rows[:2]):
        doubted += [name for name, _ in pairs if name]
    if not _stands_out(rows):
        doubted += _recurring(rows)
    if doubted:
        raise Refusal(
            header.line,
            f"{quoted(doubted[0])} may be an item's value, not a column's name. If this is the "
            f"header, pass --header-line {header.line}. If the file has none, {_NO_HEADER}.",
        )
    for mark in (":", "~", "^", "  ") if len(header.cells) == 1 < len(rows) else ():
        if all(mark in row.cells[0].strip() for row in rows):
            raise Refusal(
                header.line,
                f"every row has {quoted(mark)}. If that separates columns, name it with "
                f"--delimiter. If there is one column, pass --header-line {header.line}.",
            )


def _stands_out(rows: list[Row]) -> bool:
    """A word above numbers, dates or addresses is a name. Above other words, it may be an item."""
    for at in range(len(rows[0].cells)):
        cells = [text for row in rows[1:] if (text := "".join(row.cells[at : at + 1]).strip())]
        if 2 * sum(map(_is_value, cells)) > len(cells):
            return True
    return False


def _recurring(rows: list[Row]) -> list[str]:
    """The first row's cells that come again in their columns, outside any repeat of that row."""
    top, *below = ([cell.strip("\ufeff ") for cell in row.cells] for row in rows)
    pairs = (pair for cells in below if cells != top for pair in zip(top, cells, strict=False))
    return [name for name, cell in pairs if name and name == cell]


def _is_value(text: str) -> bool:
    return bool(numbers.readings(text) or times.of_date(text) or _ADDRESS.fullmatch(text))


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def _looks_like_data(name: str, cell: str) -> bool:
    """Such as A-1 above A-2, or one path above another: unlike "address1" above "12 High St"."""
    both = (name, cell)
    if _is_value(name) or name == cell:
        return _is_value(name)
    return (
        _shape(name) == _shape(cell)
        or all(re.fullmatch(r"(?=.*\d)[-0-9a-fA-F]{7,}", text) for text in both)
        or all(re.fullmatch(r"\S*[/\\]\S*\.\w+", text) for text in both)
        or all(
            re.fullmatch(r"(?=[^a-z]*\d)[-A-Z0-9_/]{5,}", text) and text[0] == name[0]
            for text in both
        )
        or (bool(re.search(r"\.[a-z]{2,4}$", name)) and name.split(".")[-1] == cell.split(".")[-1])
    )
