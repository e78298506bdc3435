"""The mask of a selection, from screenshots with and without it. Frames hold 0xRRGGBB per pixel."""

import numpy as np
from scipy import ndimage

from deploytool.selection.capturing.profile import Shape

Box = tuple[slice, slice]
CARET_PIXELS = 150  # what a blinking caret may change
FAINTEST = 10  # levels of 255
GROUND_POINTS = 100  # flat points, of one in 4 x 4 pixels, that make a colour a background
STRAY_PIXELS = 40
STROKE = 7  # glyph strokes up to this wide are closed


class Rejected(Exception):
    """The differences are not those of a selection alone."""


def pack(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., channel].astype(np.uint32) for channel in range(3))
    return red << 16 | green << 8 | blue


def unpack(frame: np.ndarray) -> np.ndarray:
    return frame.astype("<u4", copy=False)[..., None].view(np.uint8)[..., 2::-1]


def _bounds(mask: np.ndarray, margin: int = 0) -> Box:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    if not len(rows):
        raise Rejected("nothing was selected")
    return np.s_[
        max(rows[0] - margin, 0) : rows[-1] + 1 + margin, max(columns[0] - margin, 0) : columns[-1] + 1 + margin
    ]


def _closed(mask: np.ndarray, size: int | tuple[int, int]) -> np.ndarray:
    return ndimage.minimum_filter(ndimage.maximum_filter(mask, size), size)


def _solid(changed: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Close the holes that glyphs leave, but no gap that shows the paper; then drop carets and lone glyphs."""
    colours, counts = np.unique(before[changed][::7], return_counts=True)
    paper = np.isin(before, colours[counts > 0.2 * counts.sum()])
    filled = _closed(changed | (_closed(changed, STROKE) & ~paper), (1, 3))  # editors rule indents in paper colour
    return ndimage.maximum_filter(ndimage.minimum_filter(filled, (7, 3)), (7, 3))


def _grounds_move(before: np.ndarray, during: np.ndarray, changed: np.ndarray) -> bool:
    """Whether one background turns into the paper, or into another that changed too. A selection brings its own."""
    grid = before[::4, ::4]
    corner = grid[:-1, :-2]
    flat = corner[(corner == grid[1:, :-2]) & (corner == grid[:-1, 1:-1]) & (corner == grid[1:, 2:])]
    colours, counts = np.unique(flat, return_counts=True)
    grounds, old, new = colours[counts >= GROUND_POINTS], before[changed], during[changed]
    on_ground = np.isin(old, grounds)
    known = np.union1d(colours[counts == counts.max(initial=0)], old[on_ground][::5])
    return int(np.count_nonzero(on_ground & np.isin(new, known))) > STRAY_PIXELS


def _flat(frame: np.ndarray) -> np.ndarray:
    """Pixels that equal their neighbours above and to the left."""
    return np.asarray((frame == np.roll(frame, 1, 0)) & (frame == np.roll(frame, 1, 1)))


def selection_mask(
    before: np.ndarray, during: np.ndarray, after: np.ndarray, shape: Shape, drag: Box | None = None
) -> np.ndarray:
    """`drag` is the box between the ends of the drag. Changes that it cannot explain reject the sample."""
    if np.count_nonzero(before != after) > CARET_PIXELS:
        raise Rejected("the screen did not return to its first state")
    changed = (during != before) & (during != after)
    box = _bounds(changed, STROKE)
    mask = np.zeros_like(changed)
    mask[box] = _solid(_closed(changed[box], 5) if shape == "cells" else changed[box], before[box])
    labels = ndimage.label(mask)[0]
    repainted = np.unique(labels[box][_flat(before[box]) & _flat(during[box]) & changed[box]])
    pieces = []
    for label, piece in enumerate(ndimage.find_objects(labels), 1):
        if mask[piece].size > STRAY_PIXELS and label in repainted:
            pieces.append(piece)
        else:  # glyphs that only changed their colour, or moved by part of a pixel
            mask[piece][labels[piece] == label] = False
    if not pieces:
        raise Rejected("nothing was selected")
    contrast = abs(unpack(during[mask][::11]).astype(int) - unpack(before[mask][::11])).max(1)
    if np.median(contrast) < FAINTEST and contrast.mean() < 2 * FAINTEST:
        raise Rejected("the selection is too faint to see")
    if shape == "cells":
        extent = _bounds(mask)
        if mask[extent].mean() < 0.3:
            raise Rejected("the changes are not one range")
        mask[extent] = True
    elif np.count_nonzero(changed & ~mask) > 0.1 * np.count_nonzero(mask) + CARET_PIXELS:
        raise Rejected("much changed beside the selection")
    if drag:
        if shape == "text" and _grounds_move(before, during, changed):
            raise Rejected("a current-line bar moved, or brackets lit up")
        rows = drag[0]
        if any(piece[0].stop < rows.start - 24 or piece[0].start > rows.stop + 24 for piece in pieces):
            raise Rejected("changes lie far from the dragged rows")
        if len(pieces) > 1 and all(side.start == side.stop for side in drag):
            raise Rejected("a double click lit more than its word, such as a pair of brackets")
        if mask[[0, -1]].any() or mask[:, [0, -1]].any():
            raise Rejected("the selection leaves the document area")
    return mask
