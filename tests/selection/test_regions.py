import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deploytool.selection.dataset import cells
from deploytool.selection.regions import find_regions
from tests.selection.make_vectors import BLUE, FILE, SHAPES, case, inverse_video, paint, short_word, vectors


def test_the_vectors_that_the_apps_check_are_current():
    assert FILE.read_text() == vectors()


@pytest.mark.parametrize("name", [name for name in SHAPES if SHAPES[name]])
def test_pins_are_the_true_ends(name):
    found = case(name, SHAPES[name])
    x, y, width, height = SHAPES[name][-1]
    assert found["start"] == tuple(SHAPES[name][0][:2])
    assert found["end"] == (x + width, y + height)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, 60), st.integers(0, 60), st.integers(14, 90), st.integers(14, 50))
def test_any_box_is_recovered_to_the_pixel(x, y, width, height):
    selected = np.zeros((111, 155), bool)
    selected[y : y + height, x : x + width] = True
    screenshot = np.where(selected[..., None], (180, 213, 255), 255).astype(np.uint8)
    rects, start, end = find_regions(cells(selected).astype(np.uint8) * 255, screenshot)
    assert (start, end) == ((x, y), (x + width, y + height))
    assert (x, y, width, height) in rects


@pytest.mark.parametrize("seed", range(20))
def test_noise_gives_rectangles_inside_the_screen(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(1, 120, 2)
    screenshot = random.integers(0, 2, (height, width, 3), np.uint8) * 255
    mask = random.integers(0, 256, (-(-height // 8), -(-width // 8)), np.uint8)
    rects, start, end = find_regions(mask, screenshot)
    assert all(0 <= x < x + w <= width and 0 <= y < y + h <= height for x, y, w, h in rects)
    assert (start is None) == (end is None) == (not rects)


def test_an_unsure_patch_is_no_selection():
    assert find_regions(np.full((4, 4), 140, np.uint8), np.zeros((32, 32, 3), np.uint8)) == ([], None, None)


LINE, WHITE, RED = (16, 200, 160, 16), [255, 255, 255], [200, 60, 60]


@pytest.mark.parametrize(
    ("box", "colour", "confidence", "kept"),
    [
        pytest.param((16, 216, 24, 16), BLUE, 40, True, id="a short last line that the network doubts"),
        pytest.param((16, 216, 24, 16), BLUE, 5, False, id="a button that the network rules out"),
        pytest.param((16, 216, 24, 16), RED, 100, False, id="a doubted box of another colour"),
        pytest.param((16, 224, 80, 16), RED, 255, True, id="a line that a banner tints"),
        pytest.param((16, 16, 80, 16), BLUE, 220, True, id="a far piece"),
        pytest.param((16, 16, 80, 16), BLUE, 150, False, id="a far row that the network doubts"),
        pytest.param((16, 16, 80, 16), RED, 220, False, id="a far banner"),
        pytest.param((16, 224, 80, 16), WHITE, 255, False, id="a patch on the plain paper"),
    ],
)
def test_which_pieces_belong_to_the_selection(box, colour, confidence, kept):
    screenshot = paint(200, 300, [[0, 0, 200, 300, *WHITE], [*LINE, *BLUE], [*box, *colour]])
    mask = paint(200, 300, [[*LINE, 255], [*box, confidence]])[::8, ::8, 0]
    assert set(find_regions(mask, screenshot)[0]) == ({LINE, box} if kept else {LINE})


@pytest.mark.parametrize("seen", [np.s_[4:12], np.s_[10:18], np.s_[4:21]])
def test_pins_follow_the_fill_where_the_network_stops_short_or_runs_on(seen):
    screenshot = paint(200, 80, [[0, 0, 200, 80, *WHITE], [35, 32, 107, 16, *BLUE], [90, 36, 2, 12, 0, 0, 0]])
    mask = np.zeros((10, 25), np.uint8)
    mask[4:6, seen] = 255
    assert find_regions(mask, screenshot)[1:] == ((35, 32), (142, 48))


@pytest.mark.parametrize("seed", range(12))
def test_pins_in_inverse_video_do_not_run_on_through_letters(seed):
    found, start, end = inverse_video(seed)
    assert np.abs(np.subtract((found["start"], found["end"]), (start, end))).max() <= 8


@pytest.mark.parametrize("seed", range(30))
def test_a_short_word_is_found_though_its_cells_are_mostly_paper(seed):
    found, rect = short_word(seed)
    assert found["rects"] == [rect]


def test_a_last_line_of_one_dense_letter_takes_the_selections_colour():
    letter = [[16, 216, 8, 16, *BLUE], [17, 218, 6, 12, 0, 0, 0]]
    screenshot = paint(200, 300, [[0, 0, 200, 300, *WHITE], [*LINE, *BLUE], *letter])
    mask = paint(200, 300, [[*LINE, 255], [16, 216, 8, 16, 150]])[::8, ::8, 0]
    assert find_regions(mask, screenshot)[2] == (24, 232)


def test_a_sure_patch_on_a_bar_is_no_selection():
    screenshot = paint(400, 80, [[0, 0, 400, 80, *WHITE], [0, 16, 400, 24, *BLUE]])
    assert find_regions(paint(400, 80, [[80, 16, 96, 24, 255]])[::8, ::8, 0], screenshot) == ([], None, None)
