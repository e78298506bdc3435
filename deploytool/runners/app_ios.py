"""Start the iOS app with a job, and fetch what it writes."""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from deploytool.errors import DeviceError, TransientError
from deploytool.hardware.ios import IPhone
from deploytool.results.format import Conditions
from deploytool.runners.app_job import APP_ID, AppMissing, Order, Report, Task, await_report, write_order

BOX = "Library/Caches"  # private to the app, and never backed up
BUDGET_BYTES = 512 * 2**20
FRESH_S = 5  # how long a report's thermal state stands for the phone's


class IosLauncher:
    delegates: tuple[str, ...] = ("cpu", "gpu", "coreml")

    def __init__(self, phone: IPhone) -> None:
        self._phone, self._tool, self._udid = phone, phone.tool, phone.info.id
        self._label = f"{phone.info.name} ({phone.info.id})"
        self._app: str | None = None
        self._pushed: dict[str, int] = {}  # name -> size, least recently used first
        self._conditions: Conditions | None = None

    def run(self, tasks: list[Task], data: Path | None) -> tuple[Report, bytes | None]:
        try:
            reused = data is not None and data.name in self._pushed
            report, outputs = self._run(tasks, data)
            if report.error and reused:  # another host's job, or iOS when short of space, has deleted the data
                self._pushed.clear()
                report, outputs = self._run(tasks, data)
        except DeviceError as error:
            if not self._phone.is_attached():
                raise TransientError(f"Lost {self._label}. Check its cable.") from error
            raise
        self._note(report)
        return report, outputs

    def _run(self, tasks: list[Task], data: Path | None) -> tuple[Report, bytes | None]:
        app, name = self._find_app(), uuid.uuid4().hex
        if data:
            self._supply(app, data)
        order = Order(tasks=tasks, data=data.name if data else "", keep=list(self._pushed))
        with TemporaryDirectory() as folder:

            def fetch(extension: str) -> bytes:
                self._tool.pull(self._udid, app, f"{BOX}/{name}.{extension}", Path(folder, extension))
                return Path(folder, extension).read_bytes()

            def look() -> bytes | None:
                with suppress(DeviceError):
                    return fetch("report")
                if self._tool.is_running(self._udid, pid):
                    return None
                with suppress(DeviceError):  # it may have reported just before it ended
                    return fetch("report")
                raise DeviceError(
                    f"The app crashed on {self._label}, or ran out of memory. "
                    "Settings > Privacy & Security > Analytics Data tells which."
                )

            self._tool.push(self._udid, app, write_order(order, Path(folder, "job")), f"{BOX}/{name}.job")
            pid = self._tool.launch(self._udid, app, f"{name}.job")
            report = await_report(look, tasks, self._label)
            return report, fetch("outputs") if report.has_outputs(tasks) else None

    def _find_app(self) -> str:
        """Apple lets only one team sign an id, so the team's id ends the app's."""
        self._app = self._app or min((a for a in self._tool.apps(self._udid) if a.startswith(APP_ID)), default=None)
        if not self._app:
            raise AppMissing(f"The deploytool app is not on {self._label}.")
        return self._app

    def _supply(self, app: str, data: Path) -> None:
        if self._pushed.pop(data.name, None) is None:
            self._tool.push(self._udid, app, data, f"{BOX}/{data.name}")
        size = data.stat().st_size
        while self._pushed and sum(self._pushed.values()) + size > BUDGET_BYTES:
            del self._pushed[next(iter(self._pushed))]
        self._pushed[data.name] = size

    def _note(self, report: Report) -> None:
        self._conditions = Conditions(
            at=time.time(),
            thermal_status=report.thermal_status,
            throttled=None if report.thermal_status is None else report.thermal_status > 1,  # past "fair"
            battery_percent=report.battery_percent,
        )
        self._phone.sensor = self._sense

    def _sense(self) -> Conditions:
        if self._conditions is None or time.time() - self._conditions.at > FRESH_S:
            self.run([], None)
        assert self._conditions
        return self._conditions
