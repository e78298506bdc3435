"""A model as one TensorFlow graph with its weights inside, and the way from its nodes back to Keras's layers."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import tensorflow as tf

from deploytool.conversion.model_files import FROZEN_GRAPH
from deploytool.conversion.recipe import Interface

_SCOPE = re.compile(r"(?:^|/)keras_layer(\d+)(?:_\d+)?/")
_CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?|Func")
_IDLE_OPS = ("Identity", "IdentityN", "StopGradient", "Placeholder")
_SHAPE_OPS = ("Shape", "ShapeN", "Size", "Rank")


def scope_for(layer: int) -> str:
    """Layer names may be anything, and TensorFlow alters repeated ones, so scopes carry a layer's number."""
    return f"keras_layer{layer}"


def scopes_of(node: str) -> list[str]:
    return [part for part in node.split("/")[:-1] if not _CALL.fullmatch(part)]


def node_of(tensor: str) -> str:
    return tensor.partition(":")[0]


class Wiring(msgspec.Struct):
    interface: Interface
    inputs: list[str]  # tensors of the graph
    outputs: list[str]
    learned: dict[str, tuple[float, float]] = {}  # node -> the range that training chose for its input
    depth: int | None = None  # for a graph that came without Keras: which of a node's scopes is its layer


@dataclass
class Frozen:
    graph: Any  # GraphDef
    wiring: Wiring

    def save(self, folder: Path) -> None:
        (folder / FROZEN_GRAPH).write_bytes(self.graph.SerializeToString(deterministic=True))
        (folder / "wiring.json").write_bytes(msgspec.json.encode(self.wiring))

    @classmethod
    def load(cls, folder: Path) -> Frozen:
        graph = tf.compat.v1.GraphDef.FromString((folder / FROZEN_GRAPH).read_bytes())
        return cls(graph, msgspec.json.decode((folder / "wiring.json").read_bytes(), type=Wiring))

    def clipped(self) -> Frozen:
        """With activations held to their learned ranges, which a quantisation-aware model may have come to rely on."""
        graph = copy.deepcopy(self.graph)
        for node in [node for node in graph.node if node.name in self.wiring.learned]:
            node.op = "ClipByValue"
            for end, value in zip(("low", "high"), self.wiring.learned[node.name], strict=True):
                limit = graph.node.add(name=f"{node.name}/{end}", op="Const")
                limit.attr["dtype"].CopyFrom(node.attr["T"])
                limit.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, node.attr["T"].type))
                node.input.insert(1 if end == "low" else 2, limit.name)
        return Frozen(graph, self.wiring)

    @cached_property
    def nodes(self) -> dict[str, Any]:
        return {node.name: node for node in self.graph.node}

    def sources(self, name: str) -> list[str]:
        return [node_of(tensor) for tensor in self.nodes[name].input if not tensor.startswith("^")]

    @cached_property
    def readers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in self.nodes}
        for name in self.nodes:
            for source in self.sources(name):
                found[source].append(name)
        return found

    @cached_property
    def live(self) -> set[str]:
        """The nodes whose values depend on the inputs' values."""
        found: set[str] = set()
        waiting = [node_of(tensor) for tensor in self.wiring.inputs]
        while waiting:
            name = waiting.pop()
            if name not in found and self.nodes[name].op not in _SHAPE_OPS:
                found.add(name)
                waiting += self.readers[name]
        return found

    def layer(self, name: str) -> str | None:
        if self.wiring.depth is not None:
            scopes = scopes_of(name)
            return scopes[min(self.wiring.depth, len(scopes) - 1)] if scopes else name.rpartition("/")[2]
        numbers = _SCOPE.findall(name.replace("/", "//"))
        return self.wiring.interface.layers[int(numbers[-1])] if numbers else None

    def computes(self, name: str) -> bool:
        return name in self.live and self.nodes[name].op not in _IDLE_OPS

    def computing(self) -> Iterator[tuple[str, str]]:
        """Each live node that does something, with its layer."""
        for name in self.nodes:
            if self.computes(name) and (layer := self.layer(name)):
                yield name, layer

    def last_nodes(self) -> dict[str, str]:
        """Each layer's last node, in the order in which the layers finish."""
        rank = {layer: index for index, layer in enumerate(self.wiring.interface.layers)}
        found = {layer: name for name, layer in self.computing()}
        return dict(sorted(found.items(), key=lambda item: rank[item[0]]))
