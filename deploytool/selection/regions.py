"""From the mask to rectangles and pins. The apps hold the same logic, checked by tests/vectors/regions.json.

All arithmetic is on integers, and `//` only meets values that are not negative.
"""

import numpy as np

CELL = 8
SELECTED = 128  # of 255
SURE = 200  # a rectangle needs one cell this sure
PROBES = 8  # points along an edge
REACH = 12  # pixels that an edge may move
TOLERANCE = 10  # levels by which a pixel may differ from the fill in each channel

Rect = tuple[int, int, int, int]  # x, y, width, height
Point = tuple[int, int]
_OFFSETS = np.arange(-REACH, REACH + 1)


def find_regions(mask: np.ndarray, screenshot: np.ndarray) -> tuple[list[Rect], Point | None, Point | None]:
    """Rectangles in reading order, the top left of the first line, and the bottom right of the last."""
    bands = _bands(mask)
    if not bands:
        return [], None, None
    height, width = screenshot.shape[:2]
    left, top, right, bottom = np.minimum(np.array(bands) * CELL, (width, height, width, height)).T
    fill = _fills(screenshot, left, top, right, bottom)
    across = screenshot.transpose(1, 0, 2)
    top, bottom = _snap(screenshot, fill, top, -1, left, right), _snap(screenshot, fill, bottom, 1, left, right)
    left, right = _snap(across, fill, left, -1, top, bottom), _snap(across, fill, right, 1, top, bottom)
    boxes = np.stack([left, top, right, bottom], 1)
    kept = _distinct(boxes)
    if not kept:
        return [], None, None
    # A band's lines may differ by a cell, so each pin is snapped again, on the outermost rows alone.
    # Of rectangles on one line, the pins take the outermost.
    highest, lowest = min(top[kept]), max(bottom[kept])
    first = [min((i for i in kept if top[i] < highest + CELL), key=lambda i: left[i])]
    last = [max((i for i in kept if bottom[i] > lowest - CELL), key=lambda i: right[i])]
    start_x = _snap(across, fill[first], left[first], -1, top[first], top[first] + CELL)
    end_x = _snap(across, fill[last], right[last], 1, bottom[last] - CELL, bottom[last])
    rects = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes[kept].tolist()]
    return rects, (int(start_x[0]), int(top[first[0]])), (int(end_x[0]), int(bottom[last[0]]))


def _bands(mask: np.ndarray) -> list[list[int]]:
    """Left, top, right and bottom, in cells, of runs stacked while both ends stay within a cell of the top run's."""
    rows, columns = np.divmod(np.flatnonzero(np.diff(mask >= SELECTED, prepend=False, append=False)), mask.shape[1] + 1)
    bands: list[list[int]] = []
    sure: list[bool] = []
    above: list[int] = []
    current: list[int] = []
    previous = -1
    for row, start, stop in zip(rows[::2].tolist(), columns[::2].tolist(), columns[1::2].tolist(), strict=True):
        if row != previous:
            above, current, previous = current if row == previous + 1 else [], [], row
        index = next((i for i in above if abs(bands[i][0] - start) <= 1 and abs(bands[i][2] - stop) <= 1), len(bands))
        if index == len(bands):
            bands.append([start, row, stop, row])
            sure.append(False)
        bands[index][3] = row + 1
        sure[index] = sure[index] or mask[row, start:stop].max() >= SURE
        current.append(index)
    return [band for band, keep in zip(bands, sure, strict=True) if keep]


def _spread(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The middles of PROBES equal parts of each span."""
    return start[:, None] + np.maximum(stop - start, 0)[:, None] * (2 * np.arange(PROBES) + 1) // (2 * PROBES)


def _fills(image: np.ndarray, left: np.ndarray, top: np.ndarray, right: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The commonest colour on a grid of probes in each box; of equals, the first, row by row."""
    colours = image[_spread(top, bottom)[:, :, None], _spread(left, right)[:, None]].reshape(len(left), -1, 3)
    codes = colours @ np.array([1 << 16, 1 << 8, 1], np.int32)
    return colours[np.arange(len(left)), (codes[:, None] == codes[:, :, None]).sum(2).argmax(1)].astype(np.int16)


def _snap(
    image: np.ndarray, fill: np.ndarray, edge: np.ndarray, outward: int, start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """Move each edge along the image's first axis to where the fill ends; leave it if the fill ends nowhere near."""
    places = edge[:, None] + _OFFSETS
    lines = np.concatenate([places[:, :1] - 1, places], 1)  # an edge at n lies between the lines n - 1 and n
    probes = np.clip(_spread(start, stop), 0, image.shape[1] - 1)
    error = abs(image[np.clip(lines, 0, len(image) - 1)[:, :, None], probes[:, None]] - fill[:, None, None])
    close = (error[..., 0] <= TOLERANCE) & (error[..., 1] <= TOLERANCE) & (error[..., 2] <= TOLERANCE)
    filled = close.sum(2) * ((lines >= 0) & (lines < len(image)))
    inner, outer = (filled[:, :-1], filled[:, 1:]) if outward > 0 else (filled[:, 1:], filled[:, :-1])
    score = 4 * inner - 8 * outer - 2 * np.maximum(abs(_OFFSETS) - CELL // 2, 0)
    return np.where(score.max(1) > 0, edge + _OFFSETS[score.argmax(1)], edge)


def _distinct(boxes: np.ndarray) -> list[int]:
    """Drop slivers, and boxes that a larger one holds, give or take half a cell."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    area = sizes.prod(1)
    signed = boxes * (-1, -1, 1, 1)
    held = (signed[:, None] <= signed + CELL // 2).all(2) & (area[:, None] < area)
    return np.flatnonzero((sizes > CELL // 4).all(1) & ~held.any(1)).tolist()
