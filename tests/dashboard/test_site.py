"""The files as the gateway serves them. No browser is needed."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.dashboard.visit import TOGETHER

pytestmark = TOGETHER

ROOT = Path(__file__).parents[2]
TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


def fetch(dev, path, **headers):
    return dev.request("GET", path, key=None, headers=headers)


def test_the_policy_allows_nothing_from_elsewhere_and_no_inline_code(dev):
    reply = fetch(dev, "/")
    assert (reply.status, reply.headers.get_content_type()) == (200, "text/html")
    rules = [rule.split() for rule in reply.headers["Content-Security-Policy"].split(";")]
    policy = {name: sources for name, *sources in rules}
    for name in ("default-src", "base-uri", "form-action", "frame-ancestors", "trusted-types"):
        assert policy[name] == ["'none'"]
    sources = {it for name in policy if name.endswith("-src") for it in policy[name]}
    assert {it for it in sources if not it.startswith("'sha256-")} == {"'self'", "'none'"}


def test_every_file_that_the_page_names_has_its_type_and_is_kept_for_good(dev):
    named = set(re.findall(r"static/\w+\.(?:js|css|svg)\?v=\w+", fetch(dev, "/").data.decode()))
    assert len(named) == len(list(ROOT.glob("functions/gateway/static/*.js"))) + 1
    named.add(f"static/style.css?{min(named).partition('?')[2]}")
    for path in named:
        reply = fetch(dev, f"/{path}")
        assert reply.status == 200
        assert reply.headers.get_content_type() == TYPES[re.split(r"[.?]", path)[1]]
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert "immutable" in reply.headers["Cache-Control"]


@pytest.mark.parametrize("path", ["/", "/openapi.json", "/static/main.js", "/static/main.js?v=old"])
def test_what_an_upgrade_may_change_is_checked_each_time(dev, path):
    first = fetch(dev, path)
    assert first.headers["Cache-Control"] == "no-cache"
    again = fetch(dev, path, **{"If-None-Match": first.headers["ETag"]})
    assert (again.status, again.data) == (304, b"")
    assert fetch(dev, path, **{"If-None-Match": '"other"'}).data == first.data


def test_files_are_compressed_for_those_who_ask(dev):
    packed = fetch(dev, "/static/style.css", **{"Accept-Encoding": "gzip"})
    assert packed.headers["Content-Encoding"] == "gzip"
    assert gzip.decompress(packed.data) == fetch(dev, "/static/style.css").data


@pytest.mark.parametrize("name", ["none.js", "index.html", "../site.py", "..%2Fsite.py", "%00"])
def test_no_other_file_is_served(dev, name):
    assert fetch(dev, f"/static/{name}").status == 404


def test_a_cold_start_reads_no_file_and_builds_no_description():
    code = (
        "import sys; opened = []\n"
        "sys.addaudithook(lambda event, args: event == 'open' and opened.append(str(args[0])))\n"
        "import functions.gateway.app\n"
        "print([it for it in opened if 'gateway/static' in it or 'gateway/openapi' in it])\n"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "[]\n"
