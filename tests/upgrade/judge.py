"""A shape, and whether a world brings it to its right end: by the API and the handlers' runs."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from tests.upgrade import acts, handlers
from tests.upgrade.host import PLAIN
from tests.upgrade.world import TICK_SECONDS

COUNTED_AS = {
    "SUCCESS": "succeeded",
    "FAILURE": "failed",
    "CANCELLED": "cancelled",
    "SKIPPED": "skipped",
}


class End(NamedTuple):
    """How a task must end."""

    status: str
    result: object = None
    code: str | None = None
    runs: tuple[int, ...] = (1,)
    """How often its handler may have run in this job."""
    child: "Job | None" = None
    key: int | None = 0
    """How often it has been given a new idempotency key. None if the builds differ in that."""
    silent: tuple[int, ...] = ()
    """Its attempts that are meant to be zombies."""

    def anew(self, times: int = 1) -> "End":
        return self._replace(key=times)

    def of(self, child: "Job") -> "End":
        return self._replace(child=child)


def ok(result=None, runs=1) -> End:
    return End("SUCCESS", result, runs=(runs,))


def kept(result) -> End:
    return ok(result, runs=0)


def failed(code="handler_error", runs=1) -> End:
    return End("FAILURE", code=code, runs=(runs,))


def skipped(code="upstream_failed") -> End:
    return End("SKIPPED", code=code, runs=(0,))


def cancelled(*runs: int) -> End:
    return End("CANCELLED", code="cancelled", runs=runs)


class Job:
    """How a job must end: each step as an `End`, or a batch as a list of them."""

    def __init__(self, status: str, **steps: End | list[End]) -> None:
        self.status = status
        self.undo = None
        self.tasks = {}
        for step, end in steps.items():
            ends = enumerate(end) if isinstance(end, list) else [(None, end)]
            self.tasks |= {(step, index): it for index, it in ends}

    def undone(self, status="SUCCESS", /, **steps: End | list[End]) -> "Job":
        """How its undo job must end. The steps are in the order in which their undos must run."""
        self.undo = Job(status, **steps)
        return self


class Shape:
    """A job document, or acts that include documents, and then how each job must end, in order."""

    def __init__(
        self, *parts: dict | Callable | Job, mortal=True, spared="", first_sdk=True
    ) -> None:
        self.jobs = [it for it in parts if isinstance(it, Job)]
        given = [it for it in parts if not isinstance(it, Job)]
        self.acts = [acts.submit(it) if isinstance(it, dict) else it for it in given]
        self.mortal = mortal
        """It ends the same way if a handler dies. If not, no release is stopped inside one."""
        self.spared = spared
        """A step that would be undone if its handler died, so no release is stopped inside that."""
        self.first_sdk = first_sdk
        """It ends the same way if its handlers have the first release's SDK."""
        self.is_large = any(len(job.tasks) > 100 for job in self.jobs)

    def play(self, world) -> None:
        """From the act that the world is at, to the end."""
        for act in [*self.acts, acts.finish][world.outside.act :]:
            act(world)
            world.outside.act += 1

    def judge(self, world) -> None:
        # Long enough for a tick to run again whatever was wrongly left open.
        world.wait(2 * TICK_SECONDS)
        assert world.faults == []
        jobs = world.jobs()
        assert [job["status"] for job in jobs] == [it.status for it in self.jobs]
        first_of, places, deaths = {}, {}, set()
        for job, expected in zip(jobs, self.jobs, strict=True):
            first_of[job["id"]] = first_of.get(job["retry_of"], job["id"])
            deaths |= _judge_job(world, job, expected, (first_of[job["id"]],), places)
        assert len(deaths) <= world.outside.interruptions, f"These invocations died: {deaths}"
        assert world.every("/v1/tasks", "tasks") == []
        assert not world.get("/v1/status")["overdue_seconds"]
        _judge_keys(world, jobs, places)


def judge_against(world, released_runs: list[dict], open_jobs: set[str]) -> None:
    """A job that the release had accepted gives its tasks the ids and the keys that it would have.

    `released_runs` are from the release, left to go on. `open_jobs` had a row when it was stopped.
    """
    theirs = {(it["job_id"], it["step"], it["index"]): it for it in released_runs}
    for run in world.outside.runs:
        if run["job_id"] not in open_jobs:
            continue
        is_undo = run["index"] is not None and world.get(f"/v1/jobs/{run['job_id']}")["undoes"]
        # The releases told an undo its position as its index, and today only its id ends in that.
        index = int(run["id"].rpartition("-")[2]) if is_undo else run["index"]
        if wanted := theirs.get((run["job_id"], run["step"], index)):
            # The key of an item's undo derives from its input, which has gained fields. That it
            # keeps a key once it has run is judged with all other keys.
            for name in ("id", "namespace", "scheduled_for", *["idempotency_key"] * (not is_undo)):
                assert wanted.get(name) in (None, run.get(name)), f"{name} differs: {run} {wanted}"


