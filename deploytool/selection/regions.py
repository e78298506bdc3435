"""From the mask to rectangles and pins. The apps hold the same logic, checked by tests/vectors/regions.json.

All arithmetic is on integers, and `//` only meets values that are not negative.
"""

from typing import NamedTuple

import numpy as np

CELL = 8
POSSIBLE, SELECTED, SURE, CERTAIN = 12, 128, 220, 250  # of 255
SIGNS = 4  # that a piece needs, of six: a sharp edge on each side, being large, and a certain cell
LARGE = 60  # cells
SHARP = 8  # an edge's score
SHOWN = 5  # of a cell's 16 probes
NEAR = 72  # pixels above or below the selection
PROBES = 8  # points along an edge
REACH = 12  # pixels that an edge may move
SWEEP = 64  # pixels that a pin may move outward
VETO = 5  # votes that a column loses outside the possible cells; each pixel of the fill gives two
SHARE = 12  # of a piece's 64 probes, that give it the selection's colour
TOLERANCE = 10  # levels by which a pixel may differ from the fill in each channel

Rect = tuple[int, int, int, int]  # x, y, width, height
Point = tuple[int, int]
_OFFSETS = np.arange(-REACH, REACH + 1)
_PENALTIES = 2 * np.maximum(abs(_OFFSETS) - CELL // 2, 0)
_LINES = np.arange(-REACH - 1, REACH + 1)  # an edge at n lies between the lines n - 1 and n
_PARTS = 2 * np.arange(PROBES) + 1
_VOTES = np.repeat([1, -2], [PROBES**2, 2 * PROBES])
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
    completed = _completed(mask, screenshot, colour)
    if (pieces.fill != colour).any() or (completed != mask).any():  # else fitting again gives the same
        pieces = _fit(completed, screenshot, colour)
    members = _members(pieces, colour, anchor)
    boxes, fill = pieces.boxes[members], pieces.fill[members]
    left, top, right, bottom = boxes.T.tolist()
    kept = _distinct(boxes)
    if not kept:
        return [], None, None
    # Of rectangles on one line, the pins take the outermost. A band's lines may differ, so only its outer rows count.
    highest, lowest = min(top[i] for i in kept), max(bottom[i] for i in kept)
    first = min((i for i in kept if top[i] < highest + CELL), key=left.__getitem__)
    last = max((i for i in kept if bottom[i] > lowest - CELL), key=right.__getitem__)
    start_x = _end(mask, screenshot, fill[first], top[first], right[first], left[first])
    end_x = _end(mask, screenshot, fill[last], bottom[last] - CELL, left[last], right[last])
    rects = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes[kept].tolist()]
    return rects, (start_x, top[first]), (end_x, bottom[last])


