"""Writing and reading `protocol.Offsets`, which name some of a chunk's items."""

from collections.abc import Iterable

from taskmill.protocol import Offsets


def spell_offsets(offsets: Iterable[int]) -> Offsets:
    stretches: list[list[int]] = []
    for offset in sorted(offsets):
        if stretches and offset <= stretches[-1][1] + 1:
            stretches[-1][1] = offset
        else:
            stretches.append([offset, offset])
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in stretches)


def list_offsets(offsets: Offsets) -> list[int]:
    found: list[int] = []
    for stretch in filter(None, offsets.split(",")):
        low, _, high = stretch.partition("-")
        found += range(int(low), int(high or low) + 1)
    return found
