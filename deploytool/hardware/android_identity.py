"""Who a phone is, from its system properties."""

import hashlib
import re
import threading
from collections.abc import Mapping

from deploytool.outputs import cache_dir, write_atomic
from deploytool.results.format import DeviceInfo

_OWN_NAMES = (
    "ro.product.marketname",
    "ro.product.vendor.marketname",
    "ro.vendor.oplus.market.name",
    "ro.oppo.market.name",
    "ro.config.marketing_name",
    "ro.vivo.market.name",
    "ro.semc.product.name",
)
_CHIPS = ("ro.soc.model", "ro.chipname", "ro.hardware.chipname", "ro.board.platform")
_PLACEHOLDER_SERIALS = ("", "unknown", "0123456789abcdef")
_one_lookup = threading.Lock()  # or each of many phones loads the database at once


def parse_properties(text: str) -> dict[str, str]:
    """The output of getprop."""
    return dict(re.findall(r"^\[([^\]\n]+)\]: \[(.*)\]\r*$", text, re.MULTILINE))


def _first(properties: Mapping[str, str], *keys: str) -> str | None:
    return next(filter(None, (properties.get(key, "").strip() for key in keys)), None)


def abis(properties: Mapping[str, str]) -> list[str]:
    """What the phone can run, best first."""
    return (_first(properties, "ro.product.cpu.abilist", "ro.product.cpu.abi") or "unknown").split(",")


def marketing_name(model_code: str) -> str:
    """Galaxy S6 for SM-G920F. The look-up takes a second, so answers are kept."""
    kept = cache_dir("phone-names") / hashlib.sha256(model_code.encode()).hexdigest()[:32]
    with _one_lookup:
        if not kept.exists():
            write_atomic(kept, _look_up(model_code) or model_code)
    return kept.read_text(encoding="utf-8")


def _look_up(model_code: str) -> str:
    from device_detector import DeviceDetector

    agent = f"Mozilla/5.0 (Linux; Android 10; {model_code} Build/A) AppleWebKit/537.36 Chrome/99.0 Mobile Safari"
    found = DeviceDetector(agent, skip_bot_detection=True).parse()
    name = found.device_model()
    return f"{found.device_brand()} {name}" if re.match(r"\d|Phone\b", name) else name  # "6" needs its "OnePlus"


def identify(properties: Mapping[str, str], address: str) -> DeviceInfo:
    """The id is the hardware serial where there is a real one, so that it outlives a change of cable or port."""
    emulator = "1" in (properties.get("ro.kernel.qemu"), properties.get("ro.boot.qemu"))
    serial = _first(properties, "ro.serialno", "ro.boot.serialno") or ""
    code = _first(properties, "ro.product.model")
    release, level = _first(properties, "ro.build.version.release"), properties.get("ro.build.version.sdk", "")
    if emulator:
        name = f"Emulator {_first(properties, 'ro.boot.qemu.avd_name') or code or ''}".strip()
    else:
        name = _first(properties, *_OWN_NAMES) or (marketing_name(code) if code else "Android device")
    return DeviceInfo(
        id=address.strip() if emulator or serial.lower() in _PLACEHOLDER_SERIALS else serial,
        name=name,
        kind="android",
        model_code=code,
        os=f"Android {release}" if release else "Android",
        os_build=_first(properties, "ro.build.fingerprint"),
        api_level=int(level) if re.fullmatch(r"[0-9]{1,3}", level) else None,
        abi=abis(properties)[0],
        chip=_first(properties, *_CHIPS),
        emulator=emulator,
        maker=_first(properties, "ro.product.manufacturer", "ro.product.brand"),
        address=address,
    )
