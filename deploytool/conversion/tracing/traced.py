"""Trace a model at static shapes, with each layer's ops in a scope of their own."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from msgspec.structs import replace
from tensorflow.python.autograph.core import ag_ctx
from tensorflow.python.framework import convert_to_constants
from tensorflow.python.util import nest

from deploytool.conversion.child import first_line
from deploytool.conversion.recipe import Interface, Port
from deploytool.conversion.shapes import settle_shapes
from deploytool.conversion.tracing.frozen import Frozen, Wiring, node_of, scope_for, scopes_of
from deploytool.conversion.tracing.inspection import refuse_side_effects, takes_pixels
from deploytool.errors import InputError

MAX_UNROLLED_STEPS = 64
MAX_WEIGHT_BYTES = 2 * 10**9  # what a TensorFlow graph, and a flatbuffer, can hold


@dataclass
class Traced:
    frozen: Frozen
    run: Callable[[Sequence[np.ndarray]], list[np.ndarray]]  # in TensorFlow; inputs and outputs are in order

    @property
    def interface(self) -> Interface:
        return self.frozen.wiring.interface


def _runnable(function: Any, frozen: Frozen) -> Traced:
    """The function still reads the model's own variables, so its answers do not depend on the freezing."""
    refuse_side_effects(frozen)
    return Traced(frozen, lambda sample: [output.numpy() for output in function(*map(tf.constant, sample))])


def _trace(call: Callable[..., list[Any]], ports: Sequence[Port]) -> Any:
    for port in ports:
        if not tf.as_dtype(port.dtype).is_numeric and port.dtype != "bool":
            raise InputError(f"Input {port.name!r} is of type {port.dtype}. Convert the part that takes numbers.")
    specs = [tf.TensorSpec(port.shape, port.dtype, f"input{index}") for index, port in enumerate(ports)]
    return tf.function(call, autograph=False).get_concrete_function(*specs)


def _freeze(function: Any, interface: Interface, learned: dict[str, tuple[float, float]]) -> Frozen:
    if sum(variable.shape.num_elements() * variable.dtype.size for variable in function.variables) > MAX_WEIGHT_BYTES:
        raise InputError("The model's weights are past the 2 GB that a .tflite file can hold. Use a smaller model.")
    # The public function goes on to rebuild the graph in Python, which takes longer than all the rest.
    data = convert_to_constants._FunctionConverterDataInEager(
        function, lower_control_flow=False, aggressive_inlining=True
    )
    graph, _ = convert_to_constants._replace_variables_by_constants(data)
    inputs = [tensor.name for tensor in function.inputs[: len(interface.inputs)]]
    frozen = Frozen(graph, Wiring(interface, inputs, [tensor.name for tensor in function.outputs], learned))
    pairs = zip(interface.inputs, inputs, strict=True)
    interface.inputs = [replace(port, takes_pixels=takes_pixels(frozen, node_of(name))) for port, name in pairs]
    return frozen


def from_frozen(frozen: Frozen) -> Traced:
    refuse_side_effects(frozen)
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(frozen.graph, name="")
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    session, wiring = tf.compat.v1.Session(graph=graph, config=config), frozen.wiring
    return Traced(frozen, lambda sample: session.run(wiring.outputs, dict(zip(wiring.inputs, sample, strict=True))))


def from_signature(signature: Any, input_shape: str | None) -> Traced:
    """A SavedModel's function. Its layers are known only from the scopes of its nodes."""
    specs = dict(sorted(signature.structured_input_signature[1].items()))
    declared = {name: None if spec.shape.rank is None else spec.shape.as_list() for name, spec in specs.items()}
    shapes = settle_shapes(declared, input_shape)
    ports = [Port(name, shape, spec.dtype.name) for (name, spec), shape in zip(specs.items(), shapes, strict=True)]
    names = sorted(signature.structured_outputs)

    def call(*inputs: Any) -> list[Any]:
        outputs = signature(**dict(zip(specs, inputs, strict=True)))
        return [outputs[name] for name in names]

    function = _trace(call, ports)
    frozen = _freeze(function, Interface(ports, names, []), {})
    frozen.wiring.depth = 0
    outermost = {scopes[0] for name, _ in frozen.computing() if (scopes := scopes_of(name))}
    frozen.wiring.depth = int(len(outermost) == 1)  # one scope round everything is the model's own
    frozen.wiring.interface.layers = list(dict.fromkeys([*specs, *(layer for _, layer in frozen.computing())]))
    return _runnable(function, frozen)


