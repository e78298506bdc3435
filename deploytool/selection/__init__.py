"""The network that finds selected text in a screenshot. Each `deploytool selection` command is a function here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deploytool.selection.auditing import audit
    from deploytool.selection.capturing.run import capture
    from deploytool.selection.detection import Detection, Detector, detect
    from deploytool.selection.evaluation import evaluate
    from deploytool.selection.studies import study
    from deploytool.selection.training.run import train

__all__ = ["Detection", "Detector", "audit", "capture", "detect", "evaluate", "study", "train"]
_MODULES = {
    "audit": "auditing",
    "capture": "capturing.run",
    "evaluate": "evaluation",
    "study": "studies",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    """Load a function's module on first use, so that `detect` never pays for Keras."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'detection')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
