"""What the gate said: comparisons and budgets, in words and tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from deploytool.reports import units
from deploytool.reports.layers import brief, layer_ms
from deploytool.reports.panels import Cell, Panel
from deploytool.reports.table import Entry, Label, Table, Value, figure
from deploytool.results.format import BudgetCheck, Comparison, Result

TONES = {"pass": "good", "regressed": "bad", "inconclusive": "warn"}
BUDGET_WORDS = {"pass": "met", "regressed": "exceeded", "inconclusive": "inconclusive"}


def cell_title(panel: Panel, cell: Cell) -> str:
    return f"{panel.model} {cell.label.removeprefix('candidate ')} on {panel.place}"


@dataclass
class Compared:
    title: str
    comparison: Comparison
    base: Cell
    candidate: Cell

    @property
    def tone(self) -> str:
        return TONES[self.comparison.verdict]

    @property
    def figures(self) -> str:
        c = self.comparison
        if c.change_percent is None:
            return "The change was not measured."
        text = units.change(c.change_percent)
        if c.low_percent is not None and c.high_percent is not None:
            level = f"{round(c.confidence * 100, 2):g}% " if c.confidence else ""
            text += f" ({level}interval {units.change(c.low_percent)} to {units.change(c.high_percent)})"
        text += f" over {units.plural(c.pairs, 'pair')}; the threshold is {c.threshold_percent:g}%."
        return f"{text} Mean times: {units.ms(self.base.mean)} ms before, {units.ms(self.candidate.mean)} ms after."

    def changed_layers(self, most: int | None = None) -> Table:
        """Largest change first. A layer that only one side has counts with its whole time."""
        changes = sorted(self.comparison.layers, key=lambda c: -abs((c.candidate_ms or 0) - (c.base_ms or 0)))
        rows: list[list[Entry]] = []
        for layer in changes[:most]:
            extra = (layer.candidate_ms or 0) - (layer.base_ms or 0)
            badge = "new" if layer.base_ms is None else "removed" if layer.candidate_ms is None else ""
            change = Value(f"{extra:+z.3f}", extra, tone="bad" if extra > 0 else "good")
            times = (figure(time, layer_ms) for time in (layer.base_ms, layer.candidate_ms))
            rows.append([Label(brief(layer.names), badge), *times, change])
        return Table(["Changed layer", "Base ms", "Candidate ms", "Change ms"], rows, "Layers that changed")


def comparisons(result: Result, panels: Sequence[Panel]) -> list[Compared]:
    """Regressions first."""
    cells = {cell.index: (panel, cell) for panel in panels for cell in panel.cells}
    found = [
        Compared(cell_title(*cells[c.candidate]), c, cells[c.base][1], cells[c.candidate][1])
        for c in result.comparisons
    ]
    return sorted(found, key=lambda each: ("bad", "warn", "good").index(each.tone))


def budget_figures(check: BudgetCheck) -> tuple[str, str]:
    """The value and its limit, with enough digits to tell them apart."""
    if check.value is None:
        return "not measured", f"{check.limit:g}"
    digits = next((n for n in range(4, 17) if f"{check.value:.{n}g}" != f"{check.limit:.{n}g}"), 4)
    return f"{float(f'{check.value:.{digits}g}'):.{max(digits, 9)}g}", f"{check.limit:.9g}"


def budget_table(panels: Sequence[Panel]) -> Table:
    checks = [(check, cell_title(panel, cell)) for panel in panels for cell in panel.cells for check in cell.budgets]
    rows: list[list[Entry]] = []
    for check, title in sorted(checks, key=lambda pair: ("regressed", "inconclusive", "pass").index(pair[0].verdict)):
        value, limit = budget_figures(check)
        word = "missed" if (check.key, check.verdict) == ("min_accuracy", "regressed") else BUDGET_WORDS[check.verdict]
        verdict = Label(word, tone=TONES[check.verdict])
        rows.append([title, check.key, Value(value, check.value), Value(limit, check.limit), verdict])
    return Table(["Cell", "Budget", "Value", "Limit", "Verdict"], rows, "Budgets")


def alerts(result: Result, panels: Sequence[Panel]) -> list[Label]:
    """What a reader must know before any figure, worst first."""
    found = []
    for checks, noun, words in (
        (result.comparisons, "comparison", ("regressed", "inconclusive", "passed")),
        (result.budgets, "budget", ("not met", "inconclusive", "met")),
    ):
        counts = Counter[str](check.verdict for check in checks)
        for verdict, word in zip(("regressed", "inconclusive", "pass"), words, strict=True):
            if counts[verdict] and (verdict != "pass" or len(counts) == 1):
                text = f"{counts[verdict]} of {units.plural(len(checks), noun)} {word}."
                found.append(Label(text, tone=TONES[verdict]))
    cells = [cell for panel in panels if not panel.tuning for cell in panel.cells]
    if failed := sum(not cell.ok for cell in cells):
        found.append(Label(f"{failed} of {units.plural(len(cells), 'cell')} failed.", tone="bad"))
    if not result.complete:
        found.append(Label("Incomplete: the run stopped before every cell was measured.", tone="bad"))
    elif not result.runs:
        found.append(Label("Nothing was measured.", tone="warn"))
    if len(commits := {part.provenance.commit for part in result.parts} - {None}) > 1:
        found.append(Label(f"These results come from {len(commits)} different commits.", tone="warn"))
    return sorted(found, key=lambda alert: ("bad", "warn", "good").index(alert.tone))
