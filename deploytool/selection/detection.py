"""`selection detect`: from screenshots to masks, rectangles and pins, without TensorFlow."""

import io
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image, ImageDraw

from deploytool.errors import InputError
from deploytool.outputs import PathLike, output_dir, write_atomic
from deploytool.selection.builtin import SHIPPED_MODEL
from deploytool.selection.description import CELL
from deploytool.selection.images import check_size, read_screenshot
from deploytool.selection.inference import TfliteNetwork
from deploytool.selection.regions import Point, Rect, find_regions

FORMAT = 1
OUTLINE = (255, 0, 255)
SUFFIXES = (".json", ".mask.png", ".overlay.png")


@dataclass(frozen=True)
class Detection:
    """Everything is in the screenshot's own pixels. The pins are None when nothing is selected."""

    mask: np.ndarray  # probability x 255 per 8 x 8 cell
    rects: list[Rect]
    start: Point | None
    end: Point | None

    def as_json(self) -> dict[str, object]:
        return {"format": FORMAT, "rects": self.rects, "pins": {"start": self.start, "end": self.end}}


@dataclass
class Detections:
    """By each image's path as it was given: what was found, or why it could not be read."""

    folder: Path
    found: dict[str, Detection] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


class Detector:
    """Finds the selection in frame after frame. One thread may use it at a time.

    `scale` is the screen's device pixel ratio, such as 2 for a Retina screenshot.
    """

    def __init__(self, model: PathLike | None = None, *, scale: float = 1.0, threads: int = 1) -> None:
        if not 0.5 <= scale <= 8:
            raise InputError(f"The scale is {scale}. Give the screen's pixel ratio, from 0.5 to 8, such as 2.")
        self.network = TfliteNetwork(SHIPPED_MODEL if model is None else Path(model).expanduser(), threads)
        self.scale = scale

    def __call__(self, frame: np.ndarray) -> Detection:
        """`frame` is height x width x 3 bytes, RGB. A fourth channel is ignored."""
        frame = np.asarray(frame)
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] not in (3, 4) or not frame.size:
            raise InputError(f"A frame must be height x width x 3 of uint8 RGB, not {frame.shape} of {frame.dtype}.")
        check_size(frame.shape[1], frame.shape[0], "The frame")
        frame = frame[..., :3]
        return self._find(frame) if self.scale == 1 else self._find_scaled(frame)

    def _find(self, frame: np.ndarray) -> Detection:
        mask = (self.network(frame) * 255 + 0.5).astype(np.uint8)
        return Detection(mask, *find_regions(mask, frame))

    def _find_scaled(self, frame: np.ndarray) -> Detection:
        """Detect at one pixel per point, then map everything back."""
        height, width = frame.shape[:2]
        size = max(round(width / self.scale), 1), max(round(height / self.scale), 1)
        small = self._find(np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BOX)))
        rows, columns = -(-height // CELL), -(-width // CELL)
        padded = Image.fromarray(np.pad(small.mask, ((0, 2), (0, 2)), mode="edge"))
        box = (0, 0, columns * size[0] / width, rows * size[1] / height)
        mask = np.asarray(padded.resize((columns, rows), Image.Resampling.BILINEAR, box))

        def back(x: int, y: int) -> Point:
            return round(x * width / size[0]), round(y * height / size[1])

        corners = [(*back(x, y), *back(x + w, y + h)) for x, y, w, h in small.rects]
        rects = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in corners]
        return Detection(mask, rects, small.start and back(*small.start), small.end and back(*small.end))


def detect(
    images: PathLike | Sequence[PathLike],
    *,
    model: PathLike | None = None,
    scale: float = 1.0,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Detections:
    """Write STEM.mask.png, STEM.json and STEM.overlay.png for each image. One bad image does not stop the others."""
    given = list(dict.fromkeys(map(str, [images] if isinstance(images, str | os.PathLike) else images)))
    detector = Detector(model, scale=scale)
    stems = _stems(given)
    protect = tuple(stem + suffix for stem in stems for suffix in SUFFIXES)
    result = Detections(output_dir(out, "detect", protect=protect, overwrite=overwrite))
    for name, stem in zip(given, stems, strict=True):
        try:
            frame = read_screenshot(Path(name).expanduser())
        except InputError as error:
            result.errors[name] = str(error)
            continue
        found = result.found[name] = detector(frame)
        contents = msgspec.json.encode(found.as_json()), _png(Image.fromarray(found.mask)), _png(_overlay(frame, found))
        for suffix, content in zip(SUFFIXES, contents, strict=True):
            write_atomic(result.folder / (stem + suffix), content)
    return result


def _stems(names: list[str]) -> list[str]:
    """Images that share a stem, even but for case, get -2, -3 and so on."""
    taken = {Path(name).stem.casefold() for name in names}
    seen: Counter[str] = Counter()
    stems = []
    for name in names:
        stem = base = Path(name).stem
        seen[base.casefold()] += 1
        while seen[base.casefold()] > 1 and (stem := f"{base}-{seen[base.casefold()]}").casefold() in taken:
            seen[base.casefold()] += 1
        stems.append(stem)
    return stems


def _overlay(frame: np.ndarray, found: Detection) -> Image.Image:
    image = Image.fromarray(frame)
    draw = ImageDraw.Draw(image)
    for x, y, width, height in found.rects:
        draw.rectangle((x, y, x + width - 1, y + height - 1), outline=OUTLINE, width=2)
    for pin, side in ((found.start, -1), (found.end, 1)):
        if pin:
            draw.circle((pin[0], pin[1] + 7 * side), 7, fill=OUTLINE, outline="white")
    return image


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
