"""What made a result: versions and the commit. Names of users and machines are never recorded."""

import os
import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from deploytool.results.format import Provenance

PACKAGES = ("deploytool", "ai-edge-litert", "tensorflow", "keras")
# GitHub Actions, GitLab, Buildkite, CircleCI, Bitrise, Jenkins.
COMMIT = ("GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "BITRISE_GIT_COMMIT", "GIT_COMMIT")
BRANCH = (
    "GITHUB_HEAD_REF",
    "GITHUB_REF_NAME",
    "CI_COMMIT_REF_NAME",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "BITRISE_GIT_BRANCH",
    "BRANCH_NAME",
)


def provenance() -> Provenance:
    """git knows what is really checked out, so its commit wins. CI detaches HEAD, so CI's branch wins."""
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    head = _checked_out() or Provenance(commit=_first_set(COMMIT), commit_time=_first_set(("CI_COMMIT_TIMESTAMP",)))
    return Provenance(versions, head.commit, head.commit_time, _first_set(BRANCH) or head.branch)


def _first_set(names: tuple[str, ...]) -> str | None:
    return next((os.environ[name] for name in names if os.environ.get(name)), None)


def _checked_out() -> Provenance | None:
    command = ["git", "log", "-1", "--no-show-signature", "--no-color", "--decorate=short", "--format=%H%n%cI%n%D"]
    try:
        output = subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=5)
    except OSError, subprocess.SubprocessError:
        return None
    commit, time, refs = output.decode(errors="replace").split("\n")[:3]
    branches = (ref.removeprefix("HEAD -> ") for ref in refs.split(", ") if ref.startswith("HEAD -> "))
    return Provenance(commit=commit, commit_time=time, branch=next(branches, None))
