"""deploytool.quantization_aware"""

from typing import Any


def quantization_aware(model: Any) -> Any:
    """Return a copy of a Keras 3 model that rounds weights and activations as its int8 file will.

    Compile and fit the copy, then convert it: fake-quant and int8 use the ranges that it learned.
    """
    from deploytool.conversion.tracing.rounding import with_rounding

    return with_rounding(model)
