"""A batch's items, of which `batch_concurrency` run at once. `lanes` has the idea.

In a batch of chunks, each chunk takes an item's place in all of this.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import TypeVar

from msgspec.structs import replace

from taskmill.engine.fail_fast import doom
from taskmill.engine.groups import batches, lanes, start
from taskmill.engine.groups.group import Admit, Group
from taskmill.engine.retry import carry, carry_chunks
from taskmill.engine.work import room, wake
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import ONE, Status
from taskmill.model.places import Item
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.model.states import Open
from taskmill.ports import Key, Unavailable
from taskmill.stack import SECOND
from taskmill.store import cache, items, kept, keys, records, tallies

T = TypeVar("T")

CROWD = 32
ITEMS_PER_PART = 20_000
"""Of a retry's batch of chunks."""

GLANCE_DRAWS = 2


class LookLater(Exception):
    def __init__(self, at: int) -> None:
        self.at = at


class Pool(Group[GroupRun]):
    rules = batches

    def __init__(self, agenda: Agenda, admit: Admit, known: AnyRun) -> None:
        """`known` is the batch's row, or that of one of its items."""
        super().__init__(agenda, admit, tallies.of_items(known), known.expires_at)
        self._id = known.id.of_step
        self._order: lanes.Order = None
        self._has_chunks = (
            known.chunk_size > 1 if isinstance(known, GroupRun) else known.id.is_chunk
        )
        if isinstance(known, GroupRun):
            items.remember_batch(self.stack, known)

    def read(self) -> GroupRun | None:
        return items.read_group(self.stack, self._id)

    def stored_page(self, number: int) -> Mapping[int, AnyRun]:
        first, batch = number * keys.PAGE, cache.recall(self.stack, self._id) or self.read()
        packed = kept.among(self.stack, batch, first, first + keys.PAGE) if batch else {}
        return items.stored_page(self.stack, self._member_id(first)) | packed

    def _member_id(self, position: int) -> TaskId:
        return self._id._replace(item=position, is_chunk=self._has_chunks)

    def tasks_in(self, row: GroupRun, position: int) -> int:
        return len(row.indexes_of(position)) if self._has_chunks else 1

    def rows_to_split(self, row: GroupRun) -> tuple[int, Callable[[int], Sequence[AnyRun]]]:
        """Only what a retry takes over. The other items get their rows when they start."""
        if not self._has_chunks:
            count, rows_of = carry.in_parts(self.stack, row, self.tally.size)
            return count, lambda number: self._after_packing(row, number, rows_of(number))
        if (row.size or 0) > keys.PAGE * carry.PAGES_PER_PART:
            room.need(self.stack)
        each = min(max(ITEMS_PER_PART // row.chunk_size, 1), keys.PAGE * carry.PAGES_PER_PART)

        def part(number: int) -> Sequence[AnyRun]:
            numbers = range(number * each, min((number + 1) * each, self.tally.size))
            found = self.stack.each(lambda it: carry_chunks.row(self.stack, row, it), numbers)
            return list(filter(None, found))

        return -(-self.tally.size // each), part

    def _after_packing(
        self, row: GroupRun, number: int, runs: Sequence[TaskRun]
    ) -> Sequence[AnyRun]:
        """Those that still need rows. Kept successes are final, and counted, at once."""
        if not row.lineage.packs_kept:
            return runs
        packed = {
            it.index or 0: replace(it, state=it.foregone)
            for it in runs
            if it.foregone and it.foregone.error is None
        }
        kept.save(self.stack, row, number, list(packed.values()))
        for _, indexes in groupby(packed, lambda it: it // keys.PAGE):
            self.count(dict.fromkeys(indexes, ONE[Status.SUCCESS]))
        return [it for it in runs if it.index not in packed]

    def before_sweep(self, row: GroupRun) -> None:
        if row.batch.lanes > items.FEW_LANES:
            self.stack.clock.sleep(items.STOP_TRUSTED / SECOND)

    def copied_from(self, row: GroupRun) -> str | None:
        return None

    def openers(self, row: GroupRun) -> Sequence[int]:
        order = kept.others(self.stack, row)
        count = min(self.tally.size, row.batch.lanes)
        return range(count) if order is None else order[:count]

    def start_openers(self, row: GroupRun, positions: Sequence[int]) -> None:
        # A scheduler has a fraction of a core, and threads that share it all finish late. So the
        # batch's first item goes ahead of a crowd, and starts most of a second sooner.
        ahead = positions[0] == 0 and len(positions) > CROWD
        for some in filter(None, (positions[:ahead], positions[ahead:])):
            members = [items.new_member(self.stack, row, at) for at in some]
            start.start(self.agenda, self.admit, members)

    def note_end(self, member: AnyRun) -> None:
        assert isinstance(member, TaskRun)
        doom.after_member(self.agenda, member)

    def start_next(self, member: AnyRun, work: Work) -> AnyRun | None:
        """Pass the item's lane on: to its successor or, failing that, to any item that waits."""
        assert isinstance(member, TaskRun) and isinstance(member.place, Item)
        if member.place.lanes >= self.tally.size:
            return member
        item: TaskRun | None = member
        batch: GroupRun | None = items.batch_of(self.stack, member)
        self._order = kept.others(self.stack, batch) if batch and not batch.stop else None
        for _ in range(records.MOST_LOSSES):
            if item is None or batch is None or batch.stop:
                return item or member
            successor = lanes.succession(item, self._order).successor
            if successor < self.tally.size and self._pass_lane(batch, item, successor):
                return item
            try:
                other = self._find_waiting(batch, item)
            except LookLater as later:
                # Counted now, so that the batch can end meanwhile. It stays in the index.
                self.count_members([item])
                wake.later(self.stack, item, later.at)
                return None
            if other is None:
                return item
            item = self._redirect(item, successor, other)
        raise Unavailable("Other lanes keep taking the items that this one picks.")

    def _redirect(self, item: TaskRun, lost: int, other: int) -> TaskRun | None:
        """Record the choice before acting on it.

        Two schedulers may be settling this item at once. If each started the item that it had
        picked, the lane would become two. So the loser of this write follows the winner's choice.
        """
        redirect = partial(lanes.redirect, lost=lost, successor=other, order=self._order)
        written = records.change(self.stack, item, redirect)
        return written or records.reload(self.stack, item)

    def _pass_lane(self, batch: GroupRun, item: TaskRun, index: int) -> bool:
        """Start the item at `index`. False if it has gone to another lane."""
        admitter = item.index or 0
        # Most often it has no row, and the insert finds out if it has.
        following: TaskRun | None = items.new_member(self.stack, batch, index)
        while following is not None:
            if lanes.succession(following, self._order).admitter != admitter:
                if (taken := lanes.taken_by(following, admitter, self._order)) is None:
                    return False
                following = records.write(self.stack, taken)[1] if taken.updated_at else taken
            elif not following.is_blocked:
                return True
            else:
                changed = start.try_start(self.agenda, self.admit, [following])
                following = changed[0] if changed else None
        return True

    def _find_waiting(self, batch: GroupRun, ended: TaskRun) -> int | None:
        """An item that has not started, picked at random so that lanes seldom pick the same.

        To learn that none is left takes a read for each lane, and a wide batch's lanes often run
        out together. So until its `lanes.search_time`, a lane only glances, and raises `LookLater`.
        """
        width, drained = batch.batch.lanes, Open(is_drained=True)
        if width == 1 or batch.state == drained:
            return None
        search_at = lanes.search_time(ended) if width > items.FEW_LANES else 0
        is_glance = self.stack.clock.now() < search_at
        latest = self.read()
        if latest is None or latest.stop or latest.ended or latest.state == drained:
            return None
        # After a quick item not even that, since the other lanes are about to end too.
        if is_glance and lanes.was_quick(ended):
            raise LookLater(search_at)
        draws = 0
        uncounted = tallies.Uncounted(self.stack, self.tally)
        for pages in self._in_growing_draws(uncounted.pages):
            # Settling an item starts its default successor before it counts the item. So an item
            # can only be waiting if the one `lanes` before it has not been counted either.
            positions = [page * keys.PAGE + at for page in pages for at in range(keys.PAGE)]
            after = {
                lanes.around(at, width, self.tally.size, self._order).admitter: at
                for at in uncounted.among(positions)
            }
            for indexes in self._in_growing_draws(
                sorted(map(after.__getitem__, uncounted.among(after)))
            ):
                if is_glance and (draws := draws + 1) > GLANCE_DRAWS:
                    raise LookLater(search_at)
                if (found := self._first_free(indexes)) is not None:
                    return found
        if self.tally.size > keys.PAGE:
            records.change(self.stack, latest, batches.drain)
        return None

    def _first_free(self, indexes: Sequence[int]) -> int | None:
        wanted: dict[int, Key] = {at: keys.task(self._member_id(at)) for at in indexes}
        stored = {it.index: it for it in records.get_many(self.stack, TaskRun, wanted.values())}
        return next(
            (at for at in indexes if at not in stored or lanes.is_free(stored[at], self._order)),
            None,
        )

    def _in_growing_draws(self, choices: Sequence[T]) -> Iterator[list[T]]:
        """All of them, shuffled. The first draw usually finds one, so it is kept small."""
        left, size = sorted(choices, key=lambda _: self.stack.chance.random()), 1
        while left:
            yield left[:size]
            left, size = left[size:], min(4 * size, keys.PAGE)
