"""The library's evaluator, with our bounds, our clock and exact operators."""

import operator
from collections.abc import Mapping
from random import Random
from typing import Any

from taskmill.bounds import clip
from taskmill.expressions import budget, functions, numbers, syntax, values
from taskmill.expressions.bindings import Bindings, LoaderFailed
from taskmill.expressions.errors import Absent, Blank, ExpressionFailed, GaveNothing
from taskmill.expressions.library import NULL, JException, Jsonata, Utils
from taskmill.expressions.native import Native, signature
from taskmill.problems import nearest
from taskmill.values.equality import is_number, same

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MAKE_NOTHING = {"variable", "name", "string", "number", "value"}
_TRANSFORM = signature("<(oa):o>", "transform")
_CLOSURE_STEPS = 16
"""A function that is kept holds about 2 KB."""


class Evaluator(Jsonata):  # type: ignore[misc]
    """One evaluation. If `strict`, every name that is reached must exist."""

    def __init__(
        self,
        bindings: Bindings,
        built_in: Mapping[str, Any],
        now: int,
        *,
        strict: bool,
        chance: Random | None = None,
        steps: float = budget.STEPS,
    ) -> None:
        # The library's constructor would parse a text, and start its own clock.
        self.bindings, self.built_in, self.strict, self.chance = bindings, built_in, strict, chance
        self.timestamp, self.parser = now, syntax.local.parser
        self.input = self.environment = None
        self.budget = budget.Budget(bindings.sizes, steps)
        self.depth, self.optional = 0, False

    def run(self, tree: Any) -> Any:
        budget.Litter.collect()
        steps = self.budget.left
        outer = vars(Jsonata.CURRENT).copy()
        Jsonata.CURRENT.jsonata = self
        longest = Utils.set_max_sequence_length(budget.VALUE_BYTES // 2)
        try:
            result = self.eval(tree, None, Jsonata.Frame(None))
            if result is None:
                raise GaveNothing("It gives nothing.")
            return values.outward(result)
        except LoaderFailed as failed:
            raise failed.error from failed.error.__cause__
        except (ExpressionFailed, MemoryError):
            raise
        except RecursionError:
            raise ExpressionFailed("It calls or nests too deeply.") from None
        except JException as error:
            if error.error in ("D2014", "D2015"):
                budget.require_size(budget.VALUE_BYTES + 1)
            raise ExpressionFailed(clip(f"{error.error}: {error}", 1000)) from None
        except Exception as error:
            # The library leaves many wrong arguments for Python to find.
            raise ExpressionFailed(clip(f"A value does not fit its use: {error}", 1000)) from None
        finally:
            budget.Litter.steps += steps - self.budget.left
            Utils.set_max_sequence_length(longest)
            vars(Jsonata.CURRENT).clear()
            vars(Jsonata.CURRENT).update(outer)

    def eval(self, node: Any, focus: Any, frame: Any) -> Any:
        self.budget.spend(1)
        self.depth += 1
        if self.depth > budget.NESTED_CALLS:
            raise RecursionError
        result = self._eval(node, focus, frame)
        self.depth -= 1
        # `$lookup` reads this, which its last argument has just set.
        self.optional = getattr(node, "optional", False)
        if isinstance(result, list | dict) and (node.type not in _MAKE_NOTHING or node.group):
            self.budget.made(result)
        return result

    def apply_inner(self, function: Any, arguments: Any, focus: Any, frame: Any) -> Any:
        # The library would print the value, which may be a payload, to the log.
        if not self.is_function_like(function):
            raise ExpressionFailed("T1006: It calls something that is not a function.")
        return super().apply_inner(function, arguments, focus, frame)

    def evaluate_variable(self, node: Any, focus: Any, frame: Any) -> Any:
        name = node.value
        if not name:
            return focus
        while frame is not None:
            if name in frame.bindings:
                return frame.bindings[name]
            frame = frame.parent
        if name not in self.bindings.sources:
            if self.strict and name not in self.built_in and not node.optional:
                raise ExpressionFailed(f"${name} has no value here.")
            return self.built_in.get(name)
        return self._load(self.bindings, name, node.optional, node.by_member)

    def _load(self, bindings: Bindings, name: str, optional: bool, by_member: bool) -> Any:
        try:
            value = bindings.get(name)
            return value.whole() if isinstance(value, Bindings) and not by_member else value
        except LoaderFailed as failed:
            if optional and isinstance(failed.error, Absent):
                return None
            if isinstance(failed.error, Blank):
                return dict.fromkeys(failed.error.fields, NULL) if by_member else NULL
            raise

    def evaluate_name(self, node: Any, focus: Any, frame: Any) -> Any:
        if isinstance(focus, Bindings) and node.value in focus.sources:
            return self._load(focus, node.value, node.optional, node.by_member)
        return self.member(focus, node.value, node.optional)

    def member(self, value: Any, name: str, optional: bool) -> Any:
        if isinstance(value, dict) and name in value:
            return value[name]
        if isinstance(value, list):
            self.budget.spend(len(value) / 2)
            found = Utils.create_sequence()
            for it in (self.member(it, name, optional) for it in value):
                if it is not None:
                    found.extend(it if isinstance(it, list) else [it])
            return found
        if value is None or optional or not self.strict:
            return None
        hint = nearest(name, list(value)[:1000]) if isinstance(value, dict) else ""
        raise ExpressionFailed(f'There is no field "{clip(str(name), 200)}".{hint}')

    def evaluate_step(self, node: Any, focus: Any, frame: Any, last: bool) -> Any:
        found = super().evaluate_step(node, focus, frame, last)
        if Utils.is_sequence(found):
            self.budget.spend(len(found) // budget.MEMBERS_A_STEP)
        return found

    def evaluate_tuple_step(self, node: Any, focus: Any, tuples: Any, frame: Any) -> Any:
        # The library makes an object for each member that it finds here, and counts none of them.
        longest = Utils.set_max_sequence_length(max(1, int(self.budget.left) // 3))
        try:
            found = super().evaluate_tuple_step(node, focus, tuples, frame)
        finally:
            Utils.set_max_sequence_length(longest)
        self.budget.spend(2 * len(found))
        return found

    def evaluate_wildcard(self, node: Any, focus: Any) -> Any:
        members = list(focus.values()) if isinstance(focus, dict) else focus
        flat = self.flatten(members, None) if isinstance(members, list) else []
        self.budget.spend(len(flat) / 4)
        return Utils.create_sequence_from_iter(flat)

    def evaluate_descendants(self, node: Any, focus: Any) -> Any:
        self.budget.walked(focus)
        return super().evaluate_descendants(node, focus)

    def evaluate_group_expression(self, node: Any, focus: Any, frame: Any) -> Any:
        # The library adds a member to an empty list, which may be part of a binding.
        return super().evaluate_group_expression(node, None if focus == [] else focus, frame)

    def evaluate_lambda(self, node: Any, focus: Any, frame: Any) -> Any:
        self.budget.spend(2 if node.thunk else _CLOSURE_STEPS)
        return super().evaluate_lambda(node, focus, frame)

    def evaluate_partial_application(self, node: Any, focus: Any, frame: Any) -> Any:
        self.budget.spend(4 * _CLOSURE_STEPS)
        return super().evaluate_partial_application(node, focus, frame)

    def evaluate_transform_expression(self, node: Any, focus: Any, frame: Any) -> Any:
        def transform(value: Any) -> Any:
            copy = functions.clone(value)
            found = self.eval(node.pattern, copy, frame)
            for it in found if isinstance(found, list) else [] if found is None else [found]:
                # The update is copied too, or it could put an object inside itself.
                update = functions.clone(self.eval(node.update, it, frame))
                gone = node.delete and self.eval(node.delete, it, frame)
                gone = [] if gone is None else gone if isinstance(gone, list) else [gone]
                if not isinstance(update, dict | None) or not Utils.is_array_of_strings(gone):
                    raise ExpressionFailed("A transform takes an object, and names to delete.")
                if isinstance(it, dict):
                    it.update(update or {})
                    for name in gone:
                        it.pop(name, None)
            # The sizes known for the copy's parts are stale, and a new copy has none.
            return functions.clone(copy)

        self.budget.spend(_CLOSURE_STEPS)
        return Native(transform, _TRANSFORM)

    def evaluate_unary(self, node: Any, focus: Any, frame: Any) -> Any:
        if node.value != "-":
            return super().evaluate_unary(node, focus, frame)
        return self.evaluate_numeric_expression(0, self.eval(node.expression, focus, frame), "-")

    def evaluate_binary(self, node: Any, focus: Any, frame: Any) -> Any:
        sign = node.value
        if sign not in ("and", "or", "??", "?:"):
            return super().evaluate_binary(node, focus, frame)
        left = self.eval(node.lhs, focus, frame)
        if sign == "??":
            return self.eval(node.rhs, focus, frame) if left is None else left
        if sign == "?:":
            return left if self.boolize(left) else self.eval(node.rhs, focus, frame)
        # The library's `and` and `or` would replace any exception of ours with its own.
        if self.boolize(left) == (sign == "or"):
            return sign == "or"
        return self.boolize(self.eval(node.rhs, focus, frame))

    def evaluate_numeric_expression(self, left: Any, right: Any, sign: str) -> Any:
        if is_number(left) and is_number(right):
            return numbers.calculate(left, sign, right)
        if all(it is None or is_number(it) for it in (left, right)):
            return None
        raise ExpressionFailed(f"Both sides of {sign} must be numbers.")

    def evaluate_equality_expression(self, left: Any, right: Any, sign: str) -> bool:
        if left is None or right is None:
            return False
        if isinstance(right, str | list | dict) and right:
            self.budget.walked(right)
        return same(left, right) == (sign == "=")

    def evaluate_comparison_expression(self, left: Any, right: Any, sign: str) -> Any:
        if is_number(left) and is_number(right):
            return _ORDERS[sign](left, right)
        return super().evaluate_comparison_expression(left, right, sign)

    def evaluate_includes_expression(self, left: Any, right: Any) -> bool:
        members = right if isinstance(right, list) else [right]
        self.budget.spend(len(members) // 64)
        return left is not None and any(it == left and same(left, it) for it in members)

    def evaluate_string_concat(self, left: Any, right: Any) -> str:
        for side in (left, right):
            if isinstance(side, list | dict):
                self.budget.walked(side)
        text = "".join(values.to_text(it) for it in (left, right) if it is not None)
        self.budget.made(text)
        return text

    def evaluate_range_expression(self, left: Any, right: Any) -> Any:
        # The library's range is a list that Python's own functions see as empty.
        lazy = super().evaluate_range_expression(left, right)
        if lazy is None:
            return None
        self.budget.spend(len(lazy) * (1 + max(abs(left), abs(right)).bit_length() // 64) / 2)
        return list(range(left, right + 1))
