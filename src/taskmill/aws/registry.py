"""`Registry` on SSM parameters and Lambda."""

from taskmill.aws.clients import Clients
from taskmill.aws.invoker import addressing
from taskmill.aws.parameters import Parameters
from taskmill.ports import Function, FunctionFailed


class SsmRegistry:
    def __init__(self, clients: Clients, stack: str) -> None:
        self._clients = clients
        self._types = Parameters(clients, stack, "types")

    def entries(self) -> dict[str, str]:
        return self._types.every()

    def entry(self, name: str) -> str | None:
        return self._types.get(name)

    def function(self, function: str) -> Function:
        with addressing("lambda:GetFunctionConfiguration", function):
            found = self._clients.functions.get_function_configuration(FunctionName=function)
        # With the version, so that moving an alias counts as a change.
        marks = (found.get("RevisionId"), found.get("Version"), found.get("LastModified"))
        return Function(found["Timeout"], " ".join(mark or "" for mark in marks))

    def call(self, function: str, event: bytes) -> bytes:
        with addressing("lambda:Invoke", function):
            reply = self._clients.waiting_functions.invoke(FunctionName=function, Payload=event)
            answer = reply["Payload"].read()
        # A function that raises, crashes or times out still gets status 200.
        if reply.get("FunctionError"):
            raise FunctionFailed(f"Its function failed: {answer[:800].decode(errors='replace')}")
        return answer
