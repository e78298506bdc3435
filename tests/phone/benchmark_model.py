"""A stand-in for benchmark_model. It really runs the model, on LiteRT, and answers as the real program does.

It runs inside a stand-in phone under `python -IS`. /system/behaviour.json (Phone.behave) may hold:

    program   "classic" (the default), "old" (text profile only, no input or output files) or "litert"
    gpu       "absent" (the default: it warns and runs on the CPU), "declines", or "opaque"; likewise nnapi
    wrong     delegates whose outputs are noise
    ignores   flags that it lists under --help and then does not consume
    crash     a signal that it dies of in the warm-up
    sleep_ms  compute once, then sleep this long per run, and report that plus a microsecond per kB of model
"""

import json
import os
import random
import sys
import time
from importlib import import_module

ROOT = os.path.abspath(f"{__file__}/../../..")  # noqa: PTH100 (pathlib would double the start-up time)
COMMON = "graph num_runs min_secs max_secs warmup_runs warmup_min_secs num_threads use_gpu"
OLD = f"{COMMON} use_nnapi use_xnnpack enable_op_profiling max_profiling_buffer_entries input_layer input_layer_shape"
FLAGS = {
    "old": OLD,
    "classic": f"{OLD} input_layer_value_files input_layer_value_range output_filepath signature_to_run_for"
    " op_profiling_output_mode op_profiling_output_file allow_dynamic_profiling_buffer_increase"
    " export_model_runtime_info model_runtime_info_output_file",
    "litert": f"{COMMON} use_profiler model_runtime_info_output_file signature_to_run_for",
}
OPAQUE = {"gpu": "TfLiteGpuDelegateV2", "nnapi": "TfLiteNnapiDelegate"}
XNNPACK = "TfLiteXNNPackDelegate"
GRAPH_WILL, EXECUTED = "the model graph will", "executed by the delegate."


def read(path):
    with open(path, "rb") as file:  # noqa: PTH123
        return file.read()


def write(path, content):
    """Like the real program, it does not notice a full disk."""
    try:
        with open(path, "wb") as file:  # noqa: PTH123
            file.write(content)
    except OSError:
        pass


def info(text):
    print(f"INFO: {text}", flush=True)


def fail(text):
    sys.exit(f"ERROR: {text}\nERROR: Benchmarking failed.")


def statistics(us):
    if not us:
        return "count=0"
    if min(us) == max(us):
        return f"count={len(us)} curr={us[-1]}" + "(all same)" * (len(us) > 1)
    mean = sum(us) / len(us)
    spread = (sum((each - mean) ** 2 for each in us) / len(us)) ** 0.5
    return f"count={len(us)} first={us[0]} curr={us[-1]} min={min(us)} max={max(us)} avg={mean:g} std={spread:.0f}"


def parse_flags(behaviour):
    program = behaviour.get("program", "classic")
    known = FLAGS[program].split()
    if "--help" in sys.argv:
        if program == "litert":
            sys.exit("No flags matched.\n\nTry --helpfull.")
        fail("usage: benchmark_model <flags>\nFlags:\n" + "".join(f"\t--{name}=\tstring\n" for name in known))
    given = dict(argument.removeprefix("--").split("=", 1) for argument in sys.argv[1:])
    flags = {name: value for name, value in given.items() if name in known and name not in behaviour.get("ignores", ())}
    if ignored := [f"--{name}={value}" for name, value in given.items() if name not in flags]:
        print("WARN: Unconsumed cmdline flags:", *ignored)
    return program, flags


def choose_delegate(behaviour, flags):
    for name in OPAQUE:
        if flags.get(f"use_{name}") == "true":
            state = behaviour.get(name, "absent")
            if state == "opaque":
                return name
            if state == "absent":
                print(f"WARN: {name.upper()} acceleration is unsupported on this platform.")
            else:
                info(f"Though {name.upper()} delegate is explicitly applied, {GRAPH_WILL} not be {EXECUTED}")
    return "cpu"


