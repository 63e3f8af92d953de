"""One look for every plot: colour-blind-safe colours, a marker per series, and labels that stay text."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import matplotlib
import numpy as np
import PIL.Image
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edithero_data.core.errors import check_choice
from edithero_data.core.files import PathLike, atomic_path

log = logging.getLogger(__name__)

FORMATS = ("pdf", "svg", "png")
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c8c3f")  # Okabe and Ito's, yellow darker
MARKERS = "osD^vPX*"  # one more than the colours, so that 56 series all differ
PAGE, INK, MUTED, LINE = "#ffffff", "#1b2028", "#5b6472", "#dde1e7"
_THEME = {PAGE: "var(--page)", INK: "var(--ink)", MUTED: "var(--muted)", LINE: "var(--line)"}
_RC = {
    "font.size": 8.5,
    "text.parse_math": False,  # a method may have $ in its name
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.prop_cycle": matplotlib.cycler(color=COLORS),
    "grid.color": LINE,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "figure.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "edithero",  # the same plot gives the same bytes
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "png": {}}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # whatever the user's own settings are, such as usetex
        matplotlib.rcParams.update(_RC)
        yield


@contextmanager
def figure(width: float = 4.2, height: float = 3.0) -> Iterator[Any]:
    """A matplotlib Figure of this size in inches. Draw inside the block; save it afterwards."""
    with _styled():
        yield Figure(figsize=(width, height), layout="constrained")


@contextmanager
def canvas(width: float, height: float, dpi: float) -> Iterator[tuple[Figure, Axes]]:
    """A figure to lay out by hand, and axes that fill it and count inches from its top left corner."""
    with _styled():
        drawn = Figure(figsize=(width, height), dpi=dpi)
        axes = drawn.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
        axes.set_axis_off()
        yield drawn, axes


def place(axes: Axes, picture: np.ndarray, left: float, top: float, width: float, height: float) -> None:
    """Put a picture on a `canvas`."""
    axes.imshow(picture, extent=(left, left + width, top + height, top), aspect="auto", interpolation="none")


def series(index: int) -> dict[str, Any]:
    """The colour and marker of the series with this index, as arguments of `plot` or `errorbar`."""
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[index % len(MARKERS)]}


def save_figure(drawn: Any, path: PathLike) -> None:
    """Write a figure in the format that the suffix names."""
    kind = Path(path).suffix.lower().lstrip(".")
    check_choice("figure format", kind, FORMATS)
    with atomic_path(path) as scratch:
        if _write(drawn, scratch, kind) and kind != "svg":
            log.warning("%s shows boxes for characters that its font lacks. An SVG keeps them.", path)


def as_image(drawn: Any) -> PIL.Image.Image:
    data = io.BytesIO()
    _write(drawn, data, "png")
    return PIL.Image.open(data)


def inline_svg(drawn: Any, label: str) -> Markup:
    """A figure for a page. It follows the page's light or dark theme, and screen readers get `label`."""
    text = io.StringIO()
    _write(drawn, text, "svg")
    root = ElementTree.fromstring(text.getvalue())
    for element in root.iter():
        # HTML needs no namespaces, and several figures on a page must not repeat the ids of their groups.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        if element.tag == "g":
            element.attrib.pop("id", None)
        if style := element.get("style"):
            for color, variable in _THEME.items():
                style = style.replace(color, variable)
            element.set("style", style)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": label}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _write(drawn: Any, target: Any, kind: str) -> bool:
    """Returns whether the font lacked a character."""
    with _styled(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        drawn.savefig(target, format=kind, dpi=drawn.dpi, metadata=_UNDATED[kind])
    return any("missing from font" in str(warning.message) for warning in caught)
