"""Calibration data, labels and shapes, as people keep and type them."""

import contextlib
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from deploytool import InputError
from deploytool.conversion.recipe import Port, Recipe
from deploytool.conversion.samples import open_samples, split
from deploytool.conversion.shapes import settle_shapes
from deploytool.conversion.task import Task, top_1

IMAGE = Port("image", (1, 4, 6, 3), "float32")
DATA = np.arange(5 * 4 * 6 * 3).reshape(5, 4, 6, 3) % 251
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def read(path, ports=(IMAGE,), pixel_scale=None):
    samples = open_samples(Path(path), ports, pixel_scale)
    return [np.concatenate(column) for column in zip(*samples.read(range(len(samples))), strict=True)]


@pytest.mark.parametrize(
    "save",
    [
        lambda file: np.save(file, DATA.astype(np.float32)),
        lambda file: np.save(file, DATA.astype(">f8")),
        lambda file: np.save(file, DATA.astype(np.uint8)),
        lambda file: np.save(file, np.asfortranarray(DATA)),
        lambda file: np.save(file, DATA[:, None]),
        lambda file: np.savez(file, DATA),
        lambda file: np.savez_compressed(file, labels=np.arange(5), image=DATA),
    ],
)
def test_arrays_are_fed_unchanged(save):
    with Path("DATA.NPY").open("wb") as file:
        save(file)
    np.testing.assert_array_equal(read("DATA.NPY")[0], DATA.astype(np.float32), strict=True)


