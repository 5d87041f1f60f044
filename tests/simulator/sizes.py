"""With these sizes, a job of ten tasks takes the paths that one of 100,000 does."""

from taskmill import folders
from taskmill.engine.chunks import rules as chunks
from taskmill.engine.groups import listings, pool, sweep
from taskmill.engine.limits import line, occasions, queue, slots
from taskmill.engine.plans import submit
from taskmill.engine.retry import carry
from taskmill.engine.runs import parents
from taskmill.engine.work import tick
from taskmill.sdk import chunk
from taskmill.store import items, keys, payloads, tallies

SMALL = (
    (keys, "PAGE", 3),
    (tallies, "BRANCHES", 2),
    (tallies, "MILESTONES", (2,)),
    (tallies, "FEW_LEAVES", 1),
    (listings, "SEGMENT_BYTES", 200),
    (listings, "OVERLAP_BYTES", 20),
    (payloads, "SMALL_BYTES", 3000),
    (folders, "SMALL_BYTES", 3000),
    (parents, "MOST_AT_HAND", 1),
    (parents, "ANSWER_BYTES", 100),
    (submit, "STEPS_PER_PART", 4),
    (carry, "PAGES_PER_PART", 1),
    (pool, "ITEMS_PER_PART", 4),
    (pool, "GLANCE_DRAWS", 1),
    (items, "FEW_LANES", 2),
    (chunks, "SHRINK", 2),
    (chunk, "MOST_SMALL", 1),
    (chunk, "FULL_BYTES", 6000),
    (sweep, "PAGES_PER_PART", 1),
    (tick, "PAGE", 2),
    (slots, "SLOTS_PER_READ", 2),
    (line, "WAITERS_PER_READ", 1),
    (queue, "WAITERS_PER_READ", 1),
    (queue, "AT_ONCE", 2),
    (queue, "ROUNDS", 3),
    (occasions, "KEYS_AT_ONCE", 1),
)
