import importlib.util
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from toys import block, textured

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh import Image, Material, Mesh, Texture
from edithero_data.mesh.model import similarity
from edithero_data.render import Rig, get_renderer, over_white
from edithero_data.render.cycles import PYTHON_VARIABLE


def needs(name):
    if name == "pyrender" and importlib.util.find_spec("pyrender") is None:
        pytest.skip("needs the pyrender extra")
    if name == "cycles" and not (os.environ.get(PYTHON_VARIABLE) or importlib.util.find_spec("bpy")):
        pytest.skip(f"needs bpy; set {PYTHON_VARIABLE} to a Python that has it")


@pytest.mark.parametrize("name", ["pyrender", "cycles"])
def test_it_sees_what_the_rasterizer_sees(name):
    needs(name)
    quarters = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [0, 0, 0]]])
    picture = Texture(Image.from_pixels(quarters), nearest=True, offset=(0.3, 0.2))
    nodes = block(material=Material(base_color_texture=picture, unlit=True)), block("b", (0.4, 0.4, 2), (0.2, 0.7, 0))
    mesh = Mesh(nodes).transformed(similarity(0.02, (1, 2, 3)))  # all of it nearer than Blender's default near plane
    cameras = Rig.around([mesh]).cameras(127)[::3]
    renderer = pickle.loads(pickle.dumps(get_renderer(name)))
    with ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(renderer.render, mesh, cameras).result()
    ours = get_renderer().render(mesh, cameras)
    a, b = ours[..., 3] > 128, theirs[..., 3] > 128
    assert renderer.id.startswith(name) and (a & b).sum() / (a | b).sum() > 0.98
    pure = np.ptp(over_white(ours), axis=-1) == 255
    assert pure.sum() > 2000 and (ours[pure, :3].argmax(1) == theirs[pure, :3].argmax(1)).mean() > 0.99


@pytest.mark.slow
def test_cycles_keeps_nothing_of_earlier_meshes():
    needs("cycles")
    meshes = [Mesh((block(material=replace(textured(seed), unlit=True)),)) for seed in range(6)]
    cameras = Rig.around(meshes).cameras(16)[:1]
    for mesh in meshes:
        ours, theirs = (
            get_renderer(name).render(mesh, cameras)[0, 6:10, 6:10].mean((0, 1)) for name in ("raster", "cycles")
        )
        np.testing.assert_allclose(theirs, ours, atol=8)


@pytest.mark.slow
def test_cycles_uses_and_records_the_light(tmp_path):
    needs("cycles")
    (tmp_path / "red.png").write_bytes(Image.from_pixels(np.full((4, 8, 3), (200, 0, 0), np.uint8)).data)
    red, mesh = get_renderer("cycles", tmp_path / "red.png"), Mesh((block(),))
    pixel = red.render(mesh, Rig.around([mesh]).cameras(16)[:1])[0, 8, 8]
    assert pixel[0] > 200 and pixel[1] < 20 and red.id != get_renderer("cycles").id
    (tmp_path / "broken.exr").write_text("not an image")
    with pytest.raises(EditHeroError, match="broken.exr is not an image"):
        get_renderer("cycles", tmp_path / "broken.exr")


def test_wrong_requests_name_the_remedy(tmp_path, monkeypatch):
    with pytest.raises(EditHeroError, match="raster, pyrender, cycles"):
        get_renderer("eevee")
    with pytest.raises(EditHeroError, match="only with --renderer cycles"):
        get_renderer("raster", "studio.exr")
    with pytest.raises(EditHeroError, match="absent.exr is not a file"):
        get_renderer("cycles", tmp_path / "absent.exr")
    monkeypatch.setenv(PYTHON_VARIABLE, str(tmp_path / "python"))
    with pytest.raises(EditHeroError, match=PYTHON_VARIABLE):
        get_renderer("cycles")


def test_torch_can_be_imported_after_pyrender():
    needs("pyrender")
    if importlib.util.find_spec("triton") is None:
        pytest.skip("needs a torch that brings triton")
    code = "from edithero_data.render import get_renderer; get_renderer('pyrender'); import triton"
    subprocess.run([sys.executable, "-c", code], check=True)
