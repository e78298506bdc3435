"""Commands and files, through a real adbd."""

import random
import threading
import time
from pathlib import Path

import pytest

from deploytool.errors import DeviceError, TransientError
from deploytool.hardware import android_files
from deploytool.hardware.adb.transport import Refused
from deploytool.hardware.android_files import FOLDER, PhoneFiles
from tests.phone.phone import wait_for


def file_of(name, size):
    Path(name).write_bytes(random.Random(name).randbytes(size))
    return Path(name)


@pytest.mark.parametrize("android", [5, 7])
def test_commands_and_transfers(lab, reach, android):
    phone = lab.phone(android=android)
    device = reach(phone)
    done = device.shell("echo out; echo err >&2; cat; echo -n '\\0377'; exit 7")
    assert (done.exit_code, done.output) == (7, "out\nerr\n\ufffd")
    assert device.shell(f"echo {'x' * 100_000} # a comment").output == "x" * 100_000 + "\n"

    big = file_of("big", 6_000_000)
    device.push(big, "/data/local/tmp/a b", 0o755)
    assert device.pull("/data/local/tmp/a b") == big.read_bytes()
    assert phone.path("/data/local/tmp/a b").stat().st_mode & 0o100
    with pytest.raises(Refused, match="No such file"):
        device.pull("/data/local/tmp/absent")
    with pytest.raises(Refused, match="Read-only"):
        device.push(file_of("small", 10), "/system/small")
    with pytest.raises(FileNotFoundError):
        device.push(Path("absent"), "/data/local/tmp/b")
    assert device.shell("echo still").output == "still\n"


def test_a_silent_command_lives_and_a_frozen_phone_does_not(lab, reach, monkeypatch):
    phone = lab.phone()
    device = reach(phone)
    monkeypatch.setenv("DEPLOYTOOL_ADB_TIMEOUT", "2.5")
    device.recover()
    assert device.shell("sleep 3; echo woke").output == "woke\n"
    threading.Timer(0.2, phone.freeze).start()
    with pytest.raises(TransientError, match="no answer"):
        device.shell("sleep 500", timeout_s=600)
    phone.thaw()
    device.recover()
    with pytest.raises(DeviceError, match="did not end in"):
        device.shell("sleep 501", timeout_s=0.5)
    wait_for(lambda: phone.programs() == ["adbd"])


def test_partial_output_is_never_returned(lab, reach):
    phone = lab.phone()
    device = reach(phone)
    with pytest.raises(TransientError, match="Lost Galaxy S6"):
        device.shell("echo half; killall -9 adbd; sleep 5")
    phone.start()
    phone.set_properties({"init.svc.bootanim": "running"})
    threading.Timer(0.5, phone.set_properties, [{"init.svc.bootanim": "stopped"}]).start()
    device.recover()
    assert "[stopped]" in device.shell("getprop").output


def test_another_phone_at_the_same_address_is_not_taken_for_it(lab, monkeypatch, reach):
    phone = lab.phone()
    device = reach(phone)
    phone.set_properties({"ro.serialno": "OTHER"})
    monkeypatch.setattr("deploytool.hardware.android.silence_s", lambda: 0.3)
    with pytest.raises(DeviceError, match="another phone"):
        device.recover()
    with pytest.raises(TransientError):
        device.shell("true")


def test_closing_does_not_wait_for_a_command(lab, reach):
    phone = lab.phone()
    device, errors = reach(phone), []

    def run():
        with pytest.raises(TransientError) as raised:
            device.shell("while sleep 0.1; do echo busy >/sdcard/busy; echo; done", timeout_s=600)
        errors.append(raised.value)

    (worker := threading.Thread(target=run)).start()
    wait_for(phone.path("/sdcard/busy").exists)
    device.close()
    worker.join()
    assert "interrupted" in str(errors[0])


def test_conditions(lab, reach):
    phone = lab.phone()
    for core, now in ((0, 400000), (10, 2100000)):
        (folder := phone.system / f"sys/devices/system/cpu/cpu{core}/cpufreq").mkdir(parents=True)
        for name, value in (("scaling_cur", now), ("scaling_max", 2100000), ("cpuinfo_max", 2100000)):
            (folder / f"{name}_freq").write_text(f"{value}\n")
    (phone.system / "sys/devices/system/cpu/cpu1").mkdir()  # offline
    now = reach(phone).conditions()
    assert (now.temperature_c, now.battery_percent, now.cpu_mhz, now.throttled) == (30.5, 80, [400, 2100], False)
    assert now.at == pytest.approx(time.time(), abs=600)


@pytest.mark.parametrize("android", [5, 7])
def test_files_are_pushed_once_and_mended(lab, reach, android):
    phone = lab.phone(android=android)
    device, model = reach(phone), file_of("model", 5000)
    with device.lock():
        (remote,) = PhoneFiles(device).put([model])
    pushed = phone.path(remote).stat().st_ctime_ns
    with device.lock():
        files = PhoneFiles(device)
        assert files.put([model]) == [remote]
    assert phone.path(remote).stat().st_ctime_ns == pushed

    phone.path(remote).write_bytes(bytes(5000))
    with device.lock():
        files.put([model])
        assert phone.path(remote).read_bytes() == model.read_bytes()
        file_of("retrained", 5000).replace(model)
        assert phone.path(files.put([model])[0]).read_bytes() == model.read_bytes()


def test_what_stays_on_the_phone_is_bounded(lab, reach, monkeypatch):
    monkeypatch.setattr(android_files, "BUDGET_BYTES", 1_000_000)
    phone = lab.phone()
    device, program = reach(phone), file_of("program", 300_000)
    with device.lock():
        files = PhoneFiles(device)
        remotes = [files.put([program, file_of(f"model{i}", 300_000)]) for i in range(5)]
    kept = {str(path.name) for path in phone.path(FOLDER).iterdir()}
    assert kept == {Path(remote).name for remote in (*remotes[3], *remotes[4])}
    assert [path.name for path in phone.path(FOLDER).parent.iterdir()] == ["files"]


def test_a_full_phone(lab, reach):
    phone = lab.phone(storage_mb=4)
    device = reach(phone)
    with device.lock():
        files = PhoneFiles(device)
        files.put([file_of("old", 2_500_000)])
        (remote,) = files.put([new := file_of("new", 2_500_000)])
        assert phone.path(remote).read_bytes() == new.read_bytes()
        with pytest.raises(DeviceError, match=r"storage .* is full. Free \d MB"):
            files.put([file_of("huge", 5_000_000)])
