"""JUnit XML: a test for each cell, comparison and budget. It is green only where the exit code is 0."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from deploytool.progress import printable
from deploytool.reports import units
from deploytool.reports.overview import Overview
from deploytool.reports.table import plain
from deploytool.reports.verdicts import budget_figures

# An inconclusive gate is an error, not a skip: dashboards show skips as green.
OUTCOMES = {"pass": None, "regressed": "failure", "inconclusive": "error"}
COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _case(suite: Element, name: str, outcome: str | None, message: str, seconds: float | None = None) -> None:
    """Names hold no figures, so that a dashboard can follow a test from run to run."""
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
    if seconds is not None:
        case.set("time", f"{seconds:.6f}")
    if outcome:
        SubElement(case, outcome, message=printable(message).partition("\n")[0]).text = printable(message)
    else:
        SubElement(case, "system-out").text = printable(message)


def junit(overview: Overview) -> bytes:
    root = Element("testsuites", name="deploytool")
    compared = {each.candidate: each for each in overview.comparisons}
    for panel in overview.panels:
        suite = SubElement(root, "testsuite", name=printable(panel.title))
        for cell in panel.cells:
            if cell.ok:
                best, mean, worst = map(units.ms, (cell.run.latency_ms.best, cell.mean, cell.run.latency_ms.worst))
                seconds = None if cell.mean is None else cell.mean / 1000
                _case(suite, cell.label, None, f"best {best}, mean {mean}, worst {worst} ms", seconds)
            else:
                _case(suite, cell.label, "skipped" if panel.tuning else "error", cell.run.error or "failed")
            if each := compared.get(cell):
                verdict = each.comparison.verdict
                lines = [f"{verdict}: {each.figures}", each.comparison.reason]
                lines += [f"{plain(row[0])}: {plain(row[-1])} ms" for row in each.changed_layers(10).rows]
                _case(suite, f"{cell.label}: no regression", OUTCOMES[verdict], "\n".join(lines))
            for check in cell.budgets:
                message = "{} is {}; the limit is {}".format(check.key, *budget_figures(check))
                _case(suite, f"{cell.label}: {check.key} budget", OUTCOMES[check.verdict], message)
        if panel.tuning:
            advice = overview.advice[panel]
            _case(suite, "winner", None if advice.choice else "failure", advice.why)
    if not overview.result.complete:
        suite = SubElement(root, "testsuite", name="deploytool")
        _case(suite, "complete", "error", "The run stopped before every cell was measured.")

    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