def test_arrays_are_bound_by_name():
    np.savez("x.npz", b=[[2.0]], a=[[1]])
    assert [column.item() for column in read("x.npz", [Port("a", (1, 1), "float32"), Port("b", (1, 1), "int32")])] == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"image": DATA[0], "ids": [1]}, "has the shape 4x6x3, but input 'image' needs Nx4x6x3"),
        ({"image": DATA.transpose(0, 3, 1, 2), "ids": [1] * 5}, "needs Nx4x6x3"),
        ({"image": DATA[:0], "ids": []}, "at least one"),
        ({"image": DATA, "ids": [1] * 4}, "5 for 'image', 4 for 'ids'"),
        ({"image": DATA, "other": [1] * 5}, "the model's inputs are image, ids"),
        ({"image": np.where(DATA == 100, np.nan, DATA), "ids": [1] * 5}, "Sample 1 .* NaN"),
        ({"image": DATA, "ids": [0.5] * 5}, "of type uint8, cannot hold"),
        ({"image": DATA, "ids": [256] * 5}, "of type uint8, cannot hold"),
        ({"image": DATA, "ids": np.array([{}] * 5)}, "holds object values"),
    ],
)
def test_wrong_arrays(arrays, message):
    np.savez("x.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read("x.npz", [IMAGE, Port("ids", (1,), "uint8")])


@seeded
@given(st.sampled_from([np.save, np.savez, np.savez_compressed]), st.data())
def test_damaged_arrays_are_read_or_refused(save, data):
    stream = io.BytesIO()
    save(stream, DATA[:1].astype(np.uint8))
    content = bytearray(stream.getvalue())
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    Path("x.npy").write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    with contextlib.suppress(InputError):
        assert read("x.npy")[0].shape == IMAGE.shape


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_ten_times_the_samples_take_no_more_memory(name):
    peaks, port = [], Port("x", (1, 50_000), "float32")
    for count in (20, 200):
        (np.save if name.endswith("y") else np.savez_compressed)(name, np.ones((count, 50_000), np.float32))
        tracemalloc.start()
        assert sum(1 for _ in open_samples(Path(name), [port], None).read(range(count))) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_quarter_is_held_out_where_there_are_enough():
    assert split(16) == (list(range(16)),) * 2
    for count, held_out in ((20, 5), (5000, 500)):
        fitting, testing = split(count)
        assert (len(testing), sorted(fitting + testing)) == (held_out, list(range(count)))
    assert {index % 10 for index in split(400)[1]} == set(range(10))


def save_image(name, image, **options):
    path = Path("images", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def test_images_as_people_keep_them():
    grey = Image.new("L", (50, 20), 128)
    save_image("a/b/grey.JPG", grey)
    save_image("a/alpha.png", grey.convert("RGBA").resize((3, 3)))
    save_image("palette.GIF", grey.convert("P"))
    save_image("deep.png", Image.fromarray(np.full((9, 9), 128 * 257, np.uint16)))
    save_image("print.jpeg", grey.convert("CMYK"))
    save_image("web.webp", grey.convert("RGB"), lossless=True)
    save_image("misnamed.jpg", grey, format="png")
    for stray in ("notes.txt", "Thumbs.db", ".DS_Store", "._grey.JPG", "__MACOSX/a.jpg", ".git/b.png"):
        Path("images", stray).parent.mkdir(exist_ok=True)
        Path("images", stray).write_text("not an image")
    Path("images/a/loop").symlink_to("..")
    np.testing.assert_allclose(read("images", pixel_scale="0..255")[0], np.full((7, 4, 6, 3), 128), atol=1)


def test_exif_rotation_is_applied():
    upright = DATA[0].astype(np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    save_image("turned.png", Image.fromarray(np.rot90(upright)), exif=exif)
    np.testing.assert_array_equal(read("images", [Port("x", IMAGE.shape, "uint8")])[0][0], upright, strict=True)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("0..1", [1, 0, 0.2]),
        ("-1..1", [1, -1, -0.6]),
        ("torch", [(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225]),
        ("caffe", [51 - 103.939, -116.779, 255 - 123.68]),
    ],
)
def test_pixel_scales(scale, expected):
    save_image("a.png", Image.new("RGB", (8, 8), (255, 0, 51)))
    np.testing.assert_allclose(read("images", pixel_scale=scale)[0][0, 0, 0], expected, atol=1e-4)
    planes = read("images", [Port("x", (1, 3, 8, 8), "float32")], scale)[0]
    np.testing.assert_allclose(planes[0, :, 0, 0], expected, atol=1e-4)


def test_wrong_images():
    save_image("a.png", Image.new("L", (8, 8)))
    with pytest.raises(InputError, match="--pixel-scale"):
        read("images")
    with pytest.raises(InputError, match="one image input"):
        read("images", [Port("x", (1, 10), "float32")])
    Path("images/b.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(InputError, match=r"b\.jpg is damaged"):
        read("images", pixel_scale="0..1")
    Path("images/b.jpg").write_bytes(b"P5 12000 12000 255 ")
    with pytest.raises(InputError, match="past the limit"):
        read("images", pixel_scale="0..1")


@pytest.mark.parametrize(
    "content",
    [
        b"1\n0\n1\n",
        b"\xef\xbb\xbflabel\r\n1\r\n 0 \r\n\r\n1.0",
        b"file,label\ndog/c.png,1\ncat/a.png,1\ncat\\b.png,0\n",
        b"My labels\nlabel,width,file\n1,64,cat/a.png\n0,64,cat/b.png\n1,64,dog/c.png\n",
        b'"cat/a.png";"1";\n"./cat/b.png";"0";\n"dog/c.png";"1";\n',
    ],
)
def test_labels_as_text(content):
    for name in ("cat/a.png", "cat/b.png", "dog/c.png"):
        save_image(name, Image.new("L", (2, 2)))
    Path("labels.csv").write_bytes(content)
    assert Task(Recipe(calibration=Path("images"), labels=Path("labels.csv"))).labels.tolist() == [1, 0, 1]
    assert Task(Recipe(calibration=Path("images"), labels=Path("images"))).labels.tolist() == [0, 0, 1]


@seeded
@given(st.binary(max_size=12) | st.text('01a.,;\t\n\r" -ne\0', max_size=12).map(str.encode))
def test_any_label_text_is_read_or_refused(content):
    Path("labels.txt").write_bytes(content)
    with contextlib.suppress(InputError):
        assert np.isfinite(Task(Recipe(calibration=Path("x.npy"), labels=Path("labels.txt"))).labels).all()


def test_top_1():
    scores = np.array([[0.1, 0.9], [0.8, 0.2], [0.3, 0.7], [0.6, 0.4]])
    labels = np.array([1, 0, 1, 1])
    assert top_1(labels, scores) == top_1(np.eye(2)[labels], scores) == top_1(labels, scores[:, 1:]) == 0.75
    assert top_1(labels[:, None], scores[:, 1:] * 10 - 5) == 0.75
    with pytest.raises(InputError, match="not class numbers"):
        top_1(labels + 1, scores)


@pytest.mark.parametrize(
    "text", ["32x48x3", "1x32x48x3", "32x48", "(None, 32, 48, 3)", " 32 X 48 x 3", "x=[1,32,48,3]"]
)
def test_ways_to_write_a_shape(text):
    assert settle_shapes({"x": [None, None, None, 3]}, text) == [(1, 32, 48, 3)]


def test_shapes_for_several_inputs():
    declared = {"a": [None, None], "b": [None, None, 2], "c": [None, 3]}
    assert settle_shapes(declared, "b=4x2, a=1x8") == [(1, 8), (1, 4, 2), (1, 3)]
    for text, message in [("8", "name each"), ("a=8 z=1", "names 'z'"), ("a=8", "'b' has the open shape")]:
        with pytest.raises(InputError, match=message):
            settle_shapes(declared, text)


@pytest.mark.parametrize("text", ["", "0x8x3", "8x8x4", "2x8x8x3", "-1x8", "8x8x3x", "99999x99999x3", "x=8x8 x=9x9"])
def test_wrong_shapes(text):
    with pytest.raises(InputError):
        settle_shapes({"x": [None, None, None, 3]}, text)


@seeded
@given(st.text("0138x,= ()aN-", max_size=14))
def test_any_shape_text_is_read_or_refused(text):
    with contextlib.suppress(InputError):
        ((batch, height, width, channels),) = settle_shapes({"a": [None, None, None, 3]}, text)
        assert (batch, channels, height > 0, width > 0) == (1, 3, True, True)
