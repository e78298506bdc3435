"""Temperature, throttling, battery and clocks, from one shell command that changes nothing on the phone."""

import re
import time

from deploytool.results.format import Conditions

COMMAND = """dumpsys battery; dumpsys thermalservice
for core in /sys/devices/system/cpu/cpu[0-9] /sys/devices/system/cpu/cpu[0-9][0-9]; do
  f=$core/cpufreq
  { read now <$f/scaling_cur_freq && read cap <$f/scaling_max_freq && read top <$f/cpuinfo_max_freq &&
    echo "clock ${core##*/} $now $cap $top"; } 2>/dev/null
done"""
_CPU_SENSOR = "0"
_CAPPED = 0.9


def _integer(label: str, text: str) -> int | None:
    found = re.search(rf"^[ \t]*{label}: (-?[0-9]{{1,9}})[ \r]*$", text, re.MULTILINE)
    return int(found[1]) if found else None


def _cpu_temperature(text: str) -> float | None:
    """The list that comes first in the dump is a stale cache."""
    live = text.partition("Current temperatures from HAL:")[2]
    sensors = re.findall(r"Temperature\{mValue=(-?[0-9]+(?:\.[0-9]+)?), mType=(-?[0-9]+), mName=([^,\n]*)", live)
    cpus = [float(value) for value, kind, name in sensors if kind == _CPU_SENSOR or name.lower().startswith("cpu")]
    return max((value for value in cpus if 0 < value < 150), default=None)


class ConditionsReader:
    """Before Android 10 there is no thermal status, and throttling shows as a falling cap on a core's clock."""

    def __init__(self) -> None:
        self._highest_caps: dict[str, int] = {}

    def read(self, text: str) -> Conditions:
        lines = re.findall(r"^clock (\w+) ([0-9]{1,9}) ([0-9]{1,9}) ([0-9]{1,9})\r*$", text, re.MULTILINE)
        clocks = {core: (int(now), int(cap), int(top)) for core, now, cap, top in lines}
        status, level, scale = _integer("Thermal Status", text), _integer("level", text), _integer("scale", text)
        tenths = _integer("temperature", text)  # 0 where the battery has no sensor
        has_battery = level is not None and not re.search(r"^ *present: false", text, re.MULTILINE)
        return Conditions(
            at=time.time(),
            temperature_c=_cpu_temperature(text) or (tenths / 10 if tenths else None),
            thermal_status=status,
            throttled=self._capped(clocks) if status is None else status > 0,
            battery_percent=100 * (level or 0) / (scale or 100) if has_battery else None,
            cpu_mhz=[now / 1000 for now, _, _ in clocks.values()],
        )

    def _capped(self, clocks: dict[str, tuple[int, int, int]]) -> bool | None:
        for core, (_, cap, _) in clocks.items():
            self._highest_caps[core] = max(cap, self._highest_caps.get(core, 0))
        if any(cap < _CAPPED * self._highest_caps[core] for core, (_, cap, _) in clocks.items()):
            return True
        # A cap that was low from the first reading on may be the maker's setting, not heat.
        return False if clocks and all(cap >= _CAPPED * top for _, cap, top in clocks.values()) else None
