"""Read screenshots as people save them, and draw on them."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from deploytool.errors import InputError

MAX_SIDE = 16_384
MAX_PIXELS = 64_000_000  # two 8K screens, nearly


def check_size(width: int, height: int, label: object) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(
            f"{label} is {width} x {height}, past the limit of {MAX_PIXELS // 10**6} megapixels and "
            f"{MAX_SIDE} pixels a side. Crop it."
        )


def read_screenshot(path: Path, mode: str = "RGB") -> np.ndarray:
    """Eight bits a channel, upright, with anything transparent laid on white."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as file:
            check_size(*file.size, path)
            ImageOps.exif_transpose(file, in_place=True)
            image: Image.Image = file
            if image.mode.startswith("I"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return np.asarray(image if image.mode == mode else image.convert(mode))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels. Crop it.") from error
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or not an image"
        raise InputError(f"Cannot read {path}: {reason}. Name a PNG or JPEG screenshot.") from error
