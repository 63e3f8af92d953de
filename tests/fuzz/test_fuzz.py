"""A quick, seeded share of the fuzzing. CI runs this folder a second time with Numba's bounds checks on."""

import random

import numpy as np
from fuzzing import damaged_file, survives
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from toys import soup

from edithero_data.mesh import to_glb


def test_damaged_files_are_read_or_refused():
    outcomes = [survives(*damaged_file(random.Random(seed).randrange)) for seed in range(3000)]
    assert 300 < sum(outcomes) < 2700  # both paths are really exercised


@settings(max_examples=300)
@given(
    arrays(
        np.float32,
        (4, 3, 3),
        elements=st.floats(width=32, allow_nan=False, allow_infinity=False) | st.floats(-1, 1, width=32),
    )
)
def test_kernels_take_any_finite_triangles(triangles):
    assert survives(".glb", to_glb(soup(triangles)))
