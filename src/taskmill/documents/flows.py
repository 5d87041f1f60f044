"""From what a step's document says of its flow to a `Flow`. Raises `Invalid`, naming the place."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec.structs import replace

from taskmill import bounds
from taskmill.documents import known_fields
from taskmill.documents.jobs import RepeatDocument, StepDocument, UndoDocument
from taskmill.documents.references import ConditionDocument, ReferenceDocument
from taskmill.model.flow import NO_STEP, Condition, Expression, Flow, Reference, Repeat, Undo
from taskmill.model.steps import InS3, Place, Referenced
from taskmill.problems import Invalid, nearest, placed, quoted
from taskmill.settings import Options
from taskmill.values import jsontext, slices


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except (Invalid, ValueError) as error:
        raise Invalid(placed(place, error)) from None


class Ends(NamedTuple):
    """Where a batch's items come from and its results go, as far as references can say that."""

    source: Referenced | InS3 | None
    results_to: Place | None


class Scope:
    """Turns the names in one step's references into ordinals, and notes which they are."""

    def __init__(
        self, ordinals: Mapping[str, int], prefix: str, *, is_nested: bool = False
    ) -> None:
        self._ordinals = ordinals
        self._is_nested = is_nested
        self._prefix = prefix
        self.parents: dict[str, None] = {}

    def need(self, name: str, field: str) -> int:
        if name not in self._ordinals:
            hint = nearest(name, self._ordinals)
            if name.startswith("$"):
                hint = ' An expression is written as {"expr": "..."}.'
            elif name.startswith("s3://"):
                hint = " A URL goes in items_s3."
            elif not hint and self._is_nested:
                hint = " A nested graph sees only its own steps: pass the value in its input."
            raise Invalid(f"{self._prefix}{field}: unknown step {quoted(name)}.{hint}")
        # An undo runs when every step is final, so what it reads puts no step before another.
        if not field.startswith("undo"):
            self.parents[name] = None
        return self._ordinals[name]

    def reference(
        self, document: ReferenceDocument | ConditionDocument, field: str, *, has_item: bool = False
    ) -> Reference:
        has_own = field.startswith(("repeat", "undo"))
        has_default = "default" in document.model_fields_set
        default = jsontext.dump(document.default).decode() if has_default else None
        if document.expr is not None:
            own = "last" if has_own else "item" if has_item else None
            expression = self._expression(document.expr, field, own)
            return Reference(NO_STEP, "", of="expression", default=default, expression=expression)
        if document.step is None and document.of != "input" and not has_own:
            raise Invalid(
                f'{self._prefix}{field}: give "step", or "of": "input" for the graph\'s own input.'
            )
        if document.of != "result":
            with at(f"{self._prefix}{field}"):
                known_fields.check_path(document.of, jsontext.tokens(document.path))
        ordinal = NO_STEP if document.step is None else self.need(document.step, field)
        return Reference(ordinal, document.step or "", document.path, document.of, default)

    def _expression(self, text: str, field: str, own: str | None) -> Expression:
        # Imported late: a job with no expression must not wait for JSONata to load.
        from taskmill.documents.expressions import checked

        with at(f"{self._prefix}{field}"):
            expression = checked(text, self._ordinals, own)
        for name, _ in expression.steps:
            self.need(name, field)
        return expression

    def _amount(self, given: float | ReferenceDocument | None, field: str) -> float | Reference:
        return self.reference(given, field) if isinstance(given, ReferenceDocument) else given or 0

    def links(
        self,
        given: Mapping[str, ReferenceDocument],
        input: Any,
        field: str,
        *,
        has_item: bool = False,
    ) -> dict[str, Reference]:
        """`input` is what the values will be placed in, as far as that is known."""
        _check_places(input, given, lambda pointer: f"{self._prefix}{field}.{pointer}")
        return {
            pointer: self.reference(
                it, f"{field}.{pointer}" if it.expr and pointer else field, has_item=has_item
            )
            for pointer, it in given.items()
        }

    def condition(self, document: ConditionDocument, field: str) -> Condition:
        test, operand = document.test()
        if test == "expr":
            return Condition(test, self.reference(document, field))
        if test not in ("all", "any", "not"):
            if test in ("equals", "in"):
                constants = operand if test == "in" else [operand]
                with at(f"{self._prefix}{field}"):
                    known_fields.check_values(document.of, document.path, constants)
            return Condition(test, self.reference(document, field), jsontext.dump(operand).decode())
        parts = [operand] if test == "not" else operand
        return Condition(test, parts=tuple(self.condition(part, field) for part in parts))

    def ends(self, step: StepDocument) -> Ends:
        def place(given: str | ReferenceDocument, field: str) -> Place:
            return given if isinstance(given, str) else self.reference(given, field)

        source: Referenced | InS3 | None = None
        if step.items_from:
            source = Referenced(self.reference(step.items_from, "items_from"))
        elif step.items_s3:
            options = step.items_s3.file_options()
            text = jsontext.dump(options).decode() if options else None
            source = InS3(place(step.items_s3.url, "items_s3"), text)
        return Ends(source, place(step.results_s3, "results_s3") if step.results_s3 else None)

    def flow(self, step: StepDocument) -> Flow:
        """All but its nested graph."""
        own = None if step.input_from else step.input
        if step.item_at is not None:
            _check_places(own, [step.item_at], lambda _: f"{self._prefix}item_at")
        links = self.links(step.input_from, step.input, "input_from", has_item=step.is_batch)
        per_member = {pointer: it for pointer, it in links.items() if it.is_per_member}
        if per_member and step.item_at is not None:
            raise Invalid(
                f"{self._prefix}item_at: input_from is worked out for each item here, "
                'so put the item in its place there too, as {"expr": "$item"}.'
            )
        if step.repeat:
            links |= {pointer: _in_first_round(it) for pointer, it in per_member.items()}
        lanes = self._amount(step.batch_concurrency, "batch_concurrency")
        return Flow(
            input_from=links,
            condition=self.condition(step.condition, "if") if step.condition else None,
            optional=step.optional if isinstance(step.optional, bool) else tuple(step.optional),
            delay_seconds=self._amount(step.delay_seconds, "delay_seconds"),
            lanes=lanes if isinstance(lanes, Reference) else None,
            item_at=step.item_at,
            repeat=self._repeat(step.repeat, own, per_member) if step.repeat else None,
            undo=self._undo(step.undo) if step.undo else None,
            spares_children=step.undo is False,
        )

    def _repeat(
        self, repeat: RepeatDocument, input: Any, per_round: dict[str, Reference]
    ) -> Repeat:
        """`per_round` are those of the step's own links that read the round's index."""
        return Repeat(
            until=self.condition(repeat.until, "repeat.until"),
            input_from=per_round | self.links(repeat.input_from, input, "repeat.input_from"),
            every_seconds=self._amount(repeat.every_seconds, "repeat.every_seconds"),
            max=repeat.max,
            keeps_all=repeat.keep == "all",
        )

    def _undo(self, undo: UndoDocument) -> Undo:
        has_input = "input" in undo.model_fields_set
        return Undo(
            type=undo.type,
            options=None if undo.options() == Options() else undo.options(),
            input=jsontext.dump(undo.input).decode() if has_input else None,
            input_from=self.links(undo.input_from, undo.input, "undo.input_from"),
            always=undo.when == "always",
            key=undo.concurrency_key,
            key_from=undo.concurrency_key_from,
        )


def _in_first_round(link: Reference) -> Reference:
    return replace(link, expression=link.expression and replace(link.expression, index=0))


def _check_places(input: Any, pointers: Collection[str], field: Callable[[str], str]) -> None:
    """Null stands in for each value that is not known yet, as anything can be put into null."""
    for pointer in pointers:
        if len(jsontext.tokens(pointer)) > bounds.DEPTH:
            raise Invalid(f"{field(pointer)}: it is nested more than {bounds.DEPTH} deep.")
    try:
        if pointers:
            slices.place(jsontext.dump(input), dict.fromkeys(pointers, b"null"))
    except slices.NoPlace as refusal:
        raise Invalid(f"{field(refusal.pointer)}: {refusal}.") from None


def references_in(flow: Flow) -> Iterator[Reference]:
    conditions = [flow.condition, flow.repeat.until if flow.repeat else None]
    while conditions:
        if condition := conditions.pop():
            conditions += condition.parts
            yield from filter(None, [condition.reference])
    for part in (flow, flow.repeat, flow.undo):
        yield from part.input_from.values() if part else ()
    amounts = (flow.delay_seconds, flow.lanes, flow.repeat and flow.repeat.every_seconds)
    yield from (it for it in amounts if isinstance(it, Reference))
