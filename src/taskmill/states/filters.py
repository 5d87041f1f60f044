"""The condition in a JSONPath filter, such as `[?(@.price < 10 && @.kind == book)]`."""

import operator
import re
from collections.abc import Callable
from typing import Any

from taskmill.expressions import ExpressionFailed, InvalidExpression
from taskmill.problems import quoted
from taskmill.states.errors import RUNTIME, Refused, StateError
from taskmill.values.equality import identity, is_number, same

MISSING: Any = object()
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""

Term = Callable[[Any, Any], Any]
"""Takes the value that is tested, and the search."""

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_SPACE = re.compile(r"\s*")
_LITERAL = re.compile(rf"({QUOTED})|([^\s()\[\],=!<>&|]+)")
_NUMBER = re.compile(r"-?\d{1,100}(\.\d+)?([eE][-+]?\d{1,2})?")
_PATTERN = re.compile(r"/(.*?)(?<!\\)/([ims]*)(?=\s*(?:\)|&&|\|\|))")
_WORDS = {"true": True, "false": False, "null": None}


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", lambda it: _ESCAPES.get(it[1], it[1]), text[1:-1])


def _equal(left: Any, right: Any) -> bool:
    # Jayway takes a text that spells a number for that number.
    for one, other in ((left, right), (right, left)):
        if is_number(one) and isinstance(other, str) and _NUMBER.fullmatch(other):
            return bool(one == _number(other))
    return left is not MISSING and same(left, right)


def _number(text: str) -> float:
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _ordered(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda a, b: (all(map(is_number, (a, b))) or type(a) is type(b) is str) and holds(a, b)


def _sets(holds: Callable[[set[Any], set[Any]], bool]) -> Callable[[Any, Any], bool]:
    return lambda a, b: (
        type(a) is type(b) is list and holds({*map(identity, a)}, {*map(identity, b)})
    )


def _within(left: Any, right: Any) -> bool:
    return isinstance(right, list) and any(_equal(left, it) for it in right)


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "===": same,
    "!==": lambda a, b: not same(a, b),
    "==": _equal,
    "!=": lambda a, b: not _equal(a, b),
    "<=": _ordered(operator.le),
    ">=": _ordered(operator.ge),
    "<": _ordered(operator.lt),
    ">": _ordered(operator.gt),
    "in": _within,
    "nin": lambda a, b: not _within(a, b),
    "contains": lambda a, b: b in a if type(a) is type(b) is str else _within(b, a),
    "subsetof": _sets(operator.le),
    "anyof": _sets(lambda a, b: bool(a & b)),
    "noneof": _sets(lambda a, b: not a & b),
    "size": lambda a, b: isinstance(a, str | list) and len(a) == b,
    "empty": lambda a, b: isinstance(a, str | list) and (not a) == b,
}


class _Reader:
    def __init__(self, text: str, at: int, read_path: Callable[[str, int], Any]) -> None:
        self.text, self.at, self.read_path = text, at, read_path

    def sees(self, *signs: str) -> bool:
        self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text.startswith(signs, self.at)

    def takes(self, sign: str) -> bool:
        seen = self.sees(sign)
        self.at += len(sign) * seen
        return seen

    def refused(self) -> Refused:
        return Refused(f"{quoted(self.text)} has a bad filter, at character {self.at + 1}.")

    def either(self) -> Term:
        terms = [self.both()]
        while self.takes("||"):
            terms.append(self.both())
        return lambda at, search: any(term(at, search) for term in terms)

    def both(self) -> Term:
        terms = [self.test()]
        while self.takes("&&"):
            terms.append(self.test())
        return lambda at, search: all(term(at, search) for term in terms)

    def test(self) -> Term:
        if self.takes("!"):
            negated = self.test()
            return lambda at, search: not negated(at, search)
        if self.takes("("):
            inner = self.either()
            if not self.takes(")"):
                raise self.refused()
            return inner
        left = self.operand()
        if self.takes("=~"):
            return self.matching(left)
        for sign, holds in _OPERATORS.items():
            if self.takes(sign):
                right = self.operand()
                return lambda at, search: holds(left(at, search), right(at, search))
        return lambda at, search: left(at, search) is not MISSING

    def operand(self) -> Term:
        if not self.sees("@", "$"):
            constant = self.literal()
            return lambda at, search: constant
        path, self.at = self.read_path(self.text, self.at)

        def find(at: Any, search: Any) -> Any:
            found = path.find(search.root, search.scope, search, at)
            search.visit(1 + (len(found) if isinstance(found, list | dict) else 0))
            return MISSING if found == [] and not path.definite else found

        return find

    def literal(self) -> Any:
        if self.takes("["):
            members = []
            while not self.takes("]"):
                members.append(self.literal())
                self.takes(",")
            return members
        if not (found := _LITERAL.match(self.text, self.at)):
            raise self.refused()
        self.at, word = found.end(), found[2]
        if word is None:
            return _unquoted(found[1])
        return _number(word) if _NUMBER.fullmatch(word) else _WORDS.get(word, word)

    def matching(self, left: Term) -> Term:
        from taskmill.expressions.dialect import whole_match

        if not self.sees("/") or not (found := _PATTERN.match(self.text, self.at)):
            raise self.refused()
        self.at, pattern = found.end(), f"(?{found[2]}){found[1]}" if found[2] else found[1]
        try:
            whole_match(pattern, "")
        except InvalidExpression as error:
            raise Refused(str(error)) from None

        def matches(at: Any, search: Any) -> bool:
            if not isinstance(text := left(at, search), str):
                return False
            search.visit(10 + len(text) // 16)
            try:
                return whole_match(pattern, text)
            except ExpressionFailed as error:
                raise StateError(RUNTIME, str(error)) from None

        return matches


def read(text: str, at: int, read_path: Callable[[str, int], Any]) -> tuple[Term, int]:
    """The condition in the parentheses that open here, and where what follows them begins."""
    reader = _Reader(text, at, read_path)
    holds = reader.test()
    reader.sees("]")
    return holds, reader.at
