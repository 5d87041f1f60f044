"""The user's handler files: which types they hold, and whether they have changed."""

import importlib.util
import json
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from taskmill import bounds
from taskmill.local import template
from taskmill.local.lambdas import Lambdas
from taskmill.local.messages import DevError, Function
from taskmill.problems import nearest

SURVEY = Function("", "taskmill.local.survey:survey", 120)

Marks = dict[Path, tuple[int, int] | None]


class Plain(NamedTuple):
    """A function of (event, context), to run as a plain Lambda."""

    type: str
    file: Path
    name: str


class HandlerFiles:
    def __init__(
        self, files: Sequence[Path], plain: Sequence[Plain], timeout_seconds: float
    ) -> None:
        self._files = list(dict.fromkeys(file.resolve() for file in files))
        self._plain = [it._replace(file=it.file.resolve()) for it in plain]
        self._timeout_seconds = timeout_seconds
        self._named = list(dict.fromkeys([*self._files, *(it.file for it in self._plain)]))
        self._loaded = self._seen = _marks(self._named)

    def has_changed(self) -> bool:
        """True once two calls in a row see the same change, as an editor may save in steps."""
        before, self._seen = self._seen, _marks(list(self._loaded))
        return self._seen == before != self._loaded

    def is_stale(self) -> bool:
        return _marks(list(self._loaded)) != self._loaded

    def load(self, lambdas: Lambdas, *, at_start: bool) -> dict[str, Function]:
        """The function of each type. Raises `DevError`."""
        if not self._named:
            return {}
        before, self._loaded = self._loaded, _marks(list(self._loaded))
        for file, _ in self._loaded.items() - before.items():
            # Python would load the old .pyc after an edit of the same size in the same second.
            with suppress(OSError):
                Path(importlib.util.cache_from_source(file)).unlink()
        try:
            sources = {str(file): file.read_bytes() for file in self._named}
        except OSError as error:
            raise DevError(f"{error.filename} cannot be read: {error.strerror}.") from None
        lambdas.forget_imports()
        found = {path: self._survey(lambdas, path, source) for path, source in sources.items()}
        for file in self._files:
            if at_start and not found[str(file)]["handlers"]:
                raise DevError(f'{file} has no function with @handler("TYPE").')
        return self._functions(found, sources)

    def _survey(self, lambdas: Lambdas, path: str, source: bytes) -> Any:
        event = json.dumps({"path": path, "text": source.decode("latin-1")}).encode()
        reply = lambdas.call(SURVEY._replace(file=path), event)
        found = json.loads(reply.payload)
        if reply.failed:
            raise DevError(f"Importing {path} failed: {found['errorMessage']}")
        self._loaded = _marks([Path(file) for file in found["imported"]]) | self._loaded
        if found["error"]:
            raise DevError(found["error"])
        return found

    def _functions(
        self, found: Mapping[str, Any], sources: dict[str, bytes]
    ) -> dict[str, Function]:
        revision = str(uuid.uuid4())
        functions: dict[str, Function] = {}

        def add(type: str, file: str, name: str, *, plain: bool) -> None:
            _check_name(type, f"{file}: {name}")
            if (other := functions.get(type)) is not None:
                raise DevError(
                    f'Two handlers have the type "{type}": '
                    f"{other.handler} in {other.file}, and {name} in {file}."
                )
            function, seconds = template.HANDLER_PREFIX + type, self._timeout_seconds
            if type in ("webhook", "doctor"):
                # The stack's own taskmill.webhook and taskmill.doctor have those functions' names.
                function += "-2"
            functions[type] = Function(
                function, name, seconds, revision, file, sources[file], plain
            )

        # A handler that one file imports from another is still one handler.
        distinct = {
            (it["type"], it["origin"]): (it["type"], str(file), it["name"])
            for file in self._files
            for it in found[str(file)]["handlers"]
        }
        for type, file, name in distinct.values():
            add(type, file, name, plain=False)
        for type, path, name in self._plain:
            if name not in (callables := found[str(path)]["callables"]):
                raise DevError(f'{path} has no function "{name}".{nearest(name, callables)}')
            if any(it["name"] == name for it in found[str(path)]["handlers"]):
                raise DevError(f"{path}: {name} is an @handler. Name its file without --plain.")
            add(type, str(path), name, plain=True)
        return functions


def _check_name(type: str, place: str) -> None:
    if not re.fullmatch(bounds.NAME_PATTERN, type):
        raise DevError(f'{place}: a type has up to 100 letters, digits, ".", "_" and "-".')
    if type in template.read().types or type.startswith(bounds.RESERVED_PREFIX):
        raise DevError(f'{place}: the type "{type}" is built in or reserved. Choose another name.')


def _marks(files: Sequence[Path]) -> Marks:
    return {file: _mark(file) for file in files}


def _mark(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
