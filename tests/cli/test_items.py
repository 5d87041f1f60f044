"""From a file and a handler's own model to what the handler gets, through the command."""

import json
import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    RootModel,
    Strict,
    TypeAdapter,
    create_model,
    model_validator,
)

from taskmill import Task
from taskmill.files import guards
from taskmill.sdk.function import InputType
from tests.cli.test_output import exported, rows

seeded = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
MARCH_24 = date(2027, 3, 24)


@pytest.fixture
def submit(taskmill, stub):
    """Submits a file. `.items` are what was sent, as the handler's model reads them."""

    def run(text, model=None, *flags, name="items.csv", code=0, marked=True):
        adapter = model and TypeAdapter(model)

        def handle(task: Task[model]): ...

        schema = adapter and (InputType(handle).schema() if marked else adapter.json_schema())
        stub.script, stub.seen = [(200, {"input_schema": schema}), (200, {"id": "j"})], []
        Path(name).write_bytes(text.encode())
        result = taskmill("submit", "--type", "t", "--items", name, *flags, code=code)
        assert len(stub.seen) == (1 if code else 2)
        if not code:
            sent = json.loads(stub.seen[1].body)["items"]
            result.items = [adapter.validate_json(json.dumps(it)) if model else it for it in sent]
        return result

    return run


@pytest.fixture
def column(submit):
    """The same for the cells of one column. `.values` are what the handler gets for them."""

    def run(kind, cells, *flags, delimiter=";", default=..., **options):
        text = "".join(f'k{delimiter}"{cell}"\n' for cell in ["v", *cells])
        text = "key" + text[1:]
        result = submit(text, create_model("Item", v=(kind, default)), *flags, **options)
        result.values = [item.v for item in getattr(result, "items", ())]
        return result

    return run


Money = RootModel[Decimal]
DECIMALS = [
    Decimal,
    Decimal | None,
    Decimal | int,
    Decimal | Literal["none"],
    Annotated[Decimal, Field(ge=0, max_digits=30, decimal_places=2)] | None,
    Annotated[Decimal, Strict()],
    Money | None,
]


@pytest.mark.parametrize("marked", [True, False], ids=["this SDK", "plain pydantic"])
@pytest.mark.parametrize("kind", DECIMALS, ids=range(len(DECIMALS)))
def test_a_decimal_keeps_every_digit(column, kind, marked):
    cells = ["1.250", "12,50", "12.345.678.901.234.567.890,10"]
    for flags in ([], ["--decimal", ","]):
        found = column(kind, cells, *flags, marked=marked)
        texts = [str(getattr(value, "root", value)) for value in found.values]
        assert (texts, found.stderr) == (["1250", "12.50", "12345678901234567890.10"], "")


