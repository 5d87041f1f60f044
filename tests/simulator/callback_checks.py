"""A callback URL lasts as long as its key, until it is answered or a wait on it times out."""

from dataclasses import dataclass

from taskmill.problems import Problem


@dataclass
class Url:
    token: str
    holder: str
    """The task whose code was last given it."""
    answers_sent: int = 0
    is_answered: bool = False
    may_be_over: bool = False
    """An attempt that had it has ended in a way that may have used it up."""


class CallbackChecks:
    def __init__(self, world):
        self._world = world
        self._by_key = {}
        """The URL that a service got last with each idempotency key."""
        self._by_task = {}
        self._by_token = {}
        self._answered_by_claim = {}
        """By task: the tokens that had been answered when it was last claimed."""

    def claimed(self, task):
        answered = {token for token, url in self._by_token.items() if url.is_answered}
        self._answered_by_claim[task.id] = answered

    def shown(self, task_id, key, token):
        """To an attempt's code, which is the task's current one."""
        require = self._world.require
        is_used = token in self._answered_by_claim[task_id]
        require(not is_used, f"{task_id} is given a callback URL that has been answered")
        if (url := self._by_key.get(key)) and not (url.answers_sent or url.may_be_over):
            require(url.token == token, f"{task_id} has its old key, and another callback URL")
        if url := self._by_token.get(token):
            url.holder, self._by_task[task_id] = task_id, url

    def handed_out(self, task_id, attempt, key, token):
        """Nothing is promised of a URL that code hands out after its attempt has ended."""
        url = self._by_token.setdefault(token, Url(token, task_id))
        task = self._world.checks.tasks[task_id]
        if task.is_running and task.attempt == attempt:
            self._by_key[key] = self._by_task[task_id] = url
        else:
            url.may_be_over = True

    def attempt_ended(self, task):
        is_over = (
            task.error_type == "Timeout" or task.child or (task.status.final and not task.code)
        )
        if is_over and (url := self._by_task.get(task.id)):
            url.may_be_over = True

    def answering(self, token):
        """As a request begins. Returns what takes its reply."""
        checks, url = self._world.checks, self._by_token[token]
        url.answers_sent += 1
        holder = url.holder

        def replied(reply):
            if not isinstance(reply, Problem):
                self._world.require(not url.is_answered, f"{holder} took two answers to one URL")
                url.is_answered = True
                return
            task = checks.tasks[holder]
            is_over = task.status.final or checks.stops(checks.jobs[task.job_ref])
            has_cause = is_over or url.may_be_over or url.answers_sent > 1
            self._world.require(has_cause, f"{holder} refused the answer that it waits for")

        return replied
