"""What a job takes over from the one that it retries."""

from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from tests.simulator.judge.outcomes import GAP, STOPS, Outcome
from tests.simulator.judge.references import NotThere, same


class Before(NamedTuple):
    outcome: Outcome
    is_undone: bool


class Inheritance:
    def __init__(self, graph, earlier):
        self._graph = graph
        self._earlier = earlier
        self._is_after_a_rerun = cache(self._is_after_a_rerun)
        self.kept_step = cache(self.kept_step)

    def kept_step(self, name):
        """The end that the whole step takes over, if it does."""
        if self._earlier is None or self._is_after_a_rerun(name):
            return None
        before = self._earlier.outcome(name)
        members = before.members.values()
        if any(self._is_undone(self._earlier, it.run, name, None) for it in members):
            return None
        ends = (before, *(it for it in members if it is before or it != GAP))
        is_whole = all(it.code in (None, "not_needed") for it in ends)
        return before if is_whole or before.passed_over else None

    def kept(self, name, index):
        """The end that one task takes over, if it does."""
        if step := self.kept_step(name):
            return step.members.get(index)
        if index is not None and self._graph.is_batch(name):
            run = self.last_alike(name, index) if (name, index) in self._graph.shown_kept else None
            if run is None or not run.has_succeeded:
                return None
            return replace(run.child.end() if run.child else run.outcome, run=run)
        before = self._before(name, index)
        return before.outcome if before and not (before.outcome.code or before.is_undone) else None

    def earlier_runs(self, name, index):
        """Those of the same work in earlier jobs, in order."""
        graph = self._graph
        if graph.top.earlier is None:
            return []
        try:
            runs = graph.works[graph.first, graph.place(name, index)]
        except NotThere:
            return []
        found = [it for it in runs if graph.top.follows(it.graph.top)]
        # A scheduler that has stalled may claim an item of a cancelled job after its retry has.
        return sorted(found, key=lambda it: sum(it.graph.top.follows(o.graph.top) for o in found))

    def last_alike(self, name, index):
        """The item's last run, if that had the same input and no `from` has reached it since."""
        run = [None, *self.earlier_runs(name, index)][-1]
        is_alike = run and same(run.input, self._graph.input_of(name, index))
        return run if is_alike and not self._graph.is_rerun_since(name, run) else None

    def _is_undone(self, earlier, run, name, index):
        is_shown_so = (name, index) not in self._graph.shown_kept
        if self._graph.top.skips_undo and run in earlier.undone and not run.is_undone:
            # The undo that is left out no longer stands against a single task that succeeded.
            return is_shown_so and (index is not None or run.index is not None or bool(run.child))
        return run in earlier.undone or (run in earlier.maybe_undone and is_shown_so)

    def kept_rounds(self, name):
        return next(index for index in count() if not self.kept(name, index))

    def resumed(self, name, index):
        """The earlier run whose child this task's child retries."""
        before = self._before(name, index)
        run = before and before.outcome.run
        if index is not None and self._graph.is_batch(name):
            run = self.last_alike(name, index)
        return run if run and run.child and not self._spawns_anew(run, name, index) else None

    def _spawns_anew(self, earlier, name, index):
        """What a handler has read of the steps before it is part of its input."""
        graph = self._graph
        if not earlier.spawned or same(earlier.parents, graph.readable(name)):
            return False
        is_called = (run := graph.runs.get((name, index))) and run.task_id
        return is_called if earlier.has_read_parents is None else earlier.has_read_parents

    def _before(self, name, index):
        """How the task last ended, unless something before it runs again."""
        earlier = self._earlier
        if earlier is None or self._is_after_a_rerun(name):
            return None
        if index and self._graph.is_loop(name) and not self.kept(name, index - 1):
            return None
        outcome = earlier.outcome(name).members.get(index)
        if outcome is None or (outcome.run is None and outcome.code in STOPS):
            # That job never came to the task, and so passes on what it had itself taken over.
            return earlier.inheritance._before(name, index)
        return Before(outcome, self._is_undone(earlier, outcome.run, name, index))

    def _is_after_a_rerun(self, name):
        is_named = name in self._graph.rerun_from
        return is_named or not all(map(self.kept_step, self._graph.parents(name)))
