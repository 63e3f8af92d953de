"""Tests our reading of the release: its states under its cameras must give its own silhouettes and edit masks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from edithero_data.dataset.chain import Chain
from edithero_data.dataset.records import Render
from edithero_data.mesh import Mesh
from edithero_data.render.cameras import Camera, Rig
from edithero_data.render.masks import edit_masks, grow
from edithero_data.render.raster.renderer import RasterRenderer, slot_ids
from edithero_data.sources.official.pictures import channel

GROWTHS = (0, 1, 2)  # pixels by which the released masks may have been grown
_SMALLEST_PICTURE = 32  # pixels a side
_SMALLEST_MASK = 32  # pixels; smaller ones are mostly edge
_STRAY = 0.02  # the share of a silhouette that may lie more than a pixel outside the other
_CLOSE = 0.98  # an IoU that needs no search for a better reading


def _centred(rig: Rig, x: float, y: float, z: float) -> Rig:
    """The rig that looks at this point, in glTF coordinates."""
    return replace(rig, frame_center=(x, -z, y))


def _zoomed(zoom: float, rig: Rig, azimuth: float) -> Camera:
    camera = rig.camera(azimuth)
    return replace(camera, focal=camera.focal * zoom)


# Other ways to read cameras.json: each gives the camera of a view at an azimuth.
_READINGS: dict[str, Callable[[Rig, float], Camera]] = {
    "frame_center is Y-up": lambda rig, azimuth: _centred(rig, *rig.frame_center).camera(azimuth),
    "azimuths run clockwise": lambda rig, azimuth: rig.camera(-azimuth),
    "the views follow each other clockwise": lambda rig, azimuth: rig.camera(2 * rig.start_az - azimuth),
    "azimuths are 90 degrees greater": lambda rig, azimuth: rig.camera(azimuth + 90),
    "azimuths are 180 degrees greater": lambda rig, azimuth: rig.camera(azimuth + 180),
    "azimuths are 90 degrees smaller": lambda rig, azimuth: rig.camera(azimuth - 90),
    "the elevation is negated": lambda rig, azimuth: rig.camera(azimuth, -rig.elevation),
    "frame_diag is a radius": lambda rig, azimuth: replace(rig, frame_diag=2 * rig.frame_diag).camera(azimuth),
    "distance is absolute": lambda rig, azimuth: replace(rig, frame_diag=1.0).camera(azimuth),
}


@dataclass
class Agreement:
    """How one chain's released pictures compare with ours. IoUs are sums, so that chains add up."""

    pictures: int = 0  # those that show a silhouette on a transparent background
    silhouette_iou: float = 0.0
    masks: int = 0
    mask_iou: list[float] = field(default_factory=lambda: [0.0] * len(GROWTHS))
    camera_fault: str | None = None
    mask_faults: list[int] = field(default_factory=list)  # turns whose mask pictures show other parts than ours


