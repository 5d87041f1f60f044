"""Expressions in Step Functions definitions: AWS's functions, and names that may be undefined."""

from collections.abc import Mapping
from random import Random
from typing import Any

from taskmill.expressions import functions, patterns, values
from taskmill.expressions.bindings import Bindings
from taskmill.expressions.budget import STEPS, Sizes
from taskmill.expressions.errors import ExpressionFailed
from taskmill.expressions.evaluator import Evaluator
from taskmill.expressions.extras import HASHES, digest, new_uuid
from taskmill.expressions.library import Utils, running
from taskmill.expressions.names import Read, parsed
from taskmill.expressions.native import Native, signature


def _partition(members: list[Any], size: float | None) -> Any:
    if size is not None and size < 0:
        raise ExpressionFailed("The size given to $partition cannot be negative.")
    step = len(members) if size is None else int(size)
    if not step or not members:
        return None
    running().budget.spend(len(members) / step)
    return [members[at : at + step] for at in range(0, len(members), step)]


def _range(first: float, last: float | None, step: float | None) -> Any:
    if last is None or step is None or not int(step):
        return None
    numbers = range(int(first), int(last) + (1 if step > 0 else -1), int(step))
    running().budget.spend(len(numbers) * (1 + int(abs(first) + abs(last)).bit_length() // 64) / 2)
    return Utils.create_sequence_from_iter(numbers)


def _hash(text: str, algorithm: str) -> str:
    if algorithm not in HASHES:
        raise ExpressionFailed(f"The algorithm of $hash must be one of {', '.join(HASHES)}.")
    return digest(text.encode(), algorithm)


def _random(seed: float | None) -> float:
    chance: Random = running().chance if seed is None else Random(seed)
    return chance.random()


def _shuffle(members: list[Any]) -> Any:
    return running().chance.sample(members, len(members))


def _parse(text: str) -> Any:
    running().budget.spend(len(text) / 8)
    return values.parsed(text)


_FUNCTIONS = functions.STANDARD | {
    "hash": Native(_hash, signature("<s-s:s>", "hash")),
    "parse": Native(_parse, signature("<s-:j>", "parse")),
    "partition": Native(_partition, signature("<an?:a>", "partition")),
    "random": Native(_random, signature("<n?:n>", "random"), total=True),
    "range": Native(_range, signature("<nnn?:a>", "range")),
    "shuffle": Native(_shuffle, signature("<a:a>", "shuffle")),
    "uuid": Native(lambda: new_uuid(running().chance), signature("<:s>", "uuid"), total=True),
}


def check(text: str) -> tuple[Read, ...]:
    """What the expression reads. As on AWS, an unknown name is no reason to refuse it."""
    return parsed(text).reads


class Variables:
    """What the expressions of one state read. Each value is made ready once, when first reached."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        sizes: Sizes = {}
        self._spent = 0.0
        self._context = Bindings({}, values.inward, sizes)
        self._states = Bindings({}, values.inward, sizes)
        self._bindings = Bindings({**variables, "states": self._states}, values.inward, sizes)

    def evaluate(self, text: str, states: Mapping[str, Any], *, now: int, chance: Random) -> Any:
        """Raises `ExpressionFailed`, also for a value that is undefined."""
        self._context.sources = states["context"]
        self._states.sources = {**states, "context": self._context}
        # Known sizes spare a Map from measuring its input for each item, but they hold on to
        # every value that was made or read, so they are dropped now and then.
        if self._spent > STEPS:
            self._bindings.sizes.clear()
            self._spent = 0
        evaluator = Evaluator(self._bindings, _FUNCTIONS, now, strict=False, chance=chance)
        result = evaluator.run(parsed(text).tree)
        self._spent += max(STEPS - evaluator.budget.left, STEPS / 32)
        return result


def whole_match(pattern: str, text: str) -> bool:
    """For JSONPath's `=~`, which must not backtrack either. Raises `InvalidExpression`."""
    regex = patterns.compiled(pattern)
    if len(text) * regex.programsize > patterns.WORK:
        raise ExpressionFailed("The pattern is too large for so long a text.")
    return regex.fullmatch(text) is not None
