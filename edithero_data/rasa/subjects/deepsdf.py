"""A small DeepSDF auto-decoder: one network for all shapes, a learned code each, and marching cubes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from torch import nn

from edithero_data.core.errors import EditHeroError, require
from edithero_data.core.parallel import track
from edithero_data.geometry.contacts import distances, inside
from edithero_data.geometry.sampling import sample_surface
from edithero_data.mesh import Mesh, Node, Primitive
from edithero_data.rasa.subjects.training import data_digest, tensor, train

# Lengths here are in units of half the longest side of the box around all shapes.
CLAMP = 0.06  # distances beyond this are not learned
MARGIN = 0.08
OCTAVES = 4
COARSE = 3  # decoding looks at every third grid point first, and at the rest only near the surface


@dataclass(frozen=True)
class DeepSdfSettings:
    code_size: int = 256
    width: int = 96
    samples: int = 8_000  # per shape
    steps: int = 3_000
    rate: float = 4e-3
    shapes_per_step: int = 48
    points_per_shape: int = 96
    code_penalty: float = 1e-4
    resolution: int = 72  # of marching cubes, in cells along the longest side


DEFAULT = DeepSdfSettings()


class _Network(nn.Module):
    def __init__(self, shapes: int, settings: DeepSdfSettings) -> None:
        super().__init__()
        width = settings.width
        self.codes = nn.Parameter(0.01 * torch.randn(shapes, settings.code_size))
        # The same as joining the code to the input of two layers, but computed once per shape, not per point.
        self.from_code = nn.Linear(settings.code_size, 2 * width)
        self.from_point = nn.Linear(3 + 6 * OCTAVES, width)
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.out = nn.Linear(width, 1)

    def forward(self, codes: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        """(B, P) signed distances, in units of CLAMP, for (B, D) codes and (B, P, 3) points."""
        angles = (points[..., None] * (torch.pi * 2.0 ** torch.arange(OCTAVES))).flatten(-2)
        early, late = self.from_code(codes)[:, None].chunk(2, dim=-1)
        x = (self.from_point(torch.cat([points, angles.sin(), angles.cos()], -1)) + early).relu()
        x = (self.hidden[1](self.hidden[0](x).relu()) + late).relu()
        return self.out(self.hidden[2](x).relu())[..., 0]


@dataclass(frozen=True, eq=False)
class DeepSdf:
    """`latents` are the training meshes' codes. Calling it decodes (B, D) codes to meshes in the meshes' frame."""

    network: nn.Module
    bounds: np.ndarray  # (2, 3) box around the training meshes
    resolution: int

    @property
    def latents(self) -> np.ndarray:
        return np.array(self.network.codes.numpy())

    def __call__(self, codes: np.ndarray) -> list[Mesh]:
        return [self._decode(code) for code in tensor(codes)]

    def _decode(self, code: torch.Tensor) -> Mesh:
        centre, scale, reach = _frame(self.bounds)
        cell = 2 / self.resolution
        half = np.ceil(reach / (cell * COARSE)) * COARSE

        def field(cells: np.ndarray) -> torch.Tensor:
            return self.network(code[None], tensor((cells - half) * cell)[None])[0]

        size = (2 * half + 1).astype(int).tolist()
        coarse = np.stack(np.meshgrid(*(np.arange(0, side, COARSE) for side in size), indexing="ij"), axis=-1)
        rough = field(coarse.reshape(-1, 3)).clamp(-1, 1).reshape(1, 1, *coarse.shape[:3])
        grid = nn.functional.interpolate(rough, size, mode="trilinear", align_corners=True)[0, 0].numpy()
        near = np.abs(grid) < 0.9
        grid[near] = field(np.argwhere(near)).numpy()
        if grid.min() >= 0:
            return Mesh(())
        closed = np.pad(grid, 1, constant_values=1)
        vertices, faces, _, _ = require("skimage.measure", "rasa").marching_cubes(closed, 0.0)
        return Mesh((Node("shape", (Primitive((vertices - 1 - half) * cell * scale + centre, faces),)),))


def fit_deepsdf(meshes: Sequence[Mesh], settings: DeepSdfSettings = DEFAULT, *, seed: int = 0) -> DeepSdf:
    """Learn a code for each mesh. The meshes share one frame, and their faces point outwards."""
    require("skimage.measure", "rasa")
    corners = np.concatenate([mesh.bounds for mesh in meshes])
    bounds = np.array([corners.min(axis=0), corners.max(axis=0)])

    @cache
    def samples() -> torch.Tensor:
        rng = np.random.default_rng(seed)
        rows = [_signed_samples(mesh, bounds, settings.samples, rng) for mesh in track(meshes, "Sampling")]
        if hollow := [row for row, points in enumerate(rows) if points[:, 3].min() >= 0]:
            raise EditHeroError(
                f"The mesh of row {hollow[0]} has no inside. DeepSDF needs solids whose faces point outwards."
            )
        return tensor(np.array(rows))

    def loss(network: nn.Module) -> torch.Tensor:
        shapes = torch.randperm(len(meshes))[: settings.shapes_per_step]
        batch = samples()[shapes[:, None], torch.randint(settings.samples, (len(shapes), settings.points_per_shape))]
        codes, wanted = network.codes[shapes], batch[..., 3]
        found = network(codes, batch[..., :3])
        # Overshooting a clamped distance costs nothing; unlike clamping the output, this never loses the gradient.
        error = torch.where(wanted.abs() >= 1, (1 - found * wanted).relu(), (found - wanted).abs())
        return CLAMP * error.mean() + settings.code_penalty * codes.square().sum(1).mean()

    network = train(
        lambda: _Network(len(meshes), settings),
        loss,
        steps=settings.steps,
        rate=settings.rate,
        seed=seed,
        key=["DeepSDF", replace(settings, resolution=0), [data_digest(*mesh.geometry) for mesh in meshes]],
        label="Training DeepSDF",
    )
    return DeepSdf(network, bounds, settings.resolution)


def _frame(bounds: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The centre and unit of the network's space, and how far from the centre it is trained along each axis."""
    scale = float(np.ptp(bounds, axis=0).max()) / 2
    return bounds.mean(axis=0), scale, np.ptp(bounds, axis=0) / (2 * scale) + MARGIN


def _signed_samples(mesh: Mesh, bounds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 4) points, most of them near the surface, and their signed distances in units of CLAMP."""
    centre, scale, reach = _frame(bounds)
    positions, faces = mesh.geometry
    near = (sample_surface(positions, faces, count * 3 // 4, int(rng.integers(2**32))).points - centre) / scale
    near = near + rng.normal(size=near.shape) * rng.choice([0.01, 0.04], (len(near), 1))
    points = np.concatenate([near, rng.uniform(-reach - MARGIN, reach + MARGIN, (count - len(near), 3))])
    triangles = (positions[faces] - centre) / scale
    depth = np.minimum(distances(points, triangles, CLAMP) / CLAMP, 1)
    return np.column_stack([points, np.where(inside(points, triangles), -depth, depth)])
