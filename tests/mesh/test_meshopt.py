"""Our meshopt decoder against meshoptimizer's own encoder and decoder."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, strategies as st

from edithero_data import MeshError
from edithero_data.mesh.gltf.meshopt import decode

theirs = pytest.importorskip("meshopt", reason="it needs Python 3.11")
seeds = st.integers(0, 10**6)


def survives_damage(random, data, *arguments):
    with pytest.raises(MeshError):
        decode(data[: len(data) // 2], *arguments)
    damaged = np.frombuffer(data, np.uint8).copy()
    damaged[random.integers(1, len(data), 3)] = random.integers(0, 256, 3)
    with contextlib.suppress(MeshError):
        assert len(decode(damaged.tobytes(), *arguments)) == arguments[0] * arguments[1]


@given(seeds, st.sampled_from([0, 1]), st.sampled_from([1, 17, 256, 700]), st.sampled_from([1, 3, 12]))
def test_attributes(seed, version, count, words):
    random = np.random.default_rng(seed)
    steps = random.normal(size=(count, 4 * words)) * random.choice([0, 0.3, 2, 9, 200], 4 * words)
    kind = random.choice(["u1", "u2", "f4"])
    rows = (steps.cumsum(0) + 1e4).astype(np.float32 if kind == "f4" else np.int64).astype(kind)
    data = theirs.encode_vertex_buffer_level(rows, 3, version)
    assert decode(data, count, rows[0].nbytes, "ATTRIBUTES", "NONE").tobytes() == rows.tobytes()
    survives_damage(random, data, count, rows[0].nbytes, "ATTRIBUTES", "NONE")


@given(seeds, st.sampled_from(["TRIANGLES", "INDICES"]), st.sampled_from([2, 4]))
def test_indices(seed, mode, stride):
    random = np.random.default_rng(seed)
    grid = np.arange(200).reshape(10, 20)[:-1, :-1].reshape(-1, 1) + [0, 1, 20, 1, 21, 20]
    ordered = theirs.reorder_mesh(grid.ravel().astype(np.uint32), True, bool(seed % 2))[0]
    indices = np.concatenate([ordered, np.arange(9), random.integers(0, 50 + seed % 5000, 90), grid.ravel()])
    data = theirs.encode_gltf_buffer(indices.astype(np.uint32), mode)
    expected = theirs.decode_gltf_buffer(data, len(indices), stride, mode)
    assert decode(data, len(indices), stride, mode, "NONE").tobytes() == expected.tobytes()
    survives_damage(random, data, len(indices), stride, mode, "NONE")


@pytest.mark.parametrize(
    ("name", "stride", "bits", "kind"),
    [
        ("OCTAHEDRAL", 4, 8, "i1"),
        ("OCTAHEDRAL", 8, 12, "i2"),
        ("QUATERNION", 8, 12, "i2"),
        ("COLOR", 4, 6, "u1"),
        ("COLOR", 8, 11, "u2"),
        ("EXPONENTIAL", 16, 15, "f4"),
    ],
)
def test_filters(name, stride, bits, kind):
    values = np.random.default_rng(0).normal(size=(500, 4))
    values /= np.linalg.norm(values[:, : 3 if name == "OCTAHEDRAL" else 4], axis=1, keepdims=True)
    if name == "EXPONENTIAL":
        rows = theirs.encode_filter_exp(values, bits)
    else:
        encode = getattr(theirs, "encode_filter_" + {"OCTAHEDRAL": "oct", "QUATERNION": "quat", "COLOR": "color"}[name])
        rows = encode(abs(values) if name == "COLOR" else values, stride, bits)
    arguments = theirs.encode_vertex_buffer(rows), 500, stride, "ATTRIBUTES", name
    ours, expected = (f(*arguments).ravel().view(kind).astype(float) for f in (decode, theirs.decode_gltf_buffer))
    assert np.abs(ours - expected).max() <= (kind != "f4")  # their SIMD code estimates reciprocals
