"""The process-wide cache of kernel matrices.

A search visits its folds in a cycle, where evicting the least recently used entry of a cache just
too small would miss every time. So a full cache keeps what it has and turns newcomers away, and
evicts only what has dropped out of the cycle.
"""

import os
import threading
import weakref
from collections import Counter, OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from kernel_mix.runtime.memory import memory_limit
from kernel_mix.views import Block

_DEFAULT_BYTES = 2 * 10**9
_REMEMBERED_REFUSALS = 20_000
_ENTRY_OVERHEAD = 1024


@dataclass
class _Entry:
    value: Any
    size: int
    source: str
    last_used: int


def cache_budget() -> int:
    """Return the cache's size in bytes: ``KERNEL_MIX_CACHE_MB``, or 2 GB within ⅛ of memory."""
    setting = os.environ.get("KERNEL_MIX_CACHE_MB")
    if setting is None:
        return min(_DEFAULT_BYTES, memory_limit() // 8)
    try:
        return int(float(setting) * 1e6)
    except ValueError:
        raise ValueError(f"KERNEL_MIX_CACHE_MB must be a number, got {setting!r}.") from None


class Cache:
    """A bounded store whose entries go when the user's data that they came from does."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._lock = threading.RLock()  # the garbage collector can release a block mid-call
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()  # longest unused first
        self._cycle = 0  # the longest wait between two uses of an entry
        self._refused: OrderedDict[int, int] = OrderedDict()
        self._watched: weakref.WeakSet[Block] = weakref.WeakSet()
        self._holders: Counter[str] = Counter()
        self._clock = 0
        self.size = 0

    def clear(self) -> None:
        """Drop every entry."""
        with self._lock:
            self._drop(list(self._entries))
            self._refused.clear()

    def get(self, key: Hashable) -> Any:
        """Return the stored value, or ``None``."""
        with self._lock:
            self._clock += 1
            if (entry := self._entries.pop(key, None)) is None:
                return None
            self._cycle = max(self._cycle, self._clock - entry.last_used)
            entry.last_used = self._clock
            self._entries[key] = entry
            return entry.value

    def put(self, key: Hashable, value: Any, size: int, block: Block) -> bool:
        """Store a value computed from `block` if it is worth the room, and say whether it was."""
        budget, size = cache_budget(), size + _ENTRY_OVERHEAD
        if size > budget / 4:  # too few would fit to help any search
            return False
        with self._lock:
            self._drop([key])
            refused_at = self._refused.pop(hash(key), None)
            # Data that lives for one call may never come back: wait until it does.
            wanted = refused_at is not None or block.holder != "call"
            waited = 0 if refused_at is None else self._clock - refused_at
            self._cycle = max(self._cycle, waited)
            # A wait too short for the entries to have had their turn is a repeat, not a cycle.
            came_round = waited >= len(self._entries) / 2
            if wanted and self.size + size > budget:
                self._drop_idle(waited if came_round else max(2 * self._cycle, len(self._entries)))
            if not wanted or self.size + size > budget:
                self._refuse(key, self._clock if came_round else self._clock - waited)
                return False
            self._entries[key] = _Entry(value, size, block.digest, self._clock)
            self.size += size
            if block.holder == "user" and block not in self._watched:
                self._watched.add(block)
                self._holders[block.digest] += 1
                weakref.finalize(block, self._release, block.digest)
            return True

    def _drop_idle(self, patience: int) -> None:
        """Drop what has sat unused for more than `patience` lookups."""
        cutoff = self._clock - patience
        while self._entries:
            key, entry = next(iter(self._entries.items()))
            if entry.last_used >= cutoff:
                return
            self._drop([key])
            self._refuse(key, entry.last_used)  # if it comes back, the cycle is longer than thought

    def _refuse(self, key: Hashable, last_wanted: int) -> None:
        self._refused[hash(key)] = last_wanted
        if len(self._refused) > _REMEMBERED_REFUSALS:
            self._refused.popitem(last=False)

    def _release(self, source: str) -> None:
        with self._lock:
            self._holders[source] -= 1
            if self._holders[source] <= 0:
                del self._holders[source]
                self._drop([k for k, e in list(self._entries.items()) if e.source == source])

    def _drop(self, keys: list[Hashable]) -> None:
        for key in keys:
            if (entry := self._entries.pop(key, None)) is not None:
                self.size -= entry.size
        if not self._entries:
            self._cycle = 0


CACHE = Cache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CACHE._start)  # another thread may have held the lock


def clear_cache() -> None:
    """Free the kernel matrices that this process keeps for searches. No result changes."""
    CACHE.clear()