def from_keras(model: Any, input_shape: str | None, autograph: bool = False) -> Traced:
    """A Keras 3 or Keras 2 model, which is left as it was."""
    if not model.built:
        raise InputError(f"{model.name} has no weights yet. Call it once, or give it an Input, and then train it.")
    structure, declared = _declared_inputs(model)
    shapes = settle_shapes({name: shape and [None, *shape[1:]] for name, (shape, _) in declared.items()}, input_shape)
    ports = [Port(name, shape, declared[name][1]) for name, shape in zip(declared, shapes, strict=True)]
    scopes = _Scopes(model, list(declared), autograph)
    names: list[str] = []

    def call(*inputs: Any) -> list[Any]:
        outputs = model(tf.nest.pack_sequence_as(structure, list(inputs)), training=False)
        names[:] = _output_names(model, outputs)
        return [tf.convert_to_tensor(output) for output in tf.nest.flatten(outputs)]

    try:
        with scopes.installed():
            function = _trace(call, ports)
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, tf.errors.OperatorNotAllowedInGraphError) and not autograph:
            return from_keras(model, input_shape, autograph=True)
        place = f"Layer {scopes.failed!r}" if scopes.failed else "The model"
        sizes = ", ".join(f"{port.name}={'x'.join(map(str, port.shape))}" for port in ports)
        raise InputError(
            f"{place} cannot be traced for the inputs {sizes}: {first_line(error)}. "
            "Check --input-shape, and that the layer uses only Keras or TensorFlow ops."
        ) from error
    frozen = _freeze(function, Interface(ports, names, list(scopes.layers)), scopes.learned)
    return _runnable(function, frozen)


def _declared_inputs(model: Any) -> tuple[Any, dict[str, tuple[Any, str]]]:
    """How the model wants its inputs nested, and each one's name, shape and type, in the order of tf.nest."""
    graph = getattr(model, "_functional", None) or model  # a Keras 3 Sequential holds its graph there
    structure = getattr(graph, "_inputs_struct", getattr(graph, "_nested_inputs", None))
    if structure is not None:
        declared = {}
        for path, tensor in nest.flatten_with_tuple_paths(structure):
            name = path[0] if len(path) == 1 and isinstance(path[0], str) else tensor._keras_history[0].name
            declared[name] = (list(tensor.shape), tf.as_dtype(tensor.dtype).name)
        return structure, declared
    # A subclassed model remembers at most the shapes that it was built for.
    built = next(iter((getattr(model, "_build_shapes_dict", None) or {}).values()), None)
    if isinstance(built, dict):
        return dict.fromkeys(built, 0), {name: (list(built[name]), "float32") for name in sorted(built)}
    if built and isinstance(built[0], list | tuple):
        return [0] * len(built), {f"input_{index}": (list(shape), "float32") for index, shape in enumerate(built)}
    return 0, {"input": (built and list(built), "float32")}


def _output_names(model: Any, outputs: Any) -> list[str]:
    paths = [path for path, _ in nest.flatten_with_tuple_paths(outputs)]
    graph = getattr(model, "_functional", None) or model
    layers = getattr(graph, "output_names", None) or ["output"] * len(paths)
    names: list[str] = []
    for path, layer in zip(paths, layers, strict=True):
        name = base = "_".join(map(str, path)) if any(isinstance(step, str) for step in path) else layer
        while name in names:
            name = f"{base}_{len(names)}" if name == base else f"{name}_"
        names.append(name)
    return names


