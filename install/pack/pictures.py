"""Small JPEGs of pictures and videos. ComfyUI's process has the decoders for all that it saves."""

import base64
import io
from typing import Any, TypedDict

LINE_HEIGHT, GAP = 20, 4
BACKGROUND, INK = "#202020", "#ffffff"


class Tile(TypedDict):
    """As `Tile` in src/comfyui/lines.rs."""

    path: str | None
    label: str
    frames: int


def sheet(tiles: list[Tile], columns: int, side: int) -> str:
    """The tiles in a grid about `side` pixels wide or tall, as base64. A video gives several."""
    from PIL import Image, ImageDraw, ImageFont

    count = max(len(tiles), tiles[0]["frames"])
    room = max(side // max(columns, -(-count // columns)), 96)
    cells: list[tuple[Any, str]] = []
    for tile in tiles:
        try:
            frames = _frames(tile["path"], tile["frames"], side) if tile["path"] else [(None, "")]
        except Exception:
            if len(tiles) == 1:
                raise
            frames = [(None, "")]
        for image, moment in frames:
            if image and len(tiles) * len(frames) > 1:
                image.thumbnail((room, room))
            cells.append((image, tile["label"] or moment))
    columns = min(columns, len(cells))
    sizes = [image.size for image, _ in cells if image] or [(room, 0)]
    lines = max(len(label.splitlines()) for _, label in cells)
    width = max(max(size[0] for size in sizes), min(room, 160) if lines else 0)
    height = max(size[1] for size in sizes) + lines * LINE_HEIGHT
    rows = -(-len(cells) // columns)
    whole = Image.new("RGB", (columns * (width + GAP) - GAP, rows * (height + GAP) - GAP))
    for index, (image, label) in enumerate(cells):
        cell = Image.new("RGB", (width, height), BACKGROUND)
        if image:
            cell.paste(image, (0, lines * LINE_HEIGHT), image)
        for row, line in enumerate(label.splitlines()):
            font = ImageFont.load_default(LINE_HEIGHT - 5)
            ImageDraw.Draw(cell).text((GAP, row * LINE_HEIGHT), line, fill=INK, font=font)
        whole.paste(cell, (index % columns * (width + GAP), index // columns * (height + GAP)))
    jpeg = io.BytesIO()
    whole.save(jpeg, "JPEG", quality=80)
    return base64.b64encode(jpeg.getvalue()).decode()


def _frames(path: str, count: int, side: int) -> list[tuple[Any, str]]:
    """Up to `count`, from the first to the last, each with its place in time."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    def small(image: Any) -> Any:
        image = ImageOps.exif_transpose(image).convert("RGBA")
        image.thumbnail((side, side))
        return image

    shares = [index / (count - 1) for index in range(count)] if count > 1 else [0.5]
    try:
        with Image.open(path) as image:
            total = getattr(image, "n_frames", 1)
            frames = []
            for index in sorted({round(share * (total - 1)) for share in shares}):
                image.seek(index)
                frames.append((small(image), f"frame {index + 1} of {total}" if total > 1 else ""))
            return frames
    except UnidentifiedImageError:
        return [(small(image), moment) for image, moment in _video_frames(path, shares)]


def _video_frames(path: str, shares: list[float]) -> list[tuple[Any, str]]:
    import av

    # Only these containers: others, such as playlists, can point at more files or at hosts.
    with av.open(path, options={"format_whitelist": "mov,matroska,avi"}) as container:
        if not container.streams.video:
            raise ValueError("it has no picture")
        frames = {}
        for share in shares:
            due = share * (container.duration or 0)
            container.seek(int(due))
            frame = None
            for frame in container.decode(video=0):
                if (frame.time or 0) * av.time_base >= due:
                    break
            if frame:
                frames[f"{frame.time or 0:.2f} s"] = frame.to_image()
    if not frames:
        raise ValueError("it has no frames")
    return [(image, moment) for moment, image in frames.items()]
