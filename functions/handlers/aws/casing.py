"""Step Functions' names for what botocore's models name.

Step Functions writes every member in PascalCase, and never touches the keys of a map. Its
`aws-sdk:` integrations also follow the Java SDK, where `DBInstances` is `DbInstances`.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from taskmill.problems import nearest, quoted

Dialect = Literal["sdk", "optimized"]

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_LEADING_CAPITALS = re.compile(r"[A-Z]+(?![a-z])")
_RESERVED_IN_JAVA = {"NULL": "Nul"}
_OPTIMIZED_PREFIXES = {"SFN": "StepFunctions", "Bedrock Runtime": "Bedrock"}
_UNMODELLED = {
    "Athena": "AmazonAthena",
    "Batch": "AWSBatch",
    "CodeBuild": "AWSCodeBuild",
    "DynamoDB": "AmazonDynamoDB",
    "ECS": "AmazonECS",
    "EventBridge": "AmazonEventBridge",
    "Glue": "AWSGlue",
    "Lambda": "AWSLambda",
    "SFN": "AWSStepFunctions",
    "SNS": "AmazonSNS",
    "SQS": "AmazonSQS",
    "SageMaker": "AmazonSageMaker",
}
"""What an optimized integration calls an error that the service's model does not list."""


def native_name(name: str, known: Iterable[str]) -> str:
    """botocore's name for a service or an action. Raises `ValueError` if there is none."""
    by_letters = {it.replace("-", "").lower(): it for it in known}
    if found := by_letters.get(name.replace("-", "").lower()):
        return found
    raise ValueError(f"AWS has no {quoted(name)}.{nearest(name, by_letters.values())}")


def _member_name(name: str, dialect: Dialect) -> str:
    if dialect == "sdk" and (capitals := _LEADING_CAPITALS.match(name)):
        return _RESERVED_IN_JAVA.get(name) or capitals[0].capitalize() + name[capitals.end() :]
    return name[0].upper() + name[1:]


def parameters(value: Any, shape: Any) -> Any:
    """With botocore's names. What does not fit the shape is left for botocore to refuse."""
    kind = shape and shape.type_name
    if kind == "structure" and isinstance(value, dict) and not shape.is_document_type:
        names = {_member_name(it, "sdk").lower(): it for it in shape.members}
        names |= {it.lower(): it for it in shape.members}
        native = {
            key: key if key in shape.members else names.get(key.lower(), key) for key in value
        }
        return {it: parameters(value[key], shape.members.get(it)) for key, it in native.items()}
    if kind == "list" and isinstance(value, list):
        return [parameters(it, shape.member) for it in value]
    if kind == "map" and isinstance(value, dict):
        return {key: parameters(it, shape.value) for key, it in value.items()}
    return value


def result(value: Any, shape: Any, dialect: Dialect) -> Any:
    """A reply that has been made JSON, with Step Functions' names and times."""
    kind = shape and shape.type_name
    if kind == "structure" and isinstance(value, dict) and not shape.is_document_type:
        return {
            _member_name(key, dialect): result(it, shape.members.get(key), dialect)
            for key, it in value.items()
        }
    if kind == "list" and isinstance(value, list):
        return [result(it, shape.member, dialect) for it in value]
    if kind == "map" and isinstance(value, dict):
        return {key: result(it, shape.value, dialect) for key, it in value.items()}
    if kind == "timestamp" and dialect == "optimized":
        return round(datetime.fromisoformat(value).timestamp() * 1000)
    return value.replace("+00:00", "Z") if kind == "timestamp" else value


def error_name(code: str | None, service_model: Any, dialect: Dialect) -> str:
    """Such as `S3.NoSuchKeyException`. `code` is None if the call got no reply."""
    service = str(service_model.service_id)
    if dialect == "sdk":
        prefix = unmodelled = "".join(it.capitalize() for it in _WORD.findall(service))
    else:
        prefix = _OPTIMIZED_PREFIXES.get(service, service.replace(" ", ""))
        unmodelled = _UNMODELLED.get(service, prefix)
    if code is None:
        return f"{prefix}.SdkClientException"
    shapes = (it for it in service_model.error_shapes if code in (it.error_code, it.name))
    name = next((it.name for it in shapes), unmodelled)
    return f"{prefix}.{name.removesuffix('Fault').removesuffix('Exception')}Exception"
