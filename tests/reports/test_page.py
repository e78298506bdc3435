"""report.html and history.html in Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import deploytool
from deploytool.results.format import Provenance, Result
from deploytool.results.merge import merge
from tests.reports.made import (
    HOST,
    HOSTILE,
    PIXEL,
    S6,
    bench,
    budgeted,
    compared,
    hostile,
    layer,
    run,
    sustained,
    tuned,
)
from tests.support import require

LAYERS = ".every-layer tbody tr:visible"


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, written):
    """Open a result's page. It must load nothing else, and raise no error."""
    faults, pages = [], []

    def open_page(result, **options):
        address = (written(result) / "report.html" if isinstance(result, Result) else result).absolute().as_uri()
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


def cells(row):
    return [text.strip() for text in row.locator("td").all_text_contents()]


def test_the_first_screen_says_what_to_ship_and_what_to_change(visit):
    page = visit(bench(), viewport={"width": 1280, "height": 800})
    for words in ("Ship float", "6 HARD_SWISH ops run outside XNNPACK"):
        box = page.get_by_role("heading", name=words).bounding_box()
        assert box["y"] + box["height"] < 800
    assert page.locator(".timeline i[title*='outside the delegate']").count() == 6
    assert page.get_by_role("heading", name="Work and memory computed").is_visible()


def test_tables_sort_and_filter_by_keyboard(visit):
    rows = [layer("small", 2), layer("large", 10), layer("middle", 9), *(layer(f"tiny_{n}", 0.1) for n in range(20))]
    rows[0].mean_ms = None
    page = visit(Result(runs=[run(layers=rows)]))
    names = page.locator(f"{LAYERS} td:first-child")
    page.locator(".every-layer").get_by_role("button", name="mean").focus()
    page.keyboard.press("Enter")
    assert [names.all_text_contents()[n].strip() for n in (0, 1, -1)] == ["large", "middle", "small"]
    page.keyboard.press("Space")
    assert [name.strip() for name in names.all_text_contents()[-3:]] == ["middle", "large", "small"]
    page.locator(".every-layer input").press_sequentially("MID conv")
    assert names.all_text_contents() == ["middle"]


def test_groups_and_bounds_are_labelled(visit):
    rows = [layer("a+b", 2, match="group", extremes_are_bounds=True), layer("", 1, "QUANTIZE", match="none")]
    page = visit(Result(runs=[run(layers=rows)]))
    assert cells(page.locator(LAYERS).first) == ["a + b group", "1", "≥1.800", "2.000", "≤3.000", "CONV_2D"]
    assert cells(page.locator(LAYERS).last)[:3] == ["QUANTIZE no layer", "2", "0.900"]


def test_the_difference_between_any_two_cells(visit):
    slow = run(layers=[layer("a", 1), layer("b", 2)])
    page = visit(Result(runs=[slow, run("int8", device=PIXEL, layers=[layer("a", 1.5), layer("b", 0.5)])]))
    page.get_by_label("From").select_option("int8: net on Pixel 8")
    page.locator("#difference select").last.select_option("float: net on Galaxy S6")
    assert cells(page.locator("#difference tbody tr").first) == ["b", "0.500", "2.000", "+1.500", "4.00x"]


@pytest.mark.parametrize("scripts", [True, False])
def test_a_large_page_holds_every_layer_with_or_without_scripts(visit, monkeypatch, scripts):
    monkeypatch.setattr("deploytool.reports.result_page.LARGE", 0)
    page = visit(bench([S6, PIXEL]), java_script_enabled=scripts)
    panel = page.locator("#layers details").last
    panel.locator("summary").click()
    panel.locator(LAYERS).first.wait_for()
    assert cells(panel.locator(LAYERS).nth(1))[8:11] == ["0.900", "1.000", "1.500"]
    assert panel.locator(LAYERS).count() == 24
    assert (panel.locator("th button").count() > 0, page.locator("#difference").is_visible()) == (scripts, scripts)


def test_names_stay_text(visit, monkeypatch):
    monkeypatch.setattr("deploytool.reports.result_page.LARGE", 0)
    page = visit(hostile())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.locator("noscript").first.wait_for(state="detached")
    page.locator("#difference select").last.select_option(index=4)
    assert page.locator("h1").text_content() == HOSTILE
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("#difference tbody td").first.text_content() == HOSTILE


def test_the_winners_settings_are_shown_without_its_folder(visit):
    page = visit(tuned())
    assert page.locator("dd").all_text_contents() == ["int8", "CPU", "1", "hard-swish", "stem", "net.tuned.tflite"]
    assert page.locator(".verdict circle:not(.ring)").count() == 4
    assert "someone" not in page.content()


CONTRASTS = """[...document.querySelectorAll('h1, h2, p, td, th, a, small, .level')].map(element => {
    const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
    const luminance = colour => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + .055) / 1.055) ** 2.4);
        return .2126 * r + .7152 * g + .0722 * b + .05;
    };
    let back = element;
    while (getComputedStyle(back).backgroundColor == 'rgba(0, 0, 0, 0)') back = back.parentElement;
    return luminance(getComputedStyle(element).color) / luminance(getComputedStyle(back).backgroundColor);
})"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_is_legible_on_a_phone(visit, scheme):
    result = merge([bench([HOST], 8), compared(), budgeted(), tuned(), sustained()])
    result.runs[0].layers[0].names = ["a_very_long_name" * 6]
    page = visit(result, viewport={"width": 360, "height": 740}, color_scheme=scheme)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert min(ratio if scheme == "dark" else 1 / ratio for ratio in page.evaluate(CONTRASTS)) >= 4.5
    assert page.locator("#sustained figure").count() == 3


def test_the_history_page_marks_steps(visit):
    times = [10] * 5 + [12] * 5
    results = [
        Result(runs=[run(ms=ms, model=HOSTILE, file=None)], provenance=Provenance(commit=f"<b>{n}"))
        for n, ms in enumerate(times)
    ]
    page = visit(deploytool.history(results).page, viewport={"width": 360, "height": 740})
    assert cells(page.locator("tbody tr").first)[:3] == [f"{HOSTILE} float on Galaxy S6", "regression", "<b>5"]
    assert page.locator("svg .note").all_text_contents() == ["regression +20%"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
