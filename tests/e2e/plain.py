"""A Lambda function that knows nothing of Taskmill."""

import os


def handle(event, context):
    orders = event["input"] or {}
    if event["taskmill"]["attempt"] <= orders.get("failures", 0):
        raise ValueError("flaky")
    if "crash" in orders:
        os._exit(1)
    return orders.get("return", event)
