"""The apps' sources, what gets bundled with them, and running the programs that build them."""

import shutil
import subprocess
from pathlib import Path

from deploytool.errors import DeployError, InputError
from deploytool.selection.builtin import SAMPLE

BUILD_S = 1800
_PRODUCTS = ("build", "Pods", "*.xcworkspace", "xcuserdata", "DerivedData", "Podfile.lock", "local.properties")
_NOT_COPIED = shutil.ignore_patterns(*_PRODUCTS, ".build", ".swiftpm", ".gradle", ".idea")


def sources(name: str) -> Path:
    """android_app or ios_app: inside an installed package, and beside it in a checkout."""
    here = Path(__file__).parent
    return here / name if (here / name).is_dir() else here.parents[1] / name


def write_project(name: str, target: Path, assets: str, model: Path) -> Path:
    """Copy a project that stands alone, with the model and the sample screenshot in its folder `assets`."""
    shutil.copytree(sources(name), target, ignore=_NOT_COPIED, copy_function=shutil.copyfile, dirs_exist_ok=True)
    (target / assets).mkdir(exist_ok=True)
    shutil.copyfile(model, target / assets / "selection.tflite")
    shutil.copyfile(SAMPLE, target / assets / "sample.png")
    return target


def run(program: str, *arguments: str | Path, cwd: Path | None = None) -> None:
    found = shutil.which(program)
    if not found:
        raise InputError(f"The build needs `{program}`, which is not on PATH.")
    try:
        done = subprocess.run(
            [found, *map(str, arguments)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=BUILD_S,
        )
    except subprocess.TimeoutExpired as error:
        raise DeployError(f"`{program}` did not finish in {BUILD_S // 60} minutes.") from error
    if done.returncode:
        ending = "\n".join(done.stdout.strip().splitlines()[-25:])
        raise DeployError(f"`{program}` failed with exit code {done.returncode}:\n{ending}")
