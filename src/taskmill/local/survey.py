"""Importing the user's handler files in a worker, so that none of their code runs in the server."""

import sys
import sysconfig
import traceback
from pathlib import Path
from typing import Any

from taskmill.local import console, loader


def survey(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Import the files in `event`, which maps each path to its text, and say what they hold."""
    found: dict[str, Any] = {"handlers": {}, "callables": {}, "error": None}
    before, failed_in = set(sys.modules), []
    for path, text in event.items():
        try:
            module = loader.load_file(Path(path), text.encode("latin-1"))
        except (Exception, SystemExit) as error:
            found["error"] = f"{path} cannot be imported:\n{console.trace(error)}"
            failed_in = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
            failed_in += [error.filename or ""] if isinstance(error, SyntaxError) else []
            break
        found["handlers"][path] = [
            {"name": name, "type": it.type, "identity": id(it)}
            for name, it in loader.handlers_in(module).items()
        ]
        found["callables"][path] = [name for name, it in vars(module).items() if callable(it)]
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    files = (getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - before)
    found["imported"] = [
        it for it in (*files, *failed_in) if isinstance(it, str) and not it.startswith(installed)
    ]
    return found
