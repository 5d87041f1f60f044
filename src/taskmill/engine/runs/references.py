"""Following references into earlier steps. Raises `Invalid` if one finds nothing."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from taskmill import bounds
from taskmill.bounds import clip
from taskmill.engine.work import parts, room
from taskmill.engine.work.room import NeedsRoom
from taskmill.model.flow import NO_STEP, Reference
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.states import Preparing
from taskmill.problems import Invalid, placed, quoted
from taskmill.protocol import Payload
from taskmill.stack import Stack
from taskmill.store import cache, flows, items, jobs, keys, payloads, records, tasks
from taskmill.values import jsontext
from taskmill.values.slices import JsonText, NoPlace, merged, place

if TYPE_CHECKING:
    from taskmill.engine.runs.computing import Computer

AT_ONCE = 30
"""References into small results that are followed side by side."""

_TOO_LARGE = "the value would be over the limit of 50 MB"


class Interrupted(Exception):
    """The references take more than one invocation. Store `gathered` on the row, and come back."""

    def __init__(self, gathered: Payload) -> None:
        self.gathered = gathered


class Sources:
    """What the references of one graph point into.

    Without room, it raises `NeedsRoom` before it reads more than a little. With room and a row to
    save its place on, it raises `Interrupted` when it has used its time.
    """

    def __init__(
        self,
        stack: Stack,
        job_ref: str,
        *,
        saving_for: AnyRun | None = None,
        own: TaskRun | None = None,
        known: Collection[AnyRun] = (),
        index: int | None = None,
    ) -> None:
        """`own` is what a reference with no step is to: the last round, or the undone task.

        `index` is that of the round or the item in question, if it is not that of `own`.
        """
        self._index = own.index if own and index is None else index
        self._steps_spent = 0.0
        self._lacking: dict[Reference, Reference | None] = {}
        self.unmet: AnyRun | None = None
        """The step whose missing result has made an expression fail, if one has."""
        self._stack = stack
        self._job_ref = job_ref
        self._saving_for = saving_for
        self._deadline = parts.deadline(stack)
        self._loaded_bytes = 0
        self._has_found_more = False
        self._steps: dict[int, AnyRun] = {step.ordinal: step for step in known}
        self._steps |= {NO_STEP: own} if own else {}
        self._found: dict[Reference, bytes | None] = {}
        if saving_for and isinstance(state := saving_for.state, Preparing) and state.gathered:
            for line in self.load(saving_for.job_ref, state.gathered).split(b"\n"):
                reference, _, value = line.partition(b"\t")
                self._found[msgspec.json.decode(reference, type=Reference)] = value or None

    def load(self, job_ref: str, payload: Payload | None) -> bytes:
        return self._text(job_ref, payload).data

    def step(self, reference: Reference) -> AnyRun:
        return self.steps([reference])[0]

    def steps(self, references: Collection[Reference]) -> list[AnyRun]:
        wanted = sorted({reference.ordinal for reference in references})
        missing = [ordinal for ordinal in wanted if ordinal not in self._steps]
        if len(missing) > keys.PAGE:
            room.need(self._stack)
        found = tasks.get_steps(self._stack, self._job_ref, missing)
        if len(found) < len(missing):
            raise records.Unreadable(f"A step of job {self._job_ref} cannot be read.")
        self._steps |= {step.ordinal: step for step in found}
        return [self._steps[ordinal] for ordinal in wanted]

    def value(self, reference: Reference) -> bytes:
        if (found := self.find([reference])[0]) is None:
            raise Invalid(self.why_missing(reference))
        return found

    def find(self, references: Sequence[Reference]) -> list[bytes | None]:
        """What each points to, or else its default, or else None."""
        wanted = sorted(set(references) - self._found.keys(), key=lambda it: (it.ordinal, str(it)))
        if len(wanted) > keys.PAGE:
            room.need(self._stack)
        self.steps([it for it in wanted if not (it.is_graph_input or it.expression)])
        small = [it for it in wanted if self._is_small(it)]
        rounds = [small[at : at + AT_ONCE] for at in range(0, len(small), AT_ONCE)]
        rounds += [[it] for it in wanted if not self._is_small(it)]
        size = sum(len(self._found.get(it) or b"") for it in set(references)) if rounds else 0
        for some in rounds:
            self._stop_if_late()
            values = self._stack.each(self._follow, some)
            self._found.update(zip(some, values, strict=True))
            self._has_found_more = True
            if (size := size + sum(len(value or b"") for value in values)) > bounds.RESULT_BYTES:
                raise payloads.Oversized(_TOO_LARGE)
        return [self._found[reference] for reference in references]

    def locate(self, reference: Reference) -> tuple[JsonText, list[str]] | None:
        """The least text that holds what the reference points to, and the path within it."""
        path = jsontext.tokens(reference.path)
        if reference.expression is not None:
            value = self._compute(self.computer([reference]), reference, self._index)
            return None if value is None else (JsonText(value), path)
        if reference.is_graph_input:
            return self._text(
                self._job_ref, jobs.fixed_facts(self._stack, self._job_ref).outline.input
            ), path
        step = self.step(reference)
        if reference.of != "result":
            text = self._about(step, reference)
            return None if text is None else (JsonText(text), path)
        if not tasks.has_result(step):
            return None
        if not tasks.lists_results(step):
            payloads.require_joined(step.result, f"the result of step {quoted(step.step.name)}")
            return self._text(step.job_ref, step.result), path
        if not path:
            return self._all_results(step), path
        if (index := jsontext.position(path[0])) is None or index >= (step.size or 0):
            return None
        item = items.stored(self._stack, step, index, index + 1).get(index)
        return (
            None
            if item is None
            else (self._text(item.job_ref, None if item.error else item.result), path[1:])
        )

    def input_of(self, step: AnyRun) -> bytes | None:
        """None for a step that ended before its references were followed."""
        is_item = isinstance(step, TaskRun) and step.index is not None
        if step.resolved is None and not is_item and flows.of(self._stack, step).input_from:
            return None
        own = self.load(step.job_ref, step.input)
        shared = self.load(step.job_ref, step.shared) if isinstance(step, TaskRun) else b"null"
        return merged(shared, own)

    def computer(self, references: Collection[Reference]) -> "Computer":
        """For the expressions of these references."""
        # Imported late: a job with no expression must not wait for JSONata to load.
        from taskmill.engine.runs.computing import Computer

        expressions = [it.expression for it in references if it.expression]
        self.steps([Reference(at, name) for it in expressions for name, at in it.steps])
        spend = None if self._stack.has_room else self._spend
        return Computer(self._stack, self._job_ref, expressions, self._follow, spend)

    def for_item(self, computer: "Computer", link: Reference, index: int, item: bytes) -> bytes:
        """As `value`, for an expression whose value differs by item."""
        found = self._compute(computer, link, index, item) or (link.default or "").encode()
        if not found:
            raise Invalid(self.why_missing(link))
        return found

    def _compute(
        self, computer: "Computer", reference: Reference, index: int | None, item: bytes = b"null"
    ) -> bytes | None:
        assert reference.expression is not None
        try:
            found = computer.value(reference.expression, index, item)
        except Invalid as refusal:
            raise type(refusal)(placed(describe(reference), refusal)) from None
        if isinstance(found, bytes):
            self.count_bytes(len(found))
            return found
        self._lacking[reference] = found.lacking
        return None

    def _spend(self, steps: float, most: float) -> None:
        self._steps_spent += steps
        if self._steps_spent > most:
            raise NeedsRoom

    def count_bytes(self, size: int) -> None:
        """Of a value that is read or made."""
        self._loaded_bytes += size
        if self._loaded_bytes > payloads.SMALL_BYTES:
            room.need(self._stack)

    def why_missing(self, reference: Reference) -> str:
        if reference.expression is not None:
            if reference not in self._lacking:
                # An earlier invocation found that it has no value, and did not store why.
                self.locate(reference)
            if (lacking := self._lacking[reference]) is None:
                return f"{describe(reference)} gives nothing, and has no default"
            self.unmet = self.step(lacking) if lacking.step else None
            return self.why_missing(lacking)
        if reference.step and reference.of == "result":
            step = self.step(reference)
            if not tasks.has_result(step):
                return f"step {quoted(reference.step)} did not succeed, so it has no result"
        return f"there is nothing at {describe(reference)}"

    def _about(self, step: AnyRun, reference: Reference) -> bytes | None:
        if reference.of == "input":
            return self.input_of(step)
        if reference.of == "status":
            return jsontext.dump(step.status)
        nothing = dict.fromkeys(("code", "message", "type"))
        return jsontext.dump(step.error.shown() if step.error else nothing)

    def _follow(self, reference: Reference) -> bytes | None:
        located = self.locate(reference)
        found = located and located[0].select(located[1])
        return reference.default.encode() if found is None and reference.default else found

    def _is_small(self, reference: Reference) -> bool:
        if reference.of != "result":
            return reference.of in ("status", "error")
        step = self._steps[reference.ordinal]
        return not tasks.lists_results(step) and payloads.size(step.result) <= payloads.SMALL_BYTES

    def _text(self, job_ref: str, payload: Payload | None) -> JsonText:
        self.count_bytes(payloads.size(payload))
        return payloads.text(self._stack, job_ref, payload)

    def _all_results(self, batch: GroupRun) -> JsonText:
        if not self._stack.has_room:
            is_short = (batch.size or 0) <= keys.PAGE
            data = is_short and tasks.result_within(self._stack, batch, payloads.SMALL_BYTES)
            if not data:
                raise NeedsRoom
            return self._text(batch.job_ref, data.decode())
        text: JsonText | None = cache.recall(self._stack, (batch.id, JsonText))
        if text is None:
            if not (data := tasks.result_within(self._stack, batch, bounds.RESULT_BYTES)):
                what = f"the result of step {quoted(batch.step.name)}"
                raise payloads.Oversized(f"{what} is over the limit of 50 MB")
            cache.remember(self._stack, (batch.id, JsonText), text := JsonText(data), len(data))
        return text

    def _stop_if_late(self) -> None:
        """Only once this invocation has found something, so that each one makes progress."""
        row, is_late = self._saving_for, self._stack.clock.now() >= self._deadline
        if row is not None and self._stack.has_room and self._has_found_more and is_late:
            lines = (
                msgspec.json.encode(reference) + b"\t" + (value or b"")
                for reference, value in self._found.items()
            )
            raise Interrupted(payloads.save(self._stack, row.job_ref, b"\n".join(lines), 0))


def shown(text: bytes) -> str:
    return clip(text[:200].decode(errors="ignore"), 60)


def describe(reference: Reference) -> str:
    if reference.expression is not None:
        return f"the expression {quoted(clip(reference.expression.text, 200))}"
    if reference.step:
        whole = f"the {reference.of} of step {quoted(reference.step)}"
    else:
        whole = "the graph's input" if reference.of == "input" else f"the task's own {reference.of}"
    return f"{quoted(reference.path)} in {whole}" if reference.path else whole


def linked(own: bytes, links: Mapping[str, Reference], sources: Sources, field: str) -> bytes:
    """`own`, with what each of `links` finds put in its place."""
    try:
        sources.find(list(links.values()))
        values = {pointer: sources.value(reference) for pointer, reference in links.items()}
        if len(own) + sum(map(len, values.values())) > bounds.RESULT_BYTES + len(b"null"):
            raise Invalid(_TOO_LARGE)
        return place(own, values)
    except NoPlace as refusal:
        raise Invalid(f"{field}.{refusal.pointer}: {refusal}.") from None
    except Invalid as refusal:
        raise Invalid(placed(field, refusal)) from None
