"""What `taskmill doctor` checks. Each check runs real jobs, and needs nothing but the API.

Ticks repair nearly every fault, but slowly. So a job fails its check by standing still for a time
that is shorter than a tick takes to step in.
"""

import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from taskmill.bounds import DOCTOR_TYPE
from taskmill.client import ApiError, Client, Invalid, Job, Unauthorized
from taskmill.version import __version__

CHAIN = 20
"""Lambda's loop guard drops about the 17th call of a chain, and each step makes two."""
DELAYS = 3
"""A tick may happen to come just as one delay ends, but not as three in a row do."""
LONGEST_TICK_SECONDS = 60

_WRITES_TO_NO_BUCKET = {
    "StartAt": "write",
    "States": {
        "write": {
            "Type": "Map",
            "ResultWriter": {
                "Resource": "arn:aws:states:::s3:putObject",
                "Parameters": {"Bucket": "no bucket"},
            },
            "ItemProcessor": {
                "ProcessorConfig": {"Mode": "DISTRIBUTED"},
                "StartAt": "item",
                "States": {"item": {"Type": "Succeed"}},
            },
            "Catch": [{"ErrorEquals": ["States.ResultWriterFailed"], "Next": "why"}],
            "End": True,
        },
        "why": {"Type": "Succeed"},
    },
}


class Failed(Exception):
    """The text says what was seen."""


class NotSetUp(Exception):
    """An optional part is missing. The text says how to add it."""


class Patient:
    def __init__(self, client: Client, patience: float) -> None:
        self.client, self.patience = client, patience

    def run(self, name: str, document: dict[str, Any]) -> Job:
        """The job, once it has succeeded."""
        job = self.client.submit(document | {"name": f"taskmill doctor: {name}"})
        finished, since = 0, time.monotonic()
        for job in self.client.watch(job, every=min(1, self.patience / 4)):  # noqa: B020
            if (now_finished := job.counts["total"] - job.counts["open"]) > finished:
                finished, since = now_finished, time.monotonic()
            if job.finished_at is None and time.monotonic() - since > self.patience:
                stuck = next(it for it in self.client.tasks(job) if it.finished_at is None)
                with suppress(ApiError):
                    self.client.cancel(job)
                why = f"waiting for: {stuck.waiting_for}" if stuck.waiting_for else "running"
                raise Failed(
                    f"Job {job.id} stood still for {self.patience:g} s at the step {stuck.step} "
                    f"({why})."
                )
        if job.status != "SUCCESS":
            raise Failed(f"Job {job.id} failed: {job.error and job.error['message']}")
        return job

    def chain(self, name: str, length: int, **options: Any) -> list[float]:
        """The seconds from each step's end to the next one's."""
        steps = {
            f"s{at}": {"type": DOCTOR_TYPE, "after": [f"s{at - 1}"] * bool(at), **options}
            for at in range(length)
        }
        tasks = self.client.tasks(self.run(name, {"steps": steps}))
        ends = [datetime.fromisoformat(it.finished_at or "") for it in tasks]
        return [(after - before).total_seconds() for before, after in pairwise(ends)]


def api(patient: Patient) -> str:
    health = patient.client.health()
    if health.scope == "read":
        raise Unauthorized("The key may only read.")
    if health.version != __version__:
        return f"version {health.version}, where this command is {__version__}"
    return f"version {health.version}"


def task(patient: Patient) -> str:
    patient.run("task", {"type": DOCTOR_TYPE})
    return "a task ran"


def chain(patient: Patient) -> str:
    hop = statistics.median(patient.chain("chain", CHAIN))
    return f"{CHAIN} steps in a row, {hop * 1000:,.0f} ms a hop"


def timer(patient: Patient) -> str:
    late = max(patient.chain("timer", DELAYS, delay_seconds=1)) - 1
    return f"delays of 1 s ended within {max(late, 0):.1f} s of their time"


def crash(patient: Patient) -> str:
    retried = {"max_attempts": 2, "backoff": {"initial_seconds": 0}}
    job = patient.run("crash", {"type": DOCTOR_TYPE, "input": {"crash": True}} | retried)
    [ran] = patient.client.tasks(job)
    error = patient.client.task(ran).attempts[0]["error"]
    if not (error and error["message"].startswith("The handler died")):
        raise Failed(f"The crash in job {job.id} was found only when its time had run out.")
    return "Lambda reported it, and the task ran again"


def large_value(patient: Patient) -> str:
    text = "é" * 100_000
    job = patient.run("large value", {"type": DOCTOR_TYPE, "input": {"enlarge": text}})
    result = patient.client.job_result(job)
    if not result or result.replace(text, ""):
        raise Failed(f"The result of job {job.id} came back changed.")
    return f"a result of {len(result.encode()) / 1e6:g} MB came back through S3"


def upload(patient: Patient) -> str:
    items = [1, 2, 3]
    job = patient.run("upload", {"type": DOCTOR_TYPE, "items_upload": patient.client.upload(items)})
    if [it.result for it in patient.client.tasks(job)] != items:
        raise Failed(f"Job {job.id} ran other items than were uploaded.")
    return "its items ran"


def callback(patient: Patient) -> str:
    patient.run("callback", {"type": DOCTOR_TYPE, "input": {"call_back": True}})
    return "a callback URL ended its task"


