"""YAML 1.2's core schema, built from the parser's events so that only JSON's values come out."""

import math
import re
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from taskmill.cli.files.source import BadFile, repeated
from taskmill.model import bounds
from taskmill.model.problems import quoted

TAG = "tag:yaml.org,2002:"
SCALARS = {
    "null": r"null|Null|NULL|~|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)"
    r"|\.(nan|NaN|NAN)",
    "str": r"(?s:.*)",
}
"""In the order in which they are tried. So `no`, `12:30` and dates are text."""

UNSEEN = {
    "\u00a0": " There is a no-break space here, which YAML does not take for a space.",
    "\t": " Indent with spaces, not tabs.",
}


class Anchored(NamedTuple):
    value: Any
    size: int


def parse(path: str, text: str) -> Any:
    try:
        return _Builder(path, text).document()
    except MarkedYAMLError as error:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        # An open quote or bracket is noticed far from where it is.
        opened = error.context_mark if re.search("end of stream|stream end", cause) else None
        line = (opened or error.problem_mark or error.context_mark).line + 1
        near = "".join(text.split("\n")[max(line - 2, 0) : line])
        hint = next((hint for mark, hint in UNSEEN.items() if mark in near), "")
        raise BadFile(path, line, f"this is not YAML: {cause}.{hint}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadFile(path, line, f"this is not YAML: {error.reason}.") from None
    except (AssertionError, ValueError, OverflowError) as error:
        # The parser's answer to an unknown %YAML version, and to an escape that is no character.
        raise BadFile(path, None, f"this is not YAML 1.2: {error}.") from None


class _Builder:
    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._events = YAML(typ="base", pure=True).parse(text)
        self._anchors: dict[str, Anchored] = {}
        self._size = 0
        """Roughly the length so far as JSON, with every alias written out."""
        self._repeated = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                value = self._value(next(self._events), 0)
                if None not in (found, value):
                    raise self._fault(event, "a second document starts here. Keep one to a file.")
                found = found if value is None else value
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        before = self._size
        self._size += 2
        if isinstance(event, events.ScalarEvent):
            self._size += len(event.value)
            value = self._scalar(event)
        elif event.tag not in (None, "!", f"{TAG}seq", f"{TAG}map"):
            raise self._unknown_tag(event)
        elif depth == bounds.DEPTH:
            raise self._fault(event, f"it is nested more than {bounds.DEPTH} deep.")
        elif isinstance(event, events.MappingStartEvent):
            value = self._mapping(depth + 1)
        else:
            value = []
            while not isinstance(inner := next(self._events), events.SequenceEndEvent):
                value.append(self._value(inner, depth + 1))
        if event.anchor is not None:
            self._anchors[event.anchor] = Anchored(value, self._size - before)
        return value

    def _alias(self, event: Any) -> Any:
        if (found := self._anchors.get(event.anchor)) is None:
            raise self._fault(
                event, f"*{event.anchor} names no anchor above it. If it is text, quote it."
            )
        self._size += found.size
        self._repeated += found.size
        if self._repeated > bounds.BODY_BYTES:
            raise self._fault(event, "the aliases expand to more than 4 MB.")
        return found.value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := next(self._events), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise self._fault(key, "a key must be text. If this is text, quote it.")
            if key.value in own:
                raise repeated(self._path, key.start_mark.line + 1, key.value)
            self._size += len(key.value)
            if key.anchor is not None:
                self._anchors[key.anchor] = Anchored(key.value, len(key.value))
            value = self._value(next(self._events), depth)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise self._fault(key, "<< takes a mapping, or a list of mappings.")
                merged |= {name: it for name, it in other.items() if name not in merged}
        return merged | own

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if event.tag is None and not event.style:
            kind = next(kind for kind, shape in SCALARS.items() if re.fullmatch(shape, text))
        else:
            kind = "str" if event.tag in (None, "!") else event.tag.removeprefix(TAG)
            if kind not in SCALARS:
                raise self._unknown_tag(event)
            if not re.fullmatch(SCALARS[kind], text):
                raise self._fault(event, f"{quoted(text)} is no {kind}.")
        try:
            if kind == "int":
                return int(text, 0 if text[:2] in ("0o", "0x") else 10)
            if kind == "float" and math.isinf(float(text)):
                raise ValueError
        except ValueError:
            cause = f"JSON has no number {quoted(text)}. If it is text, quote it."
            raise self._fault(event, cause) from None
        if kind == "float":
            return float(text)
        return None if kind == "null" else text[0] in "tT" if kind == "bool" else text

    def _unknown_tag(self, event: Any) -> BadFile:
        return self._fault(event, f"JSON has nothing for the tag {event.tag.replace(TAG, '!!')}.")

    def _fault(self, event: Any, cause: str) -> BadFile:
        return BadFile(self._path, event.start_mark.line + 1, cause)
