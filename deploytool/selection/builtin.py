"""The models that can be named instead of a file. Imports nothing heavy."""

from pathlib import Path

from deploytool.conversion.recipe import Source
from deploytool.selection.designs import DESIGNS

DEFAULT_MODEL = "selection"
NAMES = {DEFAULT_MODEL: "fast"} | {f"selection-{name}": name for name in DESIGNS}
SHIPPED = Path(__file__).with_name("shipped")
SHIPPED_MODEL = SHIPPED / "selection.tflite"
CALIBRATION = SHIPPED / "calibration"
SAMPLE = SHIPPED / "sample.png"


def builtin_source(name: str, input_shape: str | None) -> Source | None:
    return design_source(name, NAMES[name], input_shape) if name in NAMES else None


def design_source(name: str, design: str, input_shape: str | None = None) -> Source:
    """`design` is a design's short name or its file."""
    weights = SHIPPED / f"{design}.npz"
    trained = design in DESIGNS and weights.exists()
    files = [Path(__file__).with_name(f"{module}.py") for module in ("description", "designs", "layers", "network")]
    files += [weights] if trained else [] if design in DESIGNS else [Path(design)]
    return Source(
        name,
        factory="deploytool.selection.network:builtin",
        arguments={"design": design, "weights": str(weights) if trained else None},
        depends_on=tuple(files),
        calibration=CALIBRATION,
        input_shape=input_shape or "1x900x1440x3",
        notes=() if trained else ("untrained",),
    )
