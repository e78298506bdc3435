"""Run TensorFlow's converter on a frozen graph, and name its ops after Keras's layers."""

import re
from collections.abc import Sequence
from types import SimpleNamespace

import tensorflow as tf
from tensorflow.lite.python import convert

from deploytool.conversion.tracing.frozen import Frozen, node_of
from deploytool.errors import InputError
from deploytool.graph import ir, versions


def run_converter(frozen: Frozen, outputs: Sequence[str]) -> bytes:
    """Call the converter's core. TFLiteConverter would first save and reload the model, which takes five times as long."""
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
            enable_tflite_resource_variables=True,
            canonicalizing_inf_as_min_max_float=True,
        )
    )


def to_tflite(frozen: Frozen) -> bytes:
    graph = ir.read(run_converter(frozen, frozen.wiring.outputs))
    _name_layers(graph, frozen)
    _refuse_foreign_ops(graph)
    interface = frozen.wiring.interface
    graph.input_names, graph.output_names = [port.name for port in interface.inputs], interface.outputs
    return ir.write(graph, keep_ranges=True)


def _name_layers(graph: ir.Graph, frozen: Frozen) -> None:
    """An op computes all the nodes from the one it is named after back to those that other ops are named after.

    The converter's own list of fused nodes is not used: it leaves some out, and adds those of shared constants.
    """
    heads = {node: _head(node, frozen) for node in graph.nodes}
    taken = set(heads.values())
    rank = {layer: index for index, layer in enumerate(frozen.wiring.interface.layers)}
    for node, head in heads.items():
        fused = [head] if head else []
        for name in fused:
            fused += [s for s in frozen.sources(name) if s in frozen.live and s not in taken and s not in fused]
        layers = {frozen.layer(name) for name in fused if frozen.nodes[name].op not in ("Identity", "Placeholder")}
        node.layers = tuple(sorted(filter(None, layers), key=rank.__getitem__))
        _note_learned_range(node, head, frozen)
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
    for tensor, name in zip(graph.inputs, frozen.wiring.inputs, strict=True):
        _learned(tensor, node_of(name), frozen)


def _head(node: ir.Node, frozen: Frozen) -> str | None:
    """The converter makes a repeated name unique by appending digits."""
    for tensor in node.outputs:
        for name in map(node_of, tensor.name.split(";")):
            while name not in frozen.nodes and re.search(r"\d$", name):
                name = name[:-1]
            if name in frozen.live:
                return name
    return None


def _note_learned_range(node: ir.Node, head: str | None, frozen: Frozen) -> None:
    if head and frozen.wiring.learned and len(node.outputs) == 1 and node.output.name.split(";")[0] in frozen.nodes:
        while frozen.nodes[head].op == "Identity":
            head = frozen.sources(head)[0]
        _learned(node.output, head, frozen)


def _learned(tensor: ir.Tensor, name: str, frozen: Frozen) -> None:
    """Training marks a range with an Identity node after the node that computes the tensor."""
    copies = [name]
    for copy in copies:
        copies += [reader for reader in frozen.readers[copy] if frozen.nodes[reader].op == "Identity"]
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
