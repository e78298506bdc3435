"""Start the Android app's benchmark activity, and fetch what it writes."""

import posixpath
import time
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from deploytool.errors import DeviceError
from deploytool.hardware.android import WORK, AndroidDevice
from deploytool.hardware.android_files import PhoneFiles
from deploytool.runners.app_job import APP_ID, AppMissing, Order, Report, Task, await_report, write_order

OUTBOX = f"/sdcard/Android/media/{APP_ID}"
START_S = 60  # the first start after an install may compile the app
_STOP = f"am force-stop {APP_ID}; rm -f {OUTBOX}/*"


class AndroidLauncher:
    delegates: tuple[str, ...] = ("cpu", "gpu", "nnapi")

    def __init__(self, device: AndroidDevice) -> None:
        self._device = device
        self._files = PhoneFiles(device)

    def run(self, tasks: list[Task], data: Path | None) -> tuple[Report, bytes | None]:
        device, name = self._device, uuid.uuid4().hex
        with device.lock():
            order = Order(tasks=tasks, data=posixpath.relpath(self._files.put([data])[0], WORK) if data else "")
            with TemporaryDirectory() as folder:
                device.push(write_order(order, Path(folder, "job")), f"{WORK}/{name}.job")
            try:
                self._start(name)
                began = time.monotonic()
                report = await_report(lambda: self._look(name, began), tasks, str(device))
                return report, device.pull(f"{OUTBOX}/{name}.outputs") if report.has_outputs(tasks) else None
            finally:
                with suppress(DeviceError):
                    device.shell(_STOP)

    def _start(self, name: str) -> None:
        """-S ends any earlier process. Old versions of `am` exit 0 after an error."""
        activity = f"{APP_ID}/.BenchmarkActivity"
        said = self._device.shell(f"am start -S --activity-no-animation -n {activity} --es job {WORK}/{name}.job")
        if "does not exist" in said.output or "unable to resolve" in said.output.lower():
            raise AppMissing(f"The deploytool app is not on {self._device}.")
        if said.exit_code or "Error" in said.output or "Exception" in said.output:
            raise DeviceError(f"{self._device} refused to start the app: {said.output.strip()[:500]}")

    def _look(self, name: str, began: float) -> bytes | None:
        """The process is looked for first, so that one that reports and then ends is not taken for a crash."""
        stem = f"{OUTBOX}/{name}"
        seen = self._device.shell(
            f"[ -s {stem}.pid ] && echo =started= && [ ! -d /proc/$(cat {stem}.pid) ] && echo =gone=; "
            f"[ -f {stem}.report ] && echo =report="
        ).output
        if "=report=" in seen:
            return self._device.pull(f"{stem}.report")
        if "=gone=" in seen:
            raise DeviceError(f"The app crashed on {self._device}, or ran out of memory. `adb logcat -d` tells which.")
        if "=started=" not in seen and time.monotonic() - began > START_S:
            raise DeviceError(f"The app did not come to the screen of {self._device}. Unlock it, and close any dialog.")
        return None
