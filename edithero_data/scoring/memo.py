"""Remembers a chain's small results between runs, keyed by the content that they came from."""

from collections.abc import Callable
from typing import Any, TypeVar

import orjson

from edithero_data.core.cache import Cache
from edithero_data.core.fingerprints import fingerprint

Value = TypeVar("Value")
_RUNS_KEPT = 16  # about this many different submissions are remembered per chain


class Memo:
    """JSON values in one cache entry. Runs that save at the same time can only cost each other a recomputation."""

    def __init__(self, cache: Cache, *identity: object) -> None:
        self._cache, self._key = cache, fingerprint("memo", *identity)
        self._stored = self._load()
        self._used: dict[str, Any] = {}

    def get(self, compute: Callable[[], Value], *inputs: object) -> Value:
        key = fingerprint(*inputs)
        if key not in self._used:
            self._used[key] = self._stored[key] if key in self._stored else compute()
        return self._used[key]

    def find(self, *inputs: object) -> Any:
        """The stored value, or None."""
        return self.get(lambda: None, *inputs)

    def put(self, value: object, *inputs: object) -> None:
        self._used[fingerprint(*inputs)] = value

    def save(self) -> None:
        used = dict(self._used)  # after an interruption, other threads may still be adding to it
        if any(key not in self._stored or value is not self._stored[key] for key, value in used.items()):
            others = [item for item in self._load().items() if item[0] not in used]
            entries = dict(others[-_RUNS_KEPT * len(used) :]) | used
            self._cache.put(self._key, orjson.dumps(entries, option=orjson.OPT_SERIALIZE_NUMPY))

    def _load(self) -> dict[str, Any]:
        data = self._cache.get(self._key)
        return {} if data is None else dict(orjson.loads(data))
