"""A graph and its steps. What they leave unchecked, the stack checks at submission."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, Protocol, cast, overload

from taskmill.builder import inputs, s3, shapes
from taskmill.builder.inputs import NOTHING
from taskmill.builder.machines import Machine
from taskmill.builder.placeholders import (
    Document,
    Placeholder,
    Reference,
    Scopes,
    condition,
    constant,
    placeholder,
    reference,
)
from taskmill.builder.shapes import Shape
from taskmill.builder.workflows import Submittable, Workflow
from taskmill.problems import quoted
from taskmill.sdk.done import Done
from taskmill.sdk.handler import Handler, In, Out

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from taskmill.api.replies import Status

    A = TypeVar("A", default=Any)
    B = TypeVar("B", default=Any)
    Whole = TypeVar("Whole", default=Any)
    Item = TypeVar("Item", default=Any)
else:
    from typing import TypeVar

    A, B, Whole, Item = map(TypeVar, ("A", "B", "Whole", "Item"))

Takes = TypeVar("Takes", contravariant=True)
Gives = TypeVar("Gives", covariant=True)


class Runs(Protocol[Takes, Gives]):
    """A handler, a graph or a workflow."""

    @property
    def _wiring(self) -> Callable[[Takes], Gives]: ...


Checked = Callable[[A], NoReturn]
"""Nobody passes one. mypy judges an argument that may be a function after all the others, so it
holds that argument to the handler's type, where it would otherwise widen the type to fit both."""

After = Iterable["Step[Any, Any, Any]"]


@dataclass
class StepError:
    """Each field is None if nothing failed."""

    code: str | None
    message: str | None
    type: str | None


@dataclass
class Context:
    """Of the top-level job, and the same in its retries."""

    job_id: str
    name: str | None
    scheduled_for: str | None
    index: int
    """Of the nearest item or round."""


