"""Stand-ins for `xcrun devicectl` and `pymobiledevice3`: iphone_tools.py STATE_FOLDER PROGRAM ARGUMENT...

They accept only the options that the real programs have, and fail as those do. STATE_FOLDER/phone.json holds:

    listing   what the program lists
    udid      the one phone that answers, or null
    apps      the ids of its apps
    command   what a launch runs, with the job's path added
    report    fields that a launch writes as its report, in place of running anything
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

STATE, PROGRAM, *ARGUMENTS = Path(sys.argv[1]), *sys.argv[2:]
PHONE = json.loads((STATE / "phone.json").read_text())


class Refusal(Exception):
    pass


def parse(verbs):
    """`verbs` maps each verb to its required options and its positional arguments."""
    verb = next(verb for verb in verbs if ARGUMENTS[: len(verb.split())] == verb.split())
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in verbs[verb].split():
        flag = name == "--terminate-existing"
        parser.add_argument(name, **{"required": True} if name[0] == "-" else {}, action="store_true" if flag else None)
    given = parser.parse_args(ARGUMENTS[len(verb.split()) :])
    with (STATE / "calls").open("a") as calls:
        print(*ARGUMENTS, file=calls)
    return verb, given


def reach(udid):
    if udid != PHONE["udid"]:
        raise Refusal(f"Device not found: {udid}")


def container(app, path):
    if app not in PHONE["apps"]:
        raise Refusal(f"{app} is not installed")
    (STATE / app / "Library/Caches").mkdir(parents=True, exist_ok=True)
    return STATE / app / path


def copy(source, destination):
    if not Path(source).is_file():
        raise Refusal(f"File [{source}] not found")
    shutil.copyfile(source, destination)


def install(package):
    PHONE["apps"].append((Path(package) / "id").read_text())
    (STATE / "phone.json").write_text(json.dumps(PHONE))


def launch(app, argument):
    job = container(app, f"Library/Caches/{argument}")
    if "report" in PHONE:
        job.with_suffix(".report").write_text(json.dumps({"format": 1} | PHONE["report"]))
        return 1
    return subprocess.Popen([*PHONE["command"], job], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid


def running():
    return [int(command.parent.name) for command in Path("/proc").glob("[0-9]*/exe") if command.exists()]


def devicectl():
    common = "--json-output --device"
    files = f"{common} --domain-type --domain-identifier --source --destination"
    verb, given = parse(
        {
            "devicectl list devices": "--json-output",
            "devicectl device info apps": common,
            "devicectl device info processes": common,
            "devicectl device install app": f"{common} path",
            "devicectl device copy to": files,
            "devicectl device copy from": files,
            "devicectl device process launch": f"{common} --terminate-existing app argument",
        }
    )
    action, result = verb.split()[-1], {}
    if action == "devices":
        print(PHONE.get("table", ""))
        Path(given.json_output).write_text(PHONE["listing"])
        return
    reach(given.device)
    if action == "apps":
        result = {"apps": [{"bundleIdentifier": app, "bundleVersion": "1"} for app in PHONE["apps"]]}
    elif action == "processes":
        result = {"runningProcesses": [{"processIdentifier": pid, "executable": "file:///"} for pid in running()]}
    elif action == "app":
        install(given.path)
    elif action == "to":
        copy(given.source, container(given.domain_identifier, given.destination))
    elif action == "from":
        copy(container(given.domain_identifier, given.source), given.destination)
    else:
        result = {"process": {"processIdentifier": launch(given.app, given.argument)}}
    Path(given.json_output).write_text(json.dumps({"info": {"outcome": "success"}, "result": result}))


def pymobiledevice3():
    verb, given = parse(
        {
            "usbmux list": "",
            "apps list": "--udid --type",
            "apps install": "--udid package",
            "apps push": "--udid app local remote",
            "apps pull": "--udid app remote local",
            "developer dvt launch": "--udid arguments",
            "developer dvt is-running-pid": "--udid pid",
        }
    )
    if verb == "usbmux list":
        print(PHONE["listing"])
        return
    reach(given.udid)
    if verb == "apps list":
        print(json.dumps({app: {"CFBundleIdentifier": app} for app in PHONE["apps"]}))
    elif verb == "apps install":
        install(given.package)
    elif verb == "apps push":
        copy(given.local, container(given.app, given.remote))
    elif verb == "apps pull":
        copy(container(given.app, given.remote), given.local)
    elif verb == "developer dvt launch":
        print("Process launched with pid", launch(*given.arguments.split()))
    else:
        print(json.dumps(int(given.pid) in running()))


try:
    devicectl() if PROGRAM == "xcrun" else pymobiledevice3()
except Refusal as refusal:
    if PROGRAM == "xcrun":
        sys.exit(f"ERROR: {refusal} (com.apple.dt.CoreDeviceError error 1000)")
    print(f"2026-01-01 12:00:00 host pymobiledevice3.__main__[7] ERROR {refusal}", file=sys.stderr)  # and exits 0
