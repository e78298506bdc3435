"""Build the apps' real code for this computer, on the x86_64 copy of the runtime that the Android app ships."""

import re
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

from deploytool.apps import android_plain, maven
from deploytool.apps.android_runtimes import runtime
from deploytool.apps.project import run, write_project
from deploytool.selection.builtin import SHIPPED_MODEL
from tests.support import ROOT

DESKTOP = Path(__file__).with_name("desktop")
RUNTIME = "libtensorflowlite_jni.so"


def imports(library):
    """The symbols that a library cannot load without."""
    listing = subprocess.check_output(["readelf", "--dyn-syms", "--wide", library], text=True)
    return set(re.findall(r"GLOBAL +DEFAULT +UND (\w+)", listing))


def native(folder):
    """The runtime, beside a libc.so that passes each of its calls on to glibc or to bionic.c."""
    core, *_, jna = runtime("tflite").libraries
    maven.fetch([f"{core}@aar", jna], folder / "maven")
    with ZipFile(folder / "maven/jna.jar") as archive:
        (folder / "libjnidispatch.so").write_bytes(archive.read("com/sun/jna/linux-x86-64/libjnidispatch.so"))
    with ZipFile(folder / "maven/tensorflow-lite.aar") as archive:
        (folder / RUNTIME).write_bytes(archive.read(f"jni/x86_64/{RUNTIME}"))
        archive.extractall(folder, [name for name in archive.namelist() if name.startswith("headers/")])
    own = (DESKTOP / "bionic.c").read_text()
    lines = ['.section .note.GNU-stack,"",@progbits', ".text"]
    for name in sorted(imports(folder / RUNTIME)):
        if not re.search(rf"^\w+ \*?{name}[(\[]", own, re.MULTILINE):
            target = f"android_{name}" if f"android_{name}(" in own else name
            lines += [f".globl pass_{name}", f"pass_{name}: jmp {target}@PLT", f".symver pass_{name}, {name}@LIBC"]
    (folder / "passes.s").write_text("\n".join(lines) + "\n")
    (folder / "versions").write_text("LIBC { global: __errno; __sF; __strlen_chk; __system_property_get; android_*; };")
    sources = (DESKTOP / "bionic.c", "passes.s")
    run("gcc", "-shared", "-fPIC", "-Wl,--version-script=versions", "-o", "libc.so", *sources, "-lm", cwd=folder)
    for name in ("libm.so", "libdl.so", "liblog.so"):
        (folder / name).symlink_to("libc.so")


def android(folder):
    """The project with its APK, and a main class that runs the very classes that were put into the APK."""
    write_project("android_app", folder, "app/src/main/assets", SHIPPED_MODEL)
    android_plain.build(folder, runtime("tflite"))
    run("javac", "-cp", android_classpath(folder), "-d", folder / "build/desktop", *DESKTOP.glob("*.java"))


def android_classpath(folder):
    return ":".join(str(folder / "build" / part) for part in ("desktop", "app.jar", "libraries/android-all.jar"))


def ios(folder, native_folder):
    """The Swift package and the app's engine, as a program named `app`."""
    module = folder / "TensorFlowLiteC"
    shutil.copytree(native_folder / "headers", module)
    for omitted in ("async/c/types.h", "c/registration_external.h"):
        (module / "tensorflow/lite/core" / omitted).parent.mkdir(parents=True, exist_ok=True)
        (module / "tensorflow/lite/core" / omitted).touch()
    shutil.copy(DESKTOP / "TensorFlowLiteC.h", module)
    (module / "module.modulemap").write_text('module TensorFlowLiteC { header "TensorFlowLiteC.h" export * }')
    swiftc = ("swiftc", "-swift-version", "5", "-warnings-as-errors")
    core = (ROOT / "ios_app/Core/Sources/DeployCore").glob("*.swift")
    run(
        *swiftc,
        "-O",
        "-wmo",
        "-emit-library",
        "-static",
        "-emit-module",
        "-module-name",
        "DeployCore",
        *core,
        cwd=folder,
    )
    run(
        *(*swiftc, "-I", ".", "-I", module, "-L", ".", "-lDeployCore", "-o", "app"),
        *(ROOT / "ios_app/App/LiteRTEngine.swift", DESKTOP / "main.swift"),
        *("-Xlinker", native_folder / RUNTIME, "-Xlinker", "--allow-shlib-undefined"),
        cwd=folder,
    )


def swift_root():
    """What must precede a Swift program: nothing, unless Swift is in the folder that CI unpacks."""
    root = Path(shutil.which("swiftc")).parents[1] / "swift"
    return [str(ROOT / ".ci/in-root"), str(root)] if (root / "complete").exists() else []
