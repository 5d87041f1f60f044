"""A job as users write it, with its steps."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)

from taskmill import bounds
from taskmill.documents.base import (
    WHOLE,
    Deadline,
    Document,
    Labels,
    Namespace,
    OptionsDocument,
    Pointer,
    Seconds,
    StepName,
    Text,
    Time,
    WorkflowName,
)
from taskmill.documents.references import (
    ConditionDocument,
    Lanes,
    Links,
    ReferenceDocument,
    ResultsUrl,
    S3ItemsDocument,
    Wait,
    is_reference,
)
from taskmill.model.steps import When
from taskmill.settings import SETTINGS


class RepeatDocument(Document):
    until: ConditionDocument
    input_from: Links = {}
    every_seconds: Wait = 0
    max: Annotated[int, Field(ge=1, le=bounds.ROUNDS), WHOLE] = 100
    keep: Literal["last", "all"] = "last"


class _Running(OptionsDocument):
    """What a step and an undo both take."""

    input: Any = None
    input_from: Links = {}
    concurrency_key: Text | None = None
    concurrency_key_from: Pointer | None = None

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        self._at_most_one("concurrency_key", "concurrency_key_from")
        return self


class UndoDocument(_Running):
    type: Text
    when: Literal["success", "always"] = "success"

    @model_validator(mode="after")
    def _singly(self) -> Self:
        if self._given("chunk_size"):
            raise ValueError("an undo takes no chunk_size, as each task is undone singly")
        return self


def _or_false(value: Any, check: Callable[[Any], Any]) -> Any:
    if value is not False and not isinstance(value, dict | None):
        raise ValueError('must be an object, such as {"type": "refund"}, or false')
    return value if value is False else check(value)


def _true_or_types(value: Any, check: Callable[[Any], Any]) -> Any:
    try:
        return check(value)
    except ValidationError:
        raise ValueError('must be true, or a list of error types such as ["Timeout"]') from None


if TYPE_CHECKING:
    UndoOrFalse = UndoDocument | Literal[False] | None
else:
    # As a union, each fault would be told once for each of its members.
    UndoOrFalse = Annotated[UndoDocument | None, WrapValidator(_or_false)]

_ONLY_FOR_HANDLERS = (
    "max_attempts",
    "no_retry_on",
    "backoff",
    "timeout_seconds",
    "on_zombie",
    "chunk_size",
    "concurrency_key",
    "concurrency_key_from",
)
_ITEMS = ("items", "items_from", "items_upload", "items_s3")


class _AnyStep(_Running):
    items: Annotated[list[Any], Field(max_length=bounds.ITEMS)] | None = None
    items_from: ReferenceDocument | None = None
    items_upload: Annotated[str, Field(pattern=r"^[a-z2-7]{26}[0-9]{0,4}$")] | None = None
    items_s3: S3ItemsDocument | None = None
    results_s3: ResultsUrl | None = None
    item_at: Pointer | None = None
    after: Annotated[list[StepName], Field(max_length=bounds.EDGES, fail_fast=True)] = []
    when: When = "success"
    condition: ConditionDocument | None = Field(None, alias="if")
    optional: Annotated[bool | list[Text], WrapValidator(_true_or_types)] = False
    repeat: RepeatDocument | None = None
    undo: UndoOrFalse = None
    batch_concurrency: Lanes | None = Field(
        None, description=SETTINGS["batch_concurrency"].rule.help
    )

    @property
    def is_batch(self) -> bool:
        return bool(self._given(*_ITEMS))

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        self._at_most_one(*_ITEMS)
        if not self.is_batch:
            if stray := self._given("item_at", "chunk_size", "results_s3"):
                raise ValueError(f"{stray[0]} needs items, items_from, items_upload or items_s3")
            if isinstance(self.batch_concurrency, ReferenceDocument):
                raise ValueError("batch_concurrency needs a step that has items")
        elif self.repeat:
            raise ValueError('a batch cannot repeat. For a loop over each item, nest it in "steps"')
        elif self.item_at is None and not isinstance(self.input, dict | None):
            raise ValueError("a batch's input must be an object, which each item is merged over")
        return self

    def _runs_no_handler(self, what: str) -> None:
        if stray := self._given(*_ONLY_FOR_HANDLERS):
            raise ValueError(f"a {what} runs no handler, so give {stray[0]} to the steps inside it")
        if self.undo:
            raise ValueError(
                f"a {what} is undone by its own steps' undos, so its undo can be false"
            )

    def _runs_a_machine(self) -> None:
        if stray := self._given(*_ONLY_FOR_HANDLERS):
            raise ValueError(f"a machine takes no {stray[0]}, as its states say how they run")
        if self.undo:
            raise ValueError("a machine takes no undo. Its own Catch takes work back")


class BindDocument(Document):
    """What a step says beside a Step Functions definition, which `taskmill.states` checks."""

    functions: dict[Text, Text] = Field({}, description="A type for a Lambda, by its name.")
    machines: dict[Text, Text] = Field({}, description="A workflow for a nested state machine.")
    states: dict[Text, Text] = Field({}, description="A type for any Task state, by its name.")


class StepDocument(_AnyStep):
    type: Text | None = None
    workflow: WorkflowName | None = None
    deadline_seconds: Deadline | None = None
    fail_fast: bool | None = None
    steps: dict[str, Any] | None = None
    """Checked when it is planned, as a graph of its own."""
    machine: dict[str, Any] | None = None
    bind: BindDocument | None = None
    result: ReferenceDocument | None = None
    delay_seconds: Wait | None = None

    @property
    def takes_graph_input(self) -> bool:
        return not ("input" in self.model_fields_set or self.input_from or self.is_batch)

    def graph(self) -> dict[str, Any]:
        """The job document of its children."""
        if self.machine is not None:
            return {"machine": self.machine, "bind": self.bind.model_dump() if self.bind else {}}
        options = {it: getattr(self, it) for it in self._given("deadline_seconds", "fail_fast")}
        if self.workflow is not None:
            return {"workflow": self.workflow, **options}
        result = self.result and {"result": self.result.model_dump(exclude_unset=True)}
        return {"steps": self.steps, **(result or {}), **options}

    @model_validator(mode="after")
    def _handler_or_graph(self) -> Self:
        if self.machine is not None:
            self._at_most_one("type", "steps", "result", "workflow", "machine")
            self._runs_a_machine()
            if self.deadline_seconds is not None:
                raise ValueError(
                    "a machine in a step takes no deadline_seconds. Give it TimeoutSeconds"
                )
            return self
        if self.bind is not None:
            raise ValueError('"bind" belongs beside "machine"')
        self._at_most_one("type", "steps", "workflow")
        if not self._given("type", "steps", "workflow"):
            raise ValueError('give its "type", a "workflow", or "steps" for a graph of its own')
        if self.steps is None and self.result is not None:
            raise ValueError('"result" belongs to a step that has "steps"')
        if self.type is None:
            self._runs_no_handler("workflow" if self.workflow else "graph")
        elif self.deadline_seconds is not None:
            raise ValueError(
                'deadline_seconds belongs to a job or a step with "steps". Nest this step, or '
                "limit each of its attempts with timeout_seconds"
            )
        elif self.fail_fast is not None and not self.is_batch:
            raise ValueError('fail_fast belongs to a job, a batch or a step with "steps"')
        return self


class WebhookDocument(Document):
    url: Annotated[str, Field(max_length=2000)]


class DebounceDocument(Document):
    key: Text
    seconds: Annotated[Seconds, Field(gt=0)]
    max_seconds: Seconds | None = None

    @model_validator(mode="after")
    def _long_enough(self) -> Self:
        if self.max_seconds is not None and self.max_seconds < self.seconds:
            raise ValueError("max_seconds cannot be less than seconds")
        return self


class JobOptionsDocument(Document):
    name: Annotated[str, Field(max_length=200)] | None = None
    namespace: Namespace | None = None
    labels: Labels = {}
    priority: Annotated[int, Field(ge=0, le=9), WHOLE] = 5
    fair_key: Text | None = None
    delay_seconds: Seconds | None = None
    run_at: Time | None = None
    deadline_seconds: Deadline | None = None
    fail_fast: bool | None = None
    debounce: DebounceDocument | None = None
    lock: Text | None = None
    webhook: WebhookDocument | None = None

    @field_validator("delay_seconds", mode="before")
    @classmethod
    def _constant_delay(cls, value: Any) -> Any:
        if is_reference(value, or_path=True):
            raise ValueError(
                "a job's own delay is a number. For one that is worked out, "
                'give delay_seconds to a step in "steps"'
            )
        return value

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        self._at_most_one("delay_seconds", "run_at", "debounce")
        return self


class _LoneStep(JobOptionsDocument, _AnyStep):
    @property
    def steps(self) -> dict[str, StepDocument]:
        """Its `delay_seconds` is the job's."""
        given = self.model_fields_set - (JobOptionsDocument.model_fields.keys() - {"fail_fast"})
        return {"main": StepDocument.model_construct(**{it: getattr(self, it) for it in given})}


class OneStepDocument(_LoneStep):
    type: Text


class MachineDocument(_LoneStep):
    machine: dict[str, Any]
    bind: BindDocument | None = None
    input: Any = {}

    @model_validator(mode="after")
    def _no_handler(self) -> Self:
        self._runs_a_machine()
        return self


class CallDocument(_LoneStep):
    workflow: WorkflowName

    @property
    def is_whole(self) -> bool:
        """The job is the workflow. With `items` or the like, it is one step that runs it."""
        return self.model_fields_set <= {*JobOptionsDocument.model_fields, "workflow", "input"}

    @model_validator(mode="after")
    def _no_handler(self) -> Self:
        self._runs_no_handler("workflow")
        return self


class GraphDocument(JobOptionsDocument):
    steps: Annotated[dict[StepName, StepDocument], Field(min_length=1)]
    input: Any = None
    result: ReferenceDocument | None = None


JobDocument = OneStepDocument | MachineDocument | GraphDocument | CallDocument


class EventDocument(Document):
    """A submission that comes to the generator from AWS, and not through the API."""

    job: dict[str, Any]
    idempotency_key: Annotated[str, Field(min_length=1, max_length=bounds.KEY_LENGTH)] | None = None
    explain: bool = False
