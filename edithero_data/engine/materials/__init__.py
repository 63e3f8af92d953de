"""Finishes, and putting one on a part without touching its triangles."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.engine.materials import patterns
from edithero_data.mesh import limits
from edithero_data.mesh.image import IMAGE_FORMATS, Image
from edithero_data.mesh.material import Material, Texture
from edithero_data.mesh.model import Node, Primitive

LARGEST_SIDE = 1024  # a user's picture is shrunk to this, since every retextured part stores a copy
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tga", ".tif", ".tiff", ".gif")


@dataclass(frozen=True)
class Finish:
    """A tiling surface. To bring your own, give a name and a function of the seed, or use `finish_from_image`.

    Example:
        >>> soot = Finish("soot", lambda seed: np.random.default_rng(seed).integers(0, 60, (64, 64, 3), np.uint8))
    """

    name: str  # completes "Cover the roof in ..."
    source: Image | Callable[[int], np.ndarray]  # a picture, or a generator of (H, W, 3) uint8 sRGB pixels
    kind: str = "custom"  # built in: wood, metal, stone, masonry, fabric, leather, pattern, paint
    metallic: float = 0.0
    roughness: float = 0.8

    @property
    def adjective(self) -> str:
        """Completes "the ... roof"."""
        return _ADJECTIVES.get(self.name, self.name)

    @cached_property
    def color(self) -> tuple[float, float, float]:
        """The mean sRGB colour, from 0 to 1."""
        red, green, blue = (self.image(0).pixels[..., :3].mean((0, 1)) / 255).tolist()
        return red, green, blue

    def image(self, seed: int) -> Image:
        """The encoded picture that parts store."""
        return self.source if isinstance(self.source, Image) else _generated(self, seed)


@lru_cache(maxsize=256)
def _generated(finish: Finish, seed: int) -> Image:
    assert callable(finish.source)
    pixels = np.asarray(finish.source(seed))
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise EditHeroError(
            f"The generator of the finish {finish.name!r} returned {pixels.dtype} of shape {pixels.shape}. "
            "It must return (height, width, 3) uint8 pixels."
        )
    return _encoded(PIL.Image.fromarray(pixels))


def _encoded(picture: PIL.Image.Image) -> Image:
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return Image.from_pixels(np.asarray(picture), "JPEG", quality=88, subsampling=0)


def _built_in(name: str, kind: str, pattern: Callable[..., np.ndarray], *colours: str) -> Finish:
    metallic, roughness = {"metal": (0.5, 0.45), "paint": (0.0, 0.45)}.get(kind, (0.0, 0.8))
    return Finish(name, partial(patterns.draw, pattern, colours), kind, metallic, roughness)


FINISHES: dict[str, Finish] = {
    finish.name: finish
    for finish in (
        _built_in("light oak", "wood", patterns.grain, "#d9b27a", "#ad7f48"),
        _built_in("dark walnut", "wood", patterns.grain, "#6d4729", "#3a2213"),
        _built_in("red mahogany", "wood", patterns.grain, "#93402a", "#571f14"),
        _built_in("weathered grey wood", "wood", patterns.planks, "#a5a097", "#6c675f"),
        _built_in("knotty pine", "wood", patterns.knotty_planks, "#dba55e", "#a06a30"),
        _built_in("woven wicker", "wood", patterns.basket, "#d8b06a", "#7d5a28"),
        _built_in("brushed steel", "metal", patterns.brushed, "#c4cad1", "#8f979f"),
        _built_in("polished gold", "metal", patterns.brushed, "#fbd44e", "#d59b1c"),
        _built_in("hammered copper", "metal", patterns.hammered, "#e08d58", "#96492a"),
        _built_in("riveted black iron", "metal", patterns.riveted, "#3b3e44", "#7d828b"),
        _built_in("rusty iron", "metal", patterns.corroded, "#74716e", "#b85f26", "#6e3217"),
        _built_in("green-patinated bronze", "metal", patterns.corroded, "#7d6238", "#6dbfa5", "#3a8a78"),
        _built_in("white marble", "stone", patterns.marble, "#eeece6", "#7f838c"),
        _built_in("black marble", "stone", patterns.marble, "#222227", "#cfc8b4"),
        _built_in("green jade", "stone", patterns.marble, "#2f9463", "#a9dfb8"),
        _built_in("pink granite", "stone", patterns.granite, "#c9948a", "#4a3f41", "#efe0d8"),
        _built_in("banded sandstone", "stone", patterns.strata, "#e6c592", "#bd7f4c"),
        _built_in("red brick", "masonry", patterns.bricks, "#b5523a", "#85352a", "#d3c9b8"),
        _built_in("grey cobblestone", "masonry", patterns.cobbles, "#aaa9a4", "#74767a", "#45433f"),
        _built_in("blue mosaic tiles", "masonry", patterns.mosaic, "#4aa3d8", "#1c4c9c", "#e4e6e2"),
        _built_in("terracotta tiles", "masonry", patterns.shingles, "#d8774a", "#a84a2c"),
        _built_in("grey slate", "masonry", patterns.shingles, "#76818f", "#4a535f"),
        _built_in("blue denim", "fabric", patterns.twill, "#2f5286", "#7f9fc8"),
        _built_in("beige canvas", "fabric", patterns.weave, "#e6d9b8", "#bfae86"),
        _built_in("red tartan", "fabric", patterns.tartan, "#c0262c", "#15352c", "#f0cf58"),
        _built_in("green gingham", "fabric", patterns.gingham, "#f3f1e6", "#2f8a48"),
        _built_in("quilted purple velvet", "fabric", patterns.quilted, "#8340ad", "#3d1659"),
        _built_in("brown leather", "leather", patterns.leather, "#96582f", "#5e3219"),
        _built_in("red-and-white stripes", "pattern", patterns.stripes, "#d0302f", "#f4efe6"),
        _built_in("blue-and-white stripes", "pattern", patterns.stripes, "#2659a8", "#f4efe6"),
        _built_in("yellow-and-black stripes", "pattern", patterns.hazard, "#f5c518", "#222222"),
        _built_in("black-and-white checks", "pattern", patterns.chequers, "#f0eee8", "#222226"),
        _built_in("pink polka dots", "pattern", patterns.dots, "#ea6a9f", "#fff6f0"),
        _built_in("green camouflage", "pattern", patterns.camouflage, "#66773f", "#a9a070", "#5a432b", "#26331f"),
        _built_in("desert camouflage", "pattern", patterns.camouflage, "#d6bd8c", "#ecdfbd", "#b08a58", "#7a5a3a"),
        _built_in("leopard print", "pattern", patterns.leopard, "#e3b262", "#b9772f", "#281c14"),
        _built_in("glossy red paint", "paint", patterns.enamel, "#d2302a", "#b82420"),
        _built_in("cobalt blue paint", "paint", patterns.enamel, "#2a5cc8", "#2049a8"),
        _built_in("bright orange paint", "paint", patterns.enamel, "#f58420", "#e06e14"),
        _built_in("chipped teal paint", "paint", patterns.chipped, "#239c9c", "#d9d2c0", "#54463c"),
    )
}
_ADJECTIVES = {
    name: name.removesuffix(noun) + adjective
    for name in FINISHES
    for noun, adjective in (
        ("stripes", "striped"), ("checks", "checked"), (" dots", "-dot"), ("tiles", "tiled"), (" paint", ""),
        (" wood", " wooden"), (" print", "-print")
    )
    if name.endswith(noun)
}  # fmt: skip


def finish_from_image(path: PathLike, name: str | None = None) -> Finish:
    """A finish from a picture that tiles. Its name defaults to the file's: blue_velvet.png is "blue velvet".

    Args:
        path: A PNG, JPEG or WebP file.
        name: Completes "Cover the roof in ...".

    Returns:
        A finish to give to `build` or `retexture`.

    Example:
        >>> build("my_models", "mine", finishes=[finish_from_image("blue_velvet.png")])
    """
    path = Path(path)
    data = path.read_bytes()
    try:
        with PIL.Image.open(io.BytesIO(data), formats=IMAGE_FORMATS) as opened:
            limits.check("pixels in one texture", opened.width * opened.height, limits.TEXTURE_PIXELS)
            orientation = opened.getexif()
        picture = PIL.Image.fromarray(Image(data).pixels)
    except (EditHeroError, OSError, PIL.Image.DecompressionBombError) as error:
        cause = "it is not a PNG, JPEG or WebP image" if isinstance(error, PIL.UnidentifiedImageError) else error
        raise EditHeroError(f"{path} cannot be a finish: {cause}.") from error
    picture.getexif().update(orientation)  # phones store photos sideways
    picture = PIL.ImageOps.exif_transpose(picture)
    picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    return Finish(name or " ".join(path.stem.replace("_", " ").split()), _encoded(picture))


def finishes_from_folder(folder: PathLike) -> list[Finish]:
    """A finish for each picture in a folder, in the order of their names.

    Args:
        folder: Holds pictures that tile, each named after its finish.

    Returns:
        Finishes to give to `build`.

    Example:
        >>> build("my_models", "mine", finishes=finishes_from_folder("textures"))
    """
    paths = [p for p in sorted(Path(folder).iterdir()) if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != "."]
    if not paths:
        raise EditHeroError(f"{folder} holds no pictures. Add tiling PNG, JPEG or WebP files named after each finish.")
    return [finish_from_image(path) for path in paths]


def retexture(node: Node, finish: Finish | str, seed: int = 0, scale: float | None = None) -> Node:
    """Cover a node in a finish. Its triangles, their order and their normals stay exactly as they were.

    Args:
        node: The part to cover.
        finish: A finish, or the name of one in `FINISHES`.
        seed: Varies a generated picture.
        scale: The width of one repeat of the picture, in the node's units; half its diagonal by default.

    Returns:
        A copy of the node with new UVs and the finish as its only material.

    Example:
        >>> oak = retexture(chain.state(0).mesh.nodes[1], "light oak")
    """
    if isinstance(finish, str):
        check_choice("finish", finish, FINISHES)
        finish = FINISHES[finish]
    low, high = node.bounds
    if scale is None:
        scale = float(np.linalg.norm(high - low)) / 2 or 1.0
    if not 0 < scale < np.inf:
        raise EditHeroError(f"A finish's scale must be a positive length, not {scale}.")
    image = finish.image(seed)
    material = Material(
        metallic=finish.metallic, roughness=finish.roughness, base_color_texture=Texture(image), name=finish.name
    )
    width, height = PIL.Image.open(io.BytesIO(image.data)).size
    repeat = np.array([scale, scale * height / width])
    primitives = [
        replace(
            _projected(p, (low + high) / 2, repeat), material=replace(material, double_sided=p.material.double_sided)
        )
        for p in node.primitives
    ]
    return replace(node, primitives=tuple(primitives))


# For a face that looks along X, Y or Z, the axes that its picture's width and height follow. Walls stay upright.
_PICTURE_AXES = np.array([(2, 1), (0, 2), (0, 1)])


def _projected(primitive: Primitive, centre: np.ndarray, repeat: np.ndarray) -> Primitive:
    """Project UVs onto each triangle along its nearest axis, splitting the vertices where two projections meet."""
    a, b, c = primitive.positions[primitive.faces].astype(np.float64).transpose(1, 0, 2)
    # Slopes count as walls up to 55 degrees from upright, so that rows of tiles run level round a roof. The
    # uneven weights also keep the triangles of a 45-degree face together.
    axis = np.abs(np.cross(b - a, c - a) * (1.0, 0.7, 1.01)).argmax(1)
    keys, inverse = np.unique(primitive.faces.astype(np.int64) * 3 + axis[:, None], return_inverse=True)
    split = replace(primitive, uvs=(), colors=None).reindexed(keys // 3, inverse.reshape(-1, 3))
    flat = np.take_along_axis(split.positions - centre, _PICTURE_AXES[keys % 3], 1)
    return replace(split, uvs=(flat / repeat * (1, -1) + 0.5,))
