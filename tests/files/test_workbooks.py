"""Workbooks, as items and as an export, and an export that is mended and submitted again."""

import csv
import io
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, create_model
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from taskmill.files import export, items
from taskmill.files.schema import Schema
from taskmill.files.source import BadFile, Options
from taskmill.values import jsontext
from taskmill.values.escapes import json_text
from tests.files import reading


def saved(**sheets):
    """A cell is a value, or a value and its number format."""
    stream = io.BytesIO()
    with Workbook(stream) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if callable(rows):
                rows(sheet)
                continue
            for number, row in enumerate(rows):
                for at, cell in enumerate(row):
                    value, code = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(number, at, value, book.add_format({"num_format": code}))
    return stream.getvalue()


def read(content, *given, **options):
    return reading.read(content, *given, name="a.xlsx", **options)


class Order(BaseModel):
    customer: str
    quantity: int
    due: Decimal
    paid: bool
    day: date
    at: datetime
    opens: time
    takes: timedelta


def test_each_kind_of_cell_reaches_the_model_as_the_user_sees_it():
    moment = datetime(2027, 3, 24, 9, 30)  # noqa: DTZ001
    times = [(moment.date(), "dd/mm/yy"), (moment, "d/m/yy h:mm"), (time(9, 30), "h:mm")]
    times += [(1.5, "[h]:mm")]
    rows = [[], [None, "Orders"], [None, *Order.model_fields]]
    rows += [[None, "00417", 1500, 1.255, True, *times], [None, 418, 2, 0.1 + 0.2, "no", *times]]
    found = list(reading.numbered(saved(Notes=[], Orders=rows), Order, name="a.xlsx"))
    same = {"day": moment.date(), "at": moment, "opens": time(9, 30), "takes": timedelta(hours=36)}
    assert [(line, Order(**item)) for line, item in found] == [
        (4, Order(customer="00417", quantity=1500, due="1.255", paid=True, **same)),
        (5, Order(customer="418", quantity=2, due="0.3", paid=False, **same)),
    ]


@pytest.mark.parametrize(
    ("cell", "kind", "words"),
    [
        ((417, "00000"), str, "leading zeros"),
        (1234567890123456789, str, "lost its last digits"),
        (1234567890123456789, int, "a whole number, in full"),
        (46470.5, datetime, "asks for a time"),
    ],
)
def test_a_number_that_is_not_what_the_user_sees_is_refused(cell, kind, words):
    with pytest.raises(BadFile, match=f"line 2: .*{words}"):
        read(saved(A=[["v"], [cell]]), create_model("Item", v=kind))


def test_a_format_for_amounts_casts_no_doubt_and_the_flag_lifts_one():
    rows = [["v", "w"], [7, (1.5, '#,##0.00 "kr"')], [8, (2, "0.000")]]
    assert read(saved(A=rows))[0] == {"v": "7", "w": "1.5"}
    assert read(saved(A=[["v"], [(417, "00000")]]), verbatim=["v"]) == [{"v": "417"}]


def test_an_error_is_no_value_and_a_merged_cell_is_that_of_each_row():
    def merged(sheet):
        sheet.write_row(1, 1, ["region", "shop"])
        sheet.merge_range(2, 1, 3, 1, "North")
        sheet.write_column(2, 2, ["a", "b", "c"])

    def failed(sheet):
        sheet.write(0, 0, "v")
        sheet.write_formula(1, 0, "=NA()", None, "#N/A")

    assert [row["region"] for row in read(saved(A=merged))] == ["North", "North", ""]
    with pytest.raises(BadFile, match=r"line 2: .*#N/A.* is a formula's error"):
        read(saved(A=failed))


def test_one_of_several_sheets_must_be_named_and_a_broken_workbook_is_refused():
    content = saved(March=[["v"], ["a"]], April=[["v"], ["b"]])
    for sheet in (None, "May"):
        with pytest.raises(BadFile, match=r'"March", "April".*--sheet'):
            read(content, sheet=sheet)
    assert read(content, sheet="April") == [{"v": "b"}]
    for broken in (content[:200], b"v\na\n", b""):
        with pytest.raises(BadFile, match=r"a\.xlsx: this workbook cannot be read"):
            read(broken)


