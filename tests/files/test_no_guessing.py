"""A file is read rightly, or refused with the cause and the flag that settles it."""

import gzip
import json
from datetime import datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel, create_model

from taskmill.files.source import SAMPLE_ROWS, BadFile
from taskmill.values import jsontext
from tests.files.reading import numbered, read


class Line(BaseModel):
    sku: str
    quantity: int = 1


LINES = [{"sku": "007", "quantity": 1500}, {"sku": "b", "quantity": 2}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Stock, March\n\nsku;quantity\n007;1500\nb;2\n", "header is line 3"),
        ("By,Ada\nAt,noon\nSku,any\nSKU,Quantity\n007,1500\nb,2\n", "header is line 4"),
        ("Stock\nsku, quantity\n007, 1500\nb, 2\n", "header is line 2"),
        ("sku|quantity\n007|1500\nb|2\n", None),
        ("| sku | quantity |\n|---|---:|\n| 007 | 1500 |\n| b   | 2 |\n", None),
        (" sku | quantity\n-----+---------\n 007 |     1500\n b   |        2\n", None),
        (",sku,quantity\n0,007,1500\n1,b,2\n", "first column"),
        ("Unnamed: 0,sku,quantity\n17,007,1500\n4,b,2\n", "first column"),
        ('sku,quantity\n007,"1,500"\nb,2\n', None),
        ("sku\tquantity\n007\t1,500\nb\t2\n", None),
        ("sku\tquantity\n007\t1.500\nb\t2\n", None),
    ],
)
def test_with_a_schema_the_header_is_the_row_that_names_the_fields(content, words):
    said = []
    assert read(content, Line, said=said) == LINES
    assert words in said[0] if words else not said


def test_one_column_is_not_cut_at_its_own_commas_and_loses_no_row_to_a_late_header():
    word = create_model("Item", word=str)
    assert read("word\na, b\nc, d\n", word) == [{"word": "a, b"}, {"word": "c, d"}]
    assert read("Words\n\nword\na\n", word) == [{"word": "a"}]
    with pytest.raises(BadFile, match=r"line 2: .*--header-line 2.*--columns"):
        read("apple\nword\nzoo\n", word)
    with pytest.raises(BadFile, match=r"line 1: no row names a field.*--rename.*--columns"):
        read("a,5\nb,6\n", create_model("Item", quantity=(int, 1)))
    with pytest.raises(BadFile, match="--format lines"):
        read("a\nb\n", {"type": "string"})


def test_rows_above_the_header_that_may_be_items_are_not_left_out():
    for content in ("a,1\nb,2\nsku,quantity\nz,3\n", "a,1\nsku,quantity\n"):
        with pytest.raises(BadFile, match="rows above it may be items"):
            read(content, Line)


def test_an_unnamed_column_that_may_be_a_field_is_kept_in_sight():
    with pytest.raises(BadFile, match="column 1 has a value and no name"):
        read(",sku\n12,a\n5,b\n", Line)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv.gz", "sku,quantity\n007,1500\nb,2\n"),
        ("A.JSONL.GZ", "\n".join(map(json.dumps, LINES))),
        ("a.json.gz", json.dumps(LINES)),
    ],
)
def test_gzip_is_read_and_a_cut_one_is_refused(name, text):
    packed = gzip.compress(text.encode())
    assert read(packed, Line, name=name) == LINES
    for broken in (packed[:-6], text.encode(), packed[:12] + b"\xff" * 20):
        with pytest.raises(BadFile, match=f"{name}: this is not a whole gzip file"):
            read(broken, Line, name=name)


Timed = create_model("Timed", at=datetime)


@pytest.mark.parametrize(
    ("cell", "sent"),
    [
        ("20270324", "2027-03-24"),
        ("202703240930", "2027-03-24T09:30:00"),
        ("20270324093000", "2027-03-24T09:30:00"),
        ("1805846400", "1805846400"),
        ("1805846400123", "1805846400123"),
        *(
            (cell, None)
            for cell in ("46470.5", "46470", "24032027", "270324", "2027032409", "0", "-1")
        ),
    ],
)
def test_digits_for_a_time_are_the_meant_time_or_refused(cell, sent):
    if sent:
        assert read(f"at\n{cell}", Timed) == [{"at": sent}]
    else:
        with pytest.raises(BadFile, match=r"line 2: .*asks for a time"):
            read(f"at\n{cell}", Timed)


def test_nor_do_such_digits_pass_in_json():
    with pytest.raises(BadFile, match=r"line 1: .*asks for a time"):
        read('{"at": "20270324"}', Timed, name="a.jsonl")


