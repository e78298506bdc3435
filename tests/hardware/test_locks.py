import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from deploytool.errors import DeviceError
from deploytool.hardware import locks
from deploytool.hardware.android import RUNNING, WORK
from tests.phone.phone import wait_for
from tests.support import require

HOLDER = """
import sys
from deploytool.hardware.discovery import Config, find_devices
(device,) = find_devices([sys.argv[1]], Config())
with device.lock():
    device.conditions()
    print("held", flush=True)
    sys.stdin.read()
"""


@contextmanager
def held_by_another_process(name, **environment):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, name], stdin=pipe, stdout=pipe, env=os.environ | environment
    ) as it:
        assert it.stdout.readline().strip() == b"held"
        yield it


def test_the_lock_holds_until_its_process_dies(monkeypatch, capsys):
    monkeypatch.setattr(locks, "WAIT_S", 0.2)
    with held_by_another_process("host") as holder:
        with pytest.raises(DeviceError, match="Another deploytool"), locks.device_lock("host"):
            pass
        assert "Waiting for host" in capsys.readouterr().err
        with locks.device_lock("another device"):
            holder.kill()
            holder.wait()
        with locks.device_lock("host"):
            assert not capsys.readouterr().err


def test_another_user_shares_the_lock(monkeypatch):
    root = sys.platform == "linux" and os.geteuid() == 0
    require(root and int(Path("/proc/self/uid_map").read_text().split()[2]) > 65534, "root, to act as a second user")
    code = (
        "import os, filelock; from deploytool.hardware import locks; locks.WAIT_S = 0\n"
        "with locks.device_lock('warm'): os.setuid(65534)\n"
        "try:\n with locks.device_lock('phone'): print('mine')\n"
        "except locks.DeviceError as error: print(error)"
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        Path(shared).chmod(0o1777)
        monkeypatch.setenv("DEPLOYTOOL_LOCKS", f"{shared}/locks")
        with locks.device_lock("phone"):
            assert "Another deploytool" in subprocess.check_output([sys.executable, "-c", code], text=True)
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "mine\n"


def test_a_host_that_shares_no_folder_still_waits(lab, reach, tmp_path):
    phone = lab.phone()
    device, got = reach(phone), threading.Event()

    def claim():
        with device.lock():
            device.shell("true")
            got.set()

    with held_by_another_process(phone.address, DEPLOYTOOL_LOCKS=str(tmp_path / "elsewhere")) as holder:
        (waiter := threading.Thread(target=claim)).start()
        assert not got.wait(1)
        holder.kill()
        waiter.join()
    assert got.is_set()


def test_claimants_never_overlap(lab, reach, monkeypatch):
    monkeypatch.setattr(locks, "device_lock", lambda _: threading.Lock())
    phone, codes = lab.phone(), []

    def work(device):
        for _ in range(3):
            with device.lock():
                codes.append(device.shell("mkdir /sdcard/mine && sleep 0.03 && rmdir /sdcard/mine").exit_code)

    workers = [threading.Thread(target=work, args=[reach(phone)]) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert codes == [0] * 9


def test_the_next_holder_ends_what_a_crash_left_running(lab, reach):
    phone = lab.phone()
    device = reach(phone)
    device.shell(f"mkdir -p {WORK}; touch {WORK}/x; trap '' HUP; tail -f {WORK}/x >/dev/null 2>&1 & echo $! >{RUNNING}")
    wait_for(lambda: "tail" in phone.programs())
    with device.lock():
        assert device.shell(f"ls {WORK}").output == ""
    wait_for(lambda: "tail" not in phone.programs())
