from typing import TYPE_CHECKING, Annotated

import typer

import deploytool
from deploytool.cli import options
from deploytool.progress import printable

if TYPE_CHECKING:
    from deploytool.conversion.recipe import Artifact


def command(
    model: Annotated[str, typer.Argument(help="A .keras or .h5 file, a SavedModel folder, or a built-in name.")],
    variants: options.Variants = None,
    calibration: options.Calibration = None,
    input_shape: options.InputShape = None,
    pixel_scale: options.PixelScale = None,
    labels: options.Labels = None,
    metric: options.Metric = None,
    custom_objects: options.CustomObjects = None,
    allow_code: options.AllowCode = False,
    io_type: options.IoType = "float",
    keep_float: options.KeepFloat = None,
    rewrites: options.Rewrites = True,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Convert a model to .tflite files, each checked against Keras."""
    artifacts = options.call(deploytool.convert, locals())
    if as_json:
        options.print_json(artifacts)
    else:
        print(printable("\n".join(line for artifact in artifacts for line in _describe(artifact))))


def _describe(artifact: Artifact) -> list[str]:
    assert artifact.path
    assert artifact.file
    file, accuracy = artifact.file, artifact.accuracy
    facts = [
        f"{artifact.path.stat().st_size / 1e6:.3g} MB",
        f"needs TFLite {file.oldest_runtime or 'of an unknown version'}",
    ]
    details = []
    if accuracy:
        samples = f"{accuracy.samples} {'held-out' if accuracy.held_out else 'calibration'} samples"
        facts.append(f"error {accuracy.error:.2%} on {samples}")
        if accuracy.metric:
            facts.append(f"{accuracy.metric} {accuracy.task:.4g} (Keras {accuracy.keras_task:.4g})")
        if artifact.variant == "int8" and accuracy.layers:
            worst = sorted(accuracy.layers, key=lambda layer: -layer.error)[:3]
            details.append("most error: " + ", ".join(f"{'+'.join(row.names)} {row.error:.1%}" for row in worst))
    if artifact.variant == "int8" and (left := file.float_layers):
        details.append(f"in float: {', '.join(left[:6])}" + (f" and {len(left) - 6} more" if len(left) > 6 else ""))
    return [str(artifact.path), *(f"  {line}" for line in ("; ".join([*facts, *artifact.notes]), *details))]
