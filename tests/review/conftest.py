import shutil

import pytest

from edithero_data.engine.build import build
from edithero_data.mesh import Mesh, read_mesh, to_glb
from edithero_data.sources.starter import write_models

KEPT = ("wagon", "barrel", "crate", "chest", "sack")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A chain of additions and one of retextures, both on a wagon."""
    root = tmp_path_factory.mktemp("review")
    write_models(root / "models")
    index = root / "models/index.csv"
    header, *rows = index.read_text().splitlines()
    kept = [row for row in rows if any(f"{noun}.glb" in row for noun in KEPT)]
    for row in set(rows) - set(kept):
        (root / "models" / row.split(",")[0]).unlink()
    index.write_text("\n".join([header, *kept]))
    wagon = root / "models/wagon.glb"  # unloaded, to leave plenty of room
    wagon.write_bytes(to_glb(Mesh(tuple(node for node in read_mesh(wagon).nodes if node.name not in KEPT))))
    for family in "AM":
        build(root / "models", root / "mine", chains=1, families=family, turns=(3, 3), retrieval="words", workers=1)
    return root / "mine"


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "mine")
