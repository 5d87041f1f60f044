"""Parses and checks a definition. A refusal names every state that has a fault."""

import re
from typing import Any

from taskmill.problems import nearest, quoted
from taskmill.states import choices, exits, intrinsics, map_fields, recovery, resources, values
from taskmill.states import machine as m
from taskmill.states.errors import InvalidMachine, Refused, StateError
from taskmill.states.fields import (
    BOOLEAN,
    FILLED_ARRAY,
    MOST_SECONDS,
    OBJECT,
    SECONDS,
    TEXT,
    TIMESTAMP,
    Fields,
    one_of,
    whole,
)
from taskmill.states.resources import Bind
from taskmill.values.equality import is_number

NAME_LENGTH = 80
_TYPE = one_of("Task", "Pass", "Choice", "Wait", "Succeed", "Fail", "Parallel", "Map")
_LANGUAGE = one_of("JSONPath", "JSONata")
_WAIT_SECONDS = whole(0, MOST_SECONDS)
_MENTION = re.compile(r"\$(\w+)")
_UNBOUND = Bind()


def parse(definition: Any, bind: Bind = _UNBOUND) -> m.Machine:
    """Raises `InvalidMachine`."""
    parser = _Parser(bind)
    try:
        if not isinstance(definition, dict):
            raise Refused("A definition must be a JSON object.")
        fields = Fields(values.bounded(definition), False)
        parser.jsonata = fields.jsonata = fields.get("QueryLanguage", _LANGUAGE) == "JSONata"
        fields.get("Version", TEXT)
        timeout = fields.get("TimeoutSeconds", whole(0, MOST_SECONDS))
        start = parser.graph(fields, None)
        fields.done()
    except Refused as refused:
        raise InvalidMachine([(None, str(refused)), *parser.problems]) from None
    except (StateError, RecursionError):
        reason = (
            f"A definition can be {values.DATA_BYTES:,} bytes, and nested {values.DATA_DEPTH} deep."
        )
        raise InvalidMachine([(None, reason)]) from None
    parser.check_variables()
    if not parser.problems:
        parser.problems += [(None, it) for it in resources.unused(bind, parser.targets)]
    if parser.problems:
        raise InvalidMachine(parser.problems)
    return m.Machine(start, parser.states, int(timeout) if timeout else None, bind)


