"""Where things are, under `--base-directory`."""

from pathlib import Path

from comfy.cli_args import args

base_path = str(Path(args.base_directory).absolute())
_MODEL_SUFFIXES = {".safetensors", ".sft", ".ckpt", ".pt", ".pth", ".bin"}
_MODEL_KINDS = (
    "checkpoints loras vae text_encoders diffusion_models controlnet upscale_models embeddings"
)

folder_names_and_paths: dict[str, tuple[list[str], set[str]]] = {
    **{
        kind: ([str(Path(base_path, "models", kind))], _MODEL_SUFFIXES)
        for kind in _MODEL_KINDS.split()
    },
    "custom_nodes": ([str(Path(base_path, "custom_nodes"))], set()),
}


def create_folders() -> None:
    for folders, _ in folder_names_and_paths.values():
        Path(folders[0]).mkdir(parents=True, exist_ok=True)
    for name in ("input", "output", "user/default"):
        Path(base_path, name).mkdir(parents=True, exist_ok=True)


def get_user_directory() -> str:
    return str(Path(base_path, args.user_directory or "user"))


def get_directory_by_type(kind: str) -> str | None:
    return str(Path(base_path, kind)) if kind in ("input", "output", "temp") else None


def get_folder_paths(name: str) -> list[str]:
    return list(folder_names_and_paths[name][0])


def get_filename_list(name: str) -> list[str]:
    folders, suffixes = folder_names_and_paths[name]
    return sorted(
        str(file.relative_to(folder))
        for folder in folders
        for file in Path(folder).rglob("*")
        if file.is_file() and (not suffixes or file.suffix.lower() in suffixes)
    )
