import json
import math
import shutil

import msgspec
import numpy as np
import pytest
from PIL import Image

from deploytool import InputError
from deploytool.selection import Detector, audit, evaluate, scores, study, train
from deploytool.selection.dataset import cells, load_samples, write_document
from deploytool.selection.description import Conv, Design, Residual
from deploytool.selection.drawing.screens import draw_screen
from deploytool.selection.network import body
from deploytool.selection.training import batches, colours, loop
from deploytool.selection.training.batches import Crops, Losses
from deploytool.selection.training.objective import even_loss, weighted_loss
from deploytool.selection.training.quantizing import folded_weights, on_grid, with_rounding
from deploytool.selection.training.store import Store, reduced
from tests.support import cli

TINY = Design("min4-max4", (Conv(8, stride=2), Residual((Conv(None, linear=True),))), "relu6", "moving")
SMALL = {"design": "tiny.json", "recipe": "tuned", "batch": 4, "crop": (64, 96)}


@pytest.fixture(autouse=True)
def tiny_design(tmp_path):
    (tmp_path / "tiny.json").write_bytes(msgspec.json.encode(TINY))


def test_the_weighted_loss_for_mixed_empty_and_full_masks():
    labels = np.array([[[1, 0, 0, 0]], [[0, 0, 0, 0]], [[1, 1, 1, 1]]], np.uint8)
    logits = np.full(labels.shape, math.log(0.2 / 0.8), np.float32)
    miss, alarm = -math.log(0.2), -math.log(0.8)
    assert np.allclose(weighted_loss(labels, logits), [0.3 * miss + 0.7 * alarm, alarm, miss])
    assert np.allclose(weighted_loss(labels[2:], logits[2:] * 100), -math.log(1e-8))


def test_a_false_pane_weighs_like_a_few_missed_words():
    labels = np.zeros((2, 100, 160), np.uint8)
    labels[0, 4:6, 4:9] = 1
    logits = np.stack([np.full((100, 160), -9.0), np.full((100, 160), 3.0)]).astype(np.float32)
    logits[0, 4:6, 4:9] = -3
    word, pane = np.asarray(even_loss(labels, logits))
    assert 2 * word < pane < 10 * word


def test_the_even_loss_prefers_one_sure_cell_and_no_stray_one():
    labels = np.zeros((4, 8, 8), np.uint8)
    labels[:, 1, 1:3] = 1
    logits = np.where(labels, 9.0, -9.0).astype(np.float32)
    logits[0, 1, 1:3] = math.log(1 / 3), 30  # both rows have the same log loss
    logits[1, 1, 1:3] = 0
    logits[2, 1, 3] = logits[3, 6, 6] = 2
    one_sure, two_doubtful, beside, stray = np.asarray(even_loss(labels, logits))
    assert two_doubtful > 2 * one_sure
    assert stray > 2 * beside


@pytest.mark.parametrize("seed", range(5))
def test_the_first_kernel_moves_onto_the_8_bit_grid_with_less_error_than_rounding(seed):
    random = np.random.default_rng(seed)
    features = np.stack([reduced(draw_screen(f"grid/{seed}/{n}")[0][:600, :1000], "min4-max4") for n in range(3)])
    model = body(Design("min4-max4", (Conv(8, stride=2, linear=True),)))
    model.set_weights([random.normal(size=w.shape) for w in model.get_weights()])
    weights = model.get_weights()

    def rounded(kernel, *rest):
        step = abs(kernel).max((0, 1, 2)) / 127
        return [(kernel / step).round() * step, *rest]

    def answer(weights):
        model.set_weights(weights)
        return np.asarray(model(features))

    moved, exact = on_grid(weights, [features]), answer(weights)
    assert np.allclose(rounded(*moved)[0], moved[0], atol=1e-5)
    assert abs(answer(moved) - exact).mean() < 0.5 * abs(answer(rounded(*weights)) - exact).mean()


