"""Ways to make a part or a model right, rough or wrong on purpose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, cKDTree
from scipy.spatial.transform import Rotation

from edithero_data.geometry import voxels
from edithero_data.geometry.rays import Window
from edithero_data.geometry.sampling import sample_surface
from edithero_data.geometry.topology import weld
from edithero_data.mesh import Material, Mesh, Node, Primitive
from edithero_data.mesh.colour import surface_colours
from edithero_data.mesh.model import similarity
from edithero_data.mesh.shapes import box
from edithero_data.mesh.srgb import DECODE
from edithero_data.render import Camera
from edithero_data.render.raster.renderer import buffers
from edithero_data.scoring.metrics.ranking.asked import visible_nodes
from edithero_data.scoring.protocol import PROTOCOL

Nodes = tuple[Node, ...]
PLAIN_COLOURS = np.array(
    [(220, 30, 30), (30, 170, 50), (30, 60, 220), (240, 220, 30), (210, 40, 200), (20, 20, 20), (245, 245, 245)]
)


def coloured_points(nodes: Nodes, count: int = 4000) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points on the surface, and their sRGB colours."""
    mesh = Mesh(nodes)
    samples = sample_surface(*mesh.geometry, count, 7)
    return samples.points, surface_colours(mesh.primitives, samples.faces, samples.weights)


def mean_colour(nodes: Nodes) -> np.ndarray:
    return coloured_points(nodes)[1].mean(0).round().astype(int)


def wrong_colour(nodes: Nodes, random: np.random.Generator) -> np.ndarray:
    """One of the three plain colours that are farthest from the nodes' own."""
    gaps = np.linalg.norm(PLAIN_COLOURS - mean_colour(nodes), axis=1)
    return PLAIN_COLOURS[random.choice(np.argsort(gaps)[-3:])]


def painted(nodes: Nodes, srgb: Sequence[int] | np.ndarray, alpha: float = 1.0) -> Nodes:
    colour = (*DECODE[np.asarray(srgb)].tolist(), alpha)
    material = Material(colour, metallic=0, roughness=0.7, alpha_mode="OPAQUE" if alpha == 1 else "BLEND")
    return each_primitive(nodes, lambda p: replace(p, material=material, colors=None))


def coloured_like(nodes: Nodes, positions: np.ndarray, faces: np.ndarray) -> Nodes:
    """New triangles, each vertex in the colour of the nearest point of the nodes."""
    points, colours = coloured_points(nodes, 20_000)
    tints = np.ones((len(positions), 4))
    tints[:, :3] = DECODE[colours[cKDTree(points).query(positions)[1]]]
    return (Node(nodes[0].name, (Primitive(positions, faces, Material(metallic=0, roughness=0.7), colors=tints),)),)


def each_primitive(nodes: Nodes, change) -> Nodes:
    return tuple(replace(node, primitives=tuple(map(change, node.primitives))) for node in nodes)


def each_node(nodes: Nodes, change) -> Nodes:
    return tuple(new for node in nodes for new in change((node,)))


def direction(random: np.random.Generator) -> np.ndarray:
    vector = random.normal(size=3)
    return vector / np.linalg.norm(vector)


def size(nodes: Nodes) -> float:
    """The longest side of the largest of them."""
    return max(float(np.ptp(node.bounds, axis=0).max()) for node in nodes)


def moved(nodes: Nodes, shift: np.ndarray) -> Nodes:
    return tuple(node.transformed(similarity(1, shift)) for node in nodes)


def deformed(nodes: Nodes, linear: np.ndarray) -> Nodes:
    """Under a (3, 3) matrix, about the middle of their box."""
    centre, matrix = Mesh(nodes).bounds.mean(0), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, centre - linear @ centre
    return tuple(node.transformed(matrix) for node in nodes)


def scaled(nodes: Nodes, scale: float) -> Nodes:
    return deformed(nodes, scale * np.eye(3))


def turned(nodes: Nodes, axis: np.ndarray, degrees: float) -> Nodes:
    return deformed(nodes, Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix())


def fitted(other: Node, nodes: Nodes) -> Nodes:
    """Another part, scaled to the diagonal of the nodes' box and put at its middle."""
    there, here = Mesh(nodes).bounds, other.bounds
    scale = np.linalg.norm(np.ptp(there, axis=0)) / np.linalg.norm(np.ptp(here, axis=0))
    return (replace(other, name=nodes[0].name).transformed(similarity(scale, there.mean(0) - scale * here.mean(0))),)


