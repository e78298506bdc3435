"""Layers that round in training as the int8 file will, and the function that puts them into a model."""

from collections import defaultdict
from typing import Any

import keras
from keras import layers, ops

from deploytool.errors import InputError

register = keras.saving.register_keras_serializable("deploytool")

_DEPTHWISE = (layers.DepthwiseConv1D, layers.DepthwiseConv2D, layers.SeparableConv1D, layers.SeparableConv2D)
_TRANSPOSED = (layers.Conv1DTranspose, layers.Conv2DTranspose)
_WEIGHTED = (layers.Dense, layers.Conv1D, layers.Conv2D, *_DEPTHWISE, *_TRANSPOSED)
_FUSING = (*_WEIGHTED, layers.BatchNormalization, layers.Add, layers.Subtract, layers.Multiply)
_COMPUTING = (
    *_FUSING,
    *(layers.Activation, layers.ReLU, layers.LeakyReLU, layers.ELU, layers.PReLU, layers.LayerNormalization),
    *(layers.AveragePooling1D, layers.AveragePooling2D, layers.GlobalAveragePooling1D, layers.GlobalAveragePooling2D),
    *(layers.Normalization, keras.Model),
)
# The layers before which an input is rounded. Others may take it as indices, or bring its features to like sizes first.
_READING_ROUNDED = (layers.Rescaling, layers.ZeroPadding1D, layers.ZeroPadding2D, layers.Flatten, layers.Reshape)


@register
class RoundedActivations(keras.Layer):
    """Rounds to 256 steps, over a moving average of the range that training batches span."""

    MOMENTUM = 0.99

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.ends = self.add_weight(shape=(2,), initializer="zeros", trainable=False, name="ends", autocast=False)
        self.batches = self.add_weight(shape=(), initializer="zeros", trainable=False, name="batches", autocast=False)
        self.built = True

    def compute_output_shape(self, shape: Any) -> Any:
        return shape

    def call(self, x: Any, training: bool = False) -> Any:
        values = ops.cast(x, "float32")
        if training and self.trainable:
            seen = ops.stop_gradient(ops.stack([ops.minimum(ops.min(values), 0), ops.maximum(ops.max(values), 0)]))
            # One batch with an outlier counts for no more than one that doubles the range.
            width, change = self.ends[1] - self.ends[0], seen - self.ends
            change = ops.where(width > 0, ops.clip(change, -width, width), change)
            self.batches.assign_add(1.0)
            self.ends.assign_add(change * ops.maximum(1 / self.batches, 1 - self.MOMENTUM))
        low, high = self.ends[0], self.ends[1]
        rounded = keras.quantizers.fake_quant_with_min_max_vars(values, low, ops.maximum(high, low + 1e-12))
        return ops.where(high > low, ops.cast(rounded, x.dtype), x)

    def call_unrounded(self, x: Any, training: bool = False) -> Any:
        return x

    def learned_range(self) -> tuple[float, float] | None:
        low, high = self.ends.numpy().tolist()
        return (low, high) if high > low else None


