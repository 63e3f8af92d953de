"""The `pyrender` renderer: OpenGL through OSMesa, or through EGL if PYOPENGL_PLATFORM=egl."""

import hashlib
import importlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError, require
from edithero_data.mesh import Material, Mesh, Primitive, Texture
from edithero_data.mesh.model import unit
from edithero_data.render.cameras import SIZE, Camera
from edithero_data.render.raster.renderer import blank_images
from edithero_data.render.raster.shading import FILL, KEY

_AMBIENT = 0.35  # pyrender adds it to metals too, so they do not go black
_LIGHTS = ((KEY, 1.4), (FILL, 0.5))
_FAR = 100_000  # times the near plane's depth

_gl_thread = ThreadPoolExecutor(1)  # a GL context belongs to the thread that made it


def _start() -> str:
    return _gl_thread.submit(lambda: _context().id).result()


@dataclass(frozen=True)
class PyrenderRenderer:
    """Blended surfaces are flattened onto white, and alpha says only whether a pixel is covered."""

    id: str = field(default_factory=_start)

    def render(self, mesh: Mesh, cameras: Sequence[Camera]) -> np.ndarray:
        return _gl_thread.submit(lambda: _context().render(mesh, cameras)).result()


class _Context:
    def __init__(self) -> None:
        platform = os.environ.setdefault("PYOPENGL_PLATFORM", "osmesa")
        # torch imports triton, whose own LLVM crashes the process if Mesa's was loaded first.
        with suppress(ImportError):
            importlib.import_module("triton")
        try:
            self.pyrender = require("pyrender", "pyrender")
            self._open(SIZE)
        except Exception as error:  # PyOpenGL reports a missing library or driver with many kinds of error
            if isinstance(error.__cause__, ModuleNotFoundError):
                raise
            raise EditHeroError(
                f"pyrender cannot start OpenGL on {platform} ({error.__cause__ or error}). Install OSMesa (Debian: "
                "libosmesa6), set PYOPENGL_PLATFORM=egl, or use the default renderer."
            ) from error
        gl = require("OpenGL.GL", "pyrender")
        driver = hashlib.sha256(gl.glGetString(gl.GL_RENDERER) + gl.glGetString(gl.GL_VERSION)).hexdigest()[:8]
        self.id: str = f"pyrender-1 {self.pyrender.__version__} {platform} driver={driver}"

    def _open(self, size: int) -> None:
        self.target = self.pyrender.OffscreenRenderer(size, size)
        gl = require("OpenGL.GL", "pyrender")
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)  # pyrender does not pad a texture's rows to four bytes

    def render(self, mesh: Mesh, cameras: Sequence[Camera]) -> np.ndarray:
        pyrender, images = self.pyrender, blank_images(cameras)
        scene = pyrender.Scene(bg_color=[1.0, 1.0, 1.0, 0.0], ambient_light=[_AMBIENT] * 3)
        materials = {p.material.digest: p.material for p in mesh.primitives}
        converted = {digest: self._material(material) for digest, material in materials.items()}
        for blended in (False, True):  # pyrender orders whole meshes, solid ones first
            picked = [p for p in mesh.primitives if len(p.faces) and (p.material.alpha_mode != "OPAQUE") == blended]
            if picked:
                scene.add(pyrender.Mesh([self._primitive(p, converted[p.material.digest]) for p in picked]))
        eye = scene.add(pyrender.PerspectiveCamera(1.0, aspectRatio=1.0))
        for (x, y, z), intensity in _LIGHTS:
            # A light shines along its -Z. The rasterizer's y and z point the other way from OpenGL's.
            back = np.array([x, -y, -z])
            right = unit(np.cross([[0.0, 1.0, 0.0]], back))[0]
            pose = np.eye(4)
            pose[:3, :3] = np.column_stack([right, np.cross(back, right), back])
            scene.add(pyrender.DirectionalLight(intensity=intensity), pose=pose, parent_node=eye)
        if self.target.viewport_width != images.shape[1]:
            self.target.delete()
            self._open(images.shape[1])
        for camera, image in zip(cameras, images):
            eye.camera.yfov, eye.camera.znear, eye.camera.zfar = camera.fov, camera.near, camera.near * _FAR
            scene.set_pose(eye, camera.pose)
            image[..., :3], depth = self.target.render(scene)
            image[..., 3] = (depth > 0) * np.uint8(255)
        return images

    def _primitive(self, primitive: Primitive, material: Any) -> Any:
        normals = primitive.normals
        if normals is None:
            corners = primitive.faces.ravel()
            primitive = primitive.reindexed(corners, np.arange(len(corners)).reshape(-1, 3))
            a, b, c = primitive.positions.reshape(-1, 3, 3).swapaxes(0, 1)
            normals = np.repeat(unit(np.cross(b - a, c - a)), 3, axis=0)
        uvs = None
        # pyrender has one UV set and no texture transforms, so the first map's are applied here.
        if texture := next(iter(primitive.material.textures.values()), None):
            given = texture.uv_set < len(primitive.uvs)
            uvs = primitive.uvs[texture.uv_set] if given else np.zeros((len(normals), 2))
            uvs = (uvs @ texture.uv_matrix[:, :2].T + texture.uv_matrix[:, 2]) * [1, -1] + [0, 1]
        return self.pyrender.Primitive(
            primitive.positions,
            normals,
            texcoord_0=uvs,
            color_0=primitive.colors,
            indices=primitive.faces,
            material=material,
        )

    def _material(self, material: Material) -> Any:
        color, glow = np.array(material.base_color, float), np.array(material.emissive) * material.emissive_strength
        base = None if material.base_color_texture is None else material.base_color_texture.image.pixels
        if material.alpha_mode == "MASK":  # which pyrender does not draw, so it becomes all-or-nothing blending
            if base is None:
                color[3] = color[3] >= material.alpha_cutoff
            else:
                kept = base[..., 3] / 255 * color[3] >= material.alpha_cutoff
                base, color[3] = np.dstack([base[..., :3], kept * np.uint8(255)]), 1
        glow_map = material.emissive_texture
        if material.unlit:
            glow, glow_map, color = color[:3], material.base_color_texture, color * [0, 0, 0, 1]
        return self.pyrender.MetallicRoughnessMaterial(
            baseColorFactor=color,
            baseColorTexture=self._texture(material.base_color_texture, "RGBA", base),
            metallicFactor=1.0 if material.unlit else float(np.clip(material.metallic, 0, 1)),
            roughnessFactor=float(np.clip(material.roughness, 0, 1)),
            metallicRoughnessTexture=self._texture(material.metallic_roughness_texture, "GB"),
            normalTexture=self._texture(material.normal_texture, "RGB"),
            emissiveFactor=np.sqrt(glow.clip(0)),  # pyrender's shader applies it twice
            emissiveTexture=self._texture(glow_map, "RGB"),
            alphaMode="OPAQUE" if material.alpha_mode == "OPAQUE" else "BLEND",
            doubleSided=True,
        )

    def _texture(self, texture: Texture | None, channels: str, pixels: np.ndarray | None = None) -> Any:
        if texture is None:
            return None
        magnify = self.pyrender.GLTF.NEAREST if texture.nearest else self.pyrender.GLTF.LINEAR
        sampler = self.pyrender.Sampler(magFilter=magnify, wrapS=texture.wrap[0], wrapT=texture.wrap[1])
        source = texture.image.pixels if pixels is None else pixels
        return self.pyrender.Texture(sampler=sampler, source=source, source_channels=channels)


@cache
def _context() -> _Context:
    return _Context()
