import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies as st

from edithero_data.mesh.model import similarity
from edithero_data.rasa.cars.body import STYLES, build_car, draw_design
from edithero_data.rasa.cars.measure import measure_car


@given(st.sampled_from(list(STYLES)), st.integers(0, 10**6))
def test_cars_are_solid_and_measure_as_designed(style, seed):
    design = draw_design(style, np.random.default_rng(seed))
    car = build_car(design)
    solid, found = trimesh.Trimesh(*car.geometry), measure_car(car)
    assert solid.is_watertight and solid.is_winding_consistent and solid.volume > 3
    assert min(found.values()) > 0
    expected = {
        "Wheelbase": design.axles[1] - design.axles[0],
        "Total Height": design.height,
        "Overall Width": design.width,
        "Roof Length": design.cabin[2] - design.cabin[1],
        "Key Line Angle": np.degrees(np.arctan(design.wedge)),
        "Tread Width": design.width - 2 * design.wheel_inset - 0.23,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=2e-3)


def test_attributes_follow_the_geometry(cars):
    before, after = (measure_car(cars.meshes[0].transformed(similarity(scale, (0, 3, -2)))) for scale in (1, 2))
    for name, value in before.items():
        assert after[name] == pytest.approx(value * (1 if "Angle" in name or "/" in name else 2), rel=1e-3)


def test_codes_decode_to_their_cars(cars):
    assert len(cars.names) == 33 and np.ptp(cars.values, axis=0).min() > 0
    for decoded, mesh in zip(cars.decoder(cars.latents), cars.meshes, strict=True):
        assert np.allclose(decoded.geometry[0], mesh.geometry[0], atol=1e-4)


def test_the_attributes_are_the_papers(cars, shared):
    assert ["id", *cars.names] == (shared / "rasa/attributes.csv").read_text().splitlines()[0].split(",")
