"""A real scheduler, and agents with real adb servers and adbd, each host in a network namespace of its own."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

import deploytool
from deploytool import farm
from deploytool.farm import client
from tests.graphs import chain
from tests.phone.lab import open_lab
from tests.phone.phone import wait_for
from tests.support import cli

SCHEDULER = "10.77.0.1:8786"


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@pytest.fixture
def serve(tmp_path):
    """Start a `deploytool farm` process in the calling thread's network."""
    processes = []

    def serve(*args):
        command = [sys.executable, "-m", "deploytool", "farm", *map(str, args)]
        with (tmp_path / f"farm-{len(processes)}.log").open("w") as log:
            processes.append(psutil.Popen(command, stderr=log, env=os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}))
        return processes[-1]

    yield serve
    for process in processes:
        if process.poll() is None:
            process.kill()
        process.wait()
    assert not [log for log in tmp_path.glob("farm-*.log") if "Traceback" in log.read_text()]


def listeners(process):
    sockets = subprocess.check_output(["nsenter", f"--net=/proc/{process.pid}/ns/net", "ss", "-Hltnp"], text=True)
    return [tuple(line.split()[3].rsplit(":", 1)) for line in sockets.splitlines() if f"pid={process.pid}," in line]


def answers_plain_text(address):
    with socket.create_connection(address, timeout=60) as link:
        link.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        try:
            return b"HTTP" in link.recv(100)
        except ConnectionResetError:
            return False


class UsbHost:
    """A namespace joined to the test's own by a cable, with one phone and an agent. A thread keeps it open."""

    def __init__(self, number, folder, serve, model):
        self._work, self._ready, self._end = (number, folder, serve, model), threading.Event(), threading.Event()
        ip(f"link add host{number} type veth peer name cable{number}", f"link set host{number} master farm up")
        self._thread = threading.Thread(target=self._live, args=(threading.get_native_id(),))
        self._thread.start()
        assert self._ready.wait(300)

    def _live(self, outside):
        number, folder, serve, model = self._work
        with open_lab(folder) as inside:
            move = ["ip", "link", "set", f"cable{number}", "netns", str(threading.get_native_id())]
            subprocess.run(["nsenter", f"--net=/proc/{outside}/ns/net", *move], check=True)
            ip(f"addr add 10.77.0.{number}/24 dev cable{number}", f"link set cable{number} up")
            self.phone, self.binary = inside.phone(model), inside.binary
            inside.server(self.phone)
            self.agent = serve("agent", SCHEDULER, "--tls", "certificates")
            self._ready.set()
            self._end.wait()

    def close(self):
        self._end.set()
        self._thread.join()


def test_two_hosts_serve_bench_and_compare_and_a_killed_agent_costs_only_its_own_cells(
    lab, serve, tmp_path, monkeypatch
):
    monkeypatch.setattr(client, "ABSENCE_S", 3)
    ip("link add farm type bridge", "addr add 10.77.0.1/24 dev farm", "link set farm up")
    assert cli("farm", "certificates", "certificates").returncode == 0
    assert Path("certificates/member.pem").stat().st_mode & 0o077 == 0
    scheduler = serve("scheduler", SCHEDULER, "--tls", "certificates")
    where = {"farm": SCHEDULER, "tls": "certificates", "benchmark_binary": lab.binary, "runs": 3}
    model, slow = chain(tmp_path / "net.tflite", 3, 32), chain(tmp_path / "slow.tflite", 3, 32, slow=1)

    with ExitStack() as stack:
        hosts = []
        for number, code in ((2, "SM-G920F"), (3, "SM-G950F")):
            hosts.append(UsbHost(number, tmp_path / f"host{number}", serve, code))
            stack.callback(hosts[-1].close)
        s6, s8 = hosts
        wait_for(lambda: listeners(scheduler) and len(farm.devices(SCHEDULER, tls="certificates")) == 2)

        addresses = [address for process in (scheduler, s6.agent, s8.agent) for address in listeners(process)]
        assert sorted(host for host, _ in addresses) == ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
        assert not any(map(answers_plain_text, addresses))
        farm.certificates("stranger")
        assert cli("farm", "devices", SCHEDULER, "--tls", "stranger").returncode == 3

        flags = ("--farm", SCHEDULER, "--tls", "certificates", "--benchmark-binary", lab.binary, "--runs", 3, "--json")
        runs = json.loads(cli("bench", model, *flags).stdout)["runs"]
        assert [(run["device"]["id"], run["status"], len(run["layers"])) for run in runs] == [
            (host.phone.serial, "ok", 3) for host in hosts
        ]
        assert deploytool.compare(model, slow, devices="s6", layers="none", **where).exit_code == 1
        with pytest.raises(deploytool.DeviceError, match="pixel"):
            deploytool.bench(model, devices="pixel", **where)
        assert not any("tensorflow" in region.path for region in s6.agent.memory_maps())

        def kill_in_mid_job():
            wait_for(lambda: any("--num_runs=3" in " ".join(p.info["cmdline"] or ()) for p in running(s8.phone)))
            s8.agent.kill()

        s8.phone.behave(sleep_ms=1000)
        killer = threading.Thread(target=kill_in_mid_job)
        killer.start()
        kept, lost = deploytool.bench(model, **where).runs
        killer.join()
        assert (kept.status, lost.status, lost.latency_ms.mean) == ("ok", "failed", None)
        assert "agent" in lost.error

        s6.phone.kill()
        wait_for(lambda: not farm.devices(SCHEDULER, tls="certificates"))


def running(phone):
    own = {process.pid for process in phone.processes()}
    return [process for process in psutil.process_iter(["cmdline"]) if process.pid in own]


def test_on_loopback_a_farm_needs_no_set_up_and_follows_a_phone_that_arrives(lab, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    lab.run_adb("start-server")
    lab.server()
    scheduler, agent = serve("scheduler"), serve("agent")
    (address,) = wait_for(lambda: listeners(scheduler))
    assert (address, answers_plain_text(address)) == (("127.0.0.1", "8786"), False)
    with pytest.raises(deploytool.DeviceError, match="no phones"):
        deploytool.bench(chain(tmp_path / "net.tflite"), farm="localhost")
    lab.server(phone := lab.phone())
    assert [info.id for info in wait_for(farm.devices)] == [phone.serial]
    assert [host for host, _ in listeners(agent)] == ["127.0.0.1"]


@pytest.mark.parametrize("command", ["scheduler", "agent", "devices"])
def test_another_address_is_refused_without_certificates(lab, command):
    done = cli("farm", command, "0.0.0.0:8786")
    assert done.returncode == 2
    assert "--tls" in done.stderr
