"""Seeded colours and text, for generated documents, themes and drawn screens."""

import colorsys
import re
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from typing import NamedTuple


class Colour(NamedTuple):
    red: int
    green: int
    blue: int

    def __str__(self) -> str:
        return "#{:02x}{:02x}{:02x}".format(*self)

    @property
    def dark(self) -> bool:
        return 0.3 * self.red + 0.59 * self.green + 0.11 * self.blue < 135

    def mix(self, other: Colour, share: float) -> Colour:
        return Colour(*(round(a + (b - a) * share) for a, b in zip(self, other, strict=True)))

    def distance(self, other: Colour) -> int:
        return max(abs(a - b) for a, b in zip(self, other, strict=True))


WHITE, BLACK = Colour(255, 255, 255), Colour(0, 0, 0)


@cache
def _vocabulary() -> list[str]:
    return re.findall(r"\b[a-z]{2,13}\b", " ".join(topics.values()))


@cache
def _sources() -> list[Path]:
    return sorted(path for path in Path(sysconfig.get_path("stdlib")).glob("*.py") if path.stat().st_size > 20_000)


class Look(Random):
    """One theme, and a source of further random choices that suit it."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        if self.chance(0.35):
            self.paper = self.colour((0, 0.35), (0.02, 0.24))
        else:
            self.paper = WHITE if self.chance(0.65) else self.colour((0, 0.8), (0.9, 0.99))
        self.ink = self.ink_on(self.paper)
        self.panel = self.paper.mix(self.ink, self.uniform(0.03, 0.16))
        self.accent = self.vivid()
        self.highlight, self.highlight_ink = self.selection_on(self.paper, self.ink)

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def colour(self, saturation: tuple[float, float], lightness: tuple[float, float]) -> Colour:
        hue = self.gauss(0.59, 0.03) if self.chance(0.35) else self.random()
        parts = colorsys.hls_to_rgb(hue % 1, self.uniform(*lightness), self.uniform(*saturation))
        return Colour(*(round(255 * part) for part in parts))

    def vivid(self) -> Colour:
        return self.colour((0.45, 1), (0.3, 0.62))

    def tint(self) -> Colour:
        return self.paper.mix(self.vivid(), self.uniform(0.08, 0.4))

    def ink_on(self, ground: Colour) -> Colour:
        return (WHITE if ground.dark else BLACK).mix(ground, self.choice((0, self.uniform(0, 0.25))))

    def coloured_ink_on(self, ground: Colour) -> Colour:
        return self.colour((0.4, 1), (0.6, 0.8) if ground.dark else (0.2, 0.45))

    def selection_on(self, paper: Colour, ink: Colour) -> tuple[Colour, Colour | None]:
        """A fill that stands out from the paper, and the selected text's colour, or None if it keeps its own."""
        while True:
            kind = self.choices(("tint", "solid", "grey", "inverse"), (42, 33, 18, 7))[0]
            if kind == "inverse":
                return ink, paper
            fill = self.vivid() if kind != "grey" else paper.mix(ink, self.uniform(0.1, 0.6))
            if kind == "tint":
                fill = paper.mix(fill, self.uniform(0.18, 0.55))
            if fill.distance(paper) >= 22:
                return fill, None if kind != "solid" and fill.dark == paper.dark else self.ink_on(fill)

    def words(self, least: int, most: int) -> str:
        return " ".join(self.choices(_vocabulary(), k=self.randint(least, most)))

    def title(self, most: int = 3) -> str:
        return self.words(1, most).capitalize()

    def paragraph(self, most: int = 6) -> str:
        return " ".join(self.words(4, 18).capitalize() + "." for _ in range(self.randint(1, most)))

    def number(self) -> str:
        return f"{self.uniform(0, 10 ** self.randint(1, 5)):.{self.choice((0, 0, 1, 2))}f}"

    def code(self, lines: int) -> str:
        source = self.choice(_sources()).read_text(encoding="utf-8").splitlines()
        start = self.randrange(max(1, len(source) - lines))
        return "\n".join(source[start : start + lines]).encode("ascii", "ignore").decode()
