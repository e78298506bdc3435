import json
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

import deploytool
from deploytool.reports.steps import find_steps
from deploytool.results import store
from deploytool.results.format import Block, Conditions, Latency, ModelFile, Provenance, Result
from deploytool.results.merge import merge
from tests.reports.made import HOST, S6, bench, compared, failed, points, run, sustained, tuned
from tests.support import cli


def at_commit(n, ms, branch="main", **more):
    origin = Provenance(
        commit=f"{n:03}abcdef", commit_time=f"2026-01-01T{n // 60:02}:{n % 60:02}:00+00:00", branch=branch
    )
    return Result(runs=[run(ms=ms, **{"file": ModelFile(str(n))} | more)], provenance=origin)


def steps_of(results):
    (trend,) = deploytool.history(results).trends
    return [(step.commit[:3], step.kind, round(step.change_percent)) for step in trend.steps]


def test_steps_follow_the_order_of_commits_not_of_arrival():
    results = [at_commit(n, ms) for n, ms in enumerate([10] * 8 + [12] * 8 + [6] * 4)]
    random.Random(0).shuffle(results)
    assert steps_of(results) == [("008", "regression", 20), ("016", "improvement", -50)]


def test_commit_times_in_different_zones_are_ordered():
    early, late = at_commit(0, 1), at_commit(1, 2)
    early.provenance.commit_time = "2026-01-01T08:00:00+09:00"
    assert [point.mean_ms for point in deploytool.history([late, early]).trends[0].points] == [1, 2]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"runner_version": "2"}, "environment"),
        ({"device": replace(S6, os_build="new")}, "environment"),
        ({}, "device"),
    ],
)
def test_what_the_model_did_not_cause_is_no_regression(change, kind):
    same = ModelFile("same")
    results = [at_commit(n, 10, file=same) for n in range(6)] + [
        at_commit(n, 15, file=same, **change) for n in range(6, 12)
    ]
    assert steps_of(results) == [("006", kind, 50)]


@pytest.mark.parametrize("seed", range(20))
def test_steps_are_found_in_noise_and_stalls_are_not_steps(seed):
    rng = random.Random(seed)
    flat = [10 * rng.lognormvariate(0, 0.015) * (2 if n % 97 in (0, 1) else 1) for n in range(600)]
    assert find_steps(points(flat), 5) == []
    bump = [time * (1.15 if 300 <= n < 320 else 1) for n, time in enumerate(flat)]
    assert [(step.index, step.kind) for step in find_steps(points(bump), 5)] == [
        (300, "regression"),
        (320, "improvement"),
    ]
    assert find_steps(points(bump), 25) == []


def test_only_like_is_charted_with_like():
    hot = run(ms=99, blocks=[Block(1, Latency(), Conditions(0, throttled=True))])
    others = [tuned(), sustained(), compared(), Result(runs=[hot, failed()])]
    ours = [at_commit(1, 1), at_commit(2, 2, "idea"), at_commit(3, 3, device=HOST), at_commit(4, 4, threads=2)]
    drawn = deploytool.history(others + ours)
    assert {trend.title: [point.mean_ms for point in trend.points] for trend in drawn.trends} == {
        "net float on Galaxy S6, 1 thread": [11.2],
        "net float on Galaxy S6, 1 thread, branch main": [1],
        "net float on Galaxy S6, 1 thread, branch idea": [2],
        "net float on Galaxy S6, 2 threads, branch main": [4],
        "net float on Test CPU (host, not a phone), 1 thread, branch main": [3],
    }
    assert [trend.level_ms for trend in deploytool.history(branch="idea").trends] == [2]


def test_nothing_counts_twice():
    first, second = at_commit(1, 10), at_commit(2, 10)
    resumed = replace(first, runs=[*first.runs, run("int8")])
    assert deploytool.history(first).added == 1
    drawn = deploytool.history([merge([first, second]), resumed])
    assert (drawn.added, [len(trend.points) for trend in drawn.trends]) == (2, [2, 1])


def test_a_commits_results_come_back_whole(tmp_path):
    store.save(bench(), tmp_path)
    assert json.loads(cli("history", "result.json", "--json").stdout)["added"] == 1
    assert "holds 1 result; 0 new" in cli("history").stdout
    assert cli("history", "--restore", "c0ffee", "--out", "back").returncode == 0
    assert store.load("back") == store.load(tmp_path)
    deploytool.history([at_commit(1, 1), at_commit(2, 1)])
    for commit, message in (("00", "2 commits that start with"), ("fff", "no result of commit")):
        done = cli("history", "--restore", commit)
        assert (done.returncode, message in done.stderr) == (2, True)


def test_writers_that_start_together_lose_nothing(tmp_path):
    code = (
        "import sys, pathlib; from deploytool.results import history, store\n"
        "print(flush=True); input()\n"
        "for n in range(15):\n"
        "    result = store.load('.'); result.id = f'{sys.argv[1]} {n}'\n"
        "    history.add(pathlib.Path('deploytool-history.db'), [result])"
    )
    store.save(at_commit(1, 10), tmp_path)
    writers = [
        subprocess.Popen([sys.executable, "-c", code, str(n)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for n in range(6)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate(timeout=300)
    assert [writer.returncode for writer in writers] == [0] * 6
    drawn = deploytool.history()
    assert (drawn.results, len(drawn.trends[0].points)) == (90, 90)


@pytest.mark.parametrize(
    ("statement", "message"),
    [(None, "not a database"), ("PRAGMA application_id = 7", "other program"), ("PRAGMA user_version = 2", "Upgrade")],
)
def test_a_file_that_is_not_this_history_is_left_alone(statement, message):
    file = Path("store")
    if statement:
        deploytool.history(at_commit(0, 1), store=file)
        with closing(sqlite3.connect(file)) as db:
            db.execute(statement)
    else:
        file.write_text("my notes\n" * 50)
    before = file.read_bytes()
    with pytest.raises(deploytool.InputError, match=message):
        deploytool.history(at_commit(1, 1), store=file)
    assert file.read_bytes() == before


def test_a_mistyped_name_creates_nothing(tmp_path):
    for results, message in (((), "no history at"), ("absent", "Cannot read")):
        with pytest.raises(deploytool.InputError, match=message):
            deploytool.history(results)
    assert not list(tmp_path.iterdir())
