"""One pack's code in the running ComfyUI: its modules, its nodes, and what else has hold of it."""

import asyncio
import contextlib
import functools
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import folder_paths
import nodes
from comfy.cli_args import args

from .host import COMFY_DIR

STARTED = time.time()
MOST_NAMED = 3
LARGEST_SEARCHED = 2000
_PLAIN = {str, int, float, bool, bytes, type(None)}


class Code:
    def __init__(self, path: str) -> None:
        """`path` is spelt as ComfyUI's loader was given it."""
        self.path = path
        self.name = os.path.basename(path)
        self._prefixes = tuple({os.path.join(it(path), "") for it in _SPELLINGS})
        self.modules = {name: it for name, it in _modules() if self._is_own_module(it)}

    @classmethod
    def find(cls, pack: str) -> "Code | None":
        """`pack` is a name, or an absolute path."""
        for root in folder_paths.get_folder_paths("custom_nodes"):
            path = os.path.join(root, os.path.basename(pack))
            with contextlib.suppress(OSError):
                if os.path.samefile(path, os.path.join(root, pack)):
                    return cls(path)
        return None

    def holds(self, file: object) -> bool:
        return isinstance(file, str) and (file + os.sep).startswith(self._prefixes)

    def node_types(self) -> list[str]:
        """A pack may also offer a class that it did not define."""
        offered = [_offers(module) for module in self.modules.values()]
        mark = f"custom_nodes.{self.name.removesuffix('.py')}"
        return [
            name
            for name, node in nodes.NODE_CLASS_MAPPINGS.items()
            if self._defines(node)
            or (
                _fields(node).get("RELATIVE_PYTHON_MODULE") == mark
                and any(name in it for it in offered)
            )
        ]

    def rivals(self, names: Iterable[str]) -> dict[str, str]:
        """Who else has a node of each of these names, whichever of them ComfyUI took."""
        own, found = set(self.node_types()), {}
        packs = [
            (os.path.basename(name), _offers(it))
            for name, it in _modules()
            if os.sep in name and name not in self.modules
        ]
        for name in names:
            if name in nodes.NODE_CLASS_MAPPINGS and name not in own:
                module = getattr(nodes.NODE_CLASS_MAPPINGS[name], "RELATIVE_PYTHON_MODULE", "")
                parent, _, pack = module.partition(".")
                found[name] = pack if parent == "custom_nodes" else "ComfyUI"
            else:
                found.update((name, pack) for pack, offered in packs if name in offered)
        return found

    def obstacles(self, server: Any) -> list[str]:
        """Why loading it anew would leave old code at work. Each ends a sentence on the pack."""
        if self.name.endswith(".disabled") or (
            args.disable_all_custom_nodes and self.name not in args.whitelist_custom_nodes
        ):
            return ["is turned off"]
        files = [str(_fields(module).get("__file__")) for module in self.modules.values()]
        hooks = [*server.app.middlewares, *server.on_prompt_handlers]
        found = {
            "adds routes": self._routes(server),
            "hooks into the server": [_name(it) for it in hooks if self._defines(it)],
            "has compiled modules": [
                os.path.basename(it) for it in files if it.endswith((".so", ".pyd"))
            ],
            "has put its code into other modules": self._patches(server),
            "has a changed start-up script": self._changed_prestartup(),
        }
        named = {what: list(dict.fromkeys(names)) for what, names in found.items()}
        return [f"{what} ({_some(names)})" for what, names in named.items() if names]

    def at_work(self) -> list[str]:
        """The one obstacle that passes by itself."""
        names = list(dict.fromkeys(self._workers()))
        return [f"has threads or tasks at work ({_some(names)})"] if names else []

    def _is_own_module(self, module: object) -> bool:
        fields = _fields(module)
        if fields.get("__file__"):
            return self.holds(fields["__file__"])
        with contextlib.suppress(Exception):  # A namespace package works its path out anew.
            return any(map(self.holds, fields.get("__path__", ())))
        return False

    def _defines(self, value: Any) -> bool:
        """Goes by `type` alone: looking at a lazy object any closer would wake it."""
        kind = type(value)
        if kind is FunctionType:
            return self.holds(value.__code__.co_filename)
        if kind in (MethodType, classmethod, staticmethod):
            return self._defines(value.__func__) or (
                kind is MethodType and self._defines(value.__self__)
            )
        if kind in (functools.partial, property):
            return self._defines(value.fget if kind is property else value.func)
        if issubclass(kind, ModuleType):
            return self.holds(_fields(value).get("__file__"))
        module = _fields(value if issubclass(kind, type) else kind).get("__module__")
        return type(module) is str and module in self.modules

    def _routes(self, server: Any) -> Iterator[str]:
        for route in server.routes:
            if self._defines(getattr(route, "handler", None)):
                yield route.path
        for route in server.app.router.routes():
            if self._defines(route.handler):
                yield route.resource.canonical.removeprefix("/api")

    def _workers(self) -> Iterator[str]:
        stacks = sys._current_frames()
        for thread in threading.enumerate():
            top = stacks.get(thread.ident or 0)
            frames = traceback.walk_stack(top) if top else ()
            jobs = [thread, vars(thread).get("function")]
            if any(map(self._defines, jobs)) or (
                thread.name != "MainThread"
                and any(self.holds(it.f_code.co_filename) for it, _ in frames)
            ):
                yield thread.name
        for task in asyncio.all_tasks():
            code = getattr(task.get_coro(), "cr_code", None)
            if code and self.holds(code.co_filename):
                yield code.co_name

    def _patches(self, server: object) -> Iterator[str]:
        """Libraries are too large to search below their top level."""
        near = (str(COMFY_DIR), *folder_paths.get_folder_paths("custom_nodes"))
        yield from (
            f"PromptServer.{key}" for key, it in _items(_fields(server)) if self._defines(it)
        )
        for name, module in _modules():
            if name in self.modules:
                continue
            file = str(_fields(module).get("__file__"))
            is_near = name in ("sys", "torch.nn.modules.module") or (
                file.startswith(near) and "site-packages" not in file
            )
            for key, value in _items(_fields(module)):
                if self._defines(value) or (is_near and any(map(self._defines, _parts(value)))):
                    yield f"{os.path.basename(name)}.{key}"

    def _changed_prestartup(self) -> list[str]:
        script = os.path.join(self.path, "prestartup_script.py")
        is_new = os.path.isfile(script) and os.path.getmtime(script) > STARTED
        return [os.path.basename(script)] if is_new else []


_SPELLINGS = (str, os.path.abspath, os.path.realpath)


def _modules() -> list[tuple[str, ModuleType]]:
    return list(sys.modules.copy().items())


def _fields(value: object) -> Any:
    try:
        return (type if issubclass(type(value), type) else object).__getattribute__(
            value, "__dict__"
        )
    except (AttributeError, TypeError):
        return {}


def _items(fields: Any) -> list[tuple[str, object]]:
    return [(key, value) for key, value in list(fields.items()) if type(value) not in _PLAIN]


def _offers(module: object) -> dict[str, object]:
    offered = _fields(module).get("NODE_CLASS_MAPPINGS")
    return offered if isinstance(offered, dict) and offered is not nodes.NODE_CLASS_MAPPINGS else {}


def _parts(value: Any) -> list[object]:
    """What a class or a container holds. A reload itself sees to the two that are left out."""
    kind = type(value)
    if issubclass(kind, type):
        return list(_fields(value).values())
    if value is sys.modules or value is nodes.NODE_CLASS_MAPPINGS:
        return []
    if kind in (dict, list, set) and len(value) <= LARGEST_SEARCHED:
        return list(value.values() if kind is dict else value)
    return []


def _name(value: object) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
