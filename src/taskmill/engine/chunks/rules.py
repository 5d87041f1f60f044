"""Rules for the items of a chunk: which an invocation takes, and what follows from each one's end.

These are functions of a `Chunk`. Its run goes through `engine.runs.attempts` as any task's does.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from taskmill.model.base import Error
from taskmill.model.chunks import Chunk, Cohort, by_offset
from taskmill.model.runs import GAP, Began, TaskRun
from taskmill.offsets import list_offsets, spell_offsets
from taskmill.protocol import Entry, Missed, Offsets, Page, Setback
from taskmill.stack import micros

SHRINK = 10
"""After a death, an invocation takes a tenth as many, until the item that kills runs alone."""

REPORT_SECONDS = 5


def new(first: int, size: int, gaps: Collection[int] = ()) -> Chunk:
    items = spell_offsets(set(range(size)).difference(gaps)) if gaps else f"0-{size - 1}"
    return Chunk(first, size, waiting=(Cohort(items),) if items else (), gaps=spell_offsets(gaps))


def end_of_gaps(run: TaskRun) -> Error:
    """Of a final chunk. A sweep counts all the items of a chunk that has no row yet as stopped,
    so the gaps of a stopped chunk must end that way too.
    """
    return run.error if run.error and run.error.is_stop else GAP


def keeping(chunk: Chunk, errors: dict[int, Error | None]) -> Chunk:
    """A retry's new chunk, in which the items at these offsets have ended as they did before."""
    succeeded = spell_offsets(offset for offset, error in errors.items() if error is None)
    missed = [Missed(str(at), error.type or "") for at, error in errors.items() if error]
    taken = replace(chunk, waiting=(), taken=chunk.waiting)
    ended = record(taken, succeeded, missed, lambda *_: None, 0)
    return replace(hand_back(ended, 0), kept=spell_offsets(errors))


def report_seconds(timeout_seconds: float) -> float:
    """How long a handler may go on starting items without a report.

    `timeout_seconds` is for each item, so the chunk's deadline is later by this much.
    """
    return min(REPORT_SECONDS, timeout_seconds / 4)


def next_time(chunk: Chunk) -> int:
    return min(cohort.not_before for cohort in chunk.waiting)


def take(chunk: Chunk, now: int, *, singly: bool) -> Chunk:
    """Choose a claim's items. Those with the fewest attempts go first, so that none starves."""
    now = max(now, next_time(chunk))
    due = sorted((it for it in chunk.waiting if it.not_before <= now), key=lambda it: it.attempts)
    waiting = [cohort for cohort in chunk.waiting if cohort.not_before > now]
    taken, room = [], 1 if singly else due[0].most or chunk.size
    for cohort in due:
        if cohort.most != due[0].most or not room:
            waiting.append(cohort)
            continue
        offsets = list_offsets(cohort.items)
        if len(offsets) > room:
            waiting.append(cohort._replace(items=spell_offsets(offsets[room:])))
            cohort = cohort._replace(items=spell_offsets(offsets[:room]))
        taken.append(cohort)
        room -= min(room, len(offsets))
    return replace(chunk, waiting=tuple(waiting), taken=tuple(taken))


def record(
    chunk: Chunk,
    succeeded: Offsets,
    missed: Sequence[Missed],
    wait_after: Callable[[Missed, int], float | None],
    now: int,
) -> Chunk:
    """These items have ended an attempt. Those that are no longer taken were recorded before.

    `wait_after` gives an item's wait after so many failures, or None if that was its last attempt.
    """
    taken, failed, again = by_offset(chunk.taken), Counter(chunk.failed), {}
    before = len(taken)
    successes = sum(taken.pop(offset, None) is not None for offset in list_offsets(succeeded))
    for some in missed:
        for offset in filter(taken.__contains__, list_offsets(some.items)):
            cohort = taken.pop(offset)
            failures = cohort.failures + (some.error_type is not None)
            if (wait := wait_after(some, failures)) is None:
                failed[some.error_type or ""] += 1
            else:
                again[offset] = cohort._replace(
                    attempts=cohort.attempts + 1,
                    failures=failures,
                    not_before=_rounded_up(now, micros(wait)),
                )
    return replace(
        chunk,
        waiting=_grouped(by_offset(chunk.waiting) | again, now) if again else chunk.waiting,
        taken=_grouped(taken, now),
        had_company=bool(taken) and (len(taken) < before or chunk.had_company),
        succeeded=chunk.succeeded + successes,
        failed=dict(failed),
    )


def hand_back(chunk: Chunk, now: int, not_before: int = 0) -> Chunk:
    """The taken items wait again, and have spent nothing."""
    if not chunk.taken:
        return chunk
    back = (cohort._replace(not_before=not_before) for cohort in chunk.taken)
    waiting = _grouped(by_offset((*chunk.waiting, *back)), now)
    return replace(chunk, waiting=waiting, taken=(), had_company=False)


def doubt(chunk: Chunk, offsets: Iterable[int]) -> Chunk:
    return replace(chunk, in_doubt=spell_offsets((*list_offsets(chunk.in_doubt), *offsets)))


def died_together(chunk: Chunk, now: int) -> Chunk:
    """Nobody knows which of the taken items killed the process, so none spends an attempt."""
    offsets = by_offset(chunk.taken)
    smaller = tuple(it._replace(most=-(-len(offsets) // SHRINK)) for it in chunk.taken)
    return hand_back(doubt(replace(chunk, taken=smaller), offsets), now)


def fail_taken(
    chunk: Chunk,
    error: Error,
    wait_after: Callable[[int], float | None],
    began: Began | None,
    now: int,
) -> Chunk:
    """Every taken item fails its attempt, with no handler to put that on a page."""
    offsets, since = by_offset(chunk.taken), began and (began.at - now) // 1000
    setbacks = tuple(Setback(it.items, it.attempts + 1, since, 0, error) for it in chunk.taken)
    entry = Entry(now, began and began.request_id, setbacks=setbacks)
    missed = [Missed(spell_offsets(offsets), error.type or "")]
    failed = record(chunk, "", missed, lambda _, failures: wait_after(failures), now)
    return replace(failed, pages=(*chunk.pages, Page(min(offsets), max(offsets), (entry,))))


def _rounded_up(now: int, wait: int) -> int:
    """By up to an eighth of the wait, so that items which wait about as long share a cohort."""
    grid = 1 << max(wait.bit_length() - 4, 0)
    return -(-(now + wait) // grid) * grid


def _grouped(cohorts: dict[int, Cohort], now: int) -> tuple[Cohort, ...]:
    alike: dict[tuple[int, int, int, int], list[int]] = defaultdict(list)
    for offset, (_, attempts, failures, not_before, most) in cohorts.items():
        alike[attempts, failures, not_before if not_before > now else 0, most].append(offset)
    return tuple(Cohort(spell_offsets(offsets), *past) for past, offsets in sorted(alike.items()))