@pytest.mark.parametrize(
    ("kind", "rows", "value"),
    [
        (int, "v\tw\n1.000\t1", None),
        (int, "v,w\n1.000,1", None),
        (int, "v,w\n1.500,1", None),
        (int, "v;w\n1,000;1", None),
        (int, 'v,w\n"1,000",1', 1000),
        (int, "v\tw\n1.000\t1\n2.500\t1", 1000),
        (int, "v;w\n1.000;0,5", 1000),
        (int, "v\tw\n1.000\t0.5", 1),
        (float, "v\tw\n1.250\t1", None),
        (float, "v\tw\n1.250\t0.5", 1.25),
        (float, "v;w\n1,250;0,5", 1.25),
        (float, "v;w\n59.913;0,5", None),
        (float, 'v,w\n1.250,"0,5"', None),
        (Decimal, "v,w\n1.250,1", "1.250"),
        (Decimal, "v\n1.250", None),
    ],
)
def test_one_mark_before_three_digits_is_settled_by_the_file_or_refused(kind, rows, value):
    model = create_model("Item", v=kind, w=(float, 0))
    if value:
        assert read(rows, model)[0]["v"] == value
    else:
        with pytest.raises(BadFile, match=r"line 2: .*--decimal"):
            read(rows, model)


def test_a_row_far_below_settles_a_column_or_shows_that_it_was_misread():
    model, many = create_model("Item", v=float), "k;7\n" * 2 * SAMPLE_ROWS
    assert read(f"k;v\nk;1.250\n{many}k;0,5", model)[0]["v"] == 1250
    with pytest.raises(BadFile, match="line 2 has a decimal comma but line 404 has a decimal p"):
        read(f"k;v\nk;0,5\nk;1.250\n{many}k;0.5", model)


def test_a_number_keeps_its_digits_from_a_cell_and_from_json():
    cells = "k;v\na;19,90\nb;+099999999999999,99\nc;-,50\nd;5,e3\n"
    found = [row["v"] for row in read(cells, create_model("Item", v=float))]
    assert jsontext.dump(found) == b"[19.90,99999999999999.99,-0.50,5e3]"
    for name, text in ("a.jsonl", "19.90"), ("a.json", "[19.90]"):
        assert jsontext.dump(read(text, name=name)) == b"[19.90]"


def test_rows_are_read_as_they_are_needed():
    broken_at_the_end = b"sku,quantity\n" + b"a,7\n" * 100_000 + b"\xff"
    assert next(numbered(broken_at_the_end, Line)) == (2, {"sku": "a", "quantity": 7})


SALES = "shop;region;due\na;North;1.200,50\nb;North;19,90\nc;North;5,00\n"


@pytest.mark.parametrize("rest", ["", "d;South;8,00\n"], ids=["last", "in the middle"])
@pytest.mark.parametrize(
    "row",
    [
        "Subtotal;;1.225,40",
        "Sub-total North;;1.225",
        "North Total;;1.225",
        ";Total:;9",
        "x;Subtotal;1.225,40",
        "Zwischensumme;North;1.225,40",
        "Total (3 rows);;1.225,40",
        "Yhteensä;;1.225,40",
        ";;1.225,40",
        ";;1 225,40 €",
    ],
)
def test_a_total_is_refused_until_the_user_says_what_it_is(row, rest):
    content, said = f"{SALES}{row}\n{rest}", []
    with pytest.raises(BadFile, match=r"line 5: .*--totals drop.*--totals keep"):
        read(content)
    assert read(content, totals="drop", said=said) == read(SALES + rest)
    assert said == ["Left out as totals: line 5."]
    assert list(read(content, totals="keep")[3].values()) == row.split(";")


def test_the_sum_of_a_lone_column_and_totals_of_totals():
    with pytest.raises(BadFile, match=r"line 5: .*--last-line 4"):
        read("due\n10\n25\n7\n42\n")
    with pytest.raises(BadFile, match=r"line 2: .*--totals"):
        read("shop,due\nTotal,5\na,1\nb,4\n")
    content = "shop,due\na,1\nb,4\n,5\nc,2\nd,7\n,9\n,14\n"
    assert [row["shop"] for row in read(content, totals="drop")] == list("abcd")
    with pytest.raises(BadFile, match="line 4"):
        read(content, last_line=7)


