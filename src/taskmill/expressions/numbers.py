"""Arithmetic that keeps an integer beyond 2^53 exactly, or fails. The library would round it."""

import math
import operator
import re
import sys
from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Any

from taskmill.expressions.errors import ExpressionFailed

Number = int | float
SAFE = 2**53
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?")
_BASED = re.compile(r"0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+")


def is_big(value: Any) -> bool:
    return type(value) is int and abs(value) > SAFE


def inexact() -> ExpressionFailed:
    return ExpressionFailed("An integer beyond 2^53 cannot be kept exactly here.")


def tidy(number: Number) -> Number:
    """A whole double becomes an integer, unless it is so large that it may have been rounded."""
    if not abs(number) <= sys.float_info.max:
        raise ExpressionFailed("A number is out of range.")
    whole = isinstance(number, float) and number.is_integer() and abs(number) < SAFE
    return int(number) if whole else number


def _remainder(left: Any, right: Any) -> Any:
    rest = abs(left) % abs(right)
    return -rest if left < 0 else rest


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
}


def calculate(left: Number, sign: str, right: Number) -> Number:
    if right == 0 and sign in "/%":
        raise ExpressionFailed("It divides by zero.")
    if not (is_big(left) or is_big(right)):
        return tidy(OPERATORS[sign](left, right))
    exact: Fraction = OPERATORS[sign](Fraction(str(left)), Fraction(str(right)))
    if exact.denominator == 1:
        return tidy(exact.numerator)
    if float(exact).is_integer():
        raise inexact()
    return float(exact)


def total(numbers: list[Number]) -> Number:
    result: Number = 0
    for number in numbers:
        result = calculate(result, "+", number)
    return result


def average(numbers: list[Number]) -> Number | None:
    return calculate(total(numbers), "/", len(numbers)) if numbers else None


def power(base: Number, exponent: Number) -> Number:
    if isinstance(base, int) and isinstance(exponent, int) and 0 <= exponent <= 1024:
        return tidy(base**exponent)
    if is_big(base):
        raise inexact()
    return math.pow(base, exponent)


def rounded(number: Number, places: Number | None) -> Number:
    unit = Decimal(1).scaleb(-max(-400, min(400, int(places or 0))))
    result = Decimal(str(number)).quantize(unit, ROUND_HALF_EVEN, Context(prec=1000))
    return int(result) if isinstance(number, int) else float(result)


def from_text(text: str) -> Number:
    if len(text) <= 1100 and _BASED.fullmatch(text):
        return tidy(int(text, 0))
    if len(text) > 1100 or not _DECIMAL.fullmatch(text):
        raise ExpressionFailed("A text that is not a number cannot be made one.")
    exact = Decimal(text)
    whole = exact == exact.to_integral_value() and ("e" not in text.lower() or abs(exact) < 1e21)
    return tidy(int(exact) if whole else float(text))


def cast(value: Any) -> Number:
    return from_text(value) if isinstance(value, str) else value + 0


def to_text(number: Number) -> str:
    """As JSONata writes it: fractions have 15 significant digits, in JavaScript's notation."""
    if isinstance(number, int):
        return str(number)
    digits = Decimal(repr(number) if number.is_integer() else f"{number:.15g}").normalize()
    return f"{digits:f}" if -7 < digits.adjusted() < 21 else f"{digits:e}"
