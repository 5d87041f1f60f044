"""The bodies that the http type sends, and how it reads a reply's bytes."""

import base64
import json
from urllib.parse import parse_qs

import pytest
import webencodings
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from functions.handlers.http.reply import result
from functions.handlers.http.request import Request
from functions.handlers.outbound import Reply
from tests.services.service import reply

pytestmark = pytest.mark.xdist_group("services")

FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("input", "kind", "body"),
    [
        (
            {"form": {"scope": "a b&c=é+", "id": [1, 10**30], "all": True, "rate": 0.5, "no": []}},
            FORM,
            b"scope=a+b%26c%3D%C3%A9%2B&id=1&id=1" + b"0" * 30 + b"&all=true&rate=0.5",
        ),
        ({"form": {}}, FORM, b""),
        ({"text": "é\r\n\0"}, "text/plain; charset=utf-8", "é\r\n\0".encode()),
        ({"text": "<a/>", "headers": {"content-TYPE": "text/xml"}}, "text/xml", b"<a/>"),
        ({"json": None}, "application/json", b"null"),
    ],
    ids=["form", "empty form", "text", "xml", "null"],
)
def test_a_body_arrives_with_its_kind(dev, service, input, kind, body):
    endpoint = service.answering(reply())
    assert dev.run({"type": "http", "input": {"url": endpoint.url, **input}})["status"] == "SUCCESS"
    (seen,) = endpoint.seen
    assert (seen.headers.get_all("Content-Type"), seen.body) == ([kind], body)


@pytest.mark.parametrize(
    ("input", "cause"),
    [
        ({"json": None, "form": {}}, 'give only one of "json", "form" and "text"'),
        ({"text": "", "form": {}}, 'give only one of "json", "form" and "text"'),
        ({"form": {"a": {"b": 1}}}, '"/form/a"'),
        ({"form": {"a": [None]}}, '"/form/a/0"'),
        ({"form": "a=1"}, '"/form"'),
        ({"text": 5}, "must be text"),
        ({"body": "a"}, 'Did you mean "form" or "json" or "text"?'),
    ],
)
def test_a_bad_body_is_refused_by_the_schema_and_by_the_model(dev, service, input, cause):
    input = {"url": service.url, **input}
    refusal = dev.request("POST", "/v1/jobs", json={"type": "http", "input": input})
    assert refusal.status == 422
    assert cause in refusal.json()["detail"]
    with pytest.raises(ValueError, match="validation error"):
        Request.model_validate_json(json.dumps(input))


@seed(1)
@settings(max_examples=100, deadline=None, database=None)
@given(st.dictionaries(st.text(min_size=1), st.lists(st.text(), min_size=1), max_size=4))
def test_a_form_reads_back_as_it_was_given(form):
    body, _ = Request(url="http://a", form=form).body()
    assert parse_qs(body.decode("ascii"), keep_blank_values=True) == form


def body_of(kind, data):
    return result(Reply("host", 200, {"content-type": kind}, data), ())["body"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_outranks_the_charset(encoding):
    data = '\ufeff{"a": "é"}'.encode(encoding)
    assert body_of("application/json; charset=iso-8859-1", data) == {"a": "é"}
    assert body_of("text/plain", data) == '{"a": "é"}'


def test_a_charset_may_be_quoted():
    assert body_of('text/plain;Charset="Shift_JIS"; a=b', "茶".encode("shift_jis")) == "茶"


@seed(1)
@settings(max_examples=10, deadline=None, database=None)
@given(st.binary(), st.text())
def test_no_bytes_under_any_charset_fail_the_attempt(data, unknown):
    for label in (*webencodings.LABELS, unknown):
        body = body_of(f"text/plain; charset={label}", data)
        assert isinstance(body, str) or base64.b64decode(body["base64"]) == data
