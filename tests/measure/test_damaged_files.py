import random
from contextlib import suppress

import pytest

import deploytool
from deploytool.graph.file import dump, load
from tests.graphs import chain, random_graph


def test_a_file_survives_a_round_trip_with_its_weights_aligned(tmp_path):
    content = chain(tmp_path / "net.tflite").read_bytes()
    assert dump(load(content)) == content
    assert all(content.index(bytes(buffer.data)) % 16 == 0 for buffer in load(content).buffers[1:2])


@pytest.mark.parametrize("seed", range(2))
def test_damage_anywhere_ends_in_a_message_or_a_result(seed, tmp_path):
    builder, outputs = random_graph(seed)
    whole, chance = builder.save(tmp_path / "net.tflite", *outputs).read_bytes(), random.Random(seed)
    endings = set()
    for _ in range(25):
        content = bytearray(whole)
        for _ in range(chance.choice([1, 3, 10])):
            content[chance.randrange(len(content))] = chance.choice([0, 1, 127, 255, chance.randrange(256)])
        (tmp_path / "net.tflite").write_bytes(content)
        ending = "refused"
        with suppress(deploytool.InputError):
            ending = deploytool.bench("net.tflite", devices="host", runs=1, out="out", overwrite=True).runs[0].status
        endings.add(ending)
    assert "refused" in endings


@pytest.mark.parametrize("side", [2**30, 7000])
def test_absurd_shapes_are_refused_before_anything_runs(side, tmp_path):
    """The second has no tensor over the limit, but needs too many at once."""
    model = load(chain(tmp_path / "net.tflite", 3))
    graph = model.subgraphs[0]
    graph.outputs = [op.outputs[0] for op in graph.operators]
    for index in graph.outputs:
        graph.tensors[index].shape = [1, side, side, 8]
    (tmp_path / "net.tflite").write_bytes(dump(model))
    with pytest.raises(deploytool.InputError, match="limit"):
        deploytool.bench("net.tflite", devices="host")
