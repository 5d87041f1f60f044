"""The items of a batch, from a file of any format."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import IO, cast

from taskmill.files import columns, delimited, json_items, source, table
from taskmill.files.bookmark import Bookmark, Row
from taskmill.files.schema import Schema
from taskmill.files.source import Items, Options, Refusal, Say, Text

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"), "xlsx"),
    ".json": "json",
}


def read(stream: IO[bytes], name: str, options: Options, schema: Schema, say: Say) -> Items:
    """Raises `BadFile`, perhaps after the last item. So act on no item until all are read."""
    with unpacked(stream, name) as plain:
        yield from _read(plain, name, options, schema, say, Text(plain, options.encoding))


def read_on(
    plain: IO[bytes],
    name: str,
    options: Options,
    schema: Schema,
    say: Say,
    bookmark: Bookmark,
    is_late: Callable[[], bool],
) -> Items:
    """As `read`, from the bookmark on, until it raises `Paused`. A workbook is read in one go.

    `plain` can seek, and is not gzip any more, whatever its name.
    """
    text = Text(plain, options.encoding, bookmark, is_late)
    with source.naming(name):
        yield from _read(plain, name, options, schema, say, text)


def is_packed(name: str) -> bool:
    return PurePath(name.lower()).suffix == ".gz"


@contextmanager
def unpacked(stream: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """What goes wrong with the file meanwhile is raised as `BadFile`."""
    with source.naming(name):
        try:
            is_gzip = is_packed(name)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream, mode="rb")) if is_gzip else stream
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Refusal(None, f"this is not a whole gzip file: {error}.") from None


def _read(
    stream: IO[bytes], name: str, options: Options, schema: Schema, say: Say, text: Text
) -> Items:
    match format_of(name, options):
        case "xlsx":
            # Imported late: few files are workbooks, and their library is large.
            from taskmill.files import workbook

            rows = workbook.rows(stream, options, schema, say)
            return table.read(rows, None, options, schema, say, Bookmark())
        case "csv":
            delimiter, rows = delimited.rows(text, options, schema)
            may_be_list = _suffix(name) == ".txt" and delimiter != "\t"
            return table.read(
                rows, delimiter, options, schema, say, text.bookmark, may_be_list=may_be_list
            )
        case "lines":
            return _of_plain_list(text, options, schema)
        case "json":
            return json_items.checked(json_items.of_list(text), options, schema)
        case _:
            return json_items.checked(json_items.of_lines(text), options, schema)


def _suffix(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def format_of(name: str, options: Options) -> str:
    if options.format:
        return options.format
    suffix = _suffix(name)
    for_any_format = Options(None, options.encoding, options.rename, options.allow_extra)
    says_table = replace(options, verbatim=()) != for_any_format
    if options.sheet is not None or FORMATS.get(suffix) == "xlsx":
        return "xlsx"
    return "csv" if says_table else FORMATS.get(suffix, "jsonl")


def _of_plain_list(file: Text, options: Options, schema: Schema) -> Items:
    """Each line's value, or with `--columns`, an object that has it under that name."""
    name = schema.names([options.columns], {})[0] if options.columns else ""
    field = schema.field(name or None, options.verbatim)
    if "," in name:
        raise Refusal(None, "a line is one value, so --columns takes one name.")
    if not name and field.kinds == {"object"}:
        cause = "the type's input is an object. Say which of its fields a line is, with --columns"
        raise Refusal(None, f"{cause} {next(iter(schema.properties), 'NAME')}, for example.")
    first = options.first_line or (options.header_line or 0) + 1
    rows = (
        Row(number, [text])
        for number, text in file.numbered()
        if first <= number <= (options.last_line or number)
    )
    for line, item in columns.read([field], options, None, rows, file.bookmark):
        yield line, item if name else item[field.name]
