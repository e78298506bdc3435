"""Search files and settings for the fastest that stays within an error budget."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from deploytool.conversion.recipe import Artifact, Recipe
from deploytool.measure.bench import bench_task
from deploytool.measure.plan import Plan
from deploytool.measure.station import Outcome, Site
from deploytool.results.format import Run
from deploytool.runners.runner import Settings

VARIANTS = ("float", "int8", "fp16", "dynamic")
FINALISTS = 3
SLOWER_IN_INT8 = 0.02  # a layer is tried in float if int8 loses this share of the model's time on it


class Candidate(NamedTuple):
    artifact: Artifact
    recipe: Recipe


class Trial(NamedTuple):
    candidate: Candidate
    settings: Settings
    run: Run


class Search:
    def __init__(
        self,
        convert: Callable[[Recipe], Iterator[Artifact]],
        site: Site,
        plan: Plan,
        record: Callable[[Outcome], None],
        max_error: float,
        seconds: float,
    ) -> None:
        self._convert, self._site, self._plan, self._record = convert, site, plan, record
        self._max_error, self._deadline = max_error, time.monotonic() + seconds
        self._files: set[str] = set()
        self.trials: dict[tuple[str, Settings], Trial] = {}

    def winner(self, recipe: Recipe) -> Trial | None:
        """The first variants and the final are always measured; the time limit ends the steps in between."""
        first, *others = self._plan.settings
        basic = self._make(replace(recipe, variants=VARIANTS))
        self._measure([(candidate, first) for candidate in basic], layers="profiler")
        int8 = next((c for c in basic if c.artifact.variant == "int8"), None)
        steps = [
            lambda: [(c, first) for c in (self._for_accuracy(int8) if int8 else [])],
            *(lambda settings=settings: self._with(settings) for settings in others),
            lambda: self._without_rewrites(),
            lambda: self._for_speed(first),
        ]
        for step in steps:
            if not self._late():
                self._measure(step())
        if len(finalists := self._ranking()[:FINALISTS]) > 1:
            self._measure([(trial.candidate, trial.settings) for trial in finalists])
        names = [(trial.candidate.artifact.variant, trial.settings) for trial in finalists]
        for trial in sorted((self.trials[name] for name in names), key=_time):
            if confirmed := self._confirm(trial):
                return confirmed
        return None

    def _late(self) -> bool:
        return time.monotonic() > self._deadline

    def _make(self, recipe: Recipe, label: str = "") -> list[Candidate]:
        """Convert, leaving out files that have been tried."""
        candidates = []
        for artifact in list(self._convert(recipe)):
            if artifact.file is None or artifact.file.sha256 not in self._files:
                self._files.add(artifact.file.sha256 if artifact.file else "")
                alone = replace(recipe, variants=(artifact.variant,))
                candidates.append(Candidate(replace(artifact, variant=artifact.variant + label), alone))
        return candidates

    def _mixed(self, base: Candidate, layers: Sequence[str], label: str) -> list[Candidate]:
        kept = tuple(dict.fromkeys((*base.recipe.keep_float, *layers)))
        return self._make(replace(base.recipe, keep_float=kept), f", {len(kept)} {label}")

    def _accurate(self, candidate: Candidate) -> bool:
        artifact = candidate.artifact
        error = artifact.accuracy.error if artifact.accuracy and not artifact.error else None
        return error is not None and error <= self._max_error

    def _for_accuracy(self, int8: Candidate) -> list[Candidate]:
        """Leave in float the fewest of the most sensitive layers that bring int8 within the budget."""
        if self._accurate(int8) or not int8.artifact.accuracy:
            return []
        rows = [row.names for row in sorted(int8.artifact.accuracy.layers, key=lambda row: -row.error)]
        tried, too_few, enough, count = list[Candidate](), 0, len(rows), 1
        while too_few < count < enough and not self._late():
            found = self._mixed(int8, [name for names in rows[:count] for name in names], "sensitive layers in float")
            tried += found
            too_few, enough = (too_few, count) if any(map(self._accurate, found)) else (count, enough)
            count = min(2 * count, (too_few + enough) // 2)
        return tried

    def _for_speed(self, settings: Settings) -> list[tuple[Candidate, Settings]]:
        """Leave in float the layers that this device runs slower in int8."""
        floats, int8 = (self.trials.get((variant, settings)) for variant in ("float", "int8"))
        best = next((t for t in self._ranking() if t.candidate.recipe.variants == ("int8",)), None)
        if not (floats and int8 and best):
            return []
        in_float = {tuple(row.names): row.mean_ms or 0 for row in floats.run.layers}
        floor = SLOWER_IN_INT8 * _time(int8)
        slow = [
            name
            for row in int8.run.layers
            if row.match == "exact" and (row.mean_ms or 0) > in_float.get(tuple(row.names), float("inf")) + floor
            for name in row.names
        ]
        return [(c, best.settings) for c in self._mixed(best.candidate, slow, "layers in float")] if slow else []

    def _with(self, settings: Settings) -> list[tuple[Candidate, Settings]]:
        """Every accurate variant, but of the mixed int8 files only the fastest."""
        best = {t.candidate.recipe.variants: t.candidate for t in sorted(self.trials.values(), key=_time, reverse=True)
                if self._accurate(t.candidate)}  # fmt: skip
        return [(candidate, settings) for candidate in best.values()]

    def _without_rewrites(self) -> list[tuple[Candidate, Settings]]:
        """The rewrites suit XNNPACK; another delegate may like the converter's own ops better."""
        leaders = {trial.settings.delegate: trial for trial in reversed(self._ranking())}
        pairs, made = [], dict[str, list[Candidate]]()
        for (artifact, recipe), settings, _ in leaders.values():
            if artifact.file and artifact.file.rewrites:
                label = artifact.variant.removeprefix(recipe.variants[0]) + ", no rewrites"
                if artifact.variant not in made:
                    made[artifact.variant] = self._make(replace(recipe, rewrites=False), label)
                pairs += [(candidate, settings) for candidate in made[artifact.variant]]
        return pairs

    def _measure(self, pairs: Sequence[tuple[Candidate, Settings]], layers: str = "none") -> list[Trial]:
        """Time these in turns."""
        if not pairs:
            return []
        candidates = {candidate.artifact.variant: candidate for candidate, _ in pairs}
        only = frozenset((candidate.artifact.variant, settings) for candidate, settings in pairs)
        plan = replace(self._plan, settings=tuple(dict.fromkeys(s for _, s in pairs)), layers=layers, only=only)
        trials = []
        for outcome in self._site.run(bench_task, [c.artifact for c in candidates.values()], plan):
            (run,) = outcome.runs
            settings = Settings(run.delegate or "cpu", run.threads or 1, run.affinity)
            trials.append(Trial(candidates[run.variant], settings, run))
            self.trials[run.variant, settings] = trials[-1]
            self._record(outcome)
        return trials

    def _admissible(self, trial: Trial) -> bool:
        error = trial.run.error_on_device
        return trial.run.status == "ok" and error is not None and error <= self._max_error

    def _ranking(self) -> list[Trial]:
        return sorted(filter(self._admissible, self.trials.values()), key=_time)

    def _confirm(self, trial: Trial) -> Trial | None:
        """The time that won was partly luck, so the one to report comes from runs that chose nothing."""
        if not self._admissible(trial):
            return None
        artifact = trial.candidate.artifact
        tuned = replace(artifact, variant="tuned", notes=[*artifact.notes, f"The tuned file is {artifact.variant}."])
        (fresh,) = self._measure([(trial.candidate._replace(artifact=tuned), trial.settings)], self._plan.layers)
        return fresh if self._admissible(fresh) else None


def _time(trial: Trial) -> float:
    return trial.run.latency_ms.mean or float("inf")
