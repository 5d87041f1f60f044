"""`Invoker` on Lambda."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from taskmill.aws.clients import Clients
from taskmill.aws.errors import RequestFailed, request
from taskmill.ports import CallFailure, FunctionFailed, HungUp, NoSuchFunction

_NO_FUNCTION = {
    "ResourceNotFoundException",
    "ValidationException",
    "InvalidParameterValueException",
}


class LambdaInvoker:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients

    def invoke(self, function: str, event: bytes) -> None:
        with addressing("lambda:InvokeFunction", function):
            reply = self._clients.functions.invoke(
                FunctionName=function, InvocationType="Event", Payload=event
            )
            # The connection returns to the pool only once the body, though empty, has been read.
            reply["Payload"].read()

    def call(self, function: str, event: bytes) -> bytes:
        with addressing("lambda:InvokeFunction", function):
            reply = self._clients.waiting_functions.invoke(FunctionName=function, Payload=event)
            answer = reply["Payload"].read()
        # A function that raises, crashes or times out still gets status 200.
        if reply.get("FunctionError"):
            raise FunctionFailed(f"Its function failed: {_cause(answer)}")
        return answer

    def call_briefly(self, function: str, event: bytes, seconds: float) -> bytes | CallFailure:
        try:
            with addressing("lambda:InvokeFunction", function):
                client = self._clients.single_calls(seconds)
                reply = client.invoke(FunctionName=function, Payload=event)
                answer = reply["Payload"].read()
        except RequestFailed as failure:
            raise HungUp(str(failure)) if failure.code == "ReadTimeoutError" else failure from None
        if not reply.get("FunctionError"):
            return answer
        # For a synchronous call, the request's id is the one that the function was given.
        return CallFailure(reply["ResponseMetadata"].get("RequestId"), _parsed(answer))


@contextmanager
def addressing(right: str, function: str) -> Iterator[None]:
    """A request about a function, given by name or ARN and with or without an alias."""
    if not re.fullmatch(r"[\w$:-][\w$:.-]{0,255}", function, re.ASCII):
        raise NoSuchFunction("That is neither the name nor the ARN of a Lambda function.")
    try:
        with request(right, function):
            yield
    except RequestFailed as failure:
        if failure.code in _NO_FUNCTION:
            raise NoSuchFunction(failure.detail or f"{function}: {failure}") from None
        raise


def _parsed(answer: bytes) -> Any:
    """A custom runtime may answer in any form."""
    try:
        return json.loads(answer)
    except ValueError:
        return None


def _cause(answer: bytes) -> str:
    """Without the stack trace."""
    try:
        return "{errorType}: {errorMessage}".format_map(_parsed(answer))
    except (LookupError, TypeError):
        return answer[:800].decode(errors="replace")
