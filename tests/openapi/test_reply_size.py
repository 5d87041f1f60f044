"""A reply fits the 6 MB that Lambda allows, whichever characters its runtime must escape."""

import json

import pytest

from taskmill import bounds
from taskmill.api import web


@pytest.mark.parametrize("character", ["a", '"', "\\", "\x7f", "é", "😀"])
@pytest.mark.parametrize("megabytes", [0.99, 1.99, 2.99])
def test_a_page_fits_once_lambda_has_wrapped_it(character, megabytes):
    width = len(json.dumps(character, ensure_ascii=False).encode()) - 2
    body = web.reply(character * int(megabytes * bounds.MB / width)).body
    sent = len(body) * 4 / 3 if isinstance(body, bytes) else len(json.dumps(body))
    assert sent < 6 * 1024 * 1024
