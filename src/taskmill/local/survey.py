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
    before = set(sys.modules)
    files: list[object] = []
    for path, text in event.items():
        try:
            module = loader.load_file(Path(path), text.encode("latin-1"))
        except (Exception, SystemExit) as error:
            found["error"] = f"{path} cannot be imported:\n{console.trace(error)}"
            files += [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
            files += [error.filename] if isinstance(error, SyntaxError) else []
            break
        finally:
            # After each file, as the next may take the place of a module of this one.
            files += [
                getattr(sys.modules[it], "__file__", None) for it in sys.modules.keys() - before
            ]
        found["handlers"][path] = [
            {"name": name, "type": it.type, "identity": id(it)}
            for name, it in loader.handlers_in(module).items()
        ]
        found["callables"][path] = [name for name, it in vars(module).items() if callable(it)]
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    found["imported"] = [
        it for it in dict.fromkeys(files) if isinstance(it, str) and not it.startswith(installed)
    ]
    return found
