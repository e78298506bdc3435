"""A program to capture, as a small TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from deploytool.errors import InputError
from deploytool.outputs import read_text

PROGRAMS = Path(__file__).with_name("programs")
DEFAULT_PROGRAMS = ("chromium", "writer", "calc", "claws-mail", "geany")
Shape = Literal["text", "cells"]


class Profile(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """`command`, `setup`, `page` and `files` are Jinja templates; docs/selection.md lists what they can use."""

    name: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")]
    command: Annotated[list[str], msgspec.Meta(min_length=1)]
    margins: tuple[int, int, int, int]  # from the window's frame to the document: left, top, right, bottom
    gutter: Annotated[int, msgspec.Meta(ge=0)] = 0  # at the document's left, where a click would select a line
    packages: list[str] = []
    shape: Shape = "text"
    title: str = "."  # a pattern that the window's title matches once the document is open
    setup: str = ""  # xdotool commands to run then
    page: str = ""  # HTML. With it, the command is a Chromium, which runs headless
    files: dict[str, str] = {}  # written under the private home folder


def load_profile(name: str) -> Profile:
    known = {path.stem: path for path in sorted(PROGRAMS.glob("*.toml"))}
    path = known.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"No program is called {name!r}. Name a profile (.toml), or one of: {', '.join(known)}.")
    try:
        profile = msgspec.convert({"name": path.stem} | tomllib.loads(read_text(path)), Profile)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a program profile in TOML: {error}.") from error
    for file in map(Path, profile.files):
        if file.is_absolute() or ".." in file.parts:
            raise InputError(f"{path}: the file {file} lies outside the private home folder. Use a relative path.")
    return profile
