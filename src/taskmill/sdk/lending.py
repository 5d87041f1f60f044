"""A large value that many items of a chunk read, and that is parsed only once.

No item may see what another has changed. Items that run one after another get the value itself,
which notes any change. Once one has changed it, and in a bulk handler from the start, each item
gets a view: a copy of the top level, which copies each dict or list below when that is reached.
"""

from collections.abc import Callable
from typing import Any

_CHANGES: dict[type, str] = {
    dict: "__setitem__ __delitem__ __ior__ clear pop popitem setdefault update",
    list: "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove "
    "reverse sort",
}
_GIVE_ONE: dict[type, str] = {dict: "__getitem__ get pop setdefault", list: "__getitem__ pop"}
"""The methods that give out the member which their first argument names."""
_GIVE_ANY: dict[type, str] = {
    dict: "__or__ __ror__ copy items popitem values",
    list: "__add__ __imul__ __iter__ __mul__ __reversed__ __rmul__ copy sort",
}


class Loan:
    def __init__(self, read: Callable[[], Any]) -> None:
        """`read` gives the value anew."""
        self._read = read
        self._original = _Original(read())
        self._was_changed = False

    def take(self, *, is_alone: bool) -> Any:
        """`is_alone` if each item that took it before has ended."""
        if self._original.has_changed():
            self._original, self._was_changed = _Original(self._read()), True
        original = self._original
        return (
            original.value if is_alone and not self._was_changed else original.view(original.value)
        )


class _Original:
    """The value as it was read, in dicts and lists of classes of its own."""

    def __init__(self, value: Any) -> None:
        self._is_changed = False
        self._dict, self._list = self._watched(dict), self._watched(list)
        self._views = {self._dict: self._viewing(dict), self._list: self._viewing(list)}
        self._lists: list[list[Any]] = []
        self.value = self._wrapped(value)
        self._as_read = list(map(list, self._lists))

    def has_changed(self) -> bool:
        # heapq changes a list without calling its methods. Comparing compares only addresses.
        return self._is_changed or self._lists != self._as_read

    def view(self, value: Any) -> Any:
        """What is no dict or list of the original is returned as it is."""
        return kind(value) if (kind := self._views.get(type(value))) else value

    def _wrapped(self, value: Any) -> Any:
        if isinstance(value, dict):
            return self._dict(zip(value, map(self._wrapped, value.values()), strict=True))
        if isinstance(value, list):
            self._lists.append(value := self._list(map(self._wrapped, value)))
        return value

    def _watched(self, plain: type) -> type:
        def note(*_: Any) -> None:
            self._is_changed = True

        return _subclass(plain, dict.fromkeys(_CHANGES[plain].split(), note))

    def _viewing(self, plain: Any) -> type:
        """Code in C can reach a member of the original past these methods. A change to that member
        is then noted, so that later items still get the value as it was."""

        def copy_one(view: Any, key: Any = -1, *_: Any) -> None:
            if isinstance(key, slice):
                return copy_all(view)
            try:
                plain.__setitem__(view, key, self.view(plain.__getitem__(view, key)))
            except LookupError:
                return None

        def copy_all(view: Any, *_: Any) -> None:
            for key, member in (
                dict.items(view) if plain is dict else enumerate(list.__iter__(view))
            ):
                if type(member) in self._views:
                    plain.__setitem__(view, key, self.view(member))

        first: dict[str, Callable[..., None]] = dict.fromkeys(_GIVE_ONE[plain].split(), copy_one)
        first |= dict.fromkeys(_GIVE_ANY[plain].split(), copy_all)
        # `dict(view)` calls none of a view's methods unless its class has an `__iter__`.
        first.setdefault("__iter__", lambda _: None)
        if plain is list:
            # `[1] + view` asks the view first, and on its refusal takes the members as they are.
            first["__radd__"] = copy_all
        return _subclass(plain, first)


def _subclass(plain: type, first: dict[str, Callable[..., None]]) -> type:
    """`first` has, for some methods, what is to be called with their arguments before they are."""

    def extended(name: str) -> Callable[..., Any]:
        before, method = first[name], getattr(plain, name, lambda *_: NotImplemented)

        def call(*arguments: Any, **named: Any) -> Any:
            before(*arguments)
            return method(*arguments, **named)

        return call

    def reduce(value: Any, _: int) -> tuple[Any, ...]:
        """A copy or a pickle is a plain one."""
        return plain, (plain(value),)

    methods = {name: extended(name) for name in first}
    return type(plain.__name__, (plain,), methods | {"__slots__": (), "__reduce_ex__": reduce})
