"""Write tests/vectors/regions.json, which the Python, Java and Swift tests all read.

Run `python -m tests.selection.make_vectors` after a change to deploytool/selection/regions.py.
"""

import json
from pathlib import Path
from random import Random

import numpy as np

from deploytool.selection.dataset import cells, coverage
from deploytool.selection.regions import CELL, find_regions

FILE = Path(__file__).parents[1] / "vectors" / "regions.json"
BLUE = [51, 144, 255]
CONFIDENCES = [11, 12, 127, 128, 219, 220, 249, 250, 255]
SHAPES = {
    "nothing": [],
    "word": [[43, 21, 38, 17]],
    "three lines": [[70, 10, 121, 19], [9, 29, 182, 19], [9, 48, 50, 19]],
    "ragged lines with gaps": [[90, 6, 61, 15], [13, 27, 170, 15], [13, 48, 101, 15], [13, 69, 30, 15]],
    "two pieces": [[130, 30, 60, 18], [10, 48, 45, 18]],
    "cells on one line": [[10, 41, 40, 16], [80, 40, 30, 18], [140, 41, 41, 16]],
    "last line a little short": [[20, 10, 150, 40], [20, 50, 143, 20]],
    "low first and last lines, nearly full": [[50, 14, 140, 11], [9, 25, 181, 46], [9, 71, 140, 11]],
    "whole screen": [[0, 0, 203, 101]],
    "partial cells at the corner": [[150, 80, 53, 21]],
}


def paint(width, height, boxes):
    image = np.zeros((height, width, 3), np.uint8)
    for x, y, box_width, box_height, *colour in boxes:
        image[y : y + box_height, x : x + box_width] = colour
    return image


def case(name, rects, random=None, width=203, height=101):
    boxes = [[0, 0, width, height, 250, 250, 250], *([*rect, *BLUE] for rect in rects)]
    mask = cells(paint(width, height, boxes)[..., 0] == BLUE[0]).astype(np.uint8) * 255
    if random:
        for _ in range(60):  # strokes, some nearly the fill's colour
            colour = random.choice([[0, 0, 0], [41, 150, 255], [40, 144, 255]])
            boxes.append([random.randrange(width), random.randrange(height), random.randint(1, 4), 9, *colour])
        for _ in range(14):
            mask[random.randrange(len(mask)), random.randrange(mask.shape[1])] = random.choice([127, 128, 219, 220])
    return described(name, width, height, boxes, mask)


def described(name, width, height, boxes, mask):
    found, start, end = find_regions(mask, paint(width, height, boxes))
    given = {"name": name, "width": width, "height": height, "paint": boxes, "mask": mask.ravel().tolist()}
    return given | {"rects": found, "start": start, "end": end}


def scattered(seed):
    """Boxes of a few colours down a tall screen, each with its own confidence, and a patch on the plain paper."""
    random, width, height = Random(seed), 131, 403
    boxes, mask = [[0, 0, width, height, 250, 250, 250]], np.zeros((51, 17), np.uint8)
    for colour in [None, *random.choices([BLUE, BLUE, [45, 150, 250], [200, 60, 60]], k=7)]:
        box = [random.randrange(100), random.randrange(390), random.randint(10, 120), random.choice([14, 19, 50])]
        mask[cells(paint(width, height, [[*box, 1, 1, 1]])[..., 0] > 0)] = random.choice(CONFIDENCES)
        boxes += [[*box, *colour]] if colour else []
    return described(f"scattered {seed}", width, height, boxes, mask)


def inverse_video(seed):
    """A line whose letters have the fill's colour, beyond the selection."""
    random, ink = Random(seed), [20, 20, 20]
    left, right = random.randint(40, 60), random.randint(200, 220)
    letters = [[x, 16, 1, 14, *ink] for x in range(0, 300, 3)]
    boxes = [[0, 0, 300, 50, 250, 250, 250], *letters, [left, 14, right - left, 18, *ink]]
    mask = cells(paint(300, 50, [[left, 14, right - left, 18, 1, 1, 1]])[..., 0] > 0).astype(np.uint8) * 255
    return described(f"inverse video {seed}", 300, 50, boxes, mask), (left, 14), (right, 32)


def short_word(seed):
    """Bold letters in the paper's colour, under a mask that takes in every cell that the word touches."""
    random, paper = Random(seed), [250, 250, 250]
    x, y, width, height = random.randint(10, 30), random.randint(10, 30), random.randint(22, 26), 17
    letters = [[left, y + 4, 3, 9, *paper] for left in range(x + 3, x + width - 5, 7)]
    boxes = [[0, 0, 80, 64, *paper], [x, y, width, height, *BLUE], *letters]
    mask = (coverage(paint(80, 64, [[x, y, width, height, 1, 1, 1]])[..., 0] > 0, CELL) > 0).astype(np.uint8) * 255
    return described(f"short word {seed}", 80, 64, boxes, mask), (x, y, width, height)


def vectors():
    cases = [case(name, rects) for name, rects in SHAPES.items()] + [scattered(seed) for seed in range(24)]
    cases += [case(f"{name}, noise {n}", rects, Random(f"{name}{n}")) for name, rects in SHAPES.items() for n in (1, 2)]
    cases += [made(seed)[0] for made in (inverse_video, short_word) for seed in range(9)]
    return "[\n" + ",\n".join(json.dumps(one, separators=(",", ":")) for one in cases) + "\n]\n"


if __name__ == "__main__":
    FILE.write_text(vectors())
