"""From the mask to rectangles and pins. The apps hold the same logic, checked by tests/vectors/regions.json.

All arithmetic is on integers, and `//` only meets values that are not negative.
"""

from typing import NamedTuple

import numpy as np

CELL = 8
POSSIBLE, SELECTED, SURE, CERTAIN = 30, 128, 200, 250  # of 255
SIGNS = 4  # that a piece needs, of six: a sharp edge on each side, being large, and a certain cell
LARGE = 60  # cells
SHARP = 8  # an edge's score
SHOWN = 5  # of a cell's 16 probes
NEAR, FAR = 24, 72  # pixels above or below the selection
PROBES = 8  # points along an edge
REACH = 12  # pixels that an edge may move
TOLERANCE = 10  # levels by which a pixel may differ from the fill in each channel

Rect = tuple[int, int, int, int]  # x, y, width, height
Point = tuple[int, int]
_OFFSETS = np.arange(-REACH, REACH + 1)
_IN_CELL = np.arange(1, CELL, 2)


class _Pieces(NamedTuple):
    """Bands of cells, fitted to the pixels. Each array has a row for each."""

    boxes: np.ndarray  # left, top, right, bottom
    fill: np.ndarray
    sure: np.ndarray
    merit: np.ndarray  # 0 if the piece is too doubtful to stand alone


def find_regions(mask: np.ndarray, screenshot: np.ndarray) -> tuple[list[Rect], Point | None, Point | None]:
    """Rectangles in reading order, the top left of the first line, and the bottom right of the last.

    A screen has one selection. Its most convincing piece gives the colour, by which the other pieces are judged.
    """
    if mask.max() < SURE:
        return [], None, None
    pieces = _fit(mask, screenshot)
    if not pieces.merit.any():
        return [], None, None
    best = pieces.merit.argmax()
    colour, anchor = pieces.fill[best], pieces.boxes[best]
    if (completed := _completed(mask, screenshot, colour)) is not mask:
        pieces = _fit(completed, screenshot)
    members = _members(pieces, colour, anchor)
    boxes, fill, across = pieces.boxes[members], pieces.fill[members], screenshot.transpose(1, 0, 2)
    left, top, right, bottom = boxes.T
    kept = _distinct(boxes)
    if not kept:
        return [], None, None
    # A band's lines may differ by a cell, so each pin is snapped again, on the outermost rows alone.
    # Of rectangles on one line, the pins take the outermost.
    highest, lowest = min(top[kept]), max(bottom[kept])
    first = [min((i for i in kept if top[i] < highest + CELL), key=lambda i: left[i])]
    last = [max((i for i in kept if bottom[i] > lowest - CELL), key=lambda i: right[i])]
    start_x, _ = _snap(across, fill[first], left[first], -1, top[first], top[first] + CELL)
    end_x, _ = _snap(across, fill[last], right[last], 1, bottom[last] - CELL, bottom[last])
    rects = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes[kept].tolist()]
    return rects, (int(start_x[0]), int(top[first[0]])), (int(end_x[0]), int(bottom[last[0]]))


