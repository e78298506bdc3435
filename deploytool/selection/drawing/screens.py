"""A whole screen: a desktop, a window's bars and lists, and a document."""

import io

import numpy as np
from PIL import Image

from deploytool.selection.drawing.canvas import Box, Canvas, font_files, strip
from deploytool.selection.drawing.pages import Page
from deploytool.selection.drawing.sheets import draw_sheet
from deploytool.selection.looks import Colour, Look

KINDS = {"web": 15, "letter": 23, "code": 25, "terminal": 17, "sheet": 20}
SIZES = {(1024, 640): 40, (1152, 700): 15, (1280, 720): 15, (1440, 900): 12, (1680, 700): 10, (1920, 1080): 8}
EMPTY_SHARE = 0.18


class _Window:
    """Bars and panes are cut from the edges of `box`; the document gets what is left."""

    def __init__(self, canvas: Canvas, box: Box) -> None:
        self.canvas, self.look, self.box = canvas, canvas.look, box
        look = canvas.look
        self.font = strip(look.choice(font_files(False)), look.choice((11, 12, 13, 14, 15)), "prose")
        self.panel = look.panel if look.chance(0.5) else look.colour((0, 0.2), look.choice(((0.1, 0.3), (0.7, 0.97))))
        self.chosen = look.choice((look.highlight, look.highlight, look.accent, look.tint()))

    def cut(self, side: int, size: int, fill: Colour) -> Box:
        """`side` is 0 to 3 for left, top, right, bottom."""
        part, rest = list(self.box), list(self.box)
        rest[side] = part[(side + 2) % 4] = self.box[side] + (size if side < 2 else -size)
        self.box = rest[0], rest[1], rest[2], rest[3]
        box = part[0], part[1], part[2], part[3]
        self.canvas.fill(box, fill)
        if self.look.chance(0.4):
            self.canvas.outline(box, fill.mix(self.look.ink_on(fill), 0.2))
        return box

    def bar(self, side: int, fill: Colour, items: tuple[str, ...]) -> None:
        look, canvas = self.look, self.canvas
        x, top, right, bottom = self.cut(side, look.randint(22, 44), fill)
        end = x + (right - x) * look.uniform(0.2, 1)
        while x < end - 60:
            item = look.choice(items)
            width = {"icon": 26, "word": look.randint(40, 110), "field": look.randint(60, 500)}[item]
            box = (x + 4, top + 2, min(x + 4 + width, right), bottom - 2)
            ground = look.paper if item == "field" else self.chosen if look.chance(0.07) else fill
            canvas.fill(box, ground, radius=0 if ground == fill else look.choice((0, 3, 10)))
            if item == "icon":
                icon = (x + 9, (top + bottom) // 2 - 8, x + 25, (top + bottom) // 2 + 8)
                if look.chance(0.5):
                    canvas.picture(icon, 5)
                else:
                    canvas.outline(icon, look.ink_on(fill), look.choice((1, 2, 8)))
            else:
                canvas.label(self.font, box, ground, width * look.uniform(0.5, 1), 9)
            x = box[2]

    def list(self, side: int, size: int) -> None:
        """Rows, one of which may be highlighted, often in the colour of selections."""
        look, canvas = self.look, self.canvas
        ground = look.choice((self.panel, look.paper))
        left, top, right, bottom = self.cut(side, size, ground)
        pitch, inset, striped = look.randint(17, 34), look.choice((0, 1, 1, 8)), look.chance(0.25)
        rows = range(top + 2, look.choice((bottom, look.randint(top + 40, bottom))) - pitch, pitch)
        current, step = look.randrange(len(rows) + 1), look.randint(130, 400)
        for number, y in enumerate(rows):
            fill = ground.mix(look.ink_on(ground), 0.06) if striped and number % 2 else ground
            fill = self.chosen if number == current else fill
            canvas.fill((left + inset, y, right - inset, y + pitch), fill, radius=inset // 2 * (number == current))
            for x in range(left, right - 60, step):
                canvas.label(self.font, (x, y, right - 10, y + pitch), fill, look.randint(50, step - 30), 24)

    def furnish(self, kind: str) -> None:
        look = self.look
        vivid = look.choice((self.panel, look.accent, look.highlight, look.vivid()))
        if look.chance(0.85):
            self.bar(1, vivid, ("word",))
        for _ in range(look.randint(0, 1 if kind == "terminal" else 3)):
            self.bar(1, self.panel, look.choice((("word",), ("icon",), ("icon", "icon", "field", "word"))))
        if look.chance(0.25):
            self.bar(1, look.choice((look.accent, look.tint(), look.vivid())), ("word",))
        if look.chance(0.5):
            self.bar(3, look.choice((self.panel, vivid)), ("word", "word", "icon"))
        if kind not in ("terminal", "sheet"):
            if look.chance(0.4):
                self.list(look.choice((0, 0, 0, 2)), look.randint(120, 280))
            if look.chance(0.2):
                self.list(look.choice((1, 1, 3)), look.randint(80, 170))
        if look.chance(0.6):
            left, top, right, bottom = self.cut(2, look.randint(10, 18), self.panel)
            y = look.randint(top, bottom - 60)
            thumb = look.choice((self.panel.mix(look.ink_on(self.panel), 0.35), self.chosen))
            self.canvas.fill((left + 2, y, right - 2, min(y + look.randint(30, 300), bottom)), thumb)

    def document(self, kind: str, selected: bool) -> None:
        look = self.look
        if kind == "sheet":
            return draw_sheet(self.canvas, self.box, selected)
        spare = max(self.box[2] - self.box[0] - 420, 0)
        if kind == "letter" and look.chance(0.6):
            desk, width = look.choice((self.panel, look.colour((0, 0.1), (0.3, 0.9)))), look.randint(0, spare // 3)
            self.cut(0, width, desk)
            self.cut(2, width, desk)
            spare -= 2 * width
        if kind == "code" and look.chance(0.8):
            left, top, right, bottom = self.cut(0, look.randint(30, 60), look.choice((look.paper, look.panel)))
            for y in range(top, bottom - 18, 18):
                self.canvas.label(self.font, (left, y, right, y + 18), look.paper, 18)
        self.canvas.fill(self.box, look.paper)
        left, top, right, bottom = self.box
        margins = (6, 6) if kind in ("code", "terminal") else (min(spare // 2, 130), spare // 2)
        page = Page(
            self.canvas, (left + look.randint(0, margins[0]), top, right - look.randint(0, margins[1]), bottom), kind
        )
        page.write()
        page.finish(selected)


def draw_screen(seed: str) -> tuple[np.ndarray, np.ndarray]:
    """A screenshot and its mask. A seed such as "web/7" names the kind of document."""
    look = Look(seed)
    width, height = look.choices(list(SIZES), list(SIZES.values()))[0]
    canvas = Canvas(look, width, height)
    box = (0, 0, width, height)
    if look.chance(0.3):
        if look.chance(0.5):
            canvas.picture(box, look.choice((20, 200)))
        else:
            canvas.fill(box, look.colour((0, 0.8), (0, 0.6)))
        box = (look.randrange(90), look.randrange(50), width - look.randrange(90), height - look.randrange(50))
    kind = seed.partition("/")[0]
    if kind not in KINDS:
        kind = look.choices(list(KINDS), list(KINDS.values()))[0]
    if look.chance(0.4 if kind == "terminal" else 0.05):
        look.highlight, look.highlight_ink = look.ink, look.paper
    window = _Window(canvas, box)
    if look.chance(0.85):
        window.furnish(kind)
    window.document(kind, not look.chance(EMPTY_SHARE))
    if look.chance(0.05):  # as a remote desktop sends it
        buffer = io.BytesIO()
        Image.fromarray(canvas.pixels).save(buffer, "JPEG", quality=look.randint(60, 95))
        return np.asarray(Image.open(buffer)), canvas.mask
    return canvas.pixels, canvas.mask
