"""Why a definition is refused, and why a state fails."""

from taskmill.problems import Invalid, quoted
from taskmill.states.effects import Failed

ALL = "States.ALL"
TASK_FAILED = "States.TaskFailed"
TIMEOUT = "States.Timeout"
HEARTBEAT_TIMEOUT = "States.HeartbeatTimeout"
RUNTIME = "States.Runtime"
QUERY = "States.QueryEvaluationError"
DATA_LIMIT = "States.DataLimitExceeded"


class Refused(Exception):
    """One reason to refuse a part of a definition. Whoever reads the state adds its name."""


class InvalidMachine(Invalid):
    def __init__(self, problems: list[tuple[str | None, str]]) -> None:
        self.problems = problems
        """Each state, or None for the definition as a whole, with its reason."""
        places = (f"State {quoted(it)}: " if it is not None else "" for it, _ in problems)
        reasons = (place + reason for place, (_, reason) in zip(places, problems, strict=True))
        super().__init__(" ".join(reasons))


class StateError(Exception):
    """An error that the language names, and that Retry and Catch may match."""

    def __init__(self, error: str | None, cause: str | None) -> None:
        super().__init__(error, cause)
        self.error, self.cause = error, cause

    @property
    def failed(self) -> Failed:
        return Failed(self.error, self.cause)
