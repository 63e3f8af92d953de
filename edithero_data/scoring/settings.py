"""Everything besides the meshes that decides a score."""

from dataclasses import dataclass

from edithero_data.core.errors import check_choice
from edithero_data.geometry.frames import parse_frame
from edithero_data.scoring.protocol import PROTOCOL, Protocol

METRICS = ("geometry", "image", "lpips", "all")  # each adds to the one before


@dataclass(frozen=True)
class Settings:
    metrics: str = "image"
    renderer: str = "raster"
    hdri: str | None = None  # the light, for Cycles
    lpips: str = "alex"
    dino: str = "facebook/dinov2-base"
    frame: str = "chain"  # the frame that outputs are in; see geometry.frames
    vertex_colors: str = "linear"  # or "srgb": how those of glTF files are read
    align: bool = False  # fit each output to the true state
    reset: bool = False  # each turn started from the true previous state
    protocol: Protocol = PROTOCOL

    def __post_init__(self) -> None:
        check_choice("set of metrics", self.metrics, METRICS)
        check_choice("LPIPS backbone", self.lpips, ("alex", "vgg"))
        check_choice("kind of vertex colours", self.vertex_colors, ("linear", "srgb"))
        object.__setattr__(self, "frame", str(parse_frame(self.frame)))  # one spelling, for caches and merging
