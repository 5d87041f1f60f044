"""A large value that many items of a chunk read, and that is parsed only once.

No item may see what another has changed. Items that run one after another get the value itself,
which notes any change. Once one has changed it, and in a bulk handler from the start, each item
gets a view: a copy of the top level, which copies each dict or list below when that is reached.
"""

from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

_CHANGES: dict[type, str] = {
    dict: "__setitem__ __delitem__ __ior__ clear pop popitem setdefault update",
    list: "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove "
    "reverse sort",
}
_GIVE_ONE: dict[type, str] = {dict: "get pop setdefault", list: "pop"}
"""The methods that give out the member which their first argument names."""
_GIVE_ANY: dict[type, str] = {
    dict: "__or__ __ror__ copy items popitem values",
    list: "__add__ __imul__ __iter__ __mul__ __radd__ __reversed__ __rmul__ copy sort",
}
"""A list has no `__radd__`, but `[1] + it` asks a subclass that has one before it takes members."""


class Loan:
    def __init__(self, read: Callable[[], Any]) -> None:
        """`read` gives the value anew, in plain dicts and lists."""
        self._read = read
        self._original = _Original(read())
        self._was_changed = False

    def take(self, *, is_alone: bool) -> Any:
        """`is_alone` if each item that took it before has ended."""
        if self._original.has_changed():
            self._original, self._was_changed = _Original(self._read()), True
        if is_alone and not self._was_changed:
            return self._original.reach(self._original.value)
        return self._original.view(self._original.value)


class _Original:
    """The value as it was read, in dicts and lists of classes of its own.

    Code in C can get at a member past the methods of a view. A change to that member is then noted
    too, so that later items still get the value as it was.
    """

    def __init__(self, value: Any) -> None:
        self._is_changed = False
        self._lists: set[type] = set()
        self._classes: dict[tuple[type, bool], type] = {}
        """By the plain class, and by whether a member is a list."""
        self._views: dict[type, type] = {}
        for plain, names in _CHANGES.items():
            watched = _subclass(plain, dict.fromkeys(names.split(), self._note_change))
            # Reading is slower in this class, so only what has a list as a member gets it.
            reaching = _visiting(watched, plain, self._lists, self.reach)
            self._classes |= {(plain, False): watched, (plain, True): reaching}
            viewing = _visiting(plain, plain, self._views, self.view)
            self._views |= {watched: viewing, reaching: viewing}
        self._lists |= {self._classes[list, False], self._classes[list, True]}
        self._as_read: dict[int, list[Any]] = {}
        """A copy of each list, by the list's id."""
        self._reached: dict[int, list[Any]] = {}
        self.value = self._wrapped(value)

    def has_changed(self) -> bool:
        """heapq changes a list without calling its methods, so each list that the last item reached
        is compared with its copy. Comparing them all would take as long as the value is large."""
        reached, self._reached = self._reached, {}
        return self._is_changed or any(it != self._as_read[at] for at, it in reached.items())

    def reach(self, value: Any) -> Any:
        if type(value) in self._lists:
            self._reached[id(value)] = value
        return value

    def view(self, value: Any) -> Any:
        if (viewing := self._views.get(type(value))) is None:
            return value
        if isinstance(value, list):
            return viewing(list.__iter__(value))
        has_lists = type(value) is self._classes[dict, True]
        return viewing(dict.items(value) if has_lists else value)

    def _note_change(self, *_: Any) -> None:
        self._is_changed = True

    def _wrapped(self, value: Any) -> Any:
        if (plain := type(value)) not in _CHANGES:
            return value
        has_lists = False
        for key, member in value.items() if plain is dict else enumerate(value):
            if type(member) in _CHANGES:
                has_lists |= type(member) is list
                value[key] = self._wrapped(member)
        wrapped = self._classes[plain, has_lists](value)
        if plain is list:
            self._as_read[id(wrapped)] = value
        return wrapped


def _visiting(base: type, plain: Any, kinds: Container[type], visit: Callable[[Any], Any]) -> type:
    """A class that replaces a member of these kinds with `visit(member)` before it gives it out."""
    fetch, put = plain.__getitem__, plain.__setitem__

    def visit_all(parent: Any, *_: Any) -> None:
        for key, it in dict.items(parent) if plain is dict else enumerate(list.__iter__(parent)):
            if type(it) in kinds:
                put(parent, key, visit(it))

    def get_item(parent: Any, key: Any) -> Any:
        if type(key) is slice:
            visit_all(parent)
        if type(member := fetch(parent, key)) in kinds:
            put(parent, key, member := visit(member))
        return member

    def visit_one(parent: Any, key: Any = -1, *_: Any) -> None:
        with suppress(LookupError):
            get_item(parent, key)

    # `dict(it)` calls none of a subclass's methods unless that has an `__iter__` of its own.
    first: dict[str, Callable[..., None]] = {"__iter__": lambda _: None}
    first |= dict.fromkeys(_GIVE_ONE[plain].split(), visit_one)
    first |= dict.fromkeys(_GIVE_ANY[plain].split(), visit_all)
    return _subclass(base, first, __getitem__=get_item)


def _subclass(base: type, first: dict[str, Callable[..., None]], **methods: Any) -> type:
    """`first` has, for some methods, what is to be called with their arguments before they are."""
    plain = dict if issubclass(base, dict) else list

    def extended(name: str) -> Callable[..., Any]:
        before, method = first[name], getattr(base, name, lambda *_: NotImplemented)

        def call(*arguments: Any, **named: Any) -> Any:
            before(*arguments)
            return method(*arguments, **named)

        return call

    def reduce(value: Any, _: int) -> tuple[Any, ...]:
        """A copy or a pickle is a plain one."""
        return plain, (plain(value),)

    methods |= {name: extended(name) for name in first}
    return type(plain.__name__, (base,), methods | {"__slots__": (), "__reduce_ex__": reduce})
