"""What a Map gives when its children have ended, and the files of its ResultWriter."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from taskmill.bounds import MB
from taskmill.states import values
from taskmill.states.effects import Child, Failed, Outcome, RunMap, Succeeded, Writer
from taskmill.states.errors import StateError

WRITER_FAILED = "States.ResultWriterFailed"
TOO_MANY = Failed(
    "States.ExceedToleratedFailureThreshold",
    "The specified tolerated failure threshold was exceeded",
)
FILE_BYTES = 16 * MB
"""Where the next file of results is begun, so that a writer holds little."""


class Ended(NamedTuple):
    child: Child
    outcome: Outcome | None
    """None if the Map failed before this child had ended."""
    started_at: int = 0
    stopped_at: int = 0


def failure(run: RunMap, last: Failed, failed: int, items: int) -> Failed | None:
    """The Map's outcome, if it is to stop now that `failed` of its `items` have failed."""
    if run.run_arn is None:
        return last
    return TOO_MANY if run.tolerance.exceeded(failed, items) else None


def outcome(run: RunMap, ended: Iterable[Ended]) -> Outcome:
    """Of a Map that `failure` did not stop. `ended` is in order, and unread if it went to S3."""
    writer = run.writer or Writer("COMPACT")
    if writer.bucket is not None:
        place = {"Bucket": writer.bucket, "Key": _key(run, writer, "manifest.json")}
        return Succeeded({"MapRunArn": run.run_arn, "ResultWriterDetails": place})
    try:
        entries = list(values.each_bounded(it for each in ended for it in _entries(writer, each)))
    except StateError as error:
        return error.failed
    return Succeeded("\n".join(map(values.to_text, entries)) if writer.lines else entries)


def files(run: RunMap, ended: Iterable[Ended]) -> Iterator[tuple[str, bytes]]:
    """The key and body of each object for the writer's bucket, and last of the manifest."""
    writer = run.writer
    assert writer is not None
    listed: dict[str, list[Any]] = {"FAILED": [], "PENDING": [], "SUCCEEDED": []}
    waiting: dict[str, list[bytes]] = {status: [] for status in listed}
    sizes = dict.fromkeys(listed, 0)

    def file(status: str) -> tuple[str, bytes]:
        entries, waiting[status], sizes[status] = waiting[status], [], 0
        body = b"\n".join([*entries, b""]) if writer.lines else b"[" + b",".join(entries) + b"]"
        key = _key(run, writer, f"{status}_{len(listed[status])}.json{'l' * writer.lines}")
        listed[status].append({"Key": key, "Size": len(body)})
        return key, body

    for each in ended:
        status = _status(each)
        for entry in map(values.encode, _entries(writer, each)):
            waiting[status].append(entry)
            sizes[status] += len(entry)
        if sizes[status] >= FILE_BYTES:
            yield file(status)
    yield from (file(status) for status in listed if waiting[status])
    manifest = {"DestinationBucket": writer.bucket, "MapRunArn": run.run_arn, "ResultFiles": listed}
    yield _key(run, writer, "manifest.json"), values.encode(manifest)


def _key(run: RunMap, writer: Writer, name: str) -> str:
    prefix = writer.prefix and writer.prefix.removesuffix("/") + "/"
    return f"{prefix}{str(run.run_arn).rpartition(':')[2]}/{name}"


def _status(ended: Ended) -> str:
    if ended.outcome is None:
        return "PENDING"
    return "FAILED" if isinstance(ended.outcome, Failed) else "SUCCEEDED"


def _entries(writer: Writer, ended: Ended) -> list[Any]:
    if isinstance(ended.outcome, Succeeded) and writer.transformation != "NONE":
        output = ended.outcome.output
        flattens = writer.transformation == "FLATTEN" and isinstance(output, list)
        return output if flattens else [output]
    return [_described(ended)]


def _described(ended: Ended) -> dict[str, Any]:
    execution, end = ended.child.execution, ended.outcome
    assert execution is not None
    described: dict[str, Any] = {
        "ExecutionArn": execution.id,
        "Input": values.to_text(execution.input),
        "InputDetails": {"Included": True},
        "Name": execution.name,
        "RedriveCount": execution.redrives,
        "StateMachineArn": execution.machine_id,
        "Status": _status(ended),
    }
    if end is None:
        return described
    described["StartDate"] = values.timestamp(ended.started_at)
    described["StopDate"] = values.timestamp(ended.stopped_at)
    if isinstance(end, Failed):
        return described | {"Error": end.error, "Cause": end.cause, "RedriveStatus": "REDRIVABLE"}
    output = {"Output": values.to_text(end.output), "OutputDetails": {"Included": True}}
    return described | output | {"RedriveStatus": "NOT_REDRIVABLE"}
