"""Which variant to ship on a device, and why."""

from dataclasses import dataclass

from deploytool.reports import units
from deploytool.reports.panels import Cell, Panel

MAX_ERROR = 0.05  # where no budget and no task accuracy says what is good enough
MAX_TASK_LOSS = 0.01  # as a share of Keras's score
TIE = 1.05  # times this close count as equal, and the more exact variant wins
_SCORES = "scores {:.3f} where Keras scores {:.3f}"


@dataclass
class Advice:
    panel: Panel
    choice: Cell | None
    headline: str
    reasons: list[str]

    @property
    def why(self) -> str:
        return " ".join(self.reasons)


def inaccuracy(cell: Cell) -> str:
    """What is wrong with a cell's answers, by its budgets, else its task score, else its error. Empty if nothing."""
    if cell.max_error is not None:
        return "is over the error budget" if (cell.error or 0) > cell.max_error else ""
    if checks := [check for check in cell.budgets if check.key in ("error", "min_accuracy")]:
        return "" if all(check.verdict == "pass" for check in checks) else "does not meet its accuracy budget"
    if (scores := cell.scores) and scores[1] - scores[0] > MAX_TASK_LOSS * abs(scores[1]):
        return _SCORES.format(*scores)
    # The score was taken on the host, so it does not vouch for a device that computes something else.
    if cell.error is not None and cell.error > MAX_ERROR and (not scores or device_disagrees(cell)):
        return f"differs from Keras by {units.error(cell.error)}, over {MAX_ERROR:.0%}"
    return ""


def device_disagrees(cell: Cell) -> bool:
    on_host = cell.run.accuracy.error if cell.run.accuracy else None
    return on_host is not None and (cell.error or 0) > 3 * on_host + 0.01


def _objection(cell: Cell) -> str:
    if not cell.ok:
        return "failed"
    if cell.run.variant == "fake-quant":
        return "only simulates int8"
    if cell.timing_only:
        return "was quantised without calibration data, for timing only"
    if not cell.mean:
        return "has no mean time"
    if over := [check.key for check in cell.budgets if check.verdict == "regressed"]:
        return f"breaks its {units.some(over)} budget"
    if cell.error is None and cell.run.variant != "float":
        return "was not checked against Keras"
    return inaccuracy(cell)


def advise(panel: Panel) -> Advice | None:
    """None where the panel poses no choice: a comparison, or a single cell."""
    if panel.tuning:
        return _tuned(panel, panel.tuning.max_error)
    if panel.compared or len(panel.cells) == 1:
        return None
    rejected = {cell.index: objection for cell in panel.cells if (objection := _objection(cell))}
    fit = sorted((cell for cell in panel.cells if cell.index not in rejected), key=lambda cell: cell.mean or 0)
    if not fit:
        reasons = [f"{cell.label} {rejected[cell.index]}." for cell in panel.cells[:5]]
        return Advice(panel, None, "Nothing to recommend", reasons)

    fastest = fit[0].mean or 0
    tied = [cell for cell in fit if (cell.mean or 0) <= fastest * TIE]
    choice = min(tied, key=lambda cell: (round(cell.error or 0, 3), cell.run.threads or 0))
    reasons = [_merits(choice, fit)]
    faster = [c for c in panel.cells if c.index in rejected and c.mean and c.mean * TIE < (choice.mean or 0)]
    reasons += [f"{cell.label} is faster, but {rejected[cell.index]}." for cell in faster[:3]]
    if open_checks := [check.key for check in choice.budgets if check.verdict == "inconclusive"]:
        reasons.append(f"Its {units.some(open_checks)} budget is inconclusive.")
    if not panel.sustained and any(cell.throttled_blocks for cell in fit):
        reasons.append("The device was throttled, so measure again before relying on this.")
    elif not panel.sustained and any(cell.unsteadiness for cell in fit):
        reasons.append("The times were unsteady, so measure again before relying on this.")
    headline = f"Best here: {choice.label}" if panel.caveat else f"Ship {choice.label}"
    return Advice(panel, choice, headline, reasons)


def _merits(choice: Cell, fit: list[Cell]) -> str:
    others = [cell for cell in fit if cell is not choice]
    if not others:
        return f"At {units.ms(choice.mean, ' ms')}, it is the only variant measured here that is fit to ship."
    rival = choice.baseline if choice.baseline and choice.baseline is not choice else others[0]
    assert choice.mean
    assert rival.mean
    ratio = choice.mean / rival.mean
    pace = f"{units.faster_or_slower(ratio)} than" if ratio * TIE < 1 else f"within {TIE - 1:.0%} of"
    text = f"At {units.ms(choice.mean, ' ms')} it is {pace} {rival.label}"
    if choice.run.variant == "float":
        return text + ", and loses nothing to quantisation."
    if choice.run.size_bytes and rival.run.size_bytes and rival.run.size_bytes > 1.2 * choice.run.size_bytes:
        text += f" and {rival.run.size_bytes / choice.run.size_bytes:.1f}x smaller"
    text += f", and differs from Keras by {units.error(choice.error)}."
    return f"{text} It {_SCORES.format(*choice.scores)}." if choice.scores else text


def _tuned(panel: Panel, max_error: float) -> Advice:
    budget = f"the error budget of {units.error(max_error)}"
    winner = next((cell for cell in panel.cells if cell.role == "winner"), None)
    if winner is None:
        return Advice(panel, None, "No winner", [f"No setting was confirmed within {budget}."])
    tried = {(cell.variant, cell.run.file and cell.run.file.sha256, *cell.settings) for cell in panel.cells}
    reasons = [
        f"Chosen from {units.plural(len(tried), 'setting')}, within {budget}.",
        f"Measured afresh, it takes {units.ms(winner.mean, ' ms')} and differs from Keras by "
        f"{units.error(winner.error)}.",
    ]
    return Advice(panel, winner, f"Winner: {winner.label.removeprefix('winner ')}", reasons)
