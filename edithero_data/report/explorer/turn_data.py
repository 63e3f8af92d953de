"""Draws the chosen turns of one chain for the explorer. This is the job that workers run."""

import logging
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import xxhash

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import Image
from edithero_data.report.drawing.outputs import ScoredFiles
from edithero_data.report.drawing.pictures import Attempt, ChainPictures, DrawnTurn, framing, state_points
from edithero_data.report.explorer.models import Assets

log = logging.getLogger(__name__)

SIZE = 256  # pixels
NO_DATA = "No pictures: the chain could not be read as it was scored."


class View(TypedDict):
    """Where the viewer's camera starts. Angles are degrees."""

    target: list[float]
    distance: float
    azimuth: float  # of view 0
    elevation: float
    radius: float  # of the chain around `target`
    edit: list[float]  # the centre and the radius of the named slots


class TurnData(TypedDict, total=False):
    """The truth of one turn. Pictures and models are given by their names in `ExplorerData`."""

    chain: str
    turn: int
    op: str
    instruction: str
    note: str
    pictures: list[str | None]  # the true previous state and the target
    side: int  # the second view in which changes are drawn
    view: View
    model: str


class AttemptData(TypedDict, total=False):
    """One method at one turn."""

    scores: list[float | None]
    verdict: str
    problem: str
    note: str
    pictures: list[str | None]  # its input, its output, and its changes in two views
    models: list[str | None]  # its input and its output, then the marks on its output, the target and its input


@dataclass
class DrawnChain:
    id: str
    turns: dict[int, tuple[TurnData, list[AttemptData]]] = field(default_factory=dict)
    pictures: dict[str, bytes] = field(default_factory=dict)
    assets: dict[str, object] = field(default_factory=dict)
    needs: dict[int, set[str]] = field(default_factory=dict)  # each turn's assets


def draw_chain(dataset: Dataset, view: int, job: tuple[str, list[int], list[ScoredFiles]]) -> DrawnChain:
    id, turns, deliveries = job
    drawn, assets = DrawnChain(id), Assets()

    def stored(picture: np.ndarray | None) -> str | None:
        if picture is None:
            return None
        name = xxhash.xxh3_64_hexdigest(picture.tobytes())
        if name not in drawn.pictures:
            drawn.pictures[name] = Image.from_pixels(picture, "WEBP", quality=80, method=2).data
        return name

    try:
        chain = dataset[id]
        source, points = ChainPictures(chain, deliveries), state_points([state.mesh for state in chain.states()])
        cameras = [framing(camera, points, 0.1) for camera in chain.camera.cameras(SIZE)]
        for turn in turns:
            truth, attempts = source.turn(turn)
            beside = ((view + 1) % 4, (view + 3) % 4)
            side = min(beside, key=lambda index: np.linalg.norm(truth.edited.bounds.mean(0) - cameras[index].eye))  # noqa: B023
            shown: TurnData = {
                "pictures": [stored(state.picture(cameras[view])) for state in (truth.before, truth.target)],
                "side": side,
                "view": _view(chain, truth),
                "model": assets.model(truth.target.mesh),
            }
            results: list[AttemptData] = [{"note": attempt.note} if attempt.note else {} for attempt in attempts]
            for attempt, result in zip(attempts, results):
                if attempt.output is not None:
                    pictures = [
                        attempt.input.picture(cameras[view]) if attempt.input else None,
                        attempt.picture(cameras[view]),
                    ]
                    pictures += [attempt.changes_picture(cameras[index]) for index in (view, side)]
                    result.update({"pictures": [*map(stored, pictures)], "models": _models(attempt, assets)})
            names = [shown["model"], *(name for result in results for name in result.get("models", ()) if name)]
            drawn.turns[turn], drawn.needs[turn] = (shown, results), assets.closure(names)
    except (EditHeroError, OSError) as error:  # the dataset is damaged, or its server cannot be reached
        log.warning("%s has no pictures: %s", id, error)
        drawn.turns |= {turn: ({"note": NO_DATA}, []) for turn in turns if turn not in drawn.turns}
    drawn.assets = assets.values
    return drawn


def _models(attempt: Attempt, assets: Assets) -> list[str | None]:
    meshes = [None if each is None else assets.model(each.mesh) for each in (attempt.input, attempt.output)]
    return [*meshes, *map(assets.marks, attempt.changes or (None, None, None))]


def _view(chain: Chain, truth: DrawnTurn) -> View:
    rig, (low, high) = chain.camera, truth.edited.bounds
    return {
        "target": list(rig.target),
        "distance": rig.frame_diag * rig.distance,
        "azimuth": rig.start_az,
        "elevation": rig.elevation,
        "radius": rig.frame_diag / 2,
        "edit": [*((low + high) / 2).tolist(), float(np.linalg.norm(high - low)) / 2],
    }
