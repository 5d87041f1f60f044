"""From one step's document to its `Step`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from taskmill import bounds
from taskmill.documents.flows import Ends, at
from taskmill.documents.jobs import StepDocument
from taskmill.documents.workflows import has_default
from taskmill.engine.builtins import types as builtins
from taskmill.engine.plans import uploads
from taskmill.engine.plans.asking import MOST_INPUTS, Questions
from taskmill.engine.types import register
from taskmill.engine.workflows.library import Library
from taskmill.folders import Pack
from taskmill.model.flow import Flow
from taskmill.model.jobs import JobRow
from taskmill.model.steps import Batch, Listed, Loop, Machine, Source, Step, Uploaded
from taskmill.model.types import Type
from taskmill.problems import Invalid, TooLarge
from taskmill.protocol import Payload, Segment
from taskmill.settings import Options
from taskmill.stack import Stack
from taskmill.store import flows, payloads
from taskmill.values import checks as items
from taskmill.values import jsontext
from taskmill.values.inputs import key_at
from taskmill.values.slices import JsonText


class GraphInput(NamedTuple):
    text: bytes | None
    """None while a nested graph is only being checked."""
    parse: Callable[[], Any] | None = None
    """None for a child's input, which may be too large to parse here. Its handlers check it."""
    is_handed: bool = False
    """The job keeps no copy of it: see `store.handed`."""


class Linked(NamedTuple):
    """What a step says about the other steps of its graph."""

    prefix: str
    """Its place in the document, for errors."""
    flow: Flow
    ends: Ends
    parents: list[str]


