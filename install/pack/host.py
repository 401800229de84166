"""What only ComfyUI's process knows or can do: its folders, and a restart."""

import importlib.util
import os
import platform
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NoReturn

import folder_paths
import nodes
from comfy import options
from comfy.cli_args import args

PACK_DIR = Path(__file__).absolute().parent
COMFY_DIR = Path(folder_paths.__file__).absolute().parent
# comfy-cli and the Desktop app set this, and relaunch a ComfyUI that leaves a marker file.
LAUNCHER_SESSION = os.environ.get("__COMFY_CLI_SESSION__")
LAUNCH_DIR = Path.cwd()
# The default of --front-end-version.
PACKAGED_FRONTEND = "comfyanonymous/ComfyUI@latest"


def facts() -> dict[str, Any]:
    """The fields of `HostFacts` in src/comfyui/facts.rs, all but the secret."""
    folders = {
        name: [os.path.abspath(path) for path in entry[0]]
        for name, entry in folder_paths.folder_names_and_paths.items()
    }
    return {
        "url": _own_url(),
        "port": args.port,
        "python": sys.executable,
        "launch": {
            # What `multiprocessing` uses to start a Python like this one.
            "flags": subprocess._args_from_interpreter_flags(),  # type: ignore[attr-defined]
            "arguments": sys.argv[1:] if options.args_parsing else [],
            "folder": str(LAUNCH_DIR),
        },
        "comfy_dir": str(COMFY_DIR),
        "data_dir": os.path.abspath(os.path.join(folder_paths.get_user_directory(), "__duddy")),
        "pack_dir": str(PACK_DIR),
        "custom_nodes": folders.pop("custom_nodes"),
        "model_folders": folders,
        "folders": {
            kind: os.path.abspath(folder_paths.get_directory_by_type(kind) or kind)
            for kind in ("input", "output", "temp")
        },
        "upload_limit": round(args.max_upload_size * 1024 * 1024),
        "manual_folders": _manual_folders(),
        "imported_packs": [os.path.basename(name) for name in nodes.LOADED_MODULE_DIRS],
        "script_folders": {
            name: os.path.abspath(folder) for name, folder in nodes.EXTENSION_WEB_DIRS.items()
        },
        "versions": _versions(),
        "manager_dir": _manager_dir(),
        "restart_obstacle": _restart_obstacle(),
    }


def _manual_folders() -> list[str]:
    spec = importlib.util.find_spec("comfyui_embedded_docs")
    places = [
        *((spec and spec.submodule_search_locations) or []),
        *nodes.EXTENSION_WEB_DIRS.values(),
    ]
    return [os.path.abspath(os.path.join(place, "docs")) for place in places]


def _versions() -> dict[str, str]:
    comfyui = getattr(sys.modules.get("comfyui_version"), "__version__", "unknown")
    return {
        "comfyui": comfyui,
        "python": platform.python_version(),
        "frontend": _frontend_version(),
    }


def _frontend_version() -> str:
    asked = getattr(args, "front_end_version", None) or PACKAGED_FRONTEND
    if getattr(args, "front_end_root", None):
        return "custom (--front-end-root)"
    try:
        return version("comfyui-frontend-package") if asked == PACKAGED_FRONTEND else asked
    except PackageNotFoundError:
        return "unknown"


def _own_url() -> str:
    address = args.listen.split(",")[0]
    address = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    scheme = "https" if args.tls_keyfile and args.tls_certfile else "http"
    return f"{scheme}://{f'[{address}]' if ':' in address else address}:{args.port}"


def _manager_dir() -> str | None:
    file = getattr(sys.modules.get("comfyui_manager"), "__file__", None)
    return os.path.dirname(file) if file and getattr(args, "enable_manager", False) else None


def _restart_obstacle() -> str | None:
    if LAUNCHER_SESSION:
        return None
    if any(Path(argument).name == "desktop_app" for argument in sys.argv):
        return "this version of the Desktop app loses track of a ComfyUI that restarts itself"
    script = getattr(sys.modules["__main__"], "__file__", None)
    if script is None or Path(script).resolve().parent != COMFY_DIR.resolve():
        return "ComfyUI runs inside another program"
    return None


def restart() -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    if LAUNCHER_SESSION:
        Path(f"{LAUNCHER_SESSION}.reboot").touch()
        os._exit(0)
    command = [sys.executable, *sys.orig_argv[1:]]
    if args.auto_launch:
        command.append("--disable-auto-launch")
    if sys.platform == "win32":  # There execv joins its arguments without quoting them.
        command = [subprocess.list2cmdline([argument]) for argument in command]
    os.chdir(LAUNCH_DIR)
    os.execv(sys.executable, command)
