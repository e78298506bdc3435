"""Keep result.json up to date while cells finish, and pick up where an earlier run stopped."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from deploytool.config import Config
from deploytool.conversion.recipe import VARIANTS
from deploytool.errors import InputError
from deploytool.measure.budgets import check_budgets
from deploytool.measure.cell import cell_key
from deploytool.measure.plan import CellKey
from deploytool.measure.station import Outcome
from deploytool.outputs import PathLike, claimed, output_dir
from deploytool.progress import say
from deploytool.reports.files import write_reports
from deploytool.results import store
from deploytool.results.format import Result
from deploytool.results.provenance import provenance
from deploytool.runners.runner import DELEGATES


class Recorder:
    def __init__(self, result: Result, folder: Path) -> None:
        self.result, self.folder = result, folder
        self.changed = False
        self._lock, self._closed = threading.Lock(), False
        self._device_order: list[str] = []
        compared = {index for c in result.comparisons for index in (c.base, c.candidate)}
        earlier = [Outcome([run]) for index, run in enumerate(result.runs) if index not in compared]
        earlier += [Outcome([result.runs[c.base], result.runs[c.candidate]], c) for c in result.comparisons]
        self._outcomes = {outcome.runs[-1].cell: outcome for outcome in earlier}

    def finished(self) -> frozenset[CellKey]:
        """Failed cells and inconclusive comparisons are worth another try."""
        return frozenset(
            cell_key(run)
            for outcome in self._outcomes.values()
            if not (outcome.comparison and outcome.comparison.verdict == "inconclusive")
            for run in outcome.runs
            if run.status == "ok"
        )

    def order_by(self, device_ids: Sequence[str]) -> None:
        self._device_order = list(device_ids)

    def add(self, outcome: Outcome) -> None:
        with self._lock:
            if not self._closed:
                for base in outcome.runs[:-1]:  # left by a try that failed before comparing
                    if base.cell in self._outcomes and not self._outcomes[base.cell].comparison:
                        del self._outcomes[base.cell]
                self._outcomes[outcome.runs[-1].cell] = outcome
                self.changed = True
                self._save()

    def close(self) -> None:
        """What a thread delivers after this, once its device has been closed under it, is not a result."""
        with self._lock:
            self._closed = True

    def _save(self) -> None:
        models = {name: rank for rank, name in enumerate(dict.fromkeys(cell[0] for cell in self._outcomes))}
        devices = {name: rank for rank, name in enumerate(self._device_order)}
        known = {name: rank for rank, name in enumerate((*VARIANTS, *DELEGATES))}

        def place(cell: tuple[str, str, str, str | None, int | None, str | None]) -> tuple[object, ...]:
            model, variant, device, delegate, threads, affinity = cell
            settings = known.get(delegate or "", 0), threads or 0, affinity or ""
            return models[model], devices.get(device, -1), known.get(variant, len(known)), variant, settings

        self.result.runs, self.result.comparisons = [], []
        for cell in sorted(self._outcomes, key=place):
            runs, comparison = self._outcomes[cell]
            if comparison:
                first = len(self.result.runs)
                self.result.comparisons.append(replace(comparison, base=first, candidate=first + 1))
            self.result.runs += runs
        store.save(self.result, self.folder)


@contextmanager
def recording(
    command: str,
    out: PathLike | None,
    config: Config,
    *,
    overwrite: bool,
    resume: bool = False,
    sustained: bool = False,
) -> Iterator[Recorder]:
    """However the block ends, what was measured is saved and drawn."""
    if resume and out is None:
        raise InputError("--resume needs the --out folder of the run to continue.")
    folder = output_dir(out, command)
    with claimed(folder):  # nothing is saved until a cell is done, so no result.json does not show a free folder
        output_dir(folder, command, protect=(store.FILE_NAME,), overwrite=overwrite or resume)
        recorder = Recorder(_first_result(folder, command, resume, sustained), folder)
        try:
            yield recorder
            recorder.result.complete = True
        finally:
            recorder.close()
            if recorder.changed or recorder.result.complete:
                recorder.result.budgets = check_budgets(recorder.result, config)
                store.save(recorder.result, folder)
                write_reports(recorder.result, folder)
                say(f"Report: {folder / 'report.html'}")
            elif out is None:
                with suppress(OSError):
                    folder.rmdir()
                    folder.parent.rmdir()


def _first_result(folder: Path, command: str, resume: bool, sustained: bool) -> Result:
    if resume and (folder / store.FILE_NAME).exists():
        result = store.load(folder)
        if (result.command, result.sustained) != (command, sustained) or result.parts:
            raise InputError(f"{folder} holds the result of another kind of run, so it cannot be resumed.")
    else:
        result = Result(command=command, sustained=sustained, provenance=provenance(), runs=[])
    result.complete, result.budgets = False, []
    return result
