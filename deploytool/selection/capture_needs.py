"""The Debian packages that `selection capture` needs. Imports nothing heavy."""

import shutil
from collections.abc import Sequence

from deploytool.selection.capturing.profile import DEFAULT_PROGRAMS, Profile, load_profile

DISPLAY_TOOLS = {"Xvfb": "xvfb", "openbox": "openbox", "xdotool": "xdotool", "setpriv": "util-linux"}


def missing_packages(profiles: Sequence[Profile] | None = None) -> list[str]:
    """What is not installed of the display tools and of these programs (by default, the five usual kinds)."""
    missing = []
    for profile in profiles or map(load_profile, DEFAULT_PROGRAMS):
        if not profile.page:
            missing += [package for tool, package in DISPLAY_TOOLS.items() if not shutil.which(tool)]
        if not shutil.which(profile.command[0]):
            missing += profile.packages or profile.command[:1]
    return list(dict.fromkeys(missing))
