"""Tell what kind of model a path holds, and refuse a bad one, before TensorFlow is started."""

import zipfile
from pathlib import Path
from typing import Literal

from deploytool.errors import InputError

Kind = Literal["keras", "h5", "saved-model", "frozen", "tflite"]
FROZEN_GRAPH = "frozen_graph.pb"
MAX_MODEL_BYTES = 6 * 10**9  # weights of up to 2 GB, with Adam's state beside them
MAX_CONFIG_BYTES = 64 * 10**6
_ACCEPTED = "Give a .keras, .h5 or .tflite file, or a SavedModel folder."


def model_kind(path: Path) -> Kind:
    """By content, as files are often misnamed."""
    if path.is_dir():
        markers: dict[str, Kind] = {"saved_model.pb": "saved-model", "config.json": "keras", FROZEN_GRAPH: "frozen"}
        for name, kind in markers.items():
            if (path / name).is_file():
                return kind
        raise InputError(f"The folder {path} holds no saved_model.pb. {_ACCEPTED}")
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_ACCEPTED}") from error
    if start[4:8] == b"TFL3":
        return "tflite"
    if start.startswith(b"\x89HDF"):
        return "h5"
    if start.startswith(b"PK"):
        _check_archive(path)
        return "keras"
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`.")
    if path.name == "saved_model.pb":
        raise InputError(f"{path} is one part of a SavedModel. Give its folder, {path.parent}.")
    raise InputError(f"{path} is {'not a model' if start else 'empty'}. {_ACCEPTED}")


def _check_archive(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path} is cut short or damaged. Copy or save it again.") from error
    if "config.json" not in sizes:
        raise InputError(f"{path} is a zip archive, but not a Keras model: it has no config.json. {_ACCEPTED}")
    total = sum(sizes.values())
    # Weights hardly compress, so a large archive that expands a hundredfold holds something else.
    if total > min(MAX_MODEL_BYTES, max(100 * path.stat().st_size, 2 * MAX_CONFIG_BYTES)) or any(
        size > MAX_CONFIG_BYTES for name, size in sizes.items() if name.endswith(".json")
    ):
        raise InputError(
            f"{path} unpacks to {total / 1e6:,.0f} MB, past the limit for a model (6 GB, 100 times the file's size, "
            "and 64 MB of configuration). Save it again with model.save()."
        )
