"""The rows of CSV, as spreadsheets and databases save it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from taskmill.files.bookmark import Dialect, Row
from taskmill.files.schema import Schema
from taskmill.files.source import LONGEST_ITEM, SAMPLE_ROWS, Options, Refusal, Text

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def rows(file: Text, options: Options, schema: Schema) -> tuple[str, Iterator[Row]]:
    """The separator, and the rows that are not empty, from `--header-line` on."""
    csv.field_size_limit(LONGEST_ITEM)
    lines, bookmark = file.lines(), file.bookmark
    if bookmark.dialect is not None:
        lines = islice(lines, options.last_line and options.last_line - bookmark.line + 1)
        rest = _split(lines, bookmark.dialect, bookmark.line, file.pause_if_late)
        return bookmark.dialect.delimiter, rest
    head, first, delimiter = list(islice(lines, 1)), options.header_line or 1, options.delimiter
    if head and (hint := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', head[0], re.IGNORECASE)):
        delimiter, first = delimiter or hint[1], max(first, 2)
    lines = islice(chain(head, lines), first - 1, options.last_line)
    while (line := next(lines, "")) and not line.strip(' ,;\t\r\n"'):
        first += 1
    sample = [line, *islice(lines, SAMPLE_ROWS)]
    delimiter = delimiter or _separator(first, sample, options, schema)
    bookmark.dialect = _dialect(delimiter, sample)

    def pause(line: int) -> None:
        # Lines that were read ahead for a sample would be lost.
        if bookmark.sample is not None and line >= first + len(sample):
            file.pause_if_late(line)

    return delimiter, _split(chain(sample, lines), bookmark.dialect, first, pause)


def _dialect(delimiter: str, sample: list[str]) -> Dialect:
    # A header typed as "a, b, c" or "a | b | c" shows that such spaces are no part of the values.
    widest = max(sample, key=lambda line: line.count(delimiter))
    top = next(line for line in sample if 2 * line.count(delimiter) >= widest.count(delimiter))
    spaced = 0 < top.rstrip("|\r\n").count(delimiter) == top.count(f"{delimiter} ")
    return Dialect(delimiter, spaced, spaced and f" {delimiter} " in top)


def _split(
    lines: Iterable[str], dialect: Dialect, first: int, pause: Callable[[int], None]
) -> Iterator[Row]:
    """`pause` is called between rows, with the line of the next."""
    delimiter, spaced, padded = dialect
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line = first
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, [cell.strip() for cell in cells] if padded else cells)
            line = first + reader.line_num
            pause(line)
    except csv.Error as error:
        cause = "goes on after its closing quote" if "after" in str(error) else "never ends"
        fix = 'A quote inside a quoted cell is written twice: "5"" disk".'
        raise Refusal(line, f"a quoted cell {cause}. {fix}") from None


def _separator(first: int, sample: list[str], options: Options, schema: Schema) -> str:
    """The one by which a row names the most fields, or else that cuts the most rows alike."""
    scores = {}
    for separator in SEPARATORS:
        found: list[list[str]] = []
        with suppress(Refusal):
            split = _split(sample, _dialect(separator, sample), first, lambda _: None)
            found.extend(row.cells for row in split)
        named = max((schema.count_named(cells, options.rename) for cells in found), default=0)
        widths = [len(cells) for cells in found]
        width, alike = max(
            Counter(width for width in widths if width > 1).items(),
            key=lambda pair: pair[1],
            default=(1, 0),
        )
        # In a file of one column, cells may hold a semicolon that separates nothing.
        is_one_column = widths[:1] == [1] and (options.header_line or 2 * alike < len(widths))
        if named or (alike and not is_one_column):
            is_alone = named == 1 and schema.count_named(found[0], options.rename) == widths[0]
            scores[separator] = (
                named,
                len(widths) - alike if is_alone else alike,
                widths[0] == width,
            )
    best = [separator for separator, score in scores.items() if score == max(scores.values())]
    cutting = [separator for separator in best if any(separator in line for line in sample)]
    if len(cutting) > 1:
        rivals = " or by ".join(SEPARATORS[separator] for separator in cutting)
        raise Refusal(
            first, f"the columns could be separated by {rivals}. Say which with --delimiter."
        )
    return (cutting or best or [","])[0]
