import http.server
import threading
from pathlib import Path

import pytest

import deploytool
from deploytool import DeviceError, InputError
from deploytool.config import AndroidConfig, Config
from deploytool.runners.benchmark_model import binary
from deploytool.runners.benchmark_model.failures import BinaryUnusable


def elf(machine, version=b""):
    return b"\x7fELF" + bytes(14) + machine.to_bytes(2, "little") + version


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    class Mirror(http.server.BaseHTTPRequestHandler):
        content, missing_bytes, requests = elf(183, b"one"), 0, []

        def do_GET(self):
            self.requests.append(self.path)
            self.send_response(200 if self.content else 404)
            self.send_header("Content-Length", len(self.content) + self.missing_bytes)
            self.end_headers()
            self.wfile.write(self.content)

    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEPLOYTOOL_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("DEPLOYTOOL_BENCHMARK_MIRROR", f"http://127.0.0.1:{server.server_port}/tools/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield Mirror
        server.shutdown()


def test_the_download_is_pinned_until_updated(mirror, monkeypatch):
    monkeypatch.setattr("deploytool.api.doctor.survey", lambda config: [])
    first = binary.download("arm64-v8a", Config())
    mirror.content = elf(183, b"two")
    assert binary.download("arm64-v8a", Config()).read_bytes().endswith(b"one")
    assert mirror.requests == ["/tools/android_aarch64_benchmark_model"]

    first.write_bytes(elf(183, b"tampered"))
    with pytest.raises(DeviceError, match="--update-binary"):
        binary.download("arm64-v8a", Config())
    assert not [check for check in deploytool.doctor(update_binary=True) if check.status == "problem"]
    assert binary.download("arm64-v8a", Config()).read_bytes().endswith(b"two")
    assert not first.exists()

    mirror.content = b""
    assert [check for check in deploytool.doctor(update_binary=True) if check.status == "problem"]
    assert binary.download("arm64-v8a", Config()).read_bytes().endswith(b"two")


@pytest.mark.parametrize(
    ("content", "missing", "words"),
    [
        (b"", 0, "Not Found"),
        (b"<html>Sign in", 0, "not a program"),
        (elf(40), 0, "not a program"),
        (elf(183), 9, "cut short"),
        (elf(183), 2**30, "over 512 MB"),
    ],
)
def test_a_bad_download_is_not_pinned(mirror, content, missing, words):
    mirror.content, mirror.missing_bytes = content, missing
    with pytest.raises(DeviceError, match=words):
        binary.download("arm64-v8a", Config())
    assert not binary.pinned()


def test_a_folder_as_the_mirror(mirror, monkeypatch):
    monkeypatch.delenv("DEPLOYTOOL_BENCHMARK_MIRROR")
    Path("android_arm_benchmark_model").write_bytes(elf(40))
    config = Config(android=AndroidConfig(benchmark_mirror=Path.cwd().as_uri()))
    assert binary.download("armeabi-v7a", config).read_bytes() == elf(40)


def test_where_downloads_come_from(monkeypatch):
    monkeypatch.delenv("DEPLOYTOOL_BENCHMARK_MIRROR", raising=False)
    assert binary.source("armeabi-v7a", Config()).endswith("/nightly/latest/android_arm_benchmark_model")
    with pytest.raises(BinaryUnusable, match="publishes no benchmark_model for x86_64"):
        binary.source("x86_64", Config())
    with pytest.raises(InputError, match="https://"):
        binary.source("arm64-v8a", Config(android=AndroidConfig(benchmark_mirror="mirror")))


def test_the_fit():
    Path("arm").write_bytes(elf(40))
    Path("app.apk").write_bytes(b"PK\3\4")
    binary.check_fit(Path("arm"), ["arm64-v8a", "armeabi-v7a"], "S6")
    with pytest.raises(BinaryUnusable, match="built for armeabi-v7a, but Pixel runs arm64-v8a"):
        binary.check_fit(Path("arm"), ["arm64-v8a"], "Pixel")
    for name, words in (("app.apk", "not an Android program"), ("absent", "Cannot read")):
        with pytest.raises(InputError, match=words):
            binary.check_fit(Path(name), ["arm64-v8a"], "Pixel")
