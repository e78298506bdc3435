"""One run of one program, with one document and theme, and the samples taken from it."""

import os
from collections.abc import Generator, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Event

import jinja2
import numpy as np

from deploytool.errors import DeviceError, InputError
from deploytool.selection.capturing.display import Display
from deploytool.selection.capturing.masks import CARET_PIXELS, Box, Rejected, selection_mask, unpack
from deploytool.selection.capturing.profile import Profile
from deploytool.selection.looks import Look

SCREENS = ((1440, 900), (1440, 900), (1366, 768), (1280, 800), (1600, 900), (1680, 1050), (1920, 1080))
FONTS = ("DejaVu Sans", "DejaVu Serif", "Liberation Sans", "Liberation Serif", "Carlito", "Caladea", "Open Sans")
MONOSPACED = ("DejaVu Sans Mono", "Liberation Mono", "Fira Code", "Inconsolata")
DESKTOP_FILES = {
    ".config/openbox/rc.xml": "{% include 'openbox.xml' %}",
    ".themes/private/openbox-3/themerc": "{% include 'openbox.themerc' %}",
    ".config/gtk-3.0/settings.ini": "{% include 'gtk.ini' %}",
    ".config/gtk-3.0/gtk.css": "{% include 'gtk.css' %}",
}
EMPTY_SHARE = 0.12
SPARE_DRAGS = 9  # so that a document that is asked for one sample seldom gives none
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
)
_template = lru_cache(TEMPLATES.from_string)
Point = tuple[int, int]


class Scene:
    STOCK_SHARE = 0.45

    def __init__(self, profile: Profile, seed: str, home: Path) -> None:
        self.profile, self.look, self.home = profile, Look(seed), home
        look = self.look
        self.stock = look.chance(self.STOCK_SHARE)  # the program's own colours, or a theme made for this scene alone
        self.width, self.height = look.choice(SCREENS)
        spare = (0, 0) if look.chance(0.7) else (self.width // 10, self.height // 20)
        left, right, top, bottom = (look.randint(0, limit) for limit in spare for _ in range(2))
        self.window = (left, top, self.width - left - right, self.height - top - bottom)
        self.area = self.inside(np.add(profile.margins, (left, top, right, bottom)).tolist())
        self.context = {"stock": self.stock, "home": home, "window": self.window, "root": os.getuid() == 0}
        self.restyle(look)

    def inside(self, inset: Sequence[int]) -> Box:
        area = np.s_[inset[1] : self.height - inset[3], inset[0] : self.width - inset[2]]
        if min(side.stop - side.start for side in area) < 100 or min(self.profile.margins) < 0:
            raise InputError(f"The margins of {self.profile.name} leave no document area. Make them smaller.")
        return area

    def restyle(self, look: Look) -> None:
        self.context |= {"look": look, "fonts": FONTS, "font": look.choice(FONTS), "mono": look.choice(MONOSPACED)}

    def render(self, text: str) -> str:
        try:
            return _template(text).render(self.context)
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise InputError(f"A template in the profile of {self.profile.name} is wrong: {error}.") from error

    def samples(self, count: int, stop: Event) -> Generator[tuple[np.ndarray, np.ndarray]]:
        """Up to `count` screenshots, each with its mask."""
        with Display(self.home, self.width, self.height, stop) as self.display:
            self._open()
            for attempt in range(3 * count + SPARE_DRAGS):
                if attempt % 4 == 3:
                    self.display.xdotool(f"click --repeat {self.look.randint(3, 9)} --delay 10 5 sleep 0.3")
                try:
                    during, after, inside = self._select()
                except Rejected:
                    continue
                mask = np.zeros(during.shape, bool)
                empty = self.look.chance(EMPTY_SHARE)
                mask[self.area] = False if empty else inside
                yield unpack(after if empty else during), mask
                if not (count := count - 1):
                    return

    def prepare(self) -> list[str]:
        """Write the files of the home folder, and return the program's command."""
        for name, text in (DESKTOP_FILES | self.profile.files).items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(self.render(text), encoding="utf-8")
        return [part for part in map(self.render, self.profile.command) if part]

    def _open(self) -> None:
        home, display, command = self.home, self.display, self.prepare()
        display.start(["openbox", "--startup", "touch managed"])
        display.wait_for((home / "managed").exists, 30)
        program = display.start(command)
        search = f"search --onlyvisible --name '{self.profile.title}'"
        opened = display.wait_for(lambda: program.poll() is not None or display.xdotool(search), 120, 0.3)
        if not opened or program.poll() is not None:
            raise DeviceError(f"{self.profile.name} opened no window called {self.profile.title!r}: {display.log()}")
        display.wait_for(lambda: len(self.ink(display.shoot(8))) > 500, 20, 1)
        if self.profile.setup:
            display.xdotool(self.render(self.profile.setup))
            display.shoot(8)

    def ink(self, frame: np.ndarray) -> np.ndarray:
        """Rows and columns, on the screen, of places in the document area that are busy enough to be text."""
        green = frame[self.area][30:-30:2, 12:-12].astype("<u4").view(np.uint8)[:, 1::4].astype(np.int16)
        edges = abs(np.diff(green)) > 40
        busy = edges[:, : edges.shape[1] // 12 * 12].reshape(len(edges), -1, 12).sum(2) >= 4
        busy[:, : -(-self.profile.gutter // 12)] = False
        return np.argwhere(busy) * (2, 12) + (self.area[0].start + 30, self.area[1].start + 18)

    def ends(self, ink: np.ndarray) -> tuple[Point, Point]:
        """Where a drag starts and ends. Equal points stand for a double click."""
        look = self.look
        if len(ink) < 20:
            raise Rejected("no text is in view")
        y, x = ink[look.randrange(len(ink))]
        reach = look.choices((0, 3, 60, 200, 900), (20, 15, 25, 22, 18))[0]
        if reach == 0 and self.profile.shape == "text":
            return (x, y), (x, y)
        near = ink[(abs(ink[:, 0] - y) <= reach) & (abs(ink[:, 1] - x) > 20)]
        if not len(near):
            raise Rejected("no text is near")
        end_y, end_x = near[look.randrange(len(near))]
        return (x, y), (end_x, end_y)

    def _select(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        display, area = self.display, self.area
        (x, y), (end_x, end_y) = self.ends(self.ink(display.shoot(1)))
        # The caret, the current-line bar and the pointer are at the drag's end in all three screenshots.
        display.xdotool(f"mousemove {end_x} {end_y} click 1")
        before = display.shoot(4)
        if (x, y) == (end_x, end_y):
            display.xdotool("sleep 0.35 click --repeat 2 --delay 30 1")
        else:
            path = f"mousemove {(x + end_x) // 2} {(y + end_y) // 2} sleep 0.04 mousemove {end_x} {end_y}"
            display.xdotool(f"mousemove {x} {y} mousedown 1 sleep 0.04 {path} sleep 0.08 mouseup 1")
        display.wait_for(lambda: display.differs(before, area) > CARET_PIXELS, 1.5)
        during = display.shoot(4)
        display.xdotool("sleep 0.35 click 1")  # any sooner, and it counts as a double click
        display.wait_for(lambda: display.differs(before, area) <= CARET_PIXELS, 1.5)
        after = display.shoot(1)
        top, left = area[0].start, area[1].start
        drag = np.s_[min(y, end_y) - top : max(y, end_y) - top, min(x, end_x) - left : max(x, end_x) - left]
        return during, after, selection_mask(before[area], during[area], after[area], self.profile.shape, drag)
