"""What each kind of reply means."""

import base64

import pytest

from functions.handlers.http import reply
from functions.handlers.outbound import Reply, RequestFailed
from taskmill import PermanentError, RetryLater

NOW = 784111777 - 90
"""Ninety seconds before Sun, 06 Nov 1994 08:49:37 GMT."""


def check(status, headers=None, body=b"", secrets=()):
    reply.check(Reply("host", status, headers or {}, body), secrets, NOW)


@pytest.mark.parametrize("status", [408, 429, 500, 503, 599])
def test_a_passing_fault_is_retried(status):
    with pytest.raises(RequestFailed, match=f"host answered {status}"):
        check(status)


@pytest.mark.parametrize("status", [300, 304, 400, 401, 404, 409, 499])
def test_any_other_fault_is_permanent(status):
    with pytest.raises(PermanentError, match=f"host answered {status}"):
        check(status, {"retry-after": "1"})


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("2.5 ", 2.5),
        ("0", 1),
        ("9" * 5000, 366 * 86_400),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 90),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 90),
        ("Sun Nov  6 08:49:37 1994", 90),
        ("Sat, 05 Nov 1994 08:49:37 GMT", 1),
    ],
    ids=lambda it: str(it)[:30],
)
def test_retry_after_is_seconds_or_a_date(value, seconds):
    with pytest.raises(RetryLater) as caught:
        check(429, {"retry-after": value})
    assert caught.value.seconds == seconds


@pytest.mark.parametrize("value", ["", "soon", "-1", "nan", f"06 Nov {'9' * 30} 08:49:37 GMT"])
def test_an_unreadable_retry_after_spends_an_attempt(value):
    with pytest.raises(RequestFailed):
        check(429, {"retry-after": value})


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("Application/JSON; charset=UTF-8", b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
        ("application/problem+json", b"[1]", [1]),
        (None, b'"\\ud800"', "\ud800"),
        (None, b"", ""),
        ("application/json", b"<html>", "<html>"),
        ("application/json", b"[NaN]", "[NaN]"),
        ("application/json", b"1e400", "1e400"),
        ("application/json", b"[" * 101 + b"]" * 101, "[" * 101 + "]" * 101),
        ("text/plain", b"007", "007"),
        ("text/plain", b"true", "true"),
        ("text/csv; charset=iso-8859-1", b"\xe9\r\n", "é\r\n"),
        ("text/plain; charset=unheard-of", "é".encode(), "é"),
        ("text/plain", "\ufffd".encode(), "\ufffd"),
        ("application/octet-stream", b"a,b", "a,b"),
        ("application/octet-stream", "é".encode("utf-16"), "é"),
        ("image/svg+xml", b"<svg/>", "<svg/>"),
        ("image/png", b"", ""),
    ],
    ids=lambda it: ascii(it)[:30],
)
def test_a_body_is_json_if_it_can_be_kept_so_and_else_text(kind, body, expected):
    headers = {"content-type": kind} if kind else {}
    assert reply.result(Reply("host", 200, headers, body), ())["body"] == expected


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("image/png", b"\x89PNG"),
        ("image/png; charset=iso-8859-1", b"\x89PNG"),
        ("audio/mpeg", b"\xff\xfeab"),
        ("application/pdf", b"%PDF-1.4"),
        ("application/octet-stream", bytes(range(256))),
        ("application/json", b'{"name": "Andr\xe9"}'),
        ("text/csv", b"Andr\xe9"),
        ("text/plain; charset=utf-16le", b"a\0b"),
        ("text/plain; charset=shift_jis", b"\x82"),
        (None, b"\x1f\x8b\x08"),
    ],
    ids=lambda it: ascii(it)[:30],
)
def test_a_body_that_is_not_text_keeps_every_byte(kind, body):
    headers = {"content-type": kind} if kind else {}
    kept = reply.result(Reply("host", 200, headers, body), ["s3cret-value"])["body"]
    assert kept == {"base64": base64.b64encode(body).decode()}


@pytest.mark.parametrize("encoding", ["ascii", "utf-16-le"])
def test_base64_carries_out_no_secret(encoding):
    body = b"\x89" + "s3cret-value".encode(encoding) + b"\xff"
    kept = reply.result(Reply("host", 200, {}, body), ["s3cret-value"])["body"]
    assert base64.b64decode(kept["base64"]).replace(b"\0", b"") == b"\x89[secret]\xff"


def test_base64_carries_out_no_token_of_a_login():
    body = b'{"access_token": "t0ken", "user": "Andr\xe9"}'
    assert reply.result(Reply("host", 200, {}, body), ())["body"]["access_token"] == "[secret]"


def test_shortening_an_error_leaves_no_start_of_a_secret():
    with pytest.raises(PermanentError) as caught:
        check(400, body=b"." * 490 + b"zzzzzzzzzzzzzzzzzzzz", secrets=["z" * 20])
    assert str(caught.value).endswith(".[secret]")
