"""Safety, checked at every write and at every start of a handler's code.

What should happen comes from the judge and the attempts, never from the product's own rules.
"""

from collections import defaultdict

from taskmill.stack import DAY, SECOND
from tests.simulator import observe, turns
from tests.simulator.attempts import Attempts
from tests.simulator.callback_checks import CallbackChecks
from tests.simulator.chunk_checks import ChunkChecks
from tests.simulator.deaths import Deaths
from tests.simulator.handovers import Handovers
from tests.simulator.judge.graph import Graph
from tests.simulator.judge.outcomes import GAP, STOPS, TYPO, Open, Outcome, Run
from tests.simulator.judge.references import NotThere, same
from tests.simulator.ledger import Ledger
from tests.simulator.limit_checks import LimitChecks
from tests.simulator.pause_checks import PauseChecks
from tests.simulator.pool_checks import PoolChecks
from tests.simulator.schedule_checks import ScheduleChecks
from tests.simulator.undo_checks import UndoChecks
from tests.simulator.wait_checks import EventChecks, JobWaitChecks


class Violation(AssertionError):
    pass


class Checks:
    def __init__(self, world):
        self._world = world
        self.require = world.require
        self.limits = LimitChecks(world)
        self.attempts = Attempts(world)
        self.pools = PoolChecks(world)
        self.callbacks = CallbackChecks(world)
        self.chunks = ChunkChecks(world)
        self.deaths = Deaths(world)
        self.handovers = Handovers(world)
        self.undos = UndoChecks(world)
        self.pauses = PauseChecks(world)
        self.ledger = Ledger(world)
        self.schedules = ScheduleChecks(world)
        self.events = EventChecks(world)
        self.waits = JobWaitChecks(world)

        # What the clients asked for.
        self.documents = {}
        """By the job's name."""
        self.uploads = {}
        self.rerun_from = {}
        """By the id of the job that is retried."""
        self.cancel_asked = set()
        self.undo_waived = set()
        self.retried_without_undo = {}
        """By the id of the job that is retried."""
        self.cancelled_at = {}
        """When the reply came, by the job's id."""
        self.undo_waived_at = {}

        # What was observed.
        self.seen = {}
        """By the row's key."""
        self.jobs = {}
        self._before_their_jobs = defaultdict(list)
        self.tops = {}
        """By job: the top-level job that it runs for."""
        self.steps = defaultdict(dict)
        self.tasks = {}
        self.members = {}
        """The same tasks, by job, step and index."""
        self.starts = {}
        """When the code of each SDK attempt started, by task id and claim."""
        self.claims = []
        self.announcements = defaultdict(list)

        self.graphs = {}
        """By job. An undo job has none."""
        self.stops_at_end = {}
        """By job: what may have stopped it when it ended. None among them: perhaps nothing."""
        self._latest = {}
        """By a submitted job's graph: its latest retry, or else itself."""
        world.table.watchers.append(self._written)

    def stops(self, job):
        """The codes with which the job's open tasks may be ended by now."""
        world, top, graph = self._world, self.tops[job.ref], self.graphs.get(job.ref)
        days = world.stack.settings.max_job_days + bool(job.undoes)
        possible = {
            "cancelled": top.id in (self.undo_waived if job.undoes else self.cancel_asked),
            "expired": world.latest >= top.created_at + days * DAY,
            "abandoned": self.deaths.hopeless(job.ref),
            "undo_failed": graph and self.undos.has_failed_again(graph, top.id),
        }
        return {code for code in STOPS if possible[code]}

    def original(self, job):
        return self.original(self.jobs[job.retry_of]) if job.retry_of else job

    def has_ended(self, job_ref, name):
        step = self.steps[job_ref].get(name)
        return step is not None and step.status.final

    def is_undo(self, task_id):
        return bool(self.jobs[self.tasks[task_id].job_ref].undoes)

    def _written(self, key, old_row, new_row):
        old, new = self.seen.get(key), observe.row(new_row)
        self.seen[key] = new
        if new_row and new_row.body:
            self._world.note("   wrote", observe.Summary(new_row))
            newer = not old_row or new_row.updated_at > old_row.updated_at
            self.require(newer, f"{key} kept its version")
        if isinstance(old, observe.Job | observe.Task):
            self.require(new, f"{key} was deleted")
            self.require(new == old or not old.status.final, f"{key} changed after it was final")
        elif isinstance(old, observe.Slot):
            self.limits.slot_written(key, old, new)
        if observe.reports_a_result(new_row) and (last := self.attempts.courses[new.id].last):
            last.is_heard = True
        try:
            match new:
                case observe.Job():
                    self._job(old, new)
                case observe.Task():
                    self._task(old, new)
                case observe.Firing():
                    self.schedules.firings.add(new)
                case observe.Waiting() if isinstance(old, observe.Waiting):
                    self.schedules.waited(old, new)
        except Open as task:
            self._world.fail(f"{key} went ahead of {task}, which has not ended")
        except NotThere:
            self._world.fail(f"{key} went ahead although a reference finds nothing")

    # Jobs.

    def _job(self, old, new):
        self.require(not old or old.ref == new.ref, f"job {new.id} was replaced")
        self.jobs[new.ref] = new
        self.deaths.written(new.ref, new.id)
        if new.ref not in self.tops:
            self._job_made(new)
            for step in self._before_their_jobs.pop(new.ref, ()):
                self._task(None, step)
        self.waits.written(old, new)
        if new.status.final and new.ref not in self.stops_at_end and not new.undoes:
            self._job_ended(new, self.graphs[new.ref])

    def _job_made(self, job):
        earlier = job.retry_of and self.graphs.get(job.retry_of)
        if job.undoes:
            self.tops[job.ref] = self._latest[self.graphs[job.undoes].first]
            self.undos.job_made(job)
        elif job.parent_task:
            graph = self._child_made(job, self.tasks[job.parent_task])
            is_right = graph.earlier in (earlier, None)
            self.require(is_right, f"job {job.id} retries the wrong job")
        else:
            graph = self.graphs[job.ref] = Graph(self.documents[job.name], self.uploads, earlier)
            self.tops[job.ref] = self._latest[graph.first] = job
            self.schedules.job_made(job)
            if earlier:
                graph.rerun_from = self.rerun_from[self.jobs[job.retry_of].id]
                graph.skips_undo = self.retried_without_undo[self.jobs[job.retry_of].id]

    def _child_made(self, job, task):
        above, parent = self.graphs[task.job_ref], self.jobs[task.job_ref]
        self.tops[job.ref] = self.tops[parent.ref]
        run = above.run(task.step, task.index)
        self.require(run.child is None, f"{task.id} has a second child")
        self.require(not task.status.final, f"{task.id} got a child after it had ended")
        if not run.spawned:
            turns.check(self._world, task)
        graph = self.graphs[job.ref] = above.make_child(task.step, task.index)
        graph.was_born_stopped = job.is_stopped
        own = run.spawned or {}
        has_labels = own.get("labels", parent.labels).items() <= job.labels.items()
        self.require(has_labels, f"job {job.id} has the wrong labels")
        return graph

    def _job_ended(self, job, graph):
        ended = all(self.has_ended(job.ref, name) for name in graph.steps)
        self.require(ended, f"job {job.id} ended before its steps")
        stops = self.stops(job)
        is_spared = job.id not in self.cancelled_at or graph.undone or graph.maybe_undone
        self.stops_at_end[job.ref] = stops | {None} if is_spared else stops
        graph.has_ended, graph.stop = True, job.code if job.code in stops else None
        self.undos.job_ended(job, graph)
        if job.code is None and graph.holder is None:
            self.ledger.job_succeeded(graph)

    # Tasks.

    def _task(self, old, new):
        if (job := self.jobs.get(new.job_ref)) is None:
            is_inert = not (old or new.has_turn or new.is_indexed or new.status.final)
            self.require(is_inert, f"{new.id} has moved, and belongs to no accepted job")
            self._before_their_jobs[new.job_ref].append(new)
            return
        self.deaths.written(new.job_ref, new.id)
        if new.index is None and not new.is_webhook:
            self.steps[new.job_ref][new.step] = new
        if new.is_chunk:
            self.tasks[new.id] = new
        elif not new.is_batch:
            self.tasks[new.id] = self.members[new.job_ref, new.step, new.index] = new
        if old and old.status.final:
            same = old.code or old.is_batch or self._results_agree(old, new)
            self.require(same, f"the result of {new.id} changed after it was final")
            return
        # A task with a child ends as that does, whatever has stopped it.
        is_stopped = new.code in STOPS and not new.child and not self._ends_as_a_child(job, new)
        if is_stopped:
            asked = not new.is_webhook and new.code in self.stops(job)
            self.require(asked, f"{new.id} was {new.code} although its job was not")
        if is_stopped and new.code == "abandoned":
            self.require(self._may_be_abandoned(new), f"{new.id} was abandoned for another's sake")
        graph = None if new.is_webhook else self.graphs.get(job.ref)
        if graph and new.is_kept and not new.is_chunk:
            graph.shown_kept.add((new.step, new.index))
        if graph and new.code == "input_changed" and not (new.child or new.is_kept):
            self._input_changed(graph, new)
        if graph and new.index is not None and graph.is_batch(new.step):
            batch = self.steps[job.ref][new.step]
            most = graph.steps[new.step].get("batch_concurrency", 100)
            self.pools.written(batch, old, new, most, may_be_stopped=bool(self.stops(job)))
            self.chunks.member_written(graph, batch, new)
        if new.is_chunk:
            self._chunk(graph, old, new)
            self.limits.written(old, new)
        elif new.type == "event" and not new.is_batch:
            outcome = self.events.written(graph, new)
            if new.status.final:
                self._ended(graph, new, outcome)
        elif not new.is_batch:
            self._moved(graph, old, new)
            self.limits.written(old, new)
        elif graph and is_stopped:
            graph.stopped_groups[new.step] = (new.code, new.size)
        elif graph and new.code == TYPO.code and graph.is_batch(new.step):
            graph.known_sizes[new.step] = new.size

    def _input_changed(self, graph, task):
        """The ledger shows where a task should have failed so. This asks whether it had cause."""
        name, index = task.step, task.index
        if task.is_batch and graph.is_loop(name):
            return
        if graph.stopped_groups.get(name, (None,))[0] == task.code:
            return
        indexes = range(len(graph.values(name))) if task.is_batch else [index]
        now = {graph.place(name, it): graph.input_of(name, it) for it in indexes}
        above = graph.holder.work[1] if graph.holder else ()

        def is_other(run, input):
            return not same([run.input, run.parents], [input, graph.readable(name)])

        has_cause = any(
            (task.is_batch if place not in now else is_other(run, now[place]))
            and not graph.is_rerun_since(name, run)
            for (_, place), runs in graph.works.items()
            if place[:-1] == above and place[-1][0] == name
            for run in runs
        )
        self.require(has_cause, f"{task.id} failed as input_changed, and its input is the same")
        if task.is_batch:
            graph.stopped_groups[name] = (task.code, task.size)
        else:
            graph.unrun[name, index] = Outcome(task.code, is_typo=True)

    def _ends_as_a_child(self, job, loop):
        """Whether it is a loop that has this error from a round's child, and not from its job."""
        if loop.index is not None or loop.code in self.stops(job):
            return False
        rounds = (it for key, it in self.members.items() if key[:2] == (job.ref, loop.step))
        return any(it.index is not None and it.child and it.code == loop.code for it in rounds)

    def _chunk(self, graph, old, new):
        if graph is None:
            self._world.fail(f"{new.id} is a chunk of undos")
            return
        runs, ran = (bool(it and it.is_running) for it in (new, old))
        is_withdrawn = self._is_withdrawn(old, new)
        items = self.chunks.items(graph, self.steps[new.job_ref][new.step], new)
        if runs and ran:
            self.attempts.continued(new)
        elif runs:
            self.claims.append((self._world.loop.now, new))
            self.attempts.claimed(new, graph.steps[new.step])
            self.chunks.claimed(new, items)
        elif ran and not is_withdrawn:
            self.attempts.courses[new.id].ended += 1
        for item in items:
            before = self.tasks.get(item.id)
            if item.is_kept:
                graph.shown_kept.add((item.step, item.index))
            self.tasks[item.id] = self.members[item.job_ref, item.step, item.index] = item
            if before and before.status.final:
                self.require(item == before, f"{item.id} changed after it was final")
            elif not item.is_running:
                is_own = item.code not in STOPS or item.code == new.code
                self.require(is_own, f"{item.id} was {item.code} although its chunk was not")
                if not is_withdrawn:
                    self._item_rests(graph, before, item)
            elif not (before and before.is_running):
                self.require(runs and not ran, f"{item.id} was taken with no claim")
                self._own_task_claimed(graph, item, new)

    def _is_withdrawn(self, old, new):
        """Whether a claim was taken back for a pause, which alone may change its number."""
        if not (old and old.is_running) or new.attempt == old.attempt:
            return False
        is_back = new.attempt == old.attempt - 1 and not (new.is_running or new.status.final)
        self.require(is_back, f"{new.id} was claimed while it ran")
        self.attempts.withdrawn(new)
        self.pauses.withdrawn(new)
        return True

    def _item_rests(self, graph, old, new):
        """`new` is in a chunk, and not running."""
        if not (old and old.is_running and new.attempt < old.attempt):
            self._moved(graph, old, new)
            return
        run = graph.run(new.step, new.index)
        if outcome := self.chunks.handed_back(new, run):
            self.undos.stopped(run)
            self._ended(graph, new, outcome)

    def _may_be_abandoned(self, task):
        """For itself, its batch or its job, or a member of these whose end was not passed on."""
        steps = self.steps[task.job_ref]
        own = {task.id, steps[task.step].id, self.jobs[task.job_ref].id}
        own |= {step.id for step in steps.values() if step.status.final}
        return any(
            id in own or (id.startswith(f"{steps[task.step].id}-") and self.tasks[id].status.final)
            for id in self.deaths.hopeless(task.job_ref)
        )

    def _results_agree(self, old, new):
        return self._world.look(observe.result, old) == self._world.look(observe.result, new)

    def _moved(self, graph, old, new):
        """`graph` is None for an undo and for a webhook's delivery."""
        runs, ran = (bool(it and it.is_running) for it in (new, old))
        if self._is_withdrawn(old, new):
            return
        outcome = None
        if runs and ran:
            self.attempts.continued(new)
        elif runs:
            self._claimed(graph, new)
        elif ran:
            run = graph.run(new.step, new.index) if graph else Run(None, new.step, new.index)
            outcome = self.attempts.concluded(new, run)
            self.callbacks.attempt_ended(new)
            if graph and new.code in STOPS:
                self.undos.stopped(run)
        elif new.code in STOPS or (new.status.final and self._is_removed(new)):
            outcome = Outcome(new.code)
        elif new.status.final:
            outcome = self.attempts.answered_between(new)
        if graph and new.status.final:
            self._ended(graph, new, outcome)
        elif new.status.final and self.is_undo(new.id):
            self.undos.ended(new, outcome or Outcome(new.code))

    def _ended(self, graph, task, outcome):
        if (run := graph.runs.get((task.step, task.index))) is None:
            if outcome:
                graph.unrun[task.step, task.index] = outcome
            elif task.code == GAP.code and graph.is_gap(task.step, task.index):
                graph.unrun[task.step, task.index] = GAP
            elif task.code == TYPO.code and task.index and graph.is_loop(task.step):
                turns.check(self._world, task)
                has_input = graph.has_input(task.step, task.index)
                self.require(not has_input, f"{task.id} should have had an input")
                graph.unrun[task.step, task.index] = TYPO
        elif run.child:
            self.require(run.child.has_ended, f"{task.id} ended before its child")
        elif outcome is None and run.spawned and not self._is_valid(run.spawned):
            run.outcome = Outcome("invalid_result")
        else:
            run.outcome = outcome

    def _is_valid(self, document):
        steps = document.get("steps", {"main": document}).values()
        known = self._world.lambdas.registered
        return all(self._is_valid(it) if "steps" in it else it["type"] in known for it in steps)

    def _is_removed(self, task):
        return task.code == "undeliverable" and task.type not in self._world.lambdas.registered

    def _claimed(self, graph, task):
        self.claims.append((self._world.loop.now, task))
        self.pauses.claimed(task)
        self.callbacks.claimed(task)
        if not task.is_webhook:
            self.waits.started(self.tops[task.job_ref])
        if task.is_webhook:
            self.attempts.claimed(task, {})
        elif graph is None:
            if self.attempts.courses[task.id].last is None:
                self.undos.started(task)
            self.attempts.claimed(task, self.undos.options(task))
        else:
            self._own_task_claimed(graph, task)

    def _own_task_claimed(self, graph, task, chunk=None):
        name, run = task.step, graph.run(task.step, task.index)
        run.task_id = task.id
        run.begin()
        self.attempts.claimed(task, graph.steps[name], chunk)
        self.schedules.claimed(self.tops[task.job_ref])
        if chunk:
            self.waits.started(self.tops[task.job_ref])
        turns.check(self._world, task)
        has_spawned = run.spawned or graph.inheritance.resumed(name, task.index)
        self.require(not has_spawned, f"{task.id} was called again after it had spawned")
        self.require(task.priority == graph.priority, f"{task.id} has the wrong priority")
        if graph.is_batch(name) and graph.top.earlier:
            self.ledger.listed(graph, name)
        if graph.is_batch(name) and (last := graph.inheritance.last_alike(name, task.index)):
            is_spent = last.undos or not last.has_succeeded or last.child
            is_spent = is_spent or not same(last.parents, run.parents)
            self.require(is_spent, f"{task.id} runs again, and had succeeded with this input")

    def inputs_of(self, task):
        """Those that it may be given."""
        if self.is_undo(task.id):
            return self.undos.inputs(task)
        return [self.graphs[task.job_ref].input_of(task.step, task.index)]

    def key_of(self, task):
        """Its concurrency key."""
        if task.is_webhook:
            return None
        is_undo = self.is_undo(task.id)
        step = self.undos.options(task) if is_undo else self.graphs[task.job_ref].steps[task.step]
        if "concurrency_key_from" in step:
            input = next(it for it in self.inputs_of(task) if it is not NotThere)
            return input[step["concurrency_key_from"][1:]]
        return step.get("concurrency_key")

    def code_started(self, task_id, attempt):
        now, task = self._world.loop.now, self.tasks[task_id]
        self._world.note("starts the code of", task_id, "attempt", attempt)
        self.require(
            (task_id, attempt) not in self.starts, f"{task_id} ran attempt {attempt} twice"
        )
        self.starts[task_id, attempt] = now
        self.pauses.code_started(task_id, attempt)
        if not task.is_webhook:
            self.waits.code_started(self.tops[task.job_ref], (task_id, attempt))
        cancels = self.undo_waived_at if self.is_undo(task_id) else self.cancelled_at
        in_time = task.is_webhook or now <= cancels.get(self.tops[task.job_ref].id, now) + SECOND
        self.require(in_time, f"{task_id} began over a second after its job was cancelled")

    def announced(self, message):
        self.announcements[message["data"]["id"]].append(message["data"])
