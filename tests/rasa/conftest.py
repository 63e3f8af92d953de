import numpy as np
import pytest
from click.testing import CliRunner

from edithero_data import rasa
from edithero_data.cli import main


@pytest.fixture(scope="session")
def linear():
    """60 shapes whose latents are an exact linear function of four attributes, and the editor that knows it."""
    rng = np.random.default_rng(0)
    values, weights = rng.random((60, 4)), rng.normal(size=(4, 12))
    values = (values - values.min(0)) / np.ptp(values, axis=0)
    shapes = rasa.ShapeSet.from_arrays(values * [1, 10, 100, 3] + 7, latents=(values - 0.5) @ weights)
    return shapes, lambda latents, changes: latents + changes @ weights


@pytest.fixture(scope="session")
def cars():
    return rasa.generated_cars(12)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line, code=0):
        result = CliRunner().invoke(main, ["rasa", *line.split()], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return call
