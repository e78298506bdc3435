"""From --device names to devices. Naming only the host loads no ADB code."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from deploytool.config import Config
from deploytool.errors import DeviceError, InputError
from deploytool.hardware.device import Device
from deploytool.hardware.host import HostDevice
from deploytool.hardware.sighting import Sighting
from deploytool.progress import say
from deploytool.results.format import DeviceInfo


def _words(text: str | None) -> list[str]:
    return re.findall(r"[^\W_]+", (text or "").casefold().replace("+", " plus "))


def _resolve(name: str, config: Config) -> str:
    name = name.strip()
    aliases = {alias.casefold(): target for alias, target in config.aliases.items()}
    name = config.aliases.get(name, aliases.get(name.casefold(), name)).strip()
    return name.lower() if name.lower() in ("host", "all") else name


def _closeness(name: str, info: DeviceInfo) -> int:
    """3 for a serial or address, 2 for a whole name, 1 for words of a name, 0 for no match."""
    if name == "host" or info.kind == "host":
        return 3 if name in (info.kind, info.id) else 0
    if name == "all" or name.casefold() in (info.id.casefold(), (info.address or info.id).strip().casefold()):
        return 3
    asked = _words(name)
    maker, titles = _words(info.maker), (_words(info.name), _words(info.model_code))
    if not asked:
        return 0
    joined = "".join(asked)  # so that "pixel7" finds a Pixel 7, while "s2" does not find an S21
    if any(joined in ("".join(title), "".join(maker + title)) for title in titles):
        return 2
    runs = {"".join(t[start:end]) for t in titles for end in range(len(t) + 1) for start in range(end)}
    return int(joined in runs or set(asked) <= {*maker, *runs})


def matches(name: str, info: DeviceInfo, config: Config) -> bool:
    """Whether `name`, given as --device, could select this device."""
    return _closeness(_resolve(name, config), info) > 0


def configured_binary(info: DeviceInfo, config: Config) -> Path | None:
    """The benchmark_binary of the [devices] table that names this device most exactly."""
    offers = [
        (0.5 if name == "all" and info.kind != "host" else _closeness(name, info), table.benchmark_binary)
        for key, table in config.devices.items()
        if table.benchmark_binary and (name := _resolve(key, config))
    ]
    closeness, path = max(offers, key=lambda offer: offer[0], default=(0, ""))
    return Path(path) if closeness else None


def survey(config: Config, names: Sequence[str] = (), skip: Collection[str] = ()) -> list[Sighting]:
    """The attached phones in any state. `names` may add phones at IP:PORT, and spares others when all are serials.

    Android phones whose `info.address` is in `skip` are left out, and get no command.
    """
    from deploytool.hardware.android_scan import scan
    from deploytool.hardware.ios import list_iphones

    wanted = [_resolve(name, config) for name in names]
    seen = scan(config, wanted, skip)
    if wanted and all(any(name in (s.info.id, s.info.address) for s in seen) for name in wanted):
        return seen
    return seen + [
        Sighting(phone.info, None, "not ready", phone.problem) if phone.problem else Sighting(phone.info, phone)
        for phone in list_iphones()
    ]


def find_devices(names: Sequence[str], config: Config) -> list[Device]:
    """The named devices, each once. With no names: the phone in ANDROID_SERIAL, or every phone, or else the host."""
    if not names and (serial := os.environ.get("ANDROID_SERIAL")):
        names = [serial]
    wanted = [_resolve(name, config) for name in names]
    if "" in wanted:
        raise InputError("--device is empty. Name a device, as `deploytool devices` lists them.")
    phones = [name for name in names if _resolve(name, config) != "host"]
    seen = survey(config, phones) if phones or not names else []
    chosen: dict[str, Device] = {}
    try:
        if not names and not seen:
            say("No phone is attached, so this measures the host.")
            return [HostDevice()]
        picked = [device for name in names or ["all"] for device in select(name, seen, config)]
        chosen = {device.info.id: device for device in picked}
    finally:
        for sighting in seen:
            if sighting.device and sighting.info.id not in chosen:
                sighting.device.close()
    if not names and seen:
        say("Using every attached phone: " + ", ".join(sighting.label for sighting in seen if sighting.device))
    return list(chosen.values())


def select(name: str, seen: list[Sighting], config: Config) -> list[Device]:
    """What one --device name picks. Raises if that is nothing usable, or more than one phone."""
    name = _resolve(name, config)
    if name == "host":
        return [HostDevice()]
    closest = max((_closeness(name, sighting.info) for sighting in seen), default=0)
    found = [sighting for sighting in seen if closest and _closeness(name, sighting.info) == closest]
    if not found:
        raise DeviceError(_absent(name, seen))
    if len(found) > 1 and name != "all":
        labels = ", ".join(sighting.label for sighting in found)
        raise InputError(f"--device {name!r} matches several phones: {labels}. Name one by its serial.")
    ready = [sighting.device for sighting in found if sighting.device]
    problems = [sighting.problem for sighting in found if not sighting.device]
    if not ready:
        raise DeviceError("\n".join(problems))
    for problem in problems:
        say(f"Warning: {problem}")
    return ready


def _absent(name: str, seen: list[Sighting]) -> str:
    from deploytool.hardware.android_scan import NO_PHONE_REMEDY

    if not seen:
        return f"No phone is attached, so --device {name!r} is absent. {NO_PHONE_REMEDY}"
    ready = ", ".join(sighting.label for sighting in seen if sighting.device)
    lines = [f"No attached phone matches --device {name!r}." + (f" Choose from: {ready}." if ready else "")]
    return "\n".join(lines + [sighting.problem for sighting in seen if not sighting.device])
