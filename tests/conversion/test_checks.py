"""The comparison with Keras, and the bounds on the cache and on memory."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

from deploytool import InputError
from deploytool.api.models import resolve_source
from deploytool.conversion import cache
from deploytool.conversion.accuracy import Agreement
from deploytool.conversion.pipeline import convert_model
from deploytool.conversion.recipe import Recipe
from deploytool.graph import ir

RANDOM = np.random.default_rng(0)
KERAS = RANDOM.normal(size=(8, 20))


def agreement(expected, actual):
    found = Agreement("y")
    for pair in zip(expected, actual, strict=True):
        found.add(*pair)
    return found


@pytest.mark.parametrize("offset", [0, 1e4])
def test_streamed_figures_equal_those_of_the_whole(offset):
    expected, actual = KERAS + offset, KERAS + offset + RANDOM.normal(size=KERAS.shape)
    found = agreement(expected, actual)
    assert found.error == pytest.approx(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    assert found.correlation == pytest.approx(np.corrcoef(expected.ravel(), actual.ravel())[0, 1])
    assert found.max_error == np.abs(actual - expected).max()


@pytest.mark.parametrize(
    ("expected", "actual", "fault"),
    [
        (KERAS, KERAS * 1.2, None),
        (KERAS * 0 + 0.001, KERAS * 0, None),
        (KERAS, KERAS * 0, "is constant"),
        (KERAS * 0.05 + KERAS[0], KERAS * 0 + KERAS[0], "is constant"),
        (KERAS, KERAS[::-1], "correlates"),
        (KERAS, KERAS * np.nan, "NaN"),
        (KERAS, KERAS[:, 1:], "shape"),
    ],
)
def test_what_makes_an_int8_file_unfit(expected, actual, fault):
    found = agreement(expected, actual).fault(exact=False)
    assert fault in found if fault else found is None


def test_the_cache_drops_the_least_recently_used_and_spares_what_is_in_use(monkeypatch, tmp_path):
    monkeypatch.setenv("DEPLOYTOOL_CACHE", str(tmp_path))
    monkeypatch.setenv("DEPLOYTOOL_CACHE_GB", "2.5e-6")
    entries = [cache.Entry("test", index) for index in range(4)]
    for days, entry in enumerate(entries, 1):
        with cache.draft() as folder:
            (folder / "data").write_bytes(bytes(1000))
            entry.publish(folder)
        os.utime(entry.folder, (time.time() - days * 86400,) * 2)
    abandoned = tmp_path / "models/draft-of-a-killed-run"
    abandoned.mkdir()
    os.utime(abandoned, (0, 0))
    assert entries[3].ready()
    cache.trim()
    assert [entry.ready() for entry in entries] == [True, False, False, True]
    assert not abandoned.exists()
    monkeypatch.setenv("DEPLOYTOOL_CACHE_GB", "0")
    cache.trim()
    assert entries[0].ready()


def test_a_file_that_would_exhaust_memory_is_refused():
    x, copies = ir.Tensor((1, 1)), ir.constant([1, 2**28], np.int32)
    wide = [ir.Node("TILE", [x, copies], [ir.Tensor((1, 2**28))]) for _ in range(5)]
    Path("wide.tflite").write_bytes(ir.write(ir.Graph(wide, [x], [node.output for node in wide])))
    with pytest.raises(InputError, match=r"5\.0 GiB of activations at once, past the limit"):
        next(convert_model(resolve_source("wide.tflite"), Recipe(timing_only=True)))
