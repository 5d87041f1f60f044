"""The edges of a graph, as its rows hold them."""

import graphlib
from collections.abc import Mapping, Sequence
from typing import Any

from taskmill import bounds
from taskmill.folders import Pack
from taskmill.model.steps import Edge
from taskmill.problems import Invalid, quoted
from taskmill.protocol import Payload
from taskmill.store import payloads


def wire(pack: Pack, parents: Sequence[Sequence[int]]) -> tuple[list[dict[str, Any]], Payload]:
    """Each step's `after` and `next`, by ordinal, and the job's `roots`."""
    following: list[list[Edge]] = [[] for _ in parents]
    for ordinal, before in enumerate(parents):
        for position, parent in enumerate(before):
            following[parent].append(Edge(ordinal, position, len(before)))
    fields = [
        {
            "after": payloads.packed(pack, before) if before else None,
            "next": payloads.packed(pack, edges) if edges else None,
        }
        for before, edges in zip(parents, following, strict=True)
    ]
    roots = [Edge(ordinal, 0, 0) for ordinal, before in enumerate(parents) if not before]
    return fields, payloads.packed(pack, roots)


def count(parents: Mapping[str, Sequence[str]], place: str) -> int:
    """Raises `Invalid` if there are too many."""
    if (edges := sum(map(len, parents.values()))) > bounds.EDGES:
        raise Invalid(f"{place}: there are {edges:,} edges, and the limit is {bounds.EDGES:,}.")
    return edges


def depth(parents: Mapping[str, Sequence[str]], place: str) -> int:
    """The steps on the longest path. Raises `Invalid` for a cycle."""
    depths: dict[str, int] = {}
    try:
        for name in graphlib.TopologicalSorter(parents).static_order():
            depths[name] = 1 + max((depths[parent] for parent in parents[name]), default=0)
    except graphlib.CycleError as error:
        cycle = [quoted(name) for name in error.args[1]]
        shown = cycle if len(cycle) <= 20 else [*cycle[:10], "…", *cycle[-2:]]
        raise Invalid(f"{place}: these form a cycle: {' → '.join(shown)}.") from None
    return max(depths.values())
