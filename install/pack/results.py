"""Drops what ComfyUI has cached of some node types, and of all that they feed."""

import sys
import traceback
from collections.abc import Iterator
from typing import Any

# What the caches keep by the same keys as their results.
TABLES = ("cache", "used_generation", "children", "timestamps")


def forget(types: set[str], queue: Any) -> None:
    """No run may be under way."""
    known = getattr(sys.modules.get("comfy_execution.caching"), "NODE_CLASS_CONTAINS_UNIQUE_ID", {})
    for name in types:
        known.pop(name, None)
    try:
        caches = next(_executors()).caches.all
        types = types | {name for cache in caches for name in _expanding_into(cache, types)}
        for cache in caches:
            _drop(cache, types)
    except (StopIteration, AttributeError):
        # This ComfyUI keeps them some other way, so they must all go.
        if hasattr(queue, "set_flag"):
            queue.set_flag("unload_models", False)
            queue.set_flag("free_memory", True)


def _executors() -> Iterator[Any]:
    """Only the thread that runs prompts has hold of it."""
    for top in sys._current_frames().values():
        for frame, _ in traceback.walk_stack(top):
            if frame.f_code.co_name == "prompt_worker":
                yield from (it for it in frame.f_locals.values() if hasattr(it, "caches"))


def _expanding_into(cache: Any, types: set[str]) -> Iterator[str]:
    """The types of the nodes that ran one of `types` as a part of themselves."""
    for (_, parent), inner in getattr(cache, "subcaches", {}).items():
        deeper = list(_expanding_into(inner, types))
        if deeper or _mentions(tuple(inner.cache_key_set.subcache_keys.values()), types):
            yield from [parent, *deeper]


def _drop(cache: Any, types: set[str]) -> None:
    for key in [key for key in getattr(cache, "cache", ()) if _mentions(key, types)]:
        for table in TABLES:
            getattr(cache, table, {}).pop(key, None)
    for inner in getattr(cache, "subcaches", {}).values():
        _drop(inner, types)


def _mentions(key: object, types: set[str]) -> bool:
    """A result's key has the type of its node, and of every node upstream."""
    if isinstance(key, tuple | frozenset):
        return any(_mentions(part, types) for part in key)
    return isinstance(key, str) and key in types
