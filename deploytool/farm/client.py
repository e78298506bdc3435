"""A farm's phones, as places to run tasks."""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError
from msgspec.structs import replace

from deploytool.config import Config
from deploytool.conversion.recipe import Artifact
from deploytool.errors import DeviceError, InputError
from deploytool.farm import jobs
from deploytool.farm.serving import configure_dask
from deploytool.farm.tls import DEFAULT_ADDRESS, endpoint
from deploytool.hardware.discovery import select
from deploytool.hardware.sighting import Sighting
from deploytool.measure.plan import Plan
from deploytool.measure.station import Outcome, Task
from deploytool.outputs import PathLike
from deploytool.results.format import DeviceInfo

ABSENCE_S = 20  # how long a job waits for its agent to come back; Dask would wait for ever


class FarmSite:
    def __init__(self, client: Client, info: DeviceInfo) -> None:
        self._client, self.info = client, info

    def prepare(self, plan: Plan) -> None:
        for _ in self._call(None, [], plan):
            pass

    def run(self, task: Task, artifacts: Iterable[Artifact], plan: Plan) -> Iterator[Outcome]:
        return self._call(task, list(artifacts), plan)

    def close(self) -> None:
        """The phones share one connection, which farm_sites closes."""

    def _call(self, task: Task | None, artifacts: list[Artifact], plan: Plan) -> Iterator[Outcome]:
        """A job whose agent dies runs again from its start, and only a whole job's result ever comes back."""
        arguments = (task, jobs.pack(artifacts, plan.binary), replace(plan, binary=None, config=Config()))
        lost = f"The farm lost {self.info.name} ({self.info.id})"
        try:
            future = self._client.submit(jobs.run, *arguments, key=uuid.uuid4().hex, workers=[self.info.id])
            seen = time.monotonic()
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=1)
                if self.info.id in _names(self._client):
                    seen = time.monotonic()
                elif time.monotonic() - seen > ABSENCE_S:
                    future.cancel()
                    raise DeviceError(f"{lost}: it was unplugged, or its agent stopped. Mend that, then use --resume.")
            outcomes, error = future.result(timeout=ABSENCE_S)
        except (KilledWorker, FutureCancelledError, OSError) as failure:
            raise DeviceError(f"{lost}: its agent or the scheduler stopped. Start it, then use --resume.") from failure
        yield from outcomes
        if error:
            raise error


@contextmanager
def _connected(address: str, tls: PathLike | None) -> Iterator[Client]:
    where, security = endpoint(address, tls)
    configure_dask()
    try:
        client = Client(where, security=security, set_as_default=False)
    except OSError as error:
        raise DeviceError(
            f"Cannot join the farm at {address}: {error.__cause__ or error}. "
            "Check that `deploytool farm scheduler` runs there, with the same certificates."
        ) from error
    with client:
        yield client


def _names(client: Client) -> set[str]:
    if client.scheduler is None:
        return set()
    identity = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=ABSENCE_S)
    return {worker["name"] for worker in identity["workers"].values()}


def _offers(client: Client) -> list[jobs.Offer]:
    return sorted(
        client.run(jobs.offer, on_error="ignore").values(), key=lambda offer: (offer.info.name, offer.info.id)
    )


def devices(address: str = DEFAULT_ADDRESS, *, tls: PathLike | None = None) -> list[DeviceInfo]:
    """The phones that a farm's agents offer."""
    with _connected(address, tls) as client:
        return [offer.info for offer in _offers(client)]


@contextmanager
def farm_sites(address: str, tls: PathLike | None, names: Sequence[str], config: Config) -> Iterator[list[FarmSite]]:
    with _connected(address, tls) as client:
        own, seen = version("deploytool"), []
        for info, theirs in _offers(client):
            site: Any = FarmSite(client, info)
            other = Sighting(info, None, f"its agent runs deploytool {theirs}", f"Install {own} there.")
            seen.append(Sighting(info, site) if theirs == own else other)
        if not seen:
            raise DeviceError(f"The farm at {address} has no phones. Start `deploytool farm agent` where they are.")
        chosen = {site.info.id: site for name in names or ["all"] for site in select(name, seen, config)}
        if not all(isinstance(site, FarmSite) for site in chosen.values()):
            raise InputError("A farm offers phones only. Measure the host without --farm.")
        yield [site for site in chosen.values() if isinstance(site, FarmSite)]
