"""References and conditions, as users write them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from taskmill import bounds
from taskmill.documents.base import (
    WHOLE,
    Document,
    Pointer,
    Seconds,
    StepName,
)
from taskmill.documents.s3 import FileOptionsDocument, url_or
from taskmill.model.flow import Of, Test
from taskmill.problems import quoted
from taskmill.settings import SETTINGS
from taskmill.values import s3_urls


def is_reference(value: Any, *, or_path: bool) -> bool:
    """With `or_path`, so is a lone "path", as `repeat` and `undo` take one."""
    if not isinstance(value, dict) or not value.keys() <= _Referring.model_fields.keys():
        return False
    is_path = or_path and str(value.get("path")).startswith("/")
    is_named = any(isinstance(value.get(it), str) for it in ("step", "expr"))
    return is_path or is_named or value.get("of") in get_args(Of)


def _holds_reference(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return is_reference(value, or_path=True) or any(map(_holds_reference, parts))


def _not_constant(field: str) -> ValueError:
    return ValueError(
        f"{quoted(field)} takes a constant, and this looks like a reference. To work with "
        'two values of a running job, write an expression: {"expr": "$steps.a.n = $input.n"}'
    )


class _Referring(Document):
    step: StepName | None = None
    path: Pointer = ""
    of: Of = "result"
    default: Any = None
    expr: Annotated[str, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        stray = sorted(self.model_fields_set & {"step", "path", "of"})
        if self.expr is not None and stray:
            raise ValueError(
                f'give only one of "expr" and {quoted(stray[0])}. '
                "An expression names what it reads, as in $steps.NAME.field"
            )
        return self

    @model_validator(mode="after")
    def _constant_default(self) -> Self:
        if is_reference(self.default, or_path=False):
            raise _not_constant("default")
        return self


class ReferenceDocument(_Referring):
    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"step": value} if isinstance(value, str) else value


def _or_reference(value: Any, check: Callable[[Any], Any]) -> Any:
    """A text is a step's name, unless it is a number or a duration that was put in quotes."""
    is_name = isinstance(value, str) and value[:1].isalpha()
    return (
        ReferenceDocument.model_validate(value)
        if is_name or isinstance(value, dict)
        else check(value)
    )


def _or_computed(kind: Any) -> Any:
    """A number, or a reference to one. As a union, each fault would be told for both."""
    return Annotated[
        kind,
        WrapValidator(_or_reference, json_schema_input_type=kind | ReferenceDocument),
        PlainSerializer(lambda it: it),
    ]


if TYPE_CHECKING:
    Wait = float | ReferenceDocument
    Lanes = int | ReferenceDocument
    ItemsUrl = str | ReferenceDocument
    ResultsUrl = str | ReferenceDocument
else:
    Wait = _or_computed(Seconds)
    _LANES = SETTINGS["batch_concurrency"].rule
    Lanes = _or_computed(Annotated[int, Field(ge=_LANES.ge, le=_LANES.le), WHOLE])
    ItemsUrl = url_or(ReferenceDocument, s3_urls.of_items)
    ResultsUrl = url_or(ReferenceDocument, s3_urls.of_results)


class S3ItemsDocument(FileOptionsDocument):
    url: ItemsUrl

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        is_reference = isinstance(value, dict) and value.keys() & ReferenceDocument.model_fields
        is_bare = not isinstance(value, dict) or (is_reference and "url" not in value)
        return {"url": value} if is_bare else value

    @model_validator(mode="after")
    def _options_need_a_file(self) -> Self:
        if isinstance(self.url, str) and self.url.endswith("/") and (given := self.file_options()):
            raise ValueError(f"{quoted(min(given))} is for a file, and this URL is a prefix")
        return self


def _ordered(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError("must be a number or a text")
    return value


Ordered = Annotated[Any, AfterValidator(_ordered), WithJsonSchema({"type": ["number", "string"]})]
Links = Annotated[dict[Pointer, ReferenceDocument], Field(max_length=bounds.STEPS)]
Conditions = Annotated[list["ConditionDocument"], Field(min_length=1)]


class ConditionDocument(_Referring):
    """A reference with one test, an expression, or one of `all`, `any` and `not`."""

    equals: Any = None
    in_: list[Any] = Field([], alias="in")
    same_as: Ordered = None
    gt: Ordered = None
    gte: Ordered = None
    lt: Ordered = None
    lte: Ordered = None
    starts_with: str = ""
    exists: bool = True
    all: Conditions = []
    any: Conditions = []
    not_: "ConditionDocument | None" = Field(None, alias="not")

    @model_validator(mode="before")
    @classmethod
    def _an_object(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError(
                'must be an object, such as {"step": "a", "path": "/n", "gt": 1} '
                'or {"expr": "$steps.a.n > 1"}'
            )
        for test in get_args(Test):
            if _holds_reference(value.get(test)):
                raise _not_constant(test)
        return value

    def _tests(self) -> list[str]:
        return sorted(self.model_fields_set - _Referring.model_fields.keys())

    def test(self) -> tuple[Any, Any]:
        """Its name, and what is given with it."""
        [field] = self._tests() or ["expr"]
        return field.removesuffix("_"), getattr(self, field)

    @model_validator(mode="after")
    def _one_test(self) -> "ConditionDocument":
        if len(given := [name.removesuffix("_") for name in self._tests()]) > 1:
            raise ValueError(f'give only one of {" and ".join(given)}, or join them with "all"')
        if not given and self.expr is not None:
            if not isinstance(self.default, bool) and "default" in self.model_fields_set:
                raise ValueError("the default of a condition's expression must be true or false")
            return self
        if not given or self.test() == ("not", None):
            raise ValueError(
                f"give a test: one of {', '.join(get_args(Test))}, expr, all, any or not"
            )
        stray = sorted(self.model_fields_set & _Referring.model_fields.keys())
        if given[0] not in get_args(Test) and stray:
            raise ValueError(f"{quoted(stray[0])} belongs inside {quoted(given[0])}")
        return self