def _judge_job(world, job: dict, expected: Job, above: tuple, places: dict) -> set:
    """With the jobs below it. Returns the invocations that were lost to the upgrade.

    It notes in `places` where each task stands in its tree, which a retry does not change.
    """
    assert job["status"] == expected.status
    listed = world.tasks(job)
    if job.get("undoes"):
        # The releases number an undo by its position, and today's code by the item that it undoes.
        positions = defaultdict(count)
        listed = [
            it if it["index"] is None else it | {"index": next(positions[it["step"]])}
            for it in listed
        ]
    tasks = {(task["step"], task["index"]): task for task in listed}
    assert {
        place: (task["status"], task["result"], task["error"] and task["error"]["code"])
        for place, task in tasks.items()
    } == {place: end[:3] for place, end in expected.tasks.items()}

    counts = Counter(COUNTED_AS[end.status] for end in expected.tasks.values())
    counts["total"] = len(tasks)
    assert Counter(world.get(f"/v1/jobs/{job['id']}")["counts"]) == counts
    steps = world.every(f"/v1/jobs/{job['id']}/steps", "steps")
    assert sum((Counter(step["counts"]) for step in steps), Counter()) == counts

    attempts = defaultdict(list)
    for run in world.outside.runs:
        if not run.get("is_lost"):
            attempts[run["id"]].append(run["attempt"])
    deaths = set()
    for place, task in tasks.items():
        end, ran = expected.tasks[place], attempts[task["id"]]
        assert len(ran) == len(set(ran)) or end.silent, f"An attempt of {place} ran twice."
        places[task["id"]] = (*above, place, end.key)
        if end.child:
            child = world.get(f"/v1/jobs/{task['child_id']}")
            deaths |= _judge_job(world, child, end.child, places[task["id"]], places)
        if task["type"] not in (*handlers.TYPES, PLAIN):
            continue
        zombies = world.zombies(task["id"]) if task["attempt"] > 1 and ran else {}
        lost = len(zombies)
        if task["type"] == PLAIN:
            # Nothing tells a plain Lambda's lost event from its silence.
            assert lost <= 1
        else:
            deaths |= {it for attempt, it in zombies.items() if attempt not in end.silent}
            lost -= len(zombies.keys() & end.silent)
        assert min(end.runs) <= len(ran) <= max(end.runs) + lost, f"{place} ran as {ran}."
        if ran:
            assert task["attempt"] <= len(ran) + lost, f"{place} spent an attempt on waiting."

    for place in {min(tasks, key=str), max(tasks, key=str)}:
        if (end := expected.tasks[place]).status == "SUCCESS":
            assert world.get(f"/v1/tasks/{tasks[place]['id']}/result") == end.result

    assert bool(job.get("undo")) == bool(expected.undo)
    if expected.undo:
        undo = world.get(f"/v1/jobs/{job['undo']['job_id']}")
        deaths |= _judge_job(world, undo, expected.undo, (*above, "undo"), places)
        ran = [it["step"] for it in world.outside.runs if it["job_id"] == undo["id"]]
        order = [step for step, _ in expected.undo.tasks]
        assert ran == sorted(ran, key=order.index)
    return deaths


def _judge_keys(world, jobs: list[dict], places: dict) -> None:
    runs = [it for it in world.outside.runs if places.get(it["id"], (0,))[-1] is not None]
    keys = {(places[run["id"]], run["idempotency_key"]) for run in runs if run["id"] in places}
    # No job shows an undo that a retry has repeated with success. It has the first one's key.
    assert {run["idempotency_key"] for run in runs} == {key for _, key in keys}
    assert len(keys) == len(dict(keys)), "A task's idempotency key changed."
    assert len(keys) == len({key for _, key in keys}), "Two tasks share an idempotency key."

    for key, (document, api_key) in world.outside.documents.items():
        again = world.request(
            "POST", "/v1/jobs", document, {"idempotency-key": key}, [200], api_key
        )
        assert again["id"] == next(job["id"] for job in jobs if job["name"] == key)
