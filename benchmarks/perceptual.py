"""LPIPS and DINOv2 of one turn's four views, against plain calls to `lpips` and `transformers`.

OMP_NUM_THREADS=1 python benchmarks/perceptual.py MODEL... [--only alex vgg dino] [--seeded]

Each model is compared with a slightly turned copy of itself, so that the pictures differ wherever it shows. Nothing is
cached. On a CPU the times are CPU seconds, and on a GPU wall seconds. --seeded uses random weights where the published
ones cannot be fetched; the arithmetic is the same.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lpips
import numpy as np
import torch
import torchvision
import transformers
from scipy.spatial.transform import Rotation

from edithero_data.core.cache import Cache
from edithero_data.mesh import Mesh, read_mesh
from edithero_data.render import Rig, get_renderer, over_white
from edithero_data.scoring.metrics import perceptual

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
clock = time.perf_counter if DEVICE == "cuda" else time.process_time


def pictures(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mesh, turn = read_mesh(path), np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec((0.02, 0.03, 0.01)).as_matrix()
    cameras = Rig.around([mesh], 35).cameras()
    moved = Mesh(tuple(node.transformed(turn) for node in mesh.nodes))
    views, truth = (get_renderer().render(each, cameras) for each in (moved, mesh))
    return over_white(views), over_white(truth), truth[..., 3] > 127


def lpips_pair(backbone: str, seeded: bool) -> tuple[Any, Callable[..., Any]]:
    if seeded:
        state = torchvision.models.get_model("alexnet" if backbone == "alex" else "vgg16").state_dict()
        perceptual._alexnet_weights = perceptual._vgg_weights = lambda: state
    ours = perceptual.Lpips(backbone)
    stock = lpips.LPIPS(net=backbone, spatial=True, pnet_rand=True, pretrained=False, verbose=False).to(DEVICE)
    stock.load_state_dict(ours._network.state_dict())
    return ours, lambda a, b: stock(a, b, normalize=True).mean((1, 2, 3))


def dino_pair(name: str, seeded: bool) -> tuple[Any, Callable[..., Any]]:
    with tempfile.TemporaryDirectory() as folder:
        if seeded:
            transformers.Dinov2Model(transformers.Dinov2Config(image_size=518, patch_size=14)).save_pretrained(folder)
            name = folder
        ours, stock = perceptual.Dino(name), transformers.AutoModel.from_pretrained(name).to(DEVICE)
    normalised = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    def plain(*images: Any) -> Any:
        a, b = (stock(pixel_values=normalised(x)).last_hidden_state[:, 1:] for x in images)
        return torch.cosine_similarity(a, b, dim=2).mean(1)

    return ours, plain


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = clock()
    outcome = work()
    return clock() - start, outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", default=["alex", "vgg", "dino"], choices=["alex", "vgg", "dino"])
    parser.add_argument("--dino", default="facebook/dinov2-base")
    parser.add_argument("--seeded", action="store_true")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="torchvision")
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    turns = [pictures(path) for path in options.models]
    for name in options.only:
        ours, stock = dino_pair(options.dino, options.seeded) if name == "dino" else lpips_pair(name, options.seeded)

        def theirs(*images: np.ndarray, stock: Callable[..., Any] = stock) -> np.ndarray:
            return stock(*(torch.from_numpy(x).to(DEVICE).permute(0, 3, 1, 2) / 255 for x in images)).cpu().numpy()

        first = [part[: 4 if DEVICE == "cuda" else 1] for part in turns[0]]  # warms both up
        theirs(*first[:2])
        ours.compare(*first, Cache(None), "")
        rows = []
        for turn in turns:
            slow, expected = timed(partial(theirs, *turn[:2]))
            fast, found = timed(partial(ours.compare, *turn, Cache(None), ""))
            rows.append((slow, fast, np.abs(expected - [view[0] for view in found]).max()))
        slow, fast, _ = np.mean(rows, 0)
        gap = max(row[2] for row in rows)
        print(f"{name:5} on {DEVICE}: edithero {fast:.3f} s, stock {slow:.3f} s, {slow / fast:.2f}x; within {gap:.0e}")


if __name__ == "__main__":
    main()
