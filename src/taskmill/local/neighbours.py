"""Keeping apart the modules of one name that lie beside different handler files.

On AWS each function has a folder and a process of its own. Here one worker serves them all.
"""

import functools
import sys
from collections import Counter
from pathlib import Path
from types import ModuleType

_homes: dict[Path, Path] = {}
"""The folder of each handler file so far, and the top of its package. The last is in force."""
_set_aside: dict[Path, dict[str, ModuleType]] = {}
_OWN_PATH = tuple(sys.path)


@functools.cache
def root_of(folder: Path) -> Path:
    """The folder itself, unless it is a package."""
    is_package = folder.name.isidentifier() and (folder / "__init__.py").exists()
    return root_of(folder.parent) if is_package else folder


def enter(folder: Path) -> None:
    """From now on, `import util` means this folder's, if several have one."""
    left = next(reversed(_homes), None)
    if folder == left:
        return
    _homes.pop(folder, None)
    _homes[folder] = root = root_of(folder)
    known = list(dict.fromkeys(it for home in reversed(_homes.items()) for it in home))
    if left is not None:
        contested = _contested(known)
        names = [name for name in list(sys.modules) if name.partition(".")[0] in contested]
        _set_aside[left] = {name: sys.modules.pop(name) for name in names}
    sys.modules.update(_set_aside.pop(folder, {}))
    paths = [str(it) for it in known]
    others = [it for it in sys.path if it in _OWN_PATH or it not in [*paths, str(Path.cwd())]]
    # First, as a Lambda's code folder is, unless it is a package and so may shadow anything.
    first = paths[:1] if root == folder else []
    sys.path[:] = dict.fromkeys([*first, *others, *paths, str(Path.cwd())])


def _contested(folders: list[Path]) -> set[str]:
    """The names that are imported from one of these folders, and that another has too."""
    counts = Counter(name for folder in folders for name in _names_in(folder))
    return {name for name, count in counts.items() if count > 1 and _origin(name) in folders}


@functools.cache
def _names_in(folder: Path) -> set[str]:
    return {path.name.partition(".")[0] for path in folder.iterdir()}


def _origin(name: str) -> Path | None:
    module = sys.modules.get(name)
    place = next(iter(getattr(module, "__path__", ())), getattr(module, "__file__", None))
    return Path(place).parent if place else None
