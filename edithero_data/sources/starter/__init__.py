"""The starter set: models made by code, and chains that the engine builds from them. It is not the paper's data."""

import csv
import tempfile
from pathlib import Path

from edithero_data.core.files import PathLike
from edithero_data.dataset.reader import Dataset
from edithero_data.engine.build import SPLITS, TURNS, carry_out
from edithero_data.engine.builder import Order
from edithero_data.engine.ingest.sources import ModelFolder
from edithero_data.engine.planning.planner import RECIPES
from edithero_data.mesh import to_glb
from edithero_data.sources.starter import hosts  # noqa: F401  (importing it registers every model)
from edithero_data.sources.starter.catalogue import MODELS
from edithero_data.sources.starter.fixed_chains import plans

AUTHOR, LICENCE = "edithero starter set", "CC0-1.0"
TEST_CHAINS = 24


def write_starter(folder: PathLike, workers: int | None = None) -> Dataset:
    """Build the starter set in a folder that is new, empty or holds an earlier starter set. Nothing is downloaded.

    Args:
        folder: Where the dataset goes.
        workers: How many processes; one per core by default.

    Returns:
        The dataset.

    Example:
        >>> write_starter("edithero")["G/wagon_s0"]
    """
    with tempfile.TemporaryDirectory() as models:
        write_models(models)
        order = Order(SPLITS["both"], TEST_CHAINS, tuple(RECIPES), TURNS, 0, "words", workers=workers, test_plans=plans)
        return carry_out(order, ModelFolder(Path(models)), folder, "starter").dataset


def write_models(folder: PathLike) -> None:
    """Write the hosts and library parts as GLBs, with the index.csv that `edithero build` reads."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "index.csv", "w", encoding="utf-8", newline="") as stream:
        index = csv.writer(stream)
        index.writerow(["file", "role", "caption", "split", "facing", "author", "licence"])
        for model in MODELS:
            name = f"{model.name}.glb"
            (folder / name).write_bytes(to_glb(model.make()))
            index.writerow([name, model.role, model.caption, model.split, "+z", AUTHOR, LICENCE])
