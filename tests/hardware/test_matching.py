import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from deploytool import DeviceError, InputError
from deploytool.config import Config, DeviceConfig
from deploytool.hardware.discovery import configured_binary, find_devices, matches, select
from deploytool.hardware.sighting import Sighting
from deploytool.results.format import DeviceInfo

CONFIG = Config(aliases={"Old": "s6 edge", "desk": "host"})


def phone(serial, name, code, maker="samsung", address=None):
    info = DeviceInfo(serial, name, "android", code, maker=maker, address=address or serial)
    return Sighting(info, SimpleNamespace(info=info))


SEEN = [
    phone("A1", "Galaxy S6", "SM-G920F"),
    phone("A2", "Galaxy S6 Edge", "SM-G925F"),
    phone("A3", "Galaxy S21+", "SM-G996B", address="127.0.0.1:5555"),
    phone("A4", "Pixel 7 Pro", "Pixel 7 Pro", "Google"),
    Sighting(DeviceInfo("A5", "A5", "android"), state="unauthorized", remedy="Accept the prompt."),
]


@pytest.mark.parametrize(
    ("name", "serial"),
    {
        "a1": "A1",
        "Galaxy S6": "A1",
        "samsung galaxy-s6": "A1",
        "g920f": "A1",
        "SM_G925F": "A2",
        " edge s6 ": "A2",
        "old": "A2",
        "s21+": "A3",
        "s21 plus": "A3",
        "127.0.0.1:5555": "A3",
        "pixel7": "A4",
        "google": "A4",
        "desk": "host",
    }.items(),
)
def test_a_name_picks_one_device(name, serial):
    (device,) = select(name, SEEN, CONFIG)
    assert device.info.id == serial
    assert matches(name, device.info, CONFIG)


def test_an_ambiguous_name_lists_the_candidates():
    with pytest.raises(InputError, match=r"Galaxy S6 \(A1\), Galaxy S6 Edge \(A2\)"):
        select("s6", SEEN, CONFIG)


@pytest.mark.parametrize("name", ["s2", "s7", "pixel 8", "--", "127.0.0.1:5556"])
def test_nothing_stands_in_for_an_absent_phone(name):
    with pytest.raises(DeviceError, match=r"(?s)No attached phone matches.*A5 cannot be used: unauthorized"):
        select(name, SEEN, CONFIG)


def test_an_unauthorised_phone(capsys):
    with pytest.raises(DeviceError, match="Accept the prompt"):
        select("A5", SEEN, CONFIG)
    with pytest.raises(DeviceError, match="Accept the prompt"):
        select("all", SEEN[4:], CONFIG)
    assert len(select("all", SEEN, CONFIG)) == 4
    assert "A5 cannot be used" in capsys.readouterr().err


def test_the_most_exact_table_gives_the_binary():
    config = Config(devices={name: DeviceConfig(benchmark_binary=name) for name in ("all", "s6", "A2")})
    assert [configured_binary(seen.info, config) for seen in SEEN[:3]] == [Path("s6"), Path("A2"), Path("all")]


def test_the_host():
    (host,) = find_devices(["host", "HOST"], CONFIG)
    assert host.info.kind == "host"
    assert not matches("all", host.info, CONFIG)
    assert host.conditions().at > 0
    with pytest.raises(InputError, match="empty"):
        find_devices([""], CONFIG)


def test_naming_the_host_loads_no_adb_code():
    code = (
        "import sys; from deploytool.hardware.discovery import Config, find_devices; find_devices(['host'], Config());"
        "print([name for name in sys.modules if 'adb' in name or 'detector' in name or 'android' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
