"""Join the results of several jobs into one, from which each can be had back whole."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from deploytool.errors import Exit, InputError
from deploytool.outputs import PathLike
from deploytool.results import store
from deploytool.results.format import Part, Provenance, Result

Sources = Result | PathLike | Iterable[Result | PathLike]


def gather(sources: Sources) -> Iterator[Result]:
    """Open results, their files or their folders. A folder with no result of its own stands for all those below it."""
    for source in sources if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]:
        if isinstance(source, Result):
            yield _checked(source, "The result")
            continue
        files = [path := Path(source).expanduser()]
        if path.is_dir() and not (path / store.FILE_NAME).exists():
            files = sorted(path.rglob(store.FILE_NAME))
        if not files:
            raise InputError(f"{path} holds no {store.FILE_NAME}. Name the --out folder of an earlier run.")
        yield from (_checked(store.load(file), str(file)) for file in files)


def _checked(result: Result, name: str) -> Result:
    indices = [i for c in result.comparisons for i in (c.base, c.candidate)] + [b.run for b in result.budgets]
    parts = [part for part, _ in spans(result)]
    if (
        any(not 0 <= index < len(result.runs) for index in indices)
        or any(part.runs < 0 for part in parts)
        or sum(part.runs for part in parts) != len(result.runs)
        or any(p.tuning and p.tuning.winner is not None and not 0 <= p.tuning.winner < p.runs for p in parts)
    ):
        raise InputError(f"{name} refers to runs that it does not hold. Use the file as deploytool wrote it.")
    return result


def _as_part(r: Result) -> Part:
    return Part(r.id, r.created, r.command, r.complete, r.sustained, r.provenance, r.tuning, len(r.runs))


def spans(result: Result) -> Iterator[tuple[Part, range]]:
    """Each job that went into a result, with the indices of its runs. A plain result is its own single job."""
    start = 0
    for part in result.parts or [_as_part(result)]:
        yield part, range(start, start + part.runs)
        start += part.runs


def _shifted(result: Result, indices: range, by: int) -> Result:
    """Only the runs at `indices`, and what refers to them, with those references moved."""
    return replace(
        result,
        runs=result.runs[indices.start : indices.stop],
        comparisons=[
            replace(c, base=c.base + by, candidate=c.candidate + by) for c in result.comparisons if c.base in indices
        ],
        budgets=[replace(b, run=b.run + by) for b in result.budgets if b.run in indices],
    )


def split(result: Result) -> list[Result]:
    """The results that were merged into this one."""
    if not result.parts:
        return [result]
    return [
        replace(
            _shifted(result, indices, -indices.start),
            parts=[],
            **{name: getattr(part, name) for name in Part.__struct_fields__ if name != "runs"},
        )
        for part, indices in spans(result)
    ]


def merge(results: Iterable[Result]) -> Result:
    """A job that is given twice, alone or inside an earlier merge, counts once."""
    by_id: dict[str, list[Result]] = {}
    for job in (job for result in results for job in split(result)):
        if job not in (same_id := by_id.setdefault(job.id, [])):
            same_id.append(job)
    jobs = [job for same_id in by_id.values() for job in same_id]
    if not jobs:
        raise InputError("No result was given. Name a result.json, or the folder that holds one.")
    if len(jobs) == 1:
        return jobs[0]

    merged = Result(
        id=hashlib.sha256(" ".join(job.id for job in jobs).encode()).hexdigest()[:32],
        created=max(job.created for job in jobs),
        command=_common(job.command for job in jobs) or "report",
        complete=all(job.complete for job in jobs),
        sustained=all(job.sustained for job in jobs),
        provenance=_common_provenance([job.provenance for job in jobs]),
        runs=[],
        parts=[_as_part(job) for job in jobs],
    )
    for job in jobs:
        moved = _shifted(job, range(len(job.runs)), len(merged.runs))
        merged.runs += moved.runs
        merged.comparisons += moved.comparisons
        merged.budgets += moved.budgets
    return merged


def exit_code(result: Result) -> Exit:
    """The worst of the jobs' own: a regression, then a failure, then no conclusion."""
    return min((job.exit_code for job in split(result) if job.exit_code), default=Exit.DONE)


def _common(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _common_provenance(each: list[Provenance]) -> Provenance:
    return Provenance(
        {name: version for name, version in each[0].versions.items() if _common(p.versions.get(name) for p in each)},
        _common(p.commit for p in each),
        _common(p.commit_time for p in each),
        _common(p.branch for p in each),
    )
