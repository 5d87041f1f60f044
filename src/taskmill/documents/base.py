"""What every document is built from: its strictness, its kinds of field, and the settings."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

import msgspec
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    create_model,
    model_validator,
)

from taskmill import bounds
from taskmill.problems import quoted
from taskmill.settings import PERCENTAGE, SETTINGS, Options, Setting, declared
from taskmill.values import jsontext, times


def _pointer(text: str) -> str:
    jsontext.tokens(text)
    return text


def _time(text: str) -> str:
    times.parse(text)
    return text


def _label(name: str) -> str:
    if name.startswith(bounds.RESERVED_PREFIX):
        raise ValueError(f"labels that start with {quoted(bounds.RESERVED_PREFIX)} are reserved")
    if ":" in name:
        raise ValueError("a label's name cannot hold a colon, which ends it in a filter")
    return name


_WORKFLOW = {"type": "string", "pattern": bounds.WORKFLOW_PATTERN}


def _workflow(name: str) -> str:
    if not re.fullmatch(bounds.WORKFLOW_PATTERN, name):
        raise ValueError('must be a name such as "orders", or one with a version, as "orders@3"')
    return name


def _whole(value: Any) -> Any:
    """JSON has one kind of number, so 3.0 is 3."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


WHOLE = BeforeValidator(_whole)
"""Goes after the bounds, or they do not reach the JSON Schema."""

Text = Annotated[str, Field(min_length=1, max_length=200)]
StepName = Annotated[str, Field(min_length=1, max_length=bounds.STEP_NAME)]
Pointer = Annotated[str, Field(max_length=500), AfterValidator(_pointer)]
Namespace = Annotated[str, Field(pattern=bounds.NAME_PATTERN)]
WorkflowName = Annotated[str, AfterValidator(_workflow), WithJsonSchema(_WORKFLOW)]
Time = Annotated[str, Field(max_length=64), AfterValidator(_time)]
Reason = Annotated[str, Field(max_length=bounds.REASON)]
Seconds = Annotated[float, Field(ge=0, le=bounds.SECONDS)]
Deadline = Annotated[float, Field(gt=0, le=bounds.SECONDS)]
Labels = Annotated[
    dict[Annotated[Text, AfterValidator(_label)], Annotated[str, Field(max_length=200)]],
    Field(max_length=20),
]


class Document(BaseModel):
    # Each function checks few kinds of document, and building a validator adds to its cold start.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _no_repeats(cls, value: Any) -> Any:
        """A step named twice would be dropped in silence. Inputs may repeat what they like."""
        if isinstance(value, dict):
            for named in (value, value.get("steps"), value.get("labels"), value.get("input_from")):
                if isinstance(named, jsontext.Repeating):
                    raise ValueError(f"{quoted(named.name)} is given twice")
        return value

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _at_most_one(self, *names: str) -> None:
        if len(given := self._given(*names)) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")


D = TypeVar("D", bound=Document)


def _count_or_share(most: float, given: Any) -> Any:
    is_count = type(value := _whole(given)) is int and 0 <= value <= most
    if not (is_count or (isinstance(value, str) and re.fullmatch(PERCENTAGE, value))):
        raise ValueError(f'must be a whole number up to {most:,}, or a share such as "2%"')
    return value


def _field(setting: Setting, *, optional: bool) -> Any:
    """What pydantic needs to check a setting. One that has parts is a document of its own."""
    kind, rule = setting.type, setting.rule
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        parts = {name: _field(it, optional=False) for name, it in declared(kind).items()}
        kind = create_model(f"{kind.__name__}Document", __base__=Document, **parts)
    elif kind in (int, float):
        kind = Annotated[kind, Field(ge=rule.ge, gt=rule.gt, le=rule.le)]
        kind = Annotated[kind, WHOLE] if setting.type is int else kind
    elif kind == int | str:
        count = {"type": "integer", "minimum": rule.ge, "maximum": rule.le}
        either = WithJsonSchema({"anyOf": [count, {"type": "string", "pattern": PERCENTAGE}]})
        kind = Annotated[Any, AfterValidator(partial(_count_or_share, rule.le or 0)), either]
    elif kind == tuple[str, ...]:
        kind = Annotated[list[Text], Field(max_length=int(rule.le or 0))]
    if optional:
        return kind | None, Field(None, description=rule.help)
    return kind, Field(setting.default, description=rule.help)


def _with_settings(*, in_step: bool) -> Callable[[type[D]], type[D]]:
    """Give a document the settings that a step may give, or those that only a type has."""
    wanted = {name: it for name, it in SETTINGS.items() if it.rule.in_step == in_step}
    fields = {name: _field(it, optional=True) for name, it in wanted.items()}
    return lambda base: create_model(base.__name__, __base__=base, __module__=__name__, **fields)


@_with_settings(in_step=True)
class OptionsDocument(Document):
    def options(self) -> Options:
        """Those that are constants."""
        given = self.model_fields_set.intersection(SETTINGS)
        given -= {it for it in given if hasattr(getattr(self, it), "expr")}
        return msgspec.convert(self.model_dump(include=given), Options) if given else Options()


@_with_settings(in_step=False)
class SettingsDocument(OptionsDocument):
    pass
