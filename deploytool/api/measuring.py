"""What bench, compare and tune share: their keywords, and the way from names to devices."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from deploytool.api.recipes import ConversionOptions
from deploytool.config import Config
from deploytool.hardware.device import Device
from deploytool.hardware.discovery import find_devices
from deploytool.measure.plan import Plan, all_settings
from deploytool.measure.station import Site, Station
from deploytool.outputs import PathLike

type OneOrMore[T] = T | Sequence[T] | None


class MeasuringOptions(ConversionOptions, total=False):
    """The keywords of ConversionOptions, and these. None means the default."""

    delegates: OneOrMore[str]
    threads: OneOrMore[int]
    affinity: OneOrMore[str]
    runs: int | None
    layers: str | None
    runner: str | None
    benchmark_binary: PathLike | None
    cool_down: float | None


def listed(value: object) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple | range) else [value]


def split_options(options: MeasuringOptions, config: Config, **fields: Any) -> tuple[Plan, ConversionOptions]:
    rest: Any = dict(options)
    axes = (listed(rest.pop(name, None)) for name in ("delegates", "threads", "affinity"))
    fields["settings"] = all_settings(*axes)
    fields |= {name: value for name in ("runs", "layers", "runner") if (value := rest.pop(name, None)) is not None}
    fields["cool_down_s"] = rest.pop("cool_down", None)
    if binary := rest.pop("benchmark_binary", None):
        fields["binary"] = Path(binary).expanduser()
    return Plan(config=config, **{name: value for name, value in fields.items() if value is not None}), rest


@contextmanager
def open_sites(
    devices: Sequence[str], config: Config, farm: str | None = None, tls: PathLike | None = None
) -> Iterator[list[Site]]:
    with ExitStack() as stack:
        sites: list[Site]
        if farm:
            from deploytool.farm.client import farm_sites

            sites = list(stack.enter_context(farm_sites(farm, tls, devices, config)))
        else:
            sites = [Station(device, _install_app) for device in find_devices(devices, config)]
        for site in sites:
            stack.callback(site.close)
        yield sites


def _install_app(device: Device) -> None:
    from deploytool.apps import install_on

    install_on(device)
