"""A service that honours idempotency keys, and the ledger by which retries and undos are judged.

It knows which work a call is for, from the submitted document, and what the handlers asked of it.
It does not know how keys are made. No effect may be doubled or lost, or be undone once it stood.
"""

from dataclasses import dataclass, field

from tests.simulator.judge.references import same


@dataclass
class Entry:
    work: tuple
    input: object
    parents: dict | None = None
    """What was read of the steps before it, if anything was."""
    runs: list = field(default_factory=list)
    """Those whose handlers sent its key."""
    has_effect: bool = False
    undone_as: list = field(default_factory=list)
    """The runs whose undos took it back. One that a retry has kept is not among `runs`."""
    has_stood: bool = False

    @property
    def is_undone(self):
        return bool(self.undone_as)


class Ledger:
    def __init__(self, world):
        self._require = world.require
        self._entries = {}
        """By key."""
        self._latest = {}
        """By work."""

    def request(self, run, key, input, *, has_read_parents, takes_effect):
        """A key that the service has seen gets the answer that it got then, and has no effect."""
        if (entry := self._entries.get(key)) is None:
            if before := self._latest.get(run.work):
                self._require(self._is_spent(before, run), f"{run} doubles an effect")
            entry = self._entries[key] = self._latest[run.work] = Entry(run.work, input)
        elif run not in entry.runs:
            lost = f"the effect of {run} is lost, as its key"
            self._require(entry.work == run.work, f"{lost} is that of other work")
            self._require(same(entry.input, input), f"{lost} was used with another input")
            is_alike = entry.parents is None or same(entry.parents, run.parents)
            self._require(is_alike, f"{lost} was used with other results of its parents")
            self._require(not entry.is_undone, f"{lost} has been undone")
            self._require(not self._is_wanted_again(entry, run), f"{lost} had succeeded")
        entry.runs.append(run)
        entry.parents = run.parents if has_read_parents else entry.parents
        entry.has_effect |= takes_effect
        run.has_acted |= takes_effect

    def _is_wanted_again(self, entry, run):
        # A task that spawned may have succeeded in a later job, where its handler was not called.
        since = run.history[run.history.index(entry.runs[0]) :]
        return any(it.has_succeeded and run.is_rerun_since(it) for it in since)

    def _is_spent(self, entry, run):
        """Whether the work may have a further effect."""
        if not entry.has_effect or entry.is_undone or self._is_wanted_again(entry, run):
            return True
        last = entry.runs[-1]
        since = run.history[run.history.index(last) :]
        is_other = any(
            not same([it.input, it.parents], [entry.input, last.parents]) for it in since
        )
        return is_other and (run.is_rerun_since(last) or run.is_cleanup)

    def listed(self, graph, name):
        """The step has come to have its list of items."""
        places = {graph.place(name, index) for index in range(len(graph.values(name)))}
        above = graph.holder.work[1] if graph.holder else ()
        for entry in self._latest.values():
            (first, place), last = entry.work, entry.runs[-1]
            is_own = first is graph.first and place[:-1] == above and place[-1][0] == name
            if is_own and place not in places and entry.has_effect and not entry.is_undone:
                may_leave = graph.is_rerun_since(name, last) or last.is_cleanup
                self._require(may_leave, f"the effect of {last} stands, and its item is gone")

    def undo(self, run, key):
        """Whether there was an effect. With no key, the service finds it by what it was for."""
        entry = self._entries.get(key or run.key)
        if entry is None and key is None:
            entry = self._latest.get(run.work)
            entry = None if entry is None or entry.has_stood else entry
        if entry is None or not entry.has_effect:
            return False
        self._require(entry.work == run.work, f"the undo of {run} takes back other work")
        self._require(not entry.has_stood, f"{run} is undone, and stood when a job succeeded")
        entry.undone_as.append(run)
        return True

    def has_unconfirmed_undo(self, first):
        """Whether an undo in that graph, or in its retries, took effect and yet did not succeed."""
        undone = (it for it in self._entries.values() if it.is_undone and it.work[0] is first)
        return any(not any(run.is_undone for run in (*it.runs, *it.undone_as)) for it in undone)

    def job_succeeded(self, graph):
        for entry in self._entries.values():
            # An undo that has failed is still owed.
            stands = entry.has_effect and not (entry.is_undone or entry.runs[-1].undos)
            entry.has_stood |= stands and entry.work[0] is graph.first
        for run in (it for runs in graph.works.values() for it in runs):
            run.has_stood = True