def test_a_run_refuses_a_folder_that_another_is_training_in(data, monkeypatch):
    monkeypatch.setattr(loop, "say", lambda _: train(data, **SMALL, steps=1, out="run"))
    with pytest.raises(InputError, match="Another deploytool"):
        train(data, **SMALL, steps=1, out="run")


def test_scores_against_a_count_by_hand():
    found = scores.score(scores.tally(scores.logit(np.array([0.9, 0.6, 0.4, 0.5, 0.1])), np.array([1, 1, 1, 0, 0])))
    assert (found.precision, found.recall, found.f) == pytest.approx((2 / 3, 2 / 3, 2 / 3))
    assert (found.best_f, found.roc_area) == pytest.approx((6 / 7, 5 / 6))
    assert scores.score(scores.tally(np.array([-3.0]), np.array([0]))).f is None


def test_documents_are_never_split(data):
    splits = {name: {s.path.parent for s in load_samples(data, name)} for name in ("train", "validation", "test")}
    assert all(splits.values())
    assert sum(map(len, splits.values())) == len(set.union(*splits.values())) == 12


def test_folding_keeps_the_answers_and_rounding_nearly_does():
    random = np.random.default_rng(0)
    model, folded = body(TINY), body(TINY.folded)
    model.set_weights([w + random.uniform(0, 0.3, w.shape) for w in model.get_weights()])
    folded.set_weights(folded_weights(model))
    features = random.integers(0, 60, (2, 16, 16, 6)).astype(np.float32)
    assert np.allclose(folded(features), model(features), atol=1e-4)
    assert 1e-5 < np.abs(with_rounding(folded, [features])(features) - folded(features)).mean() < 0.1


@pytest.mark.parametrize(("recipe", "rate"), [("study", 0.03), ("tuned", 0.01)])
def test_each_recipe_learns_an_easy_task(recipe, rate, tmp_path):
    random = np.random.default_rng(0)
    for document in range(12):
        mask = np.zeros((64, 96), bool)
        mask[8 * random.integers(5) :, 8 * random.integers(8) :][:24, :32] = True
        screenshot = np.where(mask[..., None], (51, 103, 209), 255).astype(np.uint8)
        write_document(tmp_path / "boxes/drawn" / str(document), "stock", "text", [("00", screenshot, mask)])
    assert train("boxes", **SMALL | {"recipe": recipe}, steps=100, rate=rate).test.best_f > 0.9


def train_one_round(data, **options):
    def interrupt(message):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "say", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(data, **options)


def test_a_run_resumes_after_samples_were_excluded(data, tmp_path, monkeypatch):
    shutil.copytree(data, "fewer")
    monkeypatch.setattr(loop, "SHORTEST_ROUND", 4)
    (tmp_path / "tiny.json").write_bytes(msgspec.json.encode(TINY.folded))
    options = SMALL | {"steps": 8, "replay": 0.5, "whole": 0.5, "rate": 1e-9}
    train("fewer", **options, out="before")
    train_one_round("fewer", **options, out="run")
    (tmp_path / "fewer/excluded.txt").write_text(load_samples("fewer", "train")[0].id)
    assert len(load_samples("fewer")) == len(load_samples(data)) - 1
    assert [one.step for one in train("fewer", **options, out="run").curve] == [4, 8]
    # At this rate nothing is learnt, so only another whitening could move the first kernel by more than its rounding.
    before, after = (np.load(f"{run}/weights.npz")["arr_0"] for run in ("before", "run"))
    assert abs(after - before).max() < 0.04 * abs(before).max()


def test_an_interrupted_run_ends_with_the_same_weights(data, monkeypatch):
    monkeypatch.setattr(loop, "SHORTEST_ROUND", 20)
    options = SMALL | {"steps": 60, "quantize_steps": 4, "drawn": 3, "replay": 0.5, "whole": 0.1, "toned": 0.5}
    whole = train(data, **options, out="whole")
    assert [one.step for one in whole.curve] == [20, 40, 60, 64]
    train_one_round(data, **options, out="resumed")
    train(data, **options, out="resumed")
    for one, other in zip(*(np.load(f"{run}/weights.npz").values() for run in ("whole", "resumed")), strict=True):
        assert np.allclose(one, other, atol=1e-4)
    with pytest.raises(InputError, match="another steps"):
        train(data, **SMALL, steps=5, quantize_steps=4, drawn=3, out="whole")

    trained, rule = evaluate(data, "whole/model.keras", out="scores").models
    assert trained.overall.roc_area == pytest.approx(whole.test.roc_area, abs=0.02)
    assert rule.model == "colour-rule"


