"""Parts of JSON text that `jsontext.dump` wrote, found without building its values.

A result of 50 MB can take twenty times that as Python objects, and a reference may want one field.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from taskmill.values import jsontext

_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_SCALAR = re.compile(_STRING + rb"|[^,\]}]*+")
_OPENERS, _CLOSERS = b"[{", b"]}"

PATTERN_DEPTH = 12
"""The regular expression passes over containers this deep in one call, which is the fast way."""

MOST_REMEMBERED = 100_000
"""Members whose starts are kept as they are passed. Each takes about `REMEMBERED_BYTES`."""
REMEMBERED_BYTES = 100

STRIDE = 256
"""Past a list's first so many elements, so many are passed over in one call."""


def _run(stops: bytes) -> bytes:
    """Matches up to one of `stops`, or a bracket that closes the container or opens too deep."""
    nested = b""
    for also in [b""] * (PATTERN_DEPTH - 1) + [stops]:
        # The last branch never matches. Without it, Python before 3.11.5 fails to step back.
        pattern = rb'(?:[^"\[\]{}' + also + rb"]++|" + _STRING + nested + rb"|(?!))*+"
        nested = rb"|[\[{]" + pattern + rb"[\]}]"
    return pattern


@functools.cache
def _contents() -> re.Pattern[bytes]:
    return re.compile(_run(b""))


@functools.cache
def _stride() -> re.Pattern[bytes]:
    return re.compile(rb"(?:%b,){%d}" % (_run(b","), STRIDE))


@dataclass
class _Walked:
    """What has been seen of one object."""

    resume: int
    """The offset of the bracket or comma before the last member that was kept in passing."""
    starts: dict[bytes, int] = field(default_factory=dict)


class JsonText:
    """It remembers where members start, so many references into one text scan it only once."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._objects: dict[int, _Walked] = {}
        self.frames: dict[str, tuple[bytes, bytes, bool]] = {}
        """What `inputs.placed` has worked out for this text, by pointer."""
        self._lists: dict[int, dict[int, int]] = {}
        """For each list, the offset of the bracket or comma before some of its elements."""
        self._remembered = 0

    @property
    def most_bytes(self) -> int:
        """The memory that it may come to take, with the starts that it keeps."""
        return len(self.data) + REMEMBERED_BYTES * min(len(self.data) // 8, MOST_REMEMBERED)

    def locate(self, path: Sequence[str]) -> int | None:
        """Where the value at `path` starts."""
        at: int | None = 0
        for token in path:
            at = None if at is None else self._member(at, token)
        return at

    def select(self, path: Sequence[str]) -> bytes | None:
        """What `path` points to, or None if there is nothing."""
        if not path:
            return self.data
        span = self.span(path)
        return None if span is None else self.data[slice(*span)]

    def span(self, path: Sequence[str]) -> tuple[int, int] | None:
        start = self.locate(path)
        return None if start is None else (start, self._end(start))

    def can_append(self, token: str, added: int) -> bool:
        """Whether a member that it lacks can come next, after `added` others that it lacked."""
        if not self.is_list(0):
            return self.data.startswith(b"{")
        if (index := jsontext.position(token)) is None:
            return token == "-"
        return index == added or self._element(0, index - added - 1) is not None

    def is_list(self, at: int) -> bool:
        return self.data[at] == ord("[")

    def elements(self, at: int) -> Iterator[tuple[bytes, int]]:
        """A list's elements after its bracket or comma at `at`, each with where to go on from."""
        while self._has_member_after(at):
            end = self._end(at + 1)
            yield self.data[at + 1 : end], end
            at = end

    def members(self, at: int = 0) -> Iterator[tuple[bytes, int, int]]:
        """An object's members after its bracket or comma at `at`: name, value's start and end."""
        while self._has_member_after(at):
            start = self._end(at + 1) + 1
            name, at = self.data[at + 1 : start - 1], self._end(start)
            yield name, start, at

    def under(self, over: "JsonText") -> bytes:
        """This object with the members of another laid over it, as `|` does for dicts."""
        theirs = {name: over.data[start:end] for name, start, end in over.members()}
        text, mine = bytearray(), memoryview(self.data)
        for name, start, end in self.members():
            text += b",%b:" % name
            text += theirs.pop(name, mine[start:end])
        for member in theirs.items():
            text += b",%b:%b" % member
        return b"".join([b"{", memoryview(text)[1:], b"}"])

    def _has_member_after(self, at: int) -> bool:
        return self.data[at] not in _CLOSERS and self.data[at + 1] not in _CLOSERS

    def _member(self, container: int, token: str) -> int | None:
        if self.data[container] == ord("{"):
            return self._field(container, jsontext.dump(token))
        index = jsontext.position(token) if self.is_list(container) else None
        return None if index is None else self._element(container, index)

    def _field(self, container: int, wanted: bytes) -> int | None:
        walked = self._objects.setdefault(container, _Walked(container))
        # Read before `starts`, to which another thread may be adding.
        at = walked.resume
        while wanted not in walked.starts and self._has_member_after(at):
            start = self._end(at + 1) + 1
            name = self.data[at + 1 : start - 1]
            if self._remembered < MOST_REMEMBERED:
                self._remembered += 1
                walked.starts[name], walked.resume = start, at
            if name == wanted:
                # Each item of a batch may ask for this same one.
                walked.starts[name] = start
            else:
                at = self._end(start)
        return walked.starts.get(wanted)

    def _element(self, container: int, wanted: int) -> int | None:
        known = self._lists.setdefault(container, {0: container})
        index = min(wanted, len(self.data))
        while index not in known:
            index -= 1 if index <= STRIDE or index % STRIDE else STRIDE
        at = known[index]
        while index < wanted and self._has_member_after(at):
            can_stride = index and not index % STRIDE and index + STRIDE <= wanted
            if can_stride and (match := _stride().match(self.data, at + 1)):
                at, index = match.end() - 1, index + STRIDE
            else:
                at, index = self._end(at + 1), index + 1
            if index < STRIDE or not index % STRIDE:
                known[index] = at
            elif self._remembered < MOST_REMEMBERED:
                self._remembered += 1
                known[index] = at
        return at + 1 if self._has_member_after(at) else None

    def _end(self, at: int) -> int:
        """The offset just past the value that starts at `at`."""
        if self.data[at] not in _OPENERS:
            return _past(_SCALAR, self.data, at)
        depth, contents = 1, _contents()
        while depth:
            at = _past(contents, self.data, at + 1)
            depth += 1 if self.data[at] in _OPENERS else -1
        return at + 1


