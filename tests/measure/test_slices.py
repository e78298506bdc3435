import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import deploytool
from deploytool.graph.file import dump, load
from deploytool.graph.slices import Cutter, edge_bytes, slice_nodes
from deploytool.measure.slicing import slice_layers
from deploytool.results.format import Latency
from deploytool.runners.runner import Job, Settings, Timing
from tests.graphs import chain, random_graph
from tests.support import ROOT


def run_slices_in_order(model, layers, inputs):
    """Feed each slice the tensors that earlier ones made, and return the model's outputs."""
    graph, cutter = model.subgraphs[0], Cutter(model)
    values = dict(zip(graph.inputs, inputs, strict=True))
    for nodes in sorted(slice_nodes(model, layers), key=max):
        operators = [graph.operators[node] for node in nodes]
        others = [op for op in graph.operators if op not in operators]
        made = [t for op in operators for t in op.outputs]
        reads = dict.fromkeys(t for op in operators for t in op.inputs if t in values and t not in made)
        writes = [t for t in made if t in graph.outputs or any(t in op.inputs for op in others)]
        values.update(zip(writes, run(dump(cutter.cut(nodes)), [values[t] for t in reads]), strict=True))
    return [values[t] for t in graph.outputs]


def run(content, inputs):
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def assert_slices_compute_the_model(file, layers):
    model = load(file)
    graph = model.subgraphs[0]
    inputs = [np.random.default_rng(0).random(graph.tensors[t].shape, np.float32) for t in graph.inputs]
    for sliced, whole in zip(run_slices_in_order(model, layers, inputs), run(file.read_bytes(), inputs), strict=True):
        np.testing.assert_allclose(sliced, whole, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_slices_of_a_random_graph_compute_what_it_does(seed, tmp_path):
    builder, outputs = random_graph(seed)
    assert_slices_compute_the_model(builder.save(tmp_path / "net.tflite", *outputs), builder.layers)


@pytest.mark.parametrize("name", ["swish_se_float", "swish_se_int8", "two_io_float"])
def test_slices_of_the_stock_converters_files_compute_what_they_do(name):
    assert_slices_compute_the_model(ROOT / "tests/phone/models" / f"{name}.tflite", [])


@pytest.mark.parametrize("method", ["profiler", "slices"])
@pytest.mark.parametrize("slow", [0, 3, 5])
def test_a_planted_slow_layer_is_found(method, slow, tmp_path):
    (run,) = deploytool.bench(chain(tmp_path / "net.tflite", 6, 32, slow), devices="host", layers=method, runs=9).runs
    assert run.layer_method == method
    assert max(run.layers, key=lambda row: row.best_ms) is run.layers[slow]


def test_an_accelerators_cost_per_call_and_per_byte_is_taken_off_and_equal_layers_are_timed_once(tmp_path):
    file, launches = chain(tmp_path / "net.tflite", 6, slow=2), []

    def accelerator(jobs):
        launches.append(len(jobs))
        models = [load(job.file) for job in jobs]
        work = [sum(len(b.data) for b in m.buffers if b.data is not None) / 1e3 for m in models]
        times = [
            5 + edge_bytes(m) / 1e4 + len(m.subgraphs[0].operators) / 10 + w for m, w in zip(models, work, strict=True)
        ]
        return [Timing(1, Latency(ms, ms, ms)) for ms in times]

    rows = slice_layers(accelerator, Job(file, Settings("gpu")), load(file), [f"conv{n}" for n in range(6)])
    usual, slow = (0.1 + 4 * (8 * kernel**2 * 8 + 8) / 1e3 for kernel in (3, 15))
    assert [row.mean_ms for row in rows] == pytest.approx([usual, usual, slow, usual, usual, usual], abs=0.02)
    assert launches == [4 + 3]  # the call's cost; then the first layer, the slow one, and one for all the rest
