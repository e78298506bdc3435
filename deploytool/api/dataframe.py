"""Results as pandas tables."""

import pandas as pd

from deploytool.errors import InputError
from deploytool.reports.records import TABLES, records
from deploytool.results.merge import Sources, gather, merge


def dataframe(results: Sources, table: str = "runs") -> pd.DataFrame:
    """One of runs, layers, layer_errors, samples, blocks, comparisons or budgets. What was not measured is missing."""
    if table not in TABLES:
        raise InputError(f"There is no table {table!r}. Choose from {', '.join(TABLES)}.")
    columns, rows = records(merge(gather(results)), table)
    return pd.DataFrame(rows, columns=list(columns))
