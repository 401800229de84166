"""A stand-in for ComfyUI: the official frontend and real packs, with nothing that generates.

Its modules bear the names of ComfyUI's own, because packs import them.
"""

import asyncio
import contextlib
import logging

from comfy import options


async def serve() -> None:
    # Each of these reads the command line as it is imported.
    options.enable_args_parsing()
    import folder_paths
    import nodes
    import routes
    from app import logger
    from server import PromptServer

    logger.setup_logger()
    folder_paths.create_folders()
    server = PromptServer(asyncio.get_running_loop())
    await nodes.init_extra_nodes()
    routes.add_routes(server)
    url = await server.listen()
    logging.info("Sandbox for Duddy. To see the GUI go to: %s", url)
    await asyncio.Event().wait()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve())