class _Parser:
    def __init__(self, bind: Bind) -> None:
        self.bind, self.jsonata = bind, False
        self.states: dict[str, m.State] = {}
        self.problems: list[tuple[str | None, str]] = []
        self.targets: list[resources.Target] = []
        self.labels: set[str] = set()
        self.assigned: dict[str, set[str]] = {}
        """The variables of each state, which is listed here even if it has a fault."""
        self.around: dict[str, tuple[str | None, list[str]]] = {}
        """For each state, the Parallel or Map that it is in, and the states of its own graph."""

    def graph(self, fields: Fields, owner: str | None) -> str:
        start: str = fields.need("StartAt", TEXT)
        given = fields.need("States", OBJECT)
        before, names = len(self.problems), list(given)
        for name, state in given.items():
            try:
                if name in self.assigned:
                    raise Refused("Another state has this name, which no two in a machine may.")
                if not 0 < len(name) <= NAME_LENGTH:
                    raise Refused(f"A name must have 1 to {NAME_LENGTH} characters.")
                self.assigned[name], self.around[name] = set(), (owner, names)
                self.states[name] = self.state(name, Fields(state, self.jsonata))
                for way in self.states[name].exits:
                    if way.next is not None:
                        _require_state(way.next, given)
            except Refused as refused:
                self.problems.append((name, str(refused)))
        fields.need("StartAt", lambda it: _require_state(it, given))
        if len(self.problems) == before:
            self.check_ways(start, names)
        return start

    def check_ways(self, start: str, names: list[str]) -> None:
        reached, waiting, ends = {start}, [start], False
        while waiting:
            state = self.states[waiting.pop()]
            ends = ends or isinstance(state.work, m.Fail)
            for way in state.exits:
                if way.next is None:
                    ends = True
                elif way.next not in reached:
                    reached.add(way.next)
                    waiting.append(way.next)
        self.problems += [(it, "No state leads to it.") for it in names if it not in reached]
        if not ends:
            self.problems.append((start, "No way from it comes to an End, a Succeed or a Fail."))

    def check_variables(self) -> None:
        visible: dict[str | None, set[str]] = {None: set()}
        for name, (owner, names) in self.around.items():
            for it in sorted(self.assigned[name] & visible[owner]):
                self.problems.append((name, f"It assigns ${it}, which an outer state assigns."))
            if name in self.states and not isinstance(self.states[name].work, m.Parallel | m.Map):
                continue
            visible[name] = visible[owner].union(*(self.assigned.get(it, ()) for it in names))
            if name in self.states and getattr(self.states[name].work, "distributed", False):
                visible[name] = set()

    def state(self, name: str, fields: Fields) -> m.State:
        if language := fields.get("QueryLanguage", _LANGUAGE):
            if self.jsonata and language != "JSONata":
                raise Refused("It cannot use JSONPath in a machine that uses JSONata.")
            fields.jsonata = language == "JSONata"
        kind, assigned = fields.need("Type", _TYPE), self.assigned[name]
        state = m.State(self.work(kind, name, fields))
        if kind != "Fail":
            state.input = exits.selection(fields, "InputPath")
            has_effect = kind in ("Task", "Parallel", "Map")
            revealed = ["result"] if has_effect else []
            output = exits.output(fields, revealed, placed=has_effect or kind == "Pass")
            assign = None if kind == "Succeed" else exits.assignment(fields, assigned, revealed)
            if kind == "Choice":
                default = fields.get("Default", TEXT)
                state.exit = None if default is None else m.Exit(default, assign, output)
            else:
                state.exit = m.Exit(None if kind == "Succeed" else _next(fields), assign, output)
            if has_effect:
                selector = None if fields.jsonata else fields.template("ResultSelector")
                state.selector = selector or m.unchanged
                state.retriers = recovery.retriers(fields)
                state.catchers = recovery.catchers(fields, assigned)
        fields.done()
        return state

    def work(self, kind: str, name: str, fields: Fields) -> m.Work:
        match kind:
            case "Pass" if not fields.jsonata:
                result = fields.get("Result", lambda it: lambda root, scope: it)
                parameters = fields.arguments()
                return m.Pass(result or parameters or m.unchanged)
            case "Pass" | "Succeed":
                return m.Pass(m.unchanged)
            case "Fail":
                error = fields.computed("Error", TEXT, intrinsics.parse)
                return m.Fail(error, fields.computed("Cause", TEXT, intrinsics.parse))
            case "Wait":
                seconds = fields.computed("Seconds", _WAIT_SECONDS)
                timestamp = fields.computed("Timestamp", TIMESTAMP)
                if (seconds is None) == (timestamp is None):
                    raise Refused("It needs either Seconds or a Timestamp.")
                return m.Wait(seconds, timestamp)
            case "Choice":
                return self.choice(name, fields)
            case "Task":
                return self.task(name, fields)
            case "Parallel":
                fields.need("Branches", FILLED_ARRAY)
                branches = fields.each("Branches", lambda it: self.branch(it, name))
                return m.Parallel(fields.arguments() or m.unchanged, branches)
            case _:
                return self.map(name, fields)

    def choice(self, name: str, fields: Fields) -> m.Choice:
        def rule(it: Fields) -> tuple[Any, m.Exit]:
            assign = exits.assignment(it, self.assigned[name])
            output = exits.output(it if it.jsonata else fields)
            return choices.condition(it), m.Exit(it.need("Next", TEXT), assign, output)

        fields.need("Choices", FILLED_ARRAY)
        return m.Choice(fields.each("Choices", rule))

    def task(self, name: str, fields: Fields) -> m.Task:
        resource = fields.need("Resource", lambda it: resources.classify(TEXT(it)))
        fields.get("Credentials", fields.part(_credentials))
        timeout = fields.computed("TimeoutSeconds", SECONDS)
        heartbeat = fields.computed("HeartbeatSeconds", SECONDS)
        limits = [fields.given.get(it) for it in ("HeartbeatSeconds", "TimeoutSeconds")]
        if all(map(is_number, limits)) and limits[0] >= limits[1]:  # type: ignore[operator]
            raise Refused("HeartbeatSeconds must be less than TimeoutSeconds.")
        arguments = fields.arguments() or m.unchanged
        self.targets.append(resources.admit(name, resource, fields.given, self.bind))
        return m.Task(resource, arguments, timeout, heartbeat, self.targets[-1])

    def branch(self, fields: Fields, owner: str) -> m.Branch:
        mentions = frozenset(_MENTION.findall(values.to_text(fields.given)))
        return m.Branch(self.graph(fields, owner), mentions)

    def map(self, name: str, fields: Fields) -> m.Map:
        def processor(it: Fields) -> tuple[m.Branch, bool]:
            distributed = it.get("ProcessorConfig", it.part(map_fields.is_distributed))
            return self.branch(it, name), bool(distributed)

        field = fields.at_most_one("ItemProcessor", "Iterator") or "ItemProcessor"
        work = map_fields.read(fields, *fields.need(field, fields.part(processor)))
        if work.label in self.labels:
            raise Refused("Another Map has this Label.")
        self.labels.update([work.label] if work.label else [])
        return work


def _require_state(name: str, states: dict[str, Any]) -> None:
    if name not in states:
        raise Refused(f"There is no state {quoted(name)} to go to here.{nearest(name, states)}")


def _next(fields: Fields) -> str | None:
    following: str | None = fields.get("Next", TEXT)
    if bool(fields.get("End", BOOLEAN)) == (following is not None):
        raise Refused("It needs either Next or End: true.")
    return following


def _credentials(fields: Fields) -> None:
    fields.need("RoleArn.$" if "RoleArn.$" in fields.given else "RoleArn", TEXT)
