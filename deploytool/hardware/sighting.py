"""A device as discovery saw it, usable or not."""

from dataclasses import dataclass

from deploytool.hardware.device import Device
from deploytool.results.format import DeviceInfo


@dataclass
class Sighting:
    info: DeviceInfo
    device: Device | None = None  # None where it cannot be used
    state: str = "ready"
    remedy: str | None = None  # whole sentences: what the user does to make it ready

    @property
    def label(self) -> str:
        return self.info.id if self.info.name == self.info.id else f"{self.info.name} ({self.info.id})"

    @property
    def problem(self) -> str:
        return f"{self.label} cannot be used: {self.state}. {self.remedy or ''}".strip()
