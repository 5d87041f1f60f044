"""A batch's items and results in S3."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

from taskmill.builder.placeholders import Document, constant, is_undecided, reference


@dataclass
class Written:
    """The result of a batch that writes its items' results to S3."""

    url: str
    """Of the manifest."""
    counts: dict[str, int]


@dataclass
class InS3:
    url: object
    options: Document

    def document(self, graph: object) -> Any:
        url = place(self.url, graph, "items_s3")
        return {"url": url} | constant(self.options, "An option of a file") if self.options else url


def in_s3(url: str, /, **options: Any) -> Iterable[Any]:
    """For `Graph.batch`: the items of a file, or the objects under a prefix. `url` may come from a
    step, and `options` are those of `items_s3`."""
    return cast("Iterable[Any]", InS3(url, options))


def place(url: object, graph: object, field: str) -> Any:
    if not is_undecided(url):
        return constant(url, field)
    # A bare name would be taken for a URL.
    found = reference(url, field).short((graph,))
    return {"step": found} if isinstance(found, str) else found
