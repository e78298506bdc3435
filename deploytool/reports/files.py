"""Every file that is drawn from a result."""

from pathlib import Path

from deploytool.outputs import write_atomic
from deploytool.reports.junit import junit
from deploytool.reports.markdown import summary
from deploytool.reports.overview import Overview
from deploytool.reports.records import csv_text
from deploytool.reports.result_page import result_page
from deploytool.results.format import Result


def write_reports(result: Result, folder: Path) -> None:
    overview = Overview(result)
    write_atomic(folder / "report.html", result_page(overview))
    write_atomic(folder / "summary.md", summary(overview))
    write_atomic(folder / "junit.xml", junit(overview))
    for table in ("runs", "layers"):
        write_atomic(folder / f"{table}.csv", csv_text(result, table))
