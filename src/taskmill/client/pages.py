"""Following a list's cursor."""

import time
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, pairwise
from typing import Any, TypedDict, TypeVar

import msgspec

from taskmill import bounds
from taskmill.client.transport import Transport
from taskmill.values import jsontext

T = TypeVar("T")

PAGE = 1000


class _Results(TypedDict):
    results: list[msgspec.Raw]
    cursor: str | None
    later_cursors: list[str]


def entries(
    transport: Transport, path: str, field: str, limit: int | None, filters: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    query = {**filters, "limit": min(limit or PAGE, PAGE)}
    page = _read(transport, path, field, query, None)
    yield from page[field]
    while page["cursor"] is not None:
        page = _read(transport, path, field, query, page["cursor"])
        yield from page[field]


def result_texts(transport: Transport, path: str, filters: Mapping[str, Any]) -> Iterator[bytes]:
    """Each entry of a list of results, as JSON that is not yet parsed.

    Results are read to their end, so the stack makes the next pages while one is being used.
    """

    def read(cursor: str | None, end: str | None) -> tuple[Any, str | None]:
        query = {**filters, "limit": bounds.RESULTS_PAGE, "end_cursor": end}
        return _read(transport, path, "results", query, cursor, _split), end

    coming: list[Callable[[], Any]] = [lambda: read(None, None)]
    while coming:
        page, end = coming.pop(0)()
        if page["cursor"] is not None:
            # What is left of this page's stretch of the list comes before all that was asked for.
            stretches = pairwise([page["cursor"], *page["later_cursors"], end])
            coming[:0] = [_in_thread(read, *it) for it in stretches]
        yield from map(bytes, page["results"])


def _read(
    transport: Transport,
    path: str,
    field: str,
    query: Mapping[str, Any],
    cursor: str | None,
    read: Callable[[bytes], Any] = jsontext.read,
) -> Any:
    page = transport.call("GET", path, query={**query, "cursor": cursor}, read=read)
    if cursor is not None and page["cursor"] == cursor and not page[field]:
        # The rest of the job is still being split into tasks.
        time.sleep(0.25)
    return page


def _split(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data, type=_Results)
    except (ValueError, RecursionError):
        # msgspec refuses an unpaired surrogate, even in text that it only passes over.
        page = jsontext.read(data)
        return page | {"results": jsontext.dump_each(page["results"])}


def begun(listed: Iterator[T]) -> Iterator[T]:
    """The same list, whose first page is asked for at once."""
    first = _in_thread(lambda: list(islice(listed, 1)))

    def every() -> Iterator[T]:
        yield from first()
        yield from listed

    return every()


def _in_thread(call: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Starts the call in a thread, and gives a function that waits for what it returns."""
    # Imported late: most commands read no second page.
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    future = pool.submit(call, *arguments)
    pool.shutdown(wait=False)
    return future.result
