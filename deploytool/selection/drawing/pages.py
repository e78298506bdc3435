"""Documents of flowing text (web pages, letters, source code, terminals) and selections in them."""

from dataclasses import dataclass

import numpy as np

from deploytool.selection.drawing.canvas import Box, Canvas, Strip, Text, font_files, strip
from deploytool.selection.looks import BLACK, Colour

MARKERS = [Colour(255, 255, 0)] * 5 + [
    Colour(*rgb)
    for rgb in ((255, 243, 163), (255, 235, 59), (255, 241, 118), (255, 224, 102), (0, 255, 0), (124, 252, 90))
]


@dataclass
class Line:
    """What a selection takes in one piece: a line of a paragraph, or a table's cell."""

    texts: list[Text]
    top: int
    bottom: int


class Page:
    def __init__(self, canvas: Canvas, box: Box, kind: str) -> None:
        self.canvas, self.kind, look = canvas, kind, canvas.look
        self.look = look
        self.left, self.y, self.right, self.bottom = box
        self.lines: list[Line] = []
        self.size = look.choice((11, 12, 13, 13, 14, 14, 15, 16, 16, 17, 18, 20, 22, 28))
        monospaced = kind in ("code", "terminal") or look.chance(0.1)
        self.body = strip(look.choice(font_files(monospaced)), self.size, "code" if kind == "code" else "prose")
        self.leading = look.uniform(1, 1.3) if monospaced or look.chance(0.5) else look.uniform(1.2, 1.6)
        self.inks = [look.coloured_ink_on(look.paper) for _ in range(5)]
        self.marker = look.choice(MARKERS) if look.chance(0.35 if kind in ("web", "letter") else 0.04) else None
        self.marking = 0  # how many more runs of words the marker pen covers
        self.coloured = look.choice((0.45, 0.45, 0.001) if kind == "code" else (0.25, 0.001))  # of source code
        self.radius = look.choice((0, 0, 2, 4, 6, 14))

    def write(self) -> None:
        look = self.look
        blocks = {
            "web": {self._paragraph: 9, self._heading: 2, self._banner: 2, self._buttons: 2, self._table: 2}
            | {self._picture: 1, self._listing: 1},
            "letter": {self._paragraph: 24, self._heading: 4, self._banner: 3, self._table: 2, self._picture: 1},
            "code": {self._source: 5, self._paragraph: look.choice((0, 0, 1))},
            "terminal": {self._source: 3, self._paragraph: 1},
        }[self.kind]
        gap = look.choice((0, 6, self.size, self.size + 6)) if self.kind in ("web", "letter") else 0
        if look.chance(0.2):
            self.bottom = look.randint(min(self.y + 80, self.bottom), self.bottom)
        self.y += look.randint(0, 20)
        while self.y + 2 * self.size < self.bottom:
            look.choices(list(blocks), list(blocks.values()))[0]()
            self.y += gap if self.kind != "web" else max(gap, 8)

    def _pitch(self, source: Strip) -> int:
        return round(len(source.coverage) * self.leading)

    def _line(self, source: Strip, x: int, width: float, ink: Colour, coloured: float = 0, marks: bool = False) -> None:
        look, canvas, pitch = self.look, self.canvas, self._pitch(source)
        top, y, end = self.y, self.y + (pitch - len(source.coverage)) // 2, min(x + width, self.right)
        self.y += pitch
        texts: list[Text] = []
        while self.y <= self.bottom and (not texts or end - x > 3 * self.size):
            length = look.randint(2, 9) * self.size if coloured else end - x
            colour = look.choice(self.inks) if look.chance(coloured) else ink
            if marks and self.kind == "web" and look.chance(0.04):
                text, x = self._chip(x, y, min(5 * self.size, end - x))
            else:
                text = canvas.text(source, x, y, min(length, end - x), colour)
                x = text.right + text.space
            if marks and self.marker and (self.marking or look.chance(0.03)):
                self.marking = self.marking - 1 if self.marking else look.choice((0, 0, 1, 2, 4))
                canvas.fill((text.x, y - 1, x if self.marking else text.right, text.bottom + 1), self.marker)
                text.colour = BLACK
            elif colour != ink and self.kind == "web" and look.chance(0.5):
                canvas.fill((text.x, text.bottom - 2, text.right, text.bottom - 1), colour)
            texts.append(text)
        if texts:
            self.lines.append(Line(texts, top, self.y))

    def _chip(self, x: int, y: int, most: float) -> tuple[Text, int]:
        """Inline code or a badge, and where the line goes on."""
        look, badge = self.look, self.look.chance(0.4)
        fill, padding = (self._any_fill(), 9) if badge else (look.panel, 5)
        source = self.body if badge else strip(font_files(True)[0], self.size, "code")
        text = self.canvas.text(source, x + padding, y, most, look.ink_on(fill))
        self.canvas.fill((x, y - 2, text.right + padding, text.bottom + 2), fill, radius=max(self.radius, 3))
        return text, text.right + padding + text.space

    def _paragraph(self) -> None:
        look = self.look
        x = self.left + (2 * self.size if look.chance(0.15) else 0)
        for remaining in reversed(range(look.randint(1, 7))):
            width = (self.right - x) * (1 if remaining else look.uniform(0.1, 1))
            self._line(self.body, x, width, look.ink, look.choice((0, 0.001, 0.12)), marks=True)

    def _source(self) -> None:
        look = self.look
        if look.chance(0.15):
            if self.y + self._pitch(self.body) <= self.bottom:
                margin = np.array([self.left])
                blank = Text(self.left, self.y, self.body.coverage[:, :0], look.ink, margin, margin, 0)
                self.lines.append(Line([blank], self.y, self.y + self._pitch(self.body)))
            self.y += self._pitch(self.body)
            return
        self._line(self.body, self.left, look.randint(5, 55) * self.size, look.ink, self.coloured, marks=True)
        if self.lines and len(texts := self.lines[-1].texts) > 2 and look.chance(0.7):
            texts[0].coverage = np.zeros_like(texts[0].coverage)  # indentation, which a selection covers too

    def _heading(self) -> None:
        look = self.look
        font = strip(look.choice(font_files(False)), look.choice((18, 20, 22, 26, 32, 40)), "prose")
        width = (self.right - self.left) * look.uniform(0.2, 0.9)
        self._line(font, self.left, width, look.choice((look.ink, self.inks[0])))

    def _any_fill(self) -> Colour:
        look = self.look
        return look.choice((look.accent, look.highlight, look.vivid(), look.tint(), look.tint(), look.panel))

    def _boxed(self, source: Strip, fill: Colour, count: int, ragged: bool) -> None:
        look, padding = self.look, self.look.randint(5, 12 if self.kind == "letter" else 24)
        right = self.right if look.chance(0.7) else look.randint((self.left + self.right) // 2, self.right)
        box = (self.left, self.y, right, min(self.y + 2 * padding + count * self._pitch(source), self.bottom))
        self.canvas.fill(box, fill, radius=self.radius)
        if self.kind == "letter" and look.chance(0.7):
            self.canvas.outline(box, look.choice((look.accent, look.ink)))
        elif look.chance(0.3):
            self.canvas.outline((*box[:2], look.choice((box[2], box[0] + 4)), box[3]), look.accent, look.randint(1, 2))
        self.y += padding
        for remaining in reversed(range(count)):
            share = look.uniform(0.2, 1) if ragged or not remaining else 1
            self._line(source, self.left + padding, (right - self.left - 2 * padding) * share, look.ink_on(fill))
        self.y += padding

    def _banner(self) -> None:
        self._boxed(self.body, self._any_fill(), self.look.randint(1, 7 if self.kind == "letter" else 4), False)

    def _listing(self) -> None:
        look = self.look
        font = strip(look.choice(font_files(True)), self.size, "code")
        self._boxed(font, look.choice((look.panel,) * 5 + (look.ink,)), look.randint(2, 9), True)

    def _buttons(self) -> None:
        look, canvas, x = self.look, self.canvas, self.left + self.look.choice((0, 0, self.look.randrange(200)))
        beside, above = look.randint(7, 26), look.randint(3, 12)
        height = len(self.body.coverage) + 2 * above
        for _ in range(look.randint(1, 5)):
            fill = self._any_fill()
            text = canvas.text(self.body, x + beside, self.y + above, look.randint(4, 9) * self.size, look.ink_on(fill))
            if text.right + beside < self.right and self.y + height < self.bottom:
                canvas.fill((x, self.y, text.right + beside, self.y + height), fill, radius=self.radius)
                canvas.paint(text)
            x = text.right + beside + look.randint(4, 16)
        self.y += height

    def _picture(self) -> None:
        look = self.look
        bottom = min(self.y + look.randint(50, 220), self.bottom)
        right = min(self.left + look.randint(80, 900), self.right)
        self.canvas.picture((self.left, self.y, right, bottom), look.choice((4, 12, 40, 1000)))
        self.y = bottom

    def _table(self) -> None:
        look, canvas = self.look, self.canvas
        columns, padding = look.randint(2, 5), look.randint(2, 10)
        step = int((self.right - self.left) * look.uniform(0.5, 1)) // columns
        head, stripe = self._any_fill(), look.choice((look.panel, look.tint(), look.paper))
        rule = look.paper.mix(look.ink, look.uniform(0.1, 0.8)) if look.chance(0.6) else None
        for row in range(look.randint(3, 9)):
            top, bottom = self.y, self.y + self._pitch(self.body) + 2 * padding
            fill = head if row == 0 else stripe if row % 2 else look.paper
            for x in range(self.left, self.left + step * columns, step) if bottom < self.bottom else ():
                canvas.fill((x, top, x + step, bottom), fill)
                if rule:
                    canvas.outline((x, top, x + step + 1, bottom + 1), rule)
                self.y = top + padding
                self._line(self.body, x + 8, min(step - 16, look.randint(3, 12) * self.size), look.ink_on(fill))
            self.y = bottom

    def finish(self, selected: bool) -> None:
        """Paint the text, with or without a selection."""
        look, canvas = self.look, self.canvas
        pieces = self._pieces() if selected and self.lines else []
        pieces = [piece for piece in pieces if self._shows(piece)]
        if self.kind == "code" and self.lines and look.chance(0.7):
            line = look.choice(self.lines)
            top, bottom = look.choice((pieces[0], pieces[-1]))[1::2] if pieces else (line.top, line.bottom)
            bar = look.paper.mix(look.choice((look.ink, look.ink, look.vivid())), look.uniform(0.03, 0.14))
            if bar.distance(look.highlight) > 12:
                canvas.fill((self.left, top, self.right, bottom), bar)
        for piece in pieces:
            canvas.mask[canvas.at(piece)] = True
        odds = (55, 0, 0, 10, 35) if self.kind == "terminal" else (68, 10, 18, 4, 0)
        style = look.choices(("under", "sheer", "over", "inverted", "swapped"), odds)[0]
        radius = 3 if look.chance(0.06) else 0
        for piece in pieces if style in ("under", "sheer") else ():
            canvas.fill(piece, look.highlight, 1 if style == "under" else 0.8, radius)
        if style == "swapped":
            self._fill_with_inks()
        selected_ink = {"under": look.highlight_ink, "sheer": look.highlight_ink, "swapped": look.paper}.get(style)
        for line in self.lines:
            for text in line.texts:
                canvas.paint(text, selected_ink)
        if style == "inverted":
            canvas.pixels[canvas.mask] ^= 255
        elif style == "over":
            tint = look.choice((look.vivid(), look.vivid(), look.ink, look.highlight))
            opacity = min(max(look.uniform(0.1, 0.45), 14 / (tint.distance(look.paper) + 1)), 0.6)
            for piece in pieces:
                canvas.fill(piece, tint, opacity)
            if len(pieces) == 1 and look.chance(0.5):
                canvas.outline(pieces[0], look.paper.mix(tint, look.uniform(opacity, 1)))
        if pieces and self.kind in ("code", "letter") and look.chance(0.5):  # editors keep the caret at one end
            (_, top, _, bottom), end = look.choice(((pieces[0], pieces[0][0]), (pieces[-1], pieces[-1][2])))
            canvas.fill((end, top, end + look.choice((1, 1, 2)), bottom), look.ink)
        elif self.lines and look.chance(0.4):
            self._caret()

    def _fill_with_inks(self) -> None:
        """Reverse video: each word's own colour becomes its ground."""
        canvas = self.canvas
        canvas.pixels[canvas.mask] = self.look.ink
        for line in self.lines:
            for text in line.texts:
                place = canvas.at((text.x, line.top, text.right, line.bottom))
                canvas.pixels[place][canvas.mask[place]] = text.colour

    def _shows(self, piece: Box) -> bool:
        """A selection cannot be seen on a banner of its own colour."""
        ground = self.canvas.pixels[self.canvas.at(piece)]
        return bool(ground.size) and self.look.highlight.distance(Colour(*ground[0, -1].tolist())) > 12

    def _caret(self) -> None:
        line = self.look.choice(self.lines)
        x, width = line.texts[-1].right, self.size * 6 // 10
        if self.kind != "terminal":
            x, width = int(self.look.choice(self.look.choice(line.texts).letters)), self.look.choice((1, 1, 2))
        self.canvas.fill((x, line.top, x + width, line.bottom), self.look.ink)

    def _pieces(self) -> list[Box]:
        look = self.look
        first = look.randrange(len(self.lines))
        count = look.choices((0, 1, 2, look.randint(3, 7), look.randint(6, 45)), (34, 14, 14, 19, 19))[0]
        if count > 7:
            first = look.randrange(max(len(self.lines) - count, 4))
        first = min(first, len(self.lines) - 1)
        lines = self.lines[first : first + max(count, 1)]
        start, stop = (int(look.choice(look.choice(line.texts).letters)) for line in (lines[0], lines[-1]))
        if count == 0 and len((text := look.choice(lines[0].texts)).words) > 1 and text.coverage.any():
            word = look.randrange(len(text.words) - 1)
            start, stop = text.words[word], text.words[word + 1] - text.space * look.chance(0.8)
            if look.chance(0.1):  # a double click between two words
                start, stop = text.words[word + 1] - text.space, text.words[word + 1]
        elif len(lines) == 1:
            start, stop = sorted((start, stop))
        elif look.chance(0.15):
            start, stop = lines[0].texts[0].x, lines[-1].texts[-1].right
        to_margins = look.chance({"web": 0.05, "letter": 0.45, "code": 0.65, "terminal": 0.9}[self.kind])
        tight = not to_margins and self.kind in ("web", "letter") and look.chance(0.45)
        bridged, newline = to_margins and look.chance(0.8), look.choice((0, self.body.space))
        pieces: list[Box] = []
        for line in lines:
            if to_margins and pieces and line.top < pieces[-1][3]:
                continue
            text = line.texts[0]
            left = start if line is lines[0] else self.left if to_margins else text.x
            right = stop if line is lines[-1] else self.right if to_margins else line.texts[-1].right + newline
            top, bottom = (
                (max(text.y - 1, line.top), min(text.bottom + 1, line.bottom)) if tight else (line.top, line.bottom)
            )
            if bridged and pieces:
                pieces.append((self.left, pieces[-1][3], self.right, top))
            pieces.append((left, top, right, bottom))
        return pieces
