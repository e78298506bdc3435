"""Made-up results with known answers."""

import random

import msgspec

from deploytool.results.format import (
    Accuracy,
    Block,
    BudgetCheck,
    Comparison,
    Conditions,
    Delegation,
    DeviceInfo,
    GraphCost,
    Latency,
    Layer,
    LayerChange,
    LayerError,
    ModelFile,
    Provenance,
    Result,
    Run,
    Tuning,
)
from deploytool.results.history import Point
from deploytool.results.merge import merge

HOST = DeviceInfo("host", "Test CPU", "host", os="Linux")
S6 = DeviceInfo("0123abcd", "Galaxy S6", "android", "SM-G920F", "Android 7.0", "NRD90M", 24, "arm64-v8a", "Exynos 7420")
PIXEL = DeviceInfo("4567ef", "Pixel 8", "android", os="Android 15")
SIZES = {"float": 10_200_000, "fake-quant": 10_300_000, "int8": 2_900_000, "fp16": 5_100_000, "dynamic": 2_800_000}


def layer(names, ms, op="CONV_2D", delegate="XNNPACK", **more):
    return Layer(names.split("+") if names else [], ms * 0.9, ms, ms * 1.5, [op], delegate, **more)


def run(variant="float", ms=10.0, device=S6, error=None, model="net", timing_only=False, **more):
    error = (1e-7 if variant == "float" else 0.02) if error is None else error
    fields = {
        "status": "ok",
        "latency_ms": Latency(ms * 0.9, ms, ms * 1.5),
        "size_bytes": SIZES.get(variant),
        "accuracy": None if timing_only else Accuracy(error=error, samples=8, held_out=True),
        "file": ModelFile(variant.encode().hex().ljust(64, "0"), timing_only=timing_only),
    }
    return Run(model=model, variant=variant, device=device, **fields | more)


def failed(variant="int8", message="The phone was unplugged.", device=S6):
    return Run(model="net", variant=variant, status="failed", error=message, device=device)


def profiled(variant, device=S6, count=24, pace=1.0):
    """In int8, every fourth layer is a HARD_SWISH that leaves the delegate and costs 1 ms."""
    rng, rows = random.Random(count), []
    for n in range(count):
        name, ms = f"block_{n // 4}_{('expand', 'swish', 'depthwise', 'project')[n % 4]}", rng.uniform(0.05, 0.4) * pace
        costs = {
            "macs": int(ms / pace * 4e6),
            "weight_bytes": 900 * n,
            "activation_bytes": 50_000,
            "live_bytes": 9_000 * n,
        }
        if n % 4 == 1:
            outside = variant == "int8"
            rows.append(layer(name, 1.0 if outside else ms / 4, "HARD_SWISH", None if outside else "XNNPACK", **costs))
        else:
            rows.append(layer(f"{name}+{name}_bn", ms, "DEPTHWISE_CONV_2D" if n % 4 == 2 else "CONV_2D", **costs))
    total, outside = sum(row.mean_ms for row in rows), sum(row.delegate is None for row in rows)
    samples = [total * rng.lognormvariate(0, 0.03) for _ in range(50)]
    made = run(
        variant,
        total,
        device,
        layers=rows,
        layer_method="profiler",
        latency_ms=Latency(min(samples), total, max(samples)),
        samples_ms=samples,
        runs=50,
        startup_ms=12.5,
        peak_memory_bytes=31_000_000,
        delegation=Delegation(
            "XNNPACK", count, count - outside, outside + 1, {"HARD_SWISH": outside} if outside else {}
        ),
        cost=GraphCost(count, sum(row.macs for row in rows), 2_000_000, rows[-1].live_bytes, rows[-1].names),
        blocks=[Block(10, Latency(total, total, total), Conditions(0, 31, 0, False, 80, [2100])) for _ in range(5)],
        runner="benchmark_model",
        runner_version="2.4",
    )
    if variant == "int8":
        made.accuracy.layers = [LayerError(row.names, rng.uniform(0.002, 0.02)) for row in rows]
    return made


def bench(devices=(S6,), count=24):
    paces = {"float": 1.0, "fake-quant": 1.25, "int8": 0.6}
    runs = [profiled(variant, device, count, pace) for device in devices for variant, pace in paces.items()]
    return Result(runs=runs, provenance=Provenance({"deploytool": "0.1.0"}, "c0ffee" * 6 + "1234", branch="main"))


def compared(verdict="regressed", device=S6):
    change = {"regressed": 12.0, "pass": 0.5, "inconclusive": 5.5}[verdict]
    comparison = Comparison(
        base=0,
        candidate=1,
        verdict=verdict,
        reason=f"The reason for {verdict}.",
        threshold_percent=5,
        change_percent=change,
        low_percent=change - 2,
        high_percent=change + 2,
        confidence=0.9833,
        pairs=10,
        layers=[LayerChange(["stem"], 2.0, 2.2), LayerChange(["extra"], None, 1.0)],
    )
    runs = [
        run(device=device, layers=[layer("stem", 2)]),
        run(ms=10 + change / 10, device=device, layers=[layer("stem", 2.2)]),
    ]
    return Result(command="compare", runs=runs, comparisons=[comparison])


def budgeted():
    checks = [
        BudgetCheck(0, "latency_ms", 8, 10, "regressed"),
        BudgetCheck(1, "latency_ms", 8, 5, "pass"),
        BudgetCheck(1, "memory_mb", 50, None, "inconclusive"),
    ]
    return Result(runs=[run(), run("int8", 5)], budgets=checks)


def tuned(winner=4, device=S6):
    mixed = ModelFile("a" * 64, "/home/someone/net.tuned.tflite", rewrites=["hard-swish"], float_layers=["stem"])
    runs = [run(device=device), run("int8", 4, device, 0.08), run("int8", 5, device, 0.02, file=mixed)]
    runs += [failed("fp16", "The GPU took no nodes.", device), run("tuned", 5.2, device, 0.02, file=mixed)]
    return Result(command="tune", runs=runs, tuning=Tuning(0.03, winner))


def sustained():
    """Ten minutes: 10 ms until the phone throttles at minute 6, then 15 ms."""

    def reading(step):
        return Conditions(1e9 + 15 * step, 30 + 0.4 * step, throttled=step > 24)

    blocks = [Block(50, Latency(mean=15 if n >= 24 else 10), reading(n), reading(n + 1)) for n in range(40)]
    return Result(sustained=True, runs=[run(ms=12, blocks=blocks)])


def points(times):
    """A trend in which each commit has a model file of its own."""
    return [
        Point(f"commit{n}", "2026-01-01", ms, None, None, f"file{n}", "runner 1", "OS 1") for n, ms in enumerate(times)
    ]


HOSTILE = (
    """=1+1 </noscript></script><img src=x onerror="alert(1)"> '"""
    "|*a* _b_ `c` ~~d~~ [e](http://f) &lt; @everyone #1 {{x}}"
)


def hostile(count=24):
    """Every piece of text that a user, a file or a phone supplies is HOSTILE."""
    result = merge([bench([S6, PIXEL], count), compared(), budgeted(), tuned(), sustained(), Result(runs=[failed()])])
    kept = {"status", "kind", "match", "layer_method", "verdict"}

    def spoil(value, key=None):
        if isinstance(value, dict):
            maps = key in ("outside", "versions")
            return {HOSTILE if maps else name: spoil(inner, name) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [spoil(inner, key) for inner in value]
        if key in ("id", "variant"):
            return HOSTILE + value
        return HOSTILE if isinstance(value, str) and key not in kept else value

    return msgspec.convert(spoil(msgspec.to_builtins(result)), Result)