def test_a_decimal_with_a_pattern_as_older_pydantic_gives_it(taskmill, stub):
    text = {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}
    schema = {"properties": {"v": {"anyOf": [{"type": "number"}, text]}}}
    stub.script = [(200, {"input_schema": schema}), (200, {"id": "j"})]
    taskmill("submit", "--type", "t", "--items", "-", "--decimal", ",", input="k;v\na;1.250\n")
    assert json.loads(stub.seen[1].body)["items"] == [{"k": "a", "v": "1250"}]


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        (float, ["1,234", "0.5"], [1234, 0.5]),
        (float, ["1,234", "1.234.567"], [1.234, 1234567]),
        (float, ["1 234,567", "1'234.5", "12,34,567.5"], [1234.567, 1234.5, 1234567.5]),
        (int | None, ["1.000", "2.000.000", ""], [1000, 2000000, None]),
        (int | Literal["all"], ["all", "5"], ["all", 5]),
        (Fraction, ["0,5", "1/3"], [Fraction(1, 2), Fraction(1, 3)]),
        (Decimal | None, ["1_000", "1E+3", ""], [1000, 1000, None]),
        (float | str, ["1,234", "n/a", ""], ["1,234", "n/a", ""]),
        (date | str, ["03/04/2027"], ["03/04/2027"]),
        (date, ["2027-03-24", "25.03.2027"], [MARCH_24, date(2027, 3, 25)]),
        (date, ["3/4/2027", "3/24/2027 0:00"], [date(2027, 3, 4), MARCH_24]),
        (date, ["3/4/2027", "24/3/2027"], [date(2027, 4, 3), MARCH_24]),
        (date, ["5/5/2027"], [date(2027, 5, 5)]),
        (
            date | None,
            ["20270324", " 2027/3/24", "24-Mar-2027", "Wednesday, March 24th, 2027", "1805846400"],
            [MARCH_24] * 5,
        ),
        (RootModel[date], ["24. 3. 2027"], [RootModel[date](MARCH_24)]),
        (date | Literal["never"], ["never", "24.03.2027"], ["never", MARCH_24]),
        (
            AwareDatetime,
            ["3/24/2027 12:05 AM UTC", "2027-03-24 01:05:00 +01", "20270324T000500Z"],
            [datetime(2027, 3, 24, 0, 5, tzinfo=UTC)] * 3,
        ),
        (time, ["9:30", "9:30:01\u202fPM", "12 pm"], [time(9, 30), time(21, 30, 1), time(12)]),
        (timedelta, ["1:30", "1:30:00", "PT90M"], [timedelta(minutes=90)] * 3),
        (IPv4Address, [" 10.0.0.1"], [IPv4Address("10.0.0.1")]),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_cell_is_read_by_its_field_and_any_row_settles_the_column(column, kind, cells, values):
    found = column(kind, cells)
    assert (found.values, found.stderr) == (values, "")


