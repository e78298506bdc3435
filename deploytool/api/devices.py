"""List the host and the attached phones."""

from deploytool.config import load_config
from deploytool.hardware.discovery import matches, survey
from deploytool.hardware.host import HostDevice
from deploytool.hardware.sighting import Sighting
from deploytool.outputs import PathLike
from deploytool.results.format import DeviceInfo


class ListedDevice(DeviceInfo):
    state: str = "ready"
    remedy: str | None = None
    aliases: list[str] = []  # noqa: RUF012 (msgspec copies it)


def devices(*, config: PathLike | None = None) -> list[ListedDevice]:
    """The host, then each phone, usable or not."""
    settings = load_config(config)
    host = HostDevice()
    listed = []
    for sighting in [Sighting(host.info, host), *survey(settings)]:
        if sighting.device:
            sighting.device.close()
        fields = {name: getattr(sighting.info, name) for name in DeviceInfo.__struct_fields__}
        aliases = [alias for alias in settings.aliases if matches(alias, sighting.info, settings)]
        listed.append(ListedDevice(**fields, state=sighting.state, remedy=sighting.remedy, aliases=aliases))
    return listed
