"""What the report tells users to ship and to change."""

import pytest
from msgspec.structs import replace

from deploytool.results.format import Accuracy, Block, BudgetCheck, Conditions, Delegation, Latency, LayerError, Result
from deploytool.results.merge import merge
from tests.reports.made import HOST, PIXEL, S6, bench, budgeted, compared, failed, layer, run, sustained, tuned


def test_a_faster_exact_enough_variant_is_chosen_with_its_reasons(shown):
    text = shown(Result(runs=[run(), run("int8", 4)]))
    assert (
        "Ship int8 At 4.00 ms it is 2.5x faster than float and 3.5x smaller, and differs from Keras by 2.00%." in text
    )


@pytest.mark.parametrize(
    ("fast", "reason"),
    [
        (run("fake-quant", 2), "only simulates int8"),
        (run("int8", 2, timing_only=True), "was quantised without calibration data"),
        (run("int8", 2, error=0.2), "differs from Keras by 20.0%"),
        (run("int8", 2, error=float("nan")), "was not checked against Keras"),
        (run("int8", 2, accuracy=None), "was not checked against Keras"),
        (run("int8", 2, delegate="gpu", device_error=0.3), "differs from Keras by 30.0%"),
        (run("int8", 2, accuracy=Accuracy(0.01, task=0.7, keras_task=0.9)), "scores 0.700 where Keras scores 0.900"),
        (
            run("int8", 2, accuracy=Accuracy(0.01, task=0.9, keras_task=0.9), delegate="gpu", device_error=0.3),
            "differs from Keras",
        ),
    ],
)
def test_speed_never_outweighs_an_unfit_file(shown, fast, reason):
    text = shown(Result(runs=[run(), fast]))
    assert "Ship float" in text
    assert f" is faster, but {reason}" in text


def test_a_task_score_or_a_budget_overrules_the_default_error_limit(shown):
    scored = run("int8", 2, accuracy=Accuracy(0.2, task=0.9, keras_task=0.9))
    assert "Ship int8" in shown(Result(runs=[run(), scored]))
    allowed = [BudgetCheck(1, "error", 0.3, 0.2, "pass")]
    assert "Ship int8" in shown(Result(runs=[run(), run("int8", 2, error=0.2)], budgets=allowed))


def test_nothing_is_recommended_when_nothing_is_fit(shown):
    text = shown(Result(runs=[failed("float"), run("fake-quant"), run("int8", timing_only=True)]))
    assert "Nothing to recommend" in text
    assert "Ship" not in text


def test_the_more_exact_variant_wins_a_tie(shown):
    assert "Ship float At 10.00 ms it is within 5% of int8" in shown(Result(runs=[run(), run("int8", 9.8)]))


def test_each_device_gets_its_own_choice_and_its_own_baseline(shown):
    text = shown(Result(runs=[run(), run("int8", 20), run(ms=4, device=PIXEL), run("int8", 1, PIXEL)]))
    old, new = text.split("net on Pixel 8", 1)
    assert ("2.00x" in old, "Ship float" in old, "0.25x" in new, "Ship int8" in new) == (True,) * 4


def test_the_ratio_is_to_float_with_the_same_settings(shown):
    text = shown(Result(runs=[run(), run(ms=4, threads=4), run("int8", 3, threads=4)]))
    assert "int8, 4 threads 2.70 3.00 4.50 0.75x" in text


@pytest.mark.parametrize(("device", "words"), [(HOST, "host, not a phone"), (replace(S6, emulator=True), "emulator")])
def test_only_a_phone_gets_advice_to_ship(written, shown, device, words):
    result = Result(runs=[run(device=device), run("int8", 4, device)])
    folder = written(result)
    for text in (shown(result), *((folder / name).read_text("utf-8") for name in ("report.html", "summary.md"))):
        assert words in text
        assert "Ship int8" not in text
    assert words in (folder / "junit.xml").read_text("utf-8")