def _end(mask: np.ndarray, screenshot: np.ndarray, fill: np.ndarray, top: int, start: int, stop: int) -> int:
    """Where the selection ends in CELL rows, going from one edge past the other. Each column votes by its fill.

    The mask has a say too, as inverse video gives the letters beyond the selection the fill's colour.
    """
    step, width = 1 if stop > start else -1, screenshot.shape[1]
    low, high = sorted((start, min(max(stop + step * SWEEP, 0), width)))
    possible = np.repeat(mask[min(max(top + CELL // 2, 0) // CELL, len(mask) - 1)] >= POSSIBLE, CELL)
    near = np.convolve(possible, np.ones(CELL + 1, bool))[CELL // 2 :][low:high]  # within half a cell
    filled = _close(screenshot[max(top, 0) : top + CELL, low:high], fill).sum(0)
    sums = np.cumsum((2 * filled - 3 - VETO * ~near)[::step])
    return start + step * (int(sums.argmax()) + 1) if sums.max() > 0 else stop


def _close(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    red, green, blue = (abs(pixels[..., n] - colour[..., n]) <= TOLERANCE for n in range(3))
    return np.asarray(red & green & blue)


def _completed(mask: np.ndarray, screenshot: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Also select the cells that are possible and show the colour: short first and last lines, mostly."""
    rows, columns = np.divmod(np.flatnonzero((mask >= POSSIBLE) & (mask < SELECTED)), mask.shape[1])
    ys = np.minimum(rows[:, None] * CELL + _IN_CELL, len(screenshot) - 1)
    xs = np.minimum(columns[:, None] * CELL + _IN_CELL, screenshot.shape[1] - 1)
    shown = _close(screenshot[ys[:, :, None], xs[:, None]], colour).sum((1, 2)) >= SHOWN
    completed = mask.copy()
    completed[rows[shown], columns[shown]] = SELECTED
    return completed


def _members(pieces: _Pieces, colour: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """Sure pieces of the colour; then, outward, its unsure ones, and good ones that a background has tinted."""
    same = _close(pieces.fill, colour)
    _, top, _, bottom = pieces.boxes.T
    members = same & pieces.sure
    while True:
        highest, lowest = top[members].min(initial=anchor[1]), bottom[members].max(initial=anchor[3])
        joining = ~members & (same | (pieces.merit > 0)) & (top <= lowest + NEAR) & (bottom >= highest - NEAR)
        if not joining.any():
            return np.asarray(members)
        members |= joining


def _fit(mask: np.ndarray, screenshot: np.ndarray, colour: np.ndarray | None = None) -> _Pieces:
    bands = _bands(mask)
    height, width = screenshot.shape[:2]
    left, top, right, bottom = np.minimum(np.array(bands) * CELL, (width, height, width, height)).T
    columns = _spread(left, right)
    beside = np.clip([top - CELL // 2 - 1, bottom + CELL // 2], 0, height - 1).T
    probes = screenshot[np.hstack([_spread(top, bottom), beside])[:, :, None], columns[:, None]]
    fill = _fills(probes.reshape(len(bands), -1, 3), colour)
    (top, bottom), sharp_across = _snap(screenshot, fill, np.array([top, bottom]), columns)
    rows = np.clip(_spread(top, bottom), 0, height - 1)
    (left, right), sharp_down = _snap(screenshot.transpose(1, 0, 2), fill, np.array([left, right]), rows)
    parts = (mask[y0:y1, x0:x1] for x0, y0, x1, y1 in bands)
    size, peak, total = np.array([(part.size, part.max(), part.sum()) for part in parts], np.int64).T
    # Where the network errs on a bar or a pane, the fill goes on past the patch, so few of its edges are real.
    signs = sharp_across + sharp_down + (size >= LARGE) + (peak >= CERTAIN)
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
    return start[:, None] + np.maximum(stop - start, 0)[:, None] * _PARTS // (2 * PROBES)


def _fills(probes: np.ndarray, colour: np.ndarray | None) -> np.ndarray:
    """The colour, if enough probes show it. Else, of every fifth, the first that most are close to: JPEG varies all.

    The last probes lie above and below the band, and vote against: a short word's cells may be mostly paper.
    """
    within = probes[:, : PROBES**2]
    candidates = within[:, ::5].astype(np.int16)
    fills = candidates[np.arange(len(probes)), (_close(probes[:, None], candidates[:, :, None]) @ _VOTES).argmax(1)]
    if colour is not None:
        fills[_close(within, colour).sum(1) >= SHARE] = colour
    return fills


def _snap(image: np.ndarray, fill: np.ndarray, edges: np.ndarray, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move both edges along the image's first axis to where the fill ends, if that is near; count the sharp ones."""
    lines = edges[..., None] + _LINES
    inside = np.minimum(np.maximum(lines, 0), len(image) - 1)
    filled = _close(image[inside, probes.T[:, None, :, None]], fill[:, None]).sum(0) * (lines == inside)
    before, after = filled[..., :-1], filled[..., 1:]
    score = np.array([4 * after[0] - 8 * before[0], 4 * before[1] - 8 * after[1]]) - _PENALTIES
    best = score.max(2)
    return np.where(best > 0, edges + _OFFSETS[score.argmax(2)], edges), (best >= SHARP).sum(0)


def _distinct(boxes: np.ndarray) -> list[int]:
    """Drop slivers, and boxes that a larger one holds, give or take half a cell."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    area = sizes.prod(1)
    signed = boxes * (-1, -1, 1, 1)
    held = (signed[:, None] <= signed + CELL // 2).all(2) & (area[:, None] < area)
    return np.flatnonzero((sizes > CELL // 4).all(1) & ~held.any(1)).tolist()
