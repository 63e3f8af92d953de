"""The image scorer that a careful user would assemble, as a baseline: Filament and OpenCV.

It draws each mesh once, without anti-aliasing, and leaves out `AF` and `overall`, all of which favours it.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import filly
import numpy as np

from edithero_data.dataset.chain import Chain, turn_file
from edithero_data.mesh import Material, Mesh, Node, Primitive, to_glb
from edithero_data.mesh.srgb import DECODE
from edithero_data.render.cameras import SIZE, Camera

cv2.setNumThreads(1)
filly.set_log_level("error")


class Filament:
    """Google's Filament, through filly, on Mesa's software driver."""

    def __init__(self) -> None:
        self.renderer = filly.Renderer()
        self.target = self.renderer.create_render_target(width=SIZE, height=SIZE)

    def load(self, glb: bytes, output_path: str = "direct") -> Any:
        """The direct path skips Filament's last pass over the picture."""
        scene = self.renderer.create_scene()
        scene.load(glb)
        scene.camera, scene.background = self.renderer.create_camera(), (1, 1, 1, 1)
        with suppress(ValueError):  # the direct path cannot cut out by alpha
            scene.output_path = output_path
        scene.add_directional_light(direction=(-1, -1, -2), intensity=100_000)
        return scene

    def draw(self, scene: Any, cameras: Sequence[Camera]) -> list[np.ndarray]:
        pictures = []
        for camera in cameras:
            scene.camera.set_perspective(fov_y_deg=math.degrees(camera.fov), near=camera.near, far=1e5 * camera.near)
            scene.camera.transform = camera.pose.astype(np.float32)
            self.renderer.render(scene, self.target)
            pictures.append(self.target.read())
        return pictures

    def views(self, glb: bytes, cameras: Sequence[Camera]) -> list[np.ndarray]:
        scene = self.load(glb)
        pictures = self.draw(scene, cameras)
        scene.close()
        return pictures


def slot_models(chain: Chain) -> tuple[list[bytes], list[str]]:
    """Each state as a GLB whose slots are plain, unlit reds; and the slot that each level of red stands for."""
    slots = list(dict.fromkeys(change.slot for change in chain.log))

    def painted(node: Node) -> Node:
        material = Material(base_color=(float(DECODE[slots.index(node.name)]), 0, 0, 1), unlit=True, double_sided=True)
        return Node(node.name, (Primitive(*node.geometry, material),))

    return [to_glb(Mesh(tuple(map(painted, state.mesh.nodes)))) for state in chain.states()], slots


def find_masks(filament: Filament, chain: Chain, models: list[bytes], slots: list[str]) -> list[np.ndarray]:
    """For each turn, (4, H, W) uint8 edit masks, from one more drawing of each state."""
    reds = [np.array(filament.views(glb, chain.camera.cameras()))[..., 0] for glb in models]
    masks = []
    for edit, before, after in zip(chain.turns, reds, reds[1:]):
        named = np.isin(np.arange(256), [slots.index(slot) for slot in edit.slots]).view(np.uint8)
        masks.append(np.array([cv2.dilate(view, np.ones((3, 3), np.uint8)) for view in named[before] | named[after]]))
    return masks


def score_images(
    filament: Filament, chain: Chain, states: Path, submission: Path, masks: Sequence[np.ndarray]
) -> Iterator[list[float]]:
    """PSNR's and SSIM's sums by region, `AC_prev` and `AC_0`, for each view. A turn's masks are (4, H, W) uint8."""

    def views(root: Path, turn: int) -> list[tuple[np.ndarray, ...]]:
        drawn = filament.views((root / turn_file(chain.id, turn)).read_bytes(), chain.camera.cameras())
        pictures = [cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB) for picture in drawn]
        return [(p * np.float32(1 / 255), cv2.inRange(p, (255,) * 3, (255,) * 3) == 0) for p in pictures]

    def with_lab(drawn: list[tuple[np.ndarray, ...]]) -> list[tuple[np.ndarray, ...]]:
        return [(color, cv2.cvtColor(color, cv2.COLOR_RGB2Lab), covered) for color, covered in drawn]

    start = previous = with_lab(views(states, 0))
    edited = np.zeros((4, SIZE, SIZE), bool)
    for turn in range(1, len(chain) + 1):
        truth, output = views(states, turn), with_lab(views(submission, turn))
        for view, ((color, lab, covered), mask) in enumerate(zip(output, masks[turn - 1])):
            edited[view] |= mask > 0
            maps = cv2.pow(color - truth[view][0], 2), _ssim(color, truth[view][0])
            row = [sum(cv2.mean(values, region)) / 3 for values in maps for region in (None, mask, 1 - mask)]
            for (_, old, old_covered), excluded in ((previous[view], mask > 0), (start[view], edited[view])):
                near = cv2.transform(cv2.pow(lab - old, 2), np.ones((1, 3))) <= 25
                counted = (covered | old_covered) & ~excluded
                row.append(np.count_nonzero(near & counted) / max(np.count_nonzero(counted), 1))
            yield row
        previous = output


def _ssim(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    blur = partial(cv2.GaussianBlur, ksize=(11, 11), sigmaX=1.5, borderType=cv2.BORDER_REFLECT)
    mean_a, mean_b = blur(a), blur(b)
    cross, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    structure = (2 * (blur(a * b) - cross) + 9e-4) / (blur(a * a + b * b) - squares + 9e-4)
    return (2 * cross + 1e-4) / (squares + 1e-4) * structure
