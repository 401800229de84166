"""Sets up what the demo and the tests need, all of it under target/."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = Path(os.environ.get("DUDDY_VENV") or ROOT / "target" / "venv")
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
SANDBOX_REQUIREMENTS = ROOT / "install" / "sandbox" / "requirements.txt"


def packages(*requirements: str) -> None:
    """Installs each of `requirements`, a package or a .txt file of them, unless done before."""
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    record = VENV / "installed.txt"
    installed = record.read_text().split() if record.exists() else []
    wanted = [
        package
        for item in requirements
        for package in (Path(item).read_text().split() if item.endswith(".txt") else [item])
    ]
    if missing := [package for package in wanted if package not in installed]:
        print("Installing", *missing, file=sys.stderr)
        _pip(*missing)
        record.write_text("\n".join(installed + missing))


def use_packages() -> None:
    """Lets this process import what `packages` installed."""
    ask = [str(PYTHON), "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    sys.path.insert(0, subprocess.check_output(ask, text=True).strip())


def frontend(version: str) -> Path:
    """The folder of that version of ComfyUI's frontend. A folder stands for itself."""
    if Path(version).is_dir():
        return Path(version).resolve()
    target = ROOT / "target" / f"frontend-{version}"
    if not target.exists():
        _pip("--target", str(target), f"comfyui-frontend-package=={version}")
    return target / "comfyui_frontend_package" / "static"


def chromium() -> str:
    """Chromium's path. Installs it if this user may, or else exits naming the command."""
    if found := _find_chromium():
        return found
    if shutil.which("apt-get"):
        # No window is ever shown, and this build is quicker to install and to run.
        wanted = "--no-install-recommends chromium-headless-shell fonts-liberation"
        install = f"apt-get update -qq && apt-get install -y -qq {wanted}"
        if os.geteuid() == 0:
            subprocess.run(install, shell=True, check=False, stdout=sys.stderr)
        command = f"sudo sh -c '{install}'"
    else:
        command = {
            "darwin": "brew install --cask google-chrome",
            "win32": "winget install Google.Chrome",
        }.get(sys.platform, "sudo dnf install chromium")
    if found := _find_chromium():
        return found
    sys.exit(f"Chromium is missing. Set CHROMIUM to its path, or install it:\n  {command}")


def _find_chromium() -> str | None:
    places = (
        *("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"),
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    )
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, places)), None)


def nginx() -> str:
    """nginx's path, or nothing. Debian's is only unpacked, since installing it would start it."""
    target = ROOT / "target" / "nginx"
    places = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", str(target / "usr" / "sbin")])
    if not shutil.which("nginx", path=places) and shutil.which("apt-get"):
        target.mkdir(parents=True, exist_ok=True)
        download = "apt-get download -qq nginx"
        unpack = f"{{ {download} || {{ apt-get update -qq && {download}; }}; }} && dpkg -x *.deb ."
        subprocess.run(unpack, shell=True, check=False, cwd=target, stdout=sys.stderr)
    return shutil.which("nginx", path=places) or ""


def cargo_with_zig(target: str, command: str, *arguments: str) -> int:
    """Runs Cargo with Zig as its C compiler and linker, which reaches an old glibc and Windows."""
    packages("cargo-zigbuild==0.24.1", "ziglang==0.15.2")
    ask = ["rustc", "--print", "target-libdir", "--target", target]
    if not Path(subprocess.check_output(ask, cwd=ROOT, text=True).strip()).exists():
        subprocess.run(["rustup", "target", "add", target], cwd=ROOT, check=True)
    command = "zigbuild" if command == "build" else command
    cargo = [str(PYTHON.with_name("cargo-zigbuild")), command, *arguments]
    env = os.environ | {"CARGO_ZIGBUILD_PYTHON_PATH": str(PYTHON)}
    return subprocess.call(cargo, cwd=ROOT, env=env)


def _pip(*arguments: str) -> None:
    command = [str(PYTHON), "-m", "pip", "install", "-q", "--disable-pip-version-check", *arguments]
    subprocess.run(command, check=True, stdout=sys.stderr)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["packages", *names]:
            packages(*names)
        case ["frontend", version]:
            print(frontend(version))
        case ["chromium"]:
            print(chromium())
        case ["nginx"]:
            print(nginx())
        case ["cargo", target, command, *arguments]:
            sys.exit(cargo_with_zig(target, command, "--target", target, *arguments))
        case _:
            sys.exit(
                "Usage: prepare.py packages NAME... | frontend VERSION | chromium | nginx"
                " | cargo TARGET COMMAND..."
            )
