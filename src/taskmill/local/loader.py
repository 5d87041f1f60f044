"""Importing the stack's own functions, and the handler files that a user names."""

import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from taskmill.local import neighbours, template
from taskmill.sdk.handler import Handler

EntryPoint = Callable[[Any, Any], Any]

PACKAGE = "_taskmill_functions"
"""The template's code folder, under a name that no module of a user's can clash with."""

_files: dict[Path, ModuleType] = {}


def mount(code: Path) -> None:
    if PACKAGE not in sys.modules:
        spec = importlib.machinery.ModuleSpec(PACKAGE, None, is_package=True)
        spec.submodule_search_locations = [str(code)]
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)


def entry_point(handler: str) -> EntryPoint:
    """The function that the template names as `handler`, such as `scheduler.app.handle`."""
    if PACKAGE not in sys.modules:
        mount(template.read().code)
    module, _, name = handler.rpartition(".")
    found: EntryPoint = getattr(importlib.import_module(f"{PACKAGE}.{module}"), name)
    return found


def load_file(path: Path, source: bytes | None = None) -> ModuleType:
    """Import a file once. It can import its neighbours, its package and the working folder's.

    `source` stands in for what the file now holds.
    """
    path = path.resolve()
    neighbours.enter(path.parent)
    if path in _files:
        return _files[path]
    root, name = neighbours.root_of(path.parent), path.stem
    if package := ".".join(path.parent.relative_to(root).parts):
        importlib.import_module(package)
        name = f"{package}.{name}"
    if (imported := sys.modules.get(name)) is not None:
        if getattr(imported, "__file__", None) == str(path):
            return imported
        # Two files called app.py, or one called http.py.
        name += "_" + hashlib.sha256(bytes(path)).hexdigest()[:8]
    module = ModuleType(name)
    module.__file__, module.__package__ = str(path), package
    sys.modules[name] = module
    try:
        code = compile(path.read_bytes() if source is None else source, path, "exec")
        exec(code, vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    _files[path] = module
    return module


def handlers_in(module: ModuleType) -> dict[str, Handler]:
    """Each `@handler` that the module defines or imports, by its name there.

    It may stand under other decorators, such as a tracer's.
    """
    found = {
        name: inspect.unwrap(it, stop=_is_handler) if inspect.isfunction(it) else it
        for name, it in vars(module).items()
    }
    return {name: it for name, it in found.items() if _is_handler(it)}


def _is_handler(value: object) -> bool:
    return isinstance(value, Handler)
