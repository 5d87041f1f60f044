"""What a JSON Schema asks for at each place in a value. It judges nothing."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from taskmill.values.jsontext import Misfit, Path

READS_ITSELF = "x-reads-itself"
"""In a schema: a validator of the handler's own sees this value before pydantic does."""
WRITTEN_AS = "x-written-as"
"""In an object's schema: each key that its model writes and does not read, with the property that
the key stands for. A computed field stands for null."""
BY_NAME = "x-by-name"
"""In an object's schema: a property is the name of a field that has only a path as its alias."""

_COMBINING = ("anyOf", "oneOf", "allOf")
_KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_ANY = frozenset({*_KINDS.values(), "array", "object"})

Node = dict[str, Any]


class Wanted:
    """The alternatives that a schema allows at one place."""

    def __init__(self, root: Any, nodes: Iterable[Any] | None = None, own: bool = False) -> None:
        self._root = root
        self._inner: dict[Any, Wanted] = {}
        self.reads_itself = own
        self.branches: list[Node] = []
        todo, seen = [root] if nodes is None else list(nodes), set()
        while todo:
            node = todo.pop(0)
            if node is True:
                self.branches.append({})
            elif isinstance(node, dict) and id(node) not in seen:
                seen.add(id(node))
                self.reads_itself |= READS_ITSELF in node
                inner = [it for word in _COMBINING for it in node.get(word, ())]
                inner += [self._referred(node["$ref"])] if "$ref" in node else []
                todo += inner
                if not inner or "properties" in node or "items" in node:
                    self.branches.append(node)

    def _referred(self, reference: str) -> Any:
        if not reference.startswith("#/"):
            return self._root if reference == "#" else True
        target = self._root
        for token in reference[2:].split("/"):
            name = token.replace("~1", "/").replace("~0", "~")
            target = target.get(name, True) if isinstance(target, dict) else True
        return target

    def of_kind(self, kind: str) -> list[Node]:
        return [it for it in self.branches if kind in _kinds(it)]

    @cached_property
    def kinds(self) -> frozenset[str]:
        """JSON's types."""
        return frozenset(kind for it in self.branches for kind in _kinds(it))

    @cached_property
    def is_any(self) -> bool:
        return any(_kinds(it) == _ANY for it in self.branches)

    @cached_property
    def formats(self) -> frozenset[str | None]:
        """Of the texts that it takes. None stands for a text with no format."""
        return frozenset(it.get("format") for it in self.of_kind("string"))

    @cached_property
    def _objects(self) -> list[Node]:
        return self.of_kind("object")

    @cached_property
    def _names(self) -> set[str]:
        return {name for it in self._objects for name in it.get("properties", ())}

    @cached_property
    def _positions(self) -> int:
        return max((len(it.get("prefixItems", ())) for it in self.branches), default=0)

    def _kept(self, key: Any, nodes: Callable[[], Iterable[Any]]) -> "Wanted":
        if key not in self._inner:
            self._inner[key] = Wanted(self._root, nodes(), self.reads_itself)
        return self._inner[key]

    def member(self, name: str) -> "Wanted":
        if name in self._inner:
            return self._inner[name]

        def of(node: Node) -> list[Any]:
            if name in node.get("properties", ()):
                return [node["properties"][name]]
            patterned = node.get("patternProperties", {}).values()
            return [*patterned, node.get("additionalProperties", True)]

        key = name if name in self._names else None
        return self._kept(key, lambda: [it for node in self._objects for it in of(node)])

    def element(self, at: int) -> "Wanted":
        def of(node: Node) -> Any:
            first, rest = node.get("prefixItems", ()), node.get("items", True)
            return first[at] if at < len(first) else True if isinstance(rest, list) else rest

        return self._kept(min(at, self._positions), lambda: map(of, self.of_kind("array")))

    def narrowed(self, value: Node) -> "Wanted":
        """Of several kinds of object, those that have the value's tag and the most of its keys."""
        if len(self._objects) < 2:
            return self
        scores = [_likeness(it, value) for it in self._objects]
        best = tuple(at for at, score in enumerate(scores) if score == max(scores))
        return self._kept(best, lambda: [self._objects[at] for at in best])

    @cached_property
    def written_as(self) -> dict[str, str | None]:
        keys = (it.get(WRITTEN_AS) for it in self._objects)
        found = {key: read for it in keys if isinstance(it, dict) for key, read in it.items()}
        return {key: read for key, read in found.items() if key not in self._names}

    def rewritten(
        self,
        value: Any,
        leaf: "Callable[[Wanted, Any, Path], Any]" = lambda _, value, __: value,
        path: Path = (),
    ) -> Any:
        """A copy with the keys that the type reads, and `leaf`'s answer for each other value.

        Raises `Misfit`.
        """
        if isinstance(value, list):
            return [self.element(n).rewritten(it, leaf, (*path, n)) for n, it in enumerate(value)]
        if not isinstance(value, dict):
            return leaf(self, value, path)
        wanted, made = self.narrowed(value), {}
        for key, inner in value.items():
            if (name := wanted.written_as.get(key, key)) is None:
                continue
            if name != key and name in value and value[name] != inner:
                place = ".".join(map(str, ("input", *path)))
                raise Misfit(f'{place}: "{key}" and "{name}" are one field, and have two values')
            made[name] = wanted.member(name).rewritten(inner, leaf, (*path, name))
        return made


def _listed(node: Node) -> list[Any]:
    return [node["const"]] if "const" in node else list(node.get("enum", ()))


def _kinds(node: Node) -> frozenset[str]:
    if "type" in node:
        return frozenset([node["type"]] if isinstance(node["type"], str) else node["type"])
    return frozenset(_KINDS.get(type(it), "object") for it in _listed(node)) or _ANY


def _likeness(node: Node, value: Node) -> tuple[bool, int]:
    if not (properties := node.get("properties")):
        return True, len(value)
    renamed = node.get(WRITTEN_AS) or {}
    given = {renamed.get(key, key): inner for key, inner in value.items()}
    tags = {name: _listed(it) for name, it in properties.items() if isinstance(it, dict)}
    is_possible = given.keys() >= set(node.get("required", ())) and all(
        given[name] in listed for name, listed in tags.items() if listed and name in given
    )
    return is_possible, sum(key in properties or key in renamed for key in value)
