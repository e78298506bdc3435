"""Helpers that all tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT.parent / "shared" / "samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample files are not beside the checkout")


def cli(*args, timeout=600, **kwargs):
    """Run the command as a user would. A traceback is a failure whatever the test expects."""
    done = subprocess.run(
        [sys.executable, "-m", "deploytool", *map(str, args)], capture_output=True, text=True, timeout=timeout, **kwargs
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def require(present, what):
    """Skip on a user's machine that lacks something; in CI, fail."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
