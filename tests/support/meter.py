"""What requests to AWS consume, and what that costs."""

from collections import Counter
from math import ceil

KB = 1024
GB = 1024**3
MILLION = 1_000_000

PRICES = {
    "write_units": 0.625 / MILLION,
    "read_units": 0.125 / MILLION,
    "lambda_requests": 0.20 / MILLION,
    "gb_seconds": 0.0000133334,
    "api_requests": 1.00 / MILLION,
    "sqs_requests": 0.40 / MILLION,
    "s3_puts": 5.00 / MILLION,
    "s3_gets": 0.40 / MILLION,
    "log_bytes": 0.50 / GB,
}
"""US dollars for one, in us-east-1 on arm64, with no free tier."""

METRIC_MONTH = 0.30
LOG_EVENT_OVERHEAD = 26
"""Bytes that CloudWatch adds to each line."""


class Usage(Counter):
    """The quantities of `PRICES`; `invocations`, API calls aside; and each operation by name."""

    def dollars(self, *quantities):
        return sum(self[name] * PRICES[name] for name in quantities or PRICES)

    def per(self, number):
        return Usage({name: value / number for name, value in self.items()})


def item_bytes(item):
    """DynamoDB counts each attribute's name and its value."""
    return sum(len(name) + _value_bytes(value) for name, value in item.items())


def _value_bytes(value):
    if "S" in value:
        return len(value["S"].encode())
    if "N" in value:
        return (len(value["N"].lstrip("-").strip("0")) + 1) // 2 + 1
    return sum(len(member.encode()) for member in value["SS"])


def write_units(old_bytes, new_bytes):
    """By the larger of the row before and after, even if the condition fails."""
    return max(1, ceil(max(old_bytes, new_bytes) / KB))


def index_units(old_place, new_place):
    """An entry of keys alone: one to enter, one to leave, both to move, none to stay."""
    return 0 if old_place == new_place else (old_place is not None) + (new_place is not None)


def read_units(size, *, consistent):
    """For one item, or for all of a query's page. Finding nothing costs the least there is."""
    return max(1, ceil(size / (4 * KB))) * (1 if consistent else 0.5)


def lambda_requests(event_bytes):
    """An asynchronous event pays again for each 64 KB beyond 256 KB."""
    return 1 + max(0, ceil((event_bytes - 256 * KB) / (64 * KB)))
