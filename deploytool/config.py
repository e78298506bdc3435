"""deploytool.toml: aliases, a binary per device, budgets and suites."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from deploytool.errors import InputError
from deploytool.outputs import PathLike, read_text

FILE_NAME = "deploytool.toml"
Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=1)]


class Table(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class DeviceConfig(Table):
    """Settings for each device that the table's key would select as --device."""

    benchmark_binary: str | None = None
    runner: str | None = None


class AndroidConfig(Table):
    adb_server: str | None = None
    adb_key: str | None = None
    benchmark_mirror: str | None = None


class Budget(Table):
    """Limits for the cells that match `device`, `model` and `variant`; a selector left out matches all."""

    device: str | None = None
    model: str | None = None
    variant: Literal["float", "fake-quant", "int8", "fp16", "dynamic"] | None = None
    latency_ms: Positive | None = None
    size_mb: Positive | None = None
    memory_mb: Positive | None = None
    error: Positive | None = None
    min_accuracy: float | None = None

    def __post_init__(self) -> None:
        if {self.latency_ms, self.size_mb, self.memory_mb, self.error, self.min_accuracy} == {None}:
            raise ValueError("The budget sets no limit")


class Suite(Table):
    models: list[str] | str = []
    variants: list[str] | str = []
    devices: list[str] | str = []
    delegates: list[str] | str = []
    threads: list[Count] | Count = []
    affinity: list[str] | str = []
    runs: Count | None = None
    calibration: str | None = None
    labels: str | None = None
    pixel_scale: str | None = None
    input_shape: str | None = None


class Config(Table):
    aliases: dict[str, str] = {}
    devices: dict[str, DeviceConfig] = {}
    android: AndroidConfig = msgspec.field(default_factory=AndroidConfig)
    budgets: list[Budget] = []
    suites: dict[str, Suite] = {}


def load_config(path: PathLike | None = None) -> Config:
    """Read the named file, or the one in the working directory. Paths in it count from its own folder."""
    file = Path(path or FILE_NAME)
    if path is None and not file.exists():
        return Config()
    try:
        config = msgspec.convert(tomllib.loads(read_text(file)), Config)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{file}: {_explained(str(error))}") from error

    def beside(name: str | None) -> str | None:
        return name and str(file.parent / Path(name).expanduser())

    config.android.adb_key = beside(config.android.adb_key)
    for device in config.devices.values():
        device.benchmark_binary = beside(device.benchmark_binary)
    for suite in config.suites.values():
        suite.calibration, suite.labels = beside(suite.calibration), beside(suite.labels)
        names = [suite.models] if isinstance(suite.models, str) else suite.models
        suite.models = [
            str(beside(name)) if Path(name).suffix or (file.parent / name).is_dir() else name for name in names
        ]
    return config


def _explained(message: str) -> str:
    message = message.replace("`$.", "`").replace("Object contains unknown field", "Unknown key") + "."
    if unknown := re.match("Unknown key `(.*?)`", message):
        keys = {key for table in Table.__subclasses__() for key in table.__struct_fields__} - {unknown[1]}
        message += "".join(f" Did you mean `{key}`?" for key in difflib.get_close_matches(unknown[1].lower(), keys, 1))
    return message
