"""A handler's process that runs one task on the AWS adapters, and prints what it did and loaded.

Each request goes through all of botocore, and is answered just before it would be sent.
"""

import json
import sys
from io import BytesIO
from types import SimpleNamespace

import botocore.handlers
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

event, flag_row = map(json.loads, sys.argv[1:])
operations, reports = set(), []


def answer(request, event_name, **_):
    operations.add(operation := event_name.rpartition(".")[2])
    if operation == "UpdateItem":
        values = json.loads(request.body)["ExpressionAttributeValues"]
        reports.append(json.loads(values[":report"]["S"]))
    bodies = {"GetItem": json.dumps({"Item": flag_row}), "GetObject": "5000", "PutObject": ""}
    # DynamoDB answers a report with the row as it then is. Any row will do here.
    bodies["UpdateItem"] = json.dumps({"Attributes": flag_row})
    body = bodies.get(operation, "{}").encode()
    raw = HTTPResponse(BytesIO(body), preload_content=False)
    return AWSResponse(request.url, 200, {"content-length": str(len(body))}, raw)


# Importing Taskmill in a Lambda makes its clients, so the hook must come first.
botocore.handlers.BUILTIN_HANDLERS.append(("before-send", answer))

from taskmill import handler  # noqa: E402


@handler("pad", max_attempts=5)
def pad(task):
    task.heartbeat()
    return {"text": "x" * task.input, "key": task.idempotency_key}


pad(event, SimpleNamespace(aws_request_id="request", get_remaining_time_in_millis=lambda: 60_000))
print(json.dumps({"operations": [*operations], "report": reports[-1], "modules": [*sys.modules]}))
