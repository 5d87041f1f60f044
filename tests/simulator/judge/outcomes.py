"""How a task, a step or a job ends."""

from dataclasses import dataclass, field

from taskmill.model.base import Status

STOPS = ("cancelled", "expired", "abandoned", "undo_failed")
_STATUSES = {
    None: Status.SUCCESS,
    "cancelled": Status.CANCELLED,
    "upstream_failed": Status.SKIPPED,
    "not_needed": Status.SKIPPED,
    "condition": Status.SKIPPED,
}


class Open(Exception):
    """The answer depends on a task that has not ended."""


@dataclass(frozen=True)
class Outcome:
    code: str | None = None
    """Of its error. With none, it succeeded."""
    result: object = None
    type: str | None = None
    """Of its error."""
    items: tuple | None = None
    """The outcomes of a batch's items, if it came to run."""
    rounds: tuple | None = None
    is_typo: bool = False
    """The error came from a bad reference or condition, however deep inside."""
    passed_over: bool = False
    run: "Run | None" = field(default=None, compare=False, repr=False)
    """What ended so. For a task that a retry keeps, that was in an earlier job."""

    @property
    def status(self):
        return _STATUSES.get(self.code, Status.FAILURE)

    @property
    def has_result(self):
        return self.code is None or (self.status is Status.FAILURE and self.items is not None)

    @property
    def members(self):
        """The outcome of each of a step's tasks, by index."""
        several = self.rounds if self.items is None else self.items
        return {None: self} if several is None else dict(enumerate(several))


TYPO = Outcome("invalid_input", is_typo=True)
GAP = Outcome("upstream_failed")
"""Of an item whose place in the batch that `items_from` names holds no success."""


@dataclass(eq=False)
class Run:
    """One task of one job, from its first claim or its child's start."""

    graph: object
    step: str
    index: int | None
    outcome: Outcome | None = None
    """Of its own attempts. A task with a child ends as that does."""
    spawned: dict | None = None
    child: object = None
    task_id: str | None = None
    has_acted: bool = False
    """It had an effect at the service, or was a zombie."""
    may_have_acted: bool = False
    """One of its attempts ended in something other than a refusal."""
    has_failed: bool = False
    """One of its attempts has."""
    undos: list = field(default_factory=list)
    """Each time that a task was started to undo it."""

    work: tuple = ()
    """What it is for, in words that are the same in every retry of its tree."""
    input: object = None
    parents: dict | None = None
    """What it could read of the steps before it."""
    has_read_parents: bool | None = False
    """Whether its handler did read that. None: it may have, in an attempt that never reported."""
    key: str | None = None
    has_stood: bool = False
    """A top-level job has succeeded since."""
    stopped_attempt: object = None

    @property
    def late_results(self):
        """What its undo may get as the result, as its handler returned after it was stopped."""
        if (attempt := self.stopped_attempt) is None:
            return []
        results = [
            it.outcome.result for it in attempt.endings if it.outcome and not it.outcome.code
        ]
        return results if attempt.is_heard else [*results, None]

    def begin(self):
        if not self.work:
            graph = self.graph
            self.work = graph.first, graph.place(self.step, self.index)
            self.input = graph.input_of(self.step, self.index)
            self.parents = graph.readable(self.step)
            graph.works[self.work].append(self)

    @property
    def history(self):
        """Every run of its work, in order."""
        return self.graph.works[self.work]

    @property
    def has_succeeded(self):
        outcome = self.child.end() if self.child and self.child.has_ended else self.outcome
        return outcome is not None and outcome.status is Status.SUCCESS

    @property
    def is_undone(self):
        return any(it.outcome and not it.outcome.code for it in self.undos)

    @property
    def is_cleanup(self):
        is_own = self.graph.steps[self.step].get("when", "success") != "success"
        return is_own or bool(self.graph.holder and self.graph.holder.is_cleanup)

    def is_rerun_since(self, earlier):
        return self.graph.is_rerun_since(self.step, earlier)

    @property
    def position(self):
        """Its step and index, and those of the tasks above it."""
        holder = self.graph.holder
        return (*(holder.position if holder else ()), (self.step, self.index))

    def __str__(self):
        return self.task_id or f"{self.step}[{self.index}]"