class Graph(Mapping[str, Any], Submittable[In, Out]):
    """A job, or a part of one. As a mapping it is the job document, with no input."""

    def __init__(self, input: type[In] | None = None, /) -> None:
        self._takes = Shape(input or Any, is_input=True)
        self._steps: dict[str, Step[Any, Any, Any]] = {}
        self._result: Document = {}
        self.input: In = placeholder(self, {"of": "input"}, self._takes)
        self.context: Context = placeholder(self, {"expr": "$context"}, Shape(Context))

    @overload
    def step(
        self,
        runs: Runs[A, B] | str,
        /,
        input: A | Checked[A],
        *,
        name: str = ...,
        after: After = ...,
        if_: bool = ...,
        **options: Any,
    ) -> "Step[A, B, B]": ...
    @overload
    def step(
        self,
        runs: Runs[In, B] | str,
        /,
        *,
        input: NoReturn = ...,
        name: str = ...,
        after: After = ...,
        if_: bool = ...,
        **options: Any,
    ) -> "Step[In, B, B]": ...
    def step(self, runs: Any, /, input: Any = NOTHING, **options: Any) -> "Step[Any, Any, Any]":
        """Run a handler, a type or a graph once. With no `input`, it gets the graph's."""
        known, references = inputs.split(NOTHING if input is self.input else input)
        return self._add(runs, inputs.document(known, references, (self,)), options)

    @overload
    def batch(
        self,
        runs: Runs[A, B] | str,
        /,
        items: Iterable[Item],
        input: Callable[[Item], A] | Mapping[str, Any],
        *,
        name: str = ...,
        after: After = ...,
        if_: bool = ...,
        **options: Any,
    ) -> "Step[A, B, list[B]]": ...
    @overload
    def batch(
        self,
        runs: Runs[A, B] | str,
        /,
        items: Iterable[A] | Checked[A],
        *,
        input: NoReturn = ...,
        name: str = ...,
        after: After = ...,
        if_: bool = ...,
        **options: Any,
    ) -> "Step[A, B, list[B]]": ...
    def batch(
        self, runs: Any, /, items: Any, input: Any = NOTHING, **options: Any
    ) -> "Step[Any, Any, Any]":
        """Run it for each item. `input` is a function that puts the item into an input, or a
        mapping that each item is merged over."""
        if isinstance(items, str) and items.startswith("s3://"):
            items = s3.in_s3(items)
        if isinstance(items, s3.InS3):
            source, shape = {"items_s3": items.document(self)}, Shape()
        elif isinstance(items, Placeholder):
            listed = reference(items, "items")
            source, shape = {"items_from": listed.short((self,))}, listed.shape.item(0)
        elif isinstance(items, str | Mapping):
            raise TypeError(f"A batch's items are a list, and not a {type(items).__name__}.")
        else:
            kinds = set(map(type, items := list(items)))
            source = {"items": constant(items, "Each item of a list")}
            shape = Shape(kinds.pop()) if len(kinds) == 1 and dict not in kinds else Shape()
        scope = object()
        item = placeholder(scope, {"expr": "$item"}, shape)
        known, references = inputs.split(_given(input, item))
        if _is_function(input):
            source |= _item_at(known, references, reference(item, "input"))
        results_s3 = options.pop("results_s3", None)
        wiring = source | inputs.document(known, references, (self, scope))
        is_computed = any(id(scope) in it.scopes for it in references.values())
        step = self._add(
            runs, wiring, options, takes_items=not (is_computed or "item_at" in wiring)
        )
        step._whole = step._gives.listed()
        return step if results_s3 is None else step.write_to(results_s3)

    @overload
    def event(self, key: str | int, data: type[B], **options: Any) -> "Step[Any, B, B]": ...
    @overload
    def event(self, key: str | int, **options: Any) -> "Step[Any, Any, Any]": ...
    def event(self, key: str | int, data: Any = None, **options: Any) -> "Step[Any, Any, Any]":
        """Wait for the event `key`. Its result is that event's data, whose type `data` gives."""
        step = self.step("event", {"key": key}, **options)
        step._whole = step._gives = Shape(data or Any)
        return step

    def fail(
        self,
        type: str,
        message: str,
        *,
        name: str | None = None,
        if_: bool = NOTHING,
        **options: Any,
    ) -> "Step[Any, Any, Any]":
        """A step that fails with an error of this type, which is also its name by default."""
        options |= {"name": name or type} | ({} if if_ is NOTHING else {"if_": if_})
        return self.step("fail", {"type": type, "message": message}, **options)

    def returns(self, result: B) -> "Graph[In, B]":
        """Make `result` this graph's result. Keep what this returns, for it has that type."""
        found = reference(result, "returns()")
        self._result, self._gives = {"result": found.short((self,))}, found.shape
        return cast("Graph[In, B]", self)

    def _as_document(self) -> Document:
        return dict(self)

    def _add(
        self, runs: Any, wiring: Document, options: Document, *, takes_items: bool = False
    ) -> "Step[Any, Any, Any]":
        """With `takes_items`, each item is itself an input of what the step runs."""
        if runs is self:
            raise ValueError("A graph cannot hold itself. A handler can spawn it.")
        step: Step[Any, Any, Any] = Step(self, runs, options.pop("name", None))
        if step.name in self._steps:
            raise ValueError(f"The graph has a step {quoted(step.name)}. Give this one a name=.")
        if after := [self._name_of(it) for it in options.pop("after", ())]:
            step._document["after"] = after
        if "if_" in options:
            step._document["if"] = condition(options.pop("if_")).document((self,))
        if "input" in wiring:
            wiring["input"] = step._takes.as_read(wiring["input"])
        if "items" in wiring and takes_items:
            wiring["items"] = step._takes.listed().as_read(wiring["items"])
        step._document |= wiring | _options(options, (self,))
        self._steps[step.name] = step
        return step

    def _name_of(self, step: object) -> str:
        if not isinstance(step, Step) or step._graph is not self:
            raise ValueError(f"after= takes steps of the same graph, and not {step!r}.")
        return step.name

    def __getitem__(self, name: str) -> Any:
        if name == "steps":
            return {name: step._as_document() for name, step in self._steps.items()}
        return self._result[name]

    def __iter__(self) -> Iterator[str]:
        return iter(["steps", *self._result])

    def __len__(self) -> int:
        return 1 + len(self._result)

    def __repr__(self) -> str:
        return f"<Graph of {list(self._steps)}>"


