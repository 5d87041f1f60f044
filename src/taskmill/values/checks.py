"""Checking an input, or each item of a batch, against its type."""

import functools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Protocol

from taskmill import bounds
from taskmill.problems import MISFIT, Invalid, quoted
from taskmill.values import fits, formats, jsontext, misfits
from taskmill.values.inputs import key_of_item, placed
from taskmill.values.jsontext import Misfit, Path
from taskmill.values.schemas import WRITTEN_AS, Wanted
from taskmill.values.slices import JsonText

SMALL_SHARED = 1000

_UNPARSED = object()

_is_late: ContextVar[Callable[[], bool]] = ContextVar("is_late", default=lambda: False)


class Type(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def input_schema(self) -> str | None: ...


class OutOfTime(Exception):
    """A check was cut short. It says nothing about the input."""


@contextmanager
def hurried(is_late: Callable[[], bool]) -> Iterator[None]:
    """For a request. A schema takes seconds to judge one input of a few megabytes."""
    token = _is_late.set(is_late)
    try:
        yield
    finally:
        _is_late.reset(token)


def _watched(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def judge(*arguments: Any) -> Any:
        if _is_late.get()():
            raise OutOfTime
        return keyword(*arguments)

    return judge


@functools.lru_cache(maxsize=64)
def validator(schema: str) -> Any:
    # Imported late: it is slow to load, and many stacks have no schema.
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    parsed = json.loads(schema)
    kind = validators.validator_for(parsed, default=Draft202012Validator)
    keywords = {name: _watched(keyword) for name, keyword in kind.VALIDATORS.items()}
    kind = validators.extend(kind, keywords)  # type: ignore[no-untyped-call]
    if isinstance(parsed, dict):
        # Otherwise a `$ref` to the whole schema would go on with the library's own validator.
        parsed.pop("$schema", None)
    # An empty registry has no way to fetch, so a remote $ref is never followed.
    return kind(parsed, registry=Registry())


def schema_text(schema: object, *, with_patterns: bool = False) -> str:
    """An `input_schema` as it is stored. Raises `Invalid`.

    A handler judges a pattern that Python cannot read. With no handler, it must be refused.
    """
    from jsonschema import Draft202012Validator, SchemaError, validators

    text = jsontext.dump(schema)
    if len(text) > bounds.SCHEMA_BYTES:
        raise Invalid(f"input_schema: it has {len(text):,} bytes, and the limit is 100 KB.")
    if isinstance(schema, dict) and not isinstance(schema.get("$schema", ""), str):
        raise Invalid('input_schema: "$schema" must be a URL.')
    try:
        kind: Any = validators.validator_for(schema, default=Draft202012Validator)  # type: ignore[arg-type]
        kind.check_schema(schema, format_checker=kind.FORMAT_CHECKER if with_patterns else None)
    except SchemaError as error:
        raise Invalid(f"input_schema{misfits.where(tuple(error.path))}: {error.message}") from None
    except (ValueError, OverflowError) as error:
        raise Invalid(f"input_schema: {error}") from None
    return text.decode()


def _whose(name: str) -> str:
    """A workflow's name comes with its version, and a type's cannot hold an "@"."""
    return f"{'workflow' if '@' in name else 'type'} {quoted(name)}"


def check_input(type: Type | None, value: Any) -> None:
    """Raises `Invalid`, naming the place in the input. If time runs out, its handler judges."""
    if type is not None and type.input_schema is not None:
        with suppress(OutOfTime):
            check_schema(type.input_schema, type.name, value)


def check_schema(schema: str, type_name: str, value: Any) -> None:
    value = _as_read(schema, type_name, value)
    if not fits.surely(schema)(value):
        _judge(validator(schema), type_name, value)


@functools.lru_cache(maxsize=64)
def _wanted(schema: str) -> Wanted | None:
    """None if the schema has nothing for `_as_read` to do."""
    return Wanted(json.loads(schema)) if WRITTEN_AS in schema or '"format"' in schema else None


def _as_read(schema: str, type_name: str, value: Any) -> Any:
    """The value with the keys that the handler's model reads, once its formats are checked."""
    if (whole := _wanted(schema)) is None:
        return value
    is_late = _is_late.get()

    def checked(wanted: Wanted, part: Any, path: Path) -> Any:
        if is_late():
            raise OutOfTime
        if isinstance(part, str) and (cause := formats.misfit(wanted, part)):
            raise Invalid(f"{MISFIT} {_whose(type_name)}{misfits.where(path)}: {cause}")
        return part

    try:
        return whole.rewritten(value, checked)
    except Misfit as misfit:
        raise Invalid(f"{MISFIT} {_whose(type_name)}: {misfit}") from None


def _judge(judge: Any, type_name: str, value: Any) -> None:
    from referencing.exceptions import Unresolvable

    try:
        fault = next(judge.iter_errors(value), None)
    except re.error:
        # A pattern in another language's syntax, such as pydantic's. The handler is left to judge.
        return
    except (Unresolvable, RecursionError, ArithmeticError) as error:
        raise Invalid(f"the schema of {_whose(type_name)} cannot judge it: {error}") from None
    if fault is not None:
        raise Invalid(f"{MISFIT} {_whose(type_name)}{misfits.explain(fault)}")


class ItemCheck:
    """Checks items that are merged over one shared input, in time that does not grow with it."""

    def __init__(
        self, type: Type | None, shared: bytes, key_from: str | None, item_at: str | None = None
    ) -> None:
        self._item_at = item_at
        self._shared = JsonText(shared)
        self._key_from = key_from
        self._schema = None
        # A larger input could take more memory to parse than a scheduler has. Its handler judges.
        if type is not None and type.input_schema is not None and len(shared) <= bounds.BODY_BYTES:
            self._type_name, self._schema = type.name, type.input_schema
            # `fits` would go through the shared input again for each item.
            is_small = len(shared) <= SMALL_SHARED
            self._surely_fits = fits.surely(self._schema) if is_small else lambda _: False

    @property
    def takes_any(self) -> bool:
        """Whether no item can be refused, so that none need be looked at."""
        asked = (self._schema, self._key_from, self._item_at)
        return self._shared.data == b"null" and asked == (None, None, None)

    @functools.cached_property
    def _base(self) -> Any:
        assert self._schema is not None
        return _as_read(self._schema, self._type_name, jsontext.read(self._shared.data))

    @functools.cached_property
    def _validator(self) -> Any:
        return _sparing(validator(self._schema), self._base if isinstance(self._base, dict) else {})

    def __call__(self, text: bytes, value: Any = _UNPARSED) -> None:
        """`value` is the parsed text, if the caller has it. Raises `Invalid` or `OutOfTime`."""
        if _is_late.get()():
            raise OutOfTime
        shared = self._shared
        if self._item_at is not None:
            try:
                (text, shared), value = placed(shared, text, self._item_at), _UNPARSED
            except ValueError as refusal:
                raise Invalid(f"item_at: {refusal}") from None
        if shared.data != b"null" and not text.startswith(b"{"):
            raise Invalid("it must be an object, to be merged over the step's input")
        if self._schema is not None:
            value = jsontext.read(text) if value is _UNPARSED else value
            value = _as_read(self._schema, self._type_name, value)
            merged = value if shared.data == b"null" else self._base | value
            if not self._surely_fits(merged):
                _judge(self._validator, self._type_name, merged)
        if self._key_from is not None:
            key_of_item(shared, text, self._key_from)


def _sparing(judge: Any, shared: dict[str, Any]) -> Any:
    """A validator that judges each field of the shared input once, and not again for each item."""
    from jsonschema import validators
    from referencing import Registry

    if not (values := {id(it) for it in shared.values() if isinstance(it, dict | list | str)}):
        return judge
    passed: set[tuple[int, int]] = set()

    class Sparing:
        """Stands in for the validator, for a keyword that descends into an object's fields."""

        def __init__(self, inner: Any) -> None:
            self._inner = inner

        def __getattr__(self, name: str) -> Any:
            return getattr(self._inner, name)

        def descend(self, instance: Any, schema: Any, **place: Any) -> Iterator[Any]:
            if (pair := (id(instance), id(schema))) not in passed:
                faults = list(self._inner.descend(instance, schema, **place))
                if not faults and id(instance) in values:
                    passed.add(pair)
                yield from faults

    def spared(keyword: Callable[..., Any]) -> Callable[..., Any]:
        return lambda inner, *arguments: keyword(Sparing(inner), *arguments)

    names = ("properties", "additionalProperties", "patternProperties")
    keywords = {name: spared(judge.VALIDATORS[name]) for name in names}
    kind = validators.extend(type(judge), keywords)  # type: ignore[no-untyped-call]
    return kind(judge.schema, registry=Registry())
