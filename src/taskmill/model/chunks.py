"""A chunk: consecutive items of a batch that share one run, and one invocation at a time.

The run says which items are still open, which is all that a scheduler or the monitor needs. How
each attempt of an item ended is on the chunk's pages, which only readers open.
"""

from collections.abc import Iterable
from typing import NamedTuple

from taskmill.model.base import Counts
from taskmill.offsets import list_offsets
from taskmill.protocol import Offsets, Page, Payload, Value


class Cohort(NamedTuple):
    """Open items that have fared alike so far."""

    items: Offsets
    attempts: int = 0
    """Those that are over."""
    failures: int = 0
    not_before: int = 0
    most: int = 0
    """How many of them one invocation may take, once a process has died with them. 0 is all."""


class Chunk(Value, frozen=True):
    """An item is waiting, taken, final or a gap. Open items end as the chunk's run does."""

    first: int
    size: int
    nearby: Payload | None = None
    """A list of `Segment` that has its items, unless their lines are the input of its step."""
    item_at: str | None = None
    waiting: tuple[Cohort, ...] = ()
    taken: tuple[Cohort, ...] = ()
    """By the current claim, and not yet reported."""
    had_company: bool = False
    """That claim has reported some items, so the last that is left was not alone in its process."""
    succeeded: int = 0
    failed: dict[str, int] = {}  # noqa: RUF012 (msgspec copies an empty default)
    """How many items have failed for good, by their error's type, which `optional` goes by."""
    pages: tuple[Page, ...] = ()
    in_doubt: Offsets = ""
    """They may have acted in an invocation that never reported them, so an undo is owed."""
    kept: Offsets = ""
    gaps: Offsets = ""
    """No handler gets these. They end when the run does: see `engine.chunks.rules.end_of_gaps`."""
    keys: Payload | None = None
    """In a retry: the `KeyUse` that each item brings from an earlier job, by its offset."""
    origins: dict[str, Offsets] = {}  # noqa: RUF012
    """In a retry: the items that bring no key, and whose new one does not derive from the run's
    `Lineage.origin`. They stand under the origin that they have in its place."""

    @property
    def counts(self) -> Counts:
        return Counts(self.succeeded, sum(self.failed.values()))

    @property
    def open(self) -> int:
        return self.size - self.counts.finished - len(list_offsets(self.gaps))

    def origin_of_each(self) -> dict[int, str]:
        return {at: origin for origin, items in self.origins.items() for at in list_offsets(items)}


def by_offset(cohorts: Iterable[Cohort]) -> dict[int, Cohort]:
    return {offset: cohort for cohort in cohorts for offset in list_offsets(cohort.items)}