@pytest.mark.parametrize(
    "content",
    [
        "id\n1\n2\n3\n",
        "name,n,note\na,1,\nb,2,\nc,3,\nd,4,x\n",
        "name,city,n\nAda,Oslo,1\nTotal Care Ltd,Bergen,2\nSummer,,7\n",
        "name,kind,n\nAda,mean,1\nBen,total,2\n",
        "a,b,c\n1,2,3\n4,,6\n7,8,\n",
        "word\nmean\ntotal\n",
    ],
)
def test_what_only_resembles_a_total_is_an_item(content):
    assert len(read(content)) == content.count("\n") - 1


@pytest.mark.parametrize(
    ("content", "words", "flag"),
    [
        ("shop,due\n,EUR\na,1\nb,5\n", "line 2: .*--first-line 3", {"first_line": 3}),
        ("shop,due\na,1\nb,5\n,\nMade by Ada,\n", "line 5: .*--last-line 4", {"last_line": 4}),
        ("shop,due\na,1\nb,5\n(2 rows)\n", "line 4: .*--last-line 3", {"last_line": 3}),
        ("shop:due\na:1\nb:5\n", "line 1: .*--delimiter", {"delimiter": ":"}),
        ("Sales\nshop|due\na|1\nb|5\n", "line 1: .*--header-line 2", {"header_line": 2}),
    ],
)
def test_other_rows_that_are_no_items(content, words, flag):
    with pytest.raises(BadFile, match=words):
        read(content)
    assert read(content, **flag) == [{"shop": "a", "due": "1"}, {"shop": "b", "due": "5"}]


@pytest.mark.parametrize("column", ["qty", "Quantitiy", "quantity_ordered", "Menge", "n"])
def test_a_column_that_may_be_meant_for_a_field_with_a_default_is_refused(column):
    content = f"sku,{column}\n007,1500\nb,2\n"
    with pytest.raises(BadFile, match=f'"{column}".*"quantity".*--rename {column}=quantity'):
        read(content, Line)
    assert read(content, Line, rename={column: "quantity"}) == LINES
    assert read(content, Line, allow_extra=True)[0] == {"sku": "007", column: "1500"}


def test_a_column_that_cannot_be_meant_for_one_is_let_through():
    assert len(read("sku,note\na,fragile\n", Line)) == 1
    assert len(read("sku,quantity,boxes\na,1,2\n", Line)) == 1
    assert len(read("sku,boxes\na,2\n", Line, given=["quantity"])) == 1
    with pytest.raises(BadFile, match='no column "qyt"'):
        read("sku,qty\na,2\n", Line, rename={"qyt": "quantity"})


@pytest.mark.parametrize("key", ["qty", "Quantity"])
def test_so_is_such_a_key_in_json(key):
    content = "\n".join(map(json.dumps, [LINES[0], {"sku": "b", key: 2}]))
    with pytest.raises(BadFile, match=f'line 2: .*"{key}".*"quantity"'):
        read(content, Line, name="a.jsonl")
    assert read(content, Line, name="a.jsonl", rename={key: "quantity"}) == LINES
    assert len(read('{"sku": "a", "weight": 5}', Line, name="a.jsonl")) == 1


@pytest.mark.parametrize("content", ["north\nsouth\n", "north\nsouth 2\n", "Oslo, NO\nRome, IT\n"])
def test_with_no_schema_a_list_of_words_is_not_taken_for_a_table(content):
    with pytest.raises(BadFile, match=r"line 1: .*--format lines"):
        read(content, name="a.txt")
    assert read(content, name="a.txt", format="lines") == content.splitlines()


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_with_no_schema_bars_separate_unless_they_are_only_in_the_values(name):
    assert read("sku|quantity\na|1\n", name=name) == [{"sku": "a", "quantity": "1"}]
    assert read("id,tags\n1,a|b\n2,c|d\n", name=name)[0] == {"id": "1", "tags": "a|b"}


def test_a_first_row_of_words_that_recur_below_is_not_taken_for_a_header():
    content = "Ada,London\nAlan,Wilmslow\nMary,London\n"
    with pytest.raises(BadFile, match='line 1: "London" may be an item'):
        read(content)
    assert read(content, columns="name,town")[0] == {"name": "Ada", "town": "London"}


@pytest.mark.parametrize(
    ("content", "is_said"),
    [
        ("Ada,London\nAlan,Wilmslow\n", True),
        ("Ada,London\nAlan,Wilmslow\nAda,London\n", True),
        ("Ada,London\nAlan,\nMary,5\n", False),
    ],
)
def test_a_header_that_could_be_an_item_is_named(content, is_said):
    read(content, said=(said := []))
    told = 'Line 1 is taken for the header, so the columns are "Ada", "London".'
    assert [it.startswith(told) for it in said] == [True] * is_said
