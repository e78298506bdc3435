"""The report's charts, from its panels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from markupsafe import Markup

from deploytool.reports import units
from deploytool.reports.charts import Axis, Point, Rule, Series, histogram, interval, legend, ruler, xy_chart
from deploytool.reports.layers import OUTSIDE, Line, align, brief, executor, layer_ms, name_of, slowest
from deploytool.reports.page import colour
from deploytool.reports.panels import Cell, Panel, variant_colour
from deploytool.reports.sustained import moments
from deploytool.reports.verdicts import Compared

EXECUTOR_COLOURS = {"XNNPACK": 4, "CPU": 4, "GPU": 3, "NNAPI": 6, "Core ML": 0, OUTSIDE: 5, "not known": 7}
THINNEST = 0.004  # of a timeline's width; thinner neighbours are drawn as one


def _stack(rows: Sequence[tuple[str, str, Markup]], axis: Markup) -> Markup:
    """Labelled drawings, one under another."""
    row = Markup("<div class=key>{}<small>{}</small></div><div>{}</div>")
    return Markup("<div class=stack>{}<div></div><div>{}</div></div>").format(
        Markup().join(row.format(*each) for each in rows), axis
    )


def distributions(panel: Panel) -> Markup:
    """One axis for all cells. It ends just past the bulk of the samples, so that one stall cannot flatten the rest."""
    cells = [cell for cell in panel.cells if cell.mean and (cell.run.samples_ms or cell.run.latency_ms.worst)]
    if not cells:
        return Markup()
    ranked = {cell: sorted(cell.run.samples_ms) for cell in cells}
    p95 = {cell: times[-(-len(times) * 95 // 100) - 1] for cell, times in ranked.items() if times}
    reach = [min(c.run.latency_ms.worst or 0, 1.15 * p95.get(c, 1.5 * (c.mean or 0))) for c in cells]
    axis = Axis(filter(None, [*reach, *(t for cell in cells for t in (cell.run.latency_ms.best, cell.mean))]))
    rows = []
    for cell in cells:
        latency, times = cell.run.latency_ms, ranked[cell]
        detail = f"median {units.ms(median(times))}, p95 {units.ms(p95[cell])}" if times else "no single runs recorded"
        rows.append((cell.label, detail, histogram(axis, times, (latency.best, cell.mean, latency.worst), cell.colour)))
    return _stack(rows, ruler(axis, " ms"))


@dataclass
class _Stretch:
    executor: str
    first: str
    last: str
    ms: float


def timelines(cells: Sequence[Cell]) -> Markup:
    """Each cell's rows end to end, in graph order."""
    axis = Axis((sum(max(row.mean_ms or 0, 0) for row in cell.run.layers) for cell in cells), zero=True)
    rows, executors = [], {}
    for cell in cells:
        stretches: list[_Stretch] = []
        for layer in cell.run.layers:
            if not layer.mean_ms or layer.mean_ms < 0:
                continue
            ran_on, name = executor(cell.run, layer), brief(layer.names, layer.ops)
            name += " (group)" * (layer.match == "group")
            before = stretches[-1] if stretches else None
            if before and before.executor == ran_on and max(before.ms, layer.mean_ms) < THINNEST * axis.high:
                before.last, before.ms = name, before.ms + layer.mean_ms
            else:
                stretches.append(_Stretch(ran_on, name, name, layer.mean_ms))
        pieces = []
        for each in stretches:
            executors[each.executor] = number = EXECUTOR_COLOURS.get(each.executor, 2)
            name = each.first if each.first == each.last else f"{each.first} to {each.last}"
            width = 100 * each.ms / axis.high
            tip = f"{name}: {layer_ms(each.ms)} ms, {each.executor}"
            piece = Markup('<i class={} style="width:{:.3f}%" title="{}">{}</i>')
            pieces.append(piece.format(colour(number), width, tip, name if width > 5 else ""))
        method = f", by {cell.run.layer_method}" if cell.run.layer_method else ""
        strip = Markup("<div class=timeline>{}</div>").format(Markup().join(pieces))
        rows.append((cell.label, f"sum {units.ms(cell.layers_ms, ' ms')}{method}", strip))
    return legend(executors.items()) + _stack(rows, ruler(axis, " ms")) if executors else Markup()


def bar(share: float, number: int, text: str) -> Markup:
    template = Markup('<div class="meter {}"><i style="--w:{:.3f}"></i>{}</div>')
    return template.format(colour(number), max(share, 0), text)


