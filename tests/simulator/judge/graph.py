"""One job, top-level or child: what each of its steps is given, and how each must end."""

import json
from collections import defaultdict
from dataclasses import replace

from taskmill.model.base import Status
from tests.simulator.judge import references
from tests.simulator.judge.outcomes import STOPS, TYPO, Open, Outcome, Run
from tests.simulator.judge.references import NotThere, Scope, Unmet
from tests.simulator.judge.retries import Inheritance

MOST_ROUNDS = 100


class Graph:
    def __init__(self, document, uploads, earlier=None, *, input=None, holder=None):
        """`earlier` is the graph that this one retries. `holder` is the task whose child it is."""
        self.document = document
        self.steps = document.get("steps", {"main": document})
        self.input = input if holder and not holder.spawned else document.get("input", input)
        self.priority = document.get("priority", holder.graph.priority if holder else 5)
        self.holder = holder
        self.earlier = earlier
        self.first = holder.graph.first if holder else earlier.first if earlier else self
        """The top-level graph that was submitted, of which this may be a retry or a child."""
        self.children = holder.graph.children if holder else earlier.children if earlier else {}
        """The latest for each piece of work, in the whole tree and all its retries."""
        self.former = self.children.get(holder.work) if holder else earlier
        """The last graph for the same work, also if nothing of that one is kept."""
        self.top = holder.graph.top if holder else self
        self.works = defaultdict(list) if self.first is self else self.first.works
        """The runs of each piece of work, in the whole tree and all its retries."""
        self.shown_kept = set()
        """The steps and members that the product shows as kept, for where the choice is its."""
        self.inheritance = Inheritance(self, earlier)
        self._uploads = uploads
        self._outcomes = {}
        self._inputs = {}

        # What the checks tell.
        self.rerun_from = ()
        """Of a top-level retry: the steps that were named."""
        self.skips_undo = False
        """Of a top-level retry: it goes on past the undos that have failed."""
        self.runs = {}
        """By step and index."""
        self.unrun = {}
        """The end of each task that a stop reached first, or round whose input cannot be made."""
        self.stopped_groups = {}
        """By batch or loop: the stop's code, and how many items or rounds were known by then."""
        self.known_sizes = {}
        """By batch that failed on a bad reference: how many items were known by then."""
        self.was_born_stopped = False
        self.has_ended = False
        self.stop = None
        """The code of the stop that the job ended by."""
        self.undone = set()
        """The runs that its undo is for, once that has begun."""
        self.maybe_undone = set()

    def run(self, name, index):
        if (name, index) not in self.runs:
            self.runs[name, index] = Run(self, name, index)
        return self.runs[name, index]

    def make_child(self, name, index):
        run, before = self.run(name, index), self.inheritance.resumed(name, index)
        run.begin()
        if before and not run.spawned:
            run.spawned, run.has_read_parents = before.spawned, before.has_read_parents
        document = run.spawned or self.steps[name]
        input = self.input_of(name, index)
        run.child = Graph(document, self._uploads, before and before.child, input=input, holder=run)
        self.children[run.work] = run.child
        return run.child

    # The document.

    def parents(self, name):
        step = self.steps[name]
        repeat = step.get("repeat", {})
        found = [*self._needs(name), *repeat.get("input_from", {}).values()]
        for condition in filter(None, (step.get("if"), repeat.get("until"))):
            found += references.in_condition(condition)
        named = {step for it in found for step in references.steps_in(it)}
        return sorted({*step.get("after", ()), *named} - {None})

    def is_after(self, name, other):
        return any(it == other or self.is_after(it, other) for it in self.parents(name))

    def _needs(self, name):
        step = self.steps[name]
        found = [*step.get("input_from", {}).values(), step.get("items_from")]
        return [references.spelled_out(it) for it in found if it is not None]

    def is_batch(self, name):
        return bool({"items", "items_from", "items_upload"} & self.steps[name].keys())

    def is_loop(self, name):
        return "repeat" in self.steps[name]

    def place(self, name, index):
        """What a task does, in words that are the same in every retry of its tree."""
        holder = self.holder
        above = holder.graph.place(holder.step, holder.index) if holder else ()
        if not self.is_batch(name):
            return (*above, (name, index))
        items = self.values(name)
        return (*above, (name, items[index], items[:index].count(items[index])))

    def values(self, name):
        if (name, "values") not in self._inputs:
            self._inputs[name, "values"] = [
                None
                if self.is_gap(name, index)
                else json.dumps(self._as_listed(name, index, item), sort_keys=True)
                for index, item in enumerate(self._items(name))
            ]
        return self._inputs[name, "values"]

    def _per_item(self, name):
        links = self.steps[name].get("input_from", {})
        return {at: it for at, it in links.items() if references.is_per_item(it)}

    def _as_listed(self, name, index, item):
        """What expressions make of an item takes its place, also in telling it from others."""
        links = self._per_item(name)
        return Scope(self, index=index, item=item).lay_over(None, links) if links else item

    def follows(self, other):
        return self.earlier is not None and (self.earlier is other or self.earlier.follows(other))

    def is_rerun_since(self, name, run):
        """Whether a `from` has reached the step since that run."""
        if self.holder:
            return self.holder.graph.is_rerun_since(self.holder.step, run)
        if self is run.graph.top or self.earlier is None:
            return False
        is_reached = any(name == it or self.is_after(name, it) for it in self.rerun_from)
        return is_reached or self.earlier.is_rerun_since(name, run)

    # The job's end.

    def end(self):
        """Raises `Open`."""
        if not self.has_ended:
            raise Open("a child")
        return Outcome(self.stop) if self.stop else self.end_unstopped()

    def end_unstopped(self):
        outcomes = {name: self.outcome(name) for name in self.steps}
        for it in outcomes.values():
            if it.status is Status.FAILURE and not it.passed_over:
                return Outcome(it.code, type=it.type, is_typo=it.is_typo)
        if "steps" not in self.document:
            return Outcome(None, outcomes["main"].result)
        if "result" not in self.document:
            return Outcome(None, {name: it.result for name, it in outcomes.items() if not it.code})
        reference = references.spelled_out(self.document["result"])
        if self._has_nothing_for_result(reference):
            return Outcome(None, reference.get("default"))
        try:
            return Outcome(None, Scope(self).follow(reference))
        except Unmet:
            return Outcome(None, None)
        except NotThere:
            return TYPO

    def _has_nothing_for_result(self, reference):
        """A step that was passed over or not needed has no result, and may have had no input."""
        if "step" not in reference or not self.outcome(reference["step"]).code:
            return False
        if reference.get("of") == "input":
            return not Scope(self).finds({"step": reference["step"], "of": "input"})
        return reference.get("of", "result") == "result"

    # A step's end.

    def outcome(self, name):
        """Raises `Open`."""
        if name not in self._outcomes:
            outcome = self.inheritance.kept_step(name) or self._decide(name)
            self._outcomes[name] = replace(outcome, passed_over=self._is_passed_over(name, outcome))
        return self._outcomes[name]

    def _decide(self, name):
        if name in self.stopped_groups:
            return self._stopped_group(name, *self.stopped_groups[name])
        is_single = not (self.is_batch(name) or self.is_loop(name))
        if is_single and (ended := self._ended(name, None)):
            return ended
        if obstacle := self.obstacle(name):
            if obstacle is TYPO and (size := self.known_sizes.get(name)) is not None:
                return replace(TYPO, result=[None] * size, items=(TYPO,) * size)
            return obstacle
        if is_single:
            raise Open(name)
        return self._batch(name) if self.is_batch(name) else self._loop(name)

    def _ended(self, name, index):
        if kept := self.inheritance.kept(name, index):
            return kept
        if run := self.runs.get((name, index)):
            outcome = run.child.end() if run.child else run.outcome
            return outcome and replace(outcome, run=run)
        return self.unrun.get((name, index))

    def _is_passed_over(self, name, outcome):
        optional = self.steps[name].get("optional")
        if outcome.status is not Status.FAILURE or outcome.code in STOPS or not optional:
            return outcome.code == "condition"
        failed = [it for it in outcome.items or [outcome] if it.status is Status.FAILURE]
        if any(it.is_typo or it.code in STOPS for it in failed):
            return False
        return optional is True or all(it.type in optional for it in failed)

    def obstacle(self, name):
        """How the step must end unrun, given the steps before it. None if it must run."""
        step, parents = self.steps[name], [self.outcome(it) for it in self.parents(name)]
        when = step.get("when", "success")
        if when == "success":
            parents = [it for it in parents if not it.passed_over]
        failed = any(it.status is Status.FAILURE or it.code == "upstream_failed" for it in parents)
        if when == "failure" and not failed:
            return Outcome("not_needed")
        if when == "success" and any(it.code for it in parents):
            return Outcome("upstream_failed" if failed else "not_needed")
        try:
            if when == "success" and any(map(self._misses_a_result, self._needs(name))):
                return Outcome("condition")
            if "if" in step and not Scope(self).holds(step["if"]):
                return Outcome("condition")
            self._first_inputs(name)
        except Unmet as unmet:
            is_skipped = when == "success" and self.outcome(unmet.step).passed_over
            return Outcome("condition") if is_skipped else TYPO
        except NotThere:
            return TYPO
        return None

    def _misses_a_result(self, reference):
        return "default" not in reference and self._is_to_passed_over(reference)

    def _is_to_passed_over(self, reference):
        """Whether it is to the result of a step that was passed over."""
        is_to_result = reference.get("of", "result") == "result" and "step" in reference
        return is_to_result and self.outcome(reference["step"]).passed_over

    # Batches and loops.

    def is_gap(self, name, index):
        source = references.spelled_out(self.steps[name].get("items_from", {}))
        if index is None or source.get("path") or source.get("of", "result") != "result":
            return False
        if "step" not in source:
            return False
        outcome = self.outcome(source["step"])
        return bool(outcome.has_result and outcome.items and outcome.items[index].code)

    def _batch(self, name):
        items = tuple(self._ended(name, index) for index in range(len(self._items(name))))
        if None in items:
            raise Open(f"{name}[{items.index(None)}]")
        failed = [item for item in items if item.status is Status.FAILURE]
        outcome = Outcome(None, [item.result for item in items], items=items)
        most = self.steps[name].get("tolerated_failures", 0)
        if len(failed) > (most if isinstance(most, int) else len(items) * int(most[:-1]) // 100):
            return replace(outcome, code="handler_error", is_typo=any(it.is_typo for it in failed))
        is_cancelled = any(item.code == "cancelled" for item in items)
        return replace(outcome, code="cancelled") if is_cancelled else outcome

    def _loop(self, name):
        rounds = []
        while (end := self.end_of_loop(name, len(rounds))) is None:
            rounds.append(self._ended(name, len(rounds)))
        return replace(end, rounds=(*rounds, self._ended(name, len(rounds))), run=None)

    def end_of_loop(self, name, index):
        """How the loop ends with this round. None if another must follow."""
        repeat, round = self.steps[name]["repeat"], self._ended(name, index)
        if round is None:
            raise Open(f"{name}[{index}]")
        if round.code:
            return round
        try:
            if Scope(self, round.result).holds(repeat["until"]):
                results = [self._ended(name, it).result for it in range(index + 1)]
                return Outcome(None, results if repeat.get("keep") == "all" else round.result)
            if index + 1 >= self.inheritance.kept_rounds(name) + repeat.get("max", MOST_ROUNDS):
                return Outcome("too_many_rounds")
        except NotThere:
            return TYPO
        return None

    def _stopped_group(self, name, code, size):
        if self.is_loop(name):
            rounds = []
            while not (len(rounds) == size and self._is_late_round(name, size, code)):
                if (round := self._ended(name, len(rounds))) is None:
                    break
                rounds.append(round)
            return Outcome(code, rounds=tuple(rounds))
        stop = Outcome(code, is_typo=code == "input_changed")
        if size is None:
            return stop
        indexes = range(len(self._items(name)))
        items = tuple(self._stopped_item(name, index) or stop for index in indexes)
        return replace(stop, result=[item.result for item in items], items=items)

    def _is_late_round(self, name, index, code):
        """A round whose row came after the stop, and which ran nothing, is not the loop's."""
        if run := self.runs.get((name, index)):
            return run.child.was_born_stopped if run.child else run.key is None
        round = self._ended(name, index)
        return round is not None and round.run is None and round.code == code

    def _stopped_item(self, name, index):
        """A batch does not wait for an item whose row came after its sweep. That runs nothing."""
        child = (run := self.runs.get((name, index))) and run.child
        is_late = child and child.was_born_stopped and not child.has_ended
        return None if is_late else self._ended(name, index)

    # What a task is given.

    def before(self, name):
        """The outcomes of the steps that it is after."""
        return {parent: self.outcome(parent) for parent in self.parents(name)}

    def readable(self, name):
        """All that a handler can read of the steps before it, but for errors' messages."""

        def seen(outcome):
            members = enumerate(outcome.items or outcome.rounds or ())
            failed = [[at, it.code, it.type] for at, it in members if it.status is Status.FAILURE]
            return [outcome.code, outcome.type, outcome.has_result and outcome.result, failed]

        return {parent: seen(it) for parent, it in self.before(name).items()}

    def input_of(self, name, index):
        """Raises `NotThere`."""
        if not (index and self.is_loop(name)):
            return self._first_inputs(name)[index or 0]
        scope = Scope(self, self._ended(name, index - 1).result)
        changes = self.steps[name]["repeat"].get("input_from", {})
        return scope.lay_over(self._first_inputs(name)[0], changes)

    def has_input(self, name, index):
        try:
            self.input_of(name, index)
        except NotThere:
            return False
        return True

    def _first_inputs(self, name):
        """One for each item, or the only one."""
        if name not in self._inputs:
            step, is_batch = self.steps[name], self.is_batch(name)
            own = step.get("input", None if is_batch or "input_from" in step else self.input)
            each = self._per_item(name)
            links = {at: it for at, it in step.get("input_from", {}).items() if at not in each}
            own = Scope(self).lay_over(own, links)

            def of_item(index, item):
                if each:
                    return Scope(self, index=index, item=item).lay_over(own, each)
                return _with_item(step, own, item)

            if is_batch:
                self._inputs[name] = [
                    None if self.is_gap(name, index) else of_item(index, item)
                    for index, item in enumerate(self._items(name))
                ]
            else:
                self._inputs[name] = [own]
        return self._inputs[name]

    def _items(self, name):
        step = self.steps[name]
        if "items_upload" in step:
            return self._uploads[step["items_upload"]]
        items = Scope(self).follow(step["items_from"]) if "items_from" in step else step["items"]
        if not isinstance(items, list):
            raise NotThere
        return items


def _with_item(step, shared, item):
    if "item_at" in step:
        return references.put(shared, step["item_at"], item)
    if shared is None:
        return item
    if not (isinstance(shared, dict) and isinstance(item, dict)):
        raise NotThere
    return shared | item