def test_a_study_tabulates_f_beside_latency_and_resumes(data, tmp_path):
    options = {"steps": 3, "batch": 2, "crop": (64, 96), "recipe": "study", "out": "study"}
    (row,) = study(data, ["tiny.json"], **options).rows
    assert row.latency_ms > 0
    assert 0 < row.best_f[0] <= 1
    written = (tmp_path / "study/tiny-0/weights.npz").stat().st_mtime_ns
    assert study(data, ["tiny.json"], latency=False, **options).rows[0].best_f == row.best_f
    assert (tmp_path / "study/tiny-0/weights.npz").stat().st_mtime_ns == written


def test_the_shipped_network_beats_the_colour_rule(data, tmp_path):
    done = cli("selection", "evaluate", data, "--split", "all", "--out", "out", "--json")
    shipped, rule = json.loads(done.stdout)["models"]
    assert shipped["mean_f"] > 0.8 > rule["mean_f"]
    assert shipped["mean_f"] > rule["mean_f"] + 0.3
    assert shipped["sizes"]["none"]["f"] is None
    assert "data:image/jpeg" in (tmp_path / "out/evaluation.html").read_text()


def test_the_shipped_network_on_screens_that_it_never_saw():
    """Many screens, since the installed fonts change them all, and one large miss can decide a few dozen."""
    detector, agreed, selected = Detector(), 0, 0
    for number in range(400):
        screenshot, mask = draw_screen(f"held-out/{number}")
        guess, truth = detector(screenshot).mask >= 128, cells(mask)
        agreed, selected = agreed + 2 * (guess & truth).sum(), selected + guess.sum() + truth.sum()
    assert agreed / selected > 0.9


def test_audit_puts_a_wrong_mask_first_and_excludes_it_without_deleting(data, tmp_path):
    shutil.copytree(data, "data")
    wrong = next(sample for sample in load_samples("data") if not sample.mask().any())
    Image.fromarray(~wrong.mask()).save(wrong.mask_path)
    assert audit("data", top=1, out="first").ranking[0][0] == wrong.id
    (tmp_path / "list.txt").write_text(f"{wrong.id}  # 100%\r\n", encoding="utf-16")
    assert wrong.id not in dict(audit("data", top=0, exclude="list.txt", out="second").ranking)
    assert wrong.path.exists()
    (tmp_path / "list.txt").write_text("drawn/99/00")
    with pytest.raises(InputError, match="drawn/99/00"):
        audit("data", exclude="list.txt", out="third")


def test_whitened_training_continues_from_the_weights_that_it_wrote(data):
    train(data, **SMALL, steps=30, drawn=3, drawn_kind="sheet", out="first")
    train(data, **SMALL, steps=1, rate=1e-9, init="first/weights.npz", bfloat16=True, seed=1, out="second")
    first, second = (list(np.load(f"{run}/weights.npz").values())[:-1] for run in ("first", "second"))
    for one, other in zip(first, second, strict=True):
        assert np.allclose(one, other, atol=1e-3)


def test_absorbing_a_change_of_colour_keeps_the_answers():
    features = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 6)).astype(np.uint8)
    matrix, model = colours.whitening([features]), body(TINY.folded)
    whitened = np.asarray(colours.Recolour(toned=False)(features, np.zeros((2, 2, 6)), np.stack([matrix] * 2)))
    assert abs(whitened.mean()) < 10
    expected = np.asarray(model(whitened))
    model.set_weights(colours.absorbed(model.get_weights(), matrix))
    assert np.allclose(np.asarray(model(features))[:, :-2, :-2], expected[:, :-2, :-2], atol=1e-3)


