"""Finds what an expression reads from outside, and marks the names that may be absent."""

from collections import ChainMap
from functools import lru_cache
from typing import Any, NamedTuple

from taskmill.expressions import syntax
from taskmill.expressions.errors import InvalidExpression


class Read(NamedTuple):
    """A variable or a function that the expression does not define itself."""

    variable: str
    member: str | None
    """The name after it, as in `$steps.count`."""


Trail = tuple[str, ...]
"""A variable from outside and the names that are looked up under it, as in `$errors.ship.type`."""


class Parsed(NamedTuple):
    tree: Any
    reads: tuple[Read, ...]
    strays: tuple[str, ...]
    """Bare names with nothing to be looked up in, which are always undefined."""
    trails: tuple[Trail, ...]


class _Place(NamedTuple):
    defined: ChainMap[str, None]
    has_focus: bool
    """Whether a bare name has something to be looked up in, as inside a path or a filter."""
    optional: bool
    trail: Trail | None = None
    """What a bare name is looked up in, where that is known."""


@lru_cache(maxsize=512)
def parsed(text: str) -> Parsed:
    tree, walk = syntax.parse(text), _Walk()
    try:
        walk.node(tree, _Place(ChainMap(), False, False))
        # A function's body may use what its block defines after it, so bodies are walked last.
        for body, place in walk.bodies:
            walk.node(body, place)
    except RecursionError:
        raise InvalidExpression("The expression is nested too deeply.") from None
    return Parsed(tree, tuple(walk.reads), tuple(walk.strays), tuple(walk.trails))


def _is_exists(node: Any, place: _Place) -> bool:
    node = node.procedure if node.type == "function" else node
    return node.type == "variable" and node.value == "exists" and "exists" not in place.defined


def _trail(node: Any, place: _Place) -> Trail | None:
    if node.focus:
        # After `@$name`, the path goes on from the value before this one.
        return None
    if node.type == "name":
        return (*place.trail, node.value) if place.trail else None
    is_outer = node.type == "variable" and node.value and node.value not in place.defined
    return (node.value,) if is_outer else None


class _Walk:
    def __init__(self) -> None:
        self.reads: dict[Read, None] = {}
        self.strays: list[str] = []
        self.trails: list[Trail] = []
        self.bodies: list[tuple[Any, _Place]] = []

    def each(self, nodes: Any, place: _Place) -> None:
        for node in nodes or ():
            if node is not None:
                self.node(node, place)

    def node(self, node: Any, place: _Place, member: str | None = None) -> Trail | None:
        """Returns the trail of the node's value, if it has one."""
        node.optional, node.by_member = place.optional, member is not None
        trail = _trail(node, place)
        self.trails += [trail] if trail else []
        inside = place._replace(has_focus=True, trail=trail)
        match node.type:
            case "variable" if node.value not in ("", "$"):
                if node.value not in place.defined:
                    self.reads[Read(node.value, member)] = None
            case "variable" if node.value or not place.has_focus:
                raise InvalidExpression(f"${node.value} stands for nothing here. Name a variable.")
            case "name" | "wildcard" | "descendant" if not place.has_focus:
                self.strays.append(node.value)
            case "path":
                inside = self.path(node.steps, place)
            case "block":
                self.each(node.expressions, place._replace(defined=place.defined.new_child()))
            case "bind":
                self.node(node.rhs, place)
                place.defined[node.lhs.value] = None
            case "lambda":
                self.function(node, place)
            case "function" | "partial":
                self.node(node.procedure, place)
                optional = place.optional or _is_exists(node, place)
                self.each(node.arguments, place._replace(optional=optional))
            case "binary" | "apply":
                tested = node.value == "??" or (node.value == "~>" and _is_exists(node.rhs, place))
                self.node(node.lhs, place._replace(optional=place.optional or tested))
                self.node(node.rhs, place)
            case "condition":
                self.each([node.condition, node.then, node._else], place)
            case "unary":
                pairs = [it for pair in node.lhs_object or () for it in pair]
                self.each([node.expression, *(node.expressions or ()), *pairs], place)
            case "sort":
                self.each([term.expression for term in node.terms], inside)
            case "transform":
                self.each([node.pattern, node.update, node.delete], inside)
        stages = [*(node.predicate or ()), *(node.stages or ())]
        for name in (node.focus, node.index, *(it.value for it in stages if it.type == "index")):
            if isinstance(name, str):
                place.defined[name] = None
        self.each([it.expr for it in stages], inside)
        if node.group is not None:
            self.each([it for pair in node.group.lhs_object for it in pair], inside)
        return trail if node.group is None else None

    def path(self, steps: list[Any], place: _Place) -> _Place:
        place = place._replace(defined=place.defined.new_child())
        for step, after in zip(steps, [*steps[1:], None], strict=True):
            plain = not (step.predicate or step.stages or step.tuple or step.group)
            named = plain and after and after.type == "name"
            trail = self.node(step, place, after.value if after and named else None)
            place = place._replace(has_focus=True, trail=trail)
        return place

    def function(self, node: Any, place: _Place) -> None:
        if node.thunk:
            self.node(node.body, place)
            return
        # The library matches arguments to a signature by a pattern that backtracks.
        marks = "".join(it.regex for it in node.signature._params) if node.signature else ""
        if marks.count("+") > 1 or marks.count("?") > 8:
            raise InvalidExpression("A signature can have one + and eight optional arguments.")
        defined = place.defined.new_child({it.value: None for it in node.arguments})
        self.bodies.append((node.body, place._replace(defined=defined)))
