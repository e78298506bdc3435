import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from deploytool import DeviceError, InputError
from deploytool.selection import capture, evaluate
from deploytool.selection.capture_needs import missing_packages
from deploytool.selection.capturing.masks import Rejected, selection_mask
from deploytool.selection.capturing.profile import PROGRAMS, load_profile
from deploytool.selection.capturing.scene import Scene
from deploytool.selection.dataset import load_samples
from tests.support import require

PAPER, BAR, FILL = 0xFFFFFF, 0xF0F0F0, 0xB3D7FF


@pytest.fixture
def marked(monkeypatch, tmp_path):
    """Gives the processes that this test has started and that still run."""
    require(sys.platform == "linux" and not missing_packages([load_profile("xterm")]), "Xvfb, openbox, xdotool, xterm")
    monkeypatch.setenv("CAPTURE_TEST", str(tmp_path))

    def running():
        found = psutil.process_iter(["environ", "name"])
        ours = (p for p in found if (p.info["environ"] or {}).get("CAPTURE_TEST") == str(tmp_path))
        return [p.info["name"] for p in ours if p.pid != os.getpid()]

    return running


def alive(pids):
    found = psutil.process_iter(["name", "status"])
    return [p.info["name"] for p in found if p.pid in pids and p.info["status"] != psutil.STATUS_ZOMBIE]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)
    return condition()


def test_a_real_capture_resumes_and_the_shipped_network_agrees_with_its_masks(marked, tmp_path):
    assert capture("data", programs=["xterm"], samples=3) == {"xterm": 3}
    first = {sample.path: sample.path.stat().st_mtime_ns for sample in load_samples("data")}
    assert capture("data", programs=["xterm"], samples=6) == {"xterm": 6}
    assert all(path.stat().st_mtime_ns == written for path, written in first.items())
    assert eventually(lambda: not marked())
    assert evaluate("data", split="all", out="scores").models[0].mean_f > 0.9


def test_the_last_sample_of_a_capture_outlasts_a_run_of_rejected_drags(marked, monkeypatch):
    select, drags = Scene._select, Counter()

    def unlucky(scene):
        drags[scene.home] += 1
        if drags[scene.home] <= 6:
            raise Rejected("the drag selected nothing")
        return select(scene)

    monkeypatch.setattr(Scene, "_select", unlucky)
    assert capture("data", programs=["xterm"], samples=1) == {"xterm": 1}


def test_headless_pages_have_masks_that_the_shipped_network_agrees_with():
    require(sys.platform == "linux" and not missing_packages([load_profile("pages")]), "chromium")
    assert capture("data", programs=["pages"], samples=16) == {"pages": 16}
    assert len({sample.screenshot()[-1].tobytes() for sample in load_samples("data")}) >= 3
    assert evaluate("data", split="all", out="scores").models[0].mean_f > 0.9


@pytest.mark.parametrize(
    ("program", "name", "killed"), [("xterm", "xterm", True), ("pages", "chromium", True), ("pages", "chromium", False)]
)
def test_a_capture_leaves_no_process(marked, program, name, killed):
    require(not missing_packages([load_profile(program)]), name)
    command = [sys.executable, "-m", "deploytool", "selection", "capture", "--program", program, "--displays", "1"]
    with subprocess.Popen([*command, "--samples", "60", "--out", "data"], stderr=subprocess.DEVNULL) as process:
        started = eventually(lambda: any(Path("data").glob("*/.*.partial/*.png")))
        # Chromium overwrites its environment, so `marked` cannot see it.
        family = {child.pid for child in psutil.Process(process.pid).children(recursive=True)}
        names = alive(family)
        if killed:
            process.kill()
    assert started
    assert killed or process.returncode == 0
    assert name in names
    assert eventually(lambda: not marked() and not alive(family))


def test_a_second_capture_of_a_program_is_refused_while_the_first_runs(marked, tmp_path):
    command = [sys.executable, "-m", "deploytool", "selection", "capture", "--program", "xterm", "--displays", "1"]
    (tmp_path / "xterm").mkdir()
    (tmp_path / "xterm/a.before.png").touch()
    with subprocess.Popen([*command, "--out", "data"], stderr=subprocess.DEVNULL) as first:
        try:
            assert eventually(lambda: any(Path("data").glob("xterm/.*.partial")))
            for source in {"programs": ["xterm"], "samples": 1}, {"pairs": "xterm"}:
                with pytest.raises(InputError, match="Another deploytool"):
                    capture("data", **source)
        finally:
            first.kill()


@pytest.mark.parametrize("page", ["", 'page = "<p>"'])
def test_a_program_that_fails_is_reported_with_its_words(marked, tmp_path, page):
    (tmp_path / "mine.toml").write_text(f'command = ["sh", "-c", "echo no licence >&2"]\nmargins = [0,0,0,0]\n{page}')
    with pytest.raises(DeviceError, match="no licence"):
        capture("data", programs=["mine.toml"], samples=1)


