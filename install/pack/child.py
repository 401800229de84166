"""Keeps `duddy serve` running. Plain threads, since not every event loop can run a subprocess."""

import asyncio
import contextlib
import json
import logging
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from typing import IO

from server import PromptServer

from . import host, pictures, reload
from .feed import Feed
from .outbox import Message, Outbox

BINARY = host.PACK_DIR / "bin" / ("duddy.exe" if sys.platform == "win32" else "duddy")
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 30.0
EXIT_WAIT_S = 5


class Child:
    def __init__(self, feed: Feed) -> None:
        self.secret = secrets.token_hex(32)
        self.port: int | None = None
        self.given_up = False
        self.trouble = "Duddy is starting. Try again in a moment."
        self._feed = feed
        self._announced = False

    def start(self, facts: Message) -> None:
        _in_thread(self._supervise, {**facts, "secret": self.secret})

    def give_up(self, trouble: str) -> None:
        self._report(trouble)
        self.given_up = True

    def _supervise(self, facts: Message) -> None:
        pause = FIRST_PAUSE_S
        while not self.given_up:
            began = time.monotonic()
            try:
                status = self._run(facts)
            except OSError as error:
                self.give_up(
                    f"Duddy cannot run {BINARY} ({error}). Unpack the zip for this system "
                    "over its folder, or run `duddy install` again."
                )
            if self.given_up:
                return
            if time.monotonic() - began > LONGEST_PAUSE_S:
                pause = FIRST_PAUSE_S
            self._report(f"Duddy's server stopped (status {status}) and restarts in {pause:g} s.")
            time.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE_S)

    def _run(self, facts: Message) -> int:
        if not os.access(BINARY, os.X_OK):  # Unpacking a zip may drop the bit.
            BINARY.chmod(BINARY.stat().st_mode | 0o111)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [BINARY, "serve"],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            # Ctrl+C is for ComfyUI; the server follows when its stdin closes.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert process.stdin and process.stdout and process.stderr
        _in_thread(_copy_to_console, process.stderr)
        outbox = self._feed.open(facts)
        _in_thread(outbox.drain_into, process.stdin, self._feed.retell_queue)
        for line in process.stdout:
            try:
                self._obey(json.loads(line), process, outbox)
            except Exception:
                logging.exception("Duddy's pack could not do what its server asked.")
        self.port = None
        outbox.close()
        return process.wait()

    def _obey(self, message: Message, process: subprocess.Popen[bytes], outbox: Outbox) -> None:
        match message:
            case {"port": int(port), "banner": str(banner)}:
                self.port = port
                if not self._announced:
                    self._announced = True
                    logging.info("%s", banner)
            case {"error": str(error)}:
                self.give_up(error)
            case {"kind": "restart"}:
                logging.info("Duddy is restarting ComfyUI.")
                outbox.close()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(EXIT_WAIT_S)
                process.kill()
                host.restart()
            case {"kind": "preview"}:
                _in_thread(self._draw, message)
            case {"kind": "inspect", "id": request, "pack": pack, "names": names}:
                self._answer(request, reload.inspect(PromptServer.instance, pack, names))
            case {"kind": "reload", "id": request, "pack": pack}:
                self._answer(request, reload.reload(PromptServer.instance, pack))

    def _answer(self, request: int, work: Coroutine[None, None, Message]) -> None:
        """On ComfyUI's own loop, where packs are loaded at its start."""

        async def answer() -> None:
            try:
                found = await work
            except Exception as error:
                logging.exception("Duddy's pack could not look into a node pack.")
                found = {"obstacles": [f"is more than Duddy can follow ({error!r})"]}
            self._feed.send("pack", id=request, found=found)

        asyncio.run_coroutine_threadsafe(answer(), PromptServer.instance.loop)

    def _draw(self, request: Message) -> None:
        try:
            jpeg = pictures.sheet(request["tiles"], request["columns"], request["side"])
            self._feed.send("preview", id=request["id"], jpeg=jpeg)
        except Exception as error:
            self._feed.send("preview", id=request["id"], problem=str(error))

    def _report(self, trouble: str) -> None:
        self.trouble = trouble
        logging.error("%s", trouble)


def _copy_to_console(stderr: IO[bytes]) -> None:
    """Writes past `sys.stderr`, which feeds a log that anyone can read: pairing codes come here."""
    for line in stderr:
        with contextlib.suppress(OSError):
            os.write(2, line)


def _in_thread(target: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=target, args=arguments, name="duddy", daemon=True).start()
