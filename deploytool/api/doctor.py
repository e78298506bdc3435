"""Check the set-up, and say how to mend what is missing."""

import os
import shutil
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from typing import Literal

from msgspec import Struct

from deploytool.config import Config, load_config
from deploytool.errors import DeployError, DeviceError, InputError
from deploytool.hardware import ios
from deploytool.hardware.adb.server import adb_program, configured_server
from deploytool.hardware.android import AndroidDevice
from deploytool.hardware.discovery import configured_binary, survey
from deploytool.hardware.sighting import Sighting
from deploytool.outputs import PathLike, cache_dir
from deploytool.runners.benchmark_model import binary

_PACKAGES = ("ai-edge-litert", "tensorflow", "keras", "pure-python-adb", "adb-shell")
_LOW_DISK_BYTES = 2**30
_LOW_BATTERY_PERCENT = 25


class Check(Struct):
    """A "note" stands in the way of only some work; a "problem" makes the command exit with 3."""

    subject: str
    status: Literal["ok", "note", "problem"]
    detail: str


def doctor(*, update_binary: bool = False, config: PathLike | None = None) -> list[Check]:
    """Check packages, the cache, adb and each phone. Nothing is downloaded unless `update_binary` is set.

    With it, benchmark_model is fetched and pinned anew, for the attached phones and wherever there is a pin already.
    """
    settings = load_config(config)
    checks = [*_packages(), _cache()]
    try:
        seen = survey(settings)
        checks += _adb(settings)
    except DeviceError as error:
        seen = []
        checks.append(Check("adb", "problem", str(error)))
    try:
        if update_binary:
            checks += _update(seen, settings)
        checks += [
            Check(f"benchmark_model {abi}", "ok", f"pinned at {pin[:12]}") for abi, pin in binary.pinned().items()
        ]
        checks += [_phone(sighting, settings) for sighting in seen]
    finally:
        for sighting in seen:
            if sighting.device:
                sighting.device.close()
    if not seen:
        remedy = (
            "Use a data cable, and turn on USB debugging under Developer options. Until then, bench measures the host."
        )
        checks.append(Check("Phones", "note", f"None is attached. {remedy}"))
    return [*checks, *_iphone_tools(), _capture()]


def _packages() -> Iterator[Check]:
    for package in _PACKAGES:
        try:
            yield Check(package, "ok", version(package))
        except PackageNotFoundError:
            yield Check(package, "problem", f"It is not installed. Run `pip install {package}`.")


def _cache() -> Check:
    remedy = "Set DEPLOYTOOL_CACHE to another folder."
    try:
        folder = cache_dir("")
    except OSError as error:
        return Check("Cache", "problem", f"Cannot create {error.filename}: {error.strerror}. {remedy}")
    if not os.access(folder, os.W_OK):
        return Check("Cache", "problem", f"{folder} is not writable. {remedy}")
    free = shutil.disk_usage(folder).free
    if free < _LOW_DISK_BYTES:
        return Check("Cache", "note", f"{folder} has only {free / 1e6:.0f} MB free. {remedy}")
    return Check("Cache", "ok", str(folder))


def _adb(config: Config) -> Iterator[Check]:
    server = configured_server(config)
    if server and server.running():
        yield Check("adb", "ok", f"server at {server}")
        return
    from deploytool.hardware.adb import usb

    reach = "over USB or by IP:PORT" if usb.available() else "by IP:PORT only, as libusb is missing or cannot start"
    if not server:
        yield Check("adb", "ok", f"no server, as configured; phones are reached {reach}")
    elif adb := adb_program():
        yield Check("adb", "problem", f"Its server does not start. Run `{adb} start-server` to see why.")
    else:
        remedy = "Install Android's platform-tools (`apt install adb`, `brew install android-platform-tools`)."
        yield Check("adb", "note", f"It is not installed, so phones are reached directly, {reach}. {remedy}")


def _update(seen: list[Sighting], config: Config) -> Iterator[Check]:
    phones = [s.device for s in seen if isinstance(s.device, AndroidDevice) and not configured_binary(s.info, config)]
    for abi in sorted({*binary.pinned(), *(phone.abis[0] for phone in phones)} or {"arm64-v8a"}):
        try:
            binary.download(abi, config, update=True)
        except DeviceError as error:
            yield Check(f"Update for {abi}", "problem", str(error))


def _phone(sighting: Sighting, config: Config) -> Check:
    phone = sighting.device
    if not phone:
        return Check(sighting.label, "problem", f"It is {sighting.state}. {sighting.remedy}")
    if not isinstance(phone, AndroidDevice):
        return Check(sighting.label, "ok", sighting.info.os or "ready")
    from deploytool.runners.benchmark_model.runner import BenchmarkModelRunner

    abi, notes = phone.abis[0], []
    try:
        if configured_binary(phone.info, config) or abi in binary.pinned():
            program = f"benchmark_model starts ({BenchmarkModelRunner(phone, None, config).prepare([])})"
        else:
            program = "benchmark_model will be downloaded on first use"
            binary.source(abi, config)
        conditions = phone.conditions()
    except (DeviceError, InputError) as error:
        return Check(sighting.label, "note" if isinstance(error, binary.NotPublished) else "problem", str(error))
    if phone.info.emulator:
        notes.append("An emulator's times say nothing about a phone's.")
    if conditions.throttled:
        notes.append("It is throttling; let it cool.")
    if conditions.battery_percent is not None and conditions.battery_percent < _LOW_BATTERY_PERCENT:
        notes.append(f"Its battery is at {conditions.battery_percent:.0f}%, which can slow it; charge it.")
    return Check(sighting.label, "note" if notes else "ok", " ".join([f"{phone.info.os}; {program}.", *notes]))


def _iphone_tools() -> Iterator[Check]:
    tools = ios.installed_tools()
    if not tools:
        yield Check("iPhones", "note", "To use them, install Xcode, or run `pipx install pymobiledevice3`.")
    for tool in tools:
        try:
            tool.phones()
            yield Check("iPhones", "ok", f"through {tool.program}")
        except DeployError as error:
            yield Check("iPhones", "note", str(error))


def _capture() -> Check:
    from deploytool.selection.capture_needs import missing_packages

    if missing := missing_packages():
        return Check("selection capture", "note", f"To capture training data, install: {' '.join(missing)}.")
    return Check("selection capture", "ok", "its packages are installed")
