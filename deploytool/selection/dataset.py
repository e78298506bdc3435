"""A data set on disk: PROGRAM/DOCUMENT/ holds document.json, NAME.png and NAME.mask.png (white where selected)."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from deploytool.errors import InputError
from deploytool.outputs import PathLike, read_text
from deploytool.selection.description import CELL
from deploytool.selection.images import read_screenshot

FORMAT = 1
INDEX = "document.json"
EXCLUDED = "excluded.txt"
SPLITS = ("train", "validation", "test", "all")


class Document(msgspec.Struct):
    format: int
    theme: str  # "stock", "unique" (made for this document alone) or "unknown"
    shape: str
    samples: list[str]


class Sample(msgspec.Struct, frozen=True):
    path: Path
    theme: str
    shape: str

    @property
    def id(self) -> str:
        return "/".join(self.path.with_suffix("").parts[-3:])

    @property
    def program(self) -> str:
        return self.path.parts[-3]

    @property
    def split(self) -> str:
        """Decided by the document's name alone, so it stays the same as the data set grows."""
        share = int.from_bytes(hashlib.sha256(self.id.rpartition("/")[0].encode()).digest()) % 100
        return "test" if share < 18 else "validation" if share < 26 else "train"

    @property
    def mask_path(self) -> Path:
        return self.path.with_suffix(".mask.png")

    def pair(self) -> tuple[np.ndarray, np.ndarray]:
        screenshot, mask = self.screenshot(), self.mask()
        if screenshot.shape[:2] != mask.shape:
            raise InputError(f"{self.mask_path} is not the size of its screenshot. Mend it, or exclude {self.id}.")
        return screenshot, mask

    def screenshot(self) -> np.ndarray:
        return read_screenshot(self.path)

    def mask(self) -> np.ndarray:
        return read_screenshot(self.mask_path, mode="L") > 127


def coverage(mask: np.ndarray, side: int) -> np.ndarray:
    """Selected pixels in each square, from the top left."""
    padded = np.pad(mask, [(0, -length % side) for length in mask.shape]).view(np.uint8)
    rows = sum(padded[offset::side] for offset in range(side))
    return np.asarray(sum(np.asarray(rows)[:, offset::side] for offset in range(side)))


def cells(mask: np.ndarray) -> np.ndarray:
    """A cell is selected when at least half of its pixels are."""
    return coverage(mask, CELL) * 2 >= coverage(np.ones_like(mask), CELL)


def write_document(folder: Path, theme: str, shape: str, samples: Iterable[tuple[str, np.ndarray, np.ndarray]]) -> int:
    """Store named screenshots and masks. The folder appears only when it is complete."""
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    names = []
    for name, screenshot, mask in samples:
        Image.fromarray(screenshot).save(partial / f"{name}.png", compress_level=1)
        Image.fromarray(mask).save(partial / f"{name}.mask.png", compress_level=1)
        names.append(name)
    (partial / INDEX).write_bytes(msgspec.json.encode(Document(FORMAT, theme, shape, names)))
    partial.rename(folder)
    return len(names)


def read_document(folder: Path) -> list[Sample]:
    try:
        document = msgspec.json.decode((folder / INDEX).read_bytes(), type=Document)
    except msgspec.DecodeError as error:
        raise InputError(f"{folder / INDEX} is damaged ({error}). Delete its folder and capture again.") from error
    if document.format > FORMAT:
        raise InputError(f"{folder} has format {document.format}, from a later release. Upgrade deploytool.")
    return [Sample(folder / f"{name}.png", document.theme, document.shape) for name in document.samples]


def read_ids(path: Path) -> list[str]:
    """One sample per line. A '#' starts a comment."""
    return [name for line in read_text(path).splitlines() if (name := line.partition("#")[0].strip())]


def load_samples(
    data: PathLike, split: str = "all", programs: Sequence[str] = (), *, with_excluded: bool = False
) -> list[Sample]:
    root = Path(data).expanduser().absolute()
    if split not in SPLITS:
        raise InputError(f"No split is called {split!r}. Choose from: {', '.join(SPLITS)}.")
    folders = [index.parent for index in sorted(root.glob(f"*/[!.]*/{INDEX}"))]
    samples = [sample for folder in folders for sample in read_document(folder)]
    if not samples:
        raise InputError(f"{data} holds no samples. Make some with `deploytool selection capture --out {data}`.")
    present = sorted({sample.program for sample in samples})
    if absent := sorted(set(programs) - set(present)):
        raise InputError(f"{data} has no samples of {', '.join(absent)}. It has: {', '.join(present)}.")
    excluded = set(read_ids(root / EXCLUDED) if (root / EXCLUDED).exists() and not with_excluded else ())
    chosen = [s for s in samples if split in ("all", s.split) and s.program in (programs or present)]
    return [sample for sample in chosen if sample.id not in excluded]
