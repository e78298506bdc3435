"""Finding phones, and the devices and doctor commands."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import usb1
from adb_shell.transport.tcp_transport import TcpTransport

import deploytool
from deploytool import DeviceError, InputError
from deploytool.config import AndroidConfig, Config
from deploytool.hardware.adb import server as adb_server
from deploytool.hardware.discovery import find_devices, survey
from tests.phone.cable import Cable
from tests.phone.lab import SERVER_PORT
from tests.phone.phone import listening, wait_for
from tests.support import cli


def ids(*names, config=None):
    found = find_devices(names, config or Config())
    for device in found:
        device.close()
    return [device.info.id for device in found]


def test_s6_finds_an_sm_g920f(lab, monkeypatch):
    s6, s8 = lab.phone("SM-G920F"), lab.phone("SM-G950F")
    lab.server(s6, s8)
    assert ids("s6") == [s6.serial]
    assert ids() == ids("all") == ids("s6", "s8", s6.address) == [s6.serial, s8.serial]
    assert ids("host", s8.serial) == ["host", s8.serial]
    assert [seen.info.id for seen in survey(Config(), skip=[s6.address])] == [s8.serial]
    monkeypatch.setenv("ANDROID_SERIAL", s8.address)
    assert ids() == [s8.serial]


def test_the_devices_command(lab):
    phone, lost = lab.phone(properties={"ro.product.marketname": "Galaxy \x1b[31mS6"}), lab.phone()
    lab.server(phone, lost)
    lost.kill()
    Path("deploytool.toml").write_text(f'[aliases]\nbench = "{phone.serial}"')
    done = cli("devices")
    host, *rows = done.stdout.splitlines()[1:]
    assert host.startswith("host")
    assert any(row.split()[-2:] == ["ready", "bench"] and "Galaxy \\x1b[31mS6" in row for row in rows)
    assert any(row.startswith(lost.address) and "offline" in row for row in rows)
    assert "Reconnect its cable" in done.stderr
    assert {row["state"] for row in json.loads(cli("devices", "--json").stdout)} == {"ready", "offline"}


def test_one_phone_twice_and_two_phones_with_one_serial(lab):
    first = lab.phone()
    twin = lab.phone(properties={"ro.serialno": first.serial})
    with Cable(lab.port(), first) as second_way:
        lab.server(first, second_way)
        assert ids() == [first.serial]
        assert ids(second_way.address, "all") == [first.serial]
        lab.server(twin)
        assert ids() == [first.address, twin.address]


def test_the_server_is_started_and_left_running(lab, monkeypatch, capsys):
    monkeypatch.delenv("DEPLOYTOOL_ADB_SERVER")
    phone = lab.phone()
    assert ids(phone.address) == [phone.serial]
    assert not listening(SERVER_PORT)  # an address needs none
    assert ids() == ["host"]
    assert "measures the host" in capsys.readouterr().err
    assert listening(SERVER_PORT)
    assert ids(phone.address) == ids("s6") == [phone.serial]


def test_adbs_own_variables(lab, monkeypatch):
    phone = lab.phone()
    lab.server(phone, port=5100)
    monkeypatch.delenv("DEPLOYTOOL_ADB_SERVER")
    for name, value in (("ANDROID_ADB_SERVER_PORT", "5100"), ("ADB_SERVER_SOCKET", "tcp:localhost:5100")):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert ids("s6") == [phone.serial]
    assert ids("s6", config=Config(android=AndroidConfig(adb_server="127.0.0.1:5100"))) == [phone.serial]
    assert not listening(SERVER_PORT)


def test_absence_is_an_error(lab, monkeypatch):
    with pytest.raises(DeviceError, match=r"unreachable\. Check the address"):
        ids("127.0.0.1:5999")
    monkeypatch.setenv("DEPLOYTOOL_ADB_SERVER", "127.0.0.2:5037")  # remote, as far as deploytool knows
    with pytest.raises(DeviceError, match="Cannot reach the adb server"):
        ids()
    monkeypatch.setenv("DEPLOYTOOL_ADB_SERVER", "lab server")
    with pytest.raises(InputError, match="HOST:PORT"):
        ids()
    lab.server()
    with pytest.raises(DeviceError, match=r"unreachable\. Check the address"):
        ids("127.0.0.1:5999")


def test_without_adb(lab, monkeypatch):
    monkeypatch.delenv("DEPLOYTOOL_ADB_SERVER")
    monkeypatch.setattr(adb_server.shutil, "which", lambda *args, **kwargs: None)
    monkeypatch.setattr("deploytool.hardware.adb.usb.ports", list)
    with pytest.raises(DeviceError, match="No phone is attached"):
        ids("s6")
    (check,) = [check for check in deploytool.doctor() if check.subject == "adb"]
    assert (check.status, "platform-tools" in check.detail) == ("note", True)


def test_doctor(lab):
    good, bad = lab.phone(), lab.phone("SM-G950F")
    good.set_dump("battery", "  level: 9\n")
    lab.server(good, bad)
    shutil.copy(lab.binary, "good")
    Path("bad").write_text("#!/bin/sh\necho 'CANNOT LINK EXECUTABLE: cannot locate symbol \"stderr\"'; exit 1")
    Path("deploytool.toml").write_text('devices.s6.benchmark_binary = "good"\ndevices.s8.benchmark_binary = "bad"')
    done = cli("doctor")
    lines = {line.split()[2]: line for line in done.stdout.splitlines() if "Galaxy" in line}
    assert done.returncode == 3
    assert lines["S6"].startswith("note")
    assert "benchmark_model starts" in lines["S6"]
    assert "battery is at 9%" in lines["S6"]
    assert lines["S8"].startswith("problem")
    assert "needs a newer Android" in lines["S8"]


def test_a_named_address_that_went_offline_is_connected_again(lab):
    phone = lab.phone()
    lab.server(phone)
    phone.kill()
    wait_for(lambda: "\tdevice" not in lab.run_adb("devices"))
    phone.start()
    assert ids(phone.address) == [phone.serial]


def test_usb_without_a_server(lab, monkeypatch):
    """libusb is replaced: one port leads to a real adbd, and two cannot be opened."""
    phone = lab.phone()

    class Wire(TcpTransport):
        def __init__(self, number, error=None):
            super().__init__("127.0.0.1", phone.port)
            self.port_path, self.serial_number, self._error = [1, number], f"USB{number}", error

        def connect(self, timeout):
            if self._error:
                raise self._error
            super().connect(timeout)

    def plugged_in():
        return [Wire(1), Wire(2, usb1.USBErrorBusy()), Wire(3, usb1.USBErrorAccess())]

    monkeypatch.setattr("deploytool.hardware.adb.usb.UsbTransport", SimpleNamespace(find_all_adb_devices=plugged_in))
    states = {device.id: device.state for device in deploytool.devices() if device.kind == "android"}
    assert states == {phone.serial: "ready", "USB2": "claimed", "USB3": "no permissions"}
    assert ids("s6") == ids("USB1") == [phone.serial]
