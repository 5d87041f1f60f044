"""Charge one customer, at a pace that the billing API accepts."""

import os

import urllib3
from pydantic import BaseModel

from taskmill import PermanentError, RetryLater, Task, handler

BILLING_URL = os.environ.get("BILLING_URL", "http://127.0.0.1:8801")


class Invoice(BaseModel):
    tenant: str
    customer: str
    cents: int


@handler("invoice", rate_per_second=20, key_concurrency=1, max_attempts=3)
def invoice(task: Task[Invoice]) -> dict[str, str]:
    reply = urllib3.request(
        "POST",
        f"{BILLING_URL}/charges",
        json=task.input.model_dump(),
        # The same in every attempt and in a retried job, so the API can tell a repeat.
        headers={"Idempotency-Key": task.idempotency_key},
        timeout=10,
        retries=False,
    )
    if reply.status == 429:
        raise RetryLater(float(reply.headers["Retry-After"]))
    if reply.status >= 500:
        raise ConnectionError(f"The billing API answered {reply.status}.")
    if reply.status != 201:
        raise PermanentError(reply.json()["error"])
    return {"charge": reply.json()["id"]}