def slowest_bars(cells: Sequence[Cell], lines: list[Line]) -> Markup:
    top = slowest(cells, lines, 8)
    longest = max((line.longest for line in top), default=0)
    rows = []
    for line in top:
        means = [(line.mean(column), cell) for column, cell in enumerate(cells)]
        bars = (bar((mean or 0) / longest, cell.colour, layer_ms(mean)) for mean, cell in means)
        rows.append((line.brief_label.text, line.label.badge, Markup().join(bars)))
    return legend((cell.label, cell.colour) for cell in cells) + _stack(rows, Markup()) if rows else Markup()


def intervals(comparisons: Sequence[Compared]) -> list[Markup]:
    """One drawing for each comparison, all to the same scale."""
    extents = [(c.low_percent, c.change_percent, c.high_percent) for c in (each.comparison for each in comparisons)]
    thresholds = [each.comparison.threshold_percent for each in comparisons]
    axis = Axis([*(v for extent in extents for v in extent if v is not None), *(1.3 * t for t in thresholds), -1])
    return [
        Markup() if extent[1] is None else interval(axis, extent, threshold, each.tone) + ruler(axis, "%")
        for each, extent, threshold in zip(comparisons, extents, thresholds, strict=True)
    ]


def tradeoff(panel: Panel) -> Markup:
    """Latency against error for each setting that tune tried."""
    by_variant = defaultdict(list)
    for cell in panel.cells:
        if cell.mean and cell.error is not None:
            tip = f"{cell.label}: {units.ms(cell.mean, ' ms')}, error {units.error(cell.error)}"
            by_variant[cell.variant.partition(",")[0]].append(Point(cell.error * 100, cell.mean, tip, cell.role))
    rules = [Rule("error budget", x=panel.tuning.max_error * 100, tone="bad")] if panel.tuning else []
    series = [Series(variant, points, colour=variant_colour(variant)) for variant, points in by_variant.items()]
    return xy_chart(series, "Error against Keras, %", "Mean latency, ms", rules=rules)


def sustained_charts(panel: Panel) -> list[Markup]:
    latency, heat, both, rules = [], [], [], []
    for cell in panel.cells:
        course = moments(cell)
        timed = all(moment.minutes is not None for moment in course)
        steps = [(m.minutes or 0 if timed else n, m) for n, m in enumerate(course, 1)]
        warm = [(x, m.temperature_c, m.latency_ms) for x, m in steps if m.temperature_c is not None]
        latency.append(Series(cell.label, [Point(x, m.latency_ms) for x, m in steps], True, colour=cell.colour))
        heat.append(Series(cell.label, [Point(x, degrees) for x, degrees, _ in warm], True, colour=cell.colour))
        both.append(Series(cell.label, [Point(degrees, time) for _, degrees, time in warm], colour=cell.colour))
        rules += [Rule(f"{cell.label} throttled", x=x, tone="warn") for x, m in steps if m.throttled][:1]
    x_label = "Minutes" if any(block.before or block.after for c in panel.cells for block in c.run.blocks) else "Block"
    charts = [
        xy_chart(latency, x_label, "Mean latency, ms", rules=rules),
        xy_chart(heat, x_label, "Temperature, °C", rules=rules, y_from_zero=False),
        xy_chart(both, "Temperature, °C", "Mean latency, ms"),
    ]
    return [chart for chart in charts if chart]


def memory_chart(cells: Sequence[Cell]) -> Markup:
    """Along the lines of the table beside it, so that a layer has the same place in every variant."""
    lines, series = align(cells), []
    for column, cell in enumerate(cells):
        points = [
            Point(n, max(live) / 1e6, f"{line.label.text}: {units.size(max(live))}")
            for n, line in enumerate(lines, 1)
            if (live := [row.live_bytes for row in line.rows[column] if row.live_bytes is not None])
        ]
        series.append(Series(cell.label, points, line=True, colour=cell.colour))
    return xy_chart(series, "Layer, in graph order", "Live memory, MB (computed)")


def error_chart(cells: Sequence[Cell]) -> Markup:
    series = []
    for cell in cells:
        layers = cell.run.accuracy.layers if cell.run.accuracy else []
        points = [
            Point(n, layer.error * 100, f"{name_of(layer.names)}: {units.error(layer.error)}")
            for n, layer in enumerate(layers, 1)
        ]
        series.append(Series(cell.label, points, line=True, colour=cell.colour))
    return xy_chart(series, "Layer, in graph order", "Error, %")
