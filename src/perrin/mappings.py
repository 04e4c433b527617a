"""The mapping type in frozen results."""

from typing import Any, NoReturn


class ReadOnly[Key, Item](dict[Key, Item]):
    """Unlike a mapping proxy, this can be pickled and written as JSON."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A result cannot be changed; copy it with dict().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)
