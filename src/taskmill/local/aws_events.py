"""What AWS itself writes for a function: ticks, queue messages, failures and their records."""

import json
import time

from taskmill.local.messages import Reply
from taskmill.values import times

TICK = json.dumps({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}}).encode()

RECORD_BYTES = 1024 * 1024
"""A destination record is an asynchronous event, so Lambda cannot deliver a larger one."""


def queue_event(message: str, *more: str) -> bytes:
    records = [{"eventSource": "aws:sqs", "body": body} for body in (message, *more)]
    return json.dumps({"Records": records}).encode()


def failure(type: str, message: str, trace: list[str] | None = None) -> Reply:
    fields = {"errorType": type, "errorMessage": message} | ({"stackTrace": trace} if trace else {})
    return Reply(json.dumps(fields).encode(), failed=True)


def function_arn(function: str) -> str:
    return f"arn:aws:lambda:local:000000000000:function:{function}"


def destination_record(function: str, request_id: str, event: bytes, reply: Reply | None) -> bytes:
    """With no reply, the record of an event that was dropped before the function ran."""
    condition = "RetriesExhausted" if reply and reply.failed else "Success"
    fields: dict[str, object] = {
        "version": "1.0",
        "timestamp": times.show(time.time_ns() // 1000),
        "requestContext": {
            "requestId": request_id,
            "functionArn": f"{function_arn(function)}:$LATEST",
            "condition": condition if reply else "EventAgeExceeded",
            "approximateInvokeCount": int(reply is not None),
        },
    }
    payloads = b',"requestPayload":' + event
    if reply is not None:
        error = {"functionError": "Unhandled"} if reply.failed else {}
        fields["responseContext"] = {"statusCode": 200, "executedVersion": "$LATEST", **error}
        payloads += b',"responsePayload":' + reply.payload
    return json.dumps(fields).encode()[:-1] + payloads + b"}"
