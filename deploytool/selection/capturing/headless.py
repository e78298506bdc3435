"""Samples from generated pages in headless Chromium. It needs no waiting, and every few samples have a new theme."""

import base64
import io
import json
import socket
from collections.abc import Generator
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from PIL import Image

from deploytool.errors import DeviceError
from deploytool.selection.capturing.masks import Rejected, pack, selection_mask
from deploytool.selection.capturing.profile import Profile
from deploytool.selection.capturing.sandbox import Sandbox
from deploytool.selection.capturing.scene import EMPTY_SHARE, TEMPLATES, Scene
from deploytool.selection.looks import Look

PER_PAGE = 4
PATIENCE_SECONDS = 120
ON_PIPES = ["sh", "-c", 'exec "$@" --headless --remote-debugging-pipe 3<&0 4>&0 </dev/null', "sh"]


class _Tab:
    """The DevTools protocol: JSON messages, each ended by a zero byte. Chromium quits when the channel closes."""

    def __init__(self, sandbox: Sandbox, channel: socket.socket) -> None:
        self.sandbox, self.channel, self.unread = sandbox, channel, b""
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.frame = target["targetId"]
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)  # else selections are grey

    def call(self, method: str, **params: object) -> Any:
        try:
            self.channel.sendall(
                json.dumps({"id": 1, "method": method, "params": params} | self.session).encode() + b"\0"
            )
            while "id" not in (reply := self._receive()):
                pass
        except OSError as error:
            raise DeviceError(f"The headless browser did not answer ({error}): {self.sandbox.log()}") from error
        if "error" in reply:
            raise DeviceError(f"The headless browser refused {method}: {reply['error']['message']}")
        return reply["result"]

    def _receive(self) -> Any:
        while b"\0" not in self.unread:
            if not (more := self.channel.recv(1 << 22)):
                raise ConnectionError("it has ended")
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def run(self, script: str) -> None:
        self.call("Runtime.evaluate", expression=script)

    def shoot(self) -> np.ndarray:
        picture = base64.b64decode(self.call("Page.captureScreenshot", optimizeForSpeed=True)["data"])
        return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"))


class Pages(Scene):
    """One run of the browser. Its pages share a size, and all have its own selection colours or none has."""

    STOCK_SHARE = 0.2

    def __init__(self, profile: Profile, seed: str, home: Path) -> None:
        super().__init__(profile, seed, home)
        self.width, self.height = self.look.choice(((1024, 640), (1152, 720), (1280, 720), (1440, 800)))
        self.area = self.inside(profile.margins)

    def samples(self, count: int, stop: Event) -> Generator[tuple[np.ndarray, np.ndarray]]:
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE_SECONDS)
        with Sandbox(self.home) as sandbox, ours:
            with theirs:
                sandbox.start([*ON_PIPES, *self.prepare()], stdin=theirs)
            tab = _Tab(sandbox, ours)
            size = {"width": self.width, "height": self.height}
            tab.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=False, **size)
            for _ in range(count):
                if stop.is_set():
                    raise InterruptedError
                for sample in self._page(tab):
                    yield sample
                    if not (count := count - 1):
                        return

    def _page(self, tab: _Tab) -> Generator[tuple[np.ndarray, np.ndarray]]:
        look = self.look
        self.restyle(Look(str(look.random())))
        tab.call("Page.setDocumentContent", frameId=tab.frame, html=self.render(self.profile.page))
        tab.run(TEMPLATES.get_template("select.js").render() + f"scrollTo(0, {max(look.randint(-600, 2400), 0)})")
        plain = tab.shoot()
        before = pack(plain)
        if look.chance(EMPTY_SHARE * PER_PAGE / 2):
            yield plain, np.zeros(before.shape, bool)
        ink = self.ink(before)
        for turn in range(1, PER_PAGE + 1):
            try:
                (x, y), (end_x, end_y) = self.ends(ink)
                tab.run(f"select({x}, {y}, {end_x}, {end_y}, {turn})")
                selected = tab.shoot()
                yield selected, selection_mask(before, pack(selected), before, self.profile.shape)
            except Rejected:
                continue
