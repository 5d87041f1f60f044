"""A world whose tasks start work outside the stack, and a judge that looks only at that work."""

from dataclasses import dataclass, replace
from itertools import count

from taskmill import handler
from taskmill.model.base import Status
from taskmill.ports import Unavailable
from taskmill.stack import SECOND
from taskmill.store import records
from tests.simulator import clients, faults, observe
from tests.simulator.checks import Violation
from tests.simulator.family import Family
from tests.simulator.world import World


@dataclass
class Piece:
    """What one task has started."""

    task_id: str
    ends_at: int
    stopped: bool = False
    is_known: bool = False
    """The task's row has had its handle, so the stack answers for it."""


class OutsideWorld(World):
    def __init__(self, *arguments, **named):
        super().__init__(*arguments, **named)
        self.judge_by(self._written)
        self.most_calls = 60_000
        self.jobs, self.tasks, self.slots = {}, {}, {}

    def _written(self, key, _, row):
        match seen := observe.row(row):
            case observe.Job():
                self.jobs[seen.id] = seen
            case observe.Task() if not seen.is_batch:
                self.note("   wrote", observe.Summary(row))
                old, self.tasks[seen.id] = self.tasks.get(seen.id), seen
                is_same = not (old and old.status.final) or old == seen
                self.require(is_same, f"{seen.id} changed after it was final")
                self.task_written(seen, records.from_row(row))
        self.slots[key] = isinstance(seen, observe.Slot) and seen.task_id

    def task_written(self, task, run):
        pass

    def finish(self):
        """Returns the job that was submitted."""
        self.run(3600 * (not self.faults.crash_at))
        self.faults = replace(self.faults.calmed(), crash_at=self.faults.crash_at)
        self.run()
        if not all(it.status.final for it in self.jobs.values()) or self.table.due:
            raise Violation("a job never ended")
        if any(self.slots.values()):
            raise Violation("a slot was leaked")
        return next(iter(self.jobs.values()))

    def submit(self, document, cancel_after=None, *, undo=True):
        def accepted(id):
            if cancel_after is not None:
                self.at(cancel_after, lambda: clients.cancel(self, id, undo=undo))

        clients.submit(self, dict(document), accepted)


class Workshop(OutsideWorld):
    """Its handler starts a piece of work and defers, to poll for it or to a callback."""

    def __init__(self, *arguments, **named):
        super().__init__(*arguments, **named)
        self.pieces, self.undone, self._refusals = [], [], {}
        self.deploy(handler("start", on_stop=self._stop)(self._start))
        self.deploy(handler("undo")(self._undo))

    def _is_running(self, piece):
        return not piece.stopped and self.now() < piece.ends_at

    def _start(self, task):
        piece = None if task.handle is None else self.pieces[task.handle["id"]]
        if piece is None or piece.stopped:
            beside = [it for it in self.pieces if it.is_known and self._is_running(it)]
            if not self.is_faultless:
                # A poll that dies ends its attempt, and only a current attempt holds a slot.
                beside = [it for it in beside if self.tasks[it.task_id].status is not Status.INIT]
                # Nor does a zombie hold one, whose code begins after a stall.
                beside = [] if self.tasks[task.id].code == "zombie" else beside
            self.require(all(map(self._was_given_up, beside)), "two held one concurrency key")
            self.pieces.append(Piece(task.id, self.now() + task.input["seconds"] * SECOND))
            handle = {"id": len(self.pieces) - 1}
            self.sleep(2)
            return task.defer(handle=handle, poll_seconds=task.input.get("poll"))
        if self._is_running(piece):
            return task.defer(poll_seconds=task.input.get("poll"))
        return "done"

    def _stop(self, task):
        self._refusals[task.id] = refused = self._refusals.get(task.id, 0) + 1
        if refused <= task.input.get("refusals", 0):
            raise Unavailable("not now")
        self.pieces[task.handle["id"]].stopped = True

    def _undo(self, task):
        self.undone.append(task.input)
        for piece in self.pieces:
            is_over = not (piece.is_known and self._is_running(piece))
            self.require(is_over or self._was_given_up(piece), "an undo began beside the work")

    def _was_given_up(self, piece):
        """Only faults, or an `on_stop` that keeps failing, excuse that."""
        said = "may still be running" in (self.tasks[piece.task_id].message or "")
        return said and (not self.is_faultless or self._refusals.get(piece.task_id, 0) > 50)

    def task_written(self, task, run):
        if run.handle:
            self.pieces[int(run.handle[6:-1])].is_known = True
        for piece in self.pieces if task.status.final else ():
            if piece.task_id == task.id and piece.is_known and self._is_running(piece):
                self.require(self._was_given_up(piece), f"{task.id} left its work running")

    def finish(self):
        job = super().finish()
        if self.is_faultless and not all(it.is_known for it in self.pieces):
            raise Violation("a handle was lost")
        return job


def job(seconds=200, items=None, **more):
    input = {"seconds": seconds, "poll": 40} | more.pop("input", {})
    step = {"type": "start", "input": input, "concurrency_key": "k", "undo": {"type": "undo"}}
    return {"steps": {"work": step | more | ({"items": [{}] * items} if items else {})}}


class OutsideFamily(Family):
    @classmethod
    def draw_faults(cls, rng, *, prompt):
        """No handler is starved, as one that cannot report for an hour must lose its work."""
        return replace(super().draw_faults(rng, prompt=prompt), starved_from=None)


class Polls(OutsideFamily):
    world_type = Workshop

    def play(self):
        world, rng = self._world, self._rng
        document = job(
            rng.choice((5, 200, 5000)),
            rng.choice((None, 3)),
            input={"poll": rng.choice((None, 10, 150)), "refusals": rng.choice((0, 0, 2))},
            timeout_seconds=rng.choice((100, 6000)),
        )
        world.submit(document, rng.choice((None, 0.2, 1.5, 41, 120)), undo=rng.random() < 0.7)
        world.finish()


class PausedPolls(Polls):
    def play(self):
        world, world.faults = self._world, faults.Faults()
        clients.submit(world, job(), lambda id: world.at(10, lambda: clients.pause(world, id)))
        world.run(300)
        world.require(all(it.status.final for it in world.tasks.values()), "a pause held a poll")


def at_every_call(run):
    """`run(crash)` gives a world that has ended. It calls `crash(world)` once its scene is set."""
    for when in ("before", "after"):
        for number in count(1):

            def crash(world, at=(number, when)):
                world.faults = replace(world.faults, crash_at=(world.call_number + at[0], at[1]))

            world = run(crash)
            if world.call_number < world.faults.crash_at[0]:
                break
            yield world