def boxes(centres: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unit = box(1, 1, 1)
    positions = (centres[:, None] + unit.positions * sides).reshape(-1, 3)
    return positions, (unit.faces + len(unit.positions) * np.arange(len(centres))[:, None, None]).reshape(-1, 3)


def bounding_box(nodes: Nodes) -> Nodes:
    bounds = Mesh(nodes).bounds
    return painted(coloured_like(nodes, *boxes(bounds.mean(0)[None], np.ptp(bounds, axis=0))), mean_colour(nodes))


def slabs(nodes: Nodes, pitch: float) -> Nodes:
    """Its box, filled with level slabs that pass through every cell."""
    low, high = Mesh(nodes).bounds
    centres = np.tile((low + high) / 2, (max(int((high - low)[1] / pitch), 1) + 1, 1))
    centres[:, 1] = np.linspace(low[1], high[1], len(centres))
    sides = np.array([(high - low)[0], 0.3 * pitch, (high - low)[2]])
    return painted(coloured_like(nodes, *boxes(centres, sides)), mean_colour(nodes))


def loose_cubes(nodes: Nodes, grid: voxels.Grid, side: float = 0.6) -> Nodes:
    """A cube in each cell that the nodes pass through, `side` cells wide."""
    cells = np.argwhere(voxels.to_dense(voxels.voxelize(*Mesh(nodes).geometry, grid)))
    return coloured_like(nodes, *boxes((cells + 0.5) * grid.pitch + grid.origin, np.full(3, side * grid.pitch)))


def is_box_like(nodes: Nodes) -> bool:
    """Whether over half of the surface of its box is within 5% of its diagonal from the part."""
    bounds = Mesh(nodes).bounds
    gaps = cKDTree(coloured_points(nodes)[0]).query(coloured_points(bounding_box(nodes), 500)[0])[0]
    return bool((gaps < 0.05 * np.linalg.norm(np.ptp(bounds, axis=0))).mean() > 0.5)


def hull(nodes: Nodes) -> Nodes:
    positions = Mesh(nodes).geometry[0].astype(np.float64)
    faces = ConvexHull(positions, qhull_options="QJ").simplices
    return painted(coloured_like(nodes, positions, faces), mean_colour(nodes))


def decimated(nodes: Nodes, cells: int = 4) -> Nodes:
    """Vertices merged on a grid with only a few cells along each side of the box."""
    mesh = Mesh(nodes)
    (positions, faces), (low, high) = mesh.geometry, mesh.bounds
    homes = np.clip(((positions - low) / np.maximum(high - low, 1e-9) * cells).astype(int), 0, cells - 1)
    groups = np.unique(homes @ (cells * cells, cells, 1), return_inverse=True)[1]
    merged = np.column_stack([np.bincount(groups, axis) / np.bincount(groups) for axis in positions.T])
    return coloured_like(nodes, merged, np.unique(groups[faces], axis=0))


def stepped_remesh(nodes: Nodes, cells: int = 200) -> Nodes:
    """Marching cubes on filled voxels, with no smoothing: another library's remesh, and a rougher one than ours."""
    from skimage.measure import marching_cubes

    mesh = Mesh(nodes)
    low, high = mesh.bounds
    pitch = (high - low).max() / cells
    area = sample_surface(*mesh.geometry, 1).area
    samples = sample_surface(*mesh.geometry, int(min(10 * area / pitch**2, 3e6)) // 50_000 * 50_000 + 50_000, 3)
    homes = tuple((((samples.points - low) / pitch).astype(int) + 2).T)
    owner = np.full(((high - low) / pitch).astype(int) + 5, -1, np.int32)
    owner[homes] = np.arange(len(samples.points))
    solid = ndimage.label(owner < 0)[0] != 1
    points, faces = marching_cubes(solid.astype(np.float32), 0.5)[:2]
    nearest = np.maximum(*(owner[tuple(end(points).astype(int).T)] for end in (np.floor, np.ceil)))
    tints = np.ones((len(points), 4))
    tints[:, :3] = DECODE[surface_colours(mesh.primitives, samples.faces, samples.weights)[nearest]]
    surface = Primitive((points - 1.5) * pitch + low, faces, Material(metallic=0), colors=tints)
    return (Node("remesh", (surface,)),)


def subdivided(nodes: Nodes) -> Nodes:
    """Each triangle as four, with its colours and texture."""

    def split(p: Primitive) -> Primitive:
        def finer(values: np.ndarray | None) -> np.ndarray | None:
            if values is None:
                return None
            corners = values[p.faces]
            return np.concatenate([corners, (corners + np.roll(corners, -1, 1)) / 2], 1).reshape(-1, values.shape[1])

        faces = np.array([(0, 3, 5), (3, 1, 4), (5, 4, 2), (3, 4, 5)]) + 6 * np.arange(len(p.faces))[:, None, None]
        uvs = tuple(map(finer, p.uvs))
        return Primitive(finer(p.positions), faces.reshape(-1, 3), p.material, finer(p.normals), uvs, finer(p.colors))

    return each_primitive(nodes, split)


def warped(nodes: Nodes, random: np.random.Generator, side: float, amount: float) -> Nodes:
    """Bent by smooth waves that move a point by about `amount` of `side`, as when a network regenerates a model."""
    waves, phases, ways = random.normal(0, 7 / side, (3, 6)), random.uniform(0, 7, 6), random.normal(size=(6, 3))
    nodes = subdivided(nodes) if Mesh(nodes).triangle_count < 3000 else nodes
    ways *= amount * side / 3
    return each_primitive(
        nodes, lambda p: replace(p, positions=p.positions + np.sin(p.positions @ waves + phases) @ ways)
    )


def flipped(nodes: Nodes) -> Nodes:
    return each_primitive(nodes, lambda p: replace(p, faces=p.faces[:, ::-1]))


def only_faces(nodes: Nodes, keep) -> Nodes:
    """`keep` takes the (F, 3, 3) corners of a primitive, and says which faces stay."""
    kept = each_primitive(nodes, lambda p: p.subset(keep(p.positions[p.faces])))
    kept = (replace(node, primitives=tuple(p for p in node.primitives if len(p.faces))) for node in kept)
    return tuple(node for node in kept if node.primitives)


def seen_side(nodes: Nodes, camera: Camera) -> Nodes:
    """Only the faces that one camera sees."""
    nodes = subdivided(nodes) if Mesh(nodes).triangle_count < 2000 else nodes
    depth, slack = buffers(Mesh(nodes), camera).depth, 0.02 * size(nodes)

    def seen(corners: np.ndarray) -> np.ndarray:
        u, v, distance = camera.project(corners.mean(1)).T
        return distance < depth[tuple(np.clip([v, u], 0, camera.size - 1).astype(int))] + slack

    return only_faces(nodes, seen)


def _seen_faces(mesh: Mesh) -> np.ndarray:
    """(F,) bool: the faces that fine rays from 72 directions meet, and their neighbours. The scores use other ones."""
    (positions, faces), span = mesh.geometry, float(np.linalg.norm(np.ptp(mesh.bounds, axis=0)))
    seen, window = np.zeros(len(faces), bool), Window((0.0, 0.0, 0.0), span, (0.0, 0.0, 0.0), 0.5, 1 / 200)
    matrix = np.eye(4)
    for turn in Rotation.random(6, 1).as_matrix():
        matrix[:3, :3], matrix[:3, 3] = turn, -turn @ mesh.bounds.mean(0)
        seen[visible_nodes(mesh.transformed(matrix).nodes, PROTOCOL).within(window).faces] = True
    corners = weld(positions)[faces]
    return np.isin(corners, corners[seen]).sum(1) >= 2


def _without(nodes: Nodes, dropped: np.ndarray) -> Nodes:
    masks = iter(np.split(~dropped, np.cumsum([len(p.faces) for p in Mesh(nodes).primitives])))
    return only_faces(nodes, lambda _: next(masks))


def with_hidden_surfaces(nodes: Nodes, grid: voxels.Grid) -> Nodes:
    """With red cubes in the hollows that the surface encloses, less any that show through a gap."""
    surface = voxels.to_dense(voxels.voxelize(*Mesh(nodes).geometry, grid))
    cells = np.argwhere(ndimage.binary_fill_holes(surface) & ~surface)[::7]
    if not len(cells):
        return ()
    cubes = Primitive(*boxes((cells + 0.5) * grid.pitch + grid.origin, np.full(3, 0.9 * grid.pitch)))
    red = painted((Node("hidden", (cubes,)),), PLAIN_COLOURS[0])
    showing = _seen_faces(Mesh(red + nodes))[: len(cubes.faces)].reshape(len(cells), -1)
    return (*nodes, *_without(red, np.repeat(showing.any(1), showing.shape[1])))


def without_hidden_surfaces(nodes: Nodes) -> Nodes:
    return _without(nodes, ~_seen_faces(Mesh(nodes)))


def pattern_moved(nodes: Nodes, offset: float = 0.0, scale: float = 1.0) -> Nodes:
    return each_primitive(nodes, lambda p: replace(p, uvs=tuple(uv * scale + offset for uv in p.uvs)))
