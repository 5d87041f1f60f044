"""Short ways to write JSON Schema."""

from typing import Any

Schema = dict[str, Any]

REF_TEMPLATE = "#/components/schemas/{model}"

TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
COUNT: Schema = {"type": "integer", "minimum": 0}
NUMBER: Schema = {"type": "number", "minimum": 0}
TIME: Schema = {"type": "string", "format": "date-time"}


def ref(name: str) -> Schema:
    return {"$ref": REF_TEMPLATE.format(model=name)}


def about(description: str, schema: Schema | None = None) -> Schema:
    """Without a `schema`, any JSON value."""
    return (schema or {}) | {"description": description}


def maybe(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def open_choice(*values: str) -> Schema:
    """Not an enum: a generated client must accept the values that later versions add."""
    return {"type": "string", "examples": list(values)}


def many(schema: Schema) -> Schema:
    return {"type": "array", "items": schema}


def record(always: Schema, sometimes: Schema | None = None) -> Schema:
    return {"type": "object", "properties": always | (sometimes or {}), "required": list(always)}
