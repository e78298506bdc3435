"""Run a task on every device: phones in parallel while conversion goes on, the host when all else is done."""

import itertools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from msgspec.structs import replace

from deploytool.conversion.recipe import Artifact
from deploytool.errors import DeployError, DeviceError
from deploytool.measure.cell import cell_key, new_run
from deploytool.measure.plan import Plan
from deploytool.measure.recorder import Recorder
from deploytool.measure.station import Outcome, Site, Task

Record = Callable[[Outcome], None]


class _Feed:
    """One device's copy of the batches of artifacts, readable while they are still being converted."""

    def __init__(self) -> None:
        self.items: queue.SimpleQueue[Artifact | None] = queue.SimpleQueue()  # None ends a batch; two end the feed

    def __iter__(self) -> Iterator[Iterator[Artifact]]:
        while (first := self.items.get()) is not None:
            yield self._batch(first)

    def _batch(self, first: Artifact) -> Iterator[Artifact]:
        yield first
        while (artifact := self.items.get()) is not None:
            yield artifact


def run_everywhere(
    sites: Sequence[Site], task: Task, batches: Iterable[Iterable[Artifact]], plan: Plan, recorder: Recorder
) -> None:
    """Nothing is converted until one device is known to work. Raises only if none does."""
    recorder.order_by([site.info.id for site in sites])
    plan, record = replace(plan, finished=recorder.finished()), recorder.add
    feeds = [_Feed() for _ in sites]
    ready = [_in_background(site.prepare, plan) for site in sites]
    if all(future.exception() for future in _as_completed(ready)):
        errors = [error for future in ready if (error := future.exception())]
        if len(errors) == 1 or not isinstance(errors[0], DeviceError):
            raise errors[0]
        raise DeviceError("\n".join(dict.fromkeys(map(str, errors))))

    work = [
        (site, prepared, task, feed, plan, record) for site, prepared, feed in zip(sites, ready, feeds, strict=True)
    ]
    phones = [_in_background(_serve, *arguments) for arguments in work if arguments[0].info.kind != "host"]

    def broadcast(item: Artifact | None) -> None:
        for feed in feeds:
            feed.items.put(item)

    for batch in batches:
        artifact = None
        for artifact in batch:
            broadcast(artifact)
        if artifact:
            broadcast(None)
    broadcast(None)
    for phone in _as_completed(phones):
        phone.result()
    for arguments in work:
        if arguments[0].info.kind == "host":
            _serve(*arguments)


def _serve(site: Site, prepared: Future[None], task: Task, feed: _Feed, plan: Plan, record: Record) -> None:
    for stream in feed:
        batch, whole_batch = itertools.tee(stream)
        saved = set(plan.finished)
        try:
            prepared.result()
            for outcome in site.run(task, batch, plan):
                saved.update(map(cell_key, outcome.runs))
                record(outcome)
        except DeployError as error:
            for artifact in whole_batch:
                for settings in plan.settings:
                    if cell_key(run := new_run(artifact, settings, site.info, str(error))) not in saved:
                        record(Outcome([run]))


def _in_background(function: Callable[..., None], *arguments: object) -> Future[None]:
    """A daemon thread, since a pool's would hold up Ctrl-C until a phone's long command ends."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            function(*arguments)
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _as_completed(futures: list[Future[None]]) -> Iterator[Future[None]]:
    """Wakes now and then, because Windows delivers Ctrl-C only between waits."""
    pending = set(futures)
    while pending:
        done, pending = wait(pending, timeout=0.5, return_when=FIRST_COMPLETED)
        yield from done
