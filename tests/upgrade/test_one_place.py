"""Only `store/upgrade/` knows earlier releases, and other code asks it in few places."""

import re

from tests.upgrade.release import ROOT

UPGRADER = ROOT / "src/taskmill/store/upgrade"
SOURCES = {
    path.relative_to(ROOT).as_posix().removeprefix("src/taskmill/"): path.read_text("utf-8")
    for folder in ("src/taskmill", "functions")
    for path in (ROOT / folder).rglob("*.py")
    if UPGRADER not in path.parents
}
OF_THE_PAST = re.compile(
    r"\b(earlier|older|old|previous|first|second|last)\s+(release|format|build|SDK)s?\b"
    r"|\bformats?\s+[12]\b(?!\.)|\.format\s*<|(?<![\d.])0\.1\.0\b|\bbefore\s+0\.2|backwards?.compat",
    re.IGNORECASE,
)


def test_no_other_source_speaks_of_earlier_releases():
    assert OF_THE_PAST.search((UPGRADER / "rows.py").read_text("utf-8"))
    found = {name: it[0] for name, text in SOURCES.items() if (it := OF_THE_PAST.search(text))}
    assert found == {}


def test_the_upgrader_is_asked_only_here():
    """A new entry is a place where today's code has a case for old data. Mend the row instead."""
    asks = re.compile(r"^from taskmill\.store(\.upgrade| import .*\bupgrade\b)", re.MULTILINE)
    assert {name for name, text in SOURCES.items() if asks.search(text)} == {
        # Where a row, a list of parents, a plan or an event is read.
        "store/records.py",
        "store/tasks.py",
        "engine/plans/submit.py",
        "functions/monitor/destinations.py",
        # For `remnants`.
        "engine/limits/queue.py",
        "engine/retry/matching.py",
        "engine/runs/admit.py",
        "engine/runs/paused.py",
        "functions/gateway/types.py",
    }
