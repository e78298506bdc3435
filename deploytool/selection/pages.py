"""The HTML pages of audit, train, evaluate and study."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup
from PIL import Image

from deploytool.outputs import write_atomic
from deploytool.reports.charts import Point, Series, xy_chart
from deploytool.reports.page import render
from deploytool.reports.table import Table, Value
from deploytool.reports.units import MISSING
from deploytool.selection.dataset import Sample, cells
from deploytool.selection.description import CELL
from deploytool.selection.training.settings import Training

if TYPE_CHECKING:
    from deploytool.selection.predictors import Predictor

# By 2 * labelled + found: neither, the network alone, the mask alone, both.
TINTS = np.array([(0, 0, 0, 0), (255, 0, 0, 130), (255, 170, 0, 150), (0, 200, 0, 70)], np.uint8)


@dataclass
class Section:
    heading: str
    note: str = ""
    chart: Markup | None = None
    table: Table | None = None
    pictures: Sequence[tuple[str, str]] = ()  # captions and data URIs


def number(value: float | None, style: str = ".4f") -> Value:
    return Value(MISSING if value is None else format(value, style), value)


def overlay(sample: Sample, predictor: Predictor) -> str:
    screenshot, mask = sample.pair()
    tints = Image.fromarray(TINTS[2 * cells(mask) + (predictor(screenshot) >= 0.5)].repeat(CELL, 0).repeat(CELL, 1))
    image = Image.fromarray(screenshot)
    image.paste(tints, (0, 0), tints)
    image.thumbnail((1100, 1100))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=70)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    write_atomic(path, render(Path(__file__).with_name("page.html"), title=title, sections=sections))


def write_training_page(record: Training, folder: Path) -> None:
    curves = {
        "Training loss": [Point(r.step, r.loss) for r in record.curve],
        "Best F on validation": [Point(r.step, r.validation_f) for r in record.curve if r.validation_f is not None],
    }
    charts = {name: xy_chart([Series(name, points, line=True)], "Step", name) for name, points in curves.items()}
    write_page(folder / "training.html", "Training", [Section(name, chart=chart) for name, chart in charts.items()])
