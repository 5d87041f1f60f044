"""Turning a row, a plan or an event of format 1 or 2 into today's, with no other row at hand.

The row's next write stores it in today's format. Keys, tallies and blobs have the same layout in
every format.

Until format 3, one flat record was both a step and its run, and flags said what state that was in.
"""

import base64
import json
import zlib
from typing import Any

import msgspec

from taskmill.model.jobs import CANCELLED, EXPIRED
from taskmill.model.namespaces import id_in
from taskmill.model.runs import AnyRun, TaskId
from taskmill.model.schedules import SCHEDULE_LABEL
from taskmill.ports import FORMAT, Key
from taskmill.protocol import idempotency_key
from taskmill.store import keys

Old = dict[str, Any]
"""A record as its JSON has it, where a missing field has its default."""

FINAL = ("SUCCESS", "FAILURE", "CANCELLED", "SKIPPED")

FAILED = {"code": "handler_error", "message": "A step failed. Its tasks say why."}
"""The first release stored no error on a failed job, and today a job with none has succeeded."""

STAND_IN = 50_000
"""Format 2 added this to a batch's ordinal, to name a copy of its results in a step's `after`."""


def body(text: str) -> str:
    """A row's body in today's format."""
    old = json.loads(text)
    upgrade = {"task": _run, "batch": _run, "job": _job, "type": _type, "schedule": _schedule}.get(
        old.get("k")
    )
    return text if upgrade is None else json.dumps(upgrade(old), ensure_ascii=False)


def plan(text: bytes, format: int, wanted: slice) -> list[AnyRun]:
    """Some rows of a job that was accepted and not yet split. The others are not decoded."""
    text = msgspec.json.encode(msgspec.json.decode(text, type=list[msgspec.Raw])[wanted])
    if format == FORMAT:
        return msgspec.json.decode(text, type=list[AnyRun])
    return msgspec.convert([_run(old) for old in json.loads(text)], list[AnyRun])


def parents(ordinals: list[int]) -> list[int]:
    return [ordinal % STAND_IN for ordinal in ordinals]


def dispatch(event: Old) -> tuple[Key, str] | None:
    """The row and the claim of a dispatch that Lambda reports as failed, if that is an old one."""
    if not {"version", "task", "policy"} <= event.keys():
        return None
    old = event["task"]
    return keys.task(TaskId(old["j"], old["o"], old.get("i"), "chunk" in old)), _token(old)


def _picked(old: Old, *same: str, **renamed: str) -> Old:
    """The fields that `old` has of these. Each keyword gives a new name its old one."""
    names = {name: name for name in same} | renamed
    return {new: old[name] for new, name in names.items() if old.get(name) is not None}


def _record(old: Old) -> Old:
    return _picked(old, "w", "tries", "tried_at", "expires_at")


def _error(old: Old | None) -> Old | None:
    if old is None:
        return None
    if old["code"] in ("cancelled", "expired"):
        kind = "stop_undos" if old.get("skips_undo") else "stop"
    else:
        kind = "typo" if old.get("is_bad_reference") else "own"
    texts = _picked(old, "message", "traceback", "type", "log")
    return texts | {"code": old.get("later_code") or old["code"], "kind": kind}


def _undos(old: Old) -> str:
    return "owed" if old.get("owes_undo") else "some" if old.get("undoable") else "none"


def _type(old: Old) -> Old:
    """Its handler is taken to be outdated until the next tick has asked that function again."""
    return old | {"source": "", "entry_digest": ""}


def _schedule(old: Old) -> Old:
    """The runs that users had asked for stayed on its row until their turn, in `firing`."""
    if "firing_job_id" not in old:
        return old | _picked(old, asked="waiting")
    first = [old["firing"], old["firing_job_id"]]
    return old | {"firing": None, "asked": [first, *old.get("waiting", ())]}


# Runs.


def _run(old: Old) -> Old:
    is_group = old["k"] == "batch" or old.get("is_loop")
    step = _picked(old, "t", "priority", "options", "in", "af", "when", "key", "key_from")
    step |= _picked(old, n="s", flow="links") | ({} if "i" in old else _picked(old, "nx"))
    lineage = _picked(old, "origin", "is_forced", is_kept="kept")
    run = _record(old) | _picked(old, "j", "js", "o", "c", **{"in": "resolved"})
    run |= {"s": step, "ln": lineage, "stop": _error(old.get("stop")), "child_undos": _undos(old)}
    return run | (_group if is_group else _task)(old, step, lineage)


