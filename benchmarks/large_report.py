"""Time `deploytool report` on made-up results, up to 1,000 layers x 3 variants x 20 devices, and open each in Chromium.

python -m benchmarks.large_report
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from deploytool.results import store
from deploytool.results.format import DeviceInfo
from tests.reports.made import bench

SIZES = ((150, 1), (2000, 1), (1000, 20))  # layers, devices
REPEATS = 3
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def seconds_to_draw(folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "deploytool", "report", folder, "--out", folder], check=True, capture_output=True
    )
    return time.perf_counter() - start


def seconds_to_open(browser: Browser, file: Path) -> float:
    """From the start of navigation to the first frame after the page has loaded and its script has run."""
    with browser.new_page() as page:
        page.goto(file.as_uri())
        return page.evaluate(PAINTED) / 1000


def main() -> None:
    print("| Layers x variants x devices | `report` | Page | Opens in |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        folder = Path(scratch)
        page = folder / "report.html"
        for layers, devices in SIZES:
            store.save(bench([DeviceInfo(f"id{n}", f"Phone {n}", "android") for n in range(devices)], layers), folder)
            drawing = median(seconds_to_draw(folder) for _ in range(REPEATS))
            opening = median(seconds_to_open(browser, page) for _ in range(REPEATS))
            megabytes = page.stat().st_size / 1e6
            print(f"| {layers:,} x 3 x {devices} | {drawing:.2f} s | {megabytes:.1f} MB | {opening:.2f} s |")


if __name__ == "__main__":
    main()
