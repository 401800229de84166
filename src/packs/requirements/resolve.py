"""Asks pip what it would install. No package's code runs, since no process may start."""

import importlib.metadata
import json
import runpy
import sys
import urllib.parse
import urllib.request
from pathlib import Path

PYTORCH = ("torch", "torchvision", "torchaudio")
STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")


def refuse_processes(event: str, _: object) -> None:
    if event in STARTS:
        raise PermissionError("Duddy installs only wheels, and this package would have to be built")


def installed(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def source_of(url: str) -> str:
    parts = urllib.parse.urlsplit(url)
    return parts.hostname or str(Path(urllib.request.url2pathname(parts.path)).parent)


def main(scratch: Path) -> None:
    kept, report = scratch / "kept.txt", scratch / "report.json"
    kept.write_text("".join(f"{name}=={installed(name)}\n" for name in PYTORCH if installed(name)))
    sys.argv = [
        "pip",
        "install",
        "--dry-run",
        "--report",
        str(report),
        "-c",
        str(kept),
        *sys.argv[2:],
    ]
    sys.addaudithook(refuse_processes)
    try:
        runpy.run_module("pip", run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise
    wheels = []
    for found in json.loads(report.read_text(encoding="utf-8"))["install"]:
        name, download = found["metadata"]["name"], found["download_info"]
        package = {
            "name": name,
            "version": found["metadata"]["version"],
            "replaces": installed(name),
            "source": source_of(download["url"]),
        }
        hashed = download.get("archive_info", {}).get("hashes", {})
        wheels.append({"package": package, "sha256": hashed.get("sha256")})
    wheels.sort(key=lambda wheel: wheel["package"]["name"].lower())
    (scratch / "wheels.json").write_text(json.dumps(wheels), encoding="utf-8")


main(Path(sys.argv[1]))
