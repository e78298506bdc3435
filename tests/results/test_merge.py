import json

import pytest
from msgspec.structs import replace

import deploytool
from deploytool.results import store
from deploytool.results.format import Provenance, Result
from deploytool.results.merge import merge, split
from tests.reports.made import HOST, PIXEL, S6, bench, budgeted, compared, failed, run, sustained, tuned
from tests.support import cli


def saved(result, folder):
    folder.mkdir(parents=True, exist_ok=True)
    store.save(result, folder)
    return folder


def test_a_merge_keeps_every_job_whole_and_every_index_right(tmp_path):
    jobs = [
        bench(),
        compared(device=PIXEL),
        tuned(),
        budgeted(),
        sustained(),
        Result(runs=[], complete=False),
        tuned(None),
    ]
    for n, job in enumerate(jobs):
        saved(job, tmp_path / "jobs" / str(n) / "deep")
    assert cli("report", "jobs", "--out", "all").returncode == 0
    merged = store.load("all")
    assert split(merged) == [store.load(tmp_path / "jobs" / str(n) / "deep") for n in range(len(jobs))]
    (comparison,) = merged.comparisons
    assert [merged.runs[n] for n in (comparison.base, comparison.candidate)] == jobs[1].runs
    assert [merged.runs[check.run].variant for check in merged.budgets] == ["float", "int8", "int8"]
    assert not merged.complete
    files = {"result.json", "report.html", "summary.md", "junit.xml", "runs.csv", "layers.csv"}
    assert {file.name for file in (tmp_path / "all").iterdir()} == files


def test_merging_in_stages_or_twice_changes_nothing():
    a, b, c = compared(), budgeted(), compared("pass")
    assert merge([merge([a, b]), c, b, merge([c, a])]) == merge([a, b, c])


def test_results_that_share_an_id_but_differ_are_both_kept():
    first = Result(runs=[run()])
    assert len(merge([first, replace(first, runs=[run(ms=20)])]).runs) == 2


def test_jobs_that_differ_are_told_apart(capsys):
    def job(commit, device):
        return Result(runs=[run(device=device)], provenance=Provenance({"keras": commit, "python": "3"}, commit))

    devices = [S6, S6, replace(S6, id="other"), replace(HOST, chip="x"), replace(HOST, chip="y")]
    merged = deploytool.report([job(str(n % 2), device) for n, device in enumerate(devices)], out="all")
    assert merged.provenance == Provenance({"python": "3"})
    text = cli("report", "all").stdout
    for words in ("float, job 2", "Galaxy S6 [other]", "Test CPU [host, y]", "2 different commits"):
        assert words in text


def test_a_stored_result_is_replaced_only_when_asked(tmp_path):
    first, second = saved(bench(), tmp_path / "a"), saved(compared(), tmp_path / "b")
    before = (first / "result.json").read_bytes()
    refused = cli("report", first, second, "--out", first)
    assert (refused.returncode, "--overwrite" in refused.stderr) == (2, True)
    assert [file.read_bytes() for file in first.iterdir()] == [before]
    assert cli("report", first, second, "--out", first, "--overwrite").returncode == 0
    assert len(store.load(first).runs) == 5


def test_drawing_in_place_leaves_the_file_as_it_is(tmp_path):
    least = {"model": "net", "variant": "int8", "status": "ok", "device": {"id": "1", "name": "S6", "kind": "android"}}
    text = json.dumps({"format": 1, "runs": [least], "later": "field"})
    (tmp_path / "result.json").write_text(text)
    deploytool.report(tmp_path, out=tmp_path)
    assert (tmp_path / "result.json").read_text() == text
    assert "net" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("jobs", "code"),
    [
        ([tuned(), compared("pass")], 0),
        ([compared("inconclusive"), bench()], 4),
        ([compared("inconclusive"), Result(runs=[failed()])], 3),
        ([Result(runs=[failed()]), compared()], 1),
    ],
)
def test_the_gate_takes_the_worst_verdict(tmp_path, jobs, code):
    done = cli("report", "--gate", "--json", *(saved(job, tmp_path / str(n)) for n, job in enumerate(jobs)))
    assert done.returncode == code
    assert len(json.loads(done.stdout)["parts"]) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "holds no result.json"),
        ("<html>", "not a deploytool result"),
        ('{"format": 2, "runs": []}', "Upgrade"),
        ('{"format": 1, "runs": [], "tuning": {"max_error": 1, "winner": 0}}', "runs that it does not hold"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(tmp_path, content, message):
    if content:
        (tmp_path / "result.json").write_text(content)
    with pytest.raises(deploytool.InputError, match=message):
        deploytool.report(tmp_path, out="drawn")
    assert not (tmp_path / "drawn").exists()
