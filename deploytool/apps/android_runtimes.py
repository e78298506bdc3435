"""The runtimes that the Android app can be built on, as its Gradle version catalog gives them."""

import tomllib
from typing import Any

from msgspec import Struct

from deploytool.apps.project import sources
from deploytool.errors import InputError

ABIS = ("arm64-v8a", "armeabi-v7a", "x86_64")  # the last is for emulators


class Runtime(Struct, frozen=True):
    name: str
    libraries: tuple[str, ...]
    min_sdk: int
    target_sdk: int
    release: str  # of TensorFlow, which decides the op versions that it knows


def catalog() -> dict[str, Any]:
    return tomllib.loads((sources("android_app") / "gradle/libs.versions.toml").read_text(encoding="utf-8"))


def runtime(name: str) -> Runtime:
    table = catalog()
    if name not in table["bundles"]:
        raise InputError(f"--runtime {name!r} is unknown. Choose from: {', '.join(table['bundles'])}.")
    libraries = tuple(table["libraries"][key] for key in table["bundles"][name])
    versions = table["versions"]
    return Runtime(
        name, libraries, int(versions[f"{name}-min-sdk"]), int(versions["target-sdk"]), versions[f"{name}-ops"]
    )
