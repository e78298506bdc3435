"""Hold results to the budgets in deploytool.toml."""

from deploytool.config import Budget, Config
from deploytool.hardware.discovery import matches
from deploytool.measure.station import throttled
from deploytool.progress import say
from deploytool.results.format import BudgetCheck, Result, Run, Verdict

MB = 1e6


def check_budgets(result: Result, config: Config) -> list[BudgetCheck]:
    """In a comparison, only the candidate is held to them."""
    bases = {comparison.base for comparison in result.comparisons}
    checks = []
    for number, budget in enumerate(config.budgets, 1):
        runs = [(i, run) for i, run in enumerate(result.runs) if i not in bases and _applies(budget, run, config)]
        if not runs:
            say(f"Budget {number} matches no cell of this run.")
        checks += [check for index, run in runs if run.status == "ok" for check in _checks(budget, index, run)]
    return checks


def _applies(budget: Budget, run: Run, config: Config) -> bool:
    return (
        budget.model in (None, run.model)
        and budget.variant in (None, run.variant)
        and (budget.device is None or matches(budget.device, run.device, config))
    )


def _checks(budget: Budget, index: int, run: Run) -> list[BudgetCheck]:
    values = {
        "latency_ms": run.latency_ms.mean,
        "size_mb": run.size_bytes and run.size_bytes / MB,
        "memory_mb": run.peak_memory_bytes and run.peak_memory_bytes / MB,
        "error": run.error_on_device,
        "min_accuracy": run.accuracy.task if run.accuracy else None,
    }
    checks = []
    for key, value in values.items():
        if (limit := getattr(budget, key)) is None:
            continue
        verdict: Verdict = "inconclusive"
        if value is not None:
            if value >= limit if key == "min_accuracy" else value <= limit:
                verdict = "pass"
            elif not (key == "latency_ms" and any(map(throttled, run.blocks))):
                verdict = "regressed"
        checks.append(BudgetCheck(index, key, limit, value, verdict))
    return checks
