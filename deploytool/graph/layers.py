"""Which Keras layers each op of a .tflite file computes.

The converter names an op's output after every TensorFlow op fused into it, as in "net/relu/Relu6;net/conv/convolution".
"""

import re
from collections.abc import Sequence

from ai_edge_litert import schema_py_generated as schema

from deploytool.graph.file import op_name, tensor_name

CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
# Equal constants are shared, so a constant's name may come from a layer far from the op that lists it.
_CONSTANT = re.compile(r"/(reduction_indices|shape|perm|axis|paddings|Const|x|y)[_\d]*$")
_REPEATED_CALL = re.compile(r"_\d+$")


def op_layers(model: schema.ModelT, keras_layers: Sequence[str]) -> list[list[str]]:
    """For each op of the main graph, its layers in model order: none if unknown. Without Keras, tensor names."""
    graph = model.subgraphs[0]
    if not keras_layers:
        return [[tensor_name(graph.tensors[t]) or f"tensor {t}" for t in op.outputs[:1]] for op in graph.operators]

    position = {name: index for index, name in enumerate(keras_layers)}
    paths = {"/".join(name.split("/")[:depth]) for name in position for depth in range(1, name.count("/") + 2)}
    of_tensor = {
        entry.tensorIndex: [entry.name.decode()]
        for signature in model.signatureDefs or []
        for entry in signature.inputs or []
        if signature.subgraphIndex == 0 and entry.name.decode() in position
    }
    layers = []
    for op in graph.operators:
        parts = [part for t in op.outputs for part in tensor_name(graph.tensors[t]).split(";")]
        found = {_layer(part, paths, position) for part in parts if not _CONSTANT.search(part)}
        names = sorted(filter(None, found), key=position.__getitem__)
        if not names and op_name(model, op) in CONVERSIONS:
            names = of_tensor.get(op.inputs[0], [])
        of_tensor.update(dict.fromkeys(op.outputs, names))
        layers.append(names)
    return layers


def scopes(tensor: str) -> list[str]:
    """The layers that a tensor's name suggests: "net/conv/BiasAdd;net/act/Relu" gives conv and act."""
    paths = [part.split("/") for part in tensor.split(";") if not _CONSTANT.search(part)]
    return ["/".join(path[1:-1]) for path in paths if len(path) > 2] or [tensor]


def _layer(part: str, paths: set[str], layers: dict[str, int]) -> str | None:
    """The innermost layer on a path such as "net/tower_1/fc/MatMul", where "tower_1" may be tower's second call."""
    components = part.split("/")[:-1]
    for start in (1, 0):
        path, found = "", None
        for component in components[start:]:
            options = [f"{path}{name}" for name in (component, _REPEATED_CALL.sub("", component))]
            if not (scope := next((option for option in options if option in paths), None)):
                break
            path, found = f"{scope}/", scope if scope in layers else found
        if found:
            return found
    return None
