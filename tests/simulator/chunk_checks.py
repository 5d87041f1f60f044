"""What is promised of chunks. For all the rest, each of their items is judged as any task is."""

import math
from collections import defaultdict

from taskmill.protocol import StillWaiting
from taskmill.stack import SECOND
from tests.simulator import observe
from tests.simulator.judge.outcomes import STOPS, Outcome

UNREPORTED = 5 * SECOND
"""A chunk starts no item while another has gone unreported for longer, as the manual gives it."""
OWN_TIMEOUT = 0.8
"""Up to this share of the time that Lambda allows, each call has its whole `timeout_seconds`."""
LEAST_ROOM = 1 / 3
"""Otherwise it has this share."""


class ChunkChecks:
    def __init__(self, world):
        self._world = world
        self._require = world.require
        self._most = defaultdict(lambda: math.inf)
        """By item: how many a claim with it may take, as it has died among more."""
        self._ways = {}
        """By batch: whether its items are in chunks."""

    def _size(self, graph, name):
        """How many items the document puts in a chunk, a rate aside."""
        world, step = self._world, graph.steps[name]
        type = world.defaults.get(step.get("type"))
        if not type or type["protocol"] == "plain":
            return 1
        return 1 if "concurrency_key_from" in step else (type | step).get("chunk_size", 1)

    def member_written(self, graph, batch, member):
        """`member` is a chunk, or an item with a row of its own."""
        world, size = self._world, self._size(graph, member.step)
        is_same = self._ways.setdefault(batch.id, member.is_chunk) == member.is_chunk
        self._require(is_same, f"{batch.id} has both chunks and items that go singly")
        if member.is_chunk:
            self._require(size > 1, f"{member.id} is a chunk, and its items must go singly")
        elif size > 1:
            is_paced = world.checks.limits.has_had_a_rate(member.type)
            may = is_paced and not world.defaults[member.type]["is_bulk"]
            self._require(may, f"{member.id} goes singly, and should be in a chunk")

    def items(self, graph, batch, chunk):
        items, size = self._world.look(observe.items_in, chunk), self._size(graph, chunk.step)
        right = range(batch.size)[chunk.index * size :][:size]
        has_them = [item.index for item in items] == list(right)
        self._require(has_them, f"{chunk.id} has the wrong items")
        is_level = chunk.status.final == all(item.status.final for item in items)
        self._require(is_level or not chunk.has_turn, f"{chunk.id} does not end with its last item")
        return items

    def claimed(self, chunk, items):
        world, taken = self._world, [item for item in items if item.is_running]
        self._require(taken, f"{chunk.id} was claimed with no item")
        for item in taken:
            is_smaller = len(taken) <= self._most[item.id]
            self._require(is_smaller, f"{item.id} has died, and its chunk is no smaller")
        if world.checks.limits.has_a_rate(chunk.type) and not world.defaults[chunk.type]["is_bulk"]:
            self._require(len(taken) == 1, f"{chunk.id} makes {len(taken)} calls under a rate")

    def called(self, numbers):
        """The function is called with these items. Each has the attempt's number that it sees."""
        world, attempts = self._world, self._world.checks.attempts
        chunk_id, claim_number = observe.dispatched(world.loop.process.event)
        first_call = world.checks.starts.setdefault((chunk_id, claim_number), world.loop.now)
        claim = attempts.of(chunk_id, claim_number).claim
        for id, number in numbers.items():
            is_taken = id in claim.items and claim.items[id].number == number
            self._require(is_taken, f"{id} runs attempt {number}, which {chunk_id} has not taken")
            course = attempts.courses[id]
            again = any(it.number == number and it.has_worked for it in course.attempts.values())
            self._require(not (again and course.is_at_most_once), f"{id} had begun, and runs again")
        if attempts.courses[chunk_id].options["is_bulk"]:
            self._require(numbers.keys() == claim.items.keys(), f"{chunk_id} is called in pieces")
        else:
            self._next_call(chunk_id, claim, first_call)

    def _next_call(self, chunk_id, claim, first_call):
        """All is judged as of the last call's end, since any write after that may be held up."""
        world, course = self._world, self._world.checks.attempts.courses[chunk_id]
        ends = {id: it.code_ended_at for id, it in claim.items.items() if it.code_ended_at}
        if not ends:
            return
        claim.heard_at = last = max(ends.values())
        ends_at = claim.runner.started + claim.runner.function.timeout_seconds * SECOND
        room, timeout = ends_at - first_call, course.options["timeout_seconds"] * SECOND
        has_room = (
            last + (timeout if timeout <= OWN_TIMEOUT * room else LEAST_ROOM * room) <= ends_at
        )
        self._require(has_room, f"{chunk_id} starts an item too near Lambda's timeout")
        if claim is course.last.claim:
            for id in (id for id, at in ends.items() if last - at > UNREPORTED):
                self._require(not world.checks.tasks[id].is_running, f"{id} goes unreported")

    def handed_back(self, item, run):
        """It was taken, and its attempt does not count. Returns its outcome if it was stopped."""
        world, attempts = self._world, self._world.checks.attempts
        course = attempts.courses[item.id]
        attempt, claim = course.last, course.last.claim
        runner, is_stopped = claim.runner, item.code in STOPS
        run.may_have_acted |= attempt.has_worked
        if world.loop.process is runner:
            # A heartbeat may tell the code of a stop before the sweep has come to its chunk.
            may_quit = is_stopped or world.checks.stops(world.checks.jobs[item.job_ref])
            is_owed = attempt.endings if may_quit else attempt.code_started
            self._require(not is_owed, f"{item.id} has run, and its handler hands it back")
            run.may_have_acted |= attempt.code_started
        elif is_stopped:
            run.may_have_acted |= runner is not None
        elif runner and isinstance(runner.error, StillWaiting) and self._is_told(runner):
            self._require(not attempt.has_worked, f"{item.id} has run, and is taken to wait")
            # Lambda's record cannot say which items' code ran before the wait.
            run.may_have_acted = True
        else:
            self._died(item, course)
            run.may_have_acted = True
        return Outcome(item.code) if is_stopped else None

    def _is_told(self, runner):
        """Whether the writer acts on Lambda's record of this invocation, and not on its silence."""
        record = self._world.loop.process.event.get("requestContext", {})
        return record.get("requestId") == runner.request_id

    def _died(self, item, course):
        attempts, together = self._world.checks.attempts, len(course.last.claim.items)
        self._require(attempts.zombie_types(item), f"nothing that befell {item.id} hands it back")
        self._require(together > 1, f"{item.id} died alone, and spends no attempt")
        self._require(not course.is_at_most_once, f"{item.id} may have begun, and is to run again")
        self._most[item.id] = together - 1