@register
class RoundedWeights(keras.Layer):
    """Runs a convolution or Dense layer with its kernel rounded to int8. Gradients pass straight through."""

    def __init__(self, layer: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer, self.supports_masking = layer, layer.supports_masking

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "layer": keras.saving.serialize_keras_object(self.layer)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> RoundedWeights:
        return cls(**config | {"layer": keras.saving.deserialize_keras_object(config["layer"])})

    def build(self, shape: Any) -> None:
        if not self.layer.built:
            self.layer.build(shape)

    def compute_output_shape(self, shape: Any) -> Any:
        return self.layer.compute_output_shape(shape)

    def call(self, x: Any) -> Any:
        groups = (self.layer.trainable_variables, self.layer.non_trainable_variables)
        values = ([self._rounded(v) if v.name.endswith("kernel") else v.value for v in group] for group in groups)
        return self.layer.stateless_call(*values, x)[0]

    def call_unrounded(self, x: Any) -> Any:
        return self.layer(x)

    def _rounded(self, variable: Any) -> Any:
        kernel, axes = ops.convert_to_tensor(variable), list(range(len(variable.shape)))
        if isinstance(self.layer, _DEPTHWISE) and not variable.name.startswith("pointwise"):
            del axes[-2:]
        elif not isinstance(self.layer, layers.Dense):  # which has one scale in all
            del axes[-2 if isinstance(self.layer, _TRANSPOSED) else -1]
        step = ops.maximum(ops.max(ops.abs(kernel), axes, keepdims=True) / 127, 1e-15)
        return kernel + ops.stop_gradient(ops.round(kernel / step) * step - kernel)


def _activation(layer: Any) -> str:
    if isinstance(layer, layers.ReLU):
        return "relu" if not layer.negative_slope and not layer.threshold and layer.max_value in (None, 6) else "other"
    return str(getattr(getattr(layer, "activation", None), "__name__", "linear"))


def _is_rounded(layer: Any, readers: list[Any]) -> bool:
    """Whether the int8 file holds this layer's output, on a grid of its own. A fused layer's output never exists."""
    if not isinstance(layer, _COMPUTING) or not readers or _activation(layer) in ("softmax", "sigmoid", "tanh"):
        return False
    if len(readers) > 1 or not isinstance(layer, _FUSING) or _activation(layer) != "linear":
        return True
    if isinstance(readers[0], layers.BatchNormalization):
        return not isinstance(layer, _WEIGHTED)
    return not (
        isinstance(readers[0], layers.ReLU | layers.Activation) and _activation(readers[0]) in ("relu", "relu6")
    )


def with_rounding(model: Any) -> Any:
    """A copy of a Functional or Sequential model, with weights of its own."""
    if not isinstance(model, keras.Model) or not _graph(model):
        raise InputError("quantization_aware takes a built Functional or Sequential Keras 3 model. Give it an Input.")
    if any(isinstance(layer, RoundedActivations | RoundedWeights) for layer in model._flatten_layers()):
        raise InputError(f"{model.name} is quantisation-aware already. Train it as it is.")
    return _clone(model, {}, outermost=True)


def _graph(layer: Any) -> Any:
    graph = getattr(layer, "_functional", layer)
    return graph if isinstance(graph, keras.Function) else None


def _clone(model: Any, copies: dict[int, Any], outermost: bool) -> Any:
    graph = _graph(model)
    readers = defaultdict(list)
    for node in (node for nodes in graph._nodes_by_depth.values() for node in nodes):
        for parent in node.parent_nodes:
            readers[id(parent.operation)].append(node.operation)
    finishing = {id(tensor._keras_history.operation) for tensor in graph.outputs}
    roundings: dict[int, RoundedActivations] = {}
    entries: dict[int, Any] = {}

    def copy(layer: Any) -> Any:
        if not isinstance(layer, keras.Layer):
            return layer
        if id(layer) not in copies:
            copies[id(layer)] = _clone(layer, copies, outermost=False) if _graph(layer) else _copy_layer(layer)
        if id(layer) not in finishing and _is_rounded(layer, readers[id(layer)]):
            roundings.setdefault(id(copies[id(layer)]), RoundedActivations(name=f"{layer.name}_rounded"))
        return copies[id(layer)]

    def entry(value: Any) -> Any:
        source = value._keras_history.operation if isinstance(value, keras.KerasTensor) else None
        if isinstance(source, layers.InputLayer) and value.dtype == "float32" and id(value) not in entries:
            entries[id(value)] = RoundedActivations(name=f"{source.name}_rounded")(value)
        return entries.get(id(value), value)

    def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
        if outermost and isinstance(layer, (*_READING_ROUNDED, RoundedWeights)):
            args = keras.tree.map_structure(entry, args)
        output = layer(*args, **kwargs)
        rounding = roundings.get(id(layer))
        is_float = isinstance(output, keras.KerasTensor) and "float" in output.dtype
        return rounding(output) if rounding is not None and is_float else output

    inputs = keras.tree.map_structure(
        lambda tensor: keras.Input(
            batch_shape=tensor.shape, dtype=tensor.dtype, name=tensor._keras_history.operation.name
        ),
        graph._inputs_struct,
    )
    outputs = graph._run_through_graph(inputs, operation_fn=copy, call_fn=call)
    return keras.Model(inputs, outputs, name=model.name)


def _copy_layer(layer: Any) -> Any:
    twin = type(layer).from_config(layer.get_config())
    if built := layer.get_build_config():
        twin.build_from_config(built)
    twin.set_weights(layer.get_weights())
    return RoundedWeights(twin, name=layer.name, dtype=layer.dtype_policy) if type(layer) in _WEIGHTED else twin