def _ended(old: Old) -> Old:
    return {
        "k": "ended",
        # An empty batch ended without noting the time.
        "at": old.get("fa") or 0,
        "error": _error(old.get("error")),
        "watcher": "scheduler" if old.get("handed_over") else "monitor",
        "queued": _queued(old),
    } | _picked(old, "r", "counts")


def _queued(old: Old) -> Old | None:
    limit, rank = old.get("parked") or (None, None)
    return limit and {"k": "queued", "limit": limit, "rank": rank}


def _parked(cause: str, until: int = 0, seconds: float = 0) -> Old:
    return {"k": "parked", "cause": cause, "until": until, "seconds": seconds}


def _task(old: Old, step: Old, lineage: Old) -> Old:
    lineage |= _picked(old, earlier="earlier_child", is_stale="replans_child")
    lineage["key"] = _key_taken_over(old, lineage)
    task: Old = {"k": "t", "st": _task_state(old)}
    task |= _picked(old, "a", "failures", "history", "sc", "slots", "spent")
    task["past"] = [it | {"error": _error(it.get("error"))} for it in old.get("past", ())]
    # Each attempt had a callback URL of its own.
    task["answered"] = max(old.get("a", 0) - (old.get("st") == "PROGRESS"), 0)
    if old.get("sa"):
        task["b"] = [old["sa"], old.get("rq")]
    if old.get("child"):
        task["child"] = _picked(old, "spawned", id="child")
    if "chunk" in old:
        moved = _picked(old["chunk"], pages="reports") | _picked(old, "item_at", nearby="items")
        task["chunk"] = old["chunk"] | moved
    if old.get("bs"):
        succession = json.loads(old["nx"]) if isinstance(old.get("nx"), str) else None
        task["p"] = ["i", old["i"], old["bs"], old.get("l", 0), old.get("shared"), succession]
    elif "i" in old:
        task["p"] = ["r", old["i"]]
    return task


def _key_taken_over(old: Old, lineage: Old) -> Old | None:
    """A retry's step named only the job that its key derived from.

    One that has attempts needs no more than that, as today's retry reads its key off those.
    """
    if "origin" not in lineage or not old.get("t") or "i" in old or old.get("a"):
        return None
    return {"key": idempotency_key(str(TaskId(lineage["origin"], old["o"])), "")}


def _task_state(old: Old) -> Old:
    not_before = old.get("not_before", 0)
    if old.get("st") in FINAL:
        if old.get("deadline") is None:
            return _ended(old)
        return {"k": "awaited", "ended": _ended(old), "running": _attempt(old)}
    if old.get("st") == "PROGRESS":
        return _parked("children") if old.get("child") else _attempt(old)
    if old.get("held"):
        return {"k": "blocked", "foregone": _ended(old) if old.get("kept") else None}
    if old.get("is_paused"):
        return _parked("paused", not_before)
    if queued := _queued(old):
        return queued
    if "links" in old and not (old.get("prepared") or old.get("a") or "resolved" in old):
        return {"k": "preparing"} | _picked(old, "gathered", "not_before")
    if not_before:
        return _parked("backoff" if old.get("a") else "time", not_before)
    return {"k": "ready"}


def _token(old: Old) -> str:
    """An old claim was named by its attempt's number."""
    return f"a{old['a']}"


def _attempt(old: Old) -> Old:
    if old.get("deferred_seconds") is not None:
        return _parked("callback", old["deadline"], old["deferred_seconds"])
    token = _token(old) + (f".{old['nonce']}.0" if old.get("nonce") else "")
    # Only a new report is judged by a claim's terms, and that comes after a resend has set them.
    claim = {"t": token, "p": {"s": 900}} | _picked(
        old, "resends", "first_resent_at", "false_starts"
    )
    if old.get("resend"):
        return {"k": "unsent", "claim": claim}
    running = {"k": "running", "earlier_pages": len(old.get("chunk", {}).get("reports", ()))}
    return (running if old.get("sa") else {"k": "sent"}) | {"c": claim, "d": old["deadline"]}


def _group(old: Old, step: Old, lineage: Old) -> Old:
    step["shape"] = {"k": "loop"} if old.get("is_loop") else _batch(old)
    lineage |= _picked(old, earlier="inherits", kept_rounds="first_round")
    lineage["error"] = _error(old.get("error")) if old.get("kept") else None
    if old.get("is_loop"):
        lineage["is_stale"] = old.get("has_inherited", False) and not old.get("first_round")
    else:
        lineage["is_stale"] = old.get("inherits_only_keys", False)
    return {"k": "g", "st": _group_state(old)} | _picked(old, "size", segments="chunks")


