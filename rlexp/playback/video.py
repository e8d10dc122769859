"""Frames to a GIF or an MP4, with no display."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rlexp.core import UsageError
from rlexp.refusals import require_extra

SMALLEST_SIDE = 320
FASTEST_GIF = 50
"""Browsers slow down a GIF with more frames a second."""


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise UsageError(f"--video {path} has no known format. End it in .gif or .mp4.")
    if path.suffix.lower() == ".mp4":
        require_extra("An MP4", "video", "imageio_ffmpeg")


def picture(frame: Any) -> Image.Image:
    """MinAtar's frames are ten floats a side. Those that are small grow by a whole factor."""
    pixels = np.asarray(frame)
    if pixels.ndim not in (2, 3):
        raise UsageError("This environment gives no frames. Add the render mode rgb_array to it.")
    if pixels.dtype.kind == "f" and pixels.max() <= 1:
        pixels = 255 * pixels
    image = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
    factor = -(-SMALLEST_SIDE // max(image.size))
    return image.resize((factor * image.width, factor * image.height), Image.Resampling.NEAREST)


def write_video(pictures: Iterator[Image.Image], path: Path, rate: float) -> None:
    first = next(pictures)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".gif":
        frames = (x.quantize(method=Image.Quantize.FASTOCTREE) for x in chain([first], pictures))
        pause = 1000 / min(rate, FASTEST_GIF)
        return next(frames).save(path, save_all=True, append_images=frames, duration=pause, loop=0)

    import imageio_ffmpeg

    # Absolute, or FFmpeg would read a name such as a:b.mp4 as a protocol. H.264 needs even sides.
    options = {"fps": rate, "macro_block_size": 2, "ffmpeg_log_level": "error"}
    with closing(imageio_ffmpeg.write_frames(str(path.absolute()), first.size, **options)) as video:
        video.send(None)
        for image in chain([first], pictures):
            video.send(image.tobytes())
