"""The summary for a pull request or a job's page."""

import re

from deploytool.progress import printable
from deploytool.reports import units
from deploytool.reports.layers import slowest_table
from deploytool.reports.overview import Overview, totals_table
from deploytool.reports.panels import Panel
from deploytool.reports.sustained import sustained_table
from deploytool.reports.table import Table, plain

MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536
MARKS = {"good": "✅", "bad": "❌", "warn": "⚠️"}

_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )|(?<=^\d)[.)](?= )")
# Hosts make links, mentions, references and emoji out of plain text, even escaped; a word joiner stops them.
_LINKED = re.compile(r"(@(?=\w)|[#!](?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.))")


def text(raw: str) -> str:
    line = _LINKED.sub("\\1\u2060", printable(" ".join(raw.split())))
    return _MARKUP.sub(r"\\\g<0>", line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def markdown_table(table: Table) -> str:
    if not table.rows:
        return ""
    head = [text(plain(column)) for column in table.columns]
    rule = ["--:" if numeric else "---" for numeric in table.numeric]
    rows = [[text(plain(entry)) for entry in row] for row in table.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def _panel(overview: Overview, panel: Panel) -> str:
    blocks = [f"### {text(panel.title)}"]
    if advice := overview.advice.get(panel):
        blocks.append(f"**{text(advice.headline)}**: {text(advice.why)}")
    blocks += [markdown_table(totals_table(panel).trimmed()), text(panel.shared_settings)]
    if panel.sustained:
        blocks.append(markdown_table(sustained_table(panel)))
    if panel.profiled:
        blocks.append(_folded("Slowest layers", markdown_table(slowest_table(panel.profiled, 5))))
    return "\n\n".join(filter(None, blocks))


def summary(overview: Overview) -> str:
    """Verdicts first, so that what a size limit cuts off is detail."""
    commit = overview.result.provenance.commit
    blocks = [f"## deploytool: {text(overview.title)}" + (f" at {text(commit[:10])}" if commit else "")]
    blocks += [f"{MARKS[alert.tone]} **{alert.text}**" for alert in overview.alerts]
    blocks.append(overview.no_phone and f"> {overview.no_phone}")
    for each in overview.comparisons:
        blocks.append(f"### {MARKS[each.tone]} {each.comparison.verdict.capitalize()}: {text(each.title)}")
        blocks += [text(each.figures), text(each.comparison.reason), markdown_table(each.changed_layers(10))]
    budgets = overview.budgets
    blocks.append(markdown_table(Table(budgets.columns, budgets.rows[:100])))
    blocks.append(f"And {len(budgets.rows) - 100} more budgets." * (len(budgets.rows) > 100))
    blocks += [f"❌ Failed: {text(where)}: {text(message[:1000])}" for where, message in overview.failures]
    blocks += [f"Note on {text(where)}: {text(note)}" for where, note in overview.notes[:30]]
    blocks += [_panel(overview, panel) for panel in overview.panels]
    blocks.append("### Findings" * bool(overview.findings))
    for finding in overview.findings:
        layers = f" Layers: {text(units.some(finding.layers, 5))}." if finding.layers else ""
        title = f"{finding.level.capitalize()}: **{text(finding.title)}**"
        blocks.append(f"- {title} ({text(finding.scope)}). {text(finding.remedy)}{layers}")

    kept, room = [], MOST_CHARACTERS
    for block in filter(None, blocks):
        if (room := room - len(block) - 2) < 0:
            kept.append("The rest does not fit here: see report.html.")
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"