def _batch(old: Old) -> Old:
    if old.get("is_undo"):
        source: Old = {"k": "to_undo"}
    elif "upload" in old:
        source = {"k": "uploaded", "id": old["upload"]}
    elif "items_from" in old:
        source = {"k": "referenced", "reference": old["items_from"]}
    else:
        source = {"k": "listed", "segments": old["items"], "is_checked": not old.get("unchecked")}
    has_input_from = "links" in old and not old.get("has_fixed_input")
    was_counted = source.get("is_checked") and not has_input_from
    shape = {"k": "batch", "source": source, "size": old.get("size") if was_counted else None}
    return shape | _picked(old, "tolerated", "chunk_size", "item_at", lanes="l")


def _group_state(old: Old) -> Old:
    phase = old.get("phase", "expand")
    if old.get("st") in FINAL:
        return _ended(old)
    if old.get("held"):
        return {"k": "blocked"}
    if old.get("is_loop") and "size" in old:
        return {"k": "closing", "error": _error(old.get("error"))}
    if phase == "run":
        return {"k": "open", "is_drained": old.get("drained", False)}
    if not (old.get("stop") or old.get("kept")):
        has_input = "resolved" in old and "inherits" not in old
        if ("links" in old or "items_from" in old) and not (old.get("prepared") or has_input):
            return {"k": "preparing"} | _picked(old, "gathered")
        if old.get("not_before"):
            return _parked("time", old["not_before"])
    # The first release split every batch, where today only a retry's has rows to insert. It also
    # wrote "open" at once, and left the items that a retry keeps to its job's split.
    is_unsplit = phase == "split" or (phase == "open" and not old.get("has_inherited"))
    if is_unsplit and "inherits" in old:
        return {"k": "splitting"}
    return {"k": "expanding" if phase == "expand" else "opening"}


# Jobs.


def _job(old: Old) -> Old:
    standard = {"cancelled": CANCELLED, "expired": EXPIRED}.get(old.get("stop", ""))
    stop = (_error(old.get("error")) or msgspec.to_builtins(standard)) if standard else None
    pause = "held" if old.get("is_paused") else "lifting" if old.get("must_release") else "none"
    options = ("name", "labels", "fair_key", "webhook", "run_at", "scheduled_for", "by", "digest")
    outline = ("steps", "total", "type", "roots", "batches", "input", "result_from")
    return (
        _record(old)
        | _picked(old, "k", "id", "nonce", "namespace", "created_at", "deadline")
        | _picked(old, "may_have_retry", "history")
        | {
            "options": _picked(old, *options),
            "outline": _picked(old, *outline),
            "tree": _picked(old, "parent", "root", "depth", "undoes", "is_in_undo"),
            "retry": _picked(old, "rerun_from", "unfinished_undo", of="retry_of"),
            "phase": _job_phase(old, stop),
            "has_started": old.get("status", "INIT") != "INIT",
            "stop": stop,
            "tickets": [_ticket(old)] if "turn" in old else [],
            "pause": pause,
            "undos": _undos(old),
        }
    )


def _ticket(old: Old) -> Old:
    """The schedule may have had no namespace although its job has one. The job's id tells."""
    name, time = old["labels"][SCHEDULE_LABEL], old["scheduled_for"]
    namespace = None if old["id"] == id_in(None, "schedule", name, time) else old.get("namespace")
    state = "waits" if old["turn"] == "awaited" else "holds"
    return {"lock": ["schedule", namespace, name], "at": time, "state": state}


def _job_phase(old: Old, stop: Old | None) -> Old:
    failure, phase = _error(old.get("failure")), old.get("phase", "split")
    if old.get("status") in FINAL:
        unexplained = FAILED if old["status"] == "FAILURE" else None
        ended = {"k": "ended", "error": stop or failure or unexplained}
        return ended | _picked(old, "counts", at="finished_at", r="result")
    if phase == "split":
        plan = old.get("plan", [])
        if deflated := old.get("deflated_plan"):
            plan = zlib.decompress(base64.b64decode(deflated)).decode()
        elif isinstance(plan, list):
            plan = json.dumps(plan)
        return {"k": "planned", "plan": plan, "format": 2}
    if old.get("unfinished_undo") and not old.get("undo_failed_again"):
        return _parked("undo")
    if "counts" in old:
        kind = "undoing" if old.get("is_undoing") else "closing"
        return {"k": kind, "counts": old["counts"], "error": failure}
    if phase != "open":
        return {"k": "open"}
    if old.get("turn") == "awaited":
        return _parked("schedule")
    return _parked("time", old["run_at"]) if old.get("run_at") else {"k": "opening"}
