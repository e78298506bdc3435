import msgspec
import numpy as np
import pytest

import deploytool
from deploytool import InputError
from deploytool.selection.builtin import SAMPLE, SHIPPED_MODEL, builtin_source
from deploytool.selection.description import Conv, Design, Peaks
from deploytool.selection.designs import DESIGNS, F_2018, find_design
from deploytool.selection.images import read_screenshot
from deploytool.selection.inference import TfliteNetwork
from deploytool.selection.layers import Reduce
from deploytool.selection.network import body, builtin, network
from deploytool.selection.training.store import reduced

SCREEN = np.random.default_rng(0).integers(0, 256, (1, 45, 70, 3), np.uint8)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_design_gives_a_cell_per_eight_pixels(name):
    assert builtin_source(f"selection-{name}", None).arguments["design"] == name
    assert network(DESIGNS[name])(SCREEN).shape == (1, 6, 9, 1)


def test_the_reference_has_the_studys_size():
    assert round(network(DESIGNS["reference"]).count_params(), -3) == 63_000


def test_the_grid_stays_at_the_top_left():
    model = network(DESIGNS["conv-strided"])
    wide = np.random.default_rng(1).integers(0, 256, (1, 32, 404, 3), np.uint8)
    assert np.allclose(model(wide)[:, :, :20], model(wide[:, :, :400])[:, :, :20], atol=1e-6)


@pytest.mark.parametrize("reduction", F_2018)
def test_training_and_both_graphs_reduce_alike(reduction):
    pooled = np.asarray(Reduce(reduction)(SCREEN))
    assert np.allclose(Reduce(reduction, by_rows=True)(SCREEN), pooled, atol=1e-3)
    assert np.abs(reduced(SCREEN[0], reduction) - pooled[0]).max() <= (0.501 if "av" in reduction else 0)


@pytest.mark.parametrize(("over", "reached"), [("row", np.s_[2]), ("column", np.s_[:, 5]), ("screen", np.s_[:])])
def test_peaks_carry_a_bright_cell_along_their_axis(over, reached):
    model, screens = network(Design("max8", (Peaks((over,)),))), np.zeros((2, 48, 80, 3), np.uint8)
    screens[1, 20, 44] = 255
    expected = np.zeros((6, 10), bool)
    expected[reached] = True
    assert np.array_equal(np.diff(model(screens), axis=0)[0, ..., 0] != 0, expected)


def test_a_design_from_a_file(tmp_path):
    (tmp_path / "mine.json").write_bytes(msgspec.json.encode(DESIGNS["fast"]))
    assert find_design("mine.json") == DESIGNS["fast"]
    with pytest.raises(InputError, match="1/4 scale"):
        body(Design("min4-max4", (Conv(8),)))


def test_the_shipped_file_is_the_shipped_weights_at_any_size(tmp_path):
    deploytool.convert("selection", variants=["float", "int8"], out="out")
    frame = read_screenshot(SAMPLE)[:770, :1366]
    source = builtin_source("selection", None)
    expected = np.asarray(builtin(**source.arguments)(frame[None]))[0, ..., 0]
    assert (expected > 0.5).sum() > 100
    for file, tolerance in ("out/selection.float.tflite", 1e-4), ("out/selection.int8.tflite", 2e-3):
        assert np.abs(TfliteNetwork(tmp_path / file)(frame) - expected).mean() < tolerance
    assert np.abs(TfliteNetwork(SHIPPED_MODEL)(frame) - expected).mean() < 2e-3
