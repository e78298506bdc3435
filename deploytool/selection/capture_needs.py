"""The Debian packages that `selection capture` needs. Imports nothing heavy."""

import shutil
from collections.abc import Sequence

from deploytool.selection.capturing.profile import DEFAULT_PROGRAMS, Profile, load_profile

DISPLAY_TOOLS = {"Xvfb": "xvfb", "openbox": "openbox", "xdotool": "xdotool", "setpriv": "util-linux"}


def missing_packages(profiles: Sequence[Profile] | None = None) -> list[str]:
    """What is not installed of the display tools and of these programs (by default, the five usual kinds)."""
    profiles = profiles or [*map(load_profile, DEFAULT_PROGRAMS)]
    tools = {} if all(profile.page for profile in profiles) else DISPLAY_TOOLS
    missing = [package for tool, package in tools.items() if not shutil.which(tool)]
    for profile in profiles:
        if not shutil.which(profile.command[0]):
            missing += profile.packages or profile.command[:1]
    return list(dict.fromkeys(missing))
