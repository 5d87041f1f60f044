"""A schedule's jobs, judged from its document and from the runs that users asked for."""

import math
from collections import Counter, defaultdict


class ScheduleChecks:
    def __init__(self, world):
        self._world = world
        self.documents = {}
        """By name. No client changes a schedule's `overlap`."""
        self.ranges = defaultdict(list)
        """By schedule: the times of each backfill, all of them before it was saved."""
        self.keys = defaultdict(set)
        """By schedule: the idempotency keys under which it was run at once."""
        self.firings = set()
        """The times at which the clock fired one."""
        self._deleted = set()
        self._paused = set()
        self._begun = set()

    def _jobs(self, name):
        jobs = self._world.checks.jobs.values()
        return [it for it in jobs if it.schedule == name and _is_run(it)]

    def deleting(self, name):
        self._deleted.add(name)
        self._note_drops(name)

    def pausing(self, name):
        self._paused.add(name)
        self._note_drops(name)

    def job_made(self, job):
        if job.schedule:
            self._note_drops(job.schedule)

    def _note_drops(self, name):
        """A delete cancels the jobs that wait, and a pause those that the clock has added."""
        jobs = self._jobs(name)
        for job in jobs:
            # After a long stall, the clock's last job may not have begun when it adds the next.
            is_behind = any(
                it.created_at < job.created_at < (it.finished_at or math.inf) for it in jobs
            )
            has_line = name in self._paused and (self.ranges[name] or self.keys[name] or is_behind)
            is_added = has_line and (name, job.scheduled_for) in self.firings
            if (name in self._deleted or is_added) and job.ref not in self._begun:
                self._world.checks.cancel_asked.add(job.id)

    def waited(self, old, new):
        """The clock skips no time because of a backfill. Only a pause drops one that waits."""
        if new.is_paused:
            return
        backfilled = set().union(*self.ranges[new.schedule]) - {it.time for it in self.firings}
        is_in_backfill = any(
            it.id == new.last_job_id and it.scheduled_for in backfilled
            for it in self._jobs(new.schedule)
        )
        is_dropped = is_in_backfill and new.overlaps > old.overlaps
        self._world.require(not is_dropped, f"{new.schedule} dropped a time during a backfill")

    def claimed(self, job):
        """A task of this top-level job."""
        if not (job.schedule and _is_run(job)) or job.ref in self._begun:
            return
        self._begun.add(job.ref)
        if self.documents[job.schedule].get("overlap") == "allow":
            return
        require, jobs = self._world.require, self._jobs(job.schedule)
        for other in jobs:
            is_running = other.ref in self._begun and not other.status.final
            require(other.ref == job.ref or not is_running, f"job {job.id} overlaps {other.id}")
        # Whichever request brought this time also brought the times that all of them have.
        asked = [it for it in self.ranges[job.schedule] if job.scheduled_for in it]
        ended = {it.scheduled_for for it in jobs if it.status.final}
        for time in set.intersection(*asked) if asked else ():
            is_in_order = time >= job.scheduled_for or time in ended
            require(is_in_order, f"job {job.id} began before an earlier time had ended")

    def miscount(self):
        """Once nothing is left to happen: what is wrong with the jobs that were made, if any."""
        for name in self.documents:
            times = {it.time for it in self.firings if it.schedule == name}.union(
                *self.ranges[name]
            )
            made = Counter(job.scheduled_for for job in self._jobs(name))
            # The jobs that were run at once have times of their own.
            further = (made - Counter(times)).total()
            is_whole = times <= made.keys() and further == len(self.keys[name])
            if further > len(self.keys[name]) or not (is_whole or name in self._deleted):
                return f"the times {times} and the keys {self.keys[name]} made the jobs {made}"
        return None


def _is_run(job):
    return not (job.retry_of or job.parent_task or job.undoes)
