"""Why a request is refused. The message names the cause and the place."""

import difflib
from collections.abc import Iterable

from taskmill.model.base import clip


class Problem(Exception):
    status: int

    @property
    def detail(self) -> str:
        return clip(str(self), 4000)


class Malformed(Problem):
    status = 400


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


def quoted(text: str) -> str:
    return f'"{clip(text, 800)}"'


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests what was meant, or nothing."""
    matches = difflib.get_close_matches(name[:200], list(known), n=1, cutoff=0.5)
    return f" Did you mean {quoted(matches[0])}?" if matches else ""
