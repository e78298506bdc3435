import json
from pathlib import Path

import pytest

import deploytool
from tests.graphs import chain
from tests.support import cli

SUITE = """\
[aliases]
desk = "host"

[suites.nightly]
models = ["models/nét.tflite"]
devices = ["desk"]
threads = [1, 2]
runs = 4
"""


@pytest.fixture(autouse=True)
def model():
    Path("project/models").mkdir(parents=True)
    return chain(Path("project/models/nét.tflite"))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_suite_is_one_command_and_flags_win(encoding, newline):
    Path("project/deploytool.toml").write_text(SUITE, encoding=encoding, newline=newline)
    done = cli("bench", "--config", "project/deploytool.toml", "--suite", "nightly", "--runs", 2, "--json")
    cells = [(run["model"], run["threads"], run["runs"]) for run in json.loads(done.stdout)["runs"]]
    assert cells == [("nét", 1, 2), ("nét", 2, 2)]


@pytest.mark.parametrize(
    ("budget", "code"),
    [
        ("latency_ms = 60000\nsize_mb = 1\nmemory_mb = 1000", 0),
        ("latency_ms = 0.00001", 1),
        ("size_mb = 0.001", 1),
        ("memory_mb = 0.001", 1),
        ('device = "s6"\nlatency_ms = 0.00001', 0),
        ('variant = "int8"\nlatency_ms = 0.00001', 0),
        ("error = 0.1", 4),
        ("min_accuracy = 0.9", 4),
    ],
)
def test_budgets_gate_bench_and_an_unmeasured_figure_never_passes(model, budget, code):
    Path("deploytool.toml").write_text(f"[[budgets]]\n{budget}\n")
    assert deploytool.bench(model, devices="host", runs=1, layers="none").exit_code == code


def test_an_error_budget_fails_only_the_variants_over_it(net):
    Path("deploytool.toml").write_text("[[budgets]]\nerror = 0.0001\n")
    done = cli("bench", net[0], "--calibration", net[1], "--device", "host", "--runs", 1, "--json")
    assert [check["verdict"] for check in json.loads(done.stdout)["budgets"]] == ["pass", "regressed", "regressed"]
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"[[budgets]]\nlatancy_ms = 3", "latancy_ms.*latency_ms"),
        (b'[[budgets]]\nlatency_ms = "3 ms"', "latency_ms"),
        (b'[[budgets]]\nvariant = "in8"\nlatency_ms = 3', "in8"),
        (b'[[budgets]]\ndevice = "s6"', "no limit"),
        (b"[suite.nightly]", "suite.*suites"),
        (b"[suites.nightly]\nmodel = []", "model.*models"),
        (b"[aliases\n", "line 1"),
        ("# é".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_mistake_names_its_key(model, text, words):
    Path("deploytool.toml").write_bytes(text)
    with pytest.raises(deploytool.InputError, match=words):
        deploytool.bench(model, devices="host")
