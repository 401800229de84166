"""The routes of ComfyUI that its frontend and Duddy call."""

import importlib.util
import os
import sys
import uuid
from pathlib import Path
from typing import Any

import folder_paths
import nodes
import userdata
from aiohttp import web
from aiohttp.typedefs import Handler
from app import logger
from comfy.cli_args import args
from server import PromptServer

IDLE = {"exec_info": {"queue_remaining": 0}}
FIXED_ANSWERS: dict[str, object] = {
    "/users": {"storage": "server", "migrated": True},
    "/system_stats": {
        "system": {
            "os": sys.platform,
            "comfyui_version": "0.33.0",
            "python_version": sys.version,
            "pytorch_version": "none",
            "embedded_python": False,
            "argv": sys.argv,
            "ram_total": 0,
            "ram_free": 0,
        },
        "devices": [],
    },
    "/prompt": IDLE,
    "/queue": {"queue_running": [], "queue_pending": []},
    "/jobs": {"jobs": [], "pagination": {"offset": 0, "limit": 0, "total": 0, "has_more": False}},
    **{path: {} for path in ("/history", "/history/{run}", "/features", "/i18n")},
    **{path: {} for path in ("/global_subgraphs", "/node_replacements")},
    **{path: [] for path in ("/embeddings", "/experiment/models")},
}
CANNOT_RUN = {
    "type": "sandbox",
    "message": "This is Duddy's sandbox, which cannot generate images",
    "details": "Install Duddy into ComfyUI to run workflows.",
    "extra_info": {},
}
INVALID = {
    "type": "prompt_outputs_failed_validation",
    "message": "Prompt outputs failed validation",
    "details": "",
    "extra_info": {},
}
MISSING = {"type": "required_input_missing", "message": "Required input is missing"}

table = web.RouteTableDef()


async def _keep_scripts_fresh(request: web.Request, response: web.StreamResponse) -> None:
    if request.path.startswith("/extensions/"):
        response.headers["Cache-Control"] = "no-store"


def add_routes(server: PromptServer) -> None:
    server.app.on_response_prepare.append(_keep_scripts_fresh)
    fixed = [web.get(path, _answering(answer)) for path, answer in FIXED_ANSWERS.items()]
    routes = [*fixed, *table, *userdata.table, *server.routes]
    server.app.add_routes(
        web.route(route.method, f"/api{route.path}", route.handler)
        for route in routes
        if isinstance(route, web.RouteDef)
    )
    server.app.add_routes(routes)
    for name, folder in nodes.EXTENSION_WEB_DIRS.items():
        server.app.router.add_static(f"/extensions/{name}", folder)
    for name, folder in _example_folders().items():
        server.app.router.add_static(f"/api/workflow_templates/{name}", folder)
    if templates := _package_folder("comfyui_workflow_templates_json", "templates"):
        server.app.router.add_static("/templates", templates)
    server.app.router.add_static("/", _frontend())


def _answering(answer: object) -> Handler:
    async def handle(_request: web.Request) -> web.Response:
        return web.json_response(answer)

    return handle


def _package_folder(package: str, folder: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    places = spec.submodule_search_locations if spec else None
    return Path(next(iter(places)), folder) if places else None


def _example_folders() -> dict[str, str]:
    packs = nodes.LOADED_MODULE_DIRS.items()
    folders = {name: os.path.join(pack, "example_workflows") for name, pack in packs}
    return {name: folder for name, folder in folders.items() if os.path.isdir(folder)}


def _frontend() -> Path:
    folder = args.front_end_root or _package_folder("comfyui_frontend_package", "static")
    if folder is None:
        raise SystemExit("No frontend. Run: pip install -r install/sandbox/requirements.txt")
    return Path(folder)


@table.get("/")
async def index(_request: web.Request) -> web.FileResponse:
    return web.FileResponse(_frontend() / "index.html", headers={"Cache-Control": "no-store"})


@table.get("/extensions")
async def extensions(_request: web.Request) -> web.Response:
    return web.json_response(
        [
            f"/extensions/{name}/{script.relative_to(folder).as_posix()}"
            for name, folder in nodes.EXTENSION_WEB_DIRS.items()
            for script in sorted(Path(folder).rglob("*.js"))
        ]
    )


@table.get("/workflow_templates")
async def pack_examples(_request: web.Request) -> web.Response:
    return web.json_response(
        {
            name: [example.stem for example in Path(folder).glob("*.json")]
            for name, folder in _example_folders().items()
        }
    )


@table.get("/object_info")
@table.get("/object_info/{type}")
async def object_info(request: web.Request) -> web.Response:
    return web.json_response(nodes.object_info(request.match_info.get("type")))


@table.get("/models")
async def model_folders(_request: web.Request) -> web.Response:
    return web.json_response(list(folder_paths.folder_names_and_paths))


@table.get("/models/{folder}")
async def models(request: web.Request) -> web.Response:
    if request.match_info["folder"] not in folder_paths.folder_names_and_paths:
        raise web.HTTPNotFound
    return web.json_response(folder_paths.get_filename_list(request.match_info["folder"]))


@table.get("/view")
async def view(request: web.Request) -> web.FileResponse:
    folder = folder_paths.get_directory_by_type(request.query.get("type", "output"))
    parts = (request.query.get(part, "") for part in ("subfolder", "filename"))
    file = Path(folder or "", *parts).resolve()
    if not folder or not file.is_relative_to(Path(folder).resolve()) or not file.is_file():
        raise web.HTTPNotFound
    return web.FileResponse(file)


@table.post("/prompt")
async def refuse_run(request: web.Request) -> web.Response:
    submitted = await request.json()
    for handler in PromptServer.instance.on_prompt_handlers:
        submitted = handler(submitted)
    node_errors = _missing_inputs(submitted.get("prompt", {}))
    error = INVALID if node_errors else CANNOT_RUN
    return web.json_response({"error": error, "node_errors": node_errors}, status=400)


def _missing_inputs(prompt: dict[str, Any]) -> dict[str, object]:
    """The commonest of ComfyUI's refusals, in its shape."""
    types, errors = nodes.object_info(), dict[str, object]()
    for node_id, node in prompt.items():
        required = types.get(node.get("class_type"), {}).get("input", {}).get("required", {})
        given = {name.partition(".")[0] for name in node.get("inputs", {})}
        missing = [
            {**MISSING, "details": name, "extra_info": {"input_name": name}}
            for name in required
            if name not in given
        ]
        if missing:
            class_type = node["class_type"]
            errors[node_id] = {"errors": missing, "dependent_outputs": [], "class_type": class_type}
    return errors


@table.post("/queue")
@table.post("/interrupt")
async def cancel_nothing(_request: web.Request) -> web.Response:
    return web.Response()


@table.get("/internal/folder_paths")
async def folders(_request: web.Request) -> web.Response:
    names = folder_paths.folder_names_and_paths
    return web.json_response({name: folder_paths.get_folder_paths(name) for name in names})


@table.get("/internal/logs")
async def logs(_request: web.Request) -> web.Response:
    return web.json_response("".join(f"{entry['t']} - {entry['m']}" for entry in logger.logs or ()))


@table.get("/ws")
async def socket(request: web.Request) -> web.WebSocketResponse:
    sockets = PromptServer.instance.sockets
    client = request.query.get("clientId") or uuid.uuid4().hex
    connection = web.WebSocketResponse()
    await connection.prepare(request)
    sockets[client] = connection
    try:
        await connection.send_json({"type": "status", "data": {"status": IDLE, "sid": client}})
        async for _ in connection:
            pass
    finally:
        sockets.pop(client, None)
    return connection
