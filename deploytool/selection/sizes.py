"""Fit a converted by-rows network to another screen size, with no converter. The apps do the same.

Only a few lists of integers in the file depend on the size: the input's shape, four reshapes, a padding and the final
slice. The runtime works out every other shape from them.
"""

import struct

SIDE = 4  # of the reduced squares: a screen is padded to a multiple of this
MULTIPLE = 16  # of those squares, which the network pads to by itself


def _size_lists(height: int, width: int) -> list[bytes]:
    rows, columns = height // SIDE, width // SIDE
    below, right = -rows % MULTIPLE, -columns % MULTIPLE
    lists = [
        (1, height, width, 3),
        (1, rows, SIDE, 3 * width),
        (1, columns, SIDE, 3 * rows),
        (1, 6 * columns, rows),
        (0, 0, 0, 6 * right, 0, below),
        (1, rows + below, columns + right, 6),
        (0, (rows + 1) // 2, (columns + 1) // 2, 1),
    ]
    return [struct.pack(f"<{len(numbers)}i", *numbers) for numbers in lists]


def resized(content: bytes, old: tuple[int, int], new: tuple[int, int]) -> bytes | None:
    """Sizes are (height, width). None if the file is not such a network."""
    result = bytearray(content)
    for before, after in zip(_size_lists(*old), _size_lists(*new), strict=True):
        at = content.find(before)
        if at < 0:
            return None
        while at >= 0:
            result[at : at + len(after)] = after
            at = content.find(before, at + len(before))
    return bytes(result)
