"""Small .tflite files made without TensorFlow."""

import numpy as np

from deploytool.graph import ir


class Builder:
    """Each method adds a layer and returns its output."""

    def __init__(self, side=16, channels=8, seed=0):
        self.input, self.nodes, self._random = ir.Tensor((1, side, side, channels)), [], np.random.default_rng(seed)

    @property
    def layers(self):
        return list(dict.fromkeys(layer for node in self.nodes for layer in node.layers))

    def op(self, kind, name, inputs, options=None, shape=None):
        output = ir.Tensor(shape or inputs[0].shape)
        self.nodes.append(ir.Node(kind, inputs, [output], options, (name,)))
        return output

    def conv(self, name, x, filters=8, kernel=3, padding=ir.SAME):
        channels, side = x.shape[-1], x.shape[1] - (kernel - 1) * (padding == ir.VALID)
        weights = self._random.normal(0, 1 / kernel / channels**0.5, (filters, kernel, kernel, channels))
        inputs = [x, ir.constant(weights), ir.constant(np.zeros(filters))]
        options = ir.options("Conv2D", strideW=1, strideH=1, padding=padding)
        return self.op("CONV_2D", name, inputs, options, (1, side, side, filters))

    def pad(self, name, x):
        paddings = ir.constant([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32)
        return self.op("PAD", name, [x, paddings], None, (1, x.shape[1] + 2, x.shape[2] + 2, x.shape[3]))

    def add(self, name, x, y, activation=ir.NONE):
        return self.op("ADD", name, [x, y], ir.options("Add", fusedActivationFunction=activation))

    def outside(self, name, x):
        """An op that XNNPACK does not take."""
        return self.op("L2_NORMALIZATION", name, [x], ir.options("L2Norm"))

    def save(self, path, *outputs):
        outputs = list(outputs or self.nodes[-1].outputs)
        names = [f"out{index}" for index in range(len(outputs))]
        path.write_bytes(ir.write(ir.Graph(self.nodes, [self.input], outputs, ["image"], names)))
        return path


def chain(path, length=3, side=16, slow=None):
    """Equal convolutions named conv0, conv1..., of which number `slow` has a 15 x 15 kernel."""
    builder = Builder(side)
    x = builder.input
    for number in range(length):
        x = builder.conv(f"conv{number}", x, kernel=15 if number == slow else 3)
    return builder.save(path)


def random_graph(seed):
    """Branches, folded padding, and ops outside the delegate. Returns the builder and its outputs."""
    random, builder = np.random.default_rng(seed), Builder(side=8, seed=seed)
    tensors = [builder.input]
    for number in range(random.integers(3, 25)):
        name, (x, y) = f"layer{number}", (tensors[-min(random.geometric(0.6), len(tensors))] for _ in range(2))
        match random.integers(7):
            case 0 | 1:
                tensors.append(builder.conv(name, x, kernel=int(random.choice([1, 3]))))
            case 2:
                tensors.append(builder.conv(name, builder.pad(f"{name}_pad", x), padding=ir.VALID))
            case 3:
                tensors.append(builder.add(name, x, y, int(random.choice([ir.NONE, ir.RELU]))))
            case 4:
                tensors.append(builder.op(str(random.choice(["LOGISTIC", "TANH", "RELU", "HARD_SWISH"])), name, [x]))
            case _:
                tensors.append(builder.outside(name, x))
    read = {tensor for node in builder.nodes for tensor in node.inputs}
    return builder, [tensor for tensor in tensors[1:] if tensor not in read]
