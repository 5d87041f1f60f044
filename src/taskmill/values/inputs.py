"""An item's input: where it is placed in its batch's, and the concurrency key that it holds."""

import hashlib

from taskmill.bounds import clip
from taskmill.problems import Invalid, quoted
from taskmill.values import jsontext
from taskmill.values.jsontext import LONGEST_PARSED
from taskmill.values.slices import JsonText, merged, place

_NOTHING = JsonText(b"null")


def placed(shared: JsonText, item: bytes, pointer: str) -> tuple[bytes, JsonText]:
    """For `item_at`: the item's own input, and what that is merged over. Raises `ValueError`.

    Only the field that holds the item is copied, so the rest of a large input is stored once.
    """
    if (frame := shared.frames.get(pointer)) is None:
        path, around = jsontext.tokens(pointer), shared.data
        if is_merged := bool(path) and around.startswith(b"{"):
            around = b"{%s:%s}" % (jsontext.dump(path[0]), shared.select(path[:1]) or b"null")
        # No JSON text has a NUL in it, so one marks the item's place for all the items.
        before, _, after = place(around, {pointer: b"\0"}).partition(b"\0")
        frame = before, after, is_merged
        if len(around) <= LONGEST_PARSED:
            shared.frames[pointer] = frame
    return frame[0] + item + frame[1], shared if frame[2] else _NOTHING


def key_of_item(shared: JsonText, item: bytes, pointer: str) -> str:
    """As `key_at` in the merged input. Merging for each item would take its time by the square."""
    own, path = JsonText(item), jsontext.tokens(pointer)
    if not path:
        return key_at(JsonText(merged(shared.data, item)), pointer)
    return key_at(shared if own.locate(path[:1]) is None else own, pointer)


def key_at(input: JsonText, pointer: str) -> str:
    """The concurrency key that `pointer` finds. 42 and "42" are the same key. Raises `Invalid`."""
    found = input.select(jsontext.tokens(pointer))
    if found is None or found == b"null":
        raise Invalid(f"concurrency_key_from finds nothing at {quoted(pointer)}")
    if len(found) > LONGEST_PARSED:
        return hashlib.sha256(found).hexdigest()
    try:
        key = jsontext.read(found)
        text = key if isinstance(key, str) else jsontext.dump(key, sort_keys=True).decode()
    except RecursionError:
        raise Invalid(f"the key at {quoted(pointer)} is nested too deep") from None
    if clip(text, 800) == text:
        return text
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
