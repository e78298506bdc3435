"""Results by commit, in one SQLite file that several processes may write at once.

Each result is kept whole. Its figures are also kept as small rows, so that a chart need not open any result.
"""

import hashlib
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path

import msgspec
from msgspec import Struct

from deploytool.errors import InputError
from deploytool.results.format import Result, Run
from deploytool.results.merge import split

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"dpth")
WAIT_SECONDS = 120
SCHEMA = (
    "CREATE TABLE results (digest TEXT PRIMARY KEY, commit_id TEXT, json_zlib BLOB NOT NULL)",
    "CREATE INDEX results_by_commit ON results (commit_id)",
    "CREATE TABLE points (digest TEXT PRIMARY KEY, time REAL, created REAL, subject BLOB, point BLOB)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class Subject(Struct, frozen=True):
    """What a trend follows. The device's OS is no part of it, since that may change along the way."""

    model: str
    variant: str
    device_id: str
    device_name: str
    device_kind: str
    emulator: bool
    chip: str | None
    delegate: str | None
    threads: int | None
    affinity: str | None
    branch: str | None


class Point(Struct, gc=False):
    commit: str | None
    time: str  # of the commit, else of the measurement
    mean_ms: float
    size_bytes: int | None
    error: float | None
    sha256: str | None
    runner: str | None
    os: str | None


@contextmanager
def _open(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    if not create and not path.exists():
        raise InputError(f"There is no history at {path}. Name results to start one, or another --store.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as db:
            with db:
                db.execute("BEGIN IMMEDIATE" if create else "BEGIN")
                if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                    for statement in SCHEMA:
                        db.execute(statement)
                (owner,), (version,) = (
                    db.execute(f"PRAGMA {p}").fetchone() for p in ("application_id", "user_version")
                )
            if owner != APPLICATION_ID:
                raise InputError(f"{path} is some other program's database. Choose another --store.")
            if version != FORMAT:
                raise InputError(
                    f"{path} has history format {version}; this release reads {FORMAT}. Upgrade deploytool."
                )
            yield db
    except (sqlite3.Error, zlib.error, msgspec.DecodeError) as error:
        raise InputError(
            f"Cannot use {path} as a history: {error}. Check the file, or choose another --store."
        ) from error


def _seconds(timestamp: str) -> float:
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError as error:
        raise InputError(f"A result has the time {timestamp!r}. Write it like 2026-01-31T12:00:00+00:00.") from error
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _charted(result: Result) -> list[Run]:
    """Not a search, a stress test, a comparison's base (another commit's model) or a throttled run."""
    if result.tuning or result.sustained:
        return []
    bases = {comparison.base for comparison in result.comparisons}
    return [
        run
        for index, run in enumerate(result.runs)
        if index not in bases and run.status == "ok" and (run.latency_ms.mean or 0) > 0
        if not any(c and c.throttled for block in run.blocks for c in (block.before, block.after))
    ]


def _joined(*words: str | None) -> str | None:
    return " ".join(filter(None, words)) or None


def _points(result: Result) -> Iterator[tuple[str, float, float, bytes, bytes]]:
    origin = result.provenance
    time = origin.commit_time or result.created
    order = _seconds(time), _seconds(result.created)
    for run in _charted(result):
        d, calibrated = run.device, not (run.file and run.file.timing_only)
        device = (d.id, d.name, d.kind, d.emulator, d.chip)
        subject = Subject(run.model, run.variant, *device, run.delegate, run.threads, run.affinity, origin.branch)
        point = Point(
            origin.commit,
            time,
            run.latency_ms.mean or 0,
            run.size_bytes,
            run.accuracy.error if run.accuracy and calibrated else None,
            run.file.sha256 if run.file else None,
            _joined(run.runner, run.runner_version),
            _joined(d.os, d.os_build),
        )
        stored = msgspec.json.encode(subject), msgspec.json.encode(point)
        # A resumed result repeats the cells of the interrupted one; they count once.
        yield hashlib.sha256(b"".join((result.id.encode(), *stored))).hexdigest(), *order, *stored


def add(path: Path, results: Iterable[Result]) -> int:
    """Return how many were new. Files are read between transactions, so other writers wait only briefly."""
    jobs = (job for result in results for job in split(result))
    added = 0
    with _open(path, create=True) as db:
        while True:
            bodies, points = [], []
            for job in islice(jobs, 1000):
                body = msgspec.json.encode(job)
                bodies.append((hashlib.sha256(body).hexdigest(), job.provenance.commit, zlib.compress(body, 1)))
                points.append(list(_points(job)))
            if not bodies:
                return added
            with db:
                db.execute("BEGIN IMMEDIATE")
                added += db.executemany("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", bodies).rowcount
                db.executemany("INSERT OR IGNORE INTO points VALUES (?, ?, ?, ?, ?)", chain(*points))


def series(path: Path) -> tuple[int, dict[Subject, list[Point]]]:
    """How many results there are, and each subject's points in the order of their commits."""
    found = defaultdict(list)
    subject_of, point_of = cache(msgspec.json.Decoder(Subject).decode), msgspec.json.Decoder(Point).decode
    with _open(path) as db:
        (count,) = db.execute("SELECT count(*) FROM results").fetchone()
        for subject, point in db.execute("SELECT subject, point FROM points ORDER BY time, created, rowid"):
            found[subject_of(subject)].append(point_of(point))
    return count, dict(found)


def results_of(path: Path, commit: str) -> list[Result]:
    """`commit` may be shortened, as in git."""
    with _open(path) as db:
        query = "SELECT DISTINCT commit_id FROM results WHERE substr(commit_id, 1, length(?1)) = ?1"
        found = [name for (name,) in db.execute(query, (commit,))]
        if commit not in found and len(found) != 1:
            problem = f"{len(found)} commits that start with" if found else "no result of commit"
            raise InputError(f"{path} has {problem} {commit}. Give the commit as the history shows it, or in full.")
        query = "SELECT json_zlib FROM results WHERE commit_id = ? ORDER BY rowid"
        bodies = db.execute(query, (commit if commit in found else found[0],))
        return [msgspec.json.decode(zlib.decompress(body), type=Result) for (body,) in bodies]