def _close(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    error = abs(pixels - colour)
    return np.asarray((error[..., 0] <= TOLERANCE) & (error[..., 1] <= TOLERANCE) & (error[..., 2] <= TOLERANCE))


def _completed(mask: np.ndarray, screenshot: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Also select the cells that are possible and show the colour: short first and last lines, mostly."""
    rows, columns = np.divmod(np.flatnonzero((mask >= POSSIBLE) & (mask < SELECTED)), mask.shape[1])
    ys = np.minimum(rows[:, None] * CELL + _IN_CELL, len(screenshot) - 1)
    xs = np.minimum(columns[:, None] * CELL + _IN_CELL, screenshot.shape[1] - 1)
    shown = _close(screenshot[ys[:, :, None], xs[:, None]], colour).sum((1, 2)) >= SHOWN
    if not shown.any():
        return mask
    completed = mask.copy()
    completed[rows[shown], columns[shown]] = SELECTED
    return completed


def _members(pieces: _Pieces, colour: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """Sure pieces of the colour; then, outward, its unsure ones, and good ones that a background has tinted."""
    same = _close(pieces.fill, colour)
    reach = np.where(same, FAR, NEAR)
    _, top, _, bottom = pieces.boxes.T
    members = same & pieces.sure
    while True:
        highest, lowest = top[members].min(initial=anchor[1]), bottom[members].max(initial=anchor[3])
        joining = ~members & (same | (pieces.merit > 0)) & (top <= lowest + reach) & (bottom >= highest - reach)
        if not joining.any():
            return np.asarray(members)
        members |= joining


def _fit(mask: np.ndarray, screenshot: np.ndarray) -> _Pieces:
    bands = _bands(mask)
    height, width = screenshot.shape[:2]
    left, top, right, bottom = np.minimum(np.array(bands) * CELL, (width, height, width, height)).T
    fill, across = _fills(screenshot, left, top, right, bottom), screenshot.transpose(1, 0, 2)
    (top, above), (bottom, below) = (_snap(screenshot, fill, *side, left, right) for side in ((top, -1), (bottom, 1)))
    (left, before), (right, after) = (_snap(across, fill, *side, top, bottom) for side in ((left, -1), (right, 1)))
    parts = (mask[y0:y1, x0:x1] for x0, y0, x1, y1 in bands)
    size, peak, total = np.array([(part.size, part.max(), part.sum()) for part in parts], np.int64).T
    # Where the network errs on a bar or a pane, the fill goes on past the patch, so few of its edges are real.
    signs = np.sum([above, below, before, after, size >= LARGE, peak >= CERTAIN], 0)
    merit = signs * np.maximum(total // size - SELECTED, 1) * np.frexp(size)[1]
    sure = peak >= SURE
    return _Pieces(np.stack([left, top, right, bottom], 1), fill, sure, merit * (sure & (signs >= SIGNS)))


def _bands(mask: np.ndarray) -> list[list[int]]:
    """Left, top, right and bottom, in cells, of runs stacked while both ends stay within a cell of the top run's."""
    rows, columns = np.divmod(np.flatnonzero(np.diff(mask >= SELECTED, prepend=False, append=False)), mask.shape[1] + 1)
    bands: list[list[int]] = []
    above: list[int] = []
    current: list[int] = []
    previous = -1
    for row, start, stop in zip(rows[::2].tolist(), columns[::2].tolist(), columns[1::2].tolist(), strict=True):
        if row != previous:
            above, current, previous = current if row == previous + 1 else [], [], row
        index = next((i for i in above if abs(bands[i][0] - start) <= 1 and abs(bands[i][2] - stop) <= 1), len(bands))
        if index == len(bands):
            bands.append([start, row, stop, row])
        bands[index][3] = row + 1
        current.append(index)
    return bands


def _spread(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The middles of PROBES equal parts of each span."""
    return start[:, None] + np.maximum(stop - start, 0)[:, None] * (2 * np.arange(PROBES) + 1) // (2 * PROBES)


def _fills(image: np.ndarray, left: np.ndarray, top: np.ndarray, right: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Of every fifth probe on a grid in each box, the first that most are close to. JPEG leaves no two equal."""
    colours = image[_spread(top, bottom)[:, :, None], _spread(left, right)[:, None]].reshape(len(left), -1, 3)
    candidates = colours[:, ::5].astype(np.int16)
    return candidates[np.arange(len(left)), _close(colours[:, None], candidates[:, :, None]).sum(2).argmax(1)]


def _snap(
    image: np.ndarray, fill: np.ndarray, edge: np.ndarray, outward: int, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move each edge along the image's first axis to where the fill ends, if that is near; and say if it is sharp."""
    places = edge[:, None] + _OFFSETS
    lines = np.concatenate([places[:, :1] - 1, places], 1)  # an edge at n lies between the lines n - 1 and n
    probes = np.clip(_spread(start, stop), 0, image.shape[1] - 1)
    close = _close(image[np.clip(lines, 0, len(image) - 1)[:, :, None], probes[:, None]], fill[:, None, None])
    filled = close.sum(2) * ((lines >= 0) & (lines < len(image)))
    inner, outer = (filled[:, :-1], filled[:, 1:]) if outward > 0 else (filled[:, 1:], filled[:, :-1])
    score = 4 * inner - 8 * outer - 2 * np.maximum(abs(_OFFSETS) - CELL // 2, 0)
    best = score.max(1)
    return np.where(best > 0, edge + _OFFSETS[score.argmax(1)], edge), best >= SHARP


def _distinct(boxes: np.ndarray) -> list[int]:
    """Drop slivers, and boxes that a larger one holds, give or take half a cell."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    area = sizes.prod(1)
    signed = boxes * (-1, -1, 1, 1)
    held = (signed[:, None] <= signed + CELL // 2).all(2) & (area[:, None] < area)
    return np.flatnonzero((sizes > CELL // 4).all(1) & ~held.any(1)).tolist()
