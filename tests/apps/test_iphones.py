"""Finding iPhones, and installing on them."""

import json

import pytest

from deploytool.hardware.ios import list_iphones
from tests.apps.phones import LISTINGS, UDID, IPhoneTool, script
from tests.support import SAMPLES, cli, needs_samples


@pytest.fixture(autouse=True)
def only_these_programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


def sample(name):
    return (SAMPLES / "public/devicectl" / name).read_text()


def unpaired():
    """The sample breaks off after one device."""
    return "{" + sample("unpaired_empty_hardware_fragment.txt").strip().removesuffix(",") + "]}}"


@needs_samples
def test_a_real_listing(tmp_path):
    IPhoneTool(tmp_path, "xcrun", listing=sample("iphone13_wifi.txt"), table=sample("iphone16_table_then_json.txt"))
    (phone,) = list_iphones()
    info = phone.info
    assert (info.id, info.name, info.model_code, info.os) == (UDID, "iPhone 13", "iPhone14,5", "iOS 17.5.1")
    assert phone.problem is None
    assert "iPhone 13" in cli("devices").stdout


@needs_samples
def test_a_phone_that_devicectl_cannot_pair_falls_to_the_other_program(tmp_path):
    IPhoneTool(tmp_path, "xcrun", listing=unpaired())
    assert "not paired" in list_iphones()[0].problem
    done = cli("app", "install")
    assert (done.returncode, "tap Trust" in done.stderr) == (3, True)
    IPhoneTool(tmp_path, "pymobiledevice3")
    assert [(phone.info.name, phone.tool.program) for phone in list_iphones()] == [("iPhone 13", "pymobiledevice3")]


def test_each_phone_is_listed_once(tmp_path):
    IPhoneTool(tmp_path, "xcrun")
    IPhoneTool(tmp_path, "pymobiledevice3")
    assert [phone.tool.program for phone in list_iphones()] == ["xcrun"]


@pytest.mark.parametrize(
    ("part", "change", "problems"),
    [
        ("hardwareProperties", {"reality": "simulated"}, []),
        ("hardwareProperties", {"platform": "watchOS"}, []),
        ("connectionProperties", {"tunnelState": "unavailable"}, []),
        ("deviceProperties", {"developerModeStatus": "disabled"}, ["Developer Mode is off"]),
    ],
)
def test_what_cannot_be_measured(tmp_path, part, change, problems):
    device = LISTINGS["xcrun"]["result"]["devices"][0]
    IPhoneTool(tmp_path, "xcrun", listing=json.dumps({"result": {"devices": [device | {part: device[part] | change}]}}))
    assert [phone.problem.split(".")[0] for phone in list_iphones()] == problems


def test_no_program_or_a_broken_one_means_no_phone(tmp_path):
    assert list_iphones() == []
    script(tmp_path / "bin/xcrun", "echo 'xcrun: error: unable to find utility \"devicectl\"' >&2; exit 72")
    IPhoneTool(tmp_path, "pymobiledevice3", listing="[{")
    assert list_iphones() == []


@pytest.mark.parametrize("program", ["xcrun", "pymobiledevice3"])
def test_install(tmp_path, program):
    tool = IPhoneTool(tmp_path, program, apps=[])
    (tmp_path / "My App.app").mkdir()
    (tmp_path / "My App.app/id").write_text("dev.deploytool.app")
    assert cli("app", "install", "--app", "My App.app").returncode == 0
    assert list_iphones()[0].tool.apps(UDID) == ["dev.deploytool.app"]
    tool.set(udid=None)
    done = cli("app", "install", "--app", "My App.app", "--device", UDID)
    assert (done.returncode, "Device not found" in done.stderr) == (3, True)
