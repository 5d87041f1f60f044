"""Faults to plant in callback URLs."""

from tests.simulator.callback_workload import Callbacks
from tests.simulator.plants import Plant, in_family

_PLANTS = {
    "each attempt has a callback URL of its own": Plant(
        "TaskRun.open_token", "self.answered + 1", "self.attempt"
    ),
    "a retry has a callback URL of its own": Plant("TaskRun.open_token", "brought or ", ""),
    "a callback URL is handed out again after its answer": Plant(
        "TaskRun.open_token", "self.answered + 1", "1"
    ),
    "a retry hands out a callback URL that was answered": Plant(
        "TaskRun.open_token", " and not self.answered", ""
    ),
    "an answer does not find the retry": Plant("by_token", "_in_retry(stack, task, token) or ", ""),
    "an answer between two attempts is refused": Plant(
        "_is_open", " or attempts.is_between_attempts(task)", ""
    ),
    "a repeated answer ends the next attempt": Plant(
        "_is_open", "task.answered < attempt <= task.attempt", "True"
    ),
}

CALLBACK_PLANTS = in_family(Callbacks, _PLANTS)
