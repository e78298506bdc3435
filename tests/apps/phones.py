"""Stand-in phones that have the apps. What they launch is the apps' real benchmark code, on the real runtime."""

import json
import shlex
import shutil
import sys
from pathlib import Path

from deploytool.runners.app_job import APP_ID
from tests.apps import builds

UDID = "00008110-000000000000001E"
LISTINGS = {
    "xcrun": {
        "result": {
            "devices": [
                {
                    "identifier": "A",
                    "connectionProperties": {"pairingState": "paired", "tunnelState": "connected"},
                    "deviceProperties": {"osVersionNumber": "17.5.1"},
                    "hardwareProperties": {"udid": UDID, "marketingName": "iPhone 13", "productType": "iPhone14,5"},
                }
            ]
        }
    },
    "pymobiledevice3": [
        {"Identifier": UDID, "DeviceClass": "iPhone", "ProductType": "iPhone14,5", "ConnectionType": connection}
        for connection in ("USB", "Network")
    ],
}


class IPhoneTool:
    """One of the two programs, in `folder`/bin, with one phone behind it."""

    def __init__(self, folder, program, **state):
        self.state = folder / program
        self.state.mkdir(parents=True)
        self.box = self.state / f"{APP_ID}A1B2C3D4E5/Library/Caches"
        (self.state / "phone.json").write_text("{}")
        self.set(listing=json.dumps(LISTINGS[program]), udid=UDID, apps=["com.example.other", f"{APP_ID}A1B2C3D4E5"])
        self.set(**state)
        words = [sys.executable, "-IS", Path(__file__).with_name("iphone_tools.py"), self.state, program]
        script(folder / "bin" / program, f'exec {shlex.join(map(str, words))} "$@"')

    def set(self, **state):
        file = self.state / "phone.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | state))

    def calls(self, word):
        return [call for call in (self.state / "calls").read_text().splitlines() if word in call]


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


# As on Android 5 to 7, both programs exit 0 after a failure.
_PM = f"""
if [ "$1 $2" = "uninstall {APP_ID}" ]; then rm /data/app.apk; echo Success; exit; fi
for file; do :; done
if [ -f /system/refuse ]; then echo "Failure [INSTALL_FAILED_USER_RESTRICTED]"
elif [ -f /data/app.apk ] && grep -q foreign /data/app.apk; then echo "Failure [INSTALL_FAILED_UPDATE_INCOMPATIBLE]"
else cp "$file" /data/app.apk && echo Success; fi
"""
_AM = f"""
box=/sdcard/Android/media/{APP_ID}
if [ "$1" = force-stop ]; then kill -9 $(cat $box/*.pid) 2>/dev/null; exit 0; fi
[ "$1 $2 $3 $4 $5 $6 $7" = "start -S --activity-no-animation -n {APP_ID}/.BenchmarkActivity --es job" ] || exit 1
echo "Starting: Intent {{ cmp=$5 (has extras) }}"
if [ ! -f /data/app.apk ]; then echo "Error type 3"; echo "Error: Activity class {{$5}} does not exist."; exit; fi
mkdir -p $box; echo "$8" >>/data/launches; name=${{8##*/}}
trap '' HUP  # adbd hangs up as soon as this script ends
/system/bin/app "$8" $box /data/log </dev/null >/dev/null 2>/data/log &
echo -n $! >$box/${{name%.job}}.pid
"""


def android_phone(lab, android_app, native, **options):
    phone = lab.phone(binds=[android_app, native], **options)
    for settings in Path("/etc").glob("java-*"):
        shutil.copytree(settings, phone.system / "etc" / settings.name, ignore_dangling_symlinks=True)
    java = f"{Path(shutil.which('java')).resolve()} -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djna.nosys=false"
    main = f"-cp {builds.android_classpath(android_app)} {APP_ID}.BenchmarkMain"
    phone.install("app", f'LD_LIBRARY_PATH={native} exec {java} {main} "$@"')
    phone.install("pm", _PM)
    phone.install("am", _AM)
    return phone