def repeat(run, count, least_s):
    info(
        f"Running benchmark for at least {count} iterations and at least {least_s:g} seconds"
        " but terminate if exceeding 150 seconds."
    )
    us, end = [], time.monotonic() + least_s
    while len(us) < count or time.monotonic() < end:
        us.append(run())
    info(statistics(us) + "\n")
    return us


def main(site_packages):
    behaviour = json.loads(read(os.environ.get("BEHAVIOUR", "/system/behaviour.json")))
    info("STARTING!")
    program, flags = parse_flags(behaviour)
    if program != "litert":
        info(f"Graph: [{flags['graph']}]")
        info(f"#threads used for CPU inference: [{flags.get('num_threads', -1)}]")
    delegate = choose_delegate(behaviour, flags)
    profiling = "true" in (flags.get("enable_op_profiling"), flags.get("use_profiler"))

    sys.path += [f"{ROOT}/deploytool/runners", site_packages, ROOT]
    worker = import_module("host_worker")
    memory, start = worker._peak_memory(), time.perf_counter()
    try:
        library = worker.Library(f"{site_packages}/ai_edge_litert/libLiteRt.so")
        job = {"file": flags["graph"], "threads": max(1, int(flags.get("num_threads", 1)))}
        session = worker.Session(library, library.get("CreateEnvironment", 0, None), job, profiling)
        files = flags.get("input_layer_value_files")
        session.feed([item.rpartition(":")[2] for item in files.split(",")] if files else [])
        session.run()
    except SystemExit:
        fail("Failed to allocate tensors!")
    startup_us = round((time.perf_counter() - start) * 1e6)
    size = os.stat(flags["graph"]).st_size  # noqa: PTH116
    if program != "litert" and delegate != "cpu":
        info(f"Explicitly applied {delegate.upper()} delegate, and {GRAPH_WILL} be completely {EXECUTED}")
    info(f"The input model file size (MB): {size / 1e6:g}")
    info(f"Initialized session in {startup_us / 1e3:g}ms.")
    if "crash" in behaviour:
        os.kill(os.getpid(), behaviour["crash"])

    def run():
        if "sleep_ms" not in behaviour:
            return round(session.run() * 1e3)
        time.sleep(behaviour["sleep_ms"] / 1e3)
        return round(behaviour["sleep_ms"] * 1e3) + size // 1000

    warmup = repeat(run, int(flags.get("warmup_runs", 1)), 0)  # no phone's clock is to be woken here
    runs = repeat(run, int(flags.get("num_runs", 50)), float(flags.get("min_secs", 1)))
    mean, footprint_mb = sum(runs) / len(runs), (worker._peak_memory() - memory) / 2**20
    if program == "litert":
        info(f"[benchmark_litert_model.h:100] Inference (avg):      {mean / 1e3:.2f} ms ({len(runs)} runs)")
        info(f"[benchmark_litert_model.h:128] Overall footprint:    {footprint_mb:.2f} MB")
    else:
        first = f"First inference: {warmup[0]}, Warmup (avg): {sum(warmup) / len(warmup):g}"
        info(f"Inference timings in us: Init: {startup_us}, {first}, Inference (avg): {mean:g}")
        info(f"Memory footprint delta from the start of the tool (MB): init={footprint_mb:g} overall={footprint_mb:g}")
    if path := flags.get("output_filepath"):
        outputs = session.read()
        if delegate in behaviour.get("wrong", ()):
            outputs = bytes(random.Random(0).choices(b"\x3e\x40\xbf", k=len(outputs)))
        write(path, outputs)
    if profiling or "model_runtime_info_output_file" in flags:
        count = len(runs) + len(warmup) * (program == "litert")
        events = session.profile(count) if profiling and delegate == "cpu" else []
        sys.modules["numpy"] = type(sys)("numpy")  # unused, and slower to import than all the rest
        import_module("profile_output").report(program, flags, OPAQUE.get(delegate, XNNPACK), events, runs, profiling)
