import json
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageDraw, ImageFont

from deploytool import InputError
from deploytool.selection import Detector, detect
from deploytool.selection.builtin import SAMPLE, SHIPPED_MODEL
from deploytool.selection.dataset import cells
from deploytool.selection.inference import TfliteNetwork
from tests.support import cli

LINE = "The quick brown fox jumps over the lazy dog, and five boxing wizards jump quickly past the old mill"
SELECTION = [(301, 203, 700, 225), (60, 225, 700, 247), (60, 247, 411, 269)]


def screen(width=1366, height=768, selected=True, paper="white", fill="#b3d7ff", ink="black", scale=1):
    """A page that shares no code with the training data."""
    image = Image.new("RGB", (width * scale, height * scale), paper)
    draw, truth = ImageDraw.Draw(image), np.zeros((height, width), bool)
    for left, top, right, bottom in SELECTION if selected else ():
        draw.rectangle((left * scale, top * scale, right * scale - 1, bottom * scale - 1), fill)
        truth[top:bottom, left:right] = True
    for row in range(16):
        text = (LINE[row * 3 :] + " " + LINE)[:88]
        draw.text((60 * scale, (95 + 22 * row) * scale), text, ink, ImageFont.load_default(15 * scale))
    return image, truth


def near(found, scale=1):
    return np.abs(np.array([found.start, found.end]) - np.array([(301, 203), (411, 269)]) * scale).max() <= 4


@pytest.mark.parametrize("size", [(1366, 768), (1440, 900), (801, 503), (3840, 2160)])
@pytest.mark.parametrize("colours", [("white", "#b3d7ff", "black"), ("#1e1e1e", "#505050", "#dddddd")])
def test_the_shipped_network_finds_a_selection_at_any_size(size, colours):
    image, truth = screen(*size, True, *colours)
    found = Detector()(np.asarray(image))
    guess, right = found.mask >= 128, cells(truth)
    assert 2 * (guess & right).sum() / (guess.sum() + right.sum()) > 0.95
    assert near(found)


def test_the_command_writes_the_contract(tmp_path):
    screen()[0].save("with.png")
    screen(selected=False)[0].save("without.png")
    assert cli("selection", "detect", "with.png", "without.png", "--out", "out").returncode == 0
    assert Image.open("out/with.mask.png").size == (171, 96)
    assert json.loads((tmp_path / "out/with.json").read_text())["pins"] == {"start": [301, 203], "end": [411, 269]}
    empty = json.loads((tmp_path / "out/without.json").read_text())
    assert (empty["rects"], empty["pins"]) == ([], {"start": None, "end": None})
    again = cli("selection", "detect", "with.png", "--out", "out")
    assert (again.returncode, "--overwrite" in again.stderr) == (2, True)


def test_files_as_people_save_them():
    image = screen()[0]
    image.convert("RGBA").save("alpha.png")
    image.quantize(256).save("palette.png")
    image.save("photo.jpg", quality=90)
    turned = Image.Exif()
    turned[0x0112] = 6
    image.rotate(90, expand=True).save("turned.png", exif=turned)
    result = detect(["alpha.png", "palette.png", "photo.jpg", "turned.png"], out="out")
    assert [near(found) for found in result.found.values()] == [True] * 4


def test_hidpi_answers_in_the_screenshots_own_pixels():
    found = Detector(scale=2)(np.asarray(screen(scale=2)[0]))
    assert found.mask.shape == (192, 342)
    assert near(found, 2)


def test_bad_images_do_not_stop_the_others(tmp_path):
    (tmp_path / "text.png").write_text("not a picture")
    (tmp_path / "cut.png").write_bytes(SAMPLE.read_bytes()[:5000])
    Image.new("1", (20_000, 20_000)).save("bomb.png")
    done = cli("selection", "detect", "text.png", "cut.png", "bomb.png", "absent.png", SAMPLE, "--out", "out")
    assert done.returncode == 2
    assert done.stderr.count("Error:") == 4
    assert "megapixels" in done.stderr
    assert json.loads((tmp_path / "out/sample.json").read_text())["rects"]


def test_images_with_one_stem_keep_their_own_results(tmp_path):
    for name in "a.png", "A.jpg", "a-2.png":
        Image.new("RGB", (9, 9)).save(name)
    detect(["a.png", "A.jpg", "a-2.png"], out="out")
    assert sorted(path.name for path in (tmp_path / "out").glob("*.json")) == ["A-3.json", "a-2.json", "a.json"]


def test_wrong_frames_and_models_are_named():
    with pytest.raises(InputError, match="uint8"):
        Detector()(np.zeros((8, 8, 3), np.float32))
    with pytest.raises(InputError, match=r"not a \.tflite"):
        Detector(SAMPLE)


def test_tiles_agree_with_the_resized_file():
    frame = np.roll(np.asarray(screen(2000, 1200)[0]), (500, 800), (0, 1))
    resized, tiled = TfliteNetwork(SHIPPED_MODEL), TfliteNetwork(SHIPPED_MODEL)
    tiled.resizable = False
    assert (resized(frame) >= 0.5).sum() > 300
    assert ((resized(frame) >= 0.5) != (tiled(frame) >= 0.5)).sum() < 15


def test_the_shipped_file_is_small_and_in_one_partition():
    interpreter = Interpreter(str(SHIPPED_MODEL))
    interpreter.allocate_tensors()
    (partition,) = (op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE")
    assert interpreter.get_input_details()[0]["index"] in partition["inputs"]
    assert interpreter.get_output_details()[0]["index"] in partition["outputs"]
    assert SHIPPED_MODEL.stat().st_size <= 150_000


def test_detection_and_built_in_names_load_no_framework():
    code = (
        "import sys; from deploytool.selection import builtin, detect; detect(builtin.SAMPLE, out='out');"
        "builtin.builtin_source('selection', None); assert not {'keras', 'tensorflow', 'scipy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
