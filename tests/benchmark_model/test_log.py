"""The parsers, on real output."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deploytool.runners.benchmark_model.flags import supported_flags
from deploytool.runners.benchmark_model.log import read_logs
from deploytool.runners.benchmark_model.tables import read_partitions, read_profile
from tests.phone.samples import public_samples
from tests.support import SAMPLES, needs_samples

RECORDED = SAMPLES / "recorded"
CASES = sorted(path.stem for path in RECORDED.glob("models/*.tflite"))
LOG = """\
INFO: STARTING!
INFO: Graph: [/data/local/tmp/net.int8.tflite]
INFO: #threads used for CPU inference: [2]
INFO: Use gpu: [1]
Replacing 3 out of 4 node(s) with delegate (TfLiteGpuDelegateV2) node, yielding 2 partitions for subgraph 0.
Explicitly applied GPU delegate, and the model graph will be partially executed by the delegate \
w/ 1 delegate kernels.
INFO: Initialized session in 12.5ms.
INFO: count=1 curr=90000 p5=90000 median=90000 p95=90000

INFO: count=50 first=2100 curr=2000 min=1900 max=2.5e+06 avg=51960.5 std=31

INFO: Inference timings in us: Init: 12500, First inference: 90000, Warmup (avg): 90000, Inference (avg): 51960.5
INFO: Memory footprint delta from the start of the tool (MB): init=1 overall=8.5
INFO: Operator-wise Profiling Info for Regular Benchmark Runs:
============================== Run Order ==============================
\t[node type]\t[first]\t[avg ms]\t[%]\t[cdf%]\t[mem KB]\t[times called]\t[Name]
\tTfLiteGpuDelegateV2\t1.5\t39.000\t75.000%\t75.000%\t0.000\t1\t[a, b]:4
\tSOFTMAX\t0.5\t13.000\t25.000%\t100.000%\t0.000\t1\t[c:0]:3
"""


def recorded(run):
    return "".join((RECORDED / f"{run}.{stream}").read_text() for stream in ("stdout", "stderr"))


@public_samples("benchmark_model", "linker")
def test_public_logs(path, expected):
    (log,) = read_logs(path.read_text())
    timing = log.timing()
    assert bool(log.failure) == (expected["status"] == "failed")
    assert log.ignored_flags == expected.get("unconsumed_flags", [])
    if not expected.get("count"):
        assert timing is None
    else:
        latency = timing.latency_ms
        assert timing.runs == expected["count"]
        assert [latency.best, latency.mean, latency.worst] == pytest.approx(
            [expected[key] / 1e3 for key in ("min_us", "avg_us", "max_us")]
        )
        assert timing.startup_ms == expected["init_ms"]
        megabytes = expected["overall_footprint_mb"]
        assert timing.peak_memory_bytes == (megabytes and round(megabytes * 2**20))
    rows = log.table.rows() if log.table else []
    assert len(rows) == expected.get("op_rows", 0)
    if rows:
        assert rows[0].kind == expected["first_op"]["type"]
        assert rows[0].mean_ms == pytest.approx(expected["first_op"]["avg_ms"], abs=0.0011)


@needs_samples
@pytest.mark.parametrize("case", CASES)
def test_every_form_of_a_profile_gives_the_same_rows(case):
    def shape(rows):
        return [(row.kind, row.node, row.delegate_index, row.calls) for row in rows]

    rows, runs = read_profile((RECORDED / case / "proto.profile.pb").read_bytes())
    assert runs == 20
    assert all(row.best_ms <= row.mean_ms <= row.worst_ms if row.calls == 1 else row.best_ms is None for row in rows)
    for text in (recorded(f"{case}/text"), (RECORDED / case / "csv.profile.csv").read_text()):
        (log,) = read_logs(text)
        assert log.table.complete
        assert shape(log.table.rows()) == shape(rows)
        assert [row.tensors for row in log.table.rows()] == [row.tensors for row in rows]
        assert sum(row.mean_ms for row in log.table.rows()) == pytest.approx(log.op_sums.latency_ms.mean, rel=1e-3)

    (log,) = read_logs(recorded(f"litert_{case}/profiler"))
    assert shape(log.table.rows()) == shape(rows)
    assert sum(row.mean_ms for row in log.table.rows()) <= log.timing().latency_ms.worst
    assert log.timing().runs == 20

    partitions = read_partitions((RECORDED / case / "proto.runtime_info.pb").read_bytes())
    (log,) = read_logs(recorded(f"{case}/proto_xnntrue"))
    assert log.timing().delegation.partitions == len(partitions)


@needs_samples
def test_every_recorded_run_reads_as_it_ended():
    for argv in RECORDED.glob("*/*.argv"):
        run = argv.relative_to(RECORDED).with_suffix("")
        if "--help" not in json.loads(argv.read_text()):
            (log,) = read_logs(recorded(run))
            assert bool(log.timing()) == (argv.with_suffix(".exit").read_text().strip() == "0"), run
            assert log.failure or log.timing().runs == 20


@needs_samples
def test_the_two_programs_are_told_apart():
    assert "op_profiling_output_mode" in supported_flags(recorded("misc/help"))
    assert "use_profiler" in supported_flags(recorded("litert_misc/help"))
    assert not supported_flags("usage: ls\n\t--graph=\n")


@pytest.mark.parametrize(
    "dress",
    [
        "{}\r\n",
        "{}\r\r\n",
        "\x1b[32m{}\x1b[0m\n",
        "05-31 10:31:13.022 21767 21767 I tflite  : {}\n",
        "05-31 10:31:13.022  1767  1767 I tflite  : {}\n05-31 10:31:13.023   900   901 E Wifi: failed at 5%, count=0\n",
        "05-31 10:31:13.022 I/tflite  (21767): {}\n",
        "I/tflite  (21767): {}\n",
        "2024-05-31 10:31:13.022 21767-21767/org.example I/tflite: {}\n",
        "2024-05-31 10:31:13.022 21767-21767 tflite                  org.example                          I  {}\n",
        "2024-05-31T10:31:13.0221234Z {}\n",
        "2024-05-31T10:31:13.0221234Z 05-31 10:31:13.022 21767 21767 I tflite  : {}\n",
        "[10:31:13] {}\n",
        "    {}  \n",
    ],
)
def test_prefixes_and_colours_change_nothing(dress):
    assert read_logs("".join(map(dress.format, LOG.splitlines()))) == read_logs(LOG)


def test_a_log_copied_from_a_web_page():
    assert read_logs(LOG.replace(" ", "\xa0")) == read_logs(LOG)


def test_what_a_log_says():
    (log,) = read_logs(LOG)
    timing = log.timing()
    assert (timing.runs, timing.latency_ms.worst, timing.startup_ms, log.delegate) == (50, 2500, 12.5, "gpu")
    assert (timing.delegation.delegated_nodes, timing.delegation.nodes, timing.delegation.partitions) == (3, 4, 1)
    assert [(row.node, row.tensors) for row in log.table.rows()] == [(4, ["a", "b"]), (3, ["c:0"])]


def test_a_log_cut_anywhere_gives_the_right_time_or_none():
    for text in [*(LOG[:end] for end in range(len(LOG))), *(LOG[start:] for start in range(len(LOG)))]:
        for log in read_logs(text):
            assert not log.timing() or log.timing().latency_ms.mean == pytest.approx(51.9605), text


def test_runs_in_one_log_stay_apart():
    warmup_only = LOG[: LOG.index("INFO: count=50")]
    logs = read_logs(warmup_only + warmup_only.replace("INFO: STARTING!\n", "") + LOG + "Segmentation fault\n" + LOG)
    assert [(bool(log.timing()), bool(log.failure)) for log in logs] == [(0, 0), (0, 0), (0, 1), (1, 0)]


def test_xnnpack_operators_listed_apart_take_their_partitions_place():
    inner = "\tDelegateOpInvoke\t1\t39\t100%\t100%\t0\t1\tDelegate/Convolution (NHWC, F32) IGEMM:0\n"
    heading = "".join(LOG.splitlines(keepends=True)[-4:-2])
    (log,) = read_logs(
        LOG.replace("\tTfLiteGpuDelegateV2", "\tTfLiteXNNPackDelegate")
        + "==== Top ====\nDelegate internal:\n"
        + heading
        + inner
    )
    assert [row.kind for row in log.table.rows()] == ["Convolution (NHWC, F32) IGEMM", "SOFTMAX"]


WORDS = re.findall(r"\s|[\d.]+|[^\s\d.]+", LOG)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.dictionaries(st.integers(0, len(WORDS) - 1), st.sampled_from([*WORDS, "", "0", "-nan", "9" * 400, "²"])))
def test_damage_never_breaks_the_parser(changes):
    for log in read_logs("".join(changes.get(index, word) for index, word in enumerate(WORDS))):
        assert not log.timing() or 0 <= log.timing().latency_ms.mean < float("inf")
        assert all(row.mean_ms >= 0 and row.calls >= 1 for row in (log.table.rows() if log.table else ()))


@needs_samples
def test_a_cut_protocol_buffer_is_refused():
    content = (RECORDED / "swish_se_int8/proto.profile.pb").read_bytes()
    for end in range(0, len(content), 7):
        with pytest.raises(ValueError, match=r"cut short|no timed ops"):
            read_profile(content[:end])
