"""Each rewrite, on seeded random graphs: it applies, the outputs stay the same, and XNNPACK takes every op."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from deploytool.graph import ir, observe, rewrites
from deploytool.graph.fake_quant import fake_quantize
from deploytool.graph.ir import NONE, RELU, RELU6, SAME, VALID, Graph, Node, Tensor, constant, options
from deploytool.graph.precision import int8_nodes
from deploytool.graph.quantize import quantize
from deploytool.graph.rewrites.editor import apply

seeds = pytest.mark.parametrize("seed", range(12))


class Builder:
    """A graph with random sizes and weights. `x` is its input."""

    def __init__(self, seed, shape=None, type=ir.FLOAT, gain=1.0):
        self.random, self.nodes, self.gain = np.random.default_rng(seed), [], gain
        self.x = Tensor(shape or (1, self.number(9, 16), self.number(9, 16), self.number(2, 9)), type)

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def weights(self, *shape):
        return constant(self.random.normal(size=shape))

    def op(self, kind, inputs, shape=None, settings=None):
        self.nodes.append(Node(kind, inputs, [Tensor(tuple(shape or inputs[0].shape))], settings, (kind.lower(),)))
        return self.nodes[-1].output

    @staticmethod
    def slide(x, window, strides, padding, dilations=(1, 1)):
        reach = [1 if padding == SAME else (size - 1) * gap + 1 for size, gap in zip(window, dilations, strict=True)]
        return [(side - far) // step + 1 for side, far, step in zip(x.shape[1:3], reach, strides, strict=True)]

    def conv(
        self, x, filters, window=(1, 1), strides=(1, 1), padding=SAME, activation=NONE, per_group=None, gaps=(1, 1)
    ):
        """Depthwise where `filters` is None."""
        settings = {"padding": padding, "strideH": strides[0], "strideW": strides[1]}
        settings |= {"fusedActivationFunction": activation, "dilationHFactor": gaps[0], "dilationWFactor": gaps[1]}
        shape = (1, *self.slide(x, window, strides, padding, gaps), filters or x.shape[3])
        bias = constant(self.random.normal(size=shape[3]) * self.gain)
        if filters is None:
            inputs = [x, self.weights(1, *window, shape[3]), bias]
            return self.op(
                "DEPTHWISE_CONV_2D", inputs, shape, options("DepthwiseConv2D", depthMultiplier=1, **settings)
            )
        inputs = [x, self.weights(filters, *window, per_group or x.shape[3]), bias]
        return self.op("CONV_2D", inputs, shape, options("Conv2D", **settings))

    def pool(self, kind, x, window, strides, padding):
        settings = options("Pool2D", padding=padding, strideH=strides[0], strideW=strides[1])
        settings.filterHeight, settings.filterWidth = window
        return self.op(kind, [x], (1, *self.slide(x, window, strides, padding), x.shape[3]), settings)

    def graph(self, *outputs):
        return Graph(self.nodes, [self.x], list(outputs))

    def samples(self):
        if self.x.type == ir.UINT8:
            return [[self.random.integers(0, 256, self.x.shape, np.uint8)] for _ in range(3)]
        return [[(self.random.normal(size=self.x.shape) * self.gain).astype(np.float32)] for _ in range(3)]


def indices(*values):
    return constant(values, np.int32)


def groups_as_depthwise(b):
    filters, strides = b.x.shape[3] * b.number(1, 2), (b.number(1, 2), b.number(1, 2))
    return [b.conv(b.x, filters, (b.number(1, 5), 3), strides, b.pick(SAME, VALID), b.pick(NONE, RELU), per_group=1)]


def split_wide_depthwise(b):
    window, strides = b.pick((7, 7), (9, 9), (6, 5), (8, 4), (1, 31), (27, 1)), (b.number(1, 2),) * 2
    gaps = (b.number(1, 2), b.number(1, 2)) if strides == (1, 1) else (1, 1)
    padding = b.pick(SAME, VALID) if max(window) < 10 and gaps == (1, 1) else SAME
    return [b.conv(b.x, None, window, strides, padding, b.pick(NONE, RELU6), gaps=gaps)]


def constant_along_rows(b):
    b.x.shape, kind = (*b.x.shape[:3], b.number(2, 4)), b.pick("Add", "Sub", "Mul")
    values = b.weights(*b.pick(b.x.shape[3:], (1, 1, 1, b.x.shape[3])))
    return [b.op(kind.upper(), [b.x, values], None, options(kind, fusedActivationFunction=b.pick(NONE, RELU)))]


def unit_clamp_as_relus(b):
    return [b.op("RELU_0_TO_1", [b.x])]


def subsampling_as_depthwise(b):
    kind = b.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
    return [b.pool(kind, b.x, (1, 1), (b.number(2, 3), b.number(1, 3)), b.pick(SAME, VALID))]


def stride_earlier(b):
    inner = b.conv(b.x, b.pick(4, None), (b.number(1, 4), b.number(1, 4)), activation=RELU)
    shortcut = b.pick(lambda: b.x, lambda: b.conv(b.x, b.x.shape[3]))()
    total = b.op("ADD", [shortcut, b.conv(inner, b.x.shape[3])], None, options("Add", fusedActivationFunction=RELU))
    return [b.conv(total, 5, strides=(2, 2), padding=b.pick(SAME, VALID)) for _ in range(b.number(1, 2))]


def pointwise_before_average(b):
    pooled = b.pool("AVERAGE_POOL_2D", b.x, (b.number(2, 4), 3), (1, 1), SAME)
    return [b.conv(pooled, b.x.shape[3] // 2, activation=b.pick(NONE, RELU))]


def tile_as_concatenation(b):
    copies = [1, b.number(1, 3), b.number(2, 6), b.number(1, 2)]
    return [b.op("TILE", [b.x, indices(*copies)], (np.array(b.x.shape) * copies).tolist())]


def nearest_as_concatenation(b):
    size = (b.x.shape[1] * b.pick(1, 2, 4), b.x.shape[2] * b.pick(2, 4, 8))
    settings = options("ResizeNearestNeighbor", halfPixelCenters=b.pick(True, False))
    return [b.op("RESIZE_NEAREST_NEIGHBOR", [b.x, indices(*size)], (1, *size, b.x.shape[3]), settings)]


def pack_as_concatenation(b):
    parts, axis = [b.conv(b.x, 3) for _ in range(b.number(2, 9))], b.number(-5, 4)
    shape = np.stack([np.empty(part.shape) for part in parts], axis).shape
    return [b.op("PACK", parts, shape, options("Pack", valuesCount=len(parts), axis=axis))]


def narrow_concatenation(b):
    parts = [b.conv(b.x, b.number(1, 3)) for _ in range(b.number(6, 20))]
    shape = (*b.x.shape[:3], sum(part.shape[3] for part in parts))
    return [b.op("CONCATENATION", parts, shape, options("Concatenation", axis=b.pick(3, -1)))]


def cuts_as_slices(b):
    shape, kind = b.x.shape, b.pick("UNPACK", "SPLIT", "SPLIT_V", "STRIDED_SLICE")
    if kind == "STRIDED_SLICE":
        row = b.number(-9, 8)
        settings = options("StridedSlice", beginMask=9, endMask=9, shrinkAxisMask=2)
        inputs = [b.x, indices(0, row, 2, 0), indices(0, row + 1, -1, 0), indices(1, 1, 1, 1)]
        return [b.op(kind, inputs, (1, shape[2] - 3, shape[3]), settings)]
    if kind == "UNPACK":
        inputs, shapes, settings = [b.x], [(1, *shape[2:])] * shape[1], options("Unpack", num=shape[1], axis=-3)
    elif kind == "SPLIT":
        inputs, shapes = [constant(1, np.int32), b.x], [(1, 1, *shape[2:])] * shape[1]
        settings = options("Split", numSplits=shape[1])
    else:
        inputs, settings = [b.x, indices(2, -1), constant(1, np.int32)], options("SplitV", numSplits=2)
        shapes = [(1, 2, *shape[2:]), (1, shape[1] - 2, *shape[2:])]
    b.nodes.append(Node(kind, inputs, [Tensor(each) for each in shapes], settings))
    return b.nodes[-1].outputs


def plain_reshape(b):
    squeezed = b.op("SQUEEZE", [b.x], b.x.shape[1:], options("Squeeze", squeezeDims=[0]))
    return [b.op("EXPAND_DIMS", [squeezed, constant(3, np.int32)], (*squeezed.shape, 1))]


def cast_as_dequantize(b):
    b.x.type = ir.UINT8
    return [b.conv(b.op("CAST", [b.x]), 3)]


def move_bytes(b):
    b.x.type, b.x.scale = ir.UINT8, np.ones(1, np.float32)
    pixels, (_, height, width, channels) = b.op("DEQUANTIZE", [b.x]), b.x.shape
    padded = b.op("PAD", [pixels, indices([0, 0], [1, 0], [0, 2], [0, 0])], (1, height + 1, width + 2, channels))
    pooled = b.pool("MAX_POOL_2D", padded, (2, 2), (2, 2), b.pick(SAME, VALID))
    kinds = ("REDUCE_MIN", "REDUCE_MAX")
    ends = [
        b.op(kind, [pooled, indices(3)], (*pooled.shape[:3], 1), options("Reducer", keepDims=True)) for kind in kinds
    ]
    return [b.op("CONCATENATION", ends, (*pooled.shape[:3], 2), options("Concatenation", axis=3)), b.conv(padded, 2)]


def negation_as_product(b):
    return [b.op("NEG", [b.x])]


def scale_and_shift_as_depthwise(b):
    shape = b.pick(b.x.shape[3:], (1, 1, 1, b.x.shape[3]))
    scaled = b.op("MUL", [b.x, b.weights(*shape)], None, options("Mul"))
    return [b.op("ADD", [scaled, b.weights(*shape)], None, options("Add", fusedActivationFunction=b.pick(NONE, RELU)))]


def average_as_depthwise(b):
    return [b.pool("AVERAGE_POOL_2D", b.x, (b.number(2, 4), b.number(1, 4)), (b.number(1, 3), b.number(1, 3)), VALID)]


def uneven_dense_as_convolution(b):
    weights = constant(b.weights(6, b.x.shape[3]).data * np.logspace(-2, 1, 6)[:, None])
    settings = options("FullyConnected", keepNumDims=True, fusedActivationFunction=b.pick(NONE, RELU))
    return [b.op("FULLY_CONNECTED", [b.x, weights, b.pick(ir.ABSENT, b.weights(6))], (*b.x.shape[:3], 6), settings)]


def hard_swish_as_gate(b):
    before = b.pick(lambda: b.x, lambda: b.conv(b.x, b.pick(4, None), activation=b.pick(NONE, RELU, RELU6)))()
    return [b.op("HARD_SWISH", [before])]


def relu_by_saturation(b):
    clamped = b.op(b.pick("RELU", "RELU6", "RELU_N1_TO_1"), [b.x])
    shape = (*b.x.shape[:3], 2 * b.x.shape[3])
    return [
        b.pick(
            lambda: clamped, lambda: b.op("CONCATENATION", [clamped, b.x], shape, options("Concatenation", axis=3))
        )()
    ]


def run_builtin(graph, sample):
    interpreter = Interpreter(
        model_content=ir.write(graph), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[0])
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def left_outside(graph):
    """The ops that XNNPACK does not take: those whose outputs are still computed by the runtime itself."""
    program = observe.Program(ir.write(graph))
    ops = program.interpreter._get_ops_details()
    partitions = [op for op in ops if op["op_name"] == "DELEGATE"]
    whole = len(partitions) == 1 and set(partitions[0]["outputs"]) == {output["index"] for output in program.outputs}
    return [] if whole and program.inputs[0]["index"] in partitions[0]["inputs"] else [op["op_name"] for op in ops]


def to_int8(graph, samples, everything=False):
    for tensor, ends in zip(observe.activations(graph), observe.ranges(graph, samples), strict=True):
        tensor.range = tuple(ends)
    return quantize(graph, int8_nodes(graph, (), everything))[0]


def test_a_channel_costs_a_file_no_zero_point_of_its_own():
    def size(channels):
        b = Builder(0, (1, 4, 4, 1))
        graph = b.graph(*(b.conv(b.x, channels) for _ in range(8)))
        return len(ir.write(to_int8(graph, b.samples(), everything=True)))

    weight, bias, scales, one_shared_list = 1, 4, 2 * 4, 1
    assert size(320) - size(64) == pytest.approx(8 * 256 * (weight + bias + scales + one_shared_list), rel=0.02)


def by_name(rule):
    return rule.__name__


@seeds
@pytest.mark.parametrize("rule", rewrites.ANY_PRECISION + rewrites.BEFORE_INT8, ids=by_name)
def test_a_float_rewrite_keeps_the_outputs(rule, seed):
    builder = Builder(seed)
    graph = builder.graph(*globals()[rule.__name__](builder))
    rewritten = graph.copy()
    assert apply(rewritten, [rule]) == [rule.__name__.replace("_", "-")]
    assert not left_outside(rewritten)
    assert all(node.layers for node in rewritten.nodes) or not all(node.layers for node in graph.nodes)
    program = observe.Program(ir.write(rewritten))
    for sample in builder.samples():
        answers = zip(run_builtin(graph, sample), run_builtin(rewritten, sample), program(sample), strict=True)
        for expected, *actual in answers:
            for each in actual:
                np.testing.assert_allclose(each, expected, atol=2e-6 * np.abs(expected).max(), strict=True)


@seeds
@pytest.mark.parametrize("gain", [1e-7, 0.01, 1, 30, 100, 1000])
@pytest.mark.parametrize("rule", rewrites.AFTER_INT8, ids=by_name)
def test_an_int8_rewrite_keeps_the_outputs_to_one_step(rule, gain, seed):
    builder = Builder(seed, gain=gain)
    graph, samples = builder.graph(*globals()[rule.__name__](builder)), builder.samples()
    rounded = to_int8(graph, samples)
    rewritten = rounded.copy()
    assert rule.__name__.replace("_", "-") in apply(rewritten, rewrites.AFTER_INT8)
    assert not left_outside(rewritten)
    assert ir.FLOAT not in {node.output.type for node in rewritten.nodes[:-1]}
    step = rounded.nodes[-1].inputs[0].scale[0]
    exact, program = observe.Program(ir.write(fake_quantize(rounded))), observe.Program(ir.write(rewritten))
    for sample in samples:
        np.testing.assert_allclose(program(sample)[0], exact(sample)[0], atol=1.01 * step, rtol=0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("rule", rewrites.ANY_PRECISION + rewrites.BEFORE_INT8 + rewrites.AFTER_INT8, ids=by_name)
def test_rewritten_graphs_quantise(rule, everything, seed):
    builder = Builder(seed)
    graph, samples = builder.graph(*globals()[rule.__name__](builder)), builder.samples()
    expected = np.concatenate(run_builtin(graph, samples[0]), axis=None)
    rewrites.for_any_precision(graph)
    to_int8(graph, samples)
    rewrites.before_int8(graph, ())
    rounded = quantize(graph, int8_nodes(graph, (), everything))[0]
    simulated = fake_quantize(rounded.copy())
    rewrites.after_int8(rounded)
    assert everything or not left_outside(rounded)
    for each in (rounded, simulated):
        for actual in (observe.Program(ir.write(each))(samples[0]), run_builtin(each, samples[0])):
            error = np.linalg.norm(np.concatenate(actual, axis=None) - expected) / np.linalg.norm(expected)
            assert error < 0.08


def test_a_tensor_with_other_readers_is_left_alone():
    b = Builder(0)
    scaled = b.op("MUL", [b.x, b.weights(b.x.shape[3])], None, options("Mul"))
    shifted = b.op("ADD", [scaled, b.weights(b.x.shape[3])], None, options("Add"))
    total = b.op("ADD", [b.x, b.conv(b.x, b.x.shape[3])], None, options("Add"))
    edges = b.pool("AVERAGE_POOL_2D", b.x, (3, 3), (1, 1), SAME)
    graph = b.graph(scaled, shifted, b.conv(total, 2, strides=(2, 2)), b.conv(total, 2), edges)
    assert rewrites.for_any_precision(graph) + rewrites.before_int8(graph, ()) == []


def test_layers_kept_in_float_are_not_lowered_for_int8():
    b = Builder(0)
    assert rewrites.before_int8(b.graph(*negation_as_product(b)), ["neg"]) == []


def test_the_check_for_ops_outside_the_delegate_sees_them():
    b = Builder(0)
    assert "TILE" in left_outside(b.graph(b.conv(*tile_as_concatenation(b), 2)))
    b = Builder(0)
    assert "HARD_SWISH" in left_outside(to_int8(b.graph(*hard_swish_as_gate(b)), b.samples()))
