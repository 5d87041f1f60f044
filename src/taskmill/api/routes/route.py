"""What a route declares, and the parts that several subjects share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from taskmill import bounds
from taskmill.api import parameters, replies
from taskmill.api.parameters import Parameter
from taskmill.model.api_keys import Scope


class Returns(NamedTuple):
    description: str
    type: Any = None
    """None for a reply with no body."""
    media_types: Sequence[str] = ()
    """The body's media type, if it is not JSON."""


class Body(NamedTuple):
    document: str
    """Its name in `taskmill.documents`, which is too slow to import for a read."""
    example: Any
    required: bool = True


class Route(NamedTuple):
    line: str
    """The method and the path."""
    scope: Scope | None
    """The lowest scope that a key must have. With None, the route needs no key."""
    function: str
    """Its place in functions/. It gets the `Request`, and each parameter as a keyword."""
    operation_id: str
    summary: str
    returns: Mapping[int, Returns]
    """By status, without the refusals that all routes of its kind share."""
    parameters: Sequence[Parameter] = ()
    body: Body | None = None
    strict: bool = False
    """Refuse an unknown or empty query parameter, where passing over it would do harm."""
    changes_stack: bool = False
    """It changes what all namespaces share, so a namespace's key may not use it."""

    @property
    def is_list(self) -> bool:
        """A list refuses an unknown parameter: a misspelt filter would return everything."""
        return self.operation_id.startswith("list")

    @property
    def method(self) -> str:
        return self.line.split()[0]

    @property
    def path(self) -> str:
        return self.line.split()[1]

    @property
    def role(self) -> str:
        return self.function.partition(".")[0]


JOB = parameters.path("id", "The job's id.")
TASK = parameters.path("id", "The task's id.")
ONLY_NAMESPACE = parameters.namespace("Only those of this namespace.")
VERSION = parameters.path("name", "NAME, or NAME@VERSION.", pattern=bounds.WORKFLOW_PATTERN)
AWS_JSON = "application/x-amz-json-1.0"
ECHO = {"type": "echo", "input": {"hello": "world"}}
MENDED = parameters.either("mended", "Only those that a retry has made good, or only the others.")
BARE = {
    200: Returns("The value itself.", Any),
    307: Returns("Over 4 MB: fetch it from `Location`, without the key.", replies.Link),
}
