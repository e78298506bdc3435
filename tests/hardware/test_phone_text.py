"""What adb, getprop and dumpsys print."""

from hypothesis import given, settings
from hypothesis import strategies as st

from deploytool.hardware.adb.server import parse_listing
from deploytool.hardware.android_conditions import ConditionsReader
from deploytool.hardware.android_identity import identify, parse_properties
from tests.phone.samples import public_samples
from tests.support import SAMPLES, needs_samples


@public_samples("adb_devices")
def test_states(path, expected):
    assert [listed.state for listed in parse_listing(path.read_text())] == expected["states"]


def test_serials_keep_their_spaces():
    text = " A1   device usb:3-3 model:x device:y transport_id:15\nadb-b (2)._adb-tls-connect._tcp\tdevice\n"
    first, second = parse_listing(text)
    assert (first.serial, first.usb, first.transport_id) == (" A1", "3-3", "15")
    assert second.serial == "adb-b (2)._adb-tls-connect._tcp"


@public_samples("getprop", "build_prop")
def test_identity(path, expected):
    text = path.read_text()
    properties = parse_properties(text) or dict(line.split("=", 1) for line in text.splitlines() if "=" in line)
    info = identify(properties, "address")
    found = {
        "sdk": info.api_level,
        "release": info.os.removeprefix("Android "),
        "model": info.model_code,
        "abi": info.abi,
    }
    assert {key: found[key] for key in expected} == expected


def test_names():
    def name(**properties):
        return identify({f"ro.{key.replace('_', '.')}": value for key, value in properties.items()}, "a").name

    assert name(product_model="SAMSUNG-SM-G920A") == "Galaxy S6"
    assert name(product_model="ONEPLUS A6003") == "OnePlus 6"
    assert name(product_model="SM-G920F", product_marketname="Its own") == "Its own"
    assert name(product_model="sdk_gphone64", boot_qemu="1") == "Emulator sdk_gphone64"


def test_crlf_properties():
    assert parse_properties("[a.b]: [1]\r\n[c]: [x [y]]\r\r\n") == {"a.b": "1", "c": "x [y]"}


@public_samples("dumpsys_battery")
def test_battery(path, expected):
    conditions = ConditionsReader().read(path.read_text())
    assert (conditions.battery_percent, conditions.temperature_c) == (expected["level"], expected.get("temperature_c"))
    assert conditions.throttled is None


@public_samples("dumpsys_thermalservice")
def test_thermal_service(path, expected):
    conditions = ConditionsReader().read(path.read_text())
    assert conditions.thermal_status == expected["status"]
    assert conditions.temperature_c == expected.get("cpu_c", 38.2)


@needs_samples
def test_any_thermal_status_is_throttling():
    dump = (SAMPLES / "public/dumpsys_thermalservice/galaxy_a52_android12.txt").read_text()
    assert ConditionsReader().read(dump).throttled is False
    assert ConditionsReader().read(dump.replace("Thermal Status: 0", "Thermal Status: 1")).throttled is True


def test_before_android_10_a_falling_cap_is_throttling():
    def verdicts(*caps):
        reader = ConditionsReader()
        return [reader.read(f"clock cpu4 800000 {cap} 2100000\n").throttled for cap in caps]

    assert verdicts(2100000, 1500000, 2100000) == [False, True, False]
    assert verdicts(1500000, 1500000, 1000000) == [None, None, True]


PIECES = [
    "level: ",
    "scale: ",
    "temperature: ",
    "0",
    "-1",
    "9" * 30,
    "\n",
    "\r",
    " ",
    "clock cpu0 ",
    "device",
    "[",
    "]: [",
]
PIECES += ["]", "Current temperatures from HAL:", "Temperature{mValue=", ", mType=0, mName=", "NaN", " usb:", "²"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_text_breaks_a_parser(text):
    assert ConditionsReader().read(text).temperature_c != 0
    assert all(listed.serial for listed in parse_listing(text))
    assert identify(parse_properties(text) | {"ro.build.version.sdk": text}, "a").id == "a"
