"""Group runs into panels (one model on one device), and give each run a name that tells it from its neighbours."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from deploytool.reports.table import Label, plain
from deploytool.reports.units import plural
from deploytool.results.format import BudgetCheck, DeviceInfo, Result, Run, Tuning
from deploytool.results.merge import spans

DELEGATES = {"cpu": "CPU", "xnnpack": "XNNPACK", "gpu": "GPU", "nnapi": "NNAPI", "coreml": "Core ML"}
COLOURS = ("float", "fake-quant", "int8", "fp16", "dynamic")


def variant_colour(variant: str) -> int:
    return COLOURS.index(variant) if variant in COLOURS else 6


def delegate_name(delegate: str) -> str:
    return DELEGATES.get(delegate.lower(), delegate)


def settings(delegate: str | None, threads: int | None, affinity: str | None) -> list[str]:
    return [
        delegate_name(delegate) if delegate else "",
        plural(threads, "thread") if threads else "",
        f"cores {affinity}" if affinity else "",
    ]


def caveat(name: str, kind: str, emulator: bool) -> str:
    """Why a device's figures are not a phone's; empty if they are."""
    if emulator:
        return "emulator, not a phone"
    if kind == "host":
        return "not a phone" if "host" in name.lower() else "host, not a phone"
    return "unidentified device" if kind == "unknown" else ""


def device_names(devices: Iterable[tuple[str, str, str | None]]) -> dict[tuple[str, str, str | None], str]:
    """For each (name, id, chip), the name, with the id or the chip where others share it."""
    namesakes = defaultdict(set)
    for device in devices:
        namesakes[device[0]].add(device)
    names = {}
    for name, same in namesakes.items():
        ids_differ = len({id for _, id, _ in same}) == len(same)
        for _, id, chip in same:
            names[name, id, chip] = name if len(same) == 1 else f"{name} [{id if ids_differ else f'{id}, {chip}'}]"
    return names


@dataclass(eq=False)
class Cell:
    index: int  # in Result.runs
    run: Run
    job: int  # which of the merged results it came from
    role: str  # base, candidate, winner or nothing
    budgets: list[BudgetCheck]
    max_error: float | None  # what tune was allowed
    variant: str = ""
    label: str = ""
    colour: int = 0
    baseline: Cell | None = None  # the float variant with the same settings

    @property
    def ok(self) -> bool:
        return self.run.status == "ok"

    @property
    def mean(self) -> float | None:
        mean = self.run.latency_ms.mean
        return mean if self.ok and mean and mean > 0 else None

    @property
    def ratio(self) -> float | None:
        return self.mean / self.baseline.mean if self.mean and self.baseline and self.baseline.mean else None

    @property
    def timing_only(self) -> bool:
        return bool(self.run.file and self.run.file.timing_only)

    @property
    def error(self) -> float | None:
        error = self.run.error_on_device
        return None if self.timing_only or error is None or math.isnan(error) else error

    @property
    def scores(self) -> tuple[float, float] | None:
        """The task metric of this variant, and of Keras."""
        accuracy = self.run.accuracy
        if accuracy is None or accuracy.task is None or accuracy.keras_task is None:
            return None
        return accuracy.task, accuracy.keras_task

    @cached_property
    def settings(self) -> list[str]:
        return settings(self.run.delegate, self.run.threads, self.run.affinity)

    @cached_property
    def throttled_blocks(self) -> int:
        return sum(any(c and c.throttled for c in (block.before, block.after)) for block in self.run.blocks)

    @cached_property
    def unsteadiness(self) -> float:
        """How far the blocks' means are apart, leaving out a tenth at each end; 0 unless that is over 25%."""
        means = sorted(block.latency_ms.mean for block in self.run.blocks if block.latency_ms.mean)
        spread = means[-1 - len(means) // 10] / means[len(means) // 10] - 1 if len(means) > 2 else 0
        return spread if spread > 0.25 else 0

    @cached_property
    def layers_ms(self) -> float:
        return sum(layer.mean_ms or 0 for layer in self.run.layers)


@dataclass(eq=False)
class Panel:
    model: str
    device: DeviceInfo
    cells: list[Cell]
    device_name: str  # with the id, where two devices share a name
    compared: bool = False
    tuning: Tuning | None = None
    sustained: bool = False
    shared_settings: str = ""

    @property
    def caveat(self) -> str:
        return caveat(self.device.name, self.device.kind, self.device.emulator)

    @property
    def place(self) -> str:
        return plain(Label(self.device_name, self.caveat))

    @property
    def title(self) -> str:
        return f"{self.model} on {self.place}" + ", compared" * self.compared

    @cached_property
    def distinct(self) -> list[Cell]:
        """The last cell of each variant and settings, since merged jobs may repeat them."""
        return list({(cell.role, cell.run.variant, *cell.settings): cell for cell in self.cells}.values())

    @property
    def profiled(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.ok and cell.run.layers]


def panels_of(result: Result) -> list[Panel]:
    roles, models = {}, {}
    for comparison in result.comparisons:
        base, candidate = result.runs[comparison.base].model, result.runs[comparison.candidate].model
        for index, role in ((comparison.base, "base"), (comparison.candidate, "candidate")):
            roles[index], models[index] = role, base if base == candidate else f"{candidate} against {base}"
    budgets = defaultdict(list)
    for check in result.budgets:
        budgets[check.run].append(check)

    found: dict[tuple[object, ...], Panel] = {}
    for job, (part, indices) in enumerate(spans(result)):
        if part.tuning and part.tuning.winner is not None:
            roles[indices[part.tuning.winner]] = "winner"
        for index in indices:
            run = result.runs[index]
            model, device, compared = models.get(index, run.model), run.device, index in models
            key = (model, device.id, device.name, device.chip, compared, part.sustained, part.tuning and job)
            panel = found.setdefault(key, Panel(model, device, [], device.name, compared, part.tuning, part.sustained))
            max_error = part.tuning.max_error if part.tuning else None
            panel.cells.append(Cell(index, run, job, roles.get(index, ""), budgets[index], max_error))

    names = device_names((run.device.name, run.device.id, run.device.chip) for run in result.runs)
    for panel in found.values():
        panel.device_name = names[panel.device.name, panel.device.id, panel.device.chip]
        if panel.tuning:
            panel.cells.sort(key=lambda cell: (cell.role != "winner", cell.mean is None, cell.mean or 0))
        _label(panel)
        _find_baselines(panel.cells)
    return list(found.values())


def _label(panel: Panel) -> None:
    cells = panel.cells
    varied = [len(set(axis)) > 1 for axis in zip(*(cell.settings for cell in cells), strict=True)]
    panel.shared_settings = ", ".join(w for w, v in zip(cells[0].settings, varied, strict=True) if w and not v)
    # tune names its file "tuned"; the search run of the same file says what it is.
    searched = {
        c.run.file.sha256: c.run.variant for c in cells if panel.tuning and c.run.file and c.run.variant != "tuned"
    }
    for cell in cells:
        cell.variant = searched.get(cell.run.file.sha256 if cell.run.file else "", cell.run.variant)
        words = (w for w, v in zip(cell.settings, varied, strict=True) if w and v)
        cell.label = ", ".join([f"{cell.role} {cell.variant}".strip(), *words])

    def file_of(cell: Cell) -> str:
        file = cell.run.file
        kept = [f"{plural(len(file.float_layers), 'layer')} in float"] if file and file.float_layers else []
        return ", ".join([*kept, *(["rewritten"] if file and file.rewrites else [])])

    tiebreaks: list[Callable[[Cell], str]] = [file_of, lambda c: f"job {c.job + 1}", lambda c: f"run {c.index + 1}"]
    for describe in tiebreaks:
        twins = defaultdict(list)
        for cell in cells:
            twins[cell.label].append(cell)
        for same in twins.values():
            if len({describe(cell) for cell in same}) > 1:
                for cell in same:
                    cell.label = ", ".join(filter(None, [cell.label, describe(cell)]))

    variants = Counter(cell.run.variant for cell in cells)
    by_variant = all(variant in COLOURS and count == 1 for variant, count in variants.items())
    for position, cell in enumerate(cells):
        cell.colour = variant_colour(cell.run.variant) if by_variant else position


def _find_baselines(cells: list[Cell]) -> None:
    """From the same job if it has one, else from any."""
    floats: dict[object, Cell] = {}
    for cell in cells:
        if cell.run.variant == "float" and cell.mean:
            cell.baseline = cell
            for job in (cell.job, None):
                floats.setdefault((job, cell.role == "base", *cell.settings), cell)
    for cell in cells:
        own, other = (floats.get((job, cell.role == "base", *cell.settings)) for job in (cell.job, None))
        cell.baseline = cell.baseline or own or other
