"""The two programs that reach iPhones: devicectl, and pymobiledevice3 (GPL-3, so only ever run as a program)."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Protocol

import msgspec

from deploytool.errors import DeviceError, TransientError
from deploytool.hardware.android_identity import marketing_name
from deploytool.results.format import DeviceInfo

QUERY_S = 60
TRANSFER_S = 900


class Listed(msgspec.Struct):
    info: DeviceInfo
    problem: str | None = None  # why the phone cannot be used, with the remedy


class Tool(Protocol):
    """Paths on the phone count from the root of the app's container."""

    program: str

    def phones(self) -> list[Listed]: ...

    def apps(self, udid: str) -> list[str]: ...

    def install(self, udid: str, package: Path) -> None: ...

    def push(self, udid: str, app: str, local: Path, remote: str) -> None: ...

    def pull(self, udid: str, app: str, remote: str, local: Path) -> None: ...

    def launch(self, udid: str, app: str, argument: str) -> int:
        """Start a new process in place of any that runs, and return its id."""

    def is_running(self, udid: str, pid: int) -> bool: ...


def _run(argv: list[str], timeout: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        raise TransientError(f"`{' '.join(argv[:4])}` gave no answer in {timeout:g} s. Check the cable.") from error


def _decode[T](text: str | bytes, shape: type[T], program: str) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise DeviceError(f"Cannot read the answer of {program}: {error}.") from error


def _info(udid: str, name: str | None, code: str | None, version: str | None, build: str | None) -> DeviceInfo:
    """The owner's own name for the phone is left out, as results get shared."""
    name = name or (marketing_name(code) if code else "iPhone")
    return DeviceInfo(udid, name, "ios", code, os=version and f"iOS {version}", os_build=build, abi="arm64")


class _CoreDevice(msgspec.Struct, rename="camel"):
    identifier: str
    connection_properties: dict[str, Any] = {}
    device_properties: dict[str, Any] = {}
    hardware_properties: dict[str, Any] = {}

    def listed(self) -> Listed | None:
        link, state, hardware = self.connection_properties, self.device_properties, self.hardware_properties
        paired = link.get("pairingState") == "paired"
        if hardware.get("reality", "physical") != "physical" or hardware.get("platform", "iOS") != "iOS":
            return None
        if paired and link.get("tunnelState") == "unavailable":  # known from an earlier day, and not here now
            return None
        info = _info(
            hardware.get("udid", self.identifier),
            hardware.get("marketingName"),
            hardware.get("productType"),
            state.get("osVersionNumber"),
            state.get("osBuildUpdate"),
        )
        if not paired:
            return Listed(info, "not paired. Unlock it and tap Trust; for iOS 16 and older, install pymobiledevice3")
        if state.get("developerModeStatus") == "disabled":
            return Listed(info, "Developer Mode is off. Turn it on in Settings > Privacy & Security")
        return Listed(info)


class _Process(msgspec.Struct, rename="camel"):
    process_identifier: int


class _App(msgspec.Struct, rename="camel"):
    bundle_identifier: str


class _Findings(msgspec.Struct, rename="camel"):
    devices: list[_CoreDevice] = []
    apps: list[_App] = []
    running_processes: list[_Process] = []
    process: _Process | None = None


class _Answer(msgspec.Struct):
    result: _Findings = msgspec.field(default_factory=_Findings)


class Devicectl:
    """For iOS 17 and later, on a Mac with Xcode."""

    program = "xcrun"

    def _call(self, verb: str, *arguments: str | Path, timeout: float = QUERY_S) -> _Findings:
        with tempfile.TemporaryDirectory() as folder:
            answer = Path(folder, "answer.json")  # on stdout, a table would come before the JSON
            done = _run(
                [self.program, "devicectl", *verb.split(), "--json-output", str(answer), *map(str, arguments)], timeout
            )
            if done.returncode or not answer.exists():
                raise DeviceError(f"`devicectl {verb}` failed: {(done.stderr or done.stdout).strip()[-1000:]}")
            return _decode(answer.read_bytes(), _Answer, "devicectl").result

    def _copy(self, way: str, udid: str, app: str, source: str | Path, destination: str | Path) -> None:
        container = ("--domain-type", "appDataContainer", "--domain-identifier", app)
        paths = ("--source", source, "--destination", destination)
        self._call(f"device copy {way}", "--device", udid, *container, *paths, timeout=TRANSFER_S)

    def phones(self) -> list[Listed]:
        return [listed for device in self._call("list devices").devices if (listed := device.listed())]

    def apps(self, udid: str) -> list[str]:
        return [app.bundle_identifier for app in self._call("device info apps", "--device", udid).apps]

    def install(self, udid: str, package: Path) -> None:
        self._call("device install app", "--device", udid, package, timeout=TRANSFER_S)

    def push(self, udid: str, app: str, local: Path, remote: str) -> None:
        self._copy("to", udid, app, local, remote)

    def pull(self, udid: str, app: str, remote: str, local: Path) -> None:
        self._copy("from", udid, app, remote, local)

    def launch(self, udid: str, app: str, argument: str) -> int:
        process = self._call("device process launch", "--device", udid, "--terminate-existing", app, argument).process
        if process is None:
            raise DeviceError("devicectl started no process. Unlock the phone.")
        return process.process_identifier

    def is_running(self, udid: str, pid: int) -> bool:
        return _Process(pid) in self._call("device info processes", "--device", udid).running_processes


class _MuxDevice(msgspec.Struct, rename="pascal"):
    identifier: str
    device_class: str | None = None
    product_type: str | None = None
    product_version: str | None = None
    build_version: str | None = None


class Pymobiledevice3:
    """For any system, and for the iOS versions that devicectl does not serve."""

    program = "pymobiledevice3"

    def _call(self, verb: str, *arguments: str | Path, timeout: float = QUERY_S) -> str:
        done = _run([self.program, *verb.split(), *map(str, arguments)], timeout)
        logged = re.search(r"\] ERROR (.*)", done.stderr, re.DOTALL)  # it exits 0 after the errors that it knows
        if done.returncode or logged:
            reason = logged[1] if logged else done.stderr
            raise DeviceError(f"`pymobiledevice3 {verb}` failed: {reason.strip()[-1000:]}")
        return done.stdout

    def phones(self) -> list[Listed]:
        return [
            Listed(_info(device.identifier, None, device.product_type, device.product_version, device.build_version))
            for device in _decode(self._call("usbmux list"), list[_MuxDevice], self.program)
            if device.device_class in ("iPhone", "iPad", "iPod")
        ]

    def apps(self, udid: str) -> list[str]:
        return list(_decode(self._call("apps list", "--udid", udid, "--type", "User"), dict[str, Any], self.program))

    def install(self, udid: str, package: Path) -> None:
        self._call("apps install", "--udid", udid, package, timeout=TRANSFER_S)

    def push(self, udid: str, app: str, local: Path, remote: str) -> None:
        self._call("apps push", "--udid", udid, app, local, remote, timeout=TRANSFER_S)

    def pull(self, udid: str, app: str, remote: str, local: Path) -> None:
        self._call("apps pull", "--udid", udid, app, remote, local, timeout=TRANSFER_S)

    def launch(self, udid: str, app: str, argument: str) -> int:
        said = self._call("developer dvt launch", "--udid", udid, f"{app} {argument}")
        if not (launched := re.search(r"launched with pid (\d+)", said)):
            raise DeviceError("pymobiledevice3 started no process. Run `pymobiledevice3 mounter auto-mount`.")
        return int(launched[1])

    def is_running(self, udid: str, pid: int) -> bool:
        return _decode(self._call("developer dvt is-running-pid", "--udid", udid, str(pid)), bool, self.program)
