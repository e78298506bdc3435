"""Spreadsheets, with a selected range or a lone cell cursor."""

import numpy as np

from deploytool.selection.drawing.canvas import Box, Canvas, font_files, strip
from deploytool.selection.looks import Colour, Look

PALE = (0.3, 1), (0.8, 0.94)  # the fills that a file brings with it, in a dark theme too


def _fills(look: Look, rows: int, columns: int) -> dict[tuple[int, int], Colour]:
    """Heading rows, stripes, and coloured columns, blocks and cells."""
    spans = [(row, row + 1, 0, columns, look.accent) for row in range(rows) if look.chance(0.5 if row == 0 else 0.02)]
    if look.chance(0.4):
        stripe = look.choice((look.tint(), look.panel, look.colour(*PALE), look.colour(*PALE)))
        spans = [(row, row + 1, 0, columns, stripe) for row in range(1, rows, 2)] + spans
    for _ in range(look.choice((0, 0, 1, 2, 12))):
        row, column = look.randrange(rows), look.randrange(columns)
        fill = look.choice((look.tint(), look.colour(*PALE), look.vivid()))
        tall, wide = look.choices(((1, 1), (rows, 1), (look.randint(1, 8), look.randint(1, 4))), (8, 1, 1))[0]
        spans.append((row * (tall < rows), row + tall, column, min(column + wide, columns), fill))
    return {(r, c): fill for r0, r1, c0, c1, fill in spans for r in range(r0, r1) for c in range(c0, c1)}


def _span(look: Look, count: int) -> tuple[int, int]:
    start = 0 if look.chance(0.15) else look.randrange(count)
    return start, min(start + look.choice((1, 2, look.randint(2, 6), look.randint(2, count + 2))), count)


def draw_sheet(canvas: Canvas, box: Box, selected: bool) -> None:
    look, size = canvas.look, canvas.look.choice((11, 12, 13, 13, 14, 15, 16, 18, 20))
    file, pitch = look.choice(font_files(False)), round(size * look.uniform(1.25, 1.7))
    words, numbers = strip(file, size, "prose"), strip(file, size, "numbers")
    widths = [size * 6] * 40 if look.chance(0.4) else [look.randint(4 * size, 13 * size) for _ in range(40)]
    xs = [int(x) for x in np.cumsum([box[0] + look.randint(24, 46), *widths]) if x < box[2] - 20] + [box[2]]
    ys = [*range(box[1] + pitch + 2, box[3] - pitch, pitch), box[3]]
    rows, columns = len(ys) - 1, len(xs) - 1
    used = look.choice((rows, look.randint(3, rows + 3))), look.choice((columns, look.randint(2, columns + 2)))
    fills, gaps = _fills(look, min(used[0], rows), min(used[1], columns)), look.choice((0, 0, 0.1, 0.5))
    grid = look.paper.mix(look.ink, look.choice((0.12, 0.2, 0.25, 0.9)))

    def cell(row: int, column: int) -> Box:
        return xs[column], ys[row], xs[column + 1], ys[row + 1]

    canvas.fill(box, look.panel)
    canvas.fill((xs[0], ys[0], *box[2:]), look.paper)
    (top, bottom), (left, right) = _span(look, rows), _span(look, columns)
    if not selected:
        bottom, right = top + 1, left + 1
    area = (xs[left], ys[top], xs[right], ys[bottom])
    lit = look.choice((look.highlight, look.accent, look.panel.mix(look.ink, 0.15), look.panel))
    canvas.fill((area[0], box[1], area[2], ys[0]), lit)
    canvas.fill((box[0], area[1], xs[0], area[3]), lit)
    for x in xs:
        canvas.fill((x - 1, box[1], x, box[3]), grid)
    for y in ys:
        canvas.fill((box[0], y - 1, box[2], y), grid)
    for column in range(columns):
        heading = (xs[column], box[1], xs[column + 1], ys[0])
        canvas.label(words, heading, lit if left <= column < right else look.panel, 9, (heading[2] - heading[0]) // 2)
    inset = look.randint(0, 1)
    for row in range(rows):
        canvas.label(numbers, (box[0], ys[row], xs[0], ys[row + 1]), lit if top <= row < bottom else look.panel, 16)
        for column in range(min(columns, used[1]) if row < used[0] else 0):
            x0, y0, x1, y1 = cell(row, column)
            if fill := fills.get((row, column)):
                canvas.fill((x0, y0, x1 - inset, y1 - inset), fill)
            if not look.chance(gaps):
                source, indent = (numbers, max(x1 - x0 - 4 * size, 3)) if column % 3 else (words, 3)
                canvas.label(source, (x0, y0, x1 - 2, y1), fill or look.paper, 7 * size, indent)

    active = cell(look.choice((top, top, bottom - 1)), look.choice((left, left, right - 1)))
    edge = look.choice((look.vivid(), look.vivid(), look.highlight, look.ink, look.ink.mix(look.paper, 0.3)))
    if (bottom - top) * (right - left) > 1:
        _select(canvas, area, active, edge)
    else:
        canvas.outline((area[0] - 2, area[1] - 2, area[2] + 1, area[3] + 1), edge, look.randint(2, 3))
    canvas.fill((area[2] - 3, area[3] - 3, area[2] + 3, area[3] + 3), edge)


def _select(canvas: Canvas, area: Box, active: Box, edge: Colour) -> None:
    """Either a thin border with a cursor on the active cell, or a thick border with that cell left clear."""
    look, thick = canvas.look, canvas.look.chance(0.5)
    opacity = look.uniform(0.06, 0.15) if thick and look.chance(0.5) else look.uniform(0.12, 0.42)
    clear = canvas.pixels[canvas.at(active)].copy()
    canvas.fill(area, look.choice((edge, edge, look.ink, look.vivid())), opacity)
    if thick or look.chance(0.15):
        canvas.pixels[canvas.at(active)] = clear
    border = (area[0] - 1 - thick, area[1] - 1 - thick, area[2] + thick, area[3] + thick)
    if thick or look.chance(0.85):
        canvas.outline(border, edge, look.randint(2, 3) if thick else 1)
    if not thick:
        canvas.outline((active[0] - 2, active[1] - 2, active[2] + 1, active[3] + 1), edge, 2)
    canvas.mask[canvas.at((area[0] - 2, area[1] - 2, area[2] + 1, area[3] + 1))] = True