@pytest.mark.parametrize("name", sorted(path.stem for path in PROGRAMS.glob("*.toml")))
def test_every_profile_writes_the_same_files_for_a_seed(name, tmp_path):
    def files(seed):
        scene = Scene(load_profile(name), seed, tmp_path)
        return [
            scene.render(text) for text in (*scene.profile.files.values(), *scene.profile.command, scene.profile.page)
        ]

    assert files("a") == files("a") != files("b")


def test_no_drag_ends_in_the_gutter(tmp_path):
    scene = Scene(load_profile("geany"), "a", tmp_path)
    frame = np.full((scene.height, scene.width), PAPER, np.uint32)
    frame[:, ::3] = 0
    ends = np.array([scene.ends(ink) for ink in [scene.ink(frame)] for _ in range(200)])
    assert 0 <= ends[..., 0].min() - scene.area[1].start - scene.profile.gutter < 50


def test_a_profile_cannot_write_outside_its_home(tmp_path):
    (tmp_path / "p.toml").write_text('command = ["x"]\nmargins = [0, 0, 0, 0]\n[files]\n"../a" = ""\n')
    with pytest.raises(InputError, match="outside"):
        load_profile("p.toml")


def page():
    before = np.full((120, 200), PAPER, np.uint32)
    before[22:36, 10:190:6] = before[42:56, 10:190:6] = before[28, 10:190] = 0  # glyphs, which keep their colour
    truth = np.zeros(before.shape, bool)
    truth[20:38, 55:180] = truth[41:58, 8:91] = True
    return before, np.where(truth & (before == PAPER), FILL, before).astype(np.uint32), truth


def test_glyphs_are_closed_and_gaps_between_lines_are_kept():
    before, during, truth = page()
    during[80:98, 30] = 0  # a caret
    during[60:71, 150:153] = 0x0000FF  # a bracket that lit up
    assert np.array_equal(selection_mask(before, during, before, "text"), truth)


def test_changes_that_the_drag_cannot_explain_are_rejected():
    before, during, _ = page()
    with pytest.raises(Rejected, match="first state"):
        selection_mask(before, during, during, "text")
    during[100:115, 20:60] = FILL
    with pytest.raises(Rejected, match="far from"):
        selection_mask(before, during, before, "text", np.s_[28:50, 55:90])


def test_text_that_shifts_beside_the_selection_is_not_taken_for_it():
    before, during, truth = page()
    before[44:56, 120:132] = np.where(np.arange(12) % 3, 0x404040, 0xC0C0C0)
    during[44:56, 120:132] = np.where(np.arange(12) % 3, 0x505050, 0xB0B0B0)
    before[44:56, 121:132:3] = during[44:56, 121:132:3] = 0
    assert np.array_equal(selection_mask(before, during, before, "text"), truth)


@pytest.mark.parametrize("fault", ["the bar leaves", "the bar arrives", "brackets"])
def test_highlights_that_follow_the_caret_are_not_taken_for_the_selection(fault):
    before, drag = np.full((200, 600), PAPER, np.uint32), np.s_[50:50, 80:80]
    before[40:60, 10:590] = BAR
    before[44:56, 20:200:6] = 0
    during = before.copy()
    during[40:60, 60:120] = np.where(before[40:60, 60:120], FILL, 0)
    assert selection_mask(before, during, before, "text", drag).sum() == 20 * 60
    if fault == "the bar arrives":
        during[60:80, 10:590] = BAR
    else:
        during[40:60, 120 : 138 if fault == "brackets" else 590] = PAPER
    with pytest.raises(Rejected, match="current-line bar"):
        selection_mask(before, during, before, "text", drag)


def test_inverse_video_and_the_colour_of_a_button_are_selections():
    before, drag = np.full((200, 600), PAPER, np.uint32), np.s_[50:50, 80:80]
    before[44:56, 20:200:3], before[100:160, 20:300] = 0, FILL
    for part in before[40:60, 60:120] ^ PAPER, np.where(before[40:60, 60:120], FILL, PAPER):
        during = before.copy()
        during[40:60, 60:120] = part
        assert selection_mask(before, during, before, "text", drag).sum() == 20 * 60


def test_pairs_from_another_system(tmp_path):
    before, during, truth = page()
    (tmp_path / "word").mkdir()
    for name, frame in {"a.before": before, "a.after": during, "b.before": before, "b.after": before}.items():
        Image.fromarray(frame[..., None].view(np.uint8)[..., 2::-1]).save(f"word/{name}.png")
    assert capture("data", pairs="word") == {"word": 2}
    selected, empty = load_samples("data")
    assert np.array_equal(selected.mask(), truth)
    assert not empty.mask().any()
