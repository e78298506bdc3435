"""The Java and Swift detectors, on the oldest runtime that the apps ship, against Python's."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from deploytool.selection.builtin import SAMPLE, SHIPPED_MODEL
from deploytool.selection.detection import Detector
from deploytool.selection.regions import find_regions
from tests.apps import builds
from tests.apps.models import brightness


@pytest.fixture(params=["java", "swift"])
def detector(request, native):
    if request.param == "swift":
        return request.getfixturevalue("ios_app")
    classes = builds.android_classpath(request.getfixturevalue("android_app"))
    return ["env", f"LD_LIBRARY_PATH={native}", "java", "-cp", classes, "dev.deploytool.app.DetectMain"]


def detect(command, model, frames):
    """Each frame's mask, after checking that Python makes the same rectangles and pins of it."""
    arguments = []
    for index, frame in enumerate(frames):
        Path(f"{index}.rgba").write_bytes(Image.fromarray(frame).convert("RGBA").tobytes())
        arguments += [f"{index}.rgba", str(frame.shape[1]), str(frame.shape[0])]
    lines = subprocess.check_output([*command, model, *arguments], text=True).splitlines()
    masks = []
    for index, (frame, line) in enumerate(zip(frames, lines, strict=True)):
        masks.append(np.fromfile(f"{index}.rgba.mask", np.uint8).reshape(-(-frame.shape[0] // 8), -1))
        rects, start, end = find_regions(masks[-1], frame)
        assert json.loads(line) == ([[*start, *end], *map(list, rects)] if rects else [])
    return masks


def test_the_shipped_network_at_any_size(detector):
    sample = np.asarray(Image.open(SAMPLE).convert("RGB"))
    wide = np.pad(sample, ((0, 180), (0, 480), (0, 0)), "edge")
    frames = [sample, sample[:767, :1365], wide, sample[:3, :5], sample]
    masks = detect(detector, SHIPPED_MODEL, frames)
    python = Detector()
    for frame, mask in zip(frames, masks, strict=True):
        difference = abs(python(frame).mask.astype(int) - mask)
        assert difference.mean() < 0.5  # the two runtimes' 8-bit kernels may round differently
    assert (masks[0] >= 128).any()
    assert np.array_equal(masks[0], masks[-1])


def test_a_network_of_one_size_runs_on_tiles(detector, tmp_path):
    model, random = brightness(tmp_path / "fixed.tflite"), np.random.default_rng(0)
    frames = []
    for height, width in [(128, 192), (50, 700), (129, 193), *random.integers(1, 500, (30, 2))]:
        frame = np.zeros((height, width, 3), np.uint8)
        for x, y, across, down in (random.random((8, 4)) * (width, height, 150, 60)).astype(int):
            frame[y : y + down, x : x + across] = random.integers(150, 256, 3)
        frames.append(frame)
    python = Detector(model)
    for frame, mask in zip(frames, detect(detector, model, frames), strict=True):
        assert abs(python(frame).mask.astype(int) - mask).max() <= 1
