"""Giving expressions their variables. Only a job that has one loads this module, or JSONata."""

from collections.abc import Callable, Iterable
from functools import partial

from taskmill.engine.work.room import NeedsRoom
from taskmill.expressions import Absent, Blank, ExpressionFailed, GaveNothing, budget, documents
from taskmill.model.flow import CONTEXT, NO_STEP, Expression, Reference
from taskmill.model.jobs import JobRow
from taskmill.model.runs import TaskId
from taskmill.problems import Invalid
from taskmill.stack import Stack
from taskmill.store import jobs
from taskmill.values import jsontext, times

STEPS_BESIDE_OTHERS = 5_000
"""What one run's expressions may spend while a hundred other runs share the scheduler's memory.

With more to do they start again once they have the scheduler to themselves, and its full budget.
"""
_STEPS_TO_BEGIN = 10


class NoValue(Absent):
    """An expression gave nothing, or reached something that is not there. A default may apply."""

    def __init__(self, lacking: Reference | None = None) -> None:
        self.lacking = lacking


class Computer:
    """Evaluates some expressions of one graph, and parses each value that they read once."""

    def __init__(
        self,
        stack: Stack,
        job_ref: str,
        expressions: Iterable[Expression],
        follow: Callable[[Reference], bytes | None],
        spend: Callable[[float, float], None] | None,
    ) -> None:
        """`spend` is told of each evaluation's steps, and their limit. It is None given room."""
        self._stack, self._job_ref, self._follow, self._spend = stack, job_ref, follow, spend
        steps = dict(step for it in expressions for step in it.steps).items()
        shared: documents.Variables = {
            "input": partial(self._value, Reference(NO_STEP, "", of="input")),
            "last": partial(self._value, Reference(NO_STEP, "")),
            "steps": {name: partial(self._value, Reference(at, name)) for name, at in steps},
            "errors": {name: partial(self._error, at, name) for name, at in steps},
        }
        self._session = documents.Session(shared, STEPS_BESIDE_OTHERS if spend else budget.STEPS)

    def value(
        self, expression: Expression, index: int | None, item: bytes = b"null"
    ) -> bytes | NoValue:
        """`index` is that of the run's own item or round. Raises `Invalid`."""
        index = expression.index if index is None else index
        context = {field: partial(self._context, field, index) for field in CONTEXT}
        own: documents.Variables = {"context": context, "item": lambda: item}
        now = self._top().first.created_at // 1000 if documents.tells_time(expression.text) else 0
        before = self._session.spent
        try:
            return jsontext.dump(self._session.evaluate(expression.text, own, now=now))
        except GaveNothing:
            return NoValue()
        except NoValue as absent:
            return absent
        except ExpressionFailed as failure:
            reason = str(failure)
        finally:
            if self._spend:
                self._spend(self._session.spent - before + _STEPS_TO_BEGIN, STEPS_BESIDE_OTHERS)
        # Only here, where the failure no longer holds all that the expression had made.
        budget.Litter.collect()
        # Without room the cause may be the small budget, so only a try with room fails the step.
        raise NeedsRoom if self._spend else Invalid(reason)

    def _value(self, reference: Reference) -> bytes:
        if (found := self._follow(reference)) is None:
            raise NoValue(reference)
        return found

    def _error(self, ordinal: int, name: str) -> bytes:
        text = self._value(Reference(ordinal, name, of="error"))
        if (error := jsontext.read(text))["code"] is None:
            raise Blank(*error)
        return text

    def _context(self, field: str, index: int | None) -> bytes:
        value: str | int | None
        if field == "index":
            value = self._index_above() if index is None else index
        elif field == "job_id":
            value = self._top().first.id
        elif field == "name":
            value = self._top().options.name
        else:
            value = times.show(self._top().options.scheduled_for, "seconds")
        if value is None:
            raise Blank
        return jsontext.dump(value)

    def _top(self) -> JobRow:
        job = jobs.fixed_facts(self._stack, self._job_ref)
        return jobs.fixed_facts(self._stack, job.tree.root) if job.tree.root else job

    def _index_above(self) -> int | None:
        """That of the nearest item or round whose child job this graph is, or lies in."""
        job_ref = self._job_ref
        while task := TaskId.parse(jobs.fixed_facts(self._stack, job_ref).tree.parent or ""):
            if task.item is not None:
                return task.item
            job_ref = task.job_ref
        return None
