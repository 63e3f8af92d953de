"""A chain's four fixed cameras, as the official release defines them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rig:
    """The `frame` object of the official cameras.json, field for field. Angles are degrees."""

    frame_center: tuple[float, float, float]  # Z-up: glTF's (x, y, z) is (x, -z, y) here
    frame_diag: float
    distance: float = 1.476148
    start_az: float = 35.0
    elevation: float = 25.0
    normalize: str = "none"
