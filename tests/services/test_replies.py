"""What each kind of reply means."""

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
        ("image/png", b"\x89PNG", "\ufffdPNG"),
    ],
    ids=lambda it: ascii(it)[:30],
)
def test_a_body_is_json_if_it_can_be_kept_so_and_else_text(kind, body, expected):
    headers = {"content-type": kind} if kind else {}
    assert reply.result(Reply("host", 200, headers, body), ())["body"] == expected


def test_shortening_an_error_leaves_no_start_of_a_secret():
    with pytest.raises(PermanentError) as caught:
        check(400, body=b"." * 490 + b"zzzzzzzzzzzzzzzzzzzz", secrets=["z" * 20])
    assert str(caught.value).endswith(".[secret]")
