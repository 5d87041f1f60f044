"""botocore's models of AWS's services. Each lookup raises `InvalidInput` for an unknown name."""

import functools
from typing import Any

import botocore.session
from botocore import xform_name
from botocore.exceptions import DataNotFoundError

from taskmill.problems import nearest, quoted
from taskmill.sdk.errors import InvalidInput

from . import casing

OTHER_NAMES = {"sfn": "stepfunctions", "states": "stepfunctions", "eventbridge": "events"}


@functools.cache
def _session() -> botocore.session.Session:
    """Only for its models. It makes no client, so no profile of the machine concerns it."""
    return botocore.session.Session(session_vars={"profile": (None, None, None, None)})


@functools.cache
def services() -> list[str]:
    return list(_session().get_available_services())


@functools.cache
def service_model(name: str) -> Any:
    if name not in services():
        hint = nearest(OTHER_NAMES.get(name.lower(), name), services())
        raise InvalidInput(f"service: there is no {quoted(name)}.{hint}")
    return _session().get_service_model(name)


def operation_model(service: str, action: str) -> Any:
    model = service_model(service)
    for name in model.operation_names:
        if action in (name, xform_name(name)):
            return model.operation_model(name)
    hint = nearest(action, model.operation_names)
    raise InvalidInput(f"action: {service} has no {quoted(action)}.{hint}")


def paginator(service: str, action: str) -> dict[str, Any] | None:
    """How the action's pages follow each other, or None if it has only one."""
    try:
        return dict(_session().get_paginator_model(service).get_paginator(action))
    except (DataNotFoundError, ValueError):
        return None


def native(given: Any) -> Any:
    """A task's input with botocore's names, if it has a `dialect`. Raises `ValueError`."""
    if not isinstance(given, dict) or not given.get("dialect"):
        return given
    service = casing.native_name(str(given.get("service")), services())
    model = service_model(service)
    action = casing.native_name(str(given.get("action")), model.operation_names)
    shape = model.operation_model(action).input_shape
    return given | {
        "service": service,
        "action": action,
        "parameters": casing.parameters(given.get("parameters", {}), shape),
        "paginate": False,
    }
