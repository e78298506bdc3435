"""Turn a float graph whose tensors have ranges into an int8 one."""

from dataclasses import dataclass, replace

import numpy as np

from deploytool.graph.ir import FLOAT, INT8, INT32, UINT8, Graph, Node, Tensor
from deploytool.graph.precision import FIXED, SAME_SCALE, WEIGHTED, bias_of, floats, span

SMALLEST_SCALE = 1e-15  # the product of two must still be a normal float32
_MAX_GAIN = 128  # XNNPACK refuses an op whose input step is 256 output steps or more
_MAX_LOSS = 512  # and a sum with an input step below 1/1024 of the output's
_MAX_WIDENING = 2  # sharing a scale may cost a tensor's other readers one bit


def grid(low: float, high: float) -> tuple[float, int]:
    """The scale and zero point that cover a range."""
    scale = max((high - low) / 255, SMALLEST_SCALE)
    return scale, int(np.clip(round(-128 - low / scale), -128, 127))


def on_grid(like: Tensor, scale: float, zero: int) -> Tensor:
    """An int8 tensor for the same values."""
    tensor = Tensor(like.shape, INT8, scale=np.array([scale], np.float32), zero=zero, signature=like.signature)
    if like.data is not None:
        tensor.data = np.asarray(np.clip(np.rint(like.data / scale) + zero, -128, 127), np.int8)
    return tensor


def round_weights(weights: Tensor, axis: int | None, least: np.ndarray | float = SMALLEST_SCALE) -> Tensor:
    """Symmetric int8, with a scale for each slice along `axis`, or one in all."""
    others = tuple(other for other in range(len(weights.shape)) if other != axis)
    largest = np.maximum(weights.data.max(others, keepdims=True), -weights.data.min(others, keepdims=True))
    scale = np.maximum(largest.ravel() / 127, least if axis is not None else np.max(least)).astype(np.float32)
    steps = weights.data / scale.reshape(largest.shape)
    return Tensor(weights.shape, INT8, np.rint(steps, out=steps).astype(np.int8), scale, axis=axis or 0)


@dataclass(eq=False)
class _Group:
    """Tensors that share a scale."""

    low: float
    high: float
    widest: float = np.inf  # how far the range may be widened
    fixed: tuple[float, int] | None = None
    merged: _Group | None = None

    def root(self) -> _Group:
        group = self
        while group.merged:
            group = group.merged
        return group

    def grid(self) -> tuple[float, int]:
        return self.fixed or grid(self.low, self.high)

    def coarsen(self, scale: float) -> None:
        """Make the step at least `scale`."""
        if self.high - self.low < 255 * scale:
            self.high = self.low + 255 * scale


