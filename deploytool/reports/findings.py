"""What the figures show and what to change, each with the layers concerned."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from deploytool.reports import units
from deploytool.reports.advice import device_disagrees, inaccuracy
from deploytool.reports.layers import align, brief, is_outside
from deploytool.reports.panels import Cell, Panel, delegate_name
from deploytool.reports.sustained import ends
from deploytool.results.format import Layer

Level = Literal["fix", "check", "info"]
LEVELS = ("fix", "check", "info")
SLOWER = 1.1


@dataclass
class Finding:
    level: Level
    kind: str
    weight: float  # how strong it is, among findings of its kind
    title: str
    remedy: str
    layers: Sequence[str] = ()
    of_file: bool = False  # true of the file, whatever runs it
    where: str = ""
    elsewhere: list[str] = field(default_factory=list)

    @property
    def scope(self) -> str:
        return self.where + (f"; also on {units.some(self.elsewhere, 2)}" if self.elsewhere else "")


def findings(panels: Sequence[Panel]) -> list[Finding]:
    """Most pressing first. What holds on several devices is given once, with the figures of the strongest case."""
    cases: dict[object, list[tuple[Finding, Panel]]] = defaultdict(list)
    for panel in panels:
        for cell in panel.cells:
            if cell.ok and (not panel.tuning or cell.role == "winner"):
                for finding in _of_cell(cell, panel):
                    subject = "" if finding.kind.startswith(("hot", "noise")) else cell.run.variant
                    cases[panel.model, finding.kind, subject].append((finding, panel))
    found = []
    for group in cases.values():
        # A phone's figures speak for the group before the host's do.
        finding, panel = max(group, key=lambda case: (not case[1].caveat, case[0].weight))
        finding.where = panel.model if finding.of_file else panel.title
        if not finding.of_file:
            finding.elsewhere = list(dict.fromkeys(other.place for _, other in group if other is not panel))
        found.append(finding)
    return sorted(found, key=lambda finding: LEVELS.index(finding.level))


def _of_cell(cell: Cell, panel: Panel) -> Iterator[Finding]:
    if cell.run.variant != "fake-quant" and cell.role != "base":
        yield from _against_float(cell)
        yield from _against_settings(cell, panel)
        yield from _hot_layer(cell)
        yield from _quantisation(cell)
    yield from _row_sum(cell)
    yield from _steadiness(cell, panel)


def _names(rows: Sequence[Layer]) -> list[str]:
    return list(dict.fromkeys(brief(row.names, row.ops) for row in sorted(rows, key=lambda r: -(r.mean_ms or 0))))


def _against_float(cell: Cell) -> Iterator[Finding]:
    run, slower = cell.run, (cell.ratio or 0) >= SLOWER
    title = f"{cell.label} is {units.faster_or_slower(cell.ratio or 1)} than float"
    outside = [row for row in run.layers if is_outside(run, row)]
    spent = sum(row.mean_ms or 0 for row in outside)
    share = spent / cell.layers_ms if cell.layers_ms > 0 else None
    if run.delegation and run.delegation.outside and (slower if share is None else share >= 0.05):
        ops = sorted(run.delegation.outside.items(), key=lambda item: -item[1])
        listed = units.some([f"{count} {op}" for op, count in ops])
        verb = "op runs" if sum(run.delegation.outside.values()) == 1 else "ops run"
        cause = f"{listed} {verb} outside {delegate_name(run.delegation.delegate)}"
        remedy = f"They take {units.ms(spent, ' ms')}, {share:.0%} of the layers' time. " if share else ""
        if (run.delegation.partitions or 0) > 1:
            remedy += f"The graph is cut into {run.delegation.partitions} partitions. "
        remedy += "Replace them with ops that the delegate takes, or let deploytool tune search for a faster form."
        title = f"{title if slower else cell.label}: {cause}"
        yield Finding("fix", "outside", share or 0, title, remedy, _names(outside))
    elif slower and cell.baseline:
        lost = [
            (after - before, line.brief_label.text)
            for line in align([cell.baseline, cell])
            if (before := line.mean(0)) is not None and (after := line.mean(1)) is not None and after > before
        ]
        layers = [f"{name} (+{units.ms(extra, ' ms')})" for extra, name in sorted(lost, reverse=True)[:5]]
        remedy = "Here it saves size, not time. deploytool tune can keep the layers that lose in float."
        yield Finding("check", "slower", cell.ratio or 0, title, remedy, layers)


def _against_settings(cell: Cell, panel: Panel) -> Iterator[Finding]:
    run = cell.run
    for other in panel.distinct:
        plain = other.run
        if not (cell.mean and other.mean) or (plain.variant, other.role) != (run.variant, cell.role):
            continue
        ratio = cell.mean / other.mean
        if (
            plain.delegate == "cpu"
            and other.settings[0] != cell.settings[0]
            and other.settings[1:] == cell.settings[1:]
        ):
            if ratio >= SLOWER:
                title = f"{cell.label} is {units.faster_or_slower(ratio)} than on the CPU"
                yield Finding("check", "delegate", ratio, title, "Leave this delegate off on this device.")
        elif (
            other.settings[::2] == cell.settings[::2] and 0 < (plain.threads or 0) < (run.threads or 0) and ratio > 0.95
        ):
            title = f"{cell.label} gains under 5% on {units.plural(plain.threads or 0, 'thread')}"
            yield Finding("info", "threads", ratio, title, "Use fewer threads, and leave the cores to the app.")


def _hot_layer(cell: Cell) -> Iterator[Finding]:
    rows = [row for row in cell.run.layers if row.mean_ms]
    if len(rows) < 4 or cell.layers_ms <= 0:
        return
    top = max(rows, key=lambda row: row.mean_ms or 0)
    share = (top.mean_ms or 0) / cell.layers_ms
    if share < max(0.1, 2.5 / len(rows)) or is_outside(cell.run, top):
        return
    # One stall can inflate a mean, so the best times must point at the same row.
    if top.best_ms is not None and top.best_ms < 0.6 * share * sum(row.best_ms or 0 for row in rows):
        return
    name = brief(top.names, top.ops)
    subject = f"The group {name}" if top.match == "group" else name
    remedy = f"It takes {units.ms(top.mean_ms, ' ms')}"
    if top.macs is not None and cell.run.cost and cell.run.cost.macs:
        work = top.macs / cell.run.cost.macs
        remedy += f" for {work:.0%} of the multiply-adds (computed). " + (
            "Arithmetic does not explain that: try smaller tensors or weights here, or another op."
            if work < share / 2
            else "Fewer channels or a lower resolution here saves the most."
        )
    else:
        remedy += ". Start here to make the model faster."
    yield Finding("info", f"hot {name}", share, f"{subject} takes {share:.0%} of the time in {cell.label}", remedy)


def _quantisation(cell: Cell) -> Iterator[Finding]:
    run, variant = cell.run, cell.run.variant
    if cell.timing_only:
        title = f"{variant} was quantised without calibration data: do not ship it"
        remedy = "Its times hold, but its answers mean nothing. Pass --calibration for a real file and its error."
        yield Finding("check", "timing only", 0, title, remedy, of_file=True)
    elif device_disagrees(cell) and run.accuracy:
        title = f"{cell.label} is less exact on the device than on the host"
        remedy = (
            f"It differs from Keras by {units.error(run.device_error)} there, and by "
            f"{units.error(run.accuracy.error)} on the host. Try another delegate."
        )
        yield Finding("fix", "device error", run.device_error or 0, title, remedy)
    elif fault := inaccuracy(cell):
        worst = sorted(run.accuracy.layers if run.accuracy else [], key=lambda layer: -layer.error)[:5]
        layers = [f"{brief(layer.names)} ({units.error(layer.error)})" for layer in worst]
        remedy = (
            "Calibrate on more typical inputs, fine-tune with quantisation, "
            "or let deploytool tune keep the worst layers in float."
        )
        yield Finding("fix", "error", cell.error or 0, f"{variant} {fault}", remedy, layers, of_file=True)
    if variant == "int8" and run.file and run.file.float_layers:
        title = f"int8 keeps {units.plural(len(run.file.float_layers), 'layer')} in float"
        remedy = "An integer-only accelerator will leave these to the CPU."
        yield Finding("info", "float layers", 0, title, remedy, run.file.float_layers, of_file=True)


def _steadiness(cell: Cell, panel: Panel) -> Iterator[Finding]:
    if panel.sustained:
        if (times := ends(cell)) and (ratio := times[1] / times[0]) >= SLOWER:
            title = f"{cell.label} ends {units.faster_or_slower(ratio)} under sustained load"
            remedy = (
                f"Plan for {units.ms(times[1], ' ms')}, not {units.ms(times[0], ' ms')}, if the app runs it nonstop."
            )
            yield Finding("check", "sustained", ratio, title, remedy)
    elif cell.unsteadiness:
        title = f"{cell.label} was unsteady: its blocks' means differ by {cell.unsteadiness:.0%}"
        yield Finding("check", "noise", cell.unsteadiness, title, "Stop other work on the device, or raise --runs.")


def _row_sum(cell: Cell) -> Iterator[Finding]:
    if cell.mean and cell.layers_ms > 0 and abs((ratio := cell.layers_ms / cell.mean) - 1) > 0.15:
        title = f"The layers of {cell.label} add up to {ratio:.0%} of its total"
        remedy = "Layers are timed in a pass of their own and never rescaled. Trust the total; read layers as shares."
        yield Finding("info", "sum", abs(ratio - 1), title, remedy)
