"""How a rule is applied, and what rules build their replacements from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deploytool.graph.ir import INT32, NONE, VALID, Graph, Node, Tensor, constant, options


class Editor:
    """What a rule sees of the graph, and the nodes that it adds in place of the one it was given."""

    def __init__(self, graph: Graph, spare: Collection[str]) -> None:
        self.graph, self.spare = graph, set(spare)
        self.readers, self.writers = graph.readers(), graph.writers()
        self.added: list[Node] = []
        self.layers: tuple[str, ...] = ()

    def may_edit(self, node: Node) -> bool:
        return self.spare.isdisjoint(node.layers) and all(t.static and t.size for t in node.inputs + node.outputs)

    def feeder(self, tensor: Tensor, *kinds: str) -> Node | None:
        """The node of one of these kinds that computes a tensor for one reader alone."""
        node = self.writers.get(tensor)
        alone = len(self.readers[tensor]) == 1 and tensor not in self.graph.outputs
        return node if node and alone and node.kind in kinds and self.may_edit(node) else None

    def add(self, kind: str, inputs: Sequence[Tensor], output: Tensor, settings: Any = None) -> Tensor:
        self.added.append(Node(kind, list(inputs), [output], settings, self.layers))
        return output

    def reshape(self, tensor: Tensor, output: Tensor | Sequence[int]) -> Tensor:
        if not isinstance(output, Tensor):
            if tuple(output) == tensor.shape:
                return tensor
            output = like(tensor, output)
        if tensor.data is not None and output.data is not None:
            return output
        return self.add("RESHAPE", [tensor, constant(output.shape, np.int32)], output)

    def slice(self, tensor: Tensor, start: Sequence[int], size: Sequence[int], output: Tensor | None = None) -> Tensor:
        return self.add(
            "SLICE", [tensor, constant(start, np.int32), constant(size, np.int32)], output or like(tensor, size)
        )

    def depthwise(
        self, tensor: Tensor, weights: np.ndarray, bias: Any, output: Tensor, activation: int | None = NONE, **more: Any
    ) -> None:
        """The weights are height x width x channels, or what broadcasts to those channels."""
        channels = output.shape[3]
        kernel = constant(np.broadcast_to(weights, (1, *weights.shape[:2], channels)))
        settings = {"padding": VALID, "strideH": 1, "strideW": 1, "depthMultiplier": channels // tensor.shape[3]} | more
        self.add(
            "DEPTHWISE_CONV_2D",
            [tensor, kernel, constant(np.broadcast_to(bias, channels))],
            output,
            options("DepthwiseConv2D", fusedActivationFunction=activation, **settings),
        )


def like(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """A new tensor for the same values in another shape."""
    data = None if tensor.data is None else tensor.data.reshape(shape)
    return replace(tensor, shape=tuple(map(int, shape)), signature=None, data=data)


def numbers(tensor: Tensor) -> list[int] | None:
    return tensor.data.ravel().tolist() if tensor.data is not None and tensor.type == INT32 else None


# A rule either adds nodes that compute the given node's outputs, or adds none and so leaves it alone.
Rule = Callable[[Editor, Node], None]


def apply(graph: Graph, rules: Sequence[Rule], spare: Collection[str] = ()) -> list[str]:
    """One pass for each rule. Nodes of the layers in `spare` are left as they are."""
    applied = []
    for rule in rules:
        editor, nodes, changed = Editor(graph, spare), [], False
        for node in graph.nodes:
            editor.added, editor.layers = [], node.layers
            if editor.may_edit(node):
                rule(editor, node)
            nodes += editor.added or [node]
            editor.writers.update({tensor: new for new in editor.added for tensor in new.outputs})
            changed = changed or bool(editor.added)
        if changed:
            graph.nodes = _needed(nodes, graph.outputs)
            applied.append(rule.__name__.replace("_", "-"))
    return applied


def _needed(nodes: list[Node], outputs: list[Tensor]) -> list[Node]:
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if not node.outputs or not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            kept.append(node)
    return kept[::-1]
