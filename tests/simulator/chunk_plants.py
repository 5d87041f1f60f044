"""Faults to plant in what runs chunks."""

from functools import partial

from tests.simulator.chunk_workload import Chunks, OneChunk
from tests.simulator.flow_workload import ChunkedFlows
from tests.simulator.plants import Plant, takes_over_the_claim

FLOWS = {"workload": ChunkedFlows}
ANY, WAITS, DEATHS, STOPS, LONG, PACED = (
    {"workload": partial(Chunks, theme=it)}
    for it in ("any", "waits", "deaths", "stops", "long", "paced")
)
STARVED = {"starved_from": 2, "crash": 0, "lost": 0}


def one_chunk(*items, **options):
    return {"workload": partial(OneChunk, list(items), options)}


def item(*acts, seconds=0):
    return {"acts": list(acts), "seconds": seconds}


CHUNK_PLANTS = {
    "items that succeeded are handed back too": Plant(
        "record", "taken.pop(offset, None)", "taken.get(offset)", ANY
    ),
    "an item that waits spends an attempt": Plant(
        "record", "(some.error_type is not None)", "1", WAITS
    ),
    "an item skips its backoff": Plant("take", "max(now, next_time(chunk))", "2**62", WAITS),
    "a death together spends attempts": Plant(
        "_conclude_chunk", "(len(taken) > 1 or chunk.had_company)", "False", DEATHS
    ),
    "the last item left counts as alone": Plant(
        "_conclude_chunk", " or chunk.had_company", "", one_chunk(item(seconds=3), item("die"))
    ),
    "a death alone spends no attempt": Plant("_conclude_chunk", "len(taken) > 1", "True", DEATHS),
    "a chunk that died is no smaller": Plant(
        "died_together", "-(-len(offsets) // SHRINK)", "0", DEATHS
    ),
    "a death repeats items despite max_attempts 1": Plant(
        "_conclude_chunk",
        "wait_after(outcome, 1,",
        "wait_after(outcome, 0,",
        DEATHS,
        also=Plant("Type.takes_items_singly", "policy.max_attempts == 1 or ", ""),
    ),
    "a death repeats items despite on_zombie": Plant(
        "_conclude_chunk",
        "wait_after(outcome, 1,",
        "wait_after(outcome._replace(retry=True), 1,",
        DEATHS,
    ),
    "items that died together are not undone": Plant(
        "died_together", "taken=smaller), offsets)", "taken=smaller), ())", DEATHS
    ),
    "a stopped chunk that never reports is not undone": Plant(
        "_conclude_chunk",
        "chunks.doubt(chunk, taken)",
        "chunk",
        one_chunk(
            item("die", seconds=5), item(), cancel_after=2, undo={"type": "free", "input": {}}
        ),
    ),
    "an undo does not wait for a chunk": Plant(
        "sweep", "and has_news:", "and has_news and not has_undo:", STOPS
    ),
    "a chunk goes on after a cancel": Plant(
        "Attempt._recent_flags",
        "0 <= self.stack.clock.now() - read_at < TRUSTED",
        "self.envelope.items is not None or 0 <= self.stack.clock.now() - read_at < TRUSTED",
        one_chunk(*[item(seconds=1)] * 8, cancel_after=3),
    ),
    "a long chunk does not report": Plant(
        "ChunkReporter.report_if_due", "now >= self._report_at or ", "", LONG
    ),
    "a report does not restart the timeout": Plant(
        "_begun",
        "claim.terms, report.at)",
        "claim.terms, report.began if task.chunk else report.at)",
        LONG,
    ),
    "any invocation may report its progress": Plant(
        *takes_over_the_claim('"items" in fields'),
        one_chunk(*[item("overrun")] * 12, timeout_seconds=1),
    ),
    "a chunk runs into Lambda's timeout": Plant(
        "Run._call_all", "clock.now() + needed > last_start", "False", LONG
    ),
    "items that only wait die with a refused report": Plant(
        "ChunkReporter.finish",
        "self._wait_seconds",
        "None",
        one_chunk(*[item("later", seconds=0.9)] * 2) | STARVED,
    ),
    "items that have run are taken to wait": Plant(
        "ChunkReporter.note", "if not only_waits:", "if False:", WAITS | STARVED
    ),
    "an item's key follows its job": Plant(
        "keys_of_taken",
        "_brought(stack, run.job_ref, chunk).items()",
        "()",
        WAITS,
    ),
    "folding loses a report": Plant(
        "with_page", "in joined for entry", "in joined[1:] for entry", WAITS
    ),
    "a retry runs a chunk whole": Plant(
        "row",
        "(end := item.foregone) is None or",
        "(end := item.foregone) is None or not batch.is_kept or",
        ANY,
    ),
    "a retry's chunk forgets the keys of its items": Plant(
        "row", "item.lineage.key is not None", "False", DEATHS
    ),
    "a retry leaves results in the earlier job": Plant("row", "blobs.values()", "()", ANY),
    "a chunk that never started counts as one task": Plant(
        "Pool.tasks_in", "if self._has_chunks", "if False", STOPS
    ),
    "optional covers no item of a chunk": Plant(
        "counts_of",
        "tolerated=covered",
        "tolerated=0",
        one_chunk(item("permanent"), item(), optional=True),
    ),
    "a rate counts a handler's chunks": Plant(
        "claim", "type.takes_items_singly(", "(lambda *_: False)(", PACED
    ),
}