def test_ops_outside_the_delegate_explain_a_slow_variant_once_for_all_devices(shown):
    text = shown(bench([HOST, S6, PIXEL]))
    assert text.count("int8 is 1.9x slower than float: 6 HARD_SWISH ops run outside XNNPACK") == 1
    assert "net on Galaxy S6; also on Test CPU (host, not a phone), Pixel 8. They take 6.00 ms, 71%" in text
    assert "Layers: block_0_swish" in text


def test_a_cheap_op_outside_the_delegate_is_not_blamed(shown):
    outside = Delegation("XNNPACK", 2, 1, 1, {"SOFTMAX": 1})
    slow = run("int8", 20, delegation=outside, layers=[layer("conv", 19.9), layer("soft", 0.1, "SOFTMAX", None)])
    text = shown(Result(runs=[run(layers=[layer("conv", 9.9), layer("soft", 0.1)]), slow]))
    assert "int8 is 2.0x slower than float" in text
    assert "conv (+10.00 ms)" in text
    assert "outside" not in text


def blocks(*means, **conditions):
    return [Block(10, Latency(mean=mean), Conditions(0, **conditions)) for mean in means]


@pytest.mark.parametrize(
    ("runs", "finding"),
    [
        (
            [run(layers=[layer(n, ms) for n, ms in zip("abcde", (1, 6, 1, 1, 1), strict=True)])],
            "b takes 60% of the time in float",
        ),
        ([run(), run(ms=30, delegate="gpu")], "float, GPU is 3.0x slower than on the CPU"),
        ([run(), run(ms=9.9, threads=4)], "float, 4 threads gains under 5% on 1 thread"),
        ([run(blocks=blocks(10, throttled=True)), run("int8", 20)], "The device was throttled, so measure again"),
        ([run(layers=[layer("a", 5)])], "add up to 50% of its total"),
        ([run(blocks=blocks(8, 10, 12))], "differ by 50%"),
        ([run("int8", delegate="gpu", device_error=0.2)], "less exact on the device"),
        (
            [run("int8", accuracy=Accuracy(0.2, layers=[LayerError(["a"], 0.01), LayerError(["b"], 0.3)]))],
            "b (30.0%), a",
        ),
    ],
)
def test_findings(shown, runs, finding):
    assert finding in shown(Result(runs=runs))


def test_a_healthy_result_has_no_findings(shown):
    rows = [layer(name, 2) for name in "abcde"]
    text = shown(Result(runs=[run(layers=rows, blocks=blocks(10, 10.1, 9.9, throttled=False)), run("int8", 5)]))
    assert not any(level in text for level in ("Fix:", "Check:", "Info:"))


def test_a_stall_is_not_taken_for_a_slow_layer(shown):
    rows = [layer(name, 1) for name in "abcde"]
    rows[1].mean_ms = 6
    assert "Info:" not in shown(Result(runs=[run(layers=rows)]))


def test_a_comparison_shows_its_verdict_interval_and_layers(shown):
    text = shown(compared())
    assert "REGRESSED: net float on Galaxy S6 +12.0% (98.33% interval +10.0% to +14.0%) over 10 pairs" in text
    assert "extra (new) — 1.000 +1.000 stem 2.000 2.200 +0.200" in text
    assert "Ship" not in text


def test_budgets(shown):
    text = shown(budgeted())
    assert "net float on Galaxy S6 latency_ms 10 8 exceeded" in text
    assert "memory_mb not measured 50 inconclusive" in text
    narrow = Result(runs=[run()], budgets=[BudgetCheck(0, "latency_ms", 10, 10.00002, "regressed")])
    assert "10.00002 10 exceeded" in shown(narrow)


def test_tuning_names_the_confirmed_winner_also_after_a_merge(shown):
    text = shown(merge([bench(), tuned(), tuned(None, PIXEL)]))
    assert (
        "Winner: int8 Chosen from 4 settings, within the error budget of 3.00%. Measured afresh, it takes 5.20" in text
    )
    assert "No winner" in text


def test_sustained_load(shown):
    text = shown(sustained())
    assert "10.00 15.00 +50.0% 30 to 46 °C 6.1 min" in text
    assert "float ends 1.5x slower under sustained load" in text
