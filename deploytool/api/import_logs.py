"""Make a result from logs of benchmark_model that were produced elsewhere."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from ai_edge_litert import schema_py_generated as schema

from deploytool.conversion.ready_made import variant_of
from deploytool.conversion.recipe import VARIANTS
from deploytool.errors import InputError
from deploytool.graph.file import load, op_name, tensor_name
from deploytool.measure.attribution import attribute, delegation
from deploytool.measure.rows import graph_cost
from deploytool.outputs import PathLike, output_dir, sha256
from deploytool.progress import say
from deploytool.reports.files import write_reports
from deploytool.results import store
from deploytool.results.format import DeviceInfo, ModelFile, Result, Run
from deploytool.results.provenance import provenance
from deploytool.runners.benchmark_model.failures import took_no_nodes, with_remedy
from deploytool.runners.benchmark_model.log import Log, read_logs
from deploytool.runners.benchmark_model.tables import read_profile
from deploytool.runners.runner import OpTime, Profile

LARGEST_LOG_BYTES = 512 * 2**20
_STREAMS = (".stdout", ".stderr")


def import_logs(
    logs: PathLike | Sequence[PathLike],
    *,
    model: PathLike | None = None,
    profile: PathLike | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Result:
    """Write result.json and the reports, with a cell for each run in the logs. Failed and cut runs are failed cells.

    A log does not say where it was made, so each stands for its own device unless `device` names one for all.
    """
    paths = [Path(log).expanduser() for log in (logs if isinstance(logs, list | tuple) else [logs])]  # type: ignore[arg-type]
    found = [(path, log) for path, text in _texts(paths).items() for log in _runs_in(path, text)]
    if not found:
        raise InputError("Name at least one log.")
    if profile and len(found) > 1:
        raise InputError(f"--profile belongs to one run, but the logs hold {len(found)}. Import that run by itself.")
    file = Path(model).expanduser() if model else None
    graph = load(file) if file else None
    names = Counter(path.name for path in dict(found))
    runs = []
    for path, log in found:
        label = path.name if names[path.name] == 1 else str(path)
        run = _cell(log, file.name if file else log.settings.get("graph") or path.name, device, label)
        if file and graph:
            _check_size(log, file, path)
            run.variant = variant_of(graph) if run.variant == "unknown" else run.variant
            run.size_bytes, run.file = file.stat().st_size, ModelFile(sha256(file))
        if run.status == "ok":
            _add_layers(run, log, Path(profile).expanduser() if profile else None, graph)
        runs.append(run)
    _number_repeats(runs)
    result = Result(command="import", provenance=provenance(), runs=runs)
    folder = output_dir(out, "import", protect=(store.FILE_NAME,), overwrite=overwrite)
    store.save(result, folder)
    write_reports(result, folder)
    say(f"Report: {folder / 'report.html'}")
    return result


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_LOG_BYTES:
            raise InputError(f"{path} is over {LARGEST_LOG_BYTES // 2**20} MB. Cut out the run that you want.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _decode(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), errors="replace")  # PowerShell's > writes UTF-16


def _texts(paths: list[Path]) -> dict[Path, str]:
    """NAME.stdout and NAME.stderr are one log."""
    texts: dict[Path, str] = {}
    for path in sorted(dict.fromkeys(paths), key=lambda path: path.suffix == _STREAMS[1]):
        key = path.with_suffix(_STREAMS[0]) if path.suffix == _STREAMS[1] else path
        key = key if key in texts else path
        texts[key] = texts.get(key, "") + _decode(_read(path))
    return texts


def _runs_in(path: Path, text: str) -> list[Log]:
    if not (logs := read_logs(text)):
        raise InputError(
            f"{path} holds no output of benchmark_model. Give what it printed; a .pb file goes after --profile."
        )
    return logs


def _cell(log: Log, model_file: str, device: str | None, label: str) -> Run:
    stem = PureWindowsPath(model_file).stem  # it splits at either slash
    name, _, variant = stem.rpartition(".")
    if not name or variant not in (*VARIANTS, "tuned"):
        name, variant = stem, "unknown"
    threads = log.settings.get("#threads used for cpu inference") or log.settings.get("num threads") or ""
    run = Run(
        model=name,
        variant=variant,
        status="failed",
        device=DeviceInfo(id=device or label, name=device or label, kind="unknown"),
        delegate=log.delegate,
        threads=int(threads) or None if threads.isdecimal() and len(threads) < 5 else None,
        runner="benchmark_model",
        notes=[f"Imported from {label}."] if device else [],
    )
    timing = log.timing()
    fell_back = run.delegate in log.declined and run.delegate != "cpu"
    if log.failure:
        run.error = f"The run failed: {with_remedy(log.cause)}"
    elif not timing and not (log.table and log.table.rows()):
        run.error = "The log ends before any measured figures. Import the whole log."
        run.error += f" {took_no_nodes(str(run.delegate))}" if fell_back else f" It says: {log.cause}" * bool(log.cause)
    elif fell_back:
        run.error = took_no_nodes(str(run.delegate))
    elif not timing:
        run.status = "ok"
        run.notes.append("The log holds a profile, but no time for the whole model.")
    else:
        run.status, run.latency_ms, run.runs, run.delegation = "ok", timing.latency_ms, timing.runs, timing.delegation
        run.startup_ms, run.peak_memory_bytes = timing.startup_ms, timing.peak_memory_bytes
        if timing is log.op_sums:
            run.notes.append("Best, mean and worst are sums over the profile's ops.")
        elif log.table or log.settings.get("enable op profiling") == "1":
            run.notes.append("The totals were measured with the profiler on, which slows a model.")
    if log.ignored_flags:
        run.notes.append(f"The program ignored these flags: {' '.join(log.ignored_flags)}")
    return run


def _check_size(log: Log, model: Path, path: Path) -> None:
    size_mb = model.stat().st_size / 1e6
    if log.model_mb and not math.isclose(log.model_mb, size_mb, rel_tol=2e-5):
        raise InputError(
            f"{path} is of a {log.model_mb:g} MB model, but {model} has {size_mb:g} MB. Give the file that was run."
        )


def _profile_rows(path: Path, run: Run) -> list[OpTime]:
    content = _read(path)
    try:
        rows, runs = read_profile(content)
    except ValueError as error:
        if tables := [log.table for log in read_logs(_decode(content)) if log.table and log.table.complete]:
            return tables[0].rows()
        raise InputError(f"{path} is not a profile of benchmark_model: {error}.") from error
    if run.runs and runs != run.runs:
        raise InputError(f"{path} covers {runs} runs and the log {run.runs}. Give the profile that this run wrote.")
    return rows


def _add_layers(run: Run, log: Log, profile_file: Path | None, model: schema.ModelT | None) -> None:
    if model:
        run.cost = graph_cost(model, ())
    if profile_file:
        rows = _profile_rows(profile_file, run)
    elif log.table:
        rows = log.table.rows()
        if log.table.includes_warmup:
            run.notes.append("The layers' times include the warm-up runs.")
        if not log.table.complete:
            run.notes.append("The profile is cut short, so layers are missing and its rows are not matched to a model.")
            model = None
    else:
        return
    if model:
        _place(rows, model)
    profile = Profile(rows, delegation=run.delegation)
    run.layers, run.layer_method = attribute(profile, model, ()), "profiler" if rows else None
    run.delegation = delegation(profile, model, run.delegate or "cpu")


def _place(rows: list[OpTime], model: schema.ModelT) -> None:
    """Check the built-in rows against the model. The oldest programs name a node only by its output."""
    graph = model.subgraphs[0]
    outputs = [", ".join(tensor_name(graph.tensors[tensor]) for tensor in op.outputs) for op in graph.operators]
    by_output = {name: node for node, name in enumerate(outputs)}
    for row in rows:
        if row.delegate_index is not None or not row.kind.isupper() or row.kind.startswith("LITERT"):
            continue
        if row.node is None:
            row.node = by_output.get(", ".join(row.tensors), len(outputs))
        if row.node >= len(outputs) or not row.kind.startswith(op_name(model, graph.operators[row.node])):
            raise InputError(
                f"The profile's {row.kind} op is not in --model at that place. Give the file that was run."
            )


def _number_repeats(runs: list[Run]) -> None:
    seen: Counter[object] = Counter()
    for run in runs:
        seen[cell := run.cell] += 1
        if seen[cell] > 1:
            run.variant += f" #{seen[cell]}"
