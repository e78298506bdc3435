"""Why a run gave no timing, in the program's own words, with the remedy."""

import re

from deploytool.errors import DeviceError

CHOOSE_BINARY = "with --benchmark-binary, or as benchmark_binary under [devices] in deploytool.toml"
SIGNALS = {
    4: "illegal instruction",
    5: "trap",
    6: "abort",
    7: "bus error",
    8: "arithmetic fault",
    11: "segmentation fault",
}
_REMEDIES = {
    r"CANNOT LINK|cannot locate symbol|shared librar": (
        f"This build needs a newer Android. Give one made for this version {CHOOSE_BINARY}."
    ),
    r"not executable|Exec format|[Ii]llegal instruction": (
        f"This build is for another processor. Give one made for this phone {CHOOSE_BINARY}."
    ),
    r"Flex|TensorFlow op": "Replace that layer with ones that TFLite has built in, or use the build that links Flex.",
    r"custom op": "Replace that layer, or give a benchmark_model with the custom op linked in.",
    r"Didn't find op": (
        "The model is newer than this benchmark_model. Run `deploytool doctor --update-binary`, or give a newer build."
    ),
    r"Failed to apply": "The delegate cannot run this model on this device. Try another variant, or --delegate cpu.",
    r"No space left": "Free some storage on the phone.",
    r"Segmentation|segmentation|bort|us error": "Try another variant or delegate, or another build of the program.",
}


class BinaryUnusable(DeviceError):
    """The phone cannot start benchmark_model at all."""


def with_remedy(words: str, otherwise: str = "") -> str:
    remedy = next((remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, words)), otherwise)
    return f"{words if words.endswith(('.', '!')) else words + '.'} {remedy}".strip()


def took_no_nodes(delegate: str) -> str:
    return (
        f"The {delegate} delegate is unavailable or took no nodes, so the model ran on the CPU. "
        "Try another variant, or --delegate cpu."
    )
