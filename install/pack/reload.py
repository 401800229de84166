"""Loads one pack's Python anew, between runs. src/comfyui/reload.rs reads the answers."""

import contextlib
import importlib.util
import linecache
import logging
import re
import sys
import traceback
from pathlib import Path
from typing import Any

import nodes

from . import results
from .code import Code
from .outbox import Message

GONE = {"obstacles": ["is not in custom_nodes"]}
# What aiohttp raises for a route or a middleware that comes once it serves.
FROZEN = re.compile(r"^RuntimeError: Cannot .*frozen", re.MULTILINE)

# By path. The search takes a moment, so only a reload repeats it.
_obstacles: dict[str, list[str]] = {}


class _Complaints(logging.Handler):
    """The loader only logs why a pack failed, but does so while the exception is at hand."""

    latest = "ComfyUI skips it."

    def emit(self, record: logging.LogRecord) -> None:
        self.latest = traceback.format_exc() if sys.exc_info()[1] else record.getMessage()


class _Foreign(set[str]):
    """The names that a pack may not take. Notes those that it asks for."""

    def __init__(self, names: set[str]) -> None:
        super().__init__(names)
        self.wanted: list[str] = []

    def __contains__(self, name: object) -> bool:
        if is_taken := super().__contains__(name):
            self.wanted.append(str(name))
        return is_taken


async def inspect(server: Any, pack: str, names: list[str]) -> Message:
    """Runs none of the pack's code."""
    if not (code := Code.find(pack)):
        return GONE
    if names:
        return {"rivals": code.rivals(names)}
    if code.path not in _obstacles:
        _obstacles[code.path] = code.obstacles(server)
    # A run of one of its nodes looks like a thread of its own, and a reload waits for that.
    with server.prompt_queue.mutex:
        at_work = [] if _is_busy(server) else code.at_work()
    return {"obstacles": _obstacles[code.path] + at_work}


async def reload(server: Any, pack: str) -> Message:
    # While this is held, no run begins.
    with server.prompt_queue.mutex:
        if _is_busy(server):
            return {"is_busy": True}
        if not (old := Code.find(pack)):
            return GONE
        _obstacles[old.path] = old.obstacles(server)
        if obstacles := _obstacles[old.path] + old.at_work():
            return {"obstacles": obstacles}
        served = _static_routes(server)
        answer = await _replace(old)
        if FROZEN.search(answer.get("traceback", "")) or _static_routes(server) - served:
            answer["obstacles"] = [*answer.get("obstacles", []), "adds routes"]
        if "node_types" in answer:
            results.forget({*answer["node_types"], *answer["gone"]}, server.prompt_queue)
            new = Code(old.path)
            _obstacles[old.path] = new.obstacles(server)
            answer["obstacles"] += _obstacles[old.path] + new.at_work()
            logging.info("Duddy has reloaded %s.", old.name)
        return answer


def _is_busy(server: Any) -> bool:
    return any(server.prompt_queue.get_current_queue_volatile())


def _static_routes(server: Any) -> set[str]:
    """These hold no code, so only a new one is an obstacle."""
    return {route.prefix for route in server.routes if hasattr(route, "prefix")}


async def _replace(old: Code) -> Message:
    """Leaves everything of the old code in place if the new does not load."""
    classes, titles, folders = tables = (
        nodes.NODE_CLASS_MAPPINGS,
        nodes.NODE_DISPLAY_NAME_MAPPINGS,
        nodes.EXTENSION_WEB_DIRS,
    )
    before = [dict(table) for table in tables]
    had = old.node_types()
    for name in had:
        del classes[name]
        titles.pop(name, None)
    foreign = _Foreign(set(classes))
    _unload(old)
    if problem := await _load(old.path, foreign):
        _unload(Code(old.path))
        sys.modules.update(old.modules)
        for table, was in zip(tables, before, strict=True):
            _restore(table, was)
        return {"traceback": problem}
    others = set(foreign)
    has = [name for name in classes if name not in others]
    titles.update({name: before[1][name] for name in foreign.wanted if name in before[1]})
    # ComfyUI serves only the script folders that it knew at its start.
    is_served = folders == before[2]
    _restore(folders, before[2])
    return {
        "node_types": has,
        "gone": [name for name in had if name not in has],
        "rivals": Code(old.path).rivals(foreign.wanted),
        "obstacles": [] if is_served else ["has a new folder of page scripts"],
    }


def _unload(code: Code) -> None:
    for name in code.modules:
        sys.modules.pop(name, None)
    # Python trusts a .pyc whose source has the same size and was saved in the same second.
    pack = Path(code.path)
    sources = pack.rglob("*.py") if pack.is_dir() else [pack]
    for source in sources:
        with contextlib.suppress(OSError):
            Path(importlib.util.cache_from_source(str(source))).unlink()
    importlib.invalidate_caches()
    linecache.clearcache()


async def _load(path: str, foreign: set[str]) -> str | None:
    """Gives the traceback, if it fails."""
    others, complaints = set(foreign), _Complaints(logging.WARNING)
    logging.getLogger().addHandler(complaints)
    try:
        if not await nodes.load_custom_node(path, foreign, module_parent="custom_nodes"):
            return complaints.latest
        for name in nodes.NODE_CLASS_MAPPINGS.keys() - others:
            node = nodes.NODE_CLASS_MAPPINGS[name]
            _ = node.INPUT_TYPES(), node.RETURN_TYPES
    except BaseException:  # A pack that calls sys.exit must not end ComfyUI.
        return traceback.format_exc()
    finally:
        logging.getLogger().removeHandler(complaints)
        sys.path[:] = dict.fromkeys(sys.path)
    return None


def _restore(table: dict[str, Any], was: dict[str, Any]) -> None:
    for name in table.keys() - was.keys():
        del table[name]
    table.update(was)
