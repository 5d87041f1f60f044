"""What template.yaml declares: functions, routes and types, with every parameter at its default."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import taskmill
from taskmill.local.messages import Function

STACK = "local"
HANDLER_PREFIX = f"{STACK}-task-"
"""The name of each type's function starts with this."""


class Route(NamedTuple):
    method: str
    path: str
    """With parameters as `{id}` or `{rest+}`."""
    function: str
    needs_key: bool


@dataclass(frozen=True)
class Template:
    code: Path
    functions: dict[str, Function]
    """By logical id."""
    routes: tuple[Route, ...]
    types: dict[str, str]
    """The registry entry of each type. Its "function" is a function's name."""


def path() -> Path:
    """A wheel has the template inside the package, and a checkout has it at its root."""
    package = Path(taskmill.__file__).parent
    installed = package / "_stack" / "template.yaml"
    return installed if installed.exists() else package.parents[1] / "template.yaml"


@functools.cache
def read() -> Template:
    document = _Document(_parse(path()))
    functions, routes, code = {}, [], set()
    for id, properties in document.resources("AWS::Serverless::Function"):
        settings = document.function_defaults | properties
        name, timeout = document.function_name(id), document.value(settings.get("Timeout", 3))
        functions[id] = Function(name, settings["Handler"], float(timeout))
        code.add(settings["CodeUri"])
        for event in settings.get("Events", {}).values():
            if event["Type"] == "HttpApi":
                route = event["Properties"]
                needs_key = route.get("Auth", {}).get("Authorizer") != "NONE"
                routes.append(Route(route["Method"].upper(), route["Path"], name, needs_key))
    types = {}
    for _, properties in document.resources("AWS::SSM::Parameter"):
        _, is_type, name = document.value(properties["Name"]).partition(f"/{STACK}/types/")
        if is_type:
            types[name] = document.value(properties["Value"])
    (folder,) = code
    return Template(path().parent / folder, functions, tuple(routes), types)


def _parse(file: Path) -> dict[str, Any]:
    # Imported late: a worker needs only the classes above.
    from ruamel.yaml import YAML, ScalarNode, SequenceNode
    from ruamel.yaml.constructor import SafeConstructor

    class Constructor(SafeConstructor):
        def long_form(self, tag: str, node: Any) -> dict[str, Any]:
            if isinstance(node, ScalarNode):
                value = self.construct_scalar(node)
            elif isinstance(node, SequenceNode):
                value = self.construct_sequence(node, deep=True)
            else:
                value = self.construct_mapping(node, deep=True)
            return {tag if tag == "Ref" else f"Fn::{tag}": value}

    Constructor.add_multi_constructor("!", Constructor.long_form)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    document: dict[str, Any] = yaml.load(file)
    return document


class _Document:
    def __init__(self, document: dict[str, Any]) -> None:
        self._resources: dict[str, Any] = document["Resources"]
        self._parameters: dict[str, Any] = document.get("Parameters", {})
        self.function_defaults: dict[str, Any] = document.get("Globals", {}).get("Function", {})

    def resources(self, type: str) -> Iterator[tuple[str, dict[str, Any]]]:
        return ((id, it["Properties"]) for id, it in self._resources.items() if it["Type"] == type)

    def function_name(self, id: str) -> str:
        name = self._resources[id]["Properties"].get("FunctionName")
        return self.value(name) if name else f"{STACK}-{id}"

    def value(self, node: Any) -> str:
        match node:
            case {"Ref": str(name)} | {"Fn::GetAtt": str(name)}:
                return self._named(name)
            case {"Fn::Sub": str(text)}:
                return re.sub(r"\$\{([^}]+)\}", lambda match: self._named(match[1]), text)
            case str() | int() | float():
                return str(node)
        raise ValueError(f"{path()}: a local stack cannot evaluate {json.dumps(node)}.")

    def _named(self, name: str) -> str:
        """A function's name stands for its ARN too. What has no local meaning stays a name."""
        id = name.removesuffix(".Arn")
        if name == "AWS::StackName":
            return STACK
        if name in self._parameters:
            return str(self._parameters[name].get("Default", ""))
        if self._resources.get(id, {}).get("Type") == "AWS::Serverless::Function":
            return self.function_name(id)
        return name
