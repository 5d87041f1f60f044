"""Why a request is refused. The message names the cause and the place."""

import difflib
import re
from collections.abc import Collection, Iterable

from taskmill.bounds import clip

MISFIT = "it does not fit"


class Problem(Exception):
    status: int

    @property
    def detail(self) -> str:
        return clip(str(self), 4000)

    @property
    def loggable(self) -> str:
        """Without how a value misfits its type, as that quotes the value."""
        return re.sub(rf'(?s)({MISFIT} \w+ "[^"]*").*', r"\1.", self.detail)


class Malformed(Problem):
    status = 400


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class Changed(Problem):
    status = 412


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


def quoted(text: str) -> str:
    return f'"{clip(text, 800)}"'


def placed(place: str, refusal: Exception | str) -> str:
    """A whole sentence, whether or not the refusal was one."""
    message = str(refusal)
    return f"{place}: {message}{'' if message[-1] in '.?' else '.'}"


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests what was meant, or nothing: a wrong hint is worse than none.

    It suggests a name that was mistyped, or the only one of which `name` is a part. That two names
    share a word, as `batch_size` and `batch_concurrency` do, says nothing of what was meant.
    """
    typed = _words(name[:200])
    words = {it: _words(it) for it in known}
    by_letters = {"".join(parts): it for it, parts in words.items()}
    close = difflib.get_close_matches("".join(typed), by_letters, n=5, cutoff=0.6)
    for meant in (by_letters[letters] for letters in close):
        if _mistyped(typed, words[meant]):
            return _suggest([meant])
    longer = [it for it, parts in words.items() if typed and set(typed) < set(parts)]
    return _suggest(longer) if len(longer) == 1 else ""


_CALLED_ELSEWHERE = {
    "after": "depends_on depends dependencies needs requires upstream",
    "batch_concurrency": "concurrency parallelism",
    "chunk_size": "batch_size",
    "cron": "schedule expression schedule_expression",
    "delay_seconds": "countdown",
    "equals": "eq is",
    "form": "body data",
    "gte": "ge",
    "if": "condition",
    "input": "args arguments kwargs params parameters payload data",
    "json": "body data payload",
    "labels": "tags",
    "lte": "le",
    "max_attempts": "retries max_retries tries max_tries",
    "max_concurrency": "concurrency",
    "no_retry_on": "non_retryable_error_types dont_autoretry_for",
    "rate_per_second": "rate_limit",
    "run_at": "eta start_at",
    "steps": "tasks",
    "text": "body data",
    "timeout_seconds": "time_limit",
    "timezone": "tz zone",
    "url": "uri",
}
"""Our fields, and what other schedulers and HTTP clients call them."""


def nearest_field(name: str, fields: Collection[str]) -> str:
    """As `nearest`, for the field of a document, which may have been given another tool's name."""
    spelt = "_".join(_words(name[:200]))
    meant = [
        it for it, names in _CALLED_ELSEWHERE.items() if it in fields and spelt in names.split()
    ]
    return _suggest(meant) or nearest(name, fields)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _mistyped(typed: list[str], meant: list[str]) -> bool:
    def alike(one: str, other: str, least: float) -> bool:
        similarity = difflib.SequenceMatcher(None, one, other).ratio()
        return similarity >= least or sorted(one) == sorted(other)

    if len(typed) != len(meant):
        return alike("".join(typed), "".join(meant), 0.92)
    return all(alike(one, other, 0.75) for one, other in zip(typed, meant, strict=True))


def _suggest(names: list[str]) -> str:
    return f" Did you mean {' or '.join(map(quoted, names))}?" if names else ""
