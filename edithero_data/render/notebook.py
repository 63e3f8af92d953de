"""Meshes as a notebook shows them."""

import base64
from collections.abc import Iterable

import numpy as np
from markupsafe import Markup

from edithero_data.mesh import Image, Mesh
from edithero_data.render.cameras import Rig
from edithero_data.render.images import over_white, to_png
from edithero_data.render.raster.renderer import RasterRenderer

_SIZE = 256
# Styles are inline, since notebooks drop style sheets.
_TILE = Markup(
    '<div style="display:inline-block;width:170px;margin:4px;vertical-align:top;font-size:12px">'
    '<img alt="" width="170" src="data:image/webp;base64,{}"><br>{}</div>'
)


def views_png(mesh: Mesh, rig: Rig) -> bytes:
    """The four views side by side."""
    return to_png(over_white(np.hstack(list(RasterRenderer().render(mesh, rig.cameras(_SIZE))))))


def strip_html(title: str, note: str, captioned: Iterable[tuple[Mesh, str]], rig: Rig) -> str:
    """Each mesh from view 0, over its caption."""
    tiles = []
    for mesh, caption in captioned:
        picture = RasterRenderer().render(mesh, rig.cameras(_SIZE)[:1])[0]
        tiles.append(_TILE.format(base64.b64encode(Image.from_pixels(picture, "WEBP").data).decode(), caption))
    return str(Markup("<div><p><b>{}</b>: {}</p>{}</div>").format(title, note, Markup().join(tiles)))