def test_a_sheet_of_notes_is_left_out_and_said():
    model, said = create_model("Item", a=str, b=str), []
    notes, table = [["Read me"], ["a"]], [["a", "b"], ["x", "y"]]
    assert read(saved(Notes=notes, Data=table), model, said=said) == [{"a": "x", "b": "y"}]
    assert '"Data"' in said[0]
    assert read(saved(Data=table, Notes=notes)) == [{"a": "x", "b": "y"}]
    with pytest.raises(BadFile, match="--sheet"):
        read(saved(Notes=notes, Data=table))


def line(index, result=None, **failed):
    """With an `input`, it is that of a task that failed."""
    error = {"code": "handler_error", "message": "No."} if failed else None
    place = {"id": f"t{index}", "step": "main", "index": index}
    status = "FAILURE" if failed else "SUCCESS"
    return place | {"status": status, "result": result, "error": error} | failed


def as_xlsx(lines):
    with export.tabled(map(json_text, lines)) as table:
        export.write_xlsx(table, stream := io.BytesIO())
    return stream.getvalue()


def as_csv(lines, delimiter=",", decimal="."):
    with export.tabled(map(json_text, lines)) as table:
        return "".join(export.csv_lines(table, delimiter, decimal))


def sheets(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return [
        book.get_sheet_by_name(it, load_merged_cells=False).to_python() for it in book.sheet_names
    ]


def test_a_workbook_keeps_what_a_spreadsheet_would_change():
    texts = [
        "00417",
        "3.10",
        "1234567890123456789",
        "Café",
        "=1+1",
        "{=A1}",
        "https://a.b",
        " a\r\n",
    ]
    texts += ["<r>x</r>", "_x0041_", "\x1b\x00"]
    others = [1234567890123456789, 10**400, 123456789012345, 0.1 + 0.2, True, [1], "\ud800"]
    content = as_xlsx(line(at, {"v": it}) for at, it in enumerate([*texts, *others]))
    ((header, *rows),) = sheets(content)
    assert header == ["id", "step", "index", "status", "result.v", "error"]
    assert [row[4] for row in rows] == [
        *texts,
        *("1234567890123456789", str(10**400), 123456789012345, 0.1 + 0.2, True, "[1]", "\\ud800"),
    ]
    xml = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml
    assert b"hyperlink" not in xml


def test_a_number_keeps_its_digits_in_an_export_and_on_its_way_back():
    text = '{"a":19.90,"b":99999999999999.99,"c":0.12345678901234567890123,"d":1.50e-7}'
    lines = [line(0, jsontext.read(text)), line(1, input=jsontext.read(text))]
    assert ",19.90,99999999999999.99,0.12345678901234567890123,1.50e-7," in as_csv(lines)
    content = as_xlsx(lines)
    assert sheets(content)[0][1][8:11] == [19.9, "99999999999999.99", "0.12345678901234567890123"]
    assert b'formatCode="0.00"' in zipfile.ZipFile(io.BytesIO(content)).read("xl/styles.xml")
    for found in (read(content), reading.read(as_csv(lines))):
        assert jsontext.dump(found).decode() == f"[{text}]"


def test_nothing_is_lost_at_the_end_of_a_sheet_or_a_cell(monkeypatch):
    monkeypatch.setattr(export, "SHEET_ROWS", 3)
    inputs = [{"text": text, "n": 1} for text in ("a" * 70_000, "😀" * 20_000, "b", "c")]
    content = as_xlsx(line(at, input=it) for at, it in enumerate(inputs))
    first, second = sheets(content)
    assert first[0] == second[0]
    assert first[0][4:8] == ["input.text", *["input.text (continued)"] * 2, "input.n"]
    assert max(len(str(cell).encode("utf-16-le")) for row in first for cell in row) == 2 * 32_767
    assert read(content) == inputs
    assert len(sheets(as_xlsx([]))) == 1


TEXTS = st.text("'=-;\t\n \",.10aé", max_size=5) | st.sampled_from(["1.250", "true", "null"])
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
PLAIN = st.none() | st.booleans() | st.integers() | FLOATS | TEXTS
VALUES = PLAIN | st.lists(PLAIN, max_size=2) | st.dictionaries(TEXTS, PLAIN, max_size=2)
INPUTS = VALUES | st.dictionaries(st.sampled_from(["a", "b", "a.b", "", ";=c"]), VALUES)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(INPUTS, min_size=1, max_size=3))
def test_any_input_of_a_failed_task_comes_back_as_it_was(inputs):
    lines = [line(0, {"a": 1}), *(line(at, input=it) for at, it in enumerate(inputs, 1))]
    for found in (
        read(as_xlsx(lines)),
        reading.read(as_csv(lines)),
        reading.read(as_csv(lines, ";", ","), decimal=","),
    ):
        assert jsontext.dump(found, sort_keys=True) == jsontext.dump(inputs, sort_keys=True)


