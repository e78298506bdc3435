import shutil
import subprocess

import pytest

from deploytool.results.provenance import BRANCH, COMMIT, provenance
from tests.support import require


@pytest.fixture(autouse=True)
def outside_ci_and_git(monkeypatch, tmp_path):
    for name in (*BRANCH, *COMMIT, "CI_COMMIT_TIMESTAMP"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))


def git(*arguments):
    identity = ["-c", "user.name=secret", "-c", "user.email=secret@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def test_the_checked_out_commit_wins_and_ci_names_a_detached_branch(monkeypatch):
    require(shutil.which("git"), "git")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-04T05:06:07+02:00")
    monkeypatch.setenv("GITHUB_SHA", "another")
    git("init", "-q", "-b", "topic/x")
    git("commit", "-q", "--allow-empty", "-m", "secret")
    found = provenance()
    assert (found.commit, found.branch) == (git("rev-parse", "HEAD"), "topic/x")
    assert found.commit_time == "2026-03-04T05:06:07+02:00"
    assert "secret" not in repr(found)
    git("checkout", "-q", "--detach")
    assert provenance().branch is None
    monkeypatch.setenv("GITHUB_HEAD_REF", "")
    monkeypatch.setenv("GITHUB_REF_NAME", "main")
    assert provenance().branch == "main"


def test_without_git_the_commit_comes_from_ci_or_is_unknown(monkeypatch):
    assert provenance().commit is None
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CI_COMMIT_SHA", "abc")
    found = provenance()
    assert found.commit == "abc"
    assert {"python", "deploytool", "ai-edge-litert"} <= found.versions.keys()
