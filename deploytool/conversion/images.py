"""A folder of images as calibration data."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from deploytool.conversion.recipe import Port
from deploytool.conversion.shapes import spell
from deploytool.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif", ".tif", ".tiff", ".ppm", ".pgm"}
MAX_PIXELS = 120_000_000
# What to subtract from 0..255, and what to divide by.
PIXEL_SCALES = {
    "0..1": (0, 255),
    "-1..1": (127.5, 127.5),
    "0..255": (0, 1),
    "torch": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "caffe": ((103.939, 116.779, 123.68), 1),  # after RGB has become BGR
}
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def image_files(folder: Path) -> list[Path]:
    """In all subfolders, in an order that does not depend on the system. Hidden files and folders are left out."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "@eaDir")) and Path(parent, name).resolve() not in visited
        )
        found += [Path(parent, n) for n in sorted(names) if Path(n).suffix.lower() in SUFFIXES and n[0] != "."]
    if not found:
        raise InputError(f"The folder {folder} holds no images (JPEG, PNG, BMP, GIF, WebP, AVIF, TIFF or PPM).")
    return found


class ImageFolder:
    def __init__(self, folder: Path, ports: Sequence[Port], pixel_scale: str | None) -> None:
        self.files, self.port = image_files(folder), ports[0]
        sides = self.port.shape[1:] if len(self.port.shape) != 3 else (*self.port.shape[1:], 1)
        if len(ports) > 1 or len(sides) != 3 or not {sides[0], sides[2]} & _MODES.keys() or self.port.shape[0] != 1:
            takes = ", ".join(f"{port.name!r} ({spell(port.shape)})" for port in ports)
            raise InputError(
                f"A folder of images suits a model with one image input, not {takes}. Use a .npy or .npz file."
            )
        self.channels_first = sides[2] not in _MODES
        self.height, self.width, self.channels = (*sides[1:], sides[0]) if self.channels_first else sides
        is_float = self.port.dtype.startswith("float")
        if not is_float and self.port.dtype in ("int8", "bool"):
            raise InputError(
                f"Input {self.port.name!r}, of type {self.port.dtype}, cannot hold pixels. Use a .npy file."
            )
        if is_float and pixel_scale is None and not self.port.takes_pixels:
            raise InputError(
                f"Input {self.port.name!r} is float and the model does not rescale it, so the range that it expects of "
                f"pixels is unknown. Pass the one it was trained with as --pixel-scale: {', '.join(PIXEL_SCALES)}."
            )
        self.scale = pixel_scale if is_float and pixel_scale else "0..255"
        if self.scale in ("torch", "caffe") and self.channels != 3:
            raise InputError(f"--pixel-scale {self.scale} is for 3 channels, but the model takes {self.channels}.")

    def __len__(self) -> int:
        return len(self.files)

    def read(self, indices: Sequence[int]) -> Iterator[list[np.ndarray]]:
        offset, divisor = (np.array(number, np.float32) for number in PIXEL_SCALES[self.scale])
        for index in indices:
            pixels = self._decode(self.files[index]).reshape(self.height, self.width, self.channels)
            if self.scale != "0..255":
                pixels = ((pixels[..., ::-1] if self.scale == "caffe" else pixels) - offset) / divisor
            pixels = pixels.transpose(2, 0, 1) if self.channels_first else pixels
            yield [np.ascontiguousarray(pixels, self.port.dtype).reshape(self.port.shape)]

    def _decode(self, path: Path) -> np.ndarray:
        from PIL import Image, ImageOps

        try:
            with warnings.catch_warnings(action="ignore"), Image.open(path) as stored:
                if stored.width * stored.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                stored.draft(None, (2 * max(self.width, self.height),) * 2)  # a large JPEG decodes at reduced size
                image = ImageOps.exif_transpose(stored)
                if image.mode.startswith("I"):  # 16 bits, which convert() would clip
                    image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
                image = image.convert(_MODES[self.channels])
                return np.asarray(image.resize((self.width, self.height), Image.Resampling.BILINEAR))
        except Image.DecompressionBombError:
            raise InputError(f"{path} is past the limit of {MAX_PIXELS:,} pixels. Shrink or remove it.") from None
        except (OSError, ValueError, SyntaxError) as error:
            raise InputError(f"{path} is damaged, or not an image. Replace or remove it.") from error
