"""SendTaskSuccess, SendTaskFailure and SendTaskHeartbeat, in Step Functions' own protocol.

The token is the credential, so the request's signature is not checked.
"""

import hashlib
from typing import Any

from taskmill import bounds
from taskmill.api.routes.route import AWS_JSON
from taskmill.api.web import Reply, Request, reply
from taskmill.engine.machines import tokens
from taskmill.engine.work import wake
from taskmill.problems import Problem
from taskmill.stack import spell
from taskmill.store import payloads
from taskmill.values import jsontext

ACTIONS = ("SendTaskSuccess", "SendTaskFailure", "SendTaskHeartbeat")


def post(request: Request, target: str | None) -> Reply:
    try:
        _answer(request, (target or "").removeprefix("AWSStepFunctions."))
    except tokens.Refusal as refusal:
        return reply({"__type": refusal.name, "message": str(refusal)}, 400, None, AWS_JSON)
    return reply({}, 200, None, AWS_JSON)


def _answer(request: Request, action: str) -> None:
    def text(name: str) -> str | None:
        if not isinstance(given := body.get(name), str | None):
            raise tokens.Refusal("ValidationException", f"{name} must be a text.")
        return given

    if action not in ACTIONS:
        message = f"Of Step Functions' API, this stack answers only {', '.join(ACTIONS)}."
        raise tokens.Refusal("UnknownOperationException", message)
    try:
        body: Any = request.json()
    except Problem as refusal:
        raise tokens.Refusal("SerializationException", refusal.detail) from None
    if not isinstance(body, dict):
        raise tokens.Refusal("SerializationException", "The body must be a JSON object.")
    stack, row = request.stack, tokens.find(request.stack, text("taskToken") or "")
    result, error = None, None
    if action == "SendTaskHeartbeat":
        tokens.heartbeat(stack, row)
        return
    if action == "SendTaskFailure":
        error = tokens.error_of(text("error"), text("cause"))
    else:
        try:
            output = jsontext.parse((text("output") or "").encode(errors="replace"), bounds.DEPTH)
        except ValueError as refusal:
            raise tokens.Refusal("InvalidOutput", f"The output is not JSON: {refusal}.") from None
        result = payloads.save(stack, row.job_ref, jsontext.dump(output), payloads.INLINE_RESULT)
    digest = spell(hashlib.sha256(jsontext.dump(body, sort_keys=True)).digest(), 12)
    if written := tokens.answer(stack, row, result, error, f"{action} {digest}"):
        wake.about(stack, written)
