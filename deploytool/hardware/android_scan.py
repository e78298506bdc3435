"""Find Android phones: through the adb server where there is one, else directly over TCP and USB."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from deploytool.config import Config
from deploytool.errors import DeviceError
from deploytool.hardware.adb.server import Listed, Server, ServerTransport, configured_server
from deploytool.hardware.adb.transport import Transport, Unreachable, split_address
from deploytool.hardware.android import AndroidDevice
from deploytool.hardware.sighting import Sighting
from deploytool.results.format import DeviceInfo

NO_PHONE_REMEDY = "Connect it with USB debugging on; `deploytool doctor` checks adb and the rest of the set-up."
REMEDIES = {
    "unauthorized": "Unlock the phone and accept 'Allow USB debugging', with 'Always allow' ticked.",
    "offline": "Reconnect its cable, or run `adb reconnect offline`.",
    "no permissions": "Let this user open the USB device: on Linux, install Android's udev rules and join plugdev.",
    "claimed": "Another program holds its USB port, most likely an adb server. Let deploytool use that server.",
    "needs pairing": "Wireless debugging needs the adb server: run `adb pair IP:PORT`, then `adb connect IP:PORT`.",
    "unreachable": "Check the address, and that the phone listens there (`adb tcpip 5555`).",
    "not answering": "Reconnect its cable, or restart it.",
}
_SETTLING = {"offline", "authorizing", "connecting"}
_SETTLE_S = 3


def scan(config: Config, names: Sequence[str], skip: Collection[str]) -> list[Sighting]:
    addresses = list(dict.fromkeys(name for name in names if split_address(name)))
    only_addresses = bool(names) and set(names) == set(addresses)
    server = configured_server(config)
    try:
        listing = _server_listing(server, addresses, may_start=not only_addresses) if server else None
    except OSError as error:
        raise DeviceError(
            f"Cannot reach the adb server at {server}: {error.strerror or error}. "
            "Start it or correct the address; DEPLOYTOOL_ADB_SERVER=none works without one."
        ) from error
    if server and listing is not None:
        if names and {listed.serial for listed in listing} >= set(names):
            listing = [listed for listed in listing if listed.serial in names]  # others may be in mid-measurement
        seen = [_unusable(listed.serial, listed.state, listed.model) for listed in listing if listed.state != "device"]
        transports: list[Transport] = [ServerTransport(server, item) for item in listing if item.state == "device"]
    else:
        seen, transports = [], _direct_transports(config, addresses, over_usb=not only_addresses)
    with ThreadPoolExecutor(32) as pool:
        seen = list(pool.map(_meet, (transport for transport in transports if transport.address not in skip))) + seen
    return _distinct(seen, names)


def _server_listing(server: Server, addresses: list[str], *, may_start: bool) -> list[Listed] | None:
    """None where there is no server, and the user asked for none in particular."""
    fresh = not server.running()
    if fresh and not ((may_start or server.chosen) and server.start()) and not server.chosen:
        return None
    new = [address for address in addresses if server.attach(address)]
    listing = server.listing()
    # On a server that has run for a while, "offline" is a lasting state.
    settling, deadline = _SETTLING if fresh or new else _SETTLING - {"offline"}, time.monotonic() + _SETTLE_S
    while any(listed.state in settling for listed in listing) and time.monotonic() < deadline:
        time.sleep(0.1)
        listing = server.listing()
    serials = {listed.serial for listed in listing}
    return listing + [Listed(address, "unreachable") for address in new if address not in serials]


def _direct_transports(config: Config, addresses: list[str], *, over_usb: bool) -> list[Transport]:
    from deploytool.hardware.adb import usb

    ports = usb.ports() if over_usb else []
    if not ports and not addresses:
        return []
    from deploytool.hardware.adb.direct import DirectTransport
    from deploytool.hardware.adb.keys import user_keys

    keys = user_keys(config)
    wired: list[Transport] = [DirectTransport.over_usb(port, keys) for port in ports]
    return wired + [DirectTransport.over_tcp(text, *at, keys) for text in addresses if (at := split_address(text))]


def _meet(transport: Transport) -> Sighting:
    try:
        device = AndroidDevice(transport)
    except DeviceError as error:
        cause = error.__cause__
        if isinstance(cause, Unreachable):
            return _unusable(transport.address, cause.state)
        return _unusable(transport.address, "unreachable" if getattr(cause, "errno", None) else "not answering")
    return Sighting(device.info, device)


def _unusable(address: str, state: str, model: str | None = None) -> Sighting:
    info = DeviceInfo(id=address.strip(), name=model or address.strip(), kind="android", model_code=model)
    remedy = REMEDIES.get("offline" if state in _SETTLING else state, "Restart it into Android.")
    return Sighting(info, state=state, remedy=remedy)


def _distinct(seen: list[Sighting], names: Sequence[str]) -> list[Sighting]:
    """One phone can be listed twice (cable and Wi-Fi), and two phones can share a serial."""

    def preference(sighting: Sighting) -> tuple[bool, bool]:
        address = sighting.info.address or ""
        return address not in names, bool(split_address(address)) or "._tcp" in address

    kept: dict[object, Sighting] = {}
    for sighting in sorted(seen, key=preference):
        phone = sighting.device
        key = (phone.properties.get("ro.serialno"), phone.boot_id) if isinstance(phone, AndroidDevice) else None
        if kept.setdefault(key if key and all(key) else id(sighting), sighting) is not sighting and phone:
            phone.close()
    phones = sorted(kept.values(), key=lambda sighting: (sighting.info.name, sighting.info.id))
    ids, addresses, numbers = (
        Counter(p.info.id for p in phones),
        Counter(p.info.address for p in phones),
        Counter[str](),
    )
    for info in (phone.info for phone in phones if ids[phone.info.id] > 1):
        numbers[info.id] += 1
        info.id = info.address if info.address and addresses[info.address] == 1 else f"{info.id}#{numbers[info.id]}"
    return phones
