"""From a task's input to a call that its service's model allows."""

import base64
import binascii
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from botocore.validate import ParamValidator
from pydantic import ValidationError

from taskmill import Task, bounds
from taskmill.problems import nearest, quoted
from taskmill.sdk.errors import InvalidInput
from taskmill.values import jsontext
from taskmill.values.slices import place

from . import models
from .jobs import JOBS, Job
from .request import Request

READS = re.compile(
    r"(Batch|Admin)?(Get|List|Describe|Head|Query|Scan|Search|Lookup|Filter)(?![a-z])"
)
LIMITS = {"MaxResults", "maxResults", "MaxItems", "maxItems", "MaxRecords", "Limit", "limit"}
SAMPLE_URL, SAMPLE_KEY = "https://example.com/v1/callbacks/token", "a" * 32


@dataclass(frozen=True)
class Operation:
    request: Request
    model: Any
    parameters: dict[str, Any]
    """As botocore takes them."""
    has_token: bool

    @property
    def only_reads(self) -> bool:
        return bool(READS.match(self.model.name)) or self.model.http["method"] in ("GET", "HEAD")

    @property
    def is_repeatable(self) -> bool:
        """Whether making the call twice is as good as making it once."""
        return self.has_token or self.only_reads

    @property
    def job(self) -> Job | None:
        """The kind of job that the call starts, if the task is to wait for it or its callback."""
        job = JOBS.get((self.request.service, self.model.name))
        is_one = self.parameters.get("count", 1) == 1
        return job if is_one and (self.request.wait or self.request.callback_at) else None

    @property
    def pages(self) -> dict[str, Any] | None:
        """How to get and merge every page. None if one is all that there is, or that is wanted."""
        if (config := models.paginator(self.request.service, self.model.name)) is None:
            return None
        tokens = config["input_token"]
        own = {*LIMITS, config.get("limit_key"), *([tokens] if isinstance(tokens, str) else tokens)}
        return config if self.request.paginate and own.isdisjoint(self.parameters) else None


def of_task(task: Task[Request]) -> Operation:
    url = task.callback_url if task.input.callback_at else ""
    return _operation(task.input, task.idempotency_key, url)


def refusal(input: Any, is_whole: bool) -> str | None:
    """Of an input that is still to be added to, only the names are judged."""
    try:
        input = models.native(input)
    except ValueError as unknown:
        return str(unknown)
    try:
        if is_whole:
            _operation(Request.model_validate(input), SAMPLE_KEY, SAMPLE_URL)
        elif isinstance(input, dict) and isinstance(service := input.get("service"), str):
            models.service_model(service)
            if isinstance(action := input.get("action"), str):
                shape = models.operation_model(service, action).input_shape
                _converted(shape, input.get("parameters"), "parameters")
    except InvalidInput as refused:
        return str(refused)
    except ValidationError:
        pass  # The type's schema has judged the input's own fields.
    return None


def _operation(request: Request, key: str, callback_url: str) -> Operation:
    model = models.operation_model(request.service, request.action)
    given = jsontext.dump(request.parameters)
    for field, text in (("key_at", key), ("callback_at", callback_url)):
        if (pointer := getattr(request, field)) is not None:
            try:
                given = place(given, {pointer: jsontext.dump(text)})
            except ValueError as error:
                raise InvalidInput(f"{field}: {error}") from None
    parameters = _converted(model.input_shape, jsontext.read(given), "parameters")
    if model.input_shape is not None:
        tokens = {name: _token(model, name, key) for name in model.idempotent_members}
        report = ParamValidator().validate(tokens | parameters, model.input_shape)
        if report.has_errors():
            raise InvalidInput(f"parameters: {report.generate_report()}")
        # Each attempt has its own callback URL, and a service refuses a token whose call changed.
        # An awaited job gets a token for each time that it is started.
        if not (request.callback_at or request.wait):
            parameters = tokens | parameters
    has_token = bool(request.key_at or (model.idempotent_members and not request.callback_at))
    operation = Operation(request, model, parameters, has_token)
    if request.wait:
        _check_wait(operation)
    return operation


def _check_wait(operation: Operation) -> None:
    if operation.request.callback_at:
        raise InvalidInput("wait: a task waits for its job or for a callback, and not for both.")
    if (operation.request.service, operation.model.name) not in JOBS:
        known = ", ".join(" ".join(it) for it in JOBS)
        raise InvalidInput(f"wait: only these calls can be waited for: {known}.")
    if operation.job is None:
        raise InvalidInput("wait: a task waits for one job. Leave count out, and give items.")


def _token(model: Any, name: str, key: str) -> str:
    """Some services take only a UUID, which is what botocore would fill in."""
    rules = model.input_shape.members[name].metadata
    if rules.get("min", 0) <= len(key) and "-" not in re.sub(
        r"\[.*?\]", "", rules.get("pattern", "")
    ):
        return key
    return str(uuid.UUID(bytes=base64.b32decode(key.upper())[:16], version=4))


def _converted(shape: Any, value: Any, path: str) -> Any:
    """JSON as botocore takes it. What has the wrong type stays, for the validator to name."""
    match shape.type_name if shape else "structure", value:
        case "structure", dict() if not (shape and shape.is_document_type):
            members = shape.members if shape else {}
            for name in value.keys() - members.keys():
                raise InvalidInput(f"{path}: there is no {quoted(name)}.{nearest(name, members)}")
            given = ((name, it) for name, it in value.items() if it is not None)
            return {name: _converted(members[name], it, f"{path}.{name}") for name, it in given}
        case "list", list():
            return [_converted(shape.member, it, f"{path}.{at}") for at, it in enumerate(value)]
        case "map", dict():
            return {key: _converted(shape.value, it, f"{path}.{key}") for key, it in value.items()}
        case "string", {"Bucket": bucket, "Key": key} if shape.name == "CopySource":
            version = f"?versionId={value['VersionId']}" if "VersionId" in value else ""
            return f"{bucket}/{key}{version}"
        case "string", _ if not (isinstance(value, str) or shape.serialization.get("jsonvalue")):
            return jsontext.dump(value).decode()
        case "blob", _:
            return _bytes(value, is_json=path == "parameters.Payload")
    return value


def _bytes(value: Any, *, is_json: bool) -> bytes:
    """A function's payload must be JSON, so text that is not JSON already is sent as a string."""
    match value:
        case str() if not is_json:
            return value.encode()
        case str():
            with suppress(ValueError):
                jsontext.parse(value, bounds.DEPTH)
                return value.encode()
        case {"base64": str(text)} if len(value) == 1 and not is_json:
            with suppress(binascii.Error):
                return base64.b64decode(text, validate=True)
    return jsontext.dump(value)