def test_a_run_that_is_out_of_time_skips_to_the_end_of_its_schedule(data):
    record = train(data, **SMALL, steps=1_000_000, minutes=1e-6)
    assert record.finished
    assert [(one.step, one.taken) for one in record.curve] == [(n * 100_000, 1) for n in range(1, 11)]


def test_evaluation_is_legible_in_80_columns(data, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("selection", "evaluate", data, "--split", "all", "--out", "out").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[0].startswith("selection: F 0.")
    assert any(line.startswith("size: none") for line in lines)


def test_a_design_with_no_steps_trains(data, tmp_path):
    (tmp_path / "tiny.json").write_bytes(msgspec.json.encode(Design("min8-max8", ())))
    assert train(data, **SMALL, steps=1).weights == 7


def test_replay_returns_to_the_screens_that_went_badly(data, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "JITTER", 0)
    settings = train(data, **SMALL | {"recipe": "study", "crop": (1000, 1760)}, steps=0, replay=0.5).settings
    stores = [Store(load_samples(data), "min4-max4", tmp_path)]

    def screens(steps, past=None):
        crops = Crops(stores, settings, steps, np.eye(7), past)
        return [[int(crop.sum()) for crop in crops[n][0][0]] for n in range(len(crops))]

    losses = np.zeros((10, 4))
    losses[7, 1] = losses[2, 3] = 5  # the second is a replay's own
    hard = screens(range(7, 8))[0][1]
    later = screens(range(10, 16), Losses(0, losses))
    assert [batch[2:] for batch in later] == [[hard, hard]] * 6
    assert [batch[:2] for batch in later] == [batch[:2] for batch in screens(range(10, 16))]


def test_whole_steps_take_screens_of_one_size_and_are_never_replayed_as_crops(data, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "JITTER", 0)
    settings = train(data, **SMALL | {"recipe": "study", "crop": (512, 768)}, steps=0, replay=0.5, whole=0.5).settings
    store = Store(load_samples(data), "min4-max4", tmp_path)
    sums = {int(features.sum()) for features in store.features}
    earlier = [np.asarray(features) for (features, *_), _ in Crops([store], settings, range(10), np.eye(7))]
    assert {features.shape for features in earlier[::2]} == {(4, 128, 192, 6)}
    assert {features.shape for features in earlier[1::2]} == {(3, 160, 240, 6)}
    assert all(int(screen.sum()) in sums for features in earlier[1::2] for screen in features)

    losses = np.zeros((10, 4))
    losses[4, 0], losses[4, 1], losses[1::2] = 1, 1, 5
    (replayed, *_), _ = Crops([store], settings, range(10, 11), np.eye(7), Losses(0, losses))[0]
    assert all(any(np.array_equal(crop, hard) for hard in earlier[4][:2]) for crop in replayed[2:])


def test_whole_steps_return_to_the_screens_that_went_badly(data, tmp_path):
    settings = train(data, **SMALL | {"recipe": "study"}, steps=0, replay=0.6, whole=1).settings
    store = Store(load_samples(data), "min4-max4", tmp_path)
    hard = int(store.features[5].sum())

    def is_hard(crops):
        return np.array([np.asarray(features).sum((1, 2, 3)) == hard for (features, *_), _ in crops])

    first = Crops([store], settings, range(100), np.eye(7))
    losses = np.pad(is_hard(first) * 9.0, [(0, 0), (0, 2)])
    second = Crops([store], settings, range(100, 200), np.eye(7), Losses(0, losses, first.remembered(losses)))
    assert 0 < is_hard(first).mean() < 0.1
    assert 0.5 < is_hard(second).mean() < 0.75


@pytest.mark.parametrize("count", [1, 2, 5])
def test_screens_are_scored_once_each_at_their_own_size_and_never_alone(data, tmp_path, count):
    store = Store([*load_samples(data)[:count], "any/0", "any/1"], "min4-max4", tmp_path)
    seen = []
    for indices, features, _ in batches.whole_screens(store, range(len(store))):
        assert len(features) == 2
        assert all(np.array_equal(features[n], store.features[index]) for n, index in enumerate(indices))
        seen += indices
    assert sorted(seen) == list(range(count + 2))


@pytest.mark.parametrize("seed", range(5))
def test_toning_reduced_pixels_is_toning_the_screenshot(seed):
    def toned(pixels):
        curves = colours.tone_curves(pixels, np.random.default_rng(seed))
        same = np.stack([np.eye(pixels.shape[3] + 1)] * len(pixels))
        return np.asarray(colours.Recolour(toned=True)(pixels, curves, same)).round()

    screenshots = np.random.default_rng(seed).integers(0, 256, (20, 32, 48, 3)).astype(np.uint8)
    bent = toned(screenshots)
    assert (bent.min(), bent.max()) == (0, 255)
    assert abs(bent - screenshots).max() > 10
    features = np.stack([reduced(screenshot, "min4-max4") for screenshot in screenshots])
    assert np.allclose(toned(features), [reduced(screenshot, "min4-max4") for screenshot in bent], atol=1e-3)


def test_whole_screens_come_in_few_sizes_and_move_with_their_labels(tmp_path):
    sizes = (300, 400), (340, 500), (400, 400), (440, 640), (460, 600)
    for height, width in sizes:
        mask = np.zeros((height, width), bool)
        mask[-48:, -64:] = True
        screenshot = np.repeat(np.where(mask, 255, 9).astype(np.uint8)[..., None], 3, 2)
        write_document(tmp_path / f"data/one/{height}", "stock", "text", [("0", screenshot, mask)])
    settings = train("data", **SMALL | {"crop": (384, 512)}, steps=0, whole=1).settings
    shapes, corners = set(), set()
    for (features, *_), labels in Crops(
        [Store(load_samples("data"), "min4-max4", tmp_path)], settings, range(30), np.eye(7)
    ):
        white = np.asarray(features)[..., 0] == 255
        assert (white.sum((1, 2)) == 12 * 16).all()
        assert np.array_equal(labels, white.reshape(len(white), -1, 2, labels.shape[2], 2).sum((2, 4)) >= 2)
        shapes.add(white.shape[1:])
        corners |= {tuple(np.argwhere(screen)[0]) for screen in np.asarray(features)[..., 0]}
    assert shapes == {(96, 128), (116, 160)}
    assert (0, 0) in corners
    assert len(corners) > 10


def test_a_selection_too_narrow_for_any_cell_is_still_taught(tmp_path):
    mask = np.zeros((64, 96), bool)
    mask[16:32, 41:44] = True
    write_document(tmp_path / "data/one/300", "stock", "text", [("0", np.zeros((64, 96, 3), np.uint8), mask)])
    assert not cells(mask).any()
    settings = train("data", **SMALL, steps=0, whole=1).settings
    _, labels = Crops([Store(load_samples("data"), "min4-max4", tmp_path)], settings, range(1), np.eye(7))[0]
    assert np.argwhere(labels[0]).tolist() == [[2, 5], [3, 5]]


def test_runs_share_the_prepared_screens_of_each_source(data, tmp_path):
    samples = load_samples(data)
    alone = Store(samples, "min4-max4", tmp_path)
    joined = Store([*samples, "web/0"], "min4-max4", tmp_path)
    assert len(list(tmp_path.glob("*/*.bin"))) == 2
    assert np.array_equal(joined.features[-2], alone.features[-1])
    assert np.array_equal(joined.features[-1], reduced(draw_screen("web/0")[0], "min4-max4"))


def test_a_run_stored_without_later_settings_still_opens(data, tmp_path):
    train(data, **SMALL, steps=1, out="run")
    stored = json.loads((tmp_path / "run/training.json").read_text())
    for name in "replay", "whole", "toned":
        del stored["settings"][name]
    (tmp_path / "run/training.json").write_text(json.dumps(stored))
    assert train(data, **SMALL, steps=1, out="run").curve[0].loss == stored["curve"][0]["loss"]
