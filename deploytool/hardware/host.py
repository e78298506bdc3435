"""This computer, as a device."""

import platform
import re
import subprocess
import sys
import time
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from deploytool.hardware.locks import device_lock
from deploytool.results.format import Conditions, DeviceInfo

CPU_SENSORS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")


@cache
def _processor() -> str | None:
    if sys.platform == "linux":
        found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(errors="replace"), re.MULTILINE)
        return " ".join(found[1].split()) if found else None
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True, timeout=10).stdout.strip() or None
    return platform.processor() or None


class HostDevice:
    def __init__(self) -> None:
        system = f"macOS {platform.mac_ver()[0]}" if sys.platform == "darwin" else platform.system()
        self.info = DeviceInfo(
            id="host",
            name="Host",
            kind="host",
            os=system,
            os_build=platform.release(),
            abi=platform.machine(),
            chip=_processor(),
        )

    def lock(self) -> AbstractContextManager[object]:
        return device_lock(self.info.id)

    def conditions(self) -> Conditions:
        import psutil

        # psutil defines each reader only on the systems that have it.
        sensors: dict[str, list] = getattr(psutil, "sensors_temperatures", dict)()
        readings = [reading for name in CPU_SENSORS for reading in sensors.get(name, ())]
        over_limit = [reading.current >= reading.high for reading in readings if reading.high]
        battery = getattr(psutil, "sensors_battery", lambda: None)()
        cores = psutil.cpu_freq(percpu=True) if sys.platform == "linux" else []  # elsewhere it is a nominal figure
        return Conditions(
            at=time.time(),
            temperature_c=max((reading.current for reading in readings), default=None),
            throttled=any(over_limit) if over_limit else None,
            battery_percent=battery.percent if battery else None,
            cpu_mhz=[round(core.current) for core in cores if core.current],
        )

    def recover(self) -> None:
        """The host is never lost."""

    def close(self) -> None:
        """The host holds no connection."""
