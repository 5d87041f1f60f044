"""What saving a schedule and saving a workflow have in common."""

import re
from collections.abc import Collection
from typing import Any

from taskmill import bounds
from taskmill.problems import Invalid


def check_name(kind: str, name: str) -> None:
    if not re.fullmatch(bounds.NAME_PATTERN, name):
        raise Invalid(f'A {kind}\'s name has up to 100 letters, digits, ".", "_" and "-".')


def writable(value: Any, read_only: Collection[str]) -> Any:
    """Without the fields that only replies have, so that a reply can be changed and saved again."""
    for field in read_only if isinstance(value, dict) else ():
        value.pop(field, None)
    return value
