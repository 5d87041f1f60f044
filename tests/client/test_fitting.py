"""A list of items makes the same job as any other iterable of them, however it is measured."""

import datetime
from types import SimpleNamespace

import pytest

from taskmill.client import batches
from taskmill.client.errors import Invalid
from taskmill.client.transport import encode
from taskmill.values import jsontext

UPLOADS = SimpleNamespace(call=lambda *_, **__: {"id": "up", "url": ""}, signed=lambda *_: None)


def sent(items):
    document, uploaded = batches.fit(UPLOADS, {"type": "echo", "items": items}, None)
    return jsontext.read(encode(document)), uploaded


@pytest.mark.parametrize(
    "items",
    [[], [None, 1.5, "\ud800", {1: (2,)}], [{"b", "a"}], [datetime.date(2030, 1, 2)] * 101],
)
def test_a_list_is_sent_as_its_iterator_is(items):
    assert sent(items) == sent(iter(items))


def test_a_list_is_uploaded_from_the_same_size_as_its_iterator(monkeypatch):
    monkeypatch.setattr(batches, "INLINE_BYTES", 20_000)
    lists = [["x" * 7] * count for count in range(1990, 2010)]
    found = list(map(sent, lists))
    assert found == [sent(iter(it)) for it in lists]
    assert {bool(uploaded) for _, uploaded in found} == {False, True}


def test_an_item_that_is_not_json_is_named():
    with pytest.raises(Invalid, match=r"^items\.150: "):
        sent([0] * 150 + [float("nan")])
