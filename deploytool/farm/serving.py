"""The two long-running processes of a farm."""

import asyncio
import logging
import tempfile
from typing import Any

import dask
from distributed import Scheduler, Worker
from distributed.comm import get_address_host
from distributed.core import Status
from distributed.node import ServerNode
from distributed.security import Security
from distributed.utils import get_ip

from deploytool.config import Config, load_config
from deploytool.errors import DeviceError, InputError
from deploytool.farm.jobs import POSTS, Post
from deploytool.farm.tls import DEFAULT_ADDRESS, endpoint
from deploytool.hardware.device import Device
from deploytool.hardware.discovery import survey
from deploytool.measure.station import Station
from deploytool.outputs import PathLike
from deploytool.progress import say

POLL_S = 2
DASK_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-ttl": "60s",
    "distributed.worker.profile.enabled": False,
    "distributed.comm.timeouts.connect": "10s",
    "distributed.admin.large-graph-warning-threshold": "2GB",
}


def configure_dask() -> None:
    dask.config.set(DASK_SETTINGS)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)


class _NoWebServer(ServerNode):
    """Dask serves status over plain HTTP even with TLS on and the dashboard off."""

    def start_http_server(self, routes: Any, *_: Any, **__: Any) -> None:
        super().start_http_server([], "127.0.0.1:0")
        self.http_server.stop()


class _Scheduler(_NoWebServer, Scheduler):
    pass


class _Worker(_NoWebServer, Worker):
    pass


def scheduler(address: str = DEFAULT_ADDRESS, *, tls: PathLike | None = None) -> None:
    """Serve until interrupted."""
    where, security = endpoint(address, tls)
    configure_dask()

    async def serve() -> None:
        try:
            server = await _Scheduler(host=where, security=security, dashboard=False, allowed_failures=1)
        except RuntimeError as error:
            raise InputError(f"Cannot listen at {address}: {error.__cause__ or error}") from error
        async with server:
            say(f"The farm's scheduler listens at {server.address.removeprefix('tls://')}")
            await server.finished()

    asyncio.run(serve())


def agent(address: str = DEFAULT_ADDRESS, *, tls: PathLike | None = None, config: PathLike | None = None) -> None:
    """Offer this host's phones to the scheduler at `address`, as they come and go, until interrupted."""
    where, security = endpoint(address, tls)
    settings = load_config(config)
    configure_dask()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(_Agent(where, security, settings, scratch).follow())


class _Agent:
    def __init__(self, address: str, security: Security, config: Config, scratch: str) -> None:
        self._address, self._security, self._config, self._scratch = address, security, config, scratch
        self._workers: dict[str, Worker] = {}
        self._complaints: set[str] = set()

    async def follow(self) -> None:
        try:
            while True:
                complaints = await self._update()
                for complaint in complaints - self._complaints:
                    say(complaint)
                self._complaints = complaints
                await asyncio.sleep(POLL_S)
        finally:
            for name in list(self._workers):
                await self._withdraw(name)

    async def _update(self) -> set[str]:
        """A phone in mid-job is left alone: the job itself waits out a reboot or a loose cable."""
        busy = {name for name, worker in self._workers.items() if worker.active_keys}
        skip = {POSTS[name].station.info.address or name for name in busy}
        try:
            seen = await asyncio.to_thread(survey, self._config, (), skip)
        except DeviceError as error:
            return {str(error)}
        ready = {sighting.info.id: sighting.device for sighting in seen if sighting.device}
        for name, worker in list(self._workers.items()):
            idle = name not in busy and not worker.active_keys
            if idle and (name not in ready or worker.status != Status.running):
                await self._withdraw(name)
            elif idle:  # a new connection, since the last job may have given up on the old one
                POSTS[name].station.close()
                POSTS[name] = Post(Station(ready.pop(name)), self._config)
        for name in ready.keys() & self._workers.keys():
            ready.pop(name).close()
        failures = await asyncio.gather(*map(self._offer, ready.values()))
        return {sighting.problem for sighting in seen if not sighting.device} | set(filter(None, failures))

    async def _offer(self, device: Device) -> str | None:
        name = device.info.id
        POSTS[name] = Post(Station(device), self._config)
        worker = _Worker(
            self._address,
            host=get_ip(get_address_host(self._address)),  # else it listens on every interface
            security=self._security,
            name=name,
            nthreads=1,
            memory_limit=0,
            local_directory=self._scratch,
            dashboard=False,
            death_timeout=10,
        )
        try:
            await worker
        except (RuntimeError, OSError) as error:
            POSTS.pop(name).station.close()
            return f"Cannot offer {name} to {self._address}, and will keep trying: {error.__cause__ or error}"
        self._workers[name] = worker
        say(f"Offering {device.info.name} ({name})")
        return None

    async def _withdraw(self, name: str) -> None:
        worker, station = self._workers.pop(name), POSTS[name].station
        await worker.close(executor_wait=False)
        del POSTS[name]
        station.close()
        say(f"Withdrew {station.info.name} ({name})")
