"""Values that are worked out on first use, once, whichever threads ask for them."""

import os
import threading
from collections.abc import Callable, Hashable, MutableMapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

Value = TypeVar("Value")


def remember(store: MutableMapping[Any, Any], key: Hashable, compute: Callable[[], Value]) -> Value:
    """`store[key]`, computed if it is absent. Only threads that want the same key wait for each other."""
    if key not in store:
        lock = f"lock of {key!r} in {os.getpid()}"  # a forked child must not wait for its parent's threads
        with store.setdefault(lock, threading.RLock()):
            try:
                if key not in store:
                    store[key] = compute()
            finally:
                store.pop(lock, None)
    value: Value = store[key]
    return value


if TYPE_CHECKING:
    once = cached_property
else:

    class once(cached_property):
        """A `cached_property` that locks one value. Before Python 3.12, that one locks every instance of the class."""

        def __get__(self, instance, owner=None):
            return self if instance is None else remember(vars(instance), self.attrname, lambda: self.func(instance))