class Step(Generic[In, Out, Whole]):
    """`In` and `Out` are those of one task. `Whole` is the step's result: for a batch, a list."""

    def __init__(self, graph: Graph[Any, Any], runs: object, name: str | None) -> None:
        self._graph = graph
        self._nested = runs if isinstance(runs, Graph) else None
        self._takes = self._gives = Shape()
        self._document: Document = {}
        if isinstance(runs, Submittable):
            self._takes, self._gives = runs._takes, runs._gives
        elif isinstance(runs, Handler):
            self._takes, self._gives = shapes.of_handler(runs.function, is_bulk=runs.is_bulk)
        if isinstance(runs, Machine):
            self._document, name = dict(runs), name or "machine"
        elif isinstance(runs, Workflow):
            self._document = runs._as_document()
            name = runs.name.partition("@")[0] if name is None else name
        elif self._nested is None:
            self._document["type"] = _type_of(runs)
        elif name is None:
            raise ValueError("A nested graph needs a name=.")
        self._whole = self._gives
        self.name: str = self._document["type"] if name is None else name

    @property
    def result(self) -> Whole:
        return cast(Whole, placeholder(self._graph, {"step": self.name}, self._whole))

    @property
    def input(self) -> In:
        return cast(In, self._of("input", self._takes))

    @property
    def status(self) -> "Status":
        return cast("Status", self._of("status", Shape(str)))

    @property
    def error(self) -> StepError:
        return cast(StepError, self._of("error", Shape(StepError)))

    def tolerate(self: "Step[A, B, list[B]]", failures: int | str) -> "Step[A, B, list[B | None]]":
        """The batch succeeds if no more items than this, or "2%", fail. Their results are None."""
        self._document["tolerated_failures"] = failures
        return cast("Step[A, B, list[B | None]]", self)

    def write_to(self: "Step[A, B, list[Any]]", prefix: str, /) -> "Step[A, B, s3.Written]":
        """The batch writes its items' results under this S3 prefix, which may come from a step."""
        self._document["results_s3"] = s3.place(prefix, self._graph, "results_s3")
        self._whole = Shape(s3.Written)
        return cast("Step[A, B, s3.Written]", self)

    @overload
    def repeat(
        self,
        until: Callable[[Out], bool],
        input: Callable[[Out], In] = ...,
        *,
        keep: Literal["all"],
        **options: Any,
    ) -> "Step[In, Out, list[Out]]": ...
    @overload
    def repeat(
        self, until: Callable[[Out], bool], input: Callable[[Out], In] = ..., **options: Any
    ) -> "Step[In, Out, Out]": ...
    def repeat(self, until: Any, input: Any = NOTHING, **options: Any) -> "Step[Any, Any, Any]":
        """Run in rounds. Both functions get the last round's result; what `input` returns is laid
        over the first round's input."""
        scopes = (self._graph, object())
        last = placeholder(scopes[1], {}, self._gives)
        known, references = inputs.split(_given(input, last))
        if not inputs.is_within(known, self._document.get("input")):
            raise ValueError(
                f"The loop {quoted(self.name)} has a constant that its first round's input lacks. "
                "Only what comes from a result can change between rounds."
            )
        repeat = {"until": condition(until(last)).document(scopes)}
        repeat |= inputs.document(NOTHING, references, scopes)
        self._document["repeat"] = repeat | _options(options, scopes)
        self._whole = self._gives.listed() if options.get("keep") == "all" else self._gives
        return self

    @overload
    def undo(
        self, runs: Runs[A, Any] | str, /, input: A | Callable[[Out], A], **options: Any
    ) -> "Step[In, Out, Whole]": ...
    @overload
    def undo(
        self, runs: Runs[Done[In, Out], Any] | str, /, *, input: NoReturn = ..., **options: Any
    ) -> "Step[In, Out, Whole]": ...
    def undo(self, runs: Any, /, input: Any = NOTHING, **options: Any) -> "Step[In, Out, Whole]":
        """What undoes each of its tasks. `input` may be a function of that task's result."""
        scopes = (self._graph, object())
        known, references = inputs.split(_given(input, placeholder(scopes[1], {}, self._gives)))
        undo = {"type": _type_of(runs)} | inputs.document(known, references, scopes)
        self._document["undo"] = undo | _options(options, None)
        return self

    def _of(self, of: str, shape: Shape) -> Any:
        return placeholder(self._graph, {"step": self.name, "of": of}, shape)

    def _as_document(self) -> Document:
        # A copy, so that whoever changes a document does not change the graph.
        return cast(Document, constant(self._document, "A step")) | dict(self._nested or {})

    def __repr__(self) -> str:
        return f"<Step {self.name}>"


def _type_of(runs: object) -> str:
    if not isinstance(runs, Handler | str):
        raise TypeError(f"{runs!r} is no @handler, and no name of a type.")
    return runs if isinstance(runs, str) else runs.type


def _is_function(input: object) -> bool:
    return callable(input) and not isinstance(input, Placeholder)


def _given(input: Any, argument: object) -> object:
    return input(argument) if _is_function(input) else input


def _item_at(known: object, references: dict[str, Reference], item: Reference) -> Document:
    """An item that is placed once and whole needs no expression, and leaves `references`."""
    places = [place for place, it in references.items() if item.scopes <= it.scopes]
    if not places:
        raise ValueError("A batch's input must hold the item, or something made from it.")
    reads_context = any("$context" in it.source.get("expr", "") for it in references.values())
    if len(places) == 1 and references[places[0]] is item and not reads_context:
        del references[places[0]]
        return {"item_at": places[0]} if places[0] else {}
    if isinstance(known, list):
        raise ValueError("An input that is worked out for each item cannot be a list.")
    return {}


def _options(options: Document, scopes: Scopes | None) -> Document:
    """With `scopes`, a wait or a batch's concurrency may come from the running job."""

    def given(name: str, value: object) -> Any:
        is_amount = name in ("delay_seconds", "every_seconds", "batch_concurrency")
        if scopes and is_amount and isinstance(value, Placeholder):
            return reference(value, name).document(scopes)
        return constant(value, f"The option {name}")

    return {name: given(name, value) for name, value in options.items()}
