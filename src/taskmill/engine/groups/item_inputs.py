"""A batch whose `input_from` reads `$item` or an item's index.

Each item's own part of its input is worked out while the batch is expanded, and takes the item's
place in the batch's list. So a chunk, a retry and a handler see an ordinary item.
"""

from collections.abc import Mapping

from taskmill import bounds
from taskmill.engine.runs.references import Sources
from taskmill.model.flow import Reference
from taskmill.model.runs import GroupRun
from taskmill.problems import Invalid, placed
from taskmill.values import jsontext
from taskmill.values.slices import JsonText, NoPlace, merged, place


def per_item(links: Mapping[str, Reference]) -> dict[str, Reference]:
    """Those that differ by item, and those that go into the same field of the input as one does.

    An item is merged over the batch's input one level deep, so it must hold whole fields.
    """
    fields = {_field(pointer) for pointer, it in links.items() if it.is_per_member}
    return {at: it for at, it in links.items() if None in fields or _field(at) in fields}


def _field(pointer: str) -> str | None:
    return next(iter(jsontext.tokens(pointer)), None)


class ItemInputs:
    def __init__(self, batch: GroupRun, links: Mapping[str, Reference], sources: Sources) -> None:
        """`links` are those that `per_item` picks."""
        self._links, self._sources = links, sources
        self._is_merged = not any(it.reads("item") for it in links.values())
        self._computer = sources.computer([it for it in links.values() if it.is_per_member])
        shared = JsonText(sources.load(batch.job_ref, batch.input))
        names = [name for name in dict.fromkeys(map(_field, links)) if name is not None]
        found = ((name, shared.select([name])) for name in names)
        fields = (b"%s:%s" % (jsontext.dump(name), text) for name, text in found if text)
        self._fields = b"{%s}" % b",".join(fields)

    def __call__(self, item: bytes, index: int) -> bytes:
        """Raises `Invalid`."""
        values, size = {}, len(self._fields)
        for pointer, link in self._links.items():
            try:
                if link.is_per_member:
                    values[pointer] = self._sources.for_item(self._computer, link, index, item)
                else:
                    values[pointer] = self._sources.value(link)
            except Invalid as refusal:
                raise Invalid(placed(f"input_from.{pointer}".removesuffix("."), refusal)) from None
            if (size := size + len(values[pointer])) > bounds.BODY_BYTES + len(b"{}"):
                raise Invalid("input_from: it makes more than the limit of 4 MB for one item")
        self._sources.count_bytes(size)
        try:
            own = place(self._fields, values)
        except NoPlace as refusal:
            raise Invalid(f"input_from.{refusal.pointer}: {refusal}") from None
        if not self._is_merged:
            return own
        if not (own.startswith(b"{") and item.startswith(b"{")):
            raise Invalid("it and the step's input must be objects to be merged. Or read $item")
        return merged(own, item)
