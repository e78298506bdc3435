"""Run TensorFlow's converter on a frozen graph, and name its ops after Keras's layers."""

import re
from collections.abc import Sequence
from types import SimpleNamespace

import tensorflow as tf
from tensorflow.lite.python import convert

from deploytool.conversion.ready_made import refuse_oversized
from deploytool.conversion.tracing.frozen import Frozen, node_of
from deploytool.errors import InputError
from deploytool.graph import file, ir, versions


def run_converter(frozen: Frozen, outputs: Sequence[str]) -> bytes:
    """Call the converter's core. TFLiteConverter would first save and reload the model, which takes far longer."""
    inputs = [
        SimpleNamespace(name=name, dtype=tf.as_dtype(port.dtype), shape=tf.TensorShape(port.shape))
        for name, port in zip(frozen.wiring.inputs, frozen.wiring.interface.inputs, strict=True)
    ]
    return bytes(
        convert.convert_graphdef(
            frozen.graph,
            inputs,
            [SimpleNamespace(name=name) for name in outputs],
            allow_custom_ops=True,  # so that the file says where they are
            default_to_single_batch_in_tensor_list_ops=True,  # a SavedModel's loops were traced with an open batch
            enable_tflite_resource_variables=True,
            canonicalizing_inf_as_min_max_float=True,
        )
    )


def to_tflite(frozen: Frozen) -> bytes:
    model = file.load(run_converter(frozen, frozen.wiring.outputs))
    refuse_oversized(model, "The model")
    graph = ir.read(model)
    _name_layers(graph, frozen)
    _name_the_rest(graph)
    _refuse_foreign_ops(graph)
    interface = frozen.wiring.interface
    graph.input_names, graph.output_names = [port.name for port in interface.inputs], interface.outputs
    return ir.write(graph, keep_ranges=True)


def _name_layers(graph: ir.Graph, frozen: Frozen) -> None:
    """An op computes the nodes from the one that it is named after back to those that other ops are named after.

    The converter's list of fused nodes is not enough: outputs lose it, and it may name the nodes of shared constants.
    """
    listed = {node: _listed(node, frozen) for node in graph.nodes}
    heads = {names[0] for names in listed.values() if names}
    present = {frozen.layer(name) for names in listed.values() for name in names if frozen.computes(name)}
    rank = {layer: index for index, layer in enumerate(frozen.wiring.interface.layers)}
    results = {node_of(name): tensor for name, tensor in zip(frozen.wiring.inputs, graph.inputs, strict=True)}
    for node, names in listed.items():
        fused = names[:1]
        for name in fused:
            fused += [s for s in frozen.sources(name) if s in frozen.live and s not in heads and s not in fused]
        fused = [name for name in fused if frozen.computes(name)]
        # A node that came to nothing, such as the addition of a zero bias, does not tie its layer to the next op.
        renamed = fused[:1] if names and not frozen.computes(names[0]) else []
        layers = {frozen.layer(n) for n in fused if n in names or n in renamed or frozen.layer(n) not in present}
        node.layers = tuple(sorted(filter(None, layers), key=rank.__getitem__))
        if fused and len(node.outputs) == 1:
            results[fused[0]] = node.output
    for name, tensor in results.items():
        _take_learned_range(tensor, name, frozen)


def _name_the_rest(graph: ir.Graph) -> None:
    readers, writers = graph.readers(), graph.writers()
    for node in reversed(graph.nodes):  # helpers that the converter added serve the op that follows
        following = (reader.layers[:1] for tensor in node.outputs for reader in readers[tensor] if reader.layers)
        node.layers = node.layers or next(following, ())
    for node in graph.nodes:
        node.layers = node.layers or next((writers[t].layers[-1:] for t in node.inputs if t in writers), ())
    parts = [graph, *graph.bodies]
    for part in parts:
        for node in part.nodes:
            for field in ("cond", "body", "then", "else"):
                if number := getattr(node.options, f"{field}SubgraphIndex", None):
                    for inner in parts[number].nodes:
                        inner.layers = node.layers


def _listed(node: ir.Node, frozen: Frozen) -> list[str]:
    """The nodes in the names of an op's outputs. The converter makes a repeated name unique by appending digits."""
    found = []
    for name in (node_of(part) for tensor in node.outputs for part in tensor.name.split(";")):
        while name not in frozen.nodes and re.search(r"\d$", name):
            name = name[:-1]
        if name in frozen.live:
            found.append(name)
    return found


def _take_learned_range(tensor: ir.Tensor, name: str, frozen: Frozen) -> None:
    """Training marks a range with an Identity node after the node that computes the tensor."""
    copies = [name]
    for copy in copies:
        copies += [r for r in frozen.readers[copy] if not frozen.computes(r) and frozen.sources(r)[0] == copy]
        tensor.range = tensor.range or frozen.wiring.learned.get(copy)


def _refuse_foreign_ops(graph: ir.Graph) -> None:
    found: dict[str, dict[str, None]] = {}
    for part in (graph, *graph.bodies):
        for node in part.nodes:
            if node.kind not in versions.RELEASES:
                found.setdefault(node.layers[-1] if node.layers else "unknown", {})[node.kind] = None
    if found:
        listed = "; ".join(f"layer {layer!r} needs {', '.join(kinds)}" for layer, kinds in list(found.items())[:5])
        raise InputError(
            f"The model uses ops that TFLite does not have built in: {listed}. Phones would need Flex or custom ops. "
            "Express that step with other ops, or move it out of the model."
        )