class StepPlanner:
    """Plans the steps of one graph, whose large values all go into one pack."""

    def __init__(self, stack: Stack, input: GraphInput, deadline: int, library: Library) -> None:
        self._library = library
        self._stack = stack
        self._input = input
        self._deadline = deadline
        self._types: dict[str | None, Type] = {None: Type(name="")}
        self._fits_input: set[str] = set()
        self.pack = Pack(payloads.PACK)
        self.questions = Questions(stack)
        self.role_needed_at: str | None = None

    @cached_property
    def graph_input(self) -> Payload | None:
        """Stored once, however many steps get it."""
        if self._input.is_handed:
            return payloads.handed(len(self._input.text or b""))
        return self._stored(self._input.text or b"null", payloads.INLINE_INPUT)

    def step(self, step: StepDocument, in_graph: Step, linked: Linked, job: JobRow) -> Step:
        """`in_graph` has the step's name and its edges. This checks the rest against its type."""
        flow, prefix = linked.flow, linked.prefix
        machine = None if step.machine is None else self._machine(step, job, prefix)
        if machine is not None and (step.is_batch or step.repeat):
            # Each item or round runs the machine as a child job, whose document this is.
            flow, machine = replace(flow, graph=machine.program.definition), None
        refusals = self._type(step.type, f"{prefix}type").policy(step.options()).no_retry_on
        text = flows.encode(replace(flow, refusals=refusals))
        # Only a batch's own row needs these, and its options are copied to each item.
        of_batch = dict.fromkeys(("batch_concurrency", "tolerated_failures", "chunk_size"))
        options = replace(step.options(), **of_batch)
        asked = replace(
            in_graph,
            type=step.type or "",
            options=None if options == Options() else options,
            when=step.when,
            flow=None if text is None else self.pack.add(text, payloads.INLINE_FLOW),
            key=step.concurrency_key,
            key_from=step.concurrency_key_from,
        )
        with items.hurried(self._is_late):
            asked = self._completed(step, asked, linked.ends, prefix)
        return replace(asked, shape=machine or asked.shape)

    def _machine(self, step: StepDocument, job: JobRow, prefix: str) -> Machine:
        # Imported late: few jobs have a machine.
        from taskmill.engine.machines import plan

        return plan.shape(self._stack, step, job, self.pack, prefix, self._type)

    def _is_late(self) -> bool:
        """The request would time out. What is not checked now is checked before it runs."""
        return self._stack.clock.now() > self._deadline

    def _completed(self, step: StepDocument, submitted: Step, ends: Ends, prefix: str) -> Step:
        type = self._type(step.type, f"{prefix}type")
        if step.workflow is not None:
            type = self._workflow_as_type(step, step.workflow, prefix)
        if step.type and not type.function:
            _refuse_handler_options(step, prefix)
        if step.undo:
            undo_type = self._type(step.undo.type, f"{prefix}undo.type")
            is_whole = "input" in step.undo.model_fields_set and not step.undo.input_from
            if is_whole:
                with at(f"{prefix}undo.input"):
                    items.check_input(undo_type, step.undo.input)
            self.questions.add(undo_type, step.undo.input, f"{prefix}undo.input", is_whole=is_whole)
        if self.questions.takes_more(type):
            self._note_inputs(step, type, prefix)
        if step.is_batch:
            shared = self._stored(jsontext.dump(step.input), payloads.INLINE_SHARED)
            return replace(submitted, input=shared, shape=self._batch(step, type, ends, prefix))
        submitted = self._with_input(step, type, submitted, prefix)
        return replace(submitted, shape=Loop()) if step.repeat else submitted

    def _note_inputs(self, step: StepDocument, type: Type, prefix: str) -> None:
        """For a type whose own function judges them."""
        is_whole, input = not step.input_from, step.input
        if not step.is_batch and step.takes_graph_input:
            input, is_whole = (
                (self._input.parse(), is_whole) if self._input.parse else (None, False)
            )
        self.questions.add(type, input, f"{prefix}input", is_whole=is_whole and not step.is_batch)
        if step.item_at is None and isinstance(input or {}, dict):
            for index, item in enumerate((step.items or [])[:MOST_INPUTS]):
                merged = (input or {}) | item if isinstance(item, dict) else item
                self.questions.add(type, merged, f"{prefix}items.{index}", is_whole=is_whole)

    def _type(self, name: str | None, place: str) -> Type:
        if name is not None and name not in self._types:
            with at(place):
                built_in = builtins.find(self._stack, name)
                self._types[name] = built_in or register.find(self._stack, name)
            if self._types[name].needs_role:
                self.role_needed_at = place
        return self._types[name]

    def _workflow_as_type(self, step: StepDocument, name: str, prefix: str) -> Type:
        """A workflow's schema judges what is known of its input, as a type's does."""
        version = self._library.find(name, prefix)
        is_null = self._input.text == b"null" if step.takes_graph_input else step.input is None
        is_replaced = is_null and not step.is_batch and has_default(version)
        return Type(name=version.name, input_schema=None if is_replaced else version.input_schema)

    def _stored(self, text: bytes, inline: int) -> Payload | None:
        return None if text == b"null" else self.pack.add(text, inline)

    def _with_input(self, step: StepDocument, type: Type, submitted: Step, prefix: str) -> Step:
        text: bytes | None
        if step.takes_graph_input:
            text, stored = self._input.text, self.graph_input
        else:
            stored = self._stored(text := jsontext.dump(step.input), payloads.INLINE_INPUT)
        key = submitted.key
        if not step.input_from:
            with at(f"{prefix}input"):
                self._check_input(step, type)
                if step.concurrency_key_from is not None and text is not None:
                    key = key_at(JsonText(text), step.concurrency_key_from)
        return replace(submitted, input=stored, key=key)

    def _check_input(self, step: StepDocument, type: Type) -> None:
        if not step.takes_graph_input:
            items.check_input(type, step.input)
        elif self._input.parse and type.name not in self._fits_input:
            items.check_input(type, self._input.parse())
            self._fits_input.add(type.name)

    def _batch(self, step: StepDocument, type: Type, ends: Ends, prefix: str) -> Batch:
        policy, goes_singly = type.policy(step.options()), _why_singly(step, type)
        chunk_size, size = 1 if goes_singly else policy.chunk_size, None
        source: Source
        if ends.source is not None:
            source = ends.source
        elif step.items is None:
            source = Uploaded(step.items_upload or "")
            if not self._is_late():
                self._check_upload(source.id, f"{prefix}items_upload")
        elif refusal := bounds.too_many_items(len(step.items), chunk_size):
            why = f" These go singly, as {goes_singly}." if goes_singly else ""
            raise Invalid(f"{prefix}items: {refusal}{why}")
        else:
            source = self._listed(step, step.items, type, prefix)
            size = len(step.items) if source.is_checked and not step.input_from else None
        lanes, tolerated = policy.batch_concurrency, policy.tolerated_failures
        return Batch(
            source,
            lanes,
            size,
            tolerated,
            chunk_size,
            step.item_at,
            fail_fast=bool(step.fail_fast),
            results_to=ends.results_to,
        )

    def _listed(self, step: StepDocument, given: list[Any], type: Type, prefix: str) -> Listed:
        lines = jsontext.dump_each(given)
        segments = [Segment(0, len(lines), self.pack.add(b"\n".join(lines), 200))] if lines else []
        stored = payloads.packed(self.pack, segments)
        if step.input_from:
            # What its items are merged over is not known yet, so their handler judges them.
            return Listed(stored)
        if lines and self._is_late():
            return Listed(stored, is_checked=False)
        shared = jsontext.dump(step.input)
        check = items.ItemCheck(type, shared, step.concurrency_key_from, step.item_at)
        for index, line in enumerate(() if check.takes_any else lines):
            try:
                check(line, given[index])
            except items.OutOfTime:
                return Listed(stored, is_checked=False)
            except Invalid as error:
                raise Invalid(f"{prefix}items.{index}: {error}.") from None
        return Listed(stored)

    def _check_upload(self, upload_id: str, place: str) -> None:
        size = uploads.size(self._stack, payloads.upload_name(upload_id))
        if size is None:
            raise Invalid(f"{place}: {uploads.MISSING}")
        if size > bounds.UPLOAD_BYTES:
            raise TooLarge(f"{place}: the upload has {size:,} bytes, and the limit is 4 GB.")


def _refuse_handler_options(step: StepDocument, prefix: str) -> None:
    waits = step.type != "fail"
    for option in (*builtins.HANDLER_OPTIONS, *([] if waits else ["timeout_seconds"])):
        if getattr(step, option) is not None:
            raise Invalid(f"{prefix}{option}: a step of the type {step.type} runs no handler.")
    # An event's input may have other fields, but with this one the step would wait seven days.
    if waits and isinstance(step.input, dict) and "timeout_seconds" in step.input:
        raise Invalid(f'{prefix}input.timeout_seconds: it belongs to the step, beside "input".')


def _why_singly(step: StepDocument, type: Type) -> str | None:
    """Why a batch's items cannot go in chunks, if they cannot."""
    if step.type is None:
        return "each is a graph"
    if not type.function:
        return "their type has no handler"
    if not type.takes_chunks:
        return "their function is a plain Lambda, or its SDK takes no chunks"
    if step.concurrency_key_from is not None:
        return "each has a concurrency key of its own"
    is_paced = type.policy().rate_per_second and not type.is_bulk
    return "their type has a rate_per_second" if is_paced else None