@pytest.mark.parametrize(
    ("kind", "cells", "words"),
    [
        (Decimal, ["7", "1.250"], "line 3: .*--decimal . or --decimal ,"),
        (float, ["1,5", "2.5", "1,234"], "line 4: .*line 2 has a decimal comma but line 3"),
        (Decimal, ["1", "n/a"], "line 3: .*asks for a number"),
        (Decimal, ["NaN"], "line 2: .*asks for a number"),
        (Decimal, [""], "line 2: .*is empty"),
        (date, ["2027-03-24", "03/04/2027"], "line 3: .*2027-04-03 or 2027-03-04.*--date-order"),
        (date, ["24/03/2027", "03/24/2027"], "line 2 has the day first but line 3 has the month"),
        (date, ["24/03/27"], "line 2: .*the year in full"),
        (date, ["2027-02-30"], "line 2: .*asks for a date.*--verbatim v"),
        (date, ["24.03.2027 09:00"], "line 2: .*asks for a date"),
        (date, [""], "line 2: .*is empty"),
        (time, ["13:00 PM"], "line 2: .*asks for a time"),
        (timedelta, ["90"], "line 2: .*asks for a duration"),
        (UUID | None, ["12"], "line 2: .*asks for a UUID"),
        (HttpUrl, ["example.com"], "line 2: .*asks for a URL"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_what_cannot_be_read_is_refused_before_anything_is_sent(column, kind, cells, words):
    assert re.search(words, column(kind, cells, code=1).stderr)


def test_a_flag_settles_dates_and_a_row_against_it_is_refused(column):
    assert column(date, ["3/4/2027"], "--date-order", "dmy").values == [date(2027, 4, 3)]
    assert column(date, ["3/4/2027"], "--date-order", "mdy").values == [date(2027, 3, 4)]
    assert "line 2" in column(date, ["24/3/2027"], "--date-order", "mdy", code=1).stderr


def test_a_decimal_point_is_kept_against_the_flag_unless_it_leaves_a_doubt(column):
    found = column(Decimal, ["12.50"], "--decimal", ",")
    assert (found.values, found.stderr) == ([Decimal("12.5")], "")
    refusal = column(Decimal, ["1.250", "12.50"], "--decimal", ",", code=1)
    assert "line 3 has a decimal point" in refusal.stderr


def american(text):
    month, day, year = map(int, text.split("/"))
    return date(year + 2000 * (year < 100), month, day)


def test_a_handler_that_reads_a_field_itself_gets_the_cell(column, submit):
    own, cells = Annotated[date, BeforeValidator(american)] | None, ["3/24/2027", "3/24/27"]
    found = column(own, cells)
    assert (found.values, found.stderr) == ([MARCH_24] * 2, "")
    assert "it must be a date" in column(own, cells, "--verbatim", "V", marked=False, code=1).stderr

    class Item(BaseModel):
        day: date

        @model_validator(mode="before")
        @classmethod
        def read(cls, given):
            return {"day": american(given["day"])}

    assert submit("day\n3/24/27\n", Item).items[0].day == MARCH_24
    assert submit('{"day": "3/24/27"}', Item, name="a.jsonl").items[0].day == MARCH_24


def test_a_flag_has_a_field_read_before_its_validator(column):
    trimmed = Annotated[Decimal, BeforeValidator(str.strip)]
    assert "--decimal" in column(trimmed, ["1.250"], code=1).stderr
    assert "--verbatim v" in column(trimmed, ["1.250", "0,5"], code=1).stderr
    assert column(trimmed, ["1.250"], "--decimal", ",").values == [1250]
    assert column(trimmed, ["1.250"], "--verbatim", "v").values == [Decimal("1.25")]


def test_a_schema_that_may_take_any_text_gets_it_with_the_flag(column):
    cells = ["007", "n/a", ""]
    assert "--verbatim v" in column(float | str, cells, marked=False, code=1).stderr
    assert column(float | str, cells, "--verbatim", "v", marked=False).values == cells


def test_formats_are_checked_in_json_too(submit):
    model, text = create_model("Item", day=date), '{"day": "2027-03-24"}\n{"day": "25.03.2027"}'
    assert "line 2: the type asks for a date" in submit(text, model, name="a", code=1).stderr
    assert "line 1: the type asks for a date" in submit('["x"]', date, name="a.json", code=1).stderr


URLS = ["https://example.com/a", "https://example.com/b?c=1,2", "https://example.com/d;e"]


def test_a_plain_list_is_read_by_lines(submit):
    text, lines = "\ufeff" + " \r\n\r\n".join(URLS), ("--format", "lines")
    assert submit(text, None, *lines).items == URLS
    assert submit(text, None, *lines, "--header-line", "1", "--last-line", "3").items == URLS[1:2]
    assert submit("1\n2,000,000\n", int, *lines).items == [1, 2_000_000]
    model = create_model("Item", url=str)
    assert "--columns url" in submit(text, model, *lines, code=1).stderr
    assert [it.url for it in submit(text, model, *lines, "--columns", "URL").items] == URLS


@pytest.mark.parametrize("lines", [URLS, URLS[:1], URLS[::-1], ["a@b.no", "c@d.no"], ["1", "2"]])
def test_a_list_does_not_lose_its_first_item(submit, lines):
    assert "--format lines" in submit("\n".join(lines), name="urls.txt", code=1).stderr


@pytest.mark.parametrize(
    ("name", "text", "flag"),
    [
        ("a.txt", "ada\nben", "--format lines"),
        ("a.csv", "A-1001\nA-1002", "--format lines"),
        ("a.csv", "in/a.png\nin/b.png", "--format lines"),
        ("a.csv", "Ada,12\nBen,13", "--columns"),
        ("a.csv", "shop,2027-01-01\nOslo,5", "--header-line 1"),
        ("a.csv", "id|name\n1|Ada", None),
        ("a.txt", "url\nhttps://example.com", None),
        ("a.csv", "address1,Q1,No.,km/h\n12 High Street,5,1.5,30", None),
    ],
)
def test_a_doubtful_header_is_refused_until_its_line_is_named(submit, name, text, flag):
    if flag:
        assert flag in submit(text, name=name, code=1).stderr
    found = submit(text, None, *["--header-line", "1"] * bool(flag), name=name)
    assert (len(found.items), found.stderr) == (1, "")


def test_a_header_above_other_words_is_named_unless_its_line_is_given(submit):
    found = submit("name\nada", name="a.csv")
    assert (len(found.items), 'the columns are "name"' in found.stderr) == (1, True)
    assert submit("name\nada", None, "--header-line", "1", name="a.csv").stderr == ""


def test_a_decimal_is_exported_as_a_number(taskmill, stub):
    results = [{"due": "-12.50", "n": 1.5, "code": "-1"}, {"due": "-3", "n": 2, "code": "x"}]
    for flags, delimiter, mark in ([], ",", "."), (["--decimal", ","], ";", ","):
        found = rows(exported(taskmill, stub, results, *flags), delimiter=delimiter)
        assert [list(row.values())[4:7] for row in found] == [
            [f"-12{mark}50", f"1{mark}5", "'-1"],
            ["-3", "2", "x"],
        ]


TRICKY = st.text("'=+-@;\t\r\n \",.10aé", max_size=6)


@settings(seeded, max_examples=300)
@given(TRICKY, st.sampled_from(".,"))
def test_a_guard_can_always_be_taken_off(text, mark):
    assert guards.restored(guards.written(text, mark, lambda: False), mark) == text


class Result(BaseModel):
    text: str = Field(alias="result.text")
    due: Decimal = Field(alias="result.due")
    share: float = Field(alias="result.share")
    at: datetime | None = Field(alias="result.at")
    tags: list[str] = Field(alias="result.tags")


FINITE = {"allow_nan": False, "allow_infinity": False}
RESULTS = st.fixed_dictionaries(
    {
        "text": TRICKY | st.sampled_from(["3.10", "3,10", "-1"]),
        "due": (st.decimals(**FINITE) | st.decimals(-9, 9, places=3)).map(str),
        "share": st.floats(**FINITE),
        "at": st.none() | st.datetimes().map(datetime.isoformat),
        "tags": st.lists(TRICKY, max_size=2),
    }
)


@seeded
@given(
    st.lists(RESULTS, min_size=1, max_size=4),
    st.sampled_from([[], ["--decimal", ","], ["--decimal", ",", "--delimiter", ","]]),
)
def test_what_results_writes_reads_back_the_same(taskmill, stub, submit, results, flags):
    found = submit(exported(taskmill, stub, results, "--bom", *flags), Result, *flags).items
    assert [
        item.model_dump(mode="json") | {"at": item.at and item.at.isoformat()} for item in found
    ] == results


@seeded
@given(
    st.lists(st.decimals(-(10**9), 10**9, places=3) | st.integers(0, 9999).map(Decimal)),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    st.sampled_from(",;\t"),
    st.data(),
)
def test_one_telling_row_anywhere_settles_every_amount(column, amounts, marks, delimiter, data):
    amounts.insert(data.draw(st.integers(0, len(amounts))), Decimal("0.50"))
    cells = [f"{it:,f}".translate(str.maketrans(",.", marks)) for it in amounts]
    found = column(Decimal, cells, delimiter=delimiter).values
    assert list(map(str, found)) == list(map(str, amounts))


@seeded
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), max_size=5),  # noqa: DTZ001
    st.sampled_from(["%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y, %H:%M:%S"]),
)
def test_one_telling_row_settles_every_time(column, moments, spelling):
    moments = [it.replace(microsecond=0) for it in (*moments, datetime.combine(MARCH_24, time()))]
    assert column(datetime, [it.strftime(spelling) for it in moments]).values == moments


@seeded
@given(
    st.datetimes(timezones=st.sampled_from([None, UTC, timezone(timedelta(hours=-3.5))])),
    st.timedeltas(timedelta(days=-999), timedelta(days=999)),
    st.decimals(**FINITE),
    st.uuids(),
)
def test_what_the_model_takes_is_never_refused_or_changed(submit, moment, span, amount, uuid):
    values = {
        "a": moment,
        "b": moment.date(),
        "c": moment.time(),
        "d": span,
        "e": amount,
        "f": uuid,
    }
    model = create_model("Item", **{name: type(value) for name, value in values.items()})
    item = model(**values)
    text = "\n".join(map(",".join, (values, item.model_dump(mode="json").values())))
    assert submit(text, model).items == [item]
