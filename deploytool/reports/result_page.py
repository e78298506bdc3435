"""report.html."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from markupsafe import Markup

from deploytool.reports import drawings, layers, units
from deploytool.reports.advice import Advice
from deploytool.reports.overview import Overview, cell_label, totals_table
from deploytool.reports.page import TEMPLATES, render
from deploytool.reports.panels import Cell, Panel, delegate_name
from deploytool.reports.sustained import sustained_table
from deploytool.reports.table import Column, Entry, Label, Table, Value, figure
from deploytool.results.format import Result
from deploytool.results.merge import spans

MOST_CARDS = 4
LARGE = 5000  # layer rows, past which the browser builds each device's tables only when asked


@dataclass
class LayerView:
    panel: Panel
    timelines: Markup
    slowest: Markup
    totals: list[Table]
    table: Table


@dataclass
class ModelView:
    """What depends on the files alone."""

    name: str
    work: Table | None
    costs: Table
    memory_chart: Markup
    error_chart: Markup
    errors: Table


def result_page(overview: Overview) -> str:
    panels, advice = overview.panels, sorted(overview.advice.values(), key=lambda each: bool(each.panel.caveat))
    cards = [each for each in advice if len(advice) <= MOST_CARDS or each.panel.tuning]
    files = _distinct_files(panels)
    return render(
        TEMPLATES / "report.html",
        title=overview.title,
        places=units.some(list(dict.fromkeys(panel.place for panel in panels))),
        overview=overview,
        result=overview.result,
        comparisons=list(zip(overview.comparisons, drawings.intervals(overview.comparisons), strict=True)),
        cards=[(each, _card_drawing(each), _winner_settings(each)) for each in cards],
        choices=_choices([each for each in advice if each not in cards]),
        totals=_all_totals(panels),
        sustained=[(p, sustained_table(p), drawings.sustained_charts(p)) for p in panels if p.sustained],
        distributions=[(panel, drawn) for panel in panels if (drawn := drawings.distributions(panel))],
        layer_views=[_layer_view(panel) for panel in panels if panel.profiled],
        large=sum(len(run.layers) for run in overview.result.runs) > LARGE,
        models=[_model_view(name, cells) for name, cells in files.items()],
        facts=[_conditions(panels), _devices(panels), _files(files), _jobs(overview.result)],
    )


def _card_drawing(advice: Advice) -> Markup:
    if advice.panel.tuning:
        return drawings.tradeoff(advice.panel)
    cells = sorted((cell for cell in advice.panel.cells if cell.mean), key=lambda cell: cell.mean or 0)
    row = Markup('<div class="key {}">{}<small>{}</small></div>{}')
    rows = []
    for cell in (cell for rank, cell in enumerate(cells) if rank < 6 or cell is advice.choice):
        facts = [units.size(cell.run.size_bytes)] * bool(cell.run.size_bytes)
        facts += [f"error {units.error(cell.error)}"] * (cell.error is not None)
        facts += ["timing only"] * cell.timing_only + ["simulation"] * (cell.run.variant == "fake-quant")
        meter = drawings.bar((cell.mean or 0) / (cells[-1].mean or 1), cell.colour, units.ms(cell.mean, " ms"))
        rows.append(row.format("chosen" * (cell is advice.choice), cell.label, ", ".join(facts), meter))
    return Markup("<div class=stack>{}</div>").format(Markup().join(rows))


def _winner_settings(advice: Advice) -> list[tuple[str, str]]:
    if not (advice.panel.tuning and advice.choice):
        return []
    run = advice.choice.run
    found = {
        "Variant": advice.choice.variant,
        "Delegate": run.delegate and delegate_name(run.delegate),
        "Threads": run.threads,
        "Cores": run.affinity,
        "Rewrites": run.file and (", ".join(run.file.rewrites) or "none"),
        "In float": run.file and units.some(run.file.float_layers, 12),
        "File": _file_name(advice.choice),
    }
    return [(name, str(value)) for name, value in found.items() if value]


def _choices(advice: Sequence[Advice]) -> Table:
    rows: list[list[Entry]] = [
        [
            Label(each.panel.device_name, each.panel.caveat),
            each.panel.model,
            Label(each.headline, tone="warn" if not each.choice else "" if each.panel.caveat else "good"),
            figure(each.choice.mean if each.choice else None, units.ms),
            each.why,
        ]
        for each in advice
    ]
    one_model = len({each.panel.model for each in advice}) == 1
    return Table(["Device", "Model", "Choice", "Mean ms", "Why"], rows, "What to ship").trimmed("Model" * one_model)


def _per_cell(
    panels: Sequence[Panel],
    title: str,
    columns: Sequence[str | Column],
    rows: Callable[[Panel], Sequence[Sequence[Entry]]],
) -> Table:
    """One table for all panels, whose first columns say which model and device, where there are several."""
    body = [[Label(p.device_name, p.caveat), p.model, *row] for p in panels for row in rows(p)]
    one_model, one_panel = len({panel.model for panel in panels}) == 1, len(panels) == 1
    return Table(["Device", "Model", *columns], body, title).trimmed("Model" * one_model, "Device" * one_panel)


def _all_totals(panels: Sequence[Panel]) -> Table:
    tables = {panel: totals_table(panel) for panel in panels}
    mixed = len({panel.shared_settings for panel in panels}) > 1
    columns = [*(tables[panels[0]].columns if panels else []), "Settings"]
    return _per_cell(panels, "Totals", columns, lambda p: [[*row, p.shared_settings * mixed] for row in tables[p].rows])


def _layer_view(panel: Panel) -> LayerView:
    cells = panel.profiled
    lines = layers.align(cells)
    totals = [table for table in (layers.by_op(cells, lines), layers.by_block(cells, lines)) if len(table.rows) > 1]
    timelines, slowest = drawings.timelines(cells), drawings.slowest_bars(cells, lines)
    return LayerView(panel, timelines, slowest, totals, layers.times_table(cells, lines))


def _distinct_files(panels: Sequence[Panel]) -> dict[str, list[Cell]]:
    """For each model, one cell for each file: the one that says most about it."""
    models: dict[str, dict[object, Cell]] = defaultdict(dict)
    for panel in panels:
        for cell in panel.cells:
            files, key = (
                models[panel.model],
                (cell.role == "base", cell.variant, cell.run.file and cell.run.file.sha256),
            )
            if key not in files or len(cell.run.layers) > len(files[key].run.layers):
                files[key] = cell
    found = {}
    for model, files in models.items():
        names = [f"{cell.role} {cell.variant}".strip() for cell in files.values()]
        found[model] = [
            replace(
                cell,
                label=name if names.count(name) == 1 or not cell.run.file else f"{name} {cell.run.file.sha256[:6]}",
            )
            for cell, name in zip(files.values(), names, strict=True)
        ]
    return found


def _model_view(name: str, cells: list[Cell]) -> ModelView:
    costs: list[list[Entry]] = [
        [
            cell.label,
            Value(str(cost.nodes)),
            figure(cost.macs, units.amount),
            figure(cost.weight_bytes, units.size),
            figure(cost.peak_live_bytes, units.size),
            layers.name_of(cost.peak_layer),
        ]
        for cell in cells
        if (cost := cell.run.cost)
    ]
    costed = [cell for cell in cells if any(layer.live_bytes is not None or layer.macs for layer in cell.run.layers)]
    checked: list[Cell] = []
    for cell in sorted(cells, key=lambda cell: cell.variant == "fake-quant"):  # which repeats int8's errors
        errors = cell.run.accuracy.layers if cell.run.accuracy and not cell.timing_only else []
        if errors and not any(other.run.accuracy and other.run.accuracy.layers == errors for other in checked):
            checked.append(cell)
    return ModelView(
        name,
        layers.work_table(costed) if costed else None,
        Table(["Variant", "Ops", "Multiply-adds", "Weights", "Peak live memory", "Peak at"], costs, "Computed totals"),
        drawings.memory_chart(costed),
        drawings.error_chart(checked),
        _errors(checked),
    )


def _errors(cells: Sequence[Cell]) -> Table:
    errors: dict[tuple[str, ...], list[float | None]] = defaultdict(lambda: [None] * len(cells))
    for column, cell in enumerate(cells):
        for layer in cell.run.accuracy.layers if cell.run.accuracy else []:
            row = errors[tuple(layer.names)]
            row[column] = max(row[column] or 0, layer.error)
    largest = max((error or 0 for row in errors.values() for error in row), default=0)
    rows: list[list[Entry]] = [
        [layers.name_of(names), Value(str(position)), *(figure(error, units.error, largest) for error in row)]
        for position, (names, row) in enumerate(errors.items(), 1)
    ]
    return Table(["Layer", "#", *(Column(cell.label, colour=cell.colour) for cell in cells)], rows, "Error per layer")


def _span(values: Sequence[float | None], unit: str) -> Value:
    if not (known := [value for value in values if value is not None]):
        return Value(units.MISSING)
    return Value(" to ".join(dict.fromkeys([f"{min(known):.0f}", f"{max(known):.0f}"])) + unit, max(known))


def _conditions(panels: Sequence[Panel]) -> Table:
    def row(cell: Cell) -> list[Entry]:
        run = cell.run
        readings = [c for block in run.blocks for c in (block.before, block.after) if c]
        watched = any(c.throttled is not None for c in readings)
        return [
            cell_label(cell),
            Value(units.fixed(run.runs, 0)),
            Value(units.fixed(len(run.blocks) or None, 0)),
            Value(units.fixed(cell.throttled_blocks if watched else None, 0), tone="bad" * bool(cell.throttled_blocks)),
            _span([c.temperature_c for c in readings], " °C"),
            _span([c.battery_percent for c in readings], "%"),
            _span([max(c.cpu_mhz, default=None) for c in readings], " MHz"),
            run.layer_method or units.MISSING,
            " ".join(filter(None, [run.runner, run.runner_version])) or units.MISSING,
        ]

    columns = [
        "Variant",
        "Runs",
        "Blocks",
        "Throttled",
        "Temperature",
        "Battery",
        "Fastest core",
        "Layers by",
        "Runner",
    ]
    return _per_cell(panels, "Conditions", columns, lambda panel: [row(cell) for cell in panel.cells])


def _devices(panels: Sequence[Panel]) -> Table:
    rows: dict[object, list[Entry]] = {}
    for panel in panels:
        for d in (cell.run.device for cell in panel.cells):
            facts = [
                str(x or units.MISSING) for x in (d.id, d.model_code, d.chip, d.abi, d.os, d.api_level, d.os_build)
            ]
            rows[panel.place, *facts] = [Label(panel.device_name, panel.caveat), *facts]
    return Table(
        ["Device", "Id", "Model code", "Chip", "ABI", "OS", "API", "Build"], [*rows.values()], "Devices"
    ).trimmed()


def _file_name(cell: Cell) -> str:
    """Without its folder, which may name a user: the page is passed around."""
    return PureWindowsPath(cell.run.file.path).name if cell.run.file and cell.run.file.path else ""


def _files(models: dict[str, list[Cell]]) -> Table:
    def checked(cell: Cell) -> str:
        if not (accuracy := cell.run.accuracy) or not accuracy.samples or cell.timing_only:
            return units.MISSING
        return units.plural(accuracy.samples, "sample") + (", held out" if accuracy.held_out else ", not held out")

    rows: list[list[Entry]] = [
        [
            Label(f"{model} {cell.label}", "timing only" * file.timing_only, tip=_file_name(cell)),
            Label(file.sha256[:12], tip=file.sha256),
            file.oldest_runtime or units.MISSING,
            checked(cell),
            (cell.run.accuracy and cell.run.accuracy.metric) or units.MISSING,
            ", ".join(file.rewrites) or units.MISSING,
            units.some(file.float_layers) or units.MISSING,
        ]
        for model, cells in models.items()
        for cell in cells
        if (file := cell.run.file)
    ]
    columns = ["File", "SHA-256", "Oldest runtime", "Error from", "Score is", "Rewrites", "Left in float"]
    return Table(columns, rows, "Files").trimmed()


def _jobs(result: Result) -> Table:
    rows: list[list[Entry]] = [
        [
            Label(f"{job}: {part.command}" if result.parts else part.command, "" if part.complete else "incomplete"),
            units.moment(part.created),
            Label((part.provenance.commit or units.MISSING)[:12], tip=part.provenance.commit or ""),
            part.provenance.branch or units.MISSING,
            ", ".join(f"{name} {version}" for name, version in part.provenance.versions.items()),
        ]
        for job, (part, _) in enumerate(spans(result), 1)
    ]
    return Table(["Job", "Measured", "Commit", "Branch", "Versions"], rows, "Provenance").trimmed()
