"""Reading JSON as a user's type. Importing this loads pydantic."""

import dataclasses
import functools
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError

from taskmill.values import jsontext
from taskmill.values.input_schemas import InputSchema
from taskmill.values.jsontext import Misfit, Number, Path
from taskmill.values.schemas import BY_NAME, WRITTEN_AS, Wanted

_FRACTION = re.compile(rb"[0-9][.eE][-+0-9eE]++\s*(?:[,\]}]|$)")
_SIMPLE = frozenset(
    {"model", "model-fields", "model-field", "definitions", "definition-ref", "default", "nullable"}
    | {"none", "bool", "int", "float", "str", "literal", "enum", "list", "dict"}
    | {"date", "datetime", "time", "timedelta", "decimal", "uuid"}
)
_EXACT = frozenset({"decimal", "fraction"})


class Reader:
    """pydantic reads every fraction as a float, and a model need not read the keys that it
    writes. This mends both before pydantic sees the text."""

    def __init__(self, annotation: Any) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(annotation)

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        return self.adapter.json_schema(schema_generator=InputSchema)

    @functools.cached_property
    def wanted(self) -> Wanted:
        return Wanted(self.schema)

    @functools.cached_property
    def _marks(self) -> set[str]:
        text = repr(self.schema)
        return {mark for mark in (WRITTEN_AS, BY_NAME) if mark in text}

    @functools.cached_property
    def is_simple(self) -> bool:
        return _is_simple(self.adapter.core_schema)

    def read(self, text: bytes) -> Any:
        """Raises `Misfit`."""
        untyped: list[tuple[Path, Number]] = []
        if self._marks or _FRACTION.search(text):
            given = jsontext.read(text)
            if self._marks or not jsontext.is_builtin(given):
                exact = functools.partial(_exact, untyped)
                text = jsontext.dump(self.wanted.rewritten(given, exact))
            del given
        try:
            value = self.adapter.validator.validate_json(
                text, by_name=BY_NAME in self._marks or None
            )
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, ('input', *fault['loc'])))}: {fault['msg']}"
                for fault in error.errors(include_url=False)[:10]
            )
            raise Misfit("; ".join(faults)) from None
        for path, number in untyped:
            value = _with_digits(value, path, number)
        return value


def _exact(untyped: list[tuple[Path, Number]], wanted: Wanted, value: Any, path: Path) -> Any:
    if isinstance(value, Number) and wanted.is_any:
        untyped.append((path, value))
    elif isinstance(value, Number) and _would_round(wanted, value):
        return value.text
    return value


def _would_round(wanted: Wanted, number: Number) -> bool:
    """Whether the field holds more digits than a float, and takes them from a text."""
    if wanted.kinds - {"null"} == {"integer"}:
        return number.shortest() == number.text
    # A `Decimal` has one branch for texts and one for numbers, so any further one is a float's.
    has_float = len(wanted.of_kind("number")) > len(wanted.of_kind("string"))
    return bool(wanted.formats) and wanted.formats <= _EXACT and not has_float


def _with_digits(value: Any, path: Path, number: Number) -> Any:
    """Puts `number` back where pydantic has made a plain float of it."""
    if isinstance(value, RootModel):
        vars(value)["root"] = _with_digits(value.root, path, number)
        return value
    if not path:
        return number if type(value) is float and value == number else value
    holder, key = value, path[0]
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        extra = getattr(value, "__pydantic_extra__", None) or {}
        holder = extra if key in extra else getattr(value, "__dict__", {})
        key = _names(value.__class__).get(key, key)
    if isinstance(holder, dict | list):
        # A validator may have removed the place.
        with suppress(LookupError, TypeError):
            holder[key] = _with_digits(holder[key], path[1:], number)  # type: ignore[index]
    return value


@functools.lru_cache(maxsize=256)
def _names(kind: type) -> dict[str | int, str]:
    fields = getattr(kind, "__pydantic_fields__", {})
    aliases = {name: it.validation_alias for name, it in fields.items()}
    return {alias: name for name, alias in aliases.items() if isinstance(alias, str)}


reader = functools.lru_cache(maxsize=256)(Reader)


def quickly(model: Any) -> bytes | None:
    """A simple model's JSON, if that reads back as the model. None for any other."""
    own = reader(model.__class__)
    try:
        if own.is_simple:
            text = own.adapter.serializer.to_json(model, by_alias=True, warnings="error")
            return text if own.adapter.validator.validate_json(text) == model else None
    except ValueError:
        pass
    return None


def _is_simple(node: Any) -> bool:
    """Of pydantic's core schema: it runs no user's code, and has no set, `Any` or union.

    `values.plain` must put a set in order, and keep the digits of a number that has no type.
    """
    if isinstance(node, list | tuple):
        return all(map(_is_simple, node))
    if not isinstance(node, dict):
        return True
    if "ser_json_inf_nan" in node or node.get("extra_fields_behavior") == "allow":
        return False
    if not isinstance(kind := node.get("type"), str):
        return all(map(_is_simple, node.values()))
    if kind not in _SIMPLE or node.get("post_init") or node.get("custom_init"):
        return False
    return all(_is_simple(it) for name, it in node.items() if name not in ("default", "metadata"))
