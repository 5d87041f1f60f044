"""An export that is submitted again. Its items are the inputs of the tasks that failed."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from taskmill.files import guards
from taskmill.files.bookmark import Bookmark, Row, Spelling
from taskmill.files.columns import ABSENT, Column
from taskmill.files.schema import Field, Schema
from taskmill.files.source import Items, Options, Refusal, Say
from taskmill.problems import quoted
from taskmill.values import jsontext


def is_meant(top: Row, options: Options, schema: Schema) -> bool:
    """Unless the user, or a type with fields such as `result.due`, asks for the rows themselves."""
    wants_rows = any("." in name and name in schema.properties for name in top.cells)
    says_header = options.header_line or options.columns
    return guards.TYPES_COLUMN in top.cells and not (wants_rows or says_header)


def read(
    top: Row,
    rows: Iterator[Row],
    delimiter: str | None,
    options: Options,
    schema: Schema,
    say: Say,
    bookmark: Bookmark,
) -> Items:
    # The export has a decimal comma only if the user asked for one, and then it has semicolons.
    if delimiter == ",":
        options = replace(options, decimal=options.decimal or ".")

    @functools.cache
    def column(name: str, kind: str) -> Column:
        """Where the schema leaves a cell's type open, it has the type that the input had."""
        field = schema.field(None if name == "input" else name[6:], options.verbatim)
        if field.is_text and kind not in ("string", "null") and field.kinds != {"string"}:
            kinds = frozenset({"number" if kind == "integer" else kind})
            field = Field(field.name, kinds, is_text=False, takes_blank=False)
        elif kind == "string" and not field.kinds & {"integer", "number", "boolean"}:
            field = replace(field, takes_blank=False)
        seen = bookmark.spellings.setdefault(f"{kind} {name}", Spelling())
        return Column(field, options, delimiter, seen)

    for line, cells in rows:
        if cells == top.cells:
            continue
        if len(cells) != len(top.cells):
            raise Refusal(
                line, f"this row has {len(cells)} cells and the header has {len(top.cells)}."
            )
        row: dict[str, str] = {}
        for name, cell in zip(top.cells, cells, strict=True):
            name = (
                name.removesuffix(guards.CONTINUED)
                if delimiter is None
                else guards.restored(name, None)
            )
            row[name] = row[name] + cell if row.get(name) and cell else row.get(name) or cell
        # A row that the user has added has no status.
        if row["status"] not in (*guards.TO_MEND, "") or (
            row["status"] == "CANCELLED" and not row[guards.TYPES_COLUMN]
        ):
            bookmark.left_out += 1
            continue
        this = re.sub(r"\[\d+\]", "", row["step"])
        step = bookmark.step = bookmark.step or this
        if step != this and this:
            cause = f"tasks of the steps {quoted(step)} and {quoted(this)} failed."
            raise Refusal(line, f"{cause} Export one at a time, with results --step.")
        kinds, parts = _kinds(line, row[guards.TYPES_COLUMN], delimiter), {}
        for name, cell in row.items():
            if name.partition(".")[0] != "input" or not (cell or name in kinds):
                continue
            kind = kinds.get(name, "string")
            reader = column(name, kind)
            if delimiter:
                cell = guards.restored(cell, options.decimal if reader.field.is_text else None)
            try:
                if cell.strip() or kind not in ("string", "null"):
                    parts[name] = reader.read(line, cell)
                else:
                    parts[name] = cell if kind == "string" else None
            except ValueError as error:
                raise reader.refusal(line, error) from None
        yield line, _item(line, parts, schema.item_at)
    if left_out := bookmark.left_out:
        say(f"Only the inputs of failed tasks are submitted. Other rows left out: {left_out:,}.")


def _kinds(line: int, cell: str, delimiter: str | None) -> dict[str, str]:
    try:
        return dict(json.loads(guards.restored(cell, None) if delimiter else cell))
    except (ValueError, TypeError):
        cause = f"the column {quoted(guards.TYPES_COLUMN)} is not as it was exported."
        raise Refusal(line, f"{cause} For a row that you added, write {{}} there.") from None


def _item(line: int, parts: dict[str, Any], item_at: str) -> Any:
    parts = {name: value for name, value in parts.items() if value is not ABSENT}
    item = parts.pop("input", {})
    if parts:
        item = (item if isinstance(item, dict) else {}) | {name[6:]: parts[name] for name in parts}
    try:
        # The input has the item in its place already, and the step would put it there again.
        for token in jsontext.tokens(item_at):
            item = (
                item[-1 if token == "-" else int(token)] if isinstance(item, list) else item[token]
            )
    except (LookupError, TypeError, ValueError):
        raise Refusal(line, f"this input has nothing at the step's item_at, {item_at}.") from None
    return item
