"""Reads the fields of one object of a definition, and refuses those that nothing asks for."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from taskmill.problems import nearest, quoted
from taskmill.states import paths, templates, values
from taskmill.states.errors import QUERY, RUNTIME, Refused, StateError
from taskmill.states.scope import Query, Scope
from taskmill.values.equality import is_number

T = TypeVar("T")
MOST_SECONDS = 99_999_999
_SPELT = re.compile(r"[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True, slots=True)
class Kind:
    """What a field's value must be."""

    described: str
    fits: Callable[[Any], bool]

    def __call__(self, value: Any) -> Any:
        if not self.fits(value):
            raise Refused(f"It must be {self.described}.")
        return value


def whole(least: int, most: int = 2**31 - 1) -> Kind:
    return Kind(
        f"a whole number from {least} to {most:,}",
        lambda it: is_number(it) and least <= it <= most and it == int(it),
    )


def one_of(*names: str) -> Kind:
    return Kind(f"one of {', '.join(names)}", lambda it: it in names)


TEXT = Kind("a text", lambda it: isinstance(it, str))
OBJECT = Kind("an object", lambda it: isinstance(it, dict))
ARRAY = Kind("an array", lambda it: isinstance(it, list))
FILLED_ARRAY = Kind("an array that is not empty", lambda it: isinstance(it, list) and it != [])
BOOLEAN = Kind("true or false", lambda it: isinstance(it, bool))
NUMBER = Kind("a number", is_number)
TIMESTAMP = Kind("an RFC 3339 timestamp", lambda it: values.instant(it) is not None)
SECONDS = whole(1, MOST_SECONDS)


class Fields:
    def __init__(self, given: Any, jsonata: bool) -> None:
        self.given: dict[str, Any] = OBJECT(given)
        self.jsonata = jsonata
        self._asked = {"Comment"}

    def get(self, name: str, read: Callable[[Any], T]) -> T | None:
        self._asked.add(name)
        if name not in self.given:
            return None
        try:
            return read(self.given[name])
        except Refused as refused:
            raise Refused(f"{name}: {refused}") from None

    def need(self, name: str, read: Callable[[Any], T]) -> T:
        if name not in self.given:
            typos = [it for it in self.given if it not in self._asked and nearest(it, [name])]
            hint = f" Is {quoted(typos[0])} meant to be it?" if typos else ""
            raise Refused(f"{name} is required.{hint}")
        return self.get(name, read)  # type: ignore[return-value]

    def part(self, read: Callable[["Fields"], T]) -> Callable[[Any], T]:
        """Makes a reader for an object within this one."""

        def read_part(given: Any) -> T:
            fields = Fields(given, self.jsonata)
            result = read(fields)
            fields.done()
            return result

        return read_part

    def each(self, name: str, read: Callable[["Fields"], T], kind: Kind = ARRAY) -> list[T]:
        return self.get(name, lambda given: [self.part(read)(it) for it in kind(given)]) or []

    def at_most_one(self, *names: str) -> str | None:
        present = [it for it in names if it in self.given]
        if len(present) > 1:
            raise Refused(f"It cannot have both {present[0]} and {present[1]}.")
        return present[0] if present else None

    def template(self, name: str, revealed: Collection[str] = ()) -> Query | None:
        if self.jsonata:
            return self.get(name, lambda it: templates.with_expressions(it, name, revealed))
        return self.get(name, templates.with_paths)

    def arguments(self) -> Query | None:
        return self.template("Arguments" if self.jsonata else "Parameters")

    def computed(
        self, name: str, kind: Kind, read_path: Callable[[Any], Query] = paths.reference
    ) -> Query | None:
        """A field that is a constant or an expression, or has a twin that ends in Path."""
        query: Query | None
        if self.jsonata and templates.is_expression(self.given.get(name)):
            query = self.template(name)
        elif not self.jsonata and self.at_most_one(name, name + "Path") != name:
            self._asked.add(name)
            query = self.get(name + "Path", read_path)
        else:
            constant = self.get(name, kind)
            return None if constant is None else lambda root, scope: constant
        return query and checked(query, name, kind, self.jsonata)

    def done(self) -> None:
        for name in self.given:
            if name not in self._asked:
                language = "JSONata" if self.jsonata else "JSONPath"
                hint = f" The query language here is {language}.{nearest(name, self._asked)}"
                raise Refused(f"It cannot have the field {quoted(name)}.{hint}")


def checked(query: Query, name: str, kind: Kind, jsonata: bool) -> Query:
    error = QUERY if jsonata else RUNTIME

    def evaluate(root: Any, scope: Scope) -> Any:
        value = query(root, scope)
        # Where a path is to give a number, AWS also takes a text that spells one.
        if not jsonata and not kind.fits(value) and isinstance(value, str):
            value = float(value) if _SPELT.fullmatch(value) else value
        if not kind.fits(value):
            raise StateError(error, f"The value for {name} must be {kind.described}.")
        return value

    return evaluate
