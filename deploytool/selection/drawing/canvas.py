"""Boxes and lines of text on an array of pixels."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from deploytool.selection.looks import Colour, Look

FONT_FOLDERS = ("/usr/share/fonts", "/System/Library/Fonts", "C:/Windows/Fonts")
FAMILIES = re.compile(
    r"DejaVu(Sans|Serif|SansMono)\b|Liberation|Carlito|Caladea|OpenSans-|FiraCode|Inconsolata|"
    r"arial|calibri|consola|courier|georgia|menlo|segoeui\b|times|verdana",
    re.IGNORECASE,
)
Box = tuple[int, int, int, int]  # left, top, right, bottom


@cache
def font_files(monospaced: bool) -> list[str]:
    """The usual text fonts that are installed. An empty name stands for Pillow's own."""
    found = [str(p) for f in FONT_FOLDERS for p in sorted(Path(f).rglob("*.[ot]t[fc]")) if FAMILIES.match(p.name)]
    found += [name for name in found if not re.search("Bold|Italic|Oblique|Light", name)] * 10
    return [name for name in found if bool(re.search("(?i)mono|code|consol|cour|menlo", name)) == monospaced] or [""]


@dataclass(frozen=True)
class Strip:
    """A long line of text, set once. Slices of it are far cheaper than setting each line."""

    coverage: np.ndarray
    letters: np.ndarray  # where each starts
    words: np.ndarray  # where each starts
    space: int


@lru_cache(maxsize=512)
def strip(file: str, size: int, kind: str) -> Strip:
    look = Look(f"{Path(file).name}{size}")
    font = (
        ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC) if file else ImageFont.load_default(size)
    )
    sources = {"prose": look.paragraph, "code": lambda: look.code(30), "numbers": look.number}
    text = ""
    while len(text) < 500:
        text += " ".join(word[:14] for word in sources[kind]().split()) + " "
    text = text[:500]
    letters = np.cumsum([0, *map(font.getlength, text)]).round().astype(int)
    image = Image.new("L", (letters[-1], round(size * 1.15)))
    ImageDraw.Draw(image).text((0, round(size * 0.9)), text, 255, font, anchor="ls")
    words = letters[[0, *(n + 1 for n, letter in enumerate(text) if letter == " ")]]
    return Strip(np.asarray(image), letters, words, round(font.getlength(" ")))


@dataclass
class Text:
    """Words at a place on the screen. They are painted last, as a selection may change their colour."""

    x: int
    y: int
    coverage: np.ndarray
    colour: Colour
    letters: np.ndarray  # on the screen
    words: np.ndarray
    space: int

    @property
    def right(self) -> int:
        return self.x + int(self.coverage.shape[1])

    @property
    def bottom(self) -> int:
        return self.y + len(self.coverage)


class Canvas:
    def __init__(self, look: Look, width: int, height: int) -> None:
        self.look = look
        self.pixels = np.zeros((height, width, 3), np.uint8)
        self.mask = np.zeros((height, width), bool)
        self.smoothing = look.choices(("grey", "subpixel", "none"), (60, 33, 7))[0]
        self.gamma = ((np.arange(256) / 255) ** look.uniform(0.6, 1.2)).astype(np.float32)

    def at(self, box: Box) -> tuple[slice, slice]:
        left, top, right, bottom = (max(int(side), 0) for side in box)
        return np.s_[top:bottom, left:right]

    def fill(self, box: Box, colour: Colour, opacity: float = 1, radius: int = 0) -> None:
        area = self.pixels[self.at(box)]
        height, width = area.shape[:2]
        if radius and min(height, width) > 2:
            shape = Image.new("L", (width, height))
            ImageDraw.Draw(shape).rounded_rectangle((0, 0, width - 1, height - 1), radius, round(255 * opacity))
            image = Image.fromarray(area)
            image.paste(colour, mask=shape)
            area[:] = np.asarray(image)
        else:
            row = np.tile(np.array(colour, np.uint8), (width, 1))
            area[:] = row if opacity == 1 else area * np.float32(1 - opacity) + (row * np.float32(opacity) + 0.5)

    def outline(self, box: Box, colour: Colour, width: int = 1) -> None:
        left, top, right, bottom = box
        for x, y in ((left, top), (right - width, bottom - width)):
            self.fill((x, top, x + width, bottom), colour)
            self.fill((left, y, right, y + width), colour)

    def picture(self, box: Box, grain: int) -> None:
        """Random colours that change about every `grain` pixels: a gradient, a photograph or an icon."""
        area = self.pixels[self.at(box)]
        if area.size:
            noise = np.random.default_rng(self.look.getrandbits(32))
            knots = noise.normal(self.look.vivid(), 45, (len(area) // grain + 2, area.shape[1] // grain + 2, 3))
            area[:] = np.asarray(Image.fromarray(knots.clip(0, 255).astype(np.uint8)).resize(area.shape[1::-1]))

    def text(self, source: Strip, x: int, y: int, most: float, colour: Colour) -> Text:
        """As many whole words as fit in `most` pixels, or part of one."""
        most = max(int(most), 4)
        first = self.look.randrange(max(int(np.searchsorted(source.words, source.words[-1] - most)), 1))
        start = int(source.words[first])
        words = source.words[first : np.searchsorted(source.words, start + most, "right")]
        stop = max(words[-1] - source.space, start + 2) if len(words) > 1 else start + most
        letters = source.letters[(source.letters >= start) & (source.letters <= stop)]
        return Text(x, y, source.coverage[:, start:stop], colour, letters - start + x, words - start + x, source.space)

    def paint(self, text: Text, selected_ink: Colour | None = None) -> None:
        place = self.at((text.x, text.y, text.right, text.bottom))
        area = self.pixels[place]
        if not area.size:
            return
        share = self.gamma[text.coverage[: len(area), : area.shape[1]]][..., None]
        if self.smoothing == "none":
            share = (share > 0.4).astype(np.float32)
        elif self.smoothing == "subpixel":
            share = 0.67 * share + 0.33 * np.concatenate([np.roll(share, 1, 1), share, np.roll(share, -1, 1)], 2)
        ink = np.array(text.colour, np.float32)
        if selected_ink and self.mask[place].any():
            ink = np.where(self.mask[place][..., None], np.array(selected_ink, np.float32), ink)
        area[:] = area + (ink - area) * share + 0.5

    def label(self, source: Strip, box: Box, ground: Colour, most: float, indent: int = 6) -> None:
        """One line in the middle of the box's height."""
        y = max((box[1] + box[3] - len(source.coverage)) // 2, 0)
        width = min(most, box[2] - box[0] - indent)
        self.paint(self.text(source, box[0] + indent, y, width, self.look.ink_on(ground)))