def test_a_mended_cell_is_read_by_the_schema():
    model = create_model("Item", sku=str, quantity=(int | None, 1), day=(date | None, None))
    lines = [
        line(0, 5),
        line(1, input={"sku": "007", "quantity": None}),
        line(2, input={"sku": ""}),
    ]
    header, *rows = csv.reader(io.StringIO(as_csv(lines)))
    rows[1][header.index("input.quantity")] = "1,500"
    # A spreadsheet saves it with other quotes, and the user has added a column.
    csv.writer(text := io.StringIO()).writerows(
        [
            [*header, "input.day"],
            *([*row, day] for row, day in zip(rows, ["", "", "24.03.2027"], strict=True)),
        ]
    )
    said = []
    assert reading.read(text.getvalue(), model, said=said) == [
        {"sku": "007", "quantity": 1500},
        {"sku": "", "day": "2027-03-24"},
    ]
    assert "left out: 1" in said[0]
    assert reading.read(as_csv(lines), header_line=1)[0]["result"] == "5"


def test_an_item_is_taken_from_its_place_and_steps_are_not_mixed():
    lines = [line(0, input={"url": "u", "json": {"id": 7}})]
    stream, schema = io.BytesIO(as_csv(lines).encode()), Schema(None, item_at="/json/id")
    assert list(items.read(stream, "a.csv", Options(), schema, print)) == [(2, 7)]
    with pytest.raises(BadFile, match=r"line 3: .*results --step"):
        reading.read(as_csv([*lines, lines[0] | {"step": "other"}]))


def test_the_libraries_for_workbooks_are_loaded_only_for_a_workbook():
    code = "import sys, taskmill.files.items, taskmill.files.export; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"python_calamine", "xlsxwriter", "click"} & set(loaded)


def with_stray(cell):
    def fill(sheet):
        sheet.write_column("A1", ["name", "Ada"])
        sheet.write(cell, "x")

    return fill


@pytest.mark.parametrize("cell", ["XFD1048576", "F1048576", "XFD400"])
def test_a_far_stray_cell_is_refused_before_the_sheet_takes_memory(cell):
    content = saved(Data=with_stray(cell), Other=[["name"], ["Alan"]])
    column, row = cell.rstrip("0123456789"), cell.lstrip("XFD")
    for options in ({}, {"sheet": "Data"}):
        with pytest.raises(
            BadFile, match=f'"Data" has values as far as column {column} and row {row}'
        ):
            read(content, **options)
    assert read(content, sheet="Other") == [{"name": "Alan"}]


def zipped(member):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(member, "")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ods", zipped("content.xml")),
        ("a.xlsb", zipped("xl/workbook.bin")),
        ("a.xls", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600)),
    ],
    ids=["ods", "xlsb", "xls"],
)
def test_a_workbook_that_cannot_be_checked_is_refused_with_the_way_out(name, content):
    with pytest.raises(BadFile, match=r"another format than \.xlsx.*Save it as \.xlsx"):
        list(items.read(io.BytesIO(content), name, Options(), Schema(None), print))


def test_a_far_cell_that_has_only_a_style_is_no_value():
    with Workbook(stream := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["name", "Ada"])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read(stream.getvalue()) == [{"name": "Ada"}]
