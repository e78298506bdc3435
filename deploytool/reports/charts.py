"""Static SVG charts. Positions are percentages, so a chart fills any width and its text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from markupsafe import Markup

from deploytool.reports.page import colour, swatch

MOST_DOTS = 200
MOST_LINE_POINTS = 1000


@dataclass(slots=True)
class Point:
    x: float
    y: float
    tip: str = ""
    label: str = ""  # written beside the point, which is also ringed


@dataclass
class Series:
    label: str
    points: Sequence[Point]
    line: bool = False
    dots: bool = True
    colour: int | None = None  # by position, unless given


@dataclass
class Rule:
    """A dashed line across the chart, at `x` or at `y`."""

    label: str
    x: float | None = None
    y: float | None = None
    tone: str = ""


class Axis:
    """Round ticks that cover some values."""

    def __init__(self, values: Iterable[float], *, zero: bool = False) -> None:
        known = [value for value in values if math.isfinite(value)] + [0.0] * zero or [0.0]
        low, high = min(known), max(known)
        if high - low <= 1e-6 * abs(high) + 1e-12:
            low, high = (low - abs(low) / 10, high + abs(high) / 10) if abs(high) > 1e-9 else (0, 1)
        rough = (high - low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        self.ticks = [n * step for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
        self.low, self.high = self.ticks[0], self.ticks[-1]

    def at(self, value: float) -> float:
        """Percent along the axis."""
        return round(min(max((value - self.low) / (self.high - self.low), 0), 1) * 100, 2)

    @property
    def labels(self) -> list[tuple[float, str]]:
        return [(tick, f"{tick:z.8g}") for tick in self.ticks]


def legend(entries: Iterable[tuple[str, int]]) -> Markup:
    items = "".join(f"<span>{swatch(number)!s}{escape(label)}</span>" for label, number in entries if label)
    return Markup(f"<div class=legend>{items}</div>")


def _line(classes: str, x1: float, x2: float, y1: float, y2: float) -> str:
    return f'<line class="{classes}" x1="{x1}%" x2="{x2}%" y1="{y1}%" y2="{y2}%"/>'


def _text(text: str, x: float, y: float, dx: int, dy: int, anchor: str, classes: str = "") -> str:
    place = f'x="{x:g}%" y="{y:g}%" dx="{dx}" dy="{dy}" text-anchor="{anchor}"'
    return f'<text class="{classes}" {place}>{escape(text)}</text>'


def _beside(text: str, x: float, y: float, dy: int, classes: str) -> str:
    return _text(text, x, y, *((-9, dy, "end") if x > 55 else (9, dy, "start")), classes)


def _stretched(shape: str) -> str:
    return f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{shape}</svg>'


def _thinned(points: Sequence[Point]) -> Sequence[Point]:
    """The lowest and highest of each stretch, so that no spike is lost."""
    if len(points) <= MOST_LINE_POINTS:
        return points
    stride = math.ceil(2 * len(points) / MOST_LINE_POINTS)
    stretches = (sorted(points[at : at + stride], key=lambda p: p.y) for at in range(0, len(points), stride))
    return [point for ranked in stretches for point in sorted((ranked[0], ranked[-1]), key=lambda p: p.x)]


def xy_chart(
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    *,
    rules: Sequence[Rule] = (),
    x_ticks: Sequence[tuple[float, str]] | None = None,
    y_from_zero: bool = True,
) -> Markup:
    """Dots, lines or both. `x_ticks` names places on the x axis, which then spans just the data."""
    drawn = [(s, [p for p in s.points if math.isfinite(p.x + p.y)]) for s in series]
    xs = [p.x for _, points in drawn for p in points]
    if not xs:
        return Markup()
    x = Axis([*xs, *(rule.x for rule in rules if rule.x is not None)])
    ys = [*(p.y for _, points in drawn for p in points), *(rule.y for rule in rules if rule.y is not None)]
    y = Axis(ys, zero=y_from_zero)
    if x_ticks is not None:
        margin = (max(xs) - min(xs)) / 50 or 1
        x.low, x.high = min(xs) - margin, max(xs) + margin

    shapes, labels, keys = [], [], []
    for tick, text in y.labels:
        height = 100 - y.at(tick)
        shapes += [_line("grid", 0, 100, height, height), _text(text, 0, height, -8, 4, "end")]
    for tick, text in x.labels if x_ticks is None else x_ticks:
        shapes += [_line("grid", x.at(tick), x.at(tick), 0, 100), _text(text, x.at(tick), 100, 0, 18, "middle")]
    for number, rule in enumerate(rules):
        if rule.x is not None:
            shapes.append(_line(f"rule {rule.tone}", x.at(rule.x), x.at(rule.x), 0, 100))
            # Lines tend to run along the top, and the dots that matter lie low.
            edge, dy = (100, -8 - 14 * (number % 3)) if series[0].line else (0, 14)
            labels.append(_beside(rule.label, x.at(rule.x), edge, dy, f"note {rule.tone}"))
        elif rule.y is not None:
            shapes.append(_line(f"rule {rule.tone}", 0, 100, 100 - y.at(rule.y), 100 - y.at(rule.y)))
            labels.append(_beside(rule.label, 100, 100 - y.at(rule.y), -6, f"note {rule.tone}"))
    for position, (each, points) in enumerate(drawn):
        keys.append((each.label, position if each.colour is None else each.colour))
        shapes.append(f'<g class="{colour(keys[-1][1])}">')
        if each.line:
            path = " ".join(f"{x.at(p.x):g},{100 - y.at(p.y):g}" for p in _thinned(points))
            shapes.append(_stretched(f'<polyline points="{path}"/>'))
        for point in points:
            centre = f'cx="{x.at(point.x)}%" cy="{100 - y.at(point.y):g}%"'
            if each.dots and (not each.line or len(points) <= MOST_DOTS):
                tip = f"<title>{escape(point.tip)}</title>" if point.tip else ""
                shapes.append(f'<circle {centre} r="{2.5 if each.line else 4.5}">{tip}</circle>')
            if point.label:
                shapes.append(f'<circle class="ring" {centre} r="8"/>')
                labels.append(_beside(point.label, x.at(point.x), 100 - y.at(point.y), -11, "note"))
        shapes.append("</g>")
    return Markup(
        f"<figure class=chart><figcaption><span>{escape(y_label)}</span>{legend(keys)!s}</figcaption>"
        f'<div class=plot><svg role="img" aria-label="{escape(y_label)} against {escape(x_label)}">'
        f"{''.join(shapes + labels)}</svg></div><div class=axis>{escape(x_label)}</div></figure>"
    )


def _strip(axis: Axis, description: str, classes: str, shapes: Iterable[str]) -> Markup:
    grid = "".join(_line("grid", axis.at(tick), axis.at(tick), 0, 100) for tick in axis.ticks)
    return Markup(
        f'<svg class="strip {classes}" role="img" aria-label="{escape(description)}">{grid}{"".join(shapes)}</svg>'
    )


def ruler(axis: Axis, unit: str) -> Markup:
    """The labels under a stack of strips."""
    last = len(axis.ticks) - 1
    texts = (
        _text(
            text + unit * (n == last), axis.at(tick), 0, 0, 13, "start" if n == 0 else "end" if n == last else "middle"
        )
        for n, (tick, text) in enumerate(axis.labels)
    )
    return Markup(f'<svg class="ruler" aria-hidden="true">{"".join(texts)}</svg>')


def _whisker(axis: Axis, low: float | None, middle: float | None, high: float | None, height: int) -> list[str]:
    shapes = []
    if low is not None and high is not None:
        shapes.append(_line("whisker", axis.at(low), axis.at(high), height, height))
        if high > axis.high:
            shapes.append(_text(f"to {high:.3g} →", 100, height, 0, -6, "end", "note"))
    if middle is not None:
        shapes.append(f'<circle cx="{axis.at(middle)}%" cy="{height}%" r="4.5"/>')
    return shapes


def histogram(
    axis: Axis, samples: Sequence[float], extent: tuple[float | None, float | None, float | None], number: int
) -> Markup:
    """The samples' shape, over a line from best to worst with a dot at the mean."""
    counts = [0] * 100
    for sample in samples:
        if sample <= axis.high:
            counts[min(int(axis.at(sample)), 99)] += 1
    peak = max(counts)
    bars = "".join(f"M{at},76v-{max(70 * count / peak, 4):.0f}h.9V76" for at, count in enumerate(counts) if count)
    shapes = [_stretched(f'<path d="{bars}"/>'), *_whisker(axis, *extent, 86 if peak else 50)]
    return _strip(axis, "Distribution of latency", colour(number), shapes)


def interval(
    axis: Axis, extent: tuple[float | None, float | None, float | None], threshold: float, tone: str
) -> Markup:
    """A change and its interval, against no change and the threshold."""
    marks = [_line(kind, axis.at(value), axis.at(value), 0, 100) for kind, value in (("zero", 0), ("rule", threshold))]
    note = _beside(f"threshold {threshold:g}%", axis.at(threshold), 0, 12, "note")
    return _strip(axis, "The change and its interval", f"interval {tone}", [*marks, note, *_whisker(axis, *extent, 62)])
