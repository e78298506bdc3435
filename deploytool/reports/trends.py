"""A history's trends and steps, as a page and in the terminal."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from markupsafe import Markup
from msgspec import Struct

from deploytool.reports import charts, units
from deploytool.reports.page import GREY, TEMPLATES, render
from deploytool.reports.panels import caveat, device_names, settings, variant_colour
from deploytool.reports.steps import Step, find_steps
from deploytool.reports.table import Entry, Label, Table, Value, figure, plain
from deploytool.reports.terminal import STYLES, print_table, print_text
from deploytool.results.history import Point, Subject

TONES = {"regression": "bad", "improvement": "good", "environment": "", "device": "warn"}
MOST_RULES = 30


class Trend(Struct):
    title: str
    subject: Subject
    level_ms: float  # the median since the last step
    steps: list[Step]
    points: list[Point]


class History(Struct):
    store: Path
    page: Path
    results: int
    added: int
    trends: list[Trend]


def trends_of(series: dict[Subject, list[Point]], threshold_percent: float) -> list[Trend]:
    """A title names the settings and the branch only where the trends differ in them."""
    names = device_names((s.device_name, s.device_id, s.chip) for s in series)
    words = {s: [*settings(s.delegate, s.threads, s.affinity), s.branch and f"branch {s.branch}"] for s in series}
    varied = [len(set(axis)) > 1 for axis in zip(*words.values(), strict=True)]
    trends = []
    for s, points in series.items():
        place = plain(
            Label(names[s.device_name, s.device_id, s.chip], caveat(s.device_name, s.device_kind, s.emulator))
        )
        telling = (word for word, differs in zip(words[s], varied, strict=True) if word and differs)
        steps = find_steps(points, threshold_percent)
        level = steps[-1].after_ms if steps else median(point.mean_ms for point in points)
        trends.append(Trend(", ".join([f"{s.model} {s.variant} on {place}", *telling]), s, level, steps, points))
    return sorted(trends, key=lambda trend: trend.title)


def levels_table(trends: Sequence[Trend]) -> Table:
    rows: list[list[Entry]] = [
        [
            trend.title,
            Value(str(len(trend.points))),
            figure(trend.level_ms, units.ms),
            figure(trend.points[-1].mean_ms, units.ms),
            figure((trend.points[-1].mean_ms / trend.level_ms - 1) * 100, units.change),
        ]
        for trend in trends
    ]
    return Table(["Trend", "Results", "Level ms", "Latest ms", "vs level"], rows, "Levels")


def newest_steps(trends: Sequence[Trend]) -> list[tuple[Trend, Step]]:
    return sorted(((t, step) for t in trends for step in t.steps), key=lambda pair: pair[1].time, reverse=True)


def _name(point: Point | Step) -> str:
    return point.commit[:7] if point.commit else point.time[:10]


def _steps_table(trends: Sequence[Trend]) -> Table:
    rows: list[list[Entry]] = [
        [
            trend.title,
            Label(step.kind, tone=TONES[step.kind]),
            Label((step.commit or units.MISSING)[:10], tip=step.commit or ""),
            step.time[:10],
            *(figure(time, units.ms) for time in (step.before_ms, step.after_ms)),
            figure(step.change_percent, units.change),
            step.detail,
        ]
        for trend, step in newest_steps(trends)
    ]
    return Table(["Trend", "Step", "Commit", "Date", "Before ms", "After ms", "Change", "Detail"], rows, "Steps")


def _charts(trend: Trend) -> list[Markup]:
    """Latency, then size and error where they moved."""
    points, variant = trend.points, trend.subject.variant
    colour = variant_colour(variant)
    ticks = [(at, _name(points[at])) for at in sorted({round((len(points) - 1) * n / 3) for n in range(4)})]
    x_label = f"Results by commit, {points[0].time[:10]} to {points[-1].time[:10]}"

    def line(value: Callable[[Point], float | None], scale: float, label: str = "") -> charts.Series:
        few = len(points) <= charts.MOST_DOTS
        drawn = [
            charts.Point(at, y * scale, f"{_name(point)}: {y * scale:.4g}" if few else "")
            for at, point in enumerate(points)
            if (y := value(point)) is not None
        ]
        return charts.Series(label, drawn, line=True, colour=colour)

    rules = [
        charts.Rule(f"{step.kind} {step.change_percent:+z.0f}%" * (n < 6), step.index - 0.5, tone=TONES[step.kind])
        for n, step in enumerate(reversed(trend.steps[-MOST_RULES:]))
    ]
    corners = [(0.0, trend.steps[0].before_ms if trend.steps else trend.level_ms)]
    corners += [(step.index - 0.5, time) for step in trend.steps for time in (step.before_ms, step.after_ms)]
    corners.append((len(points) - 1, trend.level_ms))
    level = charts.Series("level", [charts.Point(*corner) for corner in corners], line=True, dots=False, colour=GREY)
    latency = [line(lambda point: point.mean_ms, 1, variant), level]
    drawn = [charts.xy_chart(latency, x_label, "Mean latency, ms", rules=rules, x_ticks=ticks)]
    for y_label, series in (
        ("Size, MB", line(lambda p: p.size_bytes, 1e-6)),
        ("Error, %", line(lambda p: p.error, 100)),
    ):
        values = [point.y for point in series.points]
        if values and max(values) > 1.01 * min(values) + 0.001:
            drawn.append(charts.xy_chart([series], x_label, y_label, x_ticks=ticks))
    return drawn


def history_page(history: History) -> str:
    models = list(dict.fromkeys(trend.subject.model for trend in history.trends))
    return render(
        TEMPLATES / "history.html",
        title=f"History of {units.some(models)}" if models else "History",
        history=history,
        levels=levels_table(history.trends),
        steps=_steps_table(history.trends),
        charts=[(trend, _charts(trend)) for trend in history.trends],
    )


def show_history(history: History) -> None:
    print_text(f"{history.store} holds {units.plural(history.results, 'result')}; {history.added} new.\n")
    print_table(levels_table(history.trends))
    steps = newest_steps(history.trends)
    for trend, step in steps[:10]:
        print_text(f"\n{step.kind.capitalize()} step at {_name(step)}: {trend.title}", STYLES.get(TONES[step.kind], ""))
        times = f"{units.ms(step.before_ms)} to {units.ms(step.after_ms)} ms ({units.change(step.change_percent)})"
        print_text("; ".join(filter(None, [times, step.detail])), indent=2)
    if steps[10:]:
        print_text(f"\n{units.plural(len(steps) - 10, 'earlier step')} in {history.page.name}.")