def _past(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    assert match is not None, "both patterns match the empty text"
    return match.end()


def merged(shared: bytes, item: bytes) -> bytes:
    """An item laid over its batch's input, one level deep."""
    if shared == b"null":
        return item
    if len(shared) + len(item) <= jsontext.LONGEST_PARSED:
        return jsontext.dump(jsontext.read(shared) | jsontext.read(item))
    return JsonText(shared).under(JsonText(item))


class NoPlace(ValueError):
    def __init__(self, pointer: str) -> None:
        super().__init__("the input has no such place")
        self.pointer = pointer


def place(own: bytes, values: Mapping[str, bytes]) -> bytes:
    """`own`, with each of `values` at its JSON Pointer. Raises `NoPlace`.

    Their order does not matter: a value goes in before those whose pointers lead into it. Missing
    objects are made, and `-` appends to a list. No text is parsed, as any may be large.
    """
    return _placed(own, {it: jsontext.tokens(it) for it in values}, values)


def _placed(own: bytes, paths: Mapping[str, list[str]], values: Mapping[str, bytes]) -> bytes:
    """`paths` has, for each pointer that leads here, the rest of its way."""
    members: dict[str, dict[str, list[str]]] = {}
    for pointer, path in paths.items():
        if path:
            members.setdefault(path[0], {})[pointer] = path[1:]
        else:
            own = values[pointer]
    if not members:
        return own
    text = JsonText(b"{}" if own == b"null" else own)
    spans = {name: text.span([name]) for name in members}
    parts, at = [], 0
    for (start, end), name in sorted((span, name) for name, span in spans.items() if span):
        parts += [text.data[at:start], _placed(text.data[start:end], members[name], values)]
        at = end
    parts.append(text.data[at:-1])
    missing = [name for name, span in spans.items() if span is None]
    if text.is_list(0):
        missing.sort(key=lambda name: (name == "-", len(name), name))
    for added, name in enumerate(missing):
        if not text.can_append(name, added):
            raise NoPlace(next(iter(members[name])))
        comma = b"," if added or len(text.data) > len(b"{}") else b""
        label = b"" if text.is_list(0) else jsontext.dump(name) + b":"
        parts += [comma, label, _placed(b"null", members[name], values)]
    return b"".join([*parts, text.data[-1:]])
