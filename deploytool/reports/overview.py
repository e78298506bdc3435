"""What every form of the report says: alerts, verdicts, advice, totals, findings, failures and notes."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from deploytool.reports import units
from deploytool.reports.advice import advise, inaccuracy
from deploytool.reports.findings import findings
from deploytool.reports.panels import Cell, Panel, panels_of
from deploytool.reports.table import Entry, Label, Table, Value, figure
from deploytool.reports.verdicts import alerts, budget_table, cell_title, comparisons
from deploytool.results.format import Result

NO_PHONE = "No figure here is known to be from a phone. Phones can rank variants differently: measure with --device."


class Overview:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.panels = panels_of(result)
        self.alerts = alerts(result, self.panels)
        self.comparisons = comparisons(result, self.panels)
        self.budgets = budget_table(self.panels)
        self.advice = {panel: advice for panel in self.panels if (advice := advise(panel))}
        self.findings = findings(self.panels)
        self.failures = self._grouped(lambda cell: [] if cell.ok else [cell.run.error or "No reason was recorded."])
        # A note on every cell of a panel, such as "untrained", bears on all that is said about it.
        shared = {
            note for p in self.panels for note in p.cells[0].run.notes if all(note in c.run.notes for c in p.cells)
        }
        self.notes = self._grouped(lambda cell: cell.run.notes)
        self.chief_notes = [(where, note) for where, note in self.notes if note in shared][:3]
        self.title = units.some(list(dict.fromkeys(panel.model for panel in self.panels))) or "No results"
        self.no_phone = NO_PHONE if self.panels and all(panel.caveat for panel in self.panels) else ""

    def _grouped(self, messages: Callable[[Cell], Iterable[str]]) -> list[tuple[str, str]]:
        """Each distinct message once, after the cells that it concerns; the most widespread first."""
        concerned: dict[str, dict[Panel, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        for panel in self.panels:
            for cell in panel.cells:
                for message in dict.fromkeys(messages(cell)):
                    concerned[message][panel].append(cell)
        grouped = []
        for message, by_panel in sorted(concerned.items(), key=lambda item: -sum(map(len, item[1].values()))):
            titles = []
            for panel, cells in by_panel.items():
                whole = len(cells) == len(panel.cells) > 1
                titles += (
                    [panel.title]
                    if whole
                    else [cell_title(panel, cell) if self.panels[1:] else cell.label for cell in cells]
                )
            grouped.append((units.some(titles, 3, "; "), message))
        return grouped


def cell_label(cell: Cell) -> Label:
    if not cell.ok:
        return Label(cell.label, "failed", "bad")
    badges = ["timing only"] * cell.timing_only + ["throttled"] * bool(cell.throttled_blocks)
    return Label(cell.label, ", ".join(badges))


def delegated(cell: Cell) -> Value:
    found = cell.run.delegation
    if not found or not found.nodes or found.delegated_nodes is None:
        return Value(units.MISSING)
    tip = units.plural(found.partitions, "partition") if found.partitions is not None else ""
    return Value(f"{found.delegated_nodes}/{found.nodes}", found.delegated_nodes / found.nodes, tip=tip)


def totals_table(panel: Panel) -> Table:
    longest = max(cell.mean or 0 for cell in panel.cells)
    only_float = all(cell.run.variant == "float" for cell in panel.cells)
    rows: list[list[Entry]] = []
    for cell in panel.cells:
        run, ratio = cell.run, cell.ratio or 1
        best, worst = (run.latency_ms.best, run.latency_ms.worst) if cell.ok else (None, None)
        pace = "" if run.variant == "fake-quant" else "good" if ratio < 0.9 else "bad" if ratio >= 1.1 else ""
        task = run.accuracy.task if run.accuracy and not cell.timing_only else None
        keras = f" (Keras {cell.scores[1]:.3f})" if cell.scores and task is not None else ""
        rows.append(
            [
                cell_label(cell),
                figure(best, units.ms),
                figure(cell.mean, units.ms, longest),
                figure(worst, units.ms),
                Value(units.MISSING) if only_float else Value(units.times(cell.ratio), cell.ratio, tone=pace),
                figure(run.size_bytes, units.size),
                figure(run.peak_memory_bytes, units.size),
                Value(units.error(cell.error), cell.error, tone="bad" if inaccuracy(cell) else ""),
                Value(units.fixed(task, 3) + keras, task),
                figure(run.startup_ms, units.ms),
                delegated(cell),
            ]
        )
    columns = ["Variant", "Best ms", "Mean ms", "Worst ms", "vs float", "Size", "Peak memory", "Error", "Score"]
    return Table([*columns, "Start-up ms", "Ops delegated"], rows, panel.title)
