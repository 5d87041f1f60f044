"""The items of a table, be it CSV or a workbook's sheet: an object for each row, by its header."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, product

from taskmill.files import columns, guards, header, mended, totals
from taskmill.files.bookmark import Bookmark, Row, Spelling
from taskmill.files.schema import Field, Schema, are_alike, mistaken
from taskmill.files.source import SAMPLE_ROWS, Items, Options, Refusal, Say
from taskmill.problems import quoted

_RULE = re.compile(r"\s*(?::?-{2,}[-+]*:?\s*)+")
"""The line that databases and Markdown draw below a header."""


def read(
    rows: Iterator[Row],
    delimiter: str | None,
    options: Options,
    schema: Schema,
    say: Say,
    bookmark: Bookmark,
    *,
    may_be_list: bool = False,
) -> Items:
    """`delimiter` is None for a workbook."""
    is_top = bookmark.sample is None
    sample = bookmark.sample = bookmark.sample or list(islice(rows, SAMPLE_ROWS))
    if not sample and not options.columns:
        raise Refusal(options.header_line, "there is no header, as there are no rows.")
    is_export = bool(sample) and guards.is_header(sample[0].cells)
    if is_export and delimiter is None:
        options = replace(options, decimal=".")
    if is_export and mended.is_meant(sample[0], options, schema):
        rows = chain(sample[1:], rows) if is_top else rows
        return mended.read(sample[0], rows, delimiter, options, schema, say, bookmark)
    if (kinds := schema.field(None).kinds) and "object" not in kinds:
        fix = "Pass --format lines, with --header-line 1 if the list has a header."
        raise Refusal(None, f"a row is an object, and the type's input is not. {fix}")

    at = 0
    if not (options.header_line or options.columns or is_export):
        at = header.find(sample, options, schema, say, may_be_list=may_be_list)
    has_header = bool(sample) and (options.header_line or not options.columns)
    top, sample = (sample[at], sample[at + 1 :]) if has_header else (Row(0, []), sample)
    if has_header and sample and _RULE.fullmatch(" ".join(sample[0].cells)):
        del sample[0]
    first = options.first_line or 0
    sample = [row for row in sample if row.line >= first and not _repeats(row, top)]
    names = schema.names(
        options.columns.split(",") if options.columns else top.cells, options.rename
    )
    if has_index := _has_index(names, sample, schema):
        say("The first column only numbers the rows, and is left out.")
        names[0] = ""
    _check_names(top.line, names, sample, options, schema)
    fields = {at: schema.field(name, options.verbatim) for at, name in enumerate(names) if name}

    rest = (row for row in rows if row.line >= first and not _repeats(row, top))
    body: Iterator[Row] = chain(sample, rest) if is_top else rest
    if not is_export:
        totals.check_first(sample, options)
        body = totals.without(body, sample, options, say, bookmark.sums)

    def named_cells() -> Iterator[Row]:
        for row in body:
            if not len(row.cells) == len(names) == len(fields):
                if not options.ragged:
                    _check_fits(row, names, top.line, int(has_index))
                row = Row(row.line, [row.cells[at] if at < len(row.cells) else "" for at in fields])
            if is_export and delimiter:
                row = Row(row.line, [*map(restored, row.cells, fields.values())])
            yield row

    def restored(cell: str, field: Field) -> str:
        # A column of numbers reads its own decimal mark.
        return guards.restored(cell, options.decimal if field.is_text else None)

    separating = delimiter if len(names) > 1 else None
    return columns.read(list(fields.values()), options, separating, named_cells(), bookmark)


def _repeats(row: Row, top: Row) -> bool:
    """Exports that were joined repeat their header."""
    return (
        len(top.cells) > 1
        and row.cells[-1] == top.cells[-1]
        and [cell.strip("\ufeff") for cell in row.cells] == top.cells
    )


def _has_index(names: list[str], sample: list[Row], schema: Schema) -> bool:
    """pandas and R write each row's number in a first column that has no name."""
    if not (schema.properties and sample and names[0] in ("", "Unnamed: 0")):
        return False
    cells = [row.cells[0].strip() for row in sample if row.cells[0].strip()]
    if not (cells and all(cell.isdecimal() and len(cell) < 10 for cell in cells)):
        return False
    # Numbers that do not count up from the start may be those of a field that has no column.
    start = int(cells[0])
    counts = start < 2 and [*map(int, cells)] == [*range(start, start + len(cells))]
    return counts or not schema.unfilled(names)


def _check_names(
    line: int, names: list[str], sample: list[Row], options: Options, schema: Schema
) -> None:
    for name, times in Counter(filter(None, names)).items():
        if times > 1:
            cause = f"two columns are called {quoted(name)}. Rename one, or name them all"
            raise Refusal(line, f"{cause} with --columns and --header-line.")
    for old, new in options.rename.items():
        if schema.names([new], {})[0] not in names:
            raise Refusal(line, f"there is no column {quoted(old)} for --rename.")
    if options.allow_extra:
        return
    # The handler would drop a column that it does not know, and give the field its default.
    unknown = [name for name in names if name and name not in schema.properties]
    pairs = list(product(unknown, schema.unfilled(names)))
    alike = (pair for pair in pairs if are_alike(*pair))
    fitting = (
        (name, field)
        for name, field in pairs
        if _could_fill(schema.field(field), names.index(name), sample)
    )
    if pair := next(chain(alike, fitting), None):
        raise Refusal(line, mistaken(*pair))


def _could_fill(field: Field, at: int, sample: list[Row]) -> bool:
    """Whether at least half of the cells in that column are values of the field."""
    column = columns.Column(field, Options(), None, Spelling())

    def fits(cell: str) -> bool:
        if field.is_text and field.choices:
            return cell.strip().casefold() in map(str.casefold, field.choices)
        try:
            column.read(1, cell)
        except ValueError as error:
            return isinstance(error, columns.Unsettled)
        return True

    cells = [cell for row in sample for cell in row.cells[at : at + 1] if cell.strip()]
    return bool(cells) and 2 * sum(map(fits, cells)) >= len(cells)


def _check_fits(row: Row, names: list[str], header_line: int, start: int) -> None:
    cells = row.cells
    stray = [
        at for at in range(start, len(cells)) if not any(names[at : at + 1]) and cells[at].strip()
    ]
    if stray and stray[0] < len(names):
        cause = f"column {stray[0] + 1} has a value and no name. Name it, or drop it with --ragged."
    elif stray or any(names[len(cells) :]):
        cause = (
            f"this row has {len(cells)} cell{'s' * (len(cells) != 1)} and the header has "
            f"{len(names)}. Mend it, or pass --ragged to "
            f"{'drop extra cells' if stray else 'take missing cells as empty'}."
        )
        if header.filled(row) == 1:
            cause += f" If the table ends above it, pass --last-line {row.line - 1}."
    else:
        return
    if header_line and row.line <= header_line + 2:
        cause += f" If this is the header, below a title, pass --header-line {row.line}."
    raise Refusal(row.line, cause)
