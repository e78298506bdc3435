"""What a client asks of an agent: the same tasks as in local mode, with their files sent along."""

import hashlib
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from distributed import get_worker
from msgspec.structs import replace

from deploytool.config import Config
from deploytool.conversion.recipe import Artifact
from deploytool.errors import DeployError
from deploytool.measure.plan import Plan
from deploytool.measure.station import Outcome, Station, Task
from deploytool.results.format import DeviceInfo


class Post(NamedTuple):
    """A phone that this agent offers, with the agent's own settings."""

    station: Station
    config: Config


class Offer(NamedTuple):
    info: DeviceInfo
    version: str


class Parcel(NamedTuple):
    """Artifacts and a binary, with each path replaced by the name of an entry of `files`."""

    description: bytes
    files: dict[str, bytes]


POSTS: dict[str, Post] = {}  # by worker name, in the agent's process


def pack(artifacts: Sequence[Artifact], binary: Path | None) -> Parcel:
    files = {}

    def enclose(path: Path) -> str:
        content = path.read_bytes()
        name = f"{hashlib.sha256(content).hexdigest()}/{path.name}"
        files[name] = content
        return name

    return Parcel(msgspec.json.encode((artifacts, binary), enc_hook=enclose), files)


def offer(dask_worker: Any) -> Offer:
    return Offer(POSTS[dask_worker.name].station.info, version("deploytool"))


def run(task: Task | None, parcel: Parcel, plan: Plan) -> tuple[list[Outcome], DeployError | None]:
    """With no task, only check that the runner starts. An error comes back beside what was finished before it."""
    station, config = POSTS[get_worker().name]
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as folder:
        for name, content in parcel.files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(content)
        artifacts, binary = msgspec.json.decode(
            parcel.description, type=tuple[list[Artifact], Path | None], dec_hook=lambda _, name: Path(folder, name)
        )
        plan = replace(plan, binary=binary, config=config)
        try:
            station.prepare(plan)
            for outcome in station.run(task, artifacts, plan) if task else ():
                outcomes.append(outcome)
        except DeployError as error:
            return outcomes, error
    return outcomes, None