def role(patient: Patient) -> str:
    call = {"service": "sts", "action": "GetCallerIdentity"}
    try:
        job = patient.run("role", {"type": "aws", "input": call, "max_attempts": 1})
    except Invalid as refusal:
        if "have no role" in refusal.detail or "--aws-endpoint" in refusal.detail:
            raise NotSetUp(refusal.detail.partition(": ")[2]) from None
        raise
    # The scheduler assumes the role itself to read or write a user's bucket. It does that before
    # botocore refuses this bucket's name, so no bucket is needed and S3 gets no request.
    cause = patient.run("role", {"machine": _WRITES_TO_NO_BUCKET, "input": []}).result["Cause"]
    if "Invalid bucket name" not in cause:
        raise Failed(f"The scheduler cannot use the role, so jobs cannot use files in S3. {cause}")
    return f"the aws type and the scheduler call AWS as {job.result['Arn']}"


def _ticks(role: str) -> Callable[[Patient], str]:
    def check(patient: Patient) -> str:
        """A tick that ran once and then stopped must not pass, so this waits for another."""
        health = patient.client.health()
        first, tick = health.timers[role]["last_run_at"], health.tick_seconds
        if first and tick > LONGEST_TICK_SECONDS:
            raise NotSetUp(f"It last ran at {first}. A tick of {tick:g} s is too long to wait for.")
        seconds = 2 * min(tick, LONGEST_TICK_SECONDS) + patient.patience
        until = time.monotonic() + seconds
        while patient.client.health().timers[role]["last_run_at"] == first:
            if time.monotonic() > until:
                last = f"last ran at {first}" if first else "has never run"
                raise Failed(f"It did not run in {seconds:g} s, and {last}.")
            time.sleep(min(tick / 4, 2))
        return f"it runs every {tick:g} s"

    return check


def backlog(patient: Patient) -> str:
    health = patient.client.health()
    if not health.healthy:
        raise Failed(f"The stack is not healthy. Work is {health.overdue_seconds:.0f} s overdue.")
    return "nothing is overdue"


class Checkup(NamedTuple):
    name: str
    run: Callable[[Patient], str]
    fix: str
    needs: tuple[str, ...] = ("task",)
    """Checks without which this one's failure would mislead."""


def _fix_tick(role: str) -> str:
    return (
        f"In EventBridge, enable the stack's rule {role.title()}Tick, whose target must be the "
        f"function STACK-{role}. If it is enabled, look for that function's errors in the log "
        "group, and see that its reserved concurrency is not 0."
    )


CHECKUPS = (
    Checkup(
        "api",
        api,
        "Set TASKMILL_URL to the stack's output ApiUrl, and TASKMILL_API_KEY to a key that may "
        'write. This sets both: eval "$(taskmill keys create --stack STACK)"',
        (),
    ),
    Checkup(
        "task",
        task,
        f"If the type {DOCTOR_TYPE} is unknown, deploy this version of Taskmill. Otherwise let the "
        "generator and the handlers invoke STACK-scheduler, and the scheduler invoke STACK-task-*, "
        "as template.yaml does. See that none of them has a reserved concurrency of 0, and that "
        'the quota "Concurrent executions" is not used up.',
        ("api",),
    ),
    Checkup(
        "chain",
        chain,
        "Set RecursiveLoop: Allow on the scheduler, the monitor and every handler, and deploy. "
        "Lambda's metric RecursiveInvocationsDropped names the function that lacks it.",
    ),
    Checkup(
        "timer",
        timer,
        "Enable the event source mapping Timers, from the stack's Queue to STACK-scheduler, and "
        "let the scheduler's role send to that queue and receive from it.",
    ),
    Checkup(
        "crash",
        crash,
        "Give STACK-task-doctor, and every handler, an EventInvokeConfig with "
        "MaximumRetryAttempts: 0 and STACK-monitor as its OnFailure destination, and let its role "
        "invoke STACK-monitor.",
    ),
    Checkup(
        "large value",
        large_value,
        "Let the functions' roles get and put jobs* in the stack's bucket, and use its KMS key if "
        "it has one. No bucket policy or proxy may keep this machine from its signed URLs.",
    ),
    Checkup(
        "upload",
        upload,
        "Let the generator and the scheduler get, put and list the parts of uploads* in the "
        "stack's bucket. No bucket policy or proxy may refuse this machine's PUT to a signed URL.",
    ),
    Checkup(
        "callback",
        callback,
        "Set the scheduler's TASKMILL_API_URL to the stack's output ApiUrl, and leave the route "
        "/v1/callbacks/{token} without an authorizer.",
    ),
    Checkup(
        "role",
        role,
        "The parameter under /taskmill/STACK/roles/ must have the ARN of a role with the path "
        "/taskmill/. Its trust policy must name the roles in /taskmill/STACK/aws-role "
        "and scheduler-role, with the ExternalId STACK, or STACK/NAMESPACE. examples/role has one. "
        "For `taskmill dev`, mend --aws-endpoint or --aws-profile.",
    ),
    Checkup("scheduler tick", _ticks("scheduler"), _fix_tick("scheduler"), ("api",)),
    Checkup("monitor tick", _ticks("monitor"), _fix_tick("monitor"), ("api",)),
    Checkup(
        "backlog",
        backlog,
        'Search the log group for "A tick will try again", which names the row and the cause.',
        ("scheduler tick", "monitor tick"),
    ),
)
