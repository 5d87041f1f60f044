"""What has a job document of its own: a saved workflow, and the base that a graph shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic

from taskmill.builder.inputs import NOTHING
from taskmill.builder.placeholders import Document, constant
from taskmill.builder.shapes import Shape
from taskmill.sdk.handler import In, Out


class Submittable(ABC, Generic[In, Out]):
    _wiring: Callable[[In], Out]
    _takes = _gives = Shape()

    @abstractmethod
    def _as_document(self) -> Document:
        """The fields of a job, or of a step, that runs it."""

    def job(self, input: In = NOTHING, **options: Any) -> Document:
        """The job document, with its input and any job options, such as `labels`."""
        given = {name: constant(it, f"The job's {name}") for name, it in options.items()}
        if input is not NOTHING:
            given["input"] = self._takes.as_read(constant(input, "The job's input"))
        return given | self._as_document()


class Workflow(Submittable[In, Out]):
    """`name` may be NAME@VERSION. With the graph that was saved under it, its wiring is checked."""

    def __init__(self, name: str, graph: Submittable[In, Out] | None = None, /) -> None:
        self.name = name
        if graph is not None:
            self._takes, self._gives = graph._takes, graph._gives

    def _as_document(self) -> Document:
        return {"workflow": self.name}

    def __repr__(self) -> str:
        return f"<Workflow {self.name}>"
