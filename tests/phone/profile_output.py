"""The stand-in benchmark_model's profiles, as text tables and protocol buffers."""

from types import SimpleNamespace

from ai_edge_litert.model_runtime_info_pb2 import ModelRuntimeDetails
from ai_edge_litert.profiling_info_pb2 import BenchmarkProfilingData
from ai_edge_litert.schema_py_generated import Model
from benchmark_model import XNNPACK, info, read, statistics, write

from deploytool.graph.partitions import execution_plan


def report(program, flags, delegate, events, runs, profiling):
    stored = Model.GetRootAs(read(flags["graph"])).Subgraphs(0)
    graph = _edges(stored)
    graph.operators = [_edges(stored.Operators(node)) for node in range(stored.OperatorsLength())]
    model = SimpleNamespace(subgraphs=[graph])
    events = [event for event in events if event["kind"] != XNNPACK]
    if path := flags.get("model_runtime_info_output_file"):
        plan = execution_plan(model, {event["index"] for event in events if event["builtin"]})
        write(path, _runtime_info(plan, len(graph.operators), delegate))
    if not profiling:
        return

    def node_name(index, tensors):
        names = (
            "Builtin" if program == "litert" else ", ".join((stored.Tensors(t).Name() or b"").decode() for t in tensors)
        )
        return f"[{names}]:{index}"

    rows = {}  # events of equal type and name share a row, whatever their partition
    for event in events:
        kind, index = event["kind"], event["index"]
        if event["builtin"]:
            key = kind, node_name(index, graph.operators[index].outputs)
        else:
            key = (
                (f"Delegate/{kind}", f"[Delegate]:{index}")
                if program == "litert"
                else (kind, f"Delegate/{kind}:{index}")
            )
        rows.setdefault(key, []).extend(event["us"])
    if not events:
        rows[delegate, node_name(len(graph.operators), graph.outputs)] = runs
    totals = [sum(run) for run in zip(*(event["us"] for event in events), strict=True)] or runs
    if flags.get("op_profiling_output_mode") == "proto":
        write(flags["op_profiling_output_file"], _profile(rows, len(totals)))
    else:
        _print_table(rows, totals, program)


def _edges(holder):
    inputs, outputs = (
        map(holder.Inputs, range(holder.InputsLength())),
        map(holder.Outputs, range(holder.OutputsLength())),
    )
    return SimpleNamespace(inputs=list(inputs), outputs=list(outputs))


def _runtime_info(plan, nodes, delegate):
    details = ModelRuntimeDetails()
    graph = details.subgraphs.add()
    for step in plan:
        if isinstance(step, list):
            node = graph.nodes.add(id=nodes + len(graph.nodes), name=delegate)
            node.delegate_node_details.delegate_name = delegate
            node.delegate_node_details.tflite_node_ids_replaced.extend(step)
        graph.execution_plan.append(node.id if isinstance(step, list) else step)
    return details.SerializeToString()


def _profile(rows, runs):
    data = BenchmarkProfilingData()
    graph = data.runtime_profile.subgraph_profiles.add(subgraph_name="main", subgraph_index=0)
    for order, ((kind, name), us) in enumerate(rows.items()):
        times = {"min": min(us), "max": max(us), "sum": sum(us), "count": len(us), "avg": sum(us) // len(us)}
        graph.per_op_profiles.add(
            node_type=kind, name=name, run_order=order, times_called=len(us) // runs, inference_microseconds=times
        )
    return data.SerializeToString()


def _print_table(rows, totals, program):
    new = program == "litert"
    if not new:
        info("Operator-wise Profiling Info for Regular Benchmark Runs:")
    print("=" * 30, "Run Order", "=" * 30)
    print("\t[node type]" + "\t[start]" * new + "\t[first]\t[avg ms]\t[%]\t[cdf%]\t[mem KB]\t[times called]\t[Name]")
    so_far, whole = 0, max(sum(totals), 1)
    for (kind, name), us in rows.items():
        so_far += sum(us)
        times = [0] * new + [us[0] / 1e3, sum(us) / len(us) / 1e3]
        shares = [f"{100 * part / whole:.3f}%" for part in (sum(us), so_far)]
        calls = len(us) if new else len(us) // len(totals)
        print("", kind, *(f"{time:.3f}" for time in times), *shares, "0.000", calls, name, sep="\t")
    print("\n" + "=" * 30, "Top by Computation Time", "=" * 30)
    print("Timings (microseconds):", f"count={len(rows)} curr={sum(totals)}" if new else statistics(totals))
