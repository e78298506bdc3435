"""Load each kind of model. Code stored in a file runs only if the user allows it."""

import importlib.util
import json
import pkgutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf

from deploytool.conversion.child import first_line
from deploytool.conversion.model_files import model_kind
from deploytool.conversion.recipe import Recipe, Source
from deploytool.conversion.tracing import rounding  # noqa: F401 (registers the layers of quantisation-aware models)
from deploytool.conversion.tracing.frozen import Frozen
from deploytool.conversion.tracing.traced import MAX_WEIGHT_BYTES, Traced, from_frozen, from_keras, from_signature
from deploytool.conversion.user_code import import_named
from deploytool.errors import InputError

# A Keras 2 TFOpLambda layer may name any TensorFlow function. Those from these modules only compute.
_PURE_MODULES = (
    *("array_ops", "math_ops", "nn_", "clip_ops", "image_ops", "linalg", "signal", "sort_ops", "bitwise"),
    *("manip_ops", "tensor_getitem", "spectral_ops", "check_ops", "numpy_ops", "embedding_ops", "override_binary"),
)


def load(source: Source, recipe: Recipe) -> Traced:
    module = import_named(recipe.custom_objects, "--custom-objects") if recipe.custom_objects else None
    if source.factory:
        return from_keras(pkgutil.resolve_name(source.factory)(**source.arguments), recipe.input_shape)
    assert source.path
    kind = model_kind(source.path)
    if kind == "frozen":
        return from_frozen(Frozen.load(source.path))
    custom = {name: value for name, value in vars(module).items() if callable(value)} if module else {}
    try:
        if kind == "saved-model":
            loaded = _load_saved_model(source.path, recipe.allow_code)
        else:
            loaded = _load_keras(source.path, kind == "h5", custom, recipe.allow_code)
    except InputError:
        raise
    except Exception as error:
        reason = first_line(error)
        if "safe_mode" in str(error):
            raise InputError(f"{source.path} holds code. If you trust the file, pass --allow-code.") from error
        if any(words in reason for words in ("Could not locate", "Unknown ", "Could not interpret")):
            reason = reason.partition(": ")[2].partition(". ")[0]
            raise InputError(
                f"Cannot load {source.path}: {reason}. Name the module that defines it with --custom-objects."
            ) from error
        raise InputError(f"Cannot load {source.path}: {reason}. If it is damaged, copy or save it again.") from error
    if kind == "saved-model":
        return from_signature(_signature(loaded, source.path), recipe.input_shape)
    return from_keras(loaded, recipe.input_shape)


def _load_saved_model(folder: Path, allow_code: bool) -> Any:
    from tensorflow.python.saved_model import loader_impl

    # Loading runs the functions that restore variables and fill tables, so they are read first.
    for meta in loader_impl.parse_saved_model(str(folder)).meta_graphs:
        functions = meta.graph_def.library.function
        ops = {node.op for node in meta.graph_def.node} | {node.op for f in functions for node in f.node_def}
        risky = sorted(op for op in ops if any(word in op for word in ("File", "PyFunc", "Dataset", "Debug", "Rpc")))
        if (risky := [op for op in risky if op != "ShardedFilename"]) and not allow_code:
            raise InputError(
                f"{folder} uses {', '.join(risky)}, which can reach files or run code. "
                "If you trust it, pass --allow-code."
            )
    return tf.saved_model.load(str(folder))


def _signature(loaded: Any, folder: Path) -> Any:
    signatures = dict(loaded.signatures)
    if "serving_default" in signatures or len(signatures) == 1:
        return signatures.get("serving_default") or next(iter(signatures.values()))
    has = f"the signatures {', '.join(signatures)}" if signatures else "no signature"
    raise InputError(f"{folder} has {has}. Export it with one named serving_default, as model.export() does.")


def _load_keras(path: Path, is_h5: bool, custom: dict[str, Any], allow_code: bool) -> Any:
    version, config = _h5_header(path) if is_h5 else _archive_header(path)
    library = keras
    if version.startswith("2"):
        if not importlib.util.find_spec("tf_keras"):
            raise InputError(f"{path} is from Keras {version}, which needs its own reader: pip install tf-keras")
        library = importlib.import_module("tf_keras")
    if not allow_code:
        _refuse_code(path, config, {*custom, *library.saving.get_custom_objects()}, is_old=library is not keras)
    options = {"custom_objects": custom, "compile": False, "safe_mode": not allow_code}
    suffix = ".h5" if is_h5 else ".keras"
    if path.suffix == suffix or path.is_dir():
        return library.models.load_model(str(path), **options)
    with tempfile.TemporaryDirectory() as folder:  # Keras goes by the name
        renamed = Path(folder, f"model{suffix}")
        renamed.write_bytes(path.read_bytes())
        return library.models.load_model(str(renamed), **options)


def _archive_header(path: Path) -> tuple[str, Any]:
    root = path if path.is_dir() else zipfile.Path(path)
    metadata, config = (json.loads((root / name).read_bytes()) for name in ("metadata.json", "config.json"))
    return metadata.get("keras_version", "3"), config


def _h5_header(path: Path) -> tuple[str, Any]:
    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise InputError(f"{path} holds weights but no model. Load them in Keras, then call model.save().")
        sizes: list[int] = []
        file.get("model_weights", file).visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        if sum(sizes) > MAX_WEIGHT_BYTES:
            raise InputError(f"{path} holds {sum(sizes) / 1e9:,.1f} GB of weights, past the limit of 2 GB.")
        version = file.attrs.get("keras_version", "2")
        return version.decode() if isinstance(version, bytes) else version, json.loads(file.attrs["model_config"])


def _objects(config: Any, layer: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Every dict in a configuration, with the name of the layer that it lies in."""
    if isinstance(config, dict):
        if isinstance(config.get("config"), dict):
            layer = config["config"].get("name", layer)
        yield config, layer
    for inner in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from _objects(inner, layer)


def _refuse_code(path: Path, config: Any, named: set[str], is_old: bool) -> None:
    """Keras 2 has no safe mode for .h5 files, and imports whichever module a file names."""
    for item, layer in _objects(config, "the model"):
        kinds = (item.get("function_type"), item.get("output_shape_type"), item.get("class_name"))
        holds_code = "lambda" in kinds or "__lambda__" in kinds
        if is_old and item.get("class_name") in ("TFOpLambda", "SlicingOpLambda"):
            function = pkgutil.resolve_name(f"tensorflow:{item['config']['function']}")
            holds_code = not any(name in function.__module__ for name in _PURE_MODULES)
        if holds_code:
            raise InputError(f"Layer {layer!r} of {path} holds Python code. If you trust the file, pass --allow-code.")
        module = item.get("module")
        if is_old and module and "class_name" in item and module.partition(".")[0] not in ("keras", "tf_keras"):
            name = item["config"] if isinstance(item["config"], str) else item["class_name"]
            if name not in named and item.get("registered_name") not in named:
                raise InputError(f"{path} needs {name!r}. Name the module that defines it with --custom-objects.")
