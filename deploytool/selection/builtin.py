"""The models that can be named instead of a file. Imports nothing heavy."""

from pathlib import Path

from deploytool.conversion.recipe import Source
from deploytool.selection.designs import DESIGNS

DEFAULT_MODEL = "selection"
NAMES = {DEFAULT_MODEL: "fast"} | {f"selection-{name}": name for name in DESIGNS}
SHIPPED = Path(__file__).with_name("shipped")
SHIPPED_MODEL = SHIPPED / "selection.tflite"
SAMPLE = SHIPPED / "sample.png"
CALIBRATION = SHIPPED / "calibration"


def builtin_source(name: str, input_shape: str | None) -> Source | None:
    if name not in NAMES:
        return None
    weights = SHIPPED / f"{NAMES[name]}.npz"
    trained = weights.exists()
    code = [Path(__file__).with_name(f"{module}.py") for module in ("description", "designs", "layers", "network")]
    return Source(
        name,
        factory="deploytool.selection.network:builtin",
        arguments={"design": NAMES[name], "weights": str(weights) if trained else None},
        depends_on=(*code, weights) if trained else tuple(code),
        calibration=CALIBRATION,
        input_shape=input_shape or "1x900x1440x3",
        notes=() if trained else ("untrained",),
    )
