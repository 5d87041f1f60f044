"""Checking an expression where it stands in a document. Raises `Invalid`."""

import re
from collections.abc import Mapping

from taskmill.documents import known_fields
from taskmill.expressions import InvalidExpression, documents
from taskmill.model.flow import Expression
from taskmill.problems import Invalid

_ONLY_IN = {"last": '"repeat" and "undo"', "item": "a batch's input_from"}


def checked(text: str, ordinals: Mapping[str, int], own: str | None) -> Expression:
    """`own` is "last" or "item", if the expression's place has that variable."""
    try:
        named = documents.check(text, variables=("input", "context", *_ONLY_IN), steps=ordinals)
    except InvalidExpression as refusal:
        is_misspelt = str(refusal).startswith("Bad syntax") and re.search(r"==|&&|\|\|", text)
        hint = ' JSONata has "=", "and" and "or".' if is_misspelt else ""
        if text.lstrip().startswith("{%"):
            hint = " Leave out {% and %}, which only a Step Functions definition has."
        raise Invalid(f"{refusal}{hint}") from None
    for variable in sorted(named.variables & _ONLY_IN.keys() - {own}):
        raise Invalid(f"${variable} has a value only in {_ONLY_IN[variable]}.")
    for variable, *names in documents.trails(text):
        if variable == "errors":
            known_fields.check_path("error", names[1:])
        elif variable == "context":
            known_fields.check_path("context", names)
    fields = documents.fields_read(text, "context")
    variables = named.variables - {"context"} | ({"index"} if fields & {None, "index"} else set())
    steps = tuple((name, ordinals[name]) for name in sorted(named.steps | named.errors))
    return Expression(text, steps, tuple(sorted(variables)))
