"""A float graph that rounds weights and activations as an int8 graph does."""

from dataclasses import replace

from deploytool.graph.ir import FLOAT, INT8, Graph, Node, Tensor, constant
from deploytool.graph.precision import SAME_SCALE

_INTERPOLATING = {"AVERAGE_POOL_2D", "RESIZE_BILINEAR"}


def fake_quantize(rounded: Graph) -> Graph:
    """Each op runs in float, then a QUANTIZE and DEQUANTIZE pair rounds its result, which delegates can run."""
    stand_ins: dict[Tensor, Tensor] = {}
    nodes: list[Node] = []

    def fresh(tensor: Tensor) -> Tensor:
        return Tensor(tensor.shape, FLOAT, signature=tensor.signature)

    def stand_in(tensor: Tensor) -> Tensor:
        is_parameter = tensor.data is not None and tensor.scale is not None
        return constant(tensor.real()) if is_parameter else stand_ins.get(tensor, tensor)

    def round_like(value: Tensor, tensor: Tensor, layers: tuple[str, ...]) -> None:
        stand_ins[tensor] = fresh(tensor)
        nodes.append(Node("QUANTIZE", [value], [tensor], layers=layers))
        nodes.append(Node("DEQUANTIZE", [tensor], [stand_ins[tensor]], layers=layers))

    for node in rounded.nodes:
        inputs = [stand_in(tensor) for tensor in node.inputs]
        if node.kind == "DEQUANTIZE" and node.inputs[0] in stand_ins:
            stand_ins[node.output] = inputs[0]
        elif node.kind == "QUANTIZE":
            round_like(inputs[0], node.output, node.layers)
        elif node.outputs and node.output.type == INT8 and node.output.scale is not None:
            outputs = [fresh(tensor) for tensor in node.outputs]
            nodes.append(replace(node, inputs=inputs, outputs=outputs))
            for value, tensor in zip(outputs, node.outputs, strict=True):
                if node.kind in SAME_SCALE and node.kind not in _INTERPOLATING:
                    stand_ins[tensor] = value
                else:
                    round_like(value, tensor, node.layers)
        else:
            nodes.append(replace(node, inputs=inputs))
    return replace(rounded, nodes=nodes, outputs=[stand_in(tensor) for tensor in rounded.outputs])
