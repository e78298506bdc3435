"""deploytool app: build the phone apps, and install them."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from deploytool.cli import options

command = typer.Typer(help="Build and install the Android and iOS apps.", rich_markup_mode=None)

Model = Annotated[
    Path | None, Option(metavar="FILE.tflite", help="The selection network to bundle. Default: the shipped one.")
]
Team = Annotated[
    str | None, Option(metavar="ID", help="iOS: the Apple team that signs the app. Default: $DEPLOYTOOL_APPLE_TEAM.")
]


@command.command()
def build(
    platform: Annotated[str, Argument(metavar="android|ios")],
    out: options.Out = None,
    model: Model = None,
    runtime: Annotated[
        str | None,
        Option(metavar="NAME", help="Android: tflite (the default; Android 5 and up) or litert (Android 8 and up)."),
    ] = None,
    team: Team = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Build a signed APK, or the iOS app (off macOS, its Xcode project), and print its path."""
    from deploytool import apps

    print(apps.build(platform, out=out, model=model, runtime=runtime, team=team, overwrite=overwrite))


@command.command()
def install(
    device: options.Devices = None,
    app: Annotated[
        Path | None, Option(metavar="PATH", help="An .apk, .app or .ipa to install. Default: build one for each phone.")
    ] = None,
    model: Model = None,
    team: Team = None,
    config: options.ConfigFile = None,
) -> None:
    """Install the app on the named phones, or on every attached phone."""
    from deploytool import apps

    apps.install(devices=device or (), app=app, model=model, team=team, config=config)