class _Scopes:
    """Wraps the `call` of each layer and bare op, for as long as a trace takes."""

    def __init__(self, model: Any, inputs: list[str], autograph: bool) -> None:
        self.model, self.autograph = model, autograph
        self.layers = {name: index for index, name in enumerate(inputs)}
        self.learned: dict[str, tuple[float, float]] = {}
        self.path: list[str] = []
        self.failed: str | None = None
        self.undo = contextlib.ExitStack()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with self.undo:
            self.undo.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
            self.wrap(self.model, set())
            for layer in self.model._flatten_layers():
                self.in_float32(layer)
            yield

    def patch(self, owner: Any, name: str, value: Any) -> None:
        """Past Keras's attribute tracking."""
        attributes = vars(owner)
        if name in attributes:
            self.undo.callback(attributes.__setitem__, name, attributes[name])
        else:
            self.undo.callback(attributes.pop, name)
        attributes[name] = value

    def wrap(self, layer: Any, seen: set[int]) -> None:
        if id(layer) in seen or type(layer).__name__ == "InputLayer":
            return
        seen.add(id(layer))
        name, call = layer.name.replace(";", ","), _inference_call(layer)
        is_model = hasattr(layer, "fit")
        is_graph = is_model and type(layer).call.__module__.startswith(("keras.", "tf_keras."))
        call = _with_control_flow(call) if self.autograph else call
        learned = layer.learned_range() if hasattr(layer, "learned_range") else None

        def scoped(*args: Any, **kwargs: Any) -> Any:
            # Inline nested functions: Keras puts grouped convolutions in one for XLA, which the converter cannot read.
            tf.config.run_functions_eagerly(True)
            self.path.append(name)
            path = "/".join(self.path[1:]) or name
            try:
                if is_graph:
                    return call(*args, **kwargs)
                self.unroll(layer, args)
                with tf.name_scope(scope_for(self.layers.setdefault(path, len(self.layers)))):
                    result = call(*args, **kwargs)
                    if learned:
                        result = tf.identity(result)
                        self.learned[result.op.name] = learned
                    return result
            except Exception:
                self.failed = self.failed or path
                raise
            finally:
                self.path.pop()

        self.patch(layer, "call", scoped)
        if "name" in vars(layer) and not re.fullmatch(r"[A-Za-z0-9.][\w.\-]*", layer.name, re.ASCII):
            self.patch(layer, "name", "layer")  # Keras opens a scope of this name, and TensorFlow would refuse it
        if is_model:
            graph = getattr(layer, "_functional", None) or layer
            for inner in getattr(graph, "operations", None) or layer.layers:
                self.wrap(inner, seen)

    def in_float32(self, layer: Any) -> None:
        """Mixed precision is a way to train. The weights are float32, and TFLite has few half-precision ops."""
        if layer.dtype_policy.name.startswith("mixed_"):
            assign = getattr(layer, "_set_dtype_policy", None) or functools.partial(setattr, layer, "dtype_policy")
            self.undo.callback(assign, layer.dtype_policy)
            assign("float32")

    def unroll(self, layer: Any, args: Sequence[Any]) -> None:
        """A short recurrence runs as plain ops, which delegates take and int8 covers, unlike a WHILE loop."""
        for part in (layer, getattr(layer, "forward_layer", None), getattr(layer, "backward_layer", None)):
            if hasattr(part, "unroll") and args and (tf.nest.flatten(args)[0].shape[1] or np.inf) <= MAX_UNROLLED_STEPS:
                self.patch(part, "unroll", True)


def _inference_call(layer: Any) -> Callable[..., Any]:
    if type(layer).__module__ == "keras.src.ops.numpy" and type(layer).__name__ == "Argmax" and layer.axis is not None:
        # Keras tells -0.0 from 0.0 with bitwise ops that TFLite lacks.
        def argmax(x: Any) -> Any:
            indices = tf.argmax(x, layer.axis, output_type=tf.int32)
            return tf.expand_dims(indices, layer.axis) if layer.keepdims else indices

        return argmax
    return getattr(layer, "call_unrounded", layer.call)


def _with_control_flow(call: Callable[..., Any]) -> Callable[..., Any]:
    """AutoGraph turns an `if` or `for` on tensors into ops. It is slow, and few layers need it."""
    if getattr(call, "__module__", "").startswith(("keras.", "tf_keras.")):
        return call
    return tf.__internal__.autograph.tf_convert(call, ag_ctx.ControlStatusCtx(ag_ctx.Status.ENABLED))
