"""Find the days that have orders, fetch each day's, and report on them all."""

import os
from collections import Counter
from typing import Any

import urllib3

from taskmill import Task, handler

SHOP_URL = os.environ.get("SHOP_URL", "http://127.0.0.1:8803")


def get(path: str) -> Any:
    reply = urllib3.request("GET", SHOP_URL + path, timeout=10, retries=False)
    if reply.status != 200:
        raise ConnectionError(f"The shop answered {reply.status}.")
    return reply.json()


@handler("find-days")
def find_days(task: Task) -> Any:
    return get("/days")


@handler("fetch-orders")
def fetch_orders(task: Task[str]) -> Any:
    return get(f"/days/{task.input}/orders")


@handler("report-sales")
def report_sales(task: Task) -> dict[str, Any]:
    orders = [order for day in task.results["fetch"] for order in day]
    cents: Counter[str] = Counter()
    for order in orders:
        cents[order["product"]] += order["cents"]
    return {"orders": len(orders), "cents": dict(cents.most_common())}