class _Quantizer:
    def __init__(self, graph: Graph, chosen: set[Node], io_type: int) -> None:
        self.graph, self.chosen, self.io_type = graph, chosen, io_type
        self.readers, self.writers = graph.readers(), graph.writers()
        self.input_layers = {t: (name,) for t, name in zip(graph.inputs, graph.input_names, strict=False)}
        self.groups: dict[Tensor, _Group] = {}
        self.nodes: list[Node] = []
        self.forms: dict[Tensor, list[Tensor]] = {}  # each float tensor's forms so far, the computed one first
        self.twins: dict[Tensor, Tensor] = {}

    def group(self, tensor: Tensor) -> _Group:
        if tensor not in self.groups:
            low, high = span(tensor) or (0.0, 0.0)
            self.groups[tensor] = _Group(low, high, fixed=grid(low, high) if tensor.learned else None)
        return self.groups[tensor].root()

    def plan(self, node: Node) -> None:
        sources = floats(node.inputs)
        for tensor in sources:
            if len(self.readers[tensor]) > 1 or tensor in self.graph.outputs:
                group = self.group(tensor)
                low, high = span(tensor) or (0.0, 0.0)
                group.widest = min(group.widest, (high - low) * _MAX_WIDENING)
        if node.kind == "BATCH_MATMUL" and not (second := self.group(node.inputs[1])).fixed:
            second.fixed = max(-second.low, second.high, SMALLEST_SCALE) / 127, 0  # XNNPACK needs this zero point
        if node.kind in FIXED:
            self.group(node.output).fixed = FIXED[node.kind]
        elif node.kind in SAME_SCALE:
            shared = self.join([self.group(tensor) for tensor in sources])
            self.groups.update(dict.fromkeys(floats(node.outputs), shared))
        else:
            steps = [
                self.group(tensor).grid()[0] for tensor in sources if node.kind not in WEIGHTED or tensor.data is None
            ]
            if node.kind in WEIGHTED:
                steps = [steps[0] * float(max(node.inputs[1].data.max(), -node.inputs[1].data.min())) / 127]
            product = node.kind in ("MUL", "BATCH_MATMUL")
            self.group(node.output).coarsen((float(np.prod(steps)) if product else max(steps)) / _MAX_GAIN)
            if node.kind in ("ADD", "SUB"):
                for tensor in sources:
                    if len(self.readers[tensor]) == 1 and self.writers.get(tensor, node).kind not in SAME_SCALE:
                        self.group(tensor).coarsen(self.group(node.output).grid()[0] / _MAX_LOSS)

    @staticmethod
    def join(groups: list[_Group]) -> _Group:
        """One scale for all, so that nothing is converted on the way in. Those that it would hurt keep their own."""
        if len({group.fixed or group for group in groups}) == 1:
            return groups[0]
        shared = _Group(min(group.low for group in groups), max(group.high for group in groups))
        for group in groups:
            if not group.fixed and shared.high - shared.low <= group.widest:
                group.merged, shared.widest = shared, min(shared.widest, group.widest)
        return shared

    def form(self, tensor: Tensor, wanted: tuple[float, int] | None, layers: tuple[str, ...]) -> Tensor:
        """The tensor on a grid, or in float, converted once however many nodes ask."""
        if tensor.data is not None:
            return on_grid(tensor, *wanted) if wanted else tensor
        forms = self.forms.setdefault(tensor, [tensor])
        for form in forms:
            has = None if form.scale is None else (form.scale[0], form.zero)
            if has == (wanted and (np.float32(wanted[0]), wanted[1])) and form.type != UINT8:
                return form
        form = self.twin(tensor, wanted) if wanted else tensor
        layers = self.input_layers.get(tensor, layers)
        self.nodes.append(Node("QUANTIZE" if wanted else "DEQUANTIZE", [forms[0]], [form], layers=layers))
        forms.append(form)
        return form

    def twin(self, tensor: Tensor, wanted: tuple[float, int]) -> Tensor:
        rounded = on_grid(tensor, *wanted)
        self.twins[rounded] = tensor
        return rounded

    def emit(self, node: Node) -> None:
        if node not in self.chosen:
            inputs = [self.form(t, None, node.layers) if t.type == FLOAT else t for t in node.inputs]
            self.nodes.append(replace(node, inputs=inputs))
            return
        inputs = list(node.inputs)
        for slot, tensor in enumerate(inputs):
            if tensor.type == FLOAT and not (node.kind in WEIGHTED and (slot == 1 or tensor in bias_of(node))):
                wanted = self.group(node.output if node.kind in SAME_SCALE else tensor).grid()
                inputs[slot] = self.form(tensor, wanted, node.layers)
        if node.kind in WEIGHTED:
            self.round_parameters(node, inputs)
        outputs = [self.twin(tensor, self.group(tensor).grid()) for tensor in node.outputs]
        self.forms.update({tensor: [rounded] for tensor, rounded in zip(node.outputs, outputs, strict=True)})
        self.nodes.append(replace(node, inputs=inputs, outputs=outputs))

    @staticmethod
    def round_parameters(node: Node, inputs: list[Tensor]) -> None:
        step = float(inputs[2 if node.kind == "TRANSPOSE_CONV" else 0].scale[0])
        axis = WEIGHTED[node.kind]
        bias = next((tensor.data.astype(np.float64) for tensor in bias_of(node)), np.zeros(node.inputs[1].shape[axis]))
        # A channel with next to no weights still needs its bias to fit the accumulator, and a gain that kernels accept.
        largest = float(max(node.inputs[1].data.max(), -node.inputs[1].data.min()))
        least = np.maximum(np.abs(bias) / step / 2**30, max(largest / 127 / 2**12, SMALLEST_SCALE))
        # Runtimes before 2.17 cannot run FULLY_CONNECTED with a scale for each channel.
        inputs[1] = round_weights(node.inputs[1], None if node.kind == "FULLY_CONNECTED" else axis, least)
        scale = (inputs[1].scale * np.float64(step)).astype(np.float32)
        rounded = Tensor(bias.shape, INT32, np.rint(bias / scale).astype(np.int32), scale)
        if bias_of(node) or node.kind != "TRANSPOSE_CONV":
            inputs[-1] = rounded

    def edge(self, tensor: Tensor) -> Tensor:
        """An input or output in the requested 8-bit type."""
        scale, zero = self.group(tensor).grid()
        if self.io_type == INT8:
            return self.twin(tensor, (scale, zero))
        return replace(on_grid(tensor, scale, zero + 128), type=UINT8)

    def result(self, tensor: Tensor) -> Tensor:
        if tensor.type != FLOAT or tensor.data is not None:
            return tensor
        layers = self.writers[tensor].layers if tensor in self.writers else ()
        form = self.form(tensor, None if self.io_type == FLOAT else self.group(tensor).grid(), layers)
        if self.io_type == UINT8:
            self.nodes.append(Node("QUANTIZE", [form], [self.edge(tensor)], layers=layers))
            return self.nodes[-1].output
        return form

    def run(self) -> Graph:
        for node in self.graph.nodes:
            if node.kind == "DEQUANTIZE":  # of bytes, which this grid holds exactly
                self.groups[node.output] = _Group(0, 255, fixed=(1, -128))
            elif node in self.chosen:
                self.plan(node)
        inputs = [t if t.type != FLOAT or self.io_type == FLOAT else self.edge(t) for t in self.graph.inputs]
        self.forms.update({tensor: [edge] for tensor, edge in zip(self.graph.inputs, inputs, strict=True)})
        for node in self.graph.nodes:
            self.emit(node)
        outputs = [self.result(tensor) for tensor in self.graph.outputs]
        return replace(self.graph, nodes=self.nodes, inputs=inputs, outputs=outputs)


def quantize(graph: Graph, chosen: set[Node], io_type: int = FLOAT) -> tuple[Graph, dict[Tensor, Tensor]]:
    """Compute the chosen nodes in int8. Also return the float tensor that each int8 activation stands for."""
    quantizer = _Quantizer(graph, chosen, io_type)
    return quantizer.run(), quantizer.twins


def float_layers(graph: Graph) -> list[str]:
    """The layers that a quantised graph still computes in float."""
    nodes = (n for n in graph.nodes if n.kind not in ("QUANTIZE", "DEQUANTIZE") and floats(n.inputs + n.outputs))
    return list(dict.fromkeys(layer for node in nodes for layer in node.layers))
