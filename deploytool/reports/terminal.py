"""A result in the terminal: it fits 80 columns, and needs no colour."""

import sys

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from deploytool.progress import printable
from deploytool.reports import units
from deploytool.reports.layers import slowest_table
from deploytool.reports.overview import Overview, totals_table
from deploytool.reports.panels import Panel
from deploytool.reports.sustained import sustained_table
from deploytool.reports.table import Entry, Table, plain
from deploytool.results.format import Result

STYLES = {"good": "green", "bad": "red", "warn": "yellow", "fix": "red", "check": "yellow"}
MOST = 8  # findings, and notes
NARROWEST = 10  # characters to which text may wrap


def _text(text: str, style: str = "") -> Text:
    """Never markup or control codes, and nothing that the stream cannot encode."""
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable(text).encode(encoding, "backslashreplace").decode(encoding), style, overflow="fold")


def _console() -> Console:
    console = Console(highlight=False)
    console.width = min(console.width, 120)
    return console


def _print(renderable: object) -> None:
    console = _console()
    with console.capture() as captured:
        console.print(renderable)
    sys.stdout.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def print_text(text: str = "", style: str = "", indent: int = 0) -> None:
    _print(Padding.indent(_text(text or " ", style), indent))


def _least_width(table: Table, n: int) -> int:
    heading, entries = plain(table.columns[n]), [plain(row[n]) for row in table.rows]
    if table.numeric[n]:
        return max(*map(len, [*heading.split(), *entries]), min(len(heading), 8))
    return min(max(map(len, [heading, *entries])), NARROWEST)


def print_table(table: Table) -> None:
    """Text wraps so that figures never have to. A table still too wide comes in parts, each with the first column."""

    def entry(value: Entry) -> Text:
        return _text(plain(value), STYLES.get(getattr(value, "tone", ""), ""))

    if not table.rows:
        return
    count, widths = len(table.columns), [_least_width(table, n) for n in range(len(table.columns))]
    if count > 2 and sum(widths) + 2 * (count - 1) > _console().width:
        middle = count // 2 + 1
        for part in range(middle), [0, *range(middle, count)]:
            print_table(table.only(part))
        return
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), header_style="bold")
    for n, (column, numeric) in enumerate(zip(table.columns, table.numeric, strict=True)):
        if numeric:
            drawn.add_column(_text(plain(column)), justify="right", width=widths[n])
        else:
            drawn.add_column(_text(plain(column)), overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(entry, row))
    _print(drawn)


def _show_panel(overview: Overview, panel: Panel) -> None:
    print_text(", ".join(filter(None, [panel.title, panel.shared_settings])), "bold")
    totals = totals_table(panel)
    print_table(totals.trimmed("Peak memory", "Score", "Start-up ms", "Ops delegated"))
    rest = totals.trimmed("Best ms", "Mean ms", "Worst ms", "vs float", "Size", "Error")
    extras = [sustained_table(panel)] if panel.sustained else []
    if len(overview.panels) <= 4 and not panel.tuning and len(rest.columns) > 1:
        extras.append(rest)
    if not panel.compared and (cells := [c for c in panel.profiled if not panel.tuning or c.role == "winner"]):
        fastest = sorted(cells, key=lambda cell: cell.mean or 0)[:3]
        extras.append(slowest_table([cell for cell in cells if cell in fastest], 5 if len(overview.panels) <= 4 else 3))
    for table in extras:
        if table.rows:
            print_text()
            print_table(table)
    if advice := overview.advice.get(panel):
        print_text()
        print_text(advice.headline, "bold")
        print_text(advice.why, indent=2)
    print_text()


def show(result: Result) -> None:
    """The verdicts come last, where a log's reader looks first."""
    overview = Overview(result)
    for panel in overview.panels:
        _show_panel(overview, panel)

    for finding in overview.findings[:MOST]:
        print_text(f"{finding.level.capitalize()}: {finding.title}", STYLES.get(finding.level, "bold"))
        print_text(f"{finding.scope}. " * (len(overview.panels) > 1) + finding.remedy, indent=2)
        if finding.layers:
            print_text(f"Layers: {units.some(finding.layers)}", "dim", indent=2)
    for where, note in overview.notes[:MOST]:
        print_text(f"Note on {where}: {note}")
    if more := len(overview.findings[MOST:]) + len(overview.notes[MOST:]):
        print_text(f"report.html has {more} more.")
    if overview.no_phone:
        print_text(overview.no_phone, "yellow")

    for each in overview.comparisons:
        print_text()
        print_text(f"{each.comparison.verdict.upper()}: {each.title}", f"bold {STYLES[each.tone]}")
        print_text(f"{each.figures}\n{each.comparison.reason}", indent=2)
        print_table(each.changed_layers(5))
    if overview.budgets.rows:
        print_text()
        print_table(overview.budgets)
    for where, message in overview.failures:
        print_text()
        print_text(f"FAILED: {where}", "bold red")
        print_text(message, indent=2)
    if overview.alerts:
        print_text()
    for alert in overview.alerts:
        print_text(alert.text, f"bold {STYLES[alert.tone]}")
