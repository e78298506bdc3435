"""The public samples of one kind, with their right values, as test parameters."""

import json

import pytest

from tests.support import SAMPLES


def public_samples(*folders):
    index = SAMPLES / "public/index.json"
    entries = json.loads(index.read_text()) if index.exists() else []
    chosen = [entry for entry in entries if entry["file"].split("/")[0] in folders and entry["expected"]]
    cases = [pytest.param(index.parent / entry["file"], entry["expected"], id=entry["file"]) for entry in chosen]
    return pytest.mark.parametrize(("path", "expected"), cases)
