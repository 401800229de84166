"""Starts ComfyUI as far as one pack, and writes down its node types and faults, or why it failed.

ComfyUI's own `main.py` and loader do the work, so the verdict is theirs on any version.
"""

import importlib
import inspect
import json
import logging
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, TypedDict


class Job(TypedDict):
    main: str
    arguments: list[str]
    pack: str
    scratch: str
    report: str


class Complaints(logging.Handler):
    """The loader only logs why a pack failed, but does so while the exception is at hand."""

    latest = "ComfyUI skips it."

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exc_info()[1]
        self.latest = describe(error) if error else record.getMessage()


class AfterImport:
    """Hands a module over once it is imported. Importing it early would upset ComfyUI's order."""

    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == self._name else None
        if spec:
            execute = spec.loader.exec_module

            def execute_then(module: ModuleType) -> None:
                execute(module)
                self._then(module)

            spec.loader.exec_module = execute_then
        return spec  # type: ignore[no-any-return]


class Reserved(set[str]):
    """ComfyUI's own node names, which the loader skips in silence. Notes those asked for."""

    def __init__(self, names: set[str]) -> None:
        super().__init__(names)
        self.asked_for: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked_for.add(str(name))
        return super().__contains__(name)


class Doubt(str):
    """A fault that only some runs meet. Packs in wide use have such."""


def faults(node: Any) -> Iterator[str]:
    """What would fail when it runs."""
    # ComfyUI leaves out a node that cannot describe itself, so this may raise.
    inputs, outputs = node.INPUT_TYPES(), node.RETURN_TYPES
    if isinstance(outputs, str):
        yield f'RETURN_TYPES is a string. Write ("{outputs}",), with the comma.'
    is_v3 = hasattr(node, "define_schema")
    name = "execute" if is_v3 else getattr(node, "FUNCTION", None)
    if not isinstance(name, str):
        yield "It has no FUNCTION."
    elif not callable(getattr(node, name, None)):
        yield f"FUNCTION is {name!r}, but it has no such method."
    else:
        kinds = ["required", "optional"] if is_v3 else ["required", "optional", "hidden"]
        yield from misfits(node, name, {kind: list(inputs.get(kind) or ()) for kind in kinds})


def misfits(node: Any, name: str, inputs: dict[str, list[str]]) -> Iterator[str]:
    """ComfyUI passes every input by its name."""
    try:
        parameters = list(
            inspect.signature(getattr(node, name), follow_wrapped=False).parameters.values()
        )
    except (TypeError, ValueError):
        return
    if inspect.isfunction(inspect.getattr_static(node, name, None)):
        if not parameters:
            yield f"{name}() lacks `self`."
        parameters = [it for at, it in enumerate(parameters) if at or it.kind is it.VAR_KEYWORD]
    named = {it.name: it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)}
    if all(it.kind is not it.VAR_KEYWORD for it in parameters):
        for kind, sort in (("required", str), ("optional", Doubt)):
            for given in inputs[kind]:
                if given not in named:
                    yield sort(f"{name}() has no argument for the input `{given}`.")
    for wanted, parameter in named.items():
        if parameter.default is parameter.empty and all(wanted not in it for it in inputs.values()):
            yield f"{name}() needs the argument `{wanted}`, which is no input."


def describe(error: BaseException) -> str:
    """The traceback, from below the loader on."""
    first = frames = error.__traceback__
    while frames:
        if frames.tb_frame.f_code.co_name == "load_custom_node":
            first = frames.tb_next
        frames = frames.tb_next
    while first and first.tb_frame.f_code.co_filename.startswith("<"):
        first = first.tb_next
    return "".join(traceback.format_exception(type(error), error, first))


def conclude(job: Job, **report: object) -> NoReturn:
    Path(job["report"]).write_text(json.dumps(report), encoding="utf-8")
    os._exit(0)  # Threads that the pack started must not keep the process alive.


def spare_the_running_comfyui(job: Job) -> None:
    """Changes ComfyUI's own arguments only where a second start would do harm."""
    importlib.import_module("comfy.options").enable_args_parsing()
    args = importlib.import_module("comfy.cli_args").args
    name = Path(job["pack"]).name
    if args.disable_all_custom_nodes and name not in args.whitelist_custom_nodes:
        conclude(job, traceback="ComfyUI skips it: it runs with --disable-all-custom-nodes")
    vars(args).update(
        # Approval was for this pack's code alone.
        disable_all_custom_nodes=True,
        whitelist_custom_nodes=[name],
        # The GPU's memory is in use.
        cpu=True,
        enable_dynamic_vram=False,
        # A start empties the one, and opens the other and any log file.
        temp_directory=job["scratch"],
        database_url="sqlite:///:memory:",
        verbose=[] if isinstance(getattr(args, "verbose", None), list) else "INFO",
        # Manager runs pending installs as it starts.
        enable_manager=False,
        enable_agent=False,
        # Should the loader never be reached, it ends before it listens.
        quick_test_for_ci=True,
    )


def watch_loader(job: Job, nodes: Any) -> None:
    load, load_all, pack = nodes.load_custom_node, nodes.init_extra_nodes, Path(job["pack"])

    async def load_one(path: str, *rest: object, **named: object) -> object:
        if Path(path).resolve() != pack.resolve():
            is_namesake = named.get("module_parent") == "custom_nodes"
            return is_namesake or await load(path, *rest, **named)
        known, complaints = set(nodes.NODE_CLASS_MAPPINGS), Complaints(logging.WARNING)
        reserved = Reserved(known)
        logging.getLogger().addHandler(complaints)
        try:
            if not await load(path, reserved, *rest[1:], **named):
                conclude(job, traceback=complaints.latest)
            added = {
                name: it for name, it in nodes.NODE_CLASS_MAPPINGS.items() if name not in known
            }
            found = [(name, fault) for name, node in added.items() for fault in faults(node)]
        except BaseException as error:  # A pack that calls sys.exit has failed too.
            conclude(job, traceback=describe(error))
        problems = [f"{name}: {it}" for name, it in found if not isinstance(it, Doubt)]
        taken = sorted(reserved.asked_for & known)
        problems += [f"{name}: ComfyUI has a node of this name." for name in taken]
        folders = [Path(it).resolve() for it in nodes.EXTENSION_WEB_DIRS.values()]
        own = {
            it.relative_to(pack.resolve()).as_posix()
            for it in folders
            if it.is_relative_to(pack.resolve())
        }
        conclude(
            job,
            node_types=[str(name) for name in added],
            problems=problems,
            warnings=[f"{name}: {it}" for name, it in found if isinstance(it, Doubt)],
            script_folders=sorted(own),
        )

    async def load_every(*rest: object, **named: object) -> None:
        await load_all(*rest, **named)
        conclude(job, traceback=f"ComfyUI skips {pack.name}, by its name or by a setting")

    nodes.load_custom_node, nodes.init_extra_nodes = load_one, load_every


def main(job: Job) -> None:
    sys.argv = [job["main"], *job["arguments"]]
    sys.path[:] = [str(Path(job["main"]).parent), *filter(None, sys.path)]
    spare_the_running_comfyui(job)
    sys.meta_path.insert(0, AfterImport("nodes", lambda nodes: watch_loader(job, nodes)))
    runpy.run_path(job["main"], run_name="__main__")


main(json.loads(sys.stdin.buffer.read()))