def compare_pictures(chain: Chain, renders: list[Render]) -> Agreement:
    found, cameras = Agreement(), chain.camera.cameras()
    meshes = [state.mesh for state in chain.states()]
    strays, first_views = [], []
    mask_ious: dict[int, list[float]] = {}
    for render in renders:
        alpha = channel(render.image, "RGBA")
        size = len(alpha)
        if alpha.shape != (size, size) or size < _SMALLEST_PICTURE or (alpha == 0).mean() < 0.05:
            continue
        mesh, camera = meshes[render.turn], cameras[render.view].resized(size)
        ours, theirs = _silhouette(mesh, camera), alpha > 127
        found.pictures += 1
        found.silhouette_iou += _iou(ours, theirs)
        # A path tracer blurs edges and shows a thin wire faintly, so only what lies beyond that is a disagreement.
        stray = (ours & ~grow(alpha > 0)) | (theirs & ~grow(ours))
        strays.append(np.count_nonzero(stray) > _STRAY * np.count_nonzero(ours | theirs))
        if render.turn == renders[0].turn:
            first_views.append((render.view, theirs))
        if render.mask is None or not render.turn or (released := channel(render.mask, "L") > 0).shape != ours.shape:
            continue
        mask = edit_masks(meshes[render.turn - 1], mesh, chain.turns[render.turn - 1].slots, [camera], dilation=0)[0]
        if np.count_nonzero(mask | released) >= _SMALLEST_MASK:
            ious = [_iou(grow(mask, pixels), released) for pixels in GROWTHS]
            found.masks += 1
            found.mask_iou = [total + iou for total, iou in zip(found.mask_iou, ious)]
            mask_ious.setdefault(render.turn, []).append(max(ious))
    if not found.pictures:
        return found

    mean = found.silhouette_iou / found.pictures
    far = sum(strays) > len(strays) / 4  # a few bad pictures are not a convention
    better = _better_reading(chain.camera, meshes[renders[0].turn], first_views) if far or mean < _CLOSE else None
    if far or better:
        found.camera_fault = f"our silhouettes have an IoU of {mean:.2f} with its pictures"
        found.camera_fault += f"; {better}" if better else ", and no other reading that we know fits them"
    else:
        found.mask_faults = [turn for turn, ious in mask_ious.items() if np.mean(ious) < 0.5]
    return found


def describe_agreement(chains: list[Agreement]) -> str:
    pictures, masks = sum(found.pictures for found in chains), sum(found.masks for found in chains)
    if not pictures:
        return "Cameras: NOT CHECKED, for lack of released pictures with a transparent background."
    wrong = sum(found.camera_fault is not None for found in chains)
    verdict = f"THEY DISAGREE in {wrong:,} chains" if wrong else "they agree"
    silhouettes = sum(found.silhouette_iou for found in chains) / pictures
    text = (
        f"Cameras: our silhouettes have a mean IoU of {silhouettes:.3f} with {pictures:,} released pictures; {verdict}."
    )
    if masks:
        means = np.sum([found.mask_iou for found in chains], 0) / masks
        by_growth = ", ".join(f"{mean:.3f} grown by {pixels} px" for pixels, mean in zip(GROWTHS, means))
        text += f"\nEdit masks: ours have a mean IoU with {masks:,} released masks of {by_growth}."
    return text


def _better_reading(rig: Rig, mesh: Mesh, views: list[tuple[int, np.ndarray]]) -> str | None:
    """Names a reading that fits a state's (view, silhouette) pairs well, and far better than ours."""

    def misfit(reading: Callable[[Rig, float], Camera]) -> float:
        cameras = [reading(rig, rig.start_az + 90 * view).resized(len(theirs)) for view, theirs in views]
        return 1 - float(np.mean([_iou(_silhouette(mesh, c), theirs) for c, (_, theirs) in zip(cameras, views)]))

    if not views:
        return None
    readings = dict(_READINGS)
    cameras = [rig.cameras(len(theirs))[view] for view, theirs in views]
    if area := sum(np.count_nonzero(_silhouette(mesh, camera)) for camera in cameras):
        zoom = (sum(np.count_nonzero(theirs) for _, theirs in views) / area) ** 0.5
        if zoom > 0:
            readings[f"the lens were {zoom:.2f} times as long"] = partial(_zoomed, zoom)
    least, name = min((misfit(reading), name) for name, reading in readings.items())
    if least < 0.2 and 2 * least + 0.01 < misfit(Rig.camera):
        return f"the first state would have {1 - least:.2f} if {name}"
    return None


def _silhouette(mesh: Mesh, camera: Camera) -> np.ndarray:
    if all(primitive.material.alpha_mode == "OPAQUE" for primitive in mesh.primitives):
        return slot_ids(mesh, camera) >= 0
    return RasterRenderer().render(mesh, [camera])[0, ..., 3] > 127


def _iou(a: np.ndarray, b: np.ndarray) -> float:
    union = np.count_nonzero(a | b)
    return float(np.count_nonzero(a & b) / union) if union else 1.0
